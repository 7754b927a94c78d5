"""The heap as Python has it during one call: objects become columns on entry, and back on exit.

Each step treats a whole column at once, so that its loop runs in C.
"""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.recipes import BATCHED
from ..guards.sources import Source
from ..markers import UNBOUND
from ..text import encoded
from .codecs import Column, exhaust, gather, require
from .polyfilled import Polyfilled, take_over
from .reals import are_separate, blanks, fetch, is_absent, is_slot, may_be_shared, tables_of
from .schemas import EXTENTS, Books, Hidden, PoolSchema, Stamp, is_hidden

if TYPE_CHECKING:
    from tostatic.transpiler.library.python.stand_ins import StandIn


class _Members:
    """The real containers of one pool."""

    def __init__(self) -> None:
        self.external: list[Any] = []  # They have the first rows.
        self.tables: list[Any] = []  # The dicts of their attributes, as far as they are loaded.
        self.rows: dict[int, int] = {}  # Of those, by `id`.
        self.loaded = self.item_count = 0
        self.columns: dict[tuple[Hashable, int], Column] = defaultdict(list)
        self.made: dict[int, Any] = {}  # By row: those that the program has handed to Python.
        self.unfilled: list[int] = []


class Image:
    """A container that the program hands over is made empty, and filled once the columns come."""

    def __init__(self) -> None:
        self.members: dict[PoolSchema, _Members] = defaultdict(_Members)
        self.singles: dict[Hashable, Any] = {}
        self.table: list[Any] = []  # The objects that the program knows only by their codes.
        self._codes: dict[Hashable, int] = {}
        self._columns: dict[tuple[PoolSchema, Hashable, int], Column] | None = None
        self._watched: list[tuple[PoolSchema, list[Any]]] = []
        self._contents: list[Any] = []
        self.polyfilled = Polyfilled()
        self._stand_ins: list[tuple[StandIn, Sequence[PoolSchema]]] = []  # With their lists' pools.

    # Loading.

    def enter(self, pool: PoolSchema, real: object) -> int:
        """The row of an external container. All that the program can reach from it is loaded."""
        (row,) = self.rows(pool, [real])
        while waiting := [p for p, own in self.members.items() if own.loaded < len(own.external)]:
            for each in waiting:
                self._load(each)
        return row

    def count_values(self) -> int:
        """How many have been loaded. Arrays and strings count more, as they cost more."""
        columns = [column for own in self.members.values() for column in own.columns.values()]
        columns += [each for stand_in, _ in self._stand_ins for each in stand_in.lists.values()]
        columns += 2 * [each for each in columns if each and type(each[0]) is np.ndarray]
        columns += [own.external for own in self.members.values()]
        return sum(map(len, columns)) + 2 * len(self.table)

    def lists_for(
        self, cls: type[StandIn], real: object, pools: Sequence[PoolSchema]
    ) -> dict[str, Any]:
        self._stand_ins.append((stand_in := cls(real), pools))
        return stand_in.lists

    def rows(self, pool: PoolSchema, reals: list[Any]) -> list[int]:
        own = self.members[pool.find()]
        if not own.external:  # The usual case is a list in which no container comes twice.
            own.rows = dict(zip(map(id, reals), itertools.count()))
            if len(own.rows) == len(reals):
                own.external += reals
                return list(own.rows.values())
            own.rows = {}
        keys, first = list(map(id, reals)), len(own.external)
        new = dict(zip(keys, reals))
        if not own.rows.keys().isdisjoint(new):
            new = {key: real for key, real in new.items() if key not in own.rows}
        own.rows.update(zip(new, itertools.count(first)))
        own.external += new.values()
        if len(new) == len(keys):
            return list(range(first, len(own.external)))
        return list(map(own.rows.__getitem__, keys))

    def _load(self, pool: PoolSchema) -> None:
        own = self.members[pool]
        self._follow_chains(pool, own)
        reals, own.loaded = own.external[own.loaded :], len(own.external)
        own.tables += (tables := tables_of(pool, reals))
        if pool.cls is list:
            lengths = list(map(len, reals))
            *starts, own.item_count = itertools.accumulate(lengths, initial=own.item_count)
            for name, column in zip(EXTENTS, (starts, lengths, lengths), strict=True):
                own.columns[name, 0] += column
        for key, layout in pool.layouts.items():
            if key is Hidden.KEYS and not pool.has_keys_read:
                columns = [[0] * len(reals)] * len(layout.specs)
            elif is_absent(pool, key):
                require(not any(map(operator.contains, tables, repeat(key))))
                continue
            else:
                columns = layout.load(fetch(pool, reals, key, tables), self)
            for number, column in enumerate(columns):
                own.columns[key, number] += column

    def _follow_chains(self, pool: PoolSchema, own: _Members) -> None:
        """Find a linked list's nodes in one go, and not in one round of loading for each."""
        links = [
            key
            for key, layout in pool.layouts.items()
            if any(form.pool is pool for form in layout.forms)
            if not (is_hidden(key) or is_slot(pool, key))
        ]
        for real in itertools.islice(own.external, own.loaded, None) if links else ():
            table = real if pool.cls is dict else vars(real)
            for key in links:
                if type(linked := table.get(key)) is pool.cls and id(linked) not in own.rows:
                    own.rows[id(linked)] = len(own.external)
                    own.external.append(linked)

    def codes(self, reals: list[Any]) -> list[int]:
        """Equal strings have one code, and any other object has its own."""
        is_text = {*map(type, reals)} == {str}
        keys = reals if is_text else [real if type(real) is str else id(real) for real in reals]
        new = dict(zip(keys, reals))
        if not self._codes.keys().isdisjoint(new):
            new = {key: real for key, real in new.items() if key not in self._codes}
        self._codes.update(zip(new, itertools.count(len(self.table))))
        self.table += new.values()
        return list(map(self._codes.__getitem__, keys))

    def code(self, real: object) -> int:
        return self.codes([real])[0]

    def characters(self) -> Any:
        """All the strings of the table, one after another in a buffer."""
        return encoded("".join(self._texts()))

    def offsets(self) -> list[int]:
        """Where the string with each code begins in that buffer, and where the last one ends."""
        return list(itertools.accumulate(map(len, self._texts()), initial=1))

    def _texts(self) -> list[str]:
        return [each if type(each) is str else "" for each in self.table]

    def count(self, pool: PoolSchema) -> int:
        return len(self.members[pool.find()].external)

    def column(self, pool: PoolSchema, key: Hashable, number: int) -> Column:
        own = self.members[pool.find()]
        return (
            [len(own.external), own.item_count] if key is Books.SIZES else own.columns[key, number]
        )

    def single(self, key: Hashable) -> object:
        return self.singles[key]

    def binds(self, key: Hashable, real: object) -> bool:
        return self.singles.setdefault(key, real) is real

    def is_apart(self, *others: Any) -> bool:
        """Whether no container has two rows, or is among `others`, which have proxies of their own.

        An object counts as the dict of its attributes too, if anything else holds that.
        """
        held = (vars(each) for each in others if type(each).__dictoffset__)
        groups: list[Any] = [{*map(id, others), *map(id, held)}]
        groups.append(set(map(id, self.polyfilled.reals.values())))
        for pool, own in self.members.items():
            groups.append(own.rows.keys())
            if pool.cls not in (list, dict) and may_be_shared(own.tables):
                groups.append(set(map(id, own.tables)))
                if len(groups[-1]) < len(own.tables):
                    return False
        *rest, largest = sorted(groups, key=len)
        union = set().union(*rest)
        return len(union) == sum(map(len, rest)) and largest.isdisjoint(union)

    def has_separate_arrays(
        self, fields: Sequence[tuple[PoolSchema, Hashable]], *others: object
    ) -> bool:
        held = (fetch(pool, self.members[pool].external, key) for pool, key in fields)
        return are_separate([*others, *itertools.chain(*held)])

    # Storing.

    def objects(self, pool: PoolSchema, rows: list[int]) -> list[Any]:
        found, reals = self._objects(pool, rows), self.polyfilled.reals
        return [reals.get(id(each), each) for each in found] if reals else found

    def _objects(self, pool: PoolSchema, rows: list[int]) -> list[Any]:
        own = self.members[pool := pool.find()]
        if not rows or max(rows) < len(own.external):
            return gather(own.external, rows)
        first, made = len(own.external), own.made
        new = [row for row in dict.fromkeys(rows) if row >= first and row not in made]
        made.update(zip(new, blanks(pool, len(new)), strict=True))
        own.unfilled += new
        return [made[row] if row >= first else own.external[row] for row in rows]

    def object(self, pool: PoolSchema, row: int) -> Any:
        return self.filled_objects(pool, [row])[0]

    def filled_objects(self, pool: PoolSchema, rows: list[int]) -> list[Any]:
        found = self.objects(pool, rows)
        self._fill_new()
        return found

    def item(self, code: int) -> Any:
        return self.table[code]

    def open(self, names: ColumnNames, *columns: Column) -> None:
        """Bring every real container up to date. Those that are made from now on are filled."""
        self._columns = dict(zip(names, columns, strict=True))
        for pool, own in list(self.members.items()):
            own.unfilled = list(own.made)
            if pool.written and own.external:
                self._fill(pool, own.external, range(len(own.external)), is_external=True)
        self._fill_new()
        changed = [own.rows for pool, own in self.members.items() if _is_changed(pool)]
        self.polyfilled.write_back(lambda instance: any(id(instance) in rows for rows in changed))
        for stand_in, pools in self._stand_ins:
            if any(pool.find().written for pool in pools):
                stand_in.write_back()

    def watch(self) -> None:
        """Note what the real containers hold, before a callback gets at them."""
        self._watched = [
            (pool, [*own.external, *own.made.values()]) for pool, own in self.members.items()
        ]
        self._contents = self._watched_contents()

    def _watched_contents(self) -> list[Any]:
        found: list[Any] = []
        for pool, reals in self._watched:
            for key in (
                [Hidden.ITEMS]
                if pool.cls is list
                else itertools.filterfalse(is_hidden, pool.layouts)
            ):
                found += fetch(pool, reals, key)
        loaded = [
            *(stand_in.real for stand_in, _ in self._stand_ins),
            *self.polyfilled.reals.values(),
        ]
        for real in loaded if self._watched else ():
            found += [*real, *real.values()] if isinstance(real, dict) else real
        return found

    def close(self) -> None:
        """The program goes on, so the columns are out of date."""
        before, after = self._contents, self._watched_contents()
        self._columns, self._watched, self._contents = None, [], []
        if len(before) != len(after) or any(map(operator.is_not, before, after)):
            raise RuntimeError(
                "a function that is marked not_to_static has changed a container that the "
                "compiled function uses; return the new value instead"
            )

    def _fill_new(self) -> None:
        stand_ins: list[tuple[Any, Any]] = []
        while self._columns is not None:
            if not (waiting := [(p, own) for p, own in self.members.items() if own.unfilled]):
                break
            for pool, own in waiting:
                rows, own.unfilled = own.unfilled, []
                reals = list(map(own.made.__getitem__, rows))
                if pool.is_polyfill:
                    stand_ins += zip(reals, reals := [object.__new__(pool.cls) for _ in rows])
                self._fill(pool, reals, rows, is_external=False)
        for real, stand_in in reversed(stand_ins):  # Those inside another were found after it.
            take_over(real, stand_in.realised())

    def _values(self, pool: PoolSchema, key: Hashable, rows: Sequence[int]) -> list[Any]:
        assert self._columns is not None
        layout = pool.layouts[key]
        columns = [gather(self._columns[pool, key, k], rows) for k in range(len(layout.specs))]
        return layout.dump(columns, len(rows), self)

    def _fill(
        self, pool: PoolSchema, reals: list[Any], rows: Sequence[int], is_external: bool
    ) -> None:
        if pool.cls is list:
            return self._fill_lists(pool, reals, rows)
        keys = [key for key in pool.layouts if key in pool.written or not is_external]
        keys = [key for key in keys if not is_absent(pool, key)]
        fields: dict[Any, Column] = {
            key: self._values(pool, key, rows) for key in keys if not is_hidden(key)
        }
        for key in [key for key in fields if is_slot(pool, key)]:
            for real, value in zip(reals, fields.pop(key), strict=True):
                if value is not UNBOUND:
                    object.__setattr__(real, key, value)
        if not fields:
            return
        tables = self.members[pool].tables if is_external else tables_of(pool, reals)
        if not is_external:
            orders = self._values(pool, Hidden.KEYS, rows)
            empty = {
                key: dict.fromkeys(filter(fields.__contains__, order))
                for key, order in dict(zip(map(id, orders), orders)).items()
            }
            exhaust(map(dict.update, tables, map(empty.__getitem__, map(id, orders))))
        self._reorder(pool, tables, rows)
        for key, values in fields.items():
            exhaust(map(dict.__setitem__, tables, repeat(key), values))
            if any(form.cls is type(UNBOUND) for form in pool.layouts[key].forms):
                for table in [t for t, value in zip(tables, values) if value is UNBOUND]:
                    table.pop(key, None)

    def _reorder(self, pool: PoolSchema, tables: list[dict[Any, Any]], rows: Sequence[int]) -> None:
        """Put the keys that the program has added last, in the order in which it did."""
        keys = [key for key in pool.layouts if isinstance(key, Stamp)]
        columns = [self._values(pool, key, rows) for key in keys]
        for table, stamps in zip(tables, zip(*columns)):
            for _, number in sorted((stamp, k) for k, stamp in enumerate(stamps) if stamp):
                table[keys[number].key] = table.pop(keys[number].key, None)

    def _fill_lists(self, pool: PoolSchema, reals: list[Any], rows: Sequence[int]) -> None:
        assert self._columns is not None
        starts, lengths = (gather(self._columns[pool, n, 0], rows) for n in EXTENTS[:2])
        ends = list(itertools.accumulate(lengths, initial=0))
        positions: Sequence[int] = range(ends[-1])
        if starts != ends[:-1]:
            positions = [k for start, n in zip(starts, lengths) for k in range(start, start + n)]
        items = self._values(pool, Hidden.ITEMS, positions)
        for real, (start, end) in zip(reals, itertools.pairwise(ends), strict=True):
            real[:] = items[start:end]


def _objects_of_rows(
    images: Iterable[Image], pools: Iterable[PoolSchema], rows: Iterable[int]
) -> Any:
    """All the rows of a list have the same image and pool."""
    for image, pool in zip(images, pools):
        return image.filled_objects(pool, list(rows))
    return []


BATCHED[Image.object] = _objects_of_rows


def _is_changed(pool: PoolSchema) -> bool:
    """Whether the program changes instances of a polyfill class, or the lists that they hold."""
    lists = (each for layout in pool.layouts.values() for each in layout.targets if each)
    is_written = bool(pool.written - {"_index"}) or any(each.written for each in lists)
    return is_written and pool.is_polyfill


class NewImage(Source):
    """An `Image` that is new in every call."""

    def expression(self, name: Callable[[object], str]) -> str:
        return f"{name(Image)}()"

    def __str__(self) -> str:
        return "the objects in a list"


class ColumnNames(tuple[tuple[PoolSchema, Hashable, int], ...]):
    """For each column: its field, and its number there."""

    __name__ = "fields"  # For the text of a program.
