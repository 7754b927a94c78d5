"""Recursion: the body is recorded again and again, to a fixed point of what goes in and comes out.

In go the arguments, and out comes the result. The older boxes that the body changes go both ways.
Each recording of the body is a *round*, as for a loop. At first nothing is known of the result, so
a recursive call ends its path, and only the base cases give one. The round that finds no new box
and no wider type is kept, and lowered to a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any, TypeAlias

from tostatic.program import bounds, integers
from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Operand, Region, Spec, define, values_in
from tostatic.program.ops import ListGet, phis
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime.markers import UNSET
from ..core.errors import Unreachable, Unsupported
from ..core.journal import Box, CellBox, now
from ..core.recorder import current
from ..core.transaction import Transaction
from ..values.carried import CarriedType
from ..values.cases import PYTHON_INT
from ..values.exceptions import Classes
from ..values.heap import heap, moving_first
from ..values.join import NOTHING, Copies, StructType, TypeJoiner
from ..values.protocol import symbolic
from ..values.scalars import NumberType
from .arms import record_arm
from .attempt import Clause, record_try
from .call_graph import SelfCall
from .call_stack import run_procedure
from .crossing import count_containers, refuse_trees, share, thawed
from .handlers import Attempt, Handling, Thrown, handlers
from .interrupts import before_loop
from .throws import raise_error

_MOST_ROUNDS = 16
DEEPEST = 2**40  # More than any recursion limit.
Body: TypeAlias = Callable[["Procedure", tuple[Any, ...], Affine], Any]


class _Signature:
    """The types of some values and of the boxes after them, as they cross the edge of a call."""

    def __init__(self, types: tuple[CarriedType, ...]) -> None:
        self.types = types

    @property
    def struct(self) -> StructType:
        return StructType(tuple, self.types, tuple)

    def widen(self, values: tuple[Any, ...], joiner: TypeJoiner) -> None:
        described = joiner.describe(values)
        assert isinstance(described, StructType)
        self.types = tuple(map(refuse_trees, map(joiner.join, self.types, described.children)))


class MemoisedCode(set[CodeType]):
    """The functions that may return an int from a table. Those ints often grow exponentially."""


class _Raised(NamedTuple):
    """What a call gives, in the place of its result, for an error that a caller may catch."""

    thrown: Thrown


class _NeedsErrors(BaseException):
    """Goes back to the outermost call, because the procedure calls itself inside a `try`."""

    def __init__(self, procedure: Procedure, classes: Classes) -> None:
        self.procedure, self.classes = procedure, classes


def record_procedure(body: Body, code: CodeType, arguments: tuple[Any, ...], frames: Affine) -> Any:
    """Record the outermost call of a recursive function.

    `body(procedure, arguments, frames)` records the function, and goes to `procedure.call` where it
    recurs. `frames` is how many more calls Python would allow inside this one.
    """
    before_loop()

    def record(caught: Classes) -> Any:
        transaction, procedure = Transaction(), Procedure(body, code, caught)
        try:
            return procedure.record(arguments, frames)
        except _NeedsErrors as signal:
            if signal.procedure is not procedure:
                raise
            transaction.rollback()
            return record(caught + signal.classes)

    return moving_first(lambda: record(()))


class Procedure:
    """Errors of the `caught` classes are given back to the caller, which raises them again."""

    def __init__(self, body: Body, code: CodeType, caught: Classes) -> None:
        self.rec, self.body, self.code, self.caught = current(), body, code, caught
        self.boxes: list[Box] = []
        self.inputs, self.outputs = _Signature(()), _Signature((NOTHING,))
        self._scopes, self._pages = len(self.rec.scopes), self.rec.journal.depth
        self._region, self._began = Region(), now()
        self._unsure_cells: set[Box] = set()
        self._attempts: list[Attempt] = []  # The `try` statements around the whole body.

    def record(self, arguments: tuple[Any, ...], frames: Affine) -> Any:
        rec, unsure_before = self.rec, 0
        self.inputs.types = tuple(map(TypeJoiner(now()).describe, arguments))
        for _ in range(_MOST_ROUNDS):
            before = self.inputs.types, self.outputs.types
            self._region, self._began, self._unsure_cells = Region(), now(), set()
            record_arm(Scope(self._region, loop=True), lambda: self._round(len(arguments)))
            # As in a loop: if as many unknown cells turn up again, they are the body's own.
            is_sure = len(self._unsure_cells) in (0, unsure_before)
            unsure_before = len(self._unsure_cells)
            if is_sure and before == (self.inputs.types, self.outputs.types):
                given = self._flatten(self.inputs, self._with_state(arguments))
                specs = self.outputs.struct.specs()
                if _returns_stored_int(self._region, self.outputs.types[0]):
                    rec.state(MemoisedCode).add(self.code)
                results = run_procedure(self._region, specs, [frames, *given])
                if count_containers(self.outputs.struct) == 1 and not rec.state(Copies).are_made:
                    # Only calls that have ended can have shared it.
                    self.outputs.types = tuple(map(thawed, self.outputs.types))
                return self._returned(results)
        hint = "give its arguments and its result the same dtype, rank and structure at each depth"
        raise Unsupported(
            f"the types in the recursion of `{self.code.co_name}` keep changing", hint
        )

    def _round(self, count: int) -> None:
        rec, region = self.rec, self._region
        region.params = define([Spec(INT), *self.inputs.struct.specs()], region)
        frames = bounds.learn_between(Affine.of(region.params[0]), -DEEPEST, DEEPEST)
        rec.writes.note(None)  # Another call may have written anything.
        values = self.inputs.struct.build(map(as_operand, region.params[1:]))
        self._set_state(values[count:])

        def run() -> Any:
            has_room, text = integers.at_least(rec, frames, 0), "maximum recursion depth exceeded"
            rec.check_with_message(has_room, RecursionError, text)
            self._attempts = handlers().visible(Attempt)
            return self.body(self, values[:count], frames)

        def give_back(error: object) -> _Raised:
            return _Raised(handlers().visible(Handling)[0].thrown)

        try:
            clauses = [Clause(self.caught, give_back)]
            result = record_try(run, clauses, lambda value: value) if self.caught else run()
            region.results = tuple(self._cross(self.outputs, (result,)))
        except Unreachable:
            region.results = tuple(self._flatten(self.outputs, UNSET))
            raise

    def call(self, arguments: tuple[Any, ...], frames: Affine) -> Any:
        """Record a call from inside the body."""
        attempts = (each for each in handlers().visible(Attempt) if each not in self._attempts)
        if more := [c for each in attempts for c in each.classes if not issubclass(c, self.caught)]:
            raise _NeedsErrors(self, tuple(more))
        given = self._cross(self.inputs, arguments)
        op, specs = SelfCall(self._region), self.outputs.struct.specs()
        return self._returned(self.rec.append(op, [frames, *given], specs))

    def _returned(self, results: Sequence[Operand]) -> Any:
        self.rec.writes.note(None)
        if self.outputs.types[0] == NOTHING:
            raise Unreachable  # No call is known to return.
        result, *state = self.outputs.struct.build(iter(results))
        self._set_state(state)
        return symbolic(result).split(_unless_raised) if self.caught else result

    def _cross(self, signature: _Signature, values: tuple[Any, ...]) -> list[Operand]:
        """The operands for some values and for the state, whose types are widened to hold them."""
        self._note_changed_boxes()
        values = self._with_state(values)
        if signature is self.inputs or heap().is_on:
            share(values, self._began)
        with self._from_outside():
            signature.widen(values, TypeJoiner(self._began))
        return self._flatten(signature, values)

    def _flatten(self, signature: _Signature, values: object) -> list[Operand]:
        return TypeJoiner(self._began).flatten(signature.struct, values)

    def _with_state(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*values, *(box.get() for box in self.boxes))

    def _set_state(self, values: Sequence[Any]) -> None:
        for box, value in zip(self.boxes, values, strict=True):
            self.rec.journal.set(box, value)

    def _note_changed_boxes(self) -> None:
        for box, initial in self.rec.journal.changed_since(self._pages).items():
            if box in self.boxes or box.born > self._began:
                continue
            if isinstance(box, CellBox) and box.first_seen > self._began:
                self._unsure_cells.add(box)
                continue
            with self._from_outside():
                at_first = TypeJoiner(self._began).describe(box.resolve(initial))
            self.boxes.append(box)
            self.inputs.types += (at_first,)
            self.outputs.types += (at_first,)

    @contextmanager
    def _from_outside(self) -> Iterator[None]:
        """Only what is visible around the outermost call is the same in every call."""
        scopes, self.rec.scopes = self.rec.scopes, self.rec.scopes[: self._scopes]
        try:
            yield
        finally:
            self.rec.scopes = scopes


def _returns_stored_int(body: Region, result: CarriedType) -> bool:
    if not isinstance(result, NumberType) or result.kind != PYTHON_INT:
        return False
    sources = {phi.result: phi.sources for node in body.walk() for phi in phis(node)}
    seen = {*values_in(body.results[0])}
    while more := {v for each in seen for v in values_in(*sources.get(each, ()))} - seen:
        seen |= more
    return any(value.node and isinstance(value.node.op, ListGet) for value in seen)


def _unless_raised(result: object) -> Any:
    return raise_error(result.thrown) if isinstance(result, _Raised) else result
