"""The mutable state of a recording, and the journal that lets a region's changes be undone.

Variables, attributes, dict entries and the contents of lists are all boxes. So a branch or a loop
finds what it changes by running, even when the change is made in a callee.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, Final


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNBOUND: Final = Marker("unbound")  # No such variable, attribute or key.
UNSET: Final = Marker("unset")  # Never read, so it merges with anything.
UNLOADED: Final = Marker("unloaded")  # Outside state that has not been written.

_clock = itertools.count(1)


def now() -> int:
    return next(_clock)


class Box:
    """One place. `load` gives the value that an outside place has on entry."""

    def __init__(self, held: Any, born: int, load: Callable[[], Any] | None = None) -> None:
        self._held, self.born, self._load = held, born, load
        self._loaded: Any = UNLOADED
        self.read_at = 0  # When the recorded code last read it, or was free to.

    @property
    def held(self) -> Any:
        return self._held

    @held.setter
    def held(self, value: Any) -> None:
        self._held = value

    @property
    def was_loaded(self) -> bool:
        return self._loaded is not UNLOADED

    def meaning(self, held: Any) -> Any:
        if held is not UNLOADED:
            return held
        if self._loaded is UNLOADED and self._load is not None:
            self._loaded = self._load()
        return self._loaded

    def get(self) -> Any:
        self.read_at = now()
        return self.meaning(self.held)


class CellBox(Box):
    """A variable that closures share. Python stores to it directly, so it is noted beforehand."""

    def __init__(self, cell: CellType, born: int) -> None:
        super().__init__(UNBOUND, born)
        self.cell = cell
        self.first_seen = now()

    @property
    def held(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return UNBOUND

    @held.setter
    def held(self, value: Any) -> None:
        self.cell.cell_contents = value  # Even `UNBOUND`, which the `bound` hook looks for.


class Journal:
    def __init__(self) -> None:
        self._pages: list[dict[Box, Any]] = [{}]
        self._cells: dict[int, CellBox] = {}
        self.starts: list[int] = []  # Of the regions being recorded.

    def set(self, box: Box, value: Any) -> None:
        self._pages[-1].setdefault(box, box.held)
        box.held = value

    def cell(self, cell: CellType, born: int) -> CellBox:
        if id(cell) not in self._cells:
            self._cells[id(cell)] = CellBox(cell, born)
        return self._cells[id(cell)]

    def watch(self, function: Any, own: bool = True) -> None:
        """Note the variables that `function` may assign.

        Those of a region's body are the frame's `own`; a closure's may be of any age.
        """
        for cell in getattr(function, "__closure__", None) or ():
            box = self.cell(cell, now() if own else 0)
            self.set(box, box.get())

    @contextmanager
    def undone(self) -> Iterator[dict[Box, Any]]:
        """Undo what the block changes in older boxes. The dict then holds their final values."""
        start, changes = now(), dict[Box, Any]()
        self._pages.append({})
        self.starts.append(start)
        try:
            yield changes
        finally:
            self.starts.pop()
            for box, before in self._pages.pop().items():
                if box.born < start and box.held is not before:
                    changes[box], box.held = box.held, before
