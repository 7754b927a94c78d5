"""Where a `for` loop of the Python tier is, in a form that a program can take over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, MappingView, Sequence
from typing import Any

from ..calltime.iterables import (
    EAGER_ADAPTORS,
    INDEXED,
    LAZY_ADAPTORS,
    SHORT_LOOP,
    is_among,
    is_sequence_type,
    is_steady_type,
)
from ..calltime.markers import UNBOUND
from ..rewrite.normal_form import Statement
from ..rewrite.reserved import Adapted

_LONG = 1000  # Taken for the length of a loop that does not tell its own.


class Cursor:
    """The operands of a loop's header, the iterations that it has begun, and its real iterator."""

    def __init__(
        self,
        loop: Statement,
        operands: Sequence[Any],
        begun: int = 0,
        iterator: Iterator[Any] | None = None,
    ) -> None:
        """CPython may have begun the loop, with this `iterator`. Then the operands are optional."""
        self._source = loop.source if operands else 0
        self.operands, self.begun = tuple(operands) or (iterator,), begun
        self._sequences: list[Any] = []
        self._adaptors: list[Any] = []
        self._sort(self._source)
        self._is_eager = any(is_among(each, EAGER_ADAPTORS) for each in self._adaptors)
        self._has_known_adaptors = all(
            is_among(each, LAZY_ADAPTORS + EAGER_ADAPTORS) for each in self._adaptors
        )
        self._is_counted = self._has_known_adaptors and all(
            map(self._can_be_passed, self._sequences)
        )
        # Whether a program can take the loop over at any position, and not just at its start.
        self.is_steady = (
            self._is_counted and not self._is_eager and all(map(self._is_steady, self._sequences))
        )
        self.iterator: Iterator[Any] = (
            iter(self._items_from(loop.source, begun)) if iterator is None else iterator
        )

    def _sort(self, source: int | Adapted) -> None:
        if isinstance(source, int):
            self._sequences.append(self.operands[source])
            return
        function = self.operands[source.function]
        self._adaptors.append(function)
        for part in source.parts[: 1 if function is enumerate else None]:
            self._sort(part)

    def _can_be_passed(self, operand: object) -> bool:
        if self._is_eager:
            return is_steady_type(type(operand)) or type(operand) is list
        return is_sequence_type(type(operand)) and not isinstance(operand, MappingView)

    def _is_steady(self, sequence: Any) -> bool:
        """A program would unroll a loop over a short list, and cannot follow a dict's changes."""
        if isinstance(sequence, list) and reversed in self._adaptors:
            return False
        is_short = isinstance(sequence, list | tuple | str) and len(sequence) <= SHORT_LOOP
        return isinstance(sequence, INDEXED) and not is_short

    @property
    def is_pulled(self) -> bool:
        """Whether a program has to pull the remaining items from the real iterator."""
        return not (self.is_steady or (self._is_counted and not self.begun))

    @property
    def is_short(self) -> bool:
        return self.remaining() <= SHORT_LOOP

    def is_harmless(self) -> bool:
        """Whether it runs none of the user's code: it is over sequences and their progress bars."""
        others = (each for each in self._sequences if not is_sequence_type(type(each)))
        return self._is_counted or (
            self._has_known_adaptors and all(map(_is_bar_of_sequence, others))
        )

    def pull(self) -> object:
        """The next item, or `UNBOUND` if there is none."""
        return next(self.iterator, UNBOUND)

    def peek(self) -> object:
        """The same, but it will be given again."""
        first = [*itertools.islice(self.iterator, 1)]
        self.iterator = itertools.chain(first, self.iterator if first else ())
        return first[0] if first else UNBOUND

    def release(self) -> Iterator[Any]:
        """Give the iterator away, and keep nothing alive."""
        iterator, self.iterator, self.operands, self._sequences = self.iterator, iter(()), (), []
        return iterator

    def remaining(self) -> int:
        sized = [each for each in self._sequences if is_sequence_type(type(each))]
        return min(map(len, sized)) - self.begun if sized and not self._is_eager else _LONG

    def advance(self, iterations: int) -> None:
        """A program has run so many. Unless it has pulled them, the iterator is made anew."""
        is_pulled = self.is_pulled
        self.begun += iterations
        if iterations and not is_pulled:
            self.iterator = iter(self._items_from(self._source, self.begun))

    def _items_from(self, source: int | Adapted, position: int) -> Any:
        if isinstance(source, int):
            return _from_position(self.operands[source], position)
        function, parts = self.operands[source.function], source.parts
        if position and function is zip:
            return zip(*(self._items_from(part, position) for part in parts))
        if position and function is enumerate:
            start = self._items_from(parts[1], 0) if parts[1:] else 0
            return enumerate(self._items_from(parts[0], position), start + position)
        return _skipping(function(*(self._items_from(part, 0) for part in parts)), position)


def _is_bar_of_sequence(bar: Any) -> bool:
    return type(bar).__module__.startswith("tqdm.") and is_sequence_type(type(bar.iterable))


def _from_position(sequence: Any, position: int) -> Any:
    """A generator that an exit has given is at its position already."""
    if not position or not is_sequence_type(type(sequence)):
        return sequence
    if isinstance(sequence, range):
        return sequence[position:]
    if not isinstance(sequence, INDEXED):
        return _skipping(iter(sequence), position)
    if position > len(sequence):  # Python has cut the list short. It may yet grow again.
        return _items_beyond(sequence, position)
    iterator: Any = iter(sequence)
    iterator.__setstate__(position)
    return iterator


def _skipping(iterator: Any, count: int) -> Any:
    if count:
        next(itertools.islice(iterator, count, count), None)
    return iterator


def _items_beyond(items: Any, position: int) -> Iterator[object]:
    while position < len(items):
        yield items[position]
        position += 1
