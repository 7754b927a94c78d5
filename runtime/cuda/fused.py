"""Runs a program's plan: the reference executor's control flow, around launches of its kernels."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...program.ir import Program, Region
from ...program.ops import Loop, Map
from ...program.ops.memory import allocate
from ...program.types import INT, Scalar
from ...program.values import Operand, Size, Value, array_type, dtype_of, is_array, values_in
from ..boundary import Stats
from ..loops import Action, Block, Kernel, Plan, Step
from ..loops.expressions import Apply, Expr, Number
from ..loops.kernel import Mode
from ..loops.views import borrowing_node, owner
from .launches import Launch, launch_for
from .loops import CheckFailed, LoopLaunch, loop_launch
from .source import BLOCK, OPTIONS, write_module
from .stepwise import DeviceRun, Stepwise
from .transfers import Cells, Resident

_MOST_THREADS = 1 << 30  # Beyond that, each takes several points.
_NULL = np.intp(0)


def _is_arithmetic(step: Step) -> bool:
    """Whether the step only computes a scalar from scalars, which the host can do as well."""
    return (
        isinstance(step, Kernel)
        and step.writes[0].mode is Mode.DEFINE
        and all(
            isinstance(e, Apply) or (isinstance(e, Number) and not e.parts)
            for e in step.expressions
        )
    )


class Fused(Stepwise):
    """An `Executable`. Making one compiles its kernels, or raises CuPy's `CompileException`."""

    def __init__(self, program: Program, stats: Stats, xp: Any = None) -> None:
        super().__init__(program, stats, xp)
        self.plan, self.source = Plan(program), ""
        self.resident: set[Value] = set()  # The scalars that may be on the device.
        self.launches: dict[Step, Launch] = {}
        self.modules: dict[Launch, tuple[Any, list[str]]] = {}
        self.blocks: dict[Region, tuple[Block, dict[int, list[Value]]]] = {}
        self.prepare(self.plan.body)

    def start(self) -> DeviceRun:
        return _FusedRun(self)

    def prepare(self, block: Block) -> None:
        """Compile what the host launches in a block, as one module."""
        blocks: list[Block] = []
        launches = dict(self._launches(block, blocks))
        if launches:
            text, names = write_module(launches.values(), self.resident)
            module = self.build(text)
            self.source += text
            self.modules.update({launch: (module, names[launch]) for launch in names})
            self.launches.update(launches)
        self.blocks.update({each.region: (each, self._expiries(each)) for each in blocks})

    def build(self, text: str) -> Any:
        module = self.xp.RawModule(code=text, options=OPTIONS)
        module.compile()
        return module

    def _launches(self, block: Block, blocks: list[Block]) -> Iterator[tuple[Step, Launch]]:
        order, wanted = self.plan.order, self._wanted_on_host(block)
        blocks.append(block)
        self.resident.update(block.region.params[1:])
        for step in block.steps:
            uses, defines = order.of(step).uses, order.of(step).defines
            launch: Launch | None = None
            if isinstance(step, Action):
                launch = loop_launch(step, order) if isinstance(step.node.op, Loop) else None
                for inner in () if launch else step.blocks:
                    yield from self._launches(inner, blocks)
                self.resident.update(step.node.results if step.blocks else ())
            elif not _is_arithmetic(step) or (uses & self.resident and not defines <= wanted):
                launch = launch_for(step)
                self.resident.update(defines)
            if launch:
                yield step, launch

    def _wanted_on_host(self, block: Block) -> set[Value]:
        """The scalars that checks, tests and host calls need: they are worked out on the host."""
        wanted = {*values_in(block.region.results[0])} if block.region.params else set()
        for step in reversed(block.steps):
            if isinstance(step, Action):
                operands = step.node.operands[: 1 if step.blocks else None]
                wanted.update(value for operand in operands for value in values_in(operand))
            elif _is_arithmetic(step) and self.plan.order.of(step).defines <= wanted:
                wanted |= self.plan.order.of(step).uses
        return wanted

    def _expiries(self, block: Block) -> dict[int, list[Value]]:
        """The block's arrays by the step that uses them last, after which CuPy's pool has them."""
        order, end = self.plan.order, len(block.steps)
        made = [value for node in block.region.nodes for value in node.results]
        own = {*block.fresh, *filter(is_array, [*block.region.params, *made])}
        uses = [*(order.of(step).uses for step in block.steps), order.at_edges(block)]
        last: dict[Operand, int] = {
            v: position for position, used in enumerate(uses) for v in used & own
        }
        expiries = defaultdict(list)
        for array in own:
            expiries[last.get(owner(array), end)].append(array)
        return dict(expiries)


class _Unbuilt(Fused):
    def build(self, text: str) -> None:
        """Only the text is wanted."""


def cuda_source(program: Program) -> str:
    """The CUDA text of a program. It takes neither CuPy nor a GPU."""
    return _Unbuilt(program, Stats(), np).source


