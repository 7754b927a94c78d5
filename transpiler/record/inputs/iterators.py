"""External iterators: a `count`, or one over a list or a tuple. Their positions are stored back."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from tostatic.program import undo
from tostatic.program.ir import Affine
from tostatic.program.ops.control import FOREVER
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Computed, Source
from tostatic.transpiler.calltime.positions import (
    advance_count,
    count_step,
    next_number,
    position_of,
    sequence_of,
    set_position,
)
from ..core.errors import Unsupported
from ..core.journal import Box
from ..core.recorder import current
from ..values.cursor import Cursor
from ..values.dispatch import indexed
from ..values.items import Indexed
from .external_state import ExternalState

CLASSES: tuple[type, ...] = (itertools.count, type(iter([])), type(iter(())))


class ExternalCursor(Cursor):
    source: Source

    def __init__(self, real: Any, source: Source, label: str) -> None:
        def read(function: Callable[[Any], object]) -> Any:
            undo.put(current().guards.written, Computed(source, function), None)
            return current().wrap(function(real), Computed(source, function), label)

        self._counts = isinstance(real, itertools.count)
        if self._counts and not count_step(real):
            raise Unsupported("a `count` from outside does not go through integers")
        if self._counts:
            current().guards.require(source, Satisfies(count_step))
            first, step = read(next_number), int(read(count_step).__index__())
            items, position = Indexed(FOREVER, lambda k: first + k * step), 0
        else:
            items, position = indexed(read(sequence_of)), read(position_of)
        super().__init__(items)
        self.source, self.is_resumable, self.box = source, True, Box(position, 0)

    def move_to(self, position: Affine) -> None:
        super().move_to(position)
        store = current().state(ExternalState).store
        if self._counts:
            store(advance_count, self.source, None, Box(self._items.item(self.box.get()), 0))
        else:
            store(set_position, self.source, None, self.box)
