"""Recursion: the body is recorded again and again, to a fixed point of what goes in and comes out.

In go the arguments, and out comes the result. The older boxes that the body changes go both ways.
Each recording of the body is a *round*, as for a loop. At first nothing is known of the result, so
a recursive call ends its path, and only the base cases give one. The round that finds no new box
and no wider type is kept, and lowered to a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tostatic.program import bounds, integers
from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Operand, Region, Spec, define
from tostatic.program.types import INT
from tostatic.program.values import as_operand
from ..core.errors import Unreachable, Unsupported
from ..core.journal import Box, CellBox, now
from ..core.recorder import current
from ..markers import UNSET
from ..values.carried import CarriedType
from ..values.join import NOTHING, StructType, TypeJoiner
from .arms import record_arm
from .call_graph import SelfCall
from .call_stack import run_procedure

_MOST_ROUNDS = 16
DEEPEST = 2**40  # More than any recursion limit.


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
        self.types = tuple(map(joiner.join, self.types, described.children))


class Procedure:
    """`body(arguments, frames)` records the function, and comes back to `call` if it recurs.

    `frames` is how many more calls Python would allow inside this one.
    """

    def __init__(self, body: Callable[[tuple[Any, ...], Affine], Any], name: str) -> None:
        self.rec, self.body, self.name = current(), body, name
        self.boxes: list[Box] = []
        self.inputs, self.outputs = _Signature(()), _Signature((NOTHING,))
        self._scopes, self._pages = len(self.rec.scopes), self.rec.journal.depth
        self._region, self._began = Region(), now()
        self._unsure_cells: set[Box] = set()

    def record(self, arguments: tuple[Any, ...], frames: Affine) -> Any:
        """Record the outermost call."""
        unsure_before = 0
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
                return self._returned(run_procedure(self._region, specs, [frames, *given]))
        hint = "give its arguments and its result the same dtype, rank and structure at each depth"
        raise Unsupported(f"the types in the recursion of `{self.name}` keep changing", hint)

    def _round(self, count: int) -> None:
        rec, region = self.rec, self._region
        region.params = define([Spec(INT), *self.inputs.struct.specs()], region)
        frames = bounds.learn_between(Affine.of(region.params[0]), -DEEPEST, DEEPEST)
        rec.writes.note(None)  # Another call may have written anything.
        values = _frozen(self.inputs.struct).build(map(as_operand, region.params[1:]))
        self._set_state(values[count:])
        try:
            text = "maximum recursion depth exceeded"
            has_room = integers.at_least(rec, frames, 0)
            rec.check_with_message(has_room, RecursionError, text)
            region.results = tuple(self._cross(self.outputs, (self.body(values[:count], frames),)))
        except Unreachable:
            region.results = tuple(self._flatten(self.outputs, UNSET))
            raise

    def call(self, arguments: tuple[Any, ...], frames: Affine) -> Any:
        """Record a call from inside the body."""
        given = self._cross(self.inputs, arguments)
        op, specs = SelfCall(self._region), self.outputs.struct.specs()
        return self._returned(self.rec.append(op, [frames, *given], specs))

    def _returned(self, results: Sequence[Operand]) -> Any:
        self.rec.writes.note(None)
        if self.outputs.types[0] == NOTHING:
            raise Unreachable  # No call is known to return.
        result, *state = self.outputs.struct.build(iter(results))
        self._set_state(state)
        return result

    def _cross(self, signature: _Signature, values: tuple[Any, ...]) -> list[Operand]:
        """The operands for some values and for the state, whose types are widened to hold them."""
        self._note_changed_boxes()
        values = self._with_state(values)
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


def _frozen(carried: CarriedType) -> CarriedType:
    """A container that is passed by value is a copy, so its caller would miss a change."""
    carried = carried.map(_frozen)
    return replace(carried, frozen=True) if isinstance(carried, StructType) else carried
