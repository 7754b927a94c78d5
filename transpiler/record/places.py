"""External state that can change: read lazily under guards, and written by `StoreExternal` ops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from types import CellType, MemberDescriptorType, ModuleType
from typing import TYPE_CHECKING, Any

from tostatic.program.ops import StoreExternal
from tostatic.program.recipes import Call
from tostatic.program.types import ListOf, Scalar
from . import containers, export, fetched, forms, host
from .context import give_up
from .state import UNBOUND, UNLOADED, Box, CellBox
from .symbols import is_fixed, is_huge, kind_of

if TYPE_CHECKING:
    from .outside import InputTracker

MOST_ITEMS = 1000
_LONG_LIST = 16  # Longer lists of numbers are run-time lists, as are those whose length varies.

Store = Callable[[Any, Any, Any], None]


def _field(owner: Any, name: str) -> Any:
    """The value of a slot or a cell."""
    try:
        return object.__getattribute__(owner, name)
    except (AttributeError, ValueError):
        return UNBOUND


def _store_item(owner: Any, key: Any, value: Any) -> None:
    if value is UNBOUND:
        owner.pop(key, None)
    else:
        owner[key] = value


def _store_field(owner: Any, name: str, value: Any) -> None:
    if value is not UNBOUND:
        (setattr if isinstance(owner, type) else object.__setattr__)(owner, name, value)


class ExternalState:
    def __init__(self, outside: InputTracker) -> None:
        self.outside, self.rec, self.code = outside, outside.rec, outside.code
        self.tables: list[containers.Table] = []
        self.sequences: list[containers.SymList] = []
        self.module_dicts: list[dict[str, Any]] = []
        self._namespaces: dict[int, containers.Table] = {}
        self.cells: list[tuple[CellBox, str, Any]] = []  # With source and value on entry.
        self._lists: dict[str | None, int] = {}  # The identity of the real list at each source.
        self._numbers: dict[Hashable, int] = {}

    def _entry(self, real: Any, mapping: str, key: Any) -> Any:
        found = f"{mapping}.get({self.code.constant(key)}, {self.code.constant(UNBOUND)})"
        return self.outside.wrap(real.get(key, UNBOUND), found, key if type(key) is str else "")

    def _slot(self, real: Any, source: str, name: str, label: str) -> Any:
        found = f"{self.code.constant(_field)}({source}, {self.code.constant(name)})"
        return self.outside.wrap(_field(real, name), found, label)

    def _tie(self, table: Any, source: str, load: Callable[[Any], Any], store: Store) -> Any:
        table.tie(source, load, functools.partial(self._publish, store, source))
        self.tables.append(table)
        return table

    def instance(self, real: Any, source: str) -> Any:
        def load(name: str) -> Any:
            slot = isinstance(getattr(type(real), name, None), MemberDescriptorType)
            if slot or not hasattr(real, "__dict__"):
                return self._slot(real, source, name, name)
            return self._entry(vars(real), f"{source}.__dict__", name)

        table = containers.Instance(type(real))
        table.outside_keys = functools.cache(lambda: self._keys(vars(real), f"{source}.__dict__"))
        return self._tie(table, source, load, _store_field)

    def _keys(self, real: Any, source: str) -> tuple[Any, ...]:
        if len(real) > MOST_ITEMS or not all(map(is_fixed, real)):
            give_up("a dict is too large to loop over, or has keys that are no constants")
        return self.outside.guard_items(real, source)

    def mapping(self, real: Any, source: str) -> Any:
        table = containers.SymDict()
        table.place, table.outside_keys = (
            id(real),
            functools.cache(lambda: self._keys(real, source)),
        )
        return self._tie(table, source, functools.partial(self._entry, real, source), _store_item)

    def namespace(self, owner: Any) -> containers.Table:
        """The attributes of a module or a class, or a function's globals."""
        holder = vars(owner) if isinstance(owner, ModuleType) else owner
        if id(holder) not in self._namespaces:
            is_class = isinstance(holder, type)
            real = vars(holder) if is_class else holder
            load = functools.partial(self._entry, real, self.code.constant(real))
            store = _store_field if is_class else _store_item
            table = self._tie(containers.Table(), self.code.constant(holder), load, store)
            self._namespaces[id(holder)] = table
            self.module_dicts += [] if is_class else [holder]
        return self._namespaces[id(holder)]

    def sequence(self, real: Any, source: str, label: str) -> containers.SymList:
        items = containers.SymList(source=source, load=lambda: self._items(real, source, label))
        items.homes[source] = lambda: self._publish(_store_item, source, slice(None), items.box)
        self._lists[source] = id(real)
        self.sequences.append(items)
        return items

    def _items(self, real: Any, source: str, label: str) -> Any:
        self.code.watch_items(source)
        seen = self.rec.hints.lengths.setdefault(("list", label), set())
        seen.add(len(real))
        if arrays := fetched.fetch(self.outside, real, source):
            return arrays
        classes = set(map(type, real))
        kind = kind_of(real[0]) if len(classes) == 1 and not any(map(is_huge, real)) else None
        if kind is None or (len(real) <= _LONG_LIST and len(seen) < 2):
            return forms.Items(self.outside.wrap_items(real, source, label))
        self.code.guard(f"{{*map(type, {source})}} <= {self.code.constant(classes)}")
        given = source if kind[1] else f"[item.item() for item in {source}]"
        column = self.outside.add_input(given, ListOf(Scalar(kind[0])), label=label)
        return forms.Columns(forms.ListType(forms.Number(*kind)), (column,))

    def appends_blindly(self, items: containers.SymList, item: Any) -> bool:
        """Append to an outside list by a host call, if its contents are never looked at."""
        untouched = not items.box.was_loaded and items.box.held is UNLOADED
        if not untouched or self._lists[items.source] in self.rec.hints.read_lists:
            return False
        items.appended_blindly = self._lists[items.source]
        self.outside.identities_matter = True
        host.call_for_effect(list.append, (items, item), {}, keeps=True)
        return True

    def cell(self, real: CellType, source: str, name: str) -> CellType:
        cell = CellType(self._slot(real, source, "cell_contents", name))
        box = self.rec.journal.cell(cell, 0)
        box.first_seen = 0
        self.cells.append((box, source, box.held))
        return cell

    def publish_cells(self) -> None:
        """Store the outside closure variables that have changed, as no hook sees them assigned."""
        for box, source, initial in self.cells:
            (published,) = self.rec.recall(("cell", source)) or (initial,)
            if box.held is not published:
                self.rec.scopes[-1].memo["cell", source] = (box.held,)
                self._publish(_store_field, source, "cell_contents", box)

    def _publish(self, store: Store, owner: str, key: Any, box: Box) -> None:
        """Have `store(owner, key, what the box holds)` called however the program ends."""
        self.outside.identities_matter = True
        place = self._numbers.setdefault(
            (owner, ... if isinstance(key, slice) else key), len(self._numbers)
        )
        packer = export.Reconstructor(home=(place, lambda: self._publish(store, owner, key, box)))
        target = packer.slot(self.outside.as_input(owner)), packer.pack(key)
        call = Call(store, (*target, packer.pack(box.get(), may_be_unbound=True)))
        self.rec.emit(StoreExternal(place, call), *packer.operands)
