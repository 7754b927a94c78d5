"""External iterators: a `count`, or one over a list or a tuple. Their positions are stored back."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

from tostatic.program import undo
from tostatic.program.ir import Affine
from tostatic.program.ops.control import FOREVER
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Computed, Source
from ..core.errors import Unsupported
from ..core.journal import Box
from ..core.recorder import current
from ..values.cursor import Cursor, skip
from ..values.dispatch import indexed
from ..values.items import Indexed
from .external_state import ExternalState

CLASSES: tuple[type, ...] = (itertools.count, type(iter([])), type(iter(())))
_COUNT = re.compile(r"count\((-?\d+)(?:, (-?\d+))?\)")


@functools.lru_cache(256)
def _interned(number: int) -> int:
    """Whether a callback has changed external state is told by identity."""
    return number


def _count_field(counter: Any, position: int) -> int:
    """Its next number, or its step. Only its text tells them in every version of Python."""
    found = _COUNT.fullmatch(repr(counter))
    return _interned(int(found[position] or 1)) if found else 0


_next_number = functools.partial(_count_field, position=1)
_step = functools.partial(_count_field, position=2)


def _advance_count(counter: Any, _: None, number: int) -> None:
    skip(counter, (number - _next_number(counter)) // _step(counter))


def _sequence(iterator: Any) -> Any:
    return iterator.__reduce__()[1][0] or ()


def _position(iterator: Any) -> int:
    return _interned(int((*iterator.__reduce__(), 0)[2]))


def _set_position(iterator: Any, _: None, position: int) -> None:
    """The last step is a real one, so that the iterator notes if it meets the end."""
    iterator.__setstate__(position - 1)
    next(iterator, None)


class ExternalCursor(Cursor):
    source: Source

    def __init__(self, real: Any, source: Source, label: str) -> None:
        def read(function: Callable[[Any], object]) -> Any:
            undo.put(current().guards.written, Computed(source, function), None)
            return current().wrap(function(real), Computed(source, function), label)

        self._counts = isinstance(real, itertools.count)
        if self._counts and not _step(real):
            raise Unsupported("a `count` from outside does not go through integers")
        if self._counts:
            current().guards.require(source, Satisfies(_step))
            first, step = read(_next_number), int(read(_step).__index__())
            items, position = Indexed(FOREVER, lambda k: first + k * step), 0
        else:
            items, position = indexed(read(_sequence)), read(_position)
        super().__init__(items)
        self.source, self.is_resumable, self.box = source, True, Box(position, 0)

    def move_to(self, position: Affine) -> None:
        super().move_to(position)
        store = current().state(ExternalState).store
        if self._counts:
            store(_advance_count, self.source, None, Box(self._items.item(self.box.get()), 0))
        else:
            store(_set_position, self.source, None, self.box)
