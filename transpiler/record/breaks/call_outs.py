"""Graph breaks that stay in the program: a host call runs the statement, and the program goes on.

It may go on only if Python has changed nothing that it has read, and has given the variables the
types that it expects. Otherwise it exits after the statement; or raises, if it is a derivative.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.ops import StoreExternal
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe, call_with, make_tuple
from tostatic.program.types import BOOL
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.graph_breaks import PythonStatement, WatchedStatement, run_checked
from tostatic.transpiler.calltime.guards.sources import REREAD, WATCH, Scratch, Source
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from tostatic.transpiler.calltime.options import Restart
from tostatic.transpiler.calltime.outputs import Output, Several
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.frame_state import Phase
from tostatic.transpiler.rewrite import fragments, hooks
from tostatic.transpiler.rewrite.normal_form import Statement
from tostatic.transpiler.rewrite.reserved import HOOKS, MISSING, PREFIX
from ..core.errors import Hopeless, Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import current
from ..foreign.not_to_static import watch_copies
from ..values.array import SymArray
from ..values.heap import heap
from ..values.mutable import ExternalTables
from ..values.protocol import Reconstructor, SymbolicValue
from .activations import Activation, resumable, this_activation
from .capture import StateReconstructor, source_of_cell
from .exits import exit_unless
from .outputs import symbolic
from .policy import breaks, mode

_JUMP_FLAGS = (f"{PREFIX}break", f"{PREFIX}continue")
_IS_HANDED = "Python can reach a list, a dict or an object that the function has made"


@dataclass(frozen=True, eq=False)
class Kept(SymbolicValue):
    """What a host call has given and the program could not take; or an item of that."""

    kept: Source
    position: int | None = None

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        value = Call(operator.getitem, (into.external(self.kept), Literal(0)))
        return (
            value
            if self.position is None
            else Call(operator.getitem, (value, Literal(self.position)))
        )


def is_possible() -> bool:
    """A `try` could catch an error of the call, and go on with what Python has changed."""
    around = [frame.progress for frame in current().frames.stack if frame.progress]
    is_unsafe = any(each.statement.is_try or each.is_fragile for each in around)
    is_barred = current().inputs.on_device or heap().has_external_containers
    return breaks().may_call_out and not (is_unsafe or is_barred)


def call_checked(
    parts: Sequence[ObjectRecipe],
    into: StateReconstructor,
    output: Output,
    reason: ConversionError,
    exit_with: Callable[[Operand, Source], Reconstructor],
    is_harmless: bool = False,
) -> Any:
    """Call the first of the `parts` on the others. `exit_with(goes_on, kept)` emits the exit."""
    rec = current()
    reachable = StateReconstructor()
    for table in [] if is_harmless else rec.state(ExternalTables):
        for box in table.boxes.values():
            if box.held is not UNLOADED:
                reachable.pack(box.held, True)
    if reachable.containers or reachable.cells_made or into.cells_made:
        raise Hopeless(_IS_HANDED)
    kept = rec.guards.read(Scratch())
    watch = Literal(None) if is_harmless else into.external(WATCH)
    given = Literal(output), watch, into.external(kept), *parts
    goes_on, *results = emit(Call(run_checked, given), output, into, is_harmless)
    live = exit_with(goes_on, kept).containers
    is_held = any(each.homes or each.frozen for each in [*live, *into.containers])
    is_used_again = not set(map(id, live)).isdisjoint(map(id, into.containers))
    if is_used_again or (is_held and (into.containers or not is_harmless)):
        raise Hopeless(_IS_HANDED)  # Python gets a copy, so the program must be done with it.
    return symbolic(output, iter(results), reason)


def suits(statement: Statement) -> bool:
    """Whether a host call is better than an exit for this statement, and can be exact."""
    is_simple = not any(each.is_loop or each.is_yield for each in statement.walk())
    is_simple &= not statement.may_retype_array
    is_closed = not (statement.writes & statement.form.cells or statement.captures)
    is_wanted = current().in_loop() and not statement.leads_to_raise
    if not (is_wanted and is_simple and is_closed and is_possible()):
        return False
    if is_unseen := bool(statement.outputs) and statement not in breaks().policy.observed:
        breaks().awaited.add(statement)
    return not is_unseen


def with_exit(
    statement: Statement, reason: ConversionError, activations: Sequence[Activation]
) -> tuple[Any, ...]:
    def exit_after(goes_on: Operand, kept: Source) -> Reconstructor:
        assigned = {name: Kept(kept, k) for k, name in enumerate(statement.outputs)}
        return exit_unless(goes_on, activations, Phase.AFTER, assigned)

    into, policy = StateReconstructor(), breaks().policy
    parts = _function_and_inputs(statement, into, policy.hooks)
    output = policy.observed.get(statement, Several(()))
    outputs: tuple[Any, ...] = call_checked(parts, into, output, reason, exit_after)
    return outputs


def call_marked(marked: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A `not_to_static` function has declared its result, so only the call itself is Python's."""
    rec, name = current(), getattr(marked.real, "__name__", "a function")
    if mode() is not Mode.EXIT or rec.inputs.on_device:
        return NotImplemented
    activations, into = resumable(), StateReconstructor()
    progress = activations[-1].statements[-1] if activations else None
    problem = f"`{name}` is marked not_to_static"
    is_in_call = progress and progress.call and progress.call[1] == len(rec.frames.stack)
    if not (is_in_call and is_possible()):
        raise Hopeless(problem, "call it from a statement of its own")

    def exit_with_result(goes_on: Operand, kept: Source) -> Reconstructor:
        return exit_unless(goes_on, activations, Phase.WITH_VALUE, value=Kept(kept))

    hint = "say what it gives, as in `not_to_static(fn, returns=float)`"
    reason = ConversionError(
        rec.location(), "the result of a `not_to_static` function is used", hint
    )
    if kwargs:
        parts = [Literal(call_with), *map(into.pack, (marked, args, tuple(kwargs.items())))]
    else:  # That saves a frame in each call.
        parts = [*map(into.pack, (marked, *args))]
    return call_checked(parts, into, Output.declared(marked.real.example), reason, exit_with_result)