class _FusedRun(DeviceRun):
    """Arrays are allocated, views are made and scalars are fetched when they are first needed."""

    def __init__(self, executor: Fused) -> None:
        super().__init__(executor)
        self.fused = executor

    def get(self, operand: Operand) -> Any:
        for value in values_in(operand):
            if value not in self.values:
                if node := borrowing_node(value):
                    self.step(node)
                else:
                    shape = [*map(self.get, value.shape)]
                    self.values[value] = allocate(self.cupy, array_type(value), shape)
            elif isinstance(held := self.values[value], Resident):
                self.assign([value], [held.fetch()])
        return super().get(operand)

    def held(self, operand: Operand) -> Any:
        """Like `get`, but a scalar on the device stays there."""
        for value in values_in(operand):
            if operand in (value, Size.of(value)) and isinstance(self.values.get(value), Resident):
                return self.values[value]
        return self.get(operand)

    def assign(self, targets: Sequence[Value], results: Sequence[Any]) -> None:
        for target, result in zip(targets, results, strict=True):
            if isinstance(result, Resident):
                self.values[target] = result
            else:
                super().assign([target], [result])

    def region(self, region: Region, *arguments: Any) -> list[Any]:
        block, expiries = self.fused.blocks[region]
        self.assign(region.params, arguments)
        for position, step in enumerate(block.steps):
            if isinstance(step, Kernel):
                self._kernel(step)
            elif isinstance(step.node.op, Loop):
                self._run_loop(step)
            else:
                self.step(step.node)
            self._forget(expiries.get(position, ()))
        results = [*map(self.get if block is self.fused.plan.body else self.held, region.results)]
        self._forget(expiries.get(len(block.steps), ()))
        return results

    def _forget(self, arrays: Sequence[Value]) -> None:
        for array in arrays:
            self.values.pop(array, None)

    def _kernel(self, kernel: Kernel) -> None:
        launch, uses = self.fused.launches.get(kernel), self.fused.plan.order.of(kernel).uses
        if launch and not (
            _is_arithmetic(kernel) and not any(isinstance(self.values[v], Resident) for v in uses)
        ):
            self._launch(launch)
        else:
            (write,) = kernel.writes
            self.assign([*values_in(write.target)], [self._evaluate(write.value)])

    def _evaluate(self, expr: Expr) -> Any:
        if isinstance(expr, Number):
            return self.get(expr.operand)
        assert isinstance(expr, Apply)
        return Map(expr.function, Scalar(expr.dtype)).run(np, *map(self._evaluate, expr.arguments))[
            0
        ]

    def _run_loop(self, loop: Action) -> None:
        """After a failed check the host runs the loop again, up to the pass that raises."""
        node, launch, (body,) = loop.node, self.fused.launches.get(loop), loop.blocks
        count = self.get(node.operands[0])
        if isinstance(launch, LoopLaunch) and max(count, 0) >= launch.fewest_passes:
            with contextlib.suppress(CheckFailed):
                return self._launch(launch)
        if body.region not in self.fused.blocks:
            self.fused.prepare(body)
        self.assign(node.results, self.loop(body.region, count, *map(self.held, node.operands[1:])))

    def _launch(self, launch: Launch) -> None:
        cells = Cells(self.cupy, len(launch.results)) if launch.results else None
        launch.run(_Launcher(self, launch), cells and cells.memory)
        for place, result in enumerate(launch.results):
            assert cells and isinstance(result, Value)
            self.values[result] = Resident(cells, place, dtype_of(result))


class _Launcher:
    def __init__(self, run: _FusedRun, launch: Launch) -> None:
        self.cupy, self.get, self.arguments = run.cupy, run.get, []
        self.module, self.names = run.fused.modules[launch]
        for value, strides in launch.layout.owners.items():
            array = run.get(value)
            self.arguments.append(_NULL if array is None else array)
            steps = (
                0 if array is None else array.strides[axis] // array.itemsize for axis in strides
            )
            self.arguments += map(INT.dtype.type, steps)
        for value in launch.layout.scalars:
            held = run.values[value]
            on_device = isinstance(held, Resident)
            self.arguments.append(dtype_of(value).type(0 if on_device else held))
            if value in run.fused.resident:
                self.arguments.append(np.intp(held.address) if on_device else _NULL)

    def __call__(
        self, stage: int, threads: int, points: int, scratch: Any = None, results: Any = None
    ) -> None:
        """On CuPy's current stream, without waiting."""
        if (threads := min(threads, _MOST_THREADS)) > 0:
            buffers = (_NULL if buffer is None else buffer for buffer in (scratch, results))
            arguments = (np.int64(threads), np.int64(points), *buffers, *self.arguments)
            grid, block = (-(-threads // BLOCK),), (min(threads, BLOCK),)
            self.module.get_function(self.names[stage])(grid, block, arguments)
