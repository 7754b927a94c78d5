"""The index of a hash table: open addressing with linear probing, emitted directly as ops.

An index is an int64 array with a row for each slot, and a power of two of them. A row holds the
position of an entry, and its hash. At least half of the slots are empty, so every probe ends.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from tostatic.program import bounds, integers
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, as_affine
from tostatic.program.ops import Empty, GetElement, SetElement
from tostatic.program.ops.control import FOREVER
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT, Array, c_order
from tostatic.program.values import FALSE
from tostatic.transpiler.calltime.guards.sources import Known
from tostatic.transpiler.calltime.numbers import exact_key
from tostatic.transpiler.library.python import hash_tables
from tostatic.transpiler.registry import primitive
from ..core.facts import Fact
from ..core.journal import Box
from ..core.recorder import current
from .array import SymArray
from .dispatch import integer, length_of
from .emitting import iterated, when
from .instance import Instance
from .keys import are_equal, hash_of, require_hashable, stored_form
from .lists import SymList
from .numbers import is_fixed
from .scalars import SymScalar, scalar
from .text import LazyCall
from .union import SymUnion

_EMPTY, _TOMBSTONE = Affine(-1), Affine(-2)  # In the place of a position.
_POSITION, _HASH = Affine(0), Affine(1)
_FEWEST_SLOTS = 8
_ON_ENTRY = 1  # By the journal's clock.


class _Place(NamedTuple):
    slot: Any
    hashed: Any
    key: Any  # As it is to be stored.


_SEARCHED = Fact[tuple[Any, tuple[Any, Any]]]()  # By the index, the key and the version.
_ENTRIES = Fact[Any]()  # Positions, by the list of keys, the key and the version.


def _read(index: Operand, slot: Affine, field: Affine) -> Affine:
    value = as_affine(current().one(GetElement(), index, slot, field))
    return bounds.learn_between(value, -2, AXIS_RANGE[1]) if field is _POSITION else value


def _write(index: Operand, slot: Affine, position: Affine, hashed: Affine | None = None) -> None:
    current().emit(SetElement(), index, position, slot, _POSITION)
    if hashed is not None:
        current().emit(SetElement(), index, hashed, slot, _HASH)


def _allocated(slots: Affine) -> Operand:
    rec = current()
    index = rec.one(Empty(Array(INT.dtype, c_order(2))), slots, Affine(2))
    rec.repeat(slots, lambda slot: _write(index, slot, _EMPTY, Affine(0)))
    return index


def _probe(
    index: Operand, hashed: Affine, matches: Callable[[Affine, Affine], Operand]
) -> tuple[Affine, Affine]:
    """The first slot that is empty, or for which `matches(slot, position)`; and its position."""
    rec = current()
    start = as_affine(rec.scalar("bitwise_and", INT.dtype, hashed, index.shape[0] - 1))

    def after(slot: Affine) -> Affine:
        return as_affine(rec.scalar("bitwise_and", INT.dtype, slot + 1, index.shape[0] - 1))

    def step(_: Affine, slot: Affine, last: Affine) -> tuple[Operand, ...]:
        position = _read(index, bounds.learn_between(slot, *AXIS_RANGE), _POSITION)
        ends = rec.either(integers.equal(rec, position, _EMPTY), matches(slot, position))
        return rec.negate(ends), rec.select(ends, slot, after(slot)), position

    slot, position = map(as_affine, iterated(FOREVER, step, start, _EMPTY))
    return slot, bounds.learn_between(position, -1, AXIS_RANGE[1])


def _rehashed(old: Operand, slots: Affine, moved: Callable[[Affine], Affine]) -> Operand:
    rec, index = current(), _allocated(slots)

    def move(slot: Affine) -> None:
        def enter() -> tuple[Operand, ...]:
            hashed = _read(old, slot, _HASH)
            _write(index, _probe(index, hashed, lambda *_: FALSE)[0], moved(position), hashed)
            return ()

        position = _read(old, slot, _POSITION)
        when(integers.at_least(rec, position, 0), enter)

    rec.repeat(old.shape[0], move)
    return index


@primitive(hash_tables.new_index)
def _new_index() -> SymArray:
    return SymArray(_allocated(Affine(_FEWEST_SLOTS)))


def _spelling(value: object) -> Hashable:
    """Equal for two values only if they are sure to be the same at run time."""
    if isinstance(value, tuple):
        return tuple(map(_spelling, value))
    if isinstance(value, SymScalar | SymArray):
        return value.operand
    return exact_key(value) if is_fixed(value) else Known(value)


@primitive(hash_tables.search)
def _search_once(
    index: SymArray, keys: SymList, key: object, version: object
) -> tuple[Any, _Place]:
    """An equal key of another type has the same place, but is stored as it is."""
    question = _spelling((index, key, version))
    if (found := _SEARCHED.recall(question)) is None:
        require_hashable(key)
        _SEARCHED.note(question, found := _search(index.operand, keys, stored_form(key)))
    return found[0], _Place(*found[1], stored_form(key))


@primitive(hash_tables.note_entry)
def _note_entry(keys: SymList, key: object, version: object, at: object) -> None:
    if _never_changes(key):
        _ENTRIES.note(_spelling((keys, key, version)), at)


@primitive(hash_tables.noted_entry)
def _noted_entry(keys: SymList, key: object, version: object) -> Any:
    return _ENTRIES.recall(_spelling((keys, key, version)))


def _never_changes(key: object) -> bool:
    if isinstance(key, tuple | SymUnion):
        return all(
            map(_never_changes, key if isinstance(key, tuple) else key.alternatives.values())
        )
    return is_fixed(key) or isinstance(key, SymScalar | LazyCall)


def _search(table: Operand, keys: SymList, key: object) -> tuple[Any, tuple[Any, Any]]:
    rec = current()
    hashed, count = as_affine(rec.cast(hash_of(key), INT.dtype)), length_of(keys).known

    def matches(slot: Affine, position: Affine) -> Operand:
        def compare() -> tuple[Operand]:
            return (are_equal(keys.item_at(position), key),)

        is_alike = integers.equal(rec, _read(table, slot, _HASH), hashed)
        return when(rec.both(integers.at_least(rec, position, 0), is_alike), compare, FALSE)[0]

    slot, position = _probe(table, hashed, (lambda *_: FALSE) if count == 0 else matches)
    place = scalar(slot, True), scalar(hashed, True)
    return -1 if count == 0 else scalar(position, True), place


@primitive(hash_tables.occupy)
def _occupy(index: SymArray, place: _Place, keys: SymList, used: object) -> SymArray:
    rec, table, slots = current(), index.operand, index.shape[0]
    _write(table, integer(place.slot), integer(keys.length()), integer(place.hashed))
    is_full = integers.at_least(rec, integer(used), integers.floor_divide(rec, slots, Affine(2)))
    if rec.in_loop_since(keys.born) and is_full == FALSE and slots.known == _FEWEST_SLOTS:
        # Later iterations will fill it. A loop that sees it change now settles a round sooner.
        return SymArray(_rehashed(table, slots * 2, lambda at: at))
    (result,) = when(is_full, lambda: (_rehashed(table, slots * 2, lambda at: at),), table)
    return SymArray(result)


@primitive(hash_tables.vacate)
def _vacate(index: SymArray, place: _Place) -> None:
    _write(index.operand, integer(place.slot), _TOMBSTONE)


@primitive(hash_tables.renumbered)
def _renumbered(index: SymArray, positions: SymArray) -> SymArray:
    def moved(at: Affine) -> Affine:
        return as_affine(current().one(GetElement(), positions.operand, at))

    return SymArray(_rehashed(index.operand, index.shape[0], moved))


@contextmanager
def before_open_regions() -> Iterator[None]:
    rec = current()
    inner, rec.scopes = rec.scopes, rec.scopes[:2]
    try:
        yield
    finally:
        rec.scopes = inner
        rec.writes.note(None)  # What has been loaded here, the open regions may have written since.


def made_on_entry(keys: SymList, count: object) -> SymArray:
    """The index of the keys that an external container has, wherever it is first needed."""
    with before_open_regions():
        return index_of(keys, count)


def index_of(keys: SymList, count: object) -> SymArray:
    """A new index of so many keys, which all differ."""

    def enter(position: Affine) -> None:
        hashed = as_affine(current().cast(hash_of(keys.item_at(position)), INT.dtype))
        _write(index, _probe(index, hashed, lambda *_: FALSE)[0], position, hashed)

    def double(_: Affine, slots: Affine) -> tuple[Operand, Operand]:
        return integers.at_least(current(), integer(count), slots), slots * 2

    (slots,) = iterated(FOREVER, double, Affine(_FEWEST_SLOTS // 2))
    index = _allocated(as_affine(slots))
    current().repeat(integer(count), enter)
    return SymArray(index)


def table_made_on_entry() -> Instance:
    """An empty hash table that is older than every open region, wherever it is first needed."""
    table = Instance(hash_tables.Dict)
    with before_open_regions():
        fields: dict[str, Any] = {"_index": _new_index(), "_count": 0, **hash_tables.NO_REMOVALS}
    for name in ("_keys", "_values", "_alive"):
        fields[name] = items = SymList()
        items.born = items.box.born = _ON_ENTRY
    table.born = _ON_ENTRY
    table.boxes = {name: Box(value, _ON_ENTRY) for name, value in fields.items()}
    return table
