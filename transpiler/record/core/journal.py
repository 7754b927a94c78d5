"""The mutable state of the recorded code, and the journal that finds what a region changes.

Variables, attributes, dict entries and the contents of lists are all boxes. So a branch or a loop
finds what it changes by running, even when the change is made in a callee.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import CellType
from typing import Any, Generic, TypeAlias, TypeVar

from tostatic.program import undo
from tostatic.program.quick_tuple import NamedTuple
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED

T = TypeVar("T")
BoxName: TypeAlias = tuple[int, int]
"""The path of the code that has made a box, and how many more it has made there since."""

now: Callable[[], int] = itertools.count(1).__next__
"""The journal's logical clock. External state counts as made at time 0."""


class Observation(NamedTuple):
    """Recorded code has relied on the state of something that was made at the time `born`."""

    born: int
    read: Callable[[], object]
    value: object

    def still_holds(self) -> bool:
        return self.read() is self.value


OBSERVATIONS: ContextVar[list[Observation] | None] = ContextVar("observations", default=None)


def observe(born: int, read: Callable[[], object], value: object) -> None:
    """Note that `read()` gives `value`, if a call is being summarised."""
    if (observations := OBSERVATIONS.get()) is not None:
        observations.append(Observation(born, read, value))


def observe_change(born: int) -> None:
    """Note a change that a clone of the call being summarised would not make."""
    observe(born, lambda: True, False)


class Lazy(Generic[T]):
    """A read of external state. It is made, with its guards, on first use; a rollback undoes it."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._loaded: list[T] = []

    @property
    def is_loaded(self) -> bool:
        return bool(self._loaded)

    def get(self) -> T:
        return self._loaded[0] if self._loaded else undo.append(self._loaded, self._load())


class Box:
    """One mutable location. An external one holds `UNLOADED`, and so its value on entry.

    The `label` tells it from the others that the same code makes.
    """

    held: Any

    def __init__(
        self,
        held: object,
        born: int,
        load: Callable[[], object] | None = None,
        label: Hashable = None,
    ) -> None:
        self.held, self.born = held, born
        self._on_entry = Lazy(load) if load else None
        self.reads = [0]  # When the recorded code has read it, or was free to.
        journal: Journal | None = getattr(ACTIVE.get(None), "journal", None)
        self.path = journal.note_made(self, label) if journal else 0

    @property
    def read_at(self) -> int:
        return self.reads[-1]

    @property
    def was_loaded(self) -> bool:
        return self._on_entry is not None and self._on_entry.is_loaded

    def resolve(self, held: object) -> Any:
        """The value that this box has while it holds `held`."""
        return self._on_entry.get() if held is UNLOADED and self._on_entry else held

    def get(self) -> Any:
        self.reads.append(now())
        return self.peek()

    def peek(self) -> Any:
        """The value, for the recorder's own use: the recorded code does not act on it."""
        value = self.held
        if value is UNLOADED:
            value = self.resolve(value)
        if OBSERVATIONS.get() is not None:
            observe(self.born, self.peek, value)
        return value


class CellBox(Box):
    """A variable that closures share. Python stores to it directly, so it is noted beforehand."""

    def __init__(self, cell: CellType, born: int, name: str = "") -> None:
        self.cell = CellType()  # The real one must keep what it holds.
        super().__init__(UNBOUND, born, label=name)
        self.cell = cell
        self.first_seen = now()

    @property
    def held(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return UNBOUND

    @held.setter
    def held(self, value: object) -> None:
        self.cell.cell_contents = value  # Even `UNBOUND`, which the `bound` hook looks for.


class Journal:
    """Has a page for each open region, with what its changed boxes held when it began."""

    def __init__(self, path: Callable[[], int]) -> None:
        self._path, self._made = path, defaultdict[int, list[Box]](list)
        self._pages: list[dict[Box, Any]] = [{}]
        self._cells: dict[int, CellBox] = {}
        self.starts: list[int] = []  # Of the regions being recorded.

    def note_made(self, box: Box, label: Hashable) -> int:
        """Gives the path of the code that makes the box. No rollback takes a cell's box back."""
        made = self._made[path := hash((self._path(), label))]
        made.append(box)
        if not isinstance(box, CellBox):
            undo.log(partial(made.remove, box))
        return path

    def name_of(self, box: Box, moment: int) -> BoxName | None:
        """What the box was called at that moment. Its like in a later round has the same name."""
        older = (each for each in reversed(self._made[box.path]) if each.born < moment)
        return next(((box.path, rank) for rank, each in enumerate(older) if each is box), None)

    def named(self, name: BoxName) -> Box | None:
        made, rank = self._made[name[0]], name[1]
        return made[-1 - rank] if rank < len(made) else None

    def set(self, box: Box, value: object) -> None:
        self._pages[-1].setdefault(box, box.held)
        undo.assign(box, held=value)

    @property
    def depth(self) -> int:
        return len(self._pages)

    def changed_since(self, depth: int) -> dict[Box, Any]:
        """The boxes that the open regions from that depth on have changed, with what they held."""
        before = {box: held for page in self._pages[depth:][::-1] for box, held in page.items()}
        return {box: held for box, held in before.items() if box.held is not held}

    def cell(self, cell: CellType, born: int, name: str = "") -> CellBox:
        if id(cell) not in self._cells:
            self._cells[id(cell)] = CellBox(cell, born, name)
        return self._cells[id(cell)]

    def note_cells(self, function: Any, own: bool = True) -> None:
        """Note the variables that `function` may assign, before it runs.

        A branch's or a loop's body has the cells of the running function as its `own`, and they
        are older than the region that starts next. A closure's cells may be of any age.
        """
        if not (cells := getattr(function, "__closure__", None)):
            return
        page, log = self._pages[-1], undo.ACTIVE_LOG.get()
        assert log is not None
        for cell, name in zip(cells, function.__code__.co_freevars):
            box = self._cells.get(id(cell)) or self.cell(cell, now() if own else 0, name)
            held = box.held = box.get()  # Python must find `UNBOUND` in an empty cell.
            page.setdefault(box, held)
            log.append(partial(setattr, box, "held", held))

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
