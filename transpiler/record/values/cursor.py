"""Iterators over items that have positions. They can be resumed, and handed to Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine
from tostatic.program.ops.control import FOREVER
from tostatic.program.recipes import ObjectRecipe
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.positions import skip
from ..core.journal import Box, observe_change
from ..core.recorder import Body, Stop, Thunk, current
from .dispatch import integer
from .items import Indexed, Producer
from .iterator import Generator, OneShot
from .protocol import Reconstructor
from .scalars import scalar

_FARTHEST = 2**62  # No program takes this many items.


class Cursor(OneShot):
    """`made_by` is the function, with its arguments, that gives Python such an iterator.

    `next` moves its position. A loop takes the remaining items without doing so, as most iterators
    have no later use. If this one has, the recording starts again, and it is then *resumable*.
    """

    def __init__(self, items: Indexed, *made_by: Any) -> None:
        super().__init__()
        self._items, self._made_by = items, made_by
        self._site = current().frames.site()
        self.is_resumable = current().profile.knows(Lesson.RESUMED, self._site)
        self.box = Box(0, self._born)  # The position. It is past the end once that has been met.

    def refuse_resumption(self) -> NoReturn:
        current().profile.learn_and_restart(Lesson.RESUMED, self._site)

    def _position(self) -> Affine:
        if self._consumed:
            self.refuse_resumption()
        self._items.require_same_lengths()
        return bounds.learn_between(integer(self.box.get()), 0, _FARTHEST)

    def move_to(self, position: Affine) -> None:
        observe_change(self.box.born)
        current().journal.set(self.box, scalar(position, True))

    def advance(self, use: Callable[[Any], Any], at_end: Thunk) -> Any:
        """`use` of the next item, if there is one."""
        rec, items, position = current(), self._items, self._position()

        def take() -> Any:
            self.move_to(position + 1)
            return use(items.item(scalar(position, True)))

        def end() -> Any:
            self.move_to(integers.maximum(rec, items.length, Affine(0)) + 1)
            return at_end()

        if items.length == FOREVER:
            return take()
        return rec.branch_on(integers.at_least(rec, items.length, position + 1), take, end)

    def steps_left(self) -> Cursor:
        """It has an item for each call of `advance` that it may take to meet the end."""
        length, position = self._items.length, self._position()
        if length != FOREVER:
            length = integers.maximum(current(), length - position, Affine(0)) + 1
        return Cursor(Indexed(length, lambda _: None, self._items.static))

    def iterate(self) -> Indexed | Producer:
        if self.is_resumable:
            return Generator(self._produce)
        items, first = self._items, self.box.get()
        self.consume()
        if type(first) is int and not first:
            return items
        start = bounds.learn_between(integer(first), 0, _FARTHEST)
        length = items.length if items.length == FOREVER else items.length - start
        rest = items.rearranged(length, lambda k: items.item(scalar(start + integer(k), True)))
        return replace(rest, made=items.made)

    def _produce(self, body: Body, stop: Stop) -> None:
        current().for_each(self.steps_left(), lambda _: self.advance(body, lambda: None), stop)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """Python gets an iterator of its own, so the program must have done with this one."""
        if self.source or not (self._made_by and into.is_final):
            return super().reconstruct(into)
        position = scalar(self._position(), True)
        return replace(into.call(_remade, (position, *self._made_by), {}), identity=self._born)


def _remade(position: int, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
    """`function(*args)`, after `position` calls of `next`."""
    if function is itertools.count:
        return itertools.count(args[0] + position * args[1], args[1])
    iterator: Iterator[Any] = function(*args)
    if function is itertools.cycle:
        position %= len(args[0]) or 1
    if function is iter and position and hasattr(iterator, "__setstate__"):
        iterator.__setstate__(position - 1)
        position = 1
    skip(iterator, position)
    return iterator
