"""Optimisation remarks: reads the loop IR, and notes what has become of each source line."""

from collections.abc import Iterator

from tostatic.program.host_ops import PythonCall
from tostatic.program.location import Location
from tostatic.program.ops import Check, HostCall, Loop, Reshape, StoreExternal
from tostatic.program.ops.control import Exit
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Literal, error_name
from tostatic.runtime.cpu.emit.draws import is_native_draw
from tostatic.runtime.loops import Action, Block, Kernel, LoopProgram
from tostatic.runtime.loops.expressions import Load
from tostatic.runtime.loops.schedules.threads import serial_because
from ..calltime.graph_breaks import PythonStatement
from ..registry import MEANINGS, Role


class Note(NamedTuple):
    at: Location
    category: str  # One word, which is also its style on the page.
    text: str


def notes_on(loops: LoopProgram) -> list[Note]:
    numbers = {k: n for n, k in enumerate((k for k in loops.kernels() if not k.is_tiny), 1)}
    return [*dict.fromkeys(_block(loops.body, numbers))]


def _block(block: Block, numbers: dict[Kernel, int]) -> Iterator[Note]:
    for step in block.steps:
        if isinstance(step, Action):
            if step.parallel and step.parallel.fuses:
                for at in step.parallel.fuses:
                    yield Note(at, "fused", "with its neighbours, a block of rows at a time")
            elif isinstance(step.node.op, Loop):
                yield Note(step.node.at, "loop", f"runs in C, {_threads(step.serial_because)}")
            if step.lanes:
                yield Note(step.node.at, "loop", f"runs {step.lanes.width} iterations side by side")
            yield from _action(step)
            for inner in step.blocks:
                yield from _block(inner, numbers)
        elif step in numbers:
            yield from _kernel(step, numbers, block)
        elif step.loop_vars:
            yield Note(step.at[-1], "kernel", "inline, as it has only a few elements")


def _threads(reason: str | None) -> str:
    return f"one thread, as {reason}" if reason else "threaded when large"


def _kernel(kernel: Kernel, numbers: dict[Kernel, int], block: Block) -> Iterator[Note]:
    (*others, home), number = kernel.at, numbers[kernel]
    for at in others:
        yield Note(at, "fused", f"into kernel {number}, at line {home.line}")
    threads = _threads(serial_because(kernel))
    vectors = ", vectorised" if kernel.is_vectorised else ""
    yield Note(home, "kernel", f"{number}: {threads}{vectors}")
    why = f", as {' and '.join(kernel.notes)}" if kernel.notes else ""
    fresh = [write for write in kernel.stores if write.target in block.fresh]
    if sweep := block.sweep_of(kernel):
        own = ", ".join(str(numbers[stage]) for stage in sweep.stages if stage in numbers)
        steps = ", for several iterations at once" * sweep.spans_iterations
        yield Note(home, "fused", f"strip by strip when large, in a sweep of kernels {own}{steps}")
        if any(write.target in sweep.rolling for write in fresh):
            yield Note(home, "stored", f"in a rolling window of rows{why}")
        fresh = [write for write in fresh if write.target not in sweep.rolling]
    if any(isinstance(write.value, Load) for write in fresh):
        yield Note(home, "copied", f"into a new array{why}")
    elif fresh:
        yield Note(home, "stored", f"in a new array{why}")


def _action(action: Action) -> Iterator[Note]:
    at, op = action.node.at, action.node.op
    if isinstance(op, Exit | PythonStatement):
        return  # A graph break has a note with its reason.
    if is_native_draw(action.node):
        return
    if isinstance(op, Check):
        yield Note(at, "check", f"may raise {error_name(op.error)}")
    elif isinstance(op, Reshape):
        yield Note(at, "copied", "by a reshape, unless the strides allow a view")
    elif isinstance(op, StoreExternal):
        yield Note(at, "python", "stores to outside state when the call ends")
    elif isinstance(op, PythonCall):
        yield Note(at, "python", "is called at run time, for its effects")
    elif isinstance(op, HostCall):
        why = "it has no compiled form"
        if op.call.function in MEANINGS[Role.DECOMPOSITION]:
            why = "NumPy's own routine suits these arguments"
        yield Note(at, "numpy", f"runs `{Literal(op.call.function)}`, as {why}")
