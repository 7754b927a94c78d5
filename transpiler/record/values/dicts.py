"""Dicts with constant keys. One whose keys come from the data is a hash table of the library."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, cast

from tostatic.program import undo
from tostatic.program.ir import Affine, Operand, Value, as_affine
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from tostatic.transpiler.calltime.numbers import exact_key
from tostatic.transpiler.calltime.options import Lesson, Restart
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.journal import now
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from .bound import method_of
from .dispatch import (
    call,
    compare_unrelated,
    distribute,
    get_item,
    identical,
    indexed,
    inline,
    or_default,
    specialized,
    truth,
)
from .folding import fold, is_constant
from .heap import heap
from .items import Indexed
from .keys import are_equal, hash_of, require_hashable
from .mutable import External, Table, frozen_proxy
from .numbers import is_number
from .protocol import Reconstructor, SymbolicValue, adapts, describe, present, symbolic
from .provenance import comes_from_data
from .proxy import Proxy
from .scalars import SymScalar, as_bool
from .text import LazyCall
from .tuples import LONGEST_CHAIN
from .union import SymUnion, may_be_unbound


class SymDict(Table):
    what = "dict"

    def __init__(self, external: External | None = None, site: Hashable = None) -> None:
        super().__init__(external)
        self.site = site or current().frames.site()  # For the decision to make it a hash table.
        if not external:
            current().state(_FirstMade).setdefault(self.site, self.born)
        self._stored_keys: dict[Hashable, Hashable] = {}  # Each as it was first stored.
        self._data_decide_keys = False  # Then no peeling or unrolling would settle them.

    @staticmethod
    def of(pairs: Iterable[tuple[object, object]]) -> SymDict:
        table = SymDict()
        for key, value in pairs:
            table.setitem(key, value)
        return table

    def empty_like(self) -> SymDict:
        return SymDict()

    def key(self, key: object) -> Hashable:
        """An external dict is first searched where it lies, and only then loaded by its source."""
        site = self.source if self.source and is_hashed(self.site) else self.site
        if comes_from_data(key):
            make_hashed(site)
        with offering_hash_table(site):
            return constant_key(key)

    def set(self, key: Hashable, value: object) -> None:
        """It refuses whatever would make the order, or the type, of the keys depend on the path."""
        rec, box = current(), self._box(key)
        held = box.held
        is_older = self.born < max(rec.journal.starts, default=0)  # Than the innermost region.
        was = box.get() if box.was_loaded or held is not UNLOADED else UNBOUND
        is_resized = value is UNBOUND or was is UNBOUND or may_be_unbound(was)
        if is_resized and any(map(comes_from_data, _tests_since(self.born))):
            undo.assign(self, _data_decide_keys=True)
            if held is UNBOUND and self._is_collecting():
                make_hashed(self.site)
        elif held is UNBOUND and is_older and rec.in_loop():
            for site in rec.frames.enclosing_sites():  # A first iteration may add all the keys.
                rec.decisions.ask(Decision.PEEL, site)
        if is_resized:
            undo.assign(self, resized_at=now())
        comes_back = held is UNBOUND and (self.source or (is_older and self._is_followed(key)))
        may_move = comes_back or (may_be_unbound(held) and [*self.boxes][-1] != key)
        if value is not UNBOUND and may_move:
            self._refuse_keys("the order of this dict's keys is not certain")
        first = self._stored_keys.setdefault(key, key)
        differs = value is not UNBOUND and exact_key(first) != exact_key(key)
        if differs and (box.get() is UNBOUND or may_be_unbound(box.get())):
            raise Unsupported("equal keys of different types are stored in a dict", "use one type")
        super().set(first, value)
        if value is UNBOUND and not (is_older or self.source):  # It is gone on every path.
            undo.assign(self, boxes=self._without(key))

    def _is_collecting(self) -> bool:
        """Whether a `Counter`, a `defaultdict` or `setdefault` is adding keys in a loop."""
        rec = current()
        return rec.in_loop_since(self.born) and rec.frames.in_library and not self.source

    def entries(self) -> dict[Any, Any]:
        found = super().entries()
        if any(map(may_be_unbound, found.values())):
            self._refuse_keys("which keys this dict has depends on the data")
        return found

    def _refuse_keys(self, problem: str) -> NoReturn:
        """A hash table is the last resort: the loops that add the keys are peeled first."""
        decisions = current().decisions
        if self._data_decide_keys or current().is_long:
            make_hashed(self.source or self.site)
        if not decisions.open_offers(Decision.PEEL):
            decisions.ask(Decision.HASH_TABLE, self.source or self.site)
        raise Unsupported(problem, "set every key beforehand")

    def find(self, key: object) -> Any:
        """`get` for any key. One from the data is compared with each key of an external dict."""
        rec = current()
        if self.source and comes_from_data(key):  # No earlier code changes, so it needs no restart.
            rec.profile.lessons.add((Lesson.HASH_TABLE, self.site))
        if not (self.source and is_hashed(self.site)) or is_constant(key):
            return distribute(lambda key: self.get(self.key(key)), key)
        if self.external and len(self.external.keys.get()) > LONGEST_CHAIN:
            make_hashed(self.source)
            raise Unsupported("a key from the data is looked up in a large external dict")
        require_hashable(key)
        hash_of(key)  # It refuses the keys that cannot be compared.
        entries, tag = self.entries(), Affine(0)
        for k, own in enumerate(entries, 1):
            tag = as_affine(rec.select(are_equal(key, own), Affine(k), tag))
        return SymUnion(tag, dict(enumerate([UNBOUND, *entries.values()]))).split(lambda v: v)

    def python_types(self) -> builtins.set[type]:
        return {dict}

    def getitem(self, key: object) -> Any:
        rec, found, into = current(), self.find(key), Reconstructor()
        if (found is UNBOUND or may_be_unbound(found)) and (is_constant(key) or is_number(key)):
            error = into.call(KeyError, (key,), {})
            rec.check_or_abort(rec.negate(truth(identical(found, UNBOUND))), error, *into.operands)
        return present(found, KeyError, "the key is not in the dict")

    def setitem(self, key: object, value: object) -> None:
        self.set(self.key(key), value)

    def delitem(self, key: object) -> None:
        call(dict.pop, self, key)

    def getattr(self, name: str) -> Any:
        return method_of(dict, name, self)

    def iterate(self) -> Indexed:
        return replace(indexed(tuple(self.entries())), containers=[self])

    def truth(self) -> Operand:
        return truth(len(self.entries()))

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name == "or" and isinstance(other, SymDict):
            return inline(prelude.united, self, other)
        if name in ("eq", "ne") and isinstance(other, SymDict):
            same = truth(inline(prelude.equal_dicts, self, other))
            return as_bool(same if name == "eq" else current().negate(same))
        return compare_unrelated(name, self, other)

    def in_place(self, name: str, other: object) -> Any:
        if name != "or":
            return NotImplemented
        call(dict.update, self, other)
        return self

    def contains(self, item: object) -> Any:
        return as_bool(current().negate(truth(identical(self.find(item), UNBOUND))))

    def snapshot(self) -> SymDict:
        return SymDict.of(symbolic(tuple(self.entries().items())).snapshot())


class DictView(Proxy):
    """What a `method` of dict gives. `row` makes an item from a key and its current value."""

    what = "dict view"

    def __init__(
        self, method: Callable[..., object], row: Callable[..., object], table: SymDict
    ) -> None:
        self.method, self.row, self.table = method, row, table

    def python_types(self) -> set[type]:
        return {type(self.method({}))}

    def iterate(self) -> Indexed:
        table, keys = self.table, tuple(self.table.entries())
        return Indexed(
            Affine(len(keys)), lambda k: self.row(keys[k], table.get(keys[k])), True, [table]
        )

    def truth(self) -> Operand:
        return self.table.truth()


def _tests_since(moment: int) -> Iterator[SymScalar]:
    """Those of the open branches that have begun later. A scope's first fact is its test."""
    for scope in current().scopes:
        test = next(iter(scope.memo), None)
        if scope.opened > moment and not scope.loop and isinstance(test, Value):
            yield SymScalar(test, True)