def without_exit(statement: Statement, reason: ConversionError) -> tuple[Any, ...]:
    """In a derivative. The outputs are opaque, and containers are copies that must stay alike."""
    into, values = StateReconstructor(), this_activation().variables()
    if statement.yields or statement.form.result in statement.writes:
        raise Unsupported("a statement that returns or yields cannot be a host call")
    if any(isinstance(values.get(name), SymArray) for name in statement.stores_into):
        raise Unsupported("a statement that writes an array is on the differentiated path")
    flags = [name.startswith(_JUMP_FLAGS) for name in statement.outputs]
    output = Several(tuple(Output.of(True) if is_flag else Output() for is_flag in flags))
    run, *inputs = _function_and_inputs(statement, into, hooks)
    filled = into.with_cells_filled(Call(make_tuple, (run, *inputs)))
    watcher = watch_copies(into.containers, statement, "runs in Python, and has")
    copies = [*map(into.pack, list(into.containers)), *map(into.cell, into.cells_made)]
    parts = into.external(REREAD), Call(make_tuple, tuple(copies)), filled
    _, *results = emit(Call(WatchedStatement(watcher, output), parts), output, into)
    return tuple(symbolic(output, iter(results), reason))


def for_survey(statement: Statement, reason: ConversionError) -> tuple[Any, ...]:
    """It is given the arrays that the statement names, so that they count as used."""
    values, into = this_activation().variables(), Reconstructor()
    given = [into.pack(v) for n in statement.reads if isinstance(v := values.get(n), SymArray)]
    output = Several((Output(),) * len(statement.outputs))
    _, *results = emit(Call(print, tuple(given)), output, into)
    return tuple(symbolic(output, iter(results), reason))


def _function_and_inputs(
    statement: Statement, into: StateReconstructor, hooks_of_tier: object
) -> list[ObjectRecipe]:
    activation = this_activation()
    first, values = activation.frames[0], activation.variables()
    wanted = statement.reads | (statement.writes & statement.live_before)
    shared = tuple(name for name in sorted(wanted) if source_of_cell(first.cells.get(name)))
    names = tuple(sorted(wanted & statement.live_before - {*shared, statement.form.result}))
    scope = first.running.f_globals
    assert isinstance(scope, RecordedGlobals)
    code = fragments.by_value(statement, names, shared)
    cells = {name: into.cell(first.cells[name]) for name in shared}
    cells |= {
        HOOKS: Literal(CellType(hooks_of_tier)),
        MISSING: Literal(CellType(UNBOUND)),
    }
    closure = Call(make_tuple, tuple(cells[name] for name in code.co_freevars))
    function = Call(FunctionType, (*map(Literal, (code, scope.real, None, None)), closure))
    inputs = [into.pack(values.get(name, UNBOUND), True) for name in names]
    return [function if shared else Literal(function.fill((), {})), *inputs]


def emit(
    call: Call, output: Output, into: Reconstructor, is_harmless: bool = False
) -> tuple[Operand, ...]:
    """The first result is a bool. Unless it `is_harmless`, the call may write external arrays."""
    rec, types = current(), (BOOL, *output.types)
    shapes = tuple((None,) * getattr(each, "ndim", 0) for each in types)
    op = PythonStatement(call, types, shapes, (), not is_harmless, rec.quiet)
    results = rec.emit(op, *into.operands)
    if not is_harmless:
        rec.writes.note(None)
    return results


def complete(program: Program) -> None:
    """Objects that are loaded on entry and written back at the end are out of Python's reach."""
    ops = [node.op for node in program.body.walk()]
    is_checked = any(isinstance(op, PythonStatement) and op.views for op in ops)
    holds_objects = any(isinstance(op, StoreExternal) and op.slot == op.AT_EXIT for op in ops)
    if is_checked and holds_objects and breaks().may_call_out:
        breaks().may_call_out = False
        raise Restart
