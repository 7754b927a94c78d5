"""Graph breaks that stay in the program: a host call runs the statement, and the program goes on.

It may go on only if Python has changed nothing that it has read, and has given the variables the
types that it expects. Otherwise it exits after the statement; or raises, if it is a derivative.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import CellType, FunctionType
from typing import Any

import numpy as np

from tostatic.program.ir import INT64_RANGE, Operand
from tostatic.program.ops.host import PythonCall
from tostatic.program.recipes import Call, Literal, ObjectRecipe, make_tuple
from tostatic.program.types import BOOL, DTYPES, Array, Packing, Scalar, describes, type_of
from tostatic.program.values import is_array
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.frame_state import Phase
from tostatic.transpiler.rewrite import fragments, hooks
from tostatic.transpiler.rewrite.nodes import HOOKS
from tostatic.transpiler.rewrite.normal_form import Statement
from ..core.errors import Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import current
from ..foreign.not_to_static import CopyWatcher
from ..guards.sources import REREAD, Scratch, Source
from ..markers import UNBOUND, UNLOADED
from ..values.array import SymArray
from ..values.mutable import ExternalTables
from ..values.numbers import kind_of
from ..values.protocol import Reconstructor, SymbolicValue
from ..values.scalars import scalar
from .capture import Activation, StateReconstructor, source_of_cell, this_activation
from .exits import exit_unless
from .handles import HANDLE, SymObject, handle_of
from .policy import breaks

_MOST_REREAD = 400  # Values. To compare more after each call costs as much as an exit.


@dataclass(frozen=True)
class Output:
    """The type that a statement has given to a variable. With no `cls`, any object will do."""

    cls: type | None = None
    type: Scalar | Array = HANDLE

    @staticmethod
    def of(value: object) -> Output:
        if kind := kind_of(value):
            return Output(type(value), Scalar(kind.dtype))
        if type(value) is np.ndarray and value.dtype in DTYPES:
            found = type_of(value)
            loose = replace(found, packing=Packing.STRIDED, certain=False)
            return Output(np.ndarray, found if found.c_contiguous else loose)
        return Output(type(None), BOOL) if value is None else Output()

    def admitted(self, value: Any) -> Any:
        """The value as the program takes it; None if it has another type."""
        cls: Any = self.cls
        if cls is None:
            return None if value is UNBOUND else handle_of(value)
        if type(value) is not cls:
            return None
        if isinstance(self.type, Array):
            return value if describes(self.type, value) and value.flags.aligned else None
        if cls is int:
            return value if INT64_RANGE[0] <= value <= INT64_RANGE[1] else None
        return value is not None and (value.item() if isinstance(value, np.generic) else value)

    def placeholder(self) -> Any:
        if isinstance(self.type, Scalar):
            return self.type.dtype.type(0).item()
        array = np.empty((0,) * self.type.ndim, self.type.dtype)
        array.flags.writeable = self.type.writable
        return array

    def symbolic(self, operand: Operand, reason: ConversionError) -> Any:
        if self.cls is None or self.cls is type(None):
            return None if self.cls else SymObject(operand, reason)
        is_weak = not issubclass(self.cls, np.generic)
        return SymArray(operand) if is_array(operand) else scalar(operand, is_weak)


class PythonStatement(PythonCall):
    """A graph break. Its function gives the results in the program's types, so none is checked."""

    name = "python_statement"

    def invoke(self, *values: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = self.returned(values)
        return results


class CallOut:
    """Runs a statement, and gives whether the program may go on, and then the outputs."""

    def __init__(self, statement: Statement, outputs: Sequence[Output]) -> None:
        self.__name__, self.statement, self.outputs = (
            f"python_at_line_{statement.node.lineno}",
            statement,
            outputs,
        )

    def __call__(self, reread: Any, kept: list[Any], run: Any, /, *inputs: Any) -> tuple[Any, ...]:
        before = reread()
        values = run(*inputs)
        after = reread()
        if len(before) == len(after) <= _MOST_REREAD and all(map(operator.is_, before, after)):
            if not values:
                return (True,)
            results = [*map(Output.admitted, self.outputs, values)]
            if not any(each is None for each in results):
                return True, *results
        kept[:] = values
        return False, *(output.placeholder() for output in self.outputs)


@dataclass(frozen=True, eq=False)
class _Kept(SymbolicValue):
    """An output that the program could not take."""

    kept: Source
    position: int

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return Call(operator.getitem, (into.external(self.kept), Literal(self.position)))


def suits(statement: Statement, activations: Sequence[Activation]) -> bool:
    """Whether a host call is better than an exit, and can be exact."""
    rec, form = current(), statement.form
    in_try = any(each.statement.is_try for one in activations for each in one.statements)
    is_simple = not any(each.is_loop or each.is_yield for each in statement.walk())
    is_typed = not statement.outputs or statement in breaks().policy.observed
    is_closed = not (statement.writes & form.cells or statement.captures)
    is_possible = breaks().may_call_out and not (in_try or rec.inputs.on_device)
    is_wanted = rec.in_loop() and not statement.leads_to_raise
    return is_possible and is_wanted and is_simple and is_typed and is_closed


def with_exit(
    statement: Statement, reason: ConversionError, activations: Sequence[Activation]
) -> tuple[Any, ...]:
    rec, into = current(), StateReconstructor()
    outputs, kept = breaks().policy.observed.get(statement, ()), rec.guards.read(Scratch())
    run, *inputs = _function_and_inputs(statement, into, breaks().policy.hooks)
    for table in rec.state(ExternalTables):  # Python can reach what has been stored in these.
        for box in table.boxes.values():
            if box.held is not UNLOADED:
                into.pack(box.held, True)
    if into.containers or into.makes_cells:
        raise Unsupported("Python would get a copy of a list, a dict or an object")
    parts = into.external(REREAD), into.external(kept), run, *inputs
    goes_on, *results = _emit(Call(CallOut(statement, outputs), parts), outputs, into)
    assigned = {name: _Kept(kept, k) for k, name in enumerate(statement.outputs)}
    state = exit_unless(goes_on, activations, Phase.AFTER, assigned)
    if any(container.homes or container.frozen for container in state.containers):
        raise Unsupported("Python may hold a copy of a list, a dict or an object")
    return tuple(each.symbolic(result, reason) for each, result in zip(outputs, results))


def without_exit(statement: Statement, reason: ConversionError) -> tuple[Any, ...]:
    """In a derivative. The outputs are opaque, and containers are copies that must stay alike."""
    into = StateReconstructor()
    if statement.yields or statement.form.result in statement.writes:
        raise Unsupported("a statement that returns or yields cannot be a host call")
    outputs = [Output() for _ in statement.outputs]
    run, *inputs = _function_and_inputs(statement, into, hooks)
    watcher = CopyWatcher(f"line {statement.node.lineno} runs in Python, and has", into.containers)
    copies = Call(make_tuple, tuple(map(into.pack, list(into.containers))))
    parts = into.external(REREAD), copies, into.with_cells_filled(run), *inputs
    _, *results = _emit(Call(_Watched(watcher), parts), outputs, into)
    return tuple(SymObject(result, reason) for result in results)


class _Watched:
    __name__ = "python"

    def __init__(self, watcher: CopyWatcher) -> None:
        self.watcher = watcher

    def __call__(self, *given: Any) -> tuple[Any, ...]:
        return True, *map(handle_of, self.watcher(*given))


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
    cells[HOOKS], cells[fragments.MISSING] = (
        Literal(CellType(x)) for x in (hooks_of_tier, UNBOUND)
    )
    closure = [cells[name] for name in code.co_freevars]
    parts = Literal(code), Literal(scope.real), Literal(None), Literal(None)
    function: ObjectRecipe = Call(FunctionType, (*parts, Call(make_tuple, tuple(closure))))
    inputs = [into.pack(values.get(name, UNBOUND), True) for name in names]
    return [function if shared else Literal(function.fill((), {})), *inputs]


def _emit(call: Call, outputs: Sequence[Output], into: Reconstructor) -> tuple[Operand, ...]:
    rec = current()
    types = (BOOL, *(output.type for output in outputs))
    shapes = tuple((None,) * getattr(each, "ndim", 0) for each in types)
    results = rec.emit(PythonStatement(call, types, shapes, (), True, rec.quiet), *into.operands)
    rec.writes.note(None)
    return results