def is_hashed(site: Hashable) -> bool:
    """Whether the container that is made at `site` is a hash table."""
    rec = current()
    is_decided = (Decision.HASH_TABLE, site) in rec.decisions.taken
    return is_decided or rec.profile.knows(Lesson.HASH_TABLE, site)


def make_hashed(site: Hashable) -> None:
    """Record again with a hash table for that site, unless it has one."""
    if not is_hashed(site):
        current().profile.lessons.add((Lesson.HASH_TABLE, site))
        raise _Hashed(0 if heap().has_dicts else current().state(_FirstMade).get(site, 0))


class _FirstMade(dict[Hashable, int]):
    """When this attempt has made the first dict at each site."""


class _Hashed(Restart):
    """Only what has been recorded `since` that moment is out of date."""

    def __init__(self, since: int) -> None:
        self.since = since


def hashing_first(statement: Thunk) -> Any:
    """Record a statement. If a dict that it makes has to be a hash table, start it again."""
    while True:
        transaction, began = Transaction(), now()
        try:
            return statement()
        except _Hashed as signal:
            if signal.since < began:
                raise
        transaction.rollback()


@contextmanager
def offering_hash_table(site: Hashable) -> Iterator[None]:
    """If the block is unsupported, the container that is made at `site` may become a hash table."""
    try:
        yield
    except Unsupported:
        if current().is_long:
            make_hashed(site)
        current().decisions.ask(Decision.HASH_TABLE, site)
        raise


def constant_key(key: object) -> Hashable:
    if type(key) is tuple:
        return tuple(map(constant_key, key))
    if isinstance(key, SymScalar) and key.dtype.kind in "iu" and not key.others:
        number = specialized(key, "this dict key")
        return number if key.weak else key.dtype.type(number)
    if type(key) is LazyCall and not comes_from_data(key):  # Such as `f"layer{k}"`.
        return cast(Hashable, fold(key.function, *map(constant_key, key.args)))
    if isinstance(key, Proxy):
        raise Unsupported(f"{describe(key)} is used as a key", "use constant keys, or an array")
    return key


@adapts(dict)
def _made_by_python(real: dict[Any, Any]) -> SymbolicValue:
    return frozen_proxy(real, lambda real: SymDict.of(real.items()))


primitive(dict.keys)(partial(DictView, dict.keys, lambda key, _: key))
primitive(dict.values)(partial(DictView, dict.values, lambda _, value: value))
primitive(dict.items)(partial(DictView, dict.items, lambda *pair: pair))


@primitive(dict.get)
def _get(table: SymDict, key: object, default: object = None, /) -> Any:
    return or_default(table.find(key), default)


@primitive(dict.pop)
def _pop(table: SymDict, key: object, /, *default: object) -> Any:
    value = _get(table, key, *default) if default else get_item(table, key)
    table.setitem(key, UNBOUND)
    return value
