"""External objects that can change. Reads are lazy and guarded, and stores are deferred.

Each store is a `StoreExternal` op, which the executor carries out however the program ends.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ops import StoreExternal
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call
from tostatic.program.types import ListOf, Scalar
from tostatic.transpiler.calltime.externals import (
    all_of_types,
    python_numbers,
    store_field,
    store_item,
)
from tostatic.transpiler.calltime.guards.predicates import Between, HasLength, Satisfies
from tostatic.transpiler.calltime.guards.sources import (
    Attribute,
    Cell,
    Derived,
    DictEntry,
    Field,
    Global,
    InstanceAttribute,
    Item,
    Known,
    Member,
    Source,
    read_field,
)
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from tostatic.transpiler.calltime.numbers import is_huge, kind_of, same_constants
from tostatic.transpiler.calltime.options import Lesson
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.journal import Box, CellBox, Lazy
from ..core.recorder import current
from ..foreign import host_calls
from ..values.columns import Columns, Items, ListType
from ..values.dicts import make_hashed
from ..values.heap import heap
from ..values.lists import SymList
from ..values.mutable import Table
from ..values.numbers import is_fixed
from ..values.protocol import Reconstructor
from ..values.scalars import NumberType
from . import array_lists

Target = tuple[Callable[[Any, Any, Any], None], Source, object]  # As `ExternalState.store` takes.

MOST_ITEMS = 1000
_LONG_LIST = 16  # Longer lists of numbers are run-time lists, as are those whose length varies.
_LONG_DICT = 64
_STORED = Fact[tuple[object]]()  # By a cell's source: the value that was last stored to it.


class ExternalCell(NamedTuple):
    box: CellBox
    source: Field
    initial: object


class ExternalState:
    """The external namespaces, lists and closure cells of one recording."""

    def __init__(self) -> None:
        self.namespaces: dict[Known, Table] = {}
        self.lists: list[ExternalList] = []
        self.cells: list[ExternalCell] = []
        self._targets: dict[Box, Target] = {}
        self._slots: dict[Hashable, int] = {}

    def namespace(self, owner: object) -> Table:
        source = Known(vars(owner) if isinstance(owner, ModuleType) else owner)
        if source not in self.namespaces:
            undo.put(self.namespaces, source, Table(_Namespace(source.value, source)))
        return self.namespaces[source]

    def cell(self, real: CellType, source: Cell) -> CellType:
        contents = Field(source, "cell_contents")
        cell = CellType(
            current().wrap(read_field(real, "cell_contents"), contents, source.variable)
        )
        box = current().journal.cell(cell, 0)
        box.first_seen = 0
        undo.append(self.cells, ExternalCell(box, contents, box.held))
        return cell

    def store_cells(self) -> None:
        """Store the closure variables that have changed. No hook sees them being assigned."""
        for box, source, initial in self.cells:
            (stored,) = _STORED.recall(source) or (initial,)
            if box.held is not stored:
                note_stored(source, box.held)
                undo.put(current().guards.written, source, None)
                self.store(store_field, source.owner, source.key, box)

    def store(
        self, write: Callable[[Any, Any, Any], None], owner: Source, key: object, box: Box
    ) -> None:
        """Have `write(owner, key, what the box holds)` called however the program ends."""
        current().inputs.identities_matter = True
        target = owner, ... if isinstance(key, slice) else key
        self._targets[box] = write, owner, key
        slot = undo.put(self._slots, target, self._slots.get(target, len(self._slots)))
        into = Reconstructor(home=(slot, lambda: self.store(write, owner, key, box)))
        call = Call(write, (into.external(owner), into.pack(key), into.pack(box.get(), True)))
        current().emit(StoreExternal(slot, call), *into.operands)

    def targets_of(self, box: Box) -> list[Target]:
        """Where what a box holds is stored: in one place if it is external, else in none."""
        cells = [(store_field, c.source.owner, c.source.key) for c in self.cells if c.box is box]
        return [self._targets[box]] if box in self._targets else [*cells]


def note_stored(cell: Source, value: object) -> None:
    _STORED.note(cell, (value,))


class RealDict:
    """The `External` of a dict, and the base of the others."""

    def __init__(self, real: Any, source: Source) -> None:
        self.real, self.source = real, source
        self.keys = Lazy(self._keys)

    def _keys(self) -> tuple[Any, ...]:
        return _guard_keys(self.real, self.source)

    def source_of(self, key: Hashable) -> Member:
        return DictEntry(self.source, key)

    def _read(self, key: Any) -> object:
        return self.real.get(key, UNBOUND)

    def load(self, key: Hashable) -> object:
        return current().wrap(self._read(key), self.source_of(key), key if type(key) is str else "")

    def store(self, key: Hashable, box: Box) -> None:
        write = store_item if isinstance(self.real, dict) else store_field
        undo.put(current().guards.written, self.source_of(key), None)
        current().state(ExternalState).store(write, self.source, key, box)


class _Namespace(RealDict):
    def source_of(self, key: Hashable) -> Member:
        return Global(self.source, key)

    def _read(self, key: Any) -> object:
        return (vars(self.real) if isinstance(self.real, type) else self.real).get(key, UNBOUND)


class RealObject(RealDict):
    def _keys(self) -> tuple[Any, ...]:
        return _guard_keys(vars(self.real), Attribute(self.source, "__dict__"))

    def _is_slot(self, name: Any) -> bool:
        is_declared = isinstance(getattr(type(self.real), name, None), MemberDescriptorType)
        return is_declared or not hasattr(self.real, "__dict__")

    def source_of(self, key: Hashable) -> Member:
        return (Field if self._is_slot(key) else InstanceAttribute)(self.source, key)

    def _read(self, key: Any) -> object:
        return (
            read_field(self.real, key) if self._is_slot(key) else vars(self.real).get(key, UNBOUND)
        )


def _guard_keys(real: dict[Any, Any], source: Source) -> tuple[Any, ...]:
    is_refused = len(real) > MOST_ITEMS or not all(map(is_fixed, real))
    if is_refused or _suits_loading(real, source):
        make_hashed(source)
    if is_refused:
        raise Unsupported("a dict is too large to loop over, or has keys that are no constants")
    keys, guards = tuple(real), current().guards
    guards.require(source, Satisfies(same_constants, (keys,)))
    undo.append(guards.containers, source)
    return keys


def _suits_loading(real: dict[Any, Any], source: Source) -> bool:
    """Whether to loop over a dict as a hash table, and not to unroll it."""
    rec, classes = current(), {*map(type, real.values())}
    has_varied = rec.profile.has_varied(("dict", source), len(real))
    is_data = len(classes) == 1 and np.ndarray not in classes
    return is_data and may_load() and len(real) > (_LONG_LIST if has_varied else _LONG_DICT)


def may_load() -> bool:
    """Whether a container may be loaded as a hash table by choice."""
    return not (current().options.final or current().recall(DIFFERENTIATING))


def wrap_items(real: Sequence[object], source: Source, label: str) -> list[Any]:
    rec = current()
    if len(real) > MOST_ITEMS:
        rec.guards.require(Derived(len, (source,)), Between(MOST_ITEMS + 1, sys.maxsize))
        raise Unsupported(f"a sequence has more than {MOST_ITEMS} items", "pass an array")
    rec.guards.require(source, HasLength(len(real)))
    return [rec.wrap(item, Item(source, k), f"{label}_{k}") for k, item in enumerate(real)]


class ExternalList(SymList):
    """If its contents are never looked at, appends are host calls and nothing is loaded."""

    source: Source

    def __init__(self, real: list[Any], source: Source, label: str) -> None:
        super().__init__()
        self.source, self.born, self._real = source, 0, real
        self.box = Box(UNLOADED, 0, partial(self._load, label))
        self._is_appended_to = self._is_fetched = False
        state = current().state(ExternalState)
        self.homes[source] = self._store
        undo.append(state.lists, self)

    def _store(self) -> None:
        rec = current()
        if self.source not in rec.guards.containers:  # It has been cleared without being read.
            undo.append(rec.guards.containers, self.source)
        rec.state(ExternalState).store(store_item, self.source, slice(None), self.box)

    def _load(self, label: str) -> Items | Columns:
        rec, real, source = current(), self._real, self.source
        undo.append(rec.guards.containers, source)
        has_varied = rec.profile.has_varied(("list", label), len(real))
        if fetched := array_lists.fetch(real, source):
            self._is_fetched = True
            return fetched
        heap().consider(real)
        classes = set(map(type, real))
        kind = kind_of(real[0]) if len(classes) == 1 and not any(map(is_huge, real)) else None
        if kind is None or (len(real) <= _LONG_LIST and not has_varied):
            return Items(wrap_items(real, source, label))
        rec.guards.require(source, Satisfies(all_of_types, (classes,)))
        given = source if kind.weak else Derived(python_numbers, (source,))
        column = rec.inputs.add(given, ListOf(Scalar(kind.dtype)), label=label)
        return Columns(ListType(NumberType(kind)), (column,))

    @property
    def contents(self) -> Items | Columns:
        if self._is_appended_to:
            current().profile.learn_and_restart(Lesson.LIST_IS_READ, id(self._real))
        return super().contents

    def prefer_items(self) -> None:
        if self._is_fetched:
            current().profile.learn_and_restart(Lesson.LIST_BY_ITEM, id(self._real))

    def replace(self, contents: Items | Columns, resized: bool = True) -> None:
        if heap().is_on and isinstance(contents, Columns):
            heap().move(self)  # There it is written back once, and not before each random draw.
        super().replace(contents, resized)

    def append(self, item: object) -> None:
        is_untouched = not self.box.was_loaded and self.box.held is UNLOADED
        if not is_untouched or current().profile.knows(Lesson.LIST_IS_READ, id(self._real)):
            return super().append(item)
        undo.assign(self, _is_appended_to=True)
        current().inputs.identities_matter = True
        host_calls.call_for_effect(list.append, (self, item), {}, keeps=True)
