"""External variables that a running program looks at again, and the reader that does so."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import field
from typing import Any

from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.guards.sources import Item, Member
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from ..core.journal import Box, CellBox
from ..core.recorder import current
from ..inputs.external_state import ExternalState
from ..values.classes import class_attribute
from ..values.columns import Items
from ..values.constant_set import ConstantSet, standing_for
from ..values.instance import Instance
from ..values.lists import SymList
from ..values.mutable import ExternalTables, Table
from ..values.numbers import is_number

_MEMBERS_TRIED = 3  # Of an enum. Each costs a trial recording of the loop.


@dataclass(frozen=True)
class Variable:
    """A global, an attribute, a closure's variable, or an item of a dict or a short list."""

    box: Box
    source: Member
    holder: Any = field(default=None, compare=False)  # The proxy of its owner, if that has one.
    initial: Any = field(default=UNLOADED, compare=False)  # What the box holds on entry.

    @property
    def key(self) -> Any:
        return self.source.key

    @property
    def is_item(self) -> bool:
        """Whether the box holds a whole list, of which this is one item."""
        return isinstance(self.holder, SymList)

    @property
    def reads(self) -> list[int]:
        """When recorded code has read it, or was free to."""
        if isinstance(self.box, CellBox):
            return current().state(CellUses).get(id(self.box.cell), [])
        return self.box.reads

    def within(self, held: object) -> Any:
        """What the variable itself has, if its box holds `held`."""
        found = self.box.resolve(held)
        if self.is_item and isinstance(found, Items):
            return dict(enumerate(found)).get(self.key, UNBOUND)
        return found

    def value(self) -> Any:
        """What recorded code would find there now, which may be the default of a class."""
        found = self.within(self.box.held)
        if found is UNBOUND and isinstance(self.holder, Instance):
            return class_attribute(self.holder.cls, self.key)
        return found

    def is_inherited(self) -> bool:
        """Whether it is an attribute for which, on entry, only the class has a value."""
        cls = self.holder.cls if isinstance(self.holder, Instance) else None
        return cls is not None and hasattr(cls, self.key) and self.within(self.initial) is UNBOUND

    def with_value(self, value: object) -> Any:
        """What the box holds once this variable has `value`."""
        if not self.is_item:
            return value
        items = self.box.resolve(self.box.held) or [UNBOUND]
        return Items(value if k == self.key else item for k, item in enumerate(items))

    def is_plain(self) -> bool:
        """Whether it has something that could be a flag or a message, unlike an array."""
        value = self.value()
        if value is UNBOUND:  # A builtin is a missing global, and is no such thing.
            return type(self.holder) is not Table
        return value is None or isinstance(value, str | enum.Enum | ConstantSet) or is_number(value)

    def other_values(self) -> list[Any]:
        """What a handler might put in a plain variable, to make a loop stop."""
        value = self.value()
        if isinstance(value, enum.Enum):
            return [member for member in type(value) if member is not value][:_MEMBERS_TRIED]
        if isinstance(value, ConstantSet):
            return [] if value else [standing_for({True})]
        return [f"not {value}" if isinstance(value, str) else value is not True]


class CellUses(dict[int, list[int]]):
    """When the user's code has had each cell, by its `id`."""


def variables_read(since: int) -> Iterator[Variable]:
    """Those that recorded code has read after a moment of the journal's clock."""
    rec = current()
    for table in list(rec.state(ExternalTables)):
        for key, box in list(table.boxes.items()):
            if box.read_at > since and table.external:
                yield Variable(box, table.external.source_of(key), table)
    for cell in list(rec.state(ExternalState).cells):
        if rec.state(CellUses).get(id(cell.box.cell), [0])[-1] > since:
            yield Variable(cell.box, cell.source, initial=cell.initial)
    for items in list(rec.state(ExternalState).lists):
        if items.box.read_at > since and items.box.was_loaded:
            contents = items.box.resolve(UNLOADED)
            # An empty list has one variable: the item that may yet be appended.
            for k in range(len(contents) or 1) if isinstance(contents, Items) else ():
                yield Variable(items.box, Item(items.source, k), items)
