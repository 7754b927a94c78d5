"""Mutable Python objects as recorded code sees them. The real ones are never touched."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from tostatic.program.ir import Affine, as_affine
from tostatic.program.ops import ListPop
from . import calls, constants, control, fetched, forms, keys, merging, operators, substitutes
from .context import Restart, current, give_up
from .state import UNBOUND, UNLOADED, Box, now
from .symbols import Symbolic, SymScalar, SymUnion, describe, exact_key, is_number, scalar

_LONGEST_CHAIN = 32  # Items picked by a run-time index through one branch each.


class Mutable(Symbolic):
    """`source` names the real object in the entry code, if it comes from outside."""

    def __init__(self, source: str | None = None) -> None:
        self.source = source
        self.born = now() if source is None else 0
        self.changed_at = self.resized_at = 0
        self.frozen = False  # It has been copied by value, so a change would be seen by halves.
        self.is_copy = False  # It has come out of such a copy, and may stand for any object.
        self.homes: dict[Hashable, Callable[[], None]] = {}  # Outside places to store it to again.

    def freeze(self) -> None:
        if any(self.born < start < self.changed_at for start in current().journal.starts):
            self._refuse_change()
        self.frozen = True

    def _refuse_change(self) -> None:
        problem = f"this {self.what} is changed after it has been put in a run-time list or shared"
        give_up(problem, "use an array, or finish it before it is stored")

    def note_change(self) -> None:
        if self.frozen:
            self._refuse_change()
        self.changed_at = now()
        for publish in list(self.homes.values()):
            publish()


class SymList(Mutable):
    """Holds `Items` while its length is a constant, and `Columns` once that is not so."""

    what = "list"

    def __init__(self, items: Any = (), source: str | None = None, load: Any = None) -> None:
        super().__init__(source)
        contents = items if isinstance(items, forms.Columns) else forms.Items(items)
        self.box = Box(UNLOADED if load else contents, self.born, load)
        self.is_filled = False  # Known to have items, for the length of one call.
        self.appended_blindly: int | None = None

    @property
    def contents(self) -> Any:
        if self.appended_blindly is not None:
            current().hints.read_lists.add(self.appended_blindly)
            raise Restart
        return self.box.get()

    @property
    def is_dynamic(self) -> bool:
        return isinstance(self.contents, forms.Columns)

    def items(self) -> tuple[Any, ...]:
        """All the items, which needs a length that is a constant or can be pinned."""
        if not self.is_dynamic:
            return tuple(self.contents)
        fetched.insist_on_items(current().outside, self.source)
        count = keys.pinned(self.length(), "the length of this list")
        return tuple(self.contents.get(Affine(k)) for k in range(count))

    def length(self) -> Any:
        return scalar(self.contents.length(), True) if self.is_dynamic else len(self.contents)

    def sample(self) -> Any:
        """A value with the type of the items, to look at but not to compute with."""
        return self.contents.sample()

    def replace(self, contents: Any, resized: bool = True) -> None:
        current().journal.set(self.box, contents)
        self.resized_at = now() if resized else self.resized_at
        self.note_change()

    def _columns(self, *further: Any) -> forms.Columns:
        columns = merging.as_columns(self.contents, *further)
        current().journal.set(self.box, columns)
        return columns

    def _position(self, index: Any, text: str) -> Affine:
        size = keys.as_index(index)
        if size is None:
            current().raises(TypeError, "list indices must be integers or slices")
        return keys.position(size, keys.integer(self.length()), f"{text}: {{}} in a list of {{}}")

    def get(self, index: Any) -> Any:
        at = self._position(index, "list index out of range")
        if not self.contents or (self.is_dynamic and self.contents.form.item == forms.NOTHING):
            current().raises(IndexError, "list index out of range")
        if not self.is_dynamic and (at.known is not None or not _tabular(self.contents)):
            return pick(self.contents, at)
        return self._columns().get(at)

    def set(self, index: Any, item: Any) -> None:
        at = self._position(index, "list assignment index out of range")
        if not self.is_dynamic and not all(map(is_number, (*self.contents, item))):
            current().specialize(at)
        if self.is_dynamic or at.known is None:
            columns = self._columns(item)
            columns.set(at, item)
            self.replace(columns, resized=False)
        else:
            items = [*self.contents[: at.known], item, *self.contents[at.known + 1 :]]
            self.replace(forms.Items(items), resized=False)

    def append(self, item: Any) -> None:
        if current().outside.places.appends_blindly(self, item):
            return
        if self.is_dynamic:
            columns = self._columns(item)
            columns.append(item)
            self.replace(columns)
        else:
            self.replace(forms.Items((*self.contents, item)))

    def pop(self, index: Any = -1) -> Any:
        at = self._position(index, "pop index out of range")
        if not self.is_dynamic and at.known is not None:
            items = list(self.contents)
            item = items.pop(at.known)
            self.replace(forms.Items(items))
            return item
        columns = self._columns()
        item = columns.get(at)
        for column in columns.resizable():
            current().emit(ListPop(), column, at)
        self.replace(columns)
        return item


def _tabular(items: tuple[Any, ...]) -> bool:
    """Whether a run-time list is the better way to pick one of these items."""
    return not any(isinstance(item, Mutable) for item in items) and (
        all(map(is_number, items)) or len(items) > _LONGEST_CHAIN
    )


def pick(items: tuple[Any, ...], at: Affine) -> Any:
    """The item at a position that is known to be valid."""
    rec = current()
    if at.known is None and (rec.in_library() or rec.hints.pin_tests):
        rec.specialize(at)
    if at.known is not None:
        return items[at.known]
    rec.could_retry = True
    if len(items) > _LONGEST_CHAIN:
        return merging.as_columns(forms.Items(items)).get(at)
    return control.split(SymUnion(at, dict(enumerate(items))), lambda item: item)


class Table(Mutable):
    """Values by constant keys."""

    outside_keys: Callable[[], tuple[Any, ...]] = tuple

    def __init__(self) -> None:
        super().__init__()
        self.boxes: dict[Hashable, Box] = {}
        self._load: Callable[[Any], Any] | None = None
        self._store: Callable[[Any, Box], None] | None = None

    def tie(
        self, source: str, load: Callable[[Any], Any], store: Callable[[Any, Box], None]
    ) -> None:
        """Make it stand for an outside object."""
        self.source, self.born, self._load, self._store = source, 0, load, store

    def _box(self, key: Hashable) -> Box:
        if key not in self.boxes:
            load = self._load
            self.boxes[key] = (
                Box(UNLOADED, 0, lambda: load(key)) if load else Box(UNBOUND, self.born)
            )
        return self.boxes[key]

    def get(self, key: Hashable) -> Any:
        """The value; `UNBOUND`, or a `SymUnion` with it, if the key may be missing."""
        return self._box(key).get() if self._load or key in self.boxes else UNBOUND

    def set(self, key: Hashable, value: Any) -> None:
        box = self._box(key)
        if box.held is UNBOUND:
            self.boxes[key] = self.boxes.pop(key)  # A new key goes last.
        current().journal.set(box, value)
        self.note_change()
        if self._store:
            self._store(key, box)

    def entries(self) -> dict[Any, Any]:
        found = {key: self.get(key) for key in (*self.outside_keys(), *self.boxes)}
        return {key: value for key, value in found.items() if value is not UNBOUND}


class SymDict(Table):
    what = "dict"

    def __init__(self) -> None:
        super().__init__()
        self.place: Hashable = current().site()
        self._stored_keys: dict[Hashable, Hashable] = {}  # Each as it was first stored.

    @staticmethod
    def of(pairs: Any) -> SymDict:
        table = SymDict()
        for key, value in pairs:
            table.set(table.key(key), value)
        return table

    def key(self, key: Any) -> Hashable:
        with current().adapting(self.place):
            return constant_key(key)

    def set(self, key: Hashable, value: Any) -> None:
        held = self._box(key).held
        if held is UNBOUND and self.born < max(current().journal.starts, default=0):
            current().hints.wanted |= current().enclosing_loops()
        box = self._box(key)
        was = box.get() if box.was_loaded or held is not UNLOADED else UNBOUND
        if value is UNBOUND or was is UNBOUND or _may_be_missing(was):
            self.resized_at = now()
        removed = held is UNBOUND and self.source is not None
        if value is not UNBOUND and (
            removed or (_may_be_missing(held) and [*self.boxes][-1] != key)
        ):
            self._refuse_keys("the order of this dict's keys is not certain")
        first = self._stored_keys.setdefault(key, key)
        differs = value is not UNBOUND and exact_key(first) != exact_key(key)
        if differs and (box.get() is UNBOUND or _may_be_missing(box.get())):
            give_up("equal keys of different types are stored in a dict", "use one type")
        super().set(first, value)

    def entries(self) -> dict[Any, Any]:
        found = super().entries()
        if any(map(_may_be_missing, found.values())):
            self._refuse_keys("which keys this dict has depends on the data")
        return found

    def _refuse_keys(self, problem: str) -> NoReturn:
        """A hash table is the last resort: the loops that add the keys are peeled first."""
        hints = current().hints
        with current().adapting(self.place if hints.wanted <= hints.adapted else None):
            give_up(problem, "set every key beforehand")

    def find(self, key: Any) -> Any:
        """`get` for any key. One from the data is compared with each key of an outside dict."""
        rec = current()
        if not self.source or self.place not in rec.hints.adapted or constants.is_constant(key):
            return self.get(self.key(key))
        entries, tag = self.entries(), Affine(0)
        if len(entries) > _LONGEST_CHAIN:
            give_up("a key from the data is looked up in a large outside dict", "use an array")
        for k, own in enumerate(entries, 1):
            found = operators.truth(calls.inline(substitutes.same_key, key, own))
            tag = as_affine(rec.select(found, Affine(k), tag))
        return control.split(
            SymUnion(tag, dict(enumerate([UNBOUND, *entries.values()]))), lambda v: v
        )


class DictView(Symbolic):
    """`keys()`, `values()` or `items()`: `row` makes an item from a key and its current value."""

    what = "dict view"

    def __init__(self, table: SymDict, row: Callable[[Any, Any], Any]) -> None:
        self.table, self.row = table, row


def _may_be_missing(value: Any) -> bool:
    return isinstance(value, SymUnion) and any(
        one is UNBOUND for one in value.alternatives.values()
    )


def constant_key(key: Any) -> Hashable:
    if type(key) is tuple:
        return tuple(map(constant_key, key))
    if isinstance(key, SymScalar) and key.dtype.kind in "iu":
        number = keys.pinned(key, "this dict key")
        return number if key.weak or key.possible_types else key.dtype.type(number)
    if isinstance(key, Symbolic):
        give_up(f"{describe(key)} is used as a key", "use constant keys, or an array")
    return key  # type: ignore[no-any-return]


class Instance(Table):
    """An object of a class that is written in Python. The table holds its attributes."""

    what = "object"

    def __init__(self, cls: type) -> None:
        super().__init__()
        self.cls = cls


def wrapped(value: Any) -> Any:
    """Python itself makes the list of a starred target. It gets its twin when it is first used."""
    if type(value) not in (list, dict):
        return value
    made = current().made_by_python
    if id(value) not in made:
        twin = SymList(value) if isinstance(value, list) else SymDict.of(value.items())
        twin.frozen = True  # The original would not follow a change.
        made[id(value)] = value, twin
    return made[id(value)][1]
