"""The frames of the Python tier, and the positions of the loops in them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from ..frame_state import FrameState
from ..record.breaks.cursors import ADAPTORS, INDEXED, is_sequence_type
from ..record.markers import UNBOUND
from ..record.values.items import SHORT_LOOP
from ..rewrite import fragments, hooks
from ..rewrite.nodes import HOOKS
from ..rewrite.normal_form import NormalForm, Statement
from ..rewrite.waiting import Adapted


class Frame:
    """One call of a function. Its variables are cells, which all its fragments share."""

    __slots__ = ("_closure", "cells", "cursors", "errors", "form", "globals", "yielded")

    def __init__(
        self, form: NormalForm, scope: dict[str, Any], shared: Mapping[str, CellType]
    ) -> None:
        self.form, self.globals = form, scope
        self.cells = {name: shared.get(name) or CellType() for name in fragments.frame_names(form)}
        self._closure = tuple(self.cells.values())
        self.cursors: dict[Statement, Cursor] = {}  # Of the `for` loops under way.
        self.errors: dict[
            Statement, BaseException
        ] = {}  # Those that a `try` has yet to catch again.
        self.yielded: list[object] = []

    def run(self, fragment: CodeType, *args: object) -> Any:
        try:
            return FunctionType(fragment, self.globals, None, None, self._closure)(*args)
        except NameError as missing:
            if not self._is_own_variable(missing):
                raise
            text = f"cannot access local variable '{missing.name}' where it is not associated"
            error = UnboundLocalError(f"{text} with a value")
            raise error.with_traceback(missing.__traceback__) from None

    def _is_own_variable(self, missing: NameError) -> bool:
        """An empty cell raises `NameError`, where the function itself has `UnboundLocalError`."""
        inner = missing.__traceback__ and missing.__traceback__.tb_next
        is_local = missing.name in self.form.scope.locals and type(missing) is NameError
        return is_local and inner is not None and inner.tb_next is None

    def get(self, name: str) -> Any:
        try:
            return self.cells[name].cell_contents
        except ValueError:
            return UNBOUND

    def assign(self, names: Iterable[str], values: Iterable[object]) -> None:
        for name, value in zip(names, values):
            cell = self.cells[name]
            cell.cell_contents = value
            if value is UNBOUND:
                del cell.cell_contents

    def restore(self, state: FrameState) -> None:
        self.assign(state.point.variables, state.variables)
        self.errors.update(zip(state.point.handling, state.errors))
        for loop, (begun, *operands) in zip(state.point.loops, state.loops):
            self.cursors[loop] = Cursor(loop, operands, begun)

    def has_returned(self) -> bool:
        return bool(self.form.returned) and self.get(self.form.returned) is True

    def result(self) -> Any:
        value = self.get(self.form.result)
        return None if value is UNBOUND or value is hooks.UNSET else value


def frame_from(state: FrameState, hooks_cell: CellType) -> Frame:
    point = state.point
    shared = {HOOKS: hooks_cell, **dict(zip(point.cells, state.cells))}
    return Frame(point.statement.form, point.globals, shared)


class Cursor:
    """Where a `for` loop is: the operands of its header, and the iterations that it has begun."""

    def __init__(self, loop: Statement, operands: Sequence[Any], begun: int = 0) -> None:
        self._source, self.operands, self.begun = loop.source, tuple(operands), begun
        self._sequences: list[Any] = []
        self._adaptors: list[Any] = []
        self._sort(loop.source)
        self._has_known_adaptors = all(
            any(f is known for known in ADAPTORS) for f in self._adaptors
        )
        # Whether a position tells what is left.
        self.is_counted = self._has_known_adaptors and all(
            is_sequence_type(type(each)) and not isinstance(each, MappingView)
            for each in self._sequences
        )
        self.iterator: Iterator[Any] = iter(self._items_from(loop.source, begun))

    def _sort(self, source: int | Adapted) -> None:
        if isinstance(source, int):
            self._sequences.append(self.operands[source])
            return
        self._adaptors.append(self.operands[source.function])
        for part in source.parts:
            self._sort(part)

    @property
    def is_steady(self) -> bool:
        """Whether a program may take the loop over at any position, and not just at its start.

        It would unroll a loop over a short list or tuple, and cannot tell what a dict has become.
        """
        return self.is_counted and all(
            isinstance(each, INDEXED)
            and not (isinstance(each, list) and reversed in self._adaptors)
            and not (isinstance(each, list | tuple | str) and len(each) <= SHORT_LOOP)
            for each in self._sequences
        )

    def is_harmless(self) -> bool:
        """Whether it runs none of the user's code: it is over sequences and their progress bars."""
        bars = (each for each in self._sequences if not is_sequence_type(type(each)))
        return self._has_known_adaptors and all(
            type(bar).__module__.startswith("tqdm.") and is_sequence_type(type(bar.iterable))
            for bar in bars
        )

    def release(self) -> Iterator[Any]:
        """Give the iterator away, and keep nothing alive."""
        iterator, self.iterator, self.operands, self._sequences = self.iterator, iter(()), (), []
        return iterator

    def remaining(self) -> int:
        return min(map(len, self._sequences), default=0) - self.begun

    def advance(self, iterations: int) -> None:
        if iterations and self.is_counted:
            self.begun += iterations
            self.iterator = iter(self._items_from(self._source, self.begun))

    def _items_from(self, source: int | Adapted, position: int) -> Any:
        if isinstance(source, int):
            return _skipped(self.operands[source], position)
        function, parts = self.operands[source.function], source.parts
        if position and function is zip:
            return zip(*(self._items_from(part, position) for part in parts))
        if position and function is enumerate:
            start = self._items_from(parts[1], 0) if parts[1:] else 0
            return enumerate(self._items_from(parts[0], position), start + position)
        made = function(*(self._items_from(part, 0) for part in parts))
        return itertools.islice(made, position, None) if position else made


def _items_beyond(items: Any, position: int) -> Iterator[object]:
    while position < len(items):
        yield items[position]
        position += 1


def _skipped(sequence: Any, count: int) -> Any:
    if not count or not isinstance(sequence, INDEXED):
        return itertools.islice(sequence, count, None) if count else sequence
    if isinstance(sequence, range):
        return sequence[count:]
    if count > len(sequence):  # Python has cut the list short. It may yet grow again.
        return _items_beyond(sequence, count)
    iterator: Any = iter(sequence)
    iterator.__setstate__(count)
    return iterator
