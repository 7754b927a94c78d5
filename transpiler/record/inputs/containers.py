"""External deques and subclasses of `dict`; and the dicts and sets that are kept as hash tables.

The heap loads the contents through a stand-in when they are first needed, and writes them back.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

from tostatic.program import undo
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.transpiler.calltime.guards.sources import Attribute, Source
from tostatic.transpiler.calltime.makers import first_of
from tostatic.transpiler.calltime.markers import UNLOADED
from tostatic.transpiler.library.python import hash_tables, stand_ins
from tostatic.transpiler.registry import MEANINGS, Role
from ..core.errors import Unsupported
from ..core.journal import Box, Lazy
from ..core.recorder import Thunk, current
from ..values import hash_index
from ..values.dicts import SymDict, is_hashed
from ..values.heap import heap
from ..values.instance import Instance
from ..values.items import Indexed, Producer
from ..values.numbers import is_fixed
from ..values.protocol import Reconstructor, SymbolicValue
from . import load_cost, polyfilled
from .external_state import RealDict, may_load

_MAPPINGS = (collections.defaultdict, collections.Counter, collections.OrderedDict)
_LONG_SET = 64


def wrap(real: Any, source: Source) -> SymbolicValue | None:
    """The proxy of a dict, a set, a deque or an object that has a stand-in; else None."""
    if type(real) is dict:
        return _dict(real, source)
    if type(real) in _MAPPINGS:
        return _ExternalMapping(real, source)
    if type(real) is collections.deque:
        return _Loaded(real, source, stand_ins.DequeStandIn)
    if type(real) in (set, frozenset):
        return _Loaded(real, source, stand_ins.SetStandIn)
    return polyfilled.wrap(real, source)


def is_constant_set(value: Any, source: Source) -> bool:
    """A long `frozenset` cannot ask to become a hash table later, as it stands for itself."""
    if type(value) is frozenset and len(value) > _LONG_SET and may_load():
        return False
    return type(value) in (set, frozenset) and not is_hashed(source) and all(map(is_fixed, value))


def _dict(real: dict[Any, Any], source: Source) -> SymDict | _Loaded:
    if is_hashed(source):
        return _Loaded(real, source, stand_ins.DictStandIn)
    return SymDict(RealDict(real, source), site=id(real))


class _External(Instance):
    """An instance of a polyfill class, each of whose fields is made when it is first read."""

    source: Source

    def __init__(self, real: Any, source: Source, cls: type, fields: Mapping[str, Thunk]) -> None:
        super().__init__(cls)
        self.real, self.source, self.born = real, source, 0
        self.boxes = {name: Box(UNLOADED, 0, load) for name, load in fields.items()}
        current().inputs.identities_matter = True

    def python_types(self) -> set[type]:
        return {type(self.real)}

    def set(self, key: Hashable, value: object) -> None:
        if key not in self.boxes or key in ("default_factory", "maxlen"):
            raise Unsupported(f"`{key}` of a `{type(self.real).__name__}` from outside is set")
        super().set(key, value)


def _attribute(real: object, source: Source, name: str) -> Any:
    return current().wrap(getattr(real, name), Attribute(source, name))


class _ExternalMapping(_External):
    def __init__(self, real: dict[Any, Any], source: Source) -> None:
        self._table = _dict(real, source)
        fields: dict[str, Thunk] = {"_table": lambda: self._table}
        if isinstance(real, collections.defaultdict):
            fields["default_factory"] = partial(_attribute, real, source, "default_factory")
        cls: Any = MEANINGS[Role.POLYFILL][type(real)]
        super().__init__(real, source, cls, fields)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return super().reconstruct(into) if into.by_value else self._table.reconstruct(into)


class _Loaded(_External):
    def __init__(self, real: Any, source: Source, stand_in: type[stand_ins.StandIn]) -> None:
        self._lists = Lazy(partial(self._load, stand_in))
        fields: dict[str, Thunk] = {
            name: partial(self._list, name) for name in stand_in(type(real)()).lists
        }
        if isinstance(real, collections.deque):
            fields["maxlen"] = partial(_attribute, real, source, "maxlen")
        else:
            fields |= {"_count": self._count, "_index": self._index}
            fields |= {name: partial(int, n) for name, n in hash_tables.NO_REMOVALS.items()}
        super().__init__(real, source, stand_in.recorded_as, fields)

    def _load(self, stand_in: type[stand_ins.StandIn]) -> dict[str, Any]:
        undo.append(current().guards.containers, self.source)
        return heap().load(stand_in, self.real, self.source)

    def get(self, key: Hashable) -> Any:
        if key in ("_count", "_index", "_items"):
            load_cost.note_use(self.real, self.source)
        return super().get(key)

    def _list(self, name: str) -> Any:
        return self._lists.get()[name]

    def _count(self) -> Any:
        """The count is read before the first change of the keys."""
        with hash_index.before_open_regions():
            return self._list("_keys").length()

    def _index(self) -> Any:
        return hash_index.made_on_entry(self._list("_keys"), self.boxes["_count"].resolve(UNLOADED))

    def getattr(self, name: str) -> Any:
        is_missing = not (name.startswith("_") or hasattr(self.real, name))
        if is_missing and isinstance(self.real, frozenset):
            current().raises(AttributeError, f"'frozenset' object has no attribute {name!r}")
        return super().getattr(name)

    def iterate(self) -> Indexed | Producer:
        """A set is in Python's order for as long as it is unchanged."""
        if isinstance(self.real, set | frozenset) and not self.changed_at:
            load_cost.note_use(self.real, self.source, takes_all=True)
            items: Indexed = self._list("_keys").iterate()
            return items
        return super().iterate()

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """One of its lists is handed over too, which has the heap bring it up to date."""
        recipe = super().reconstruct(into)
        if into.by_value or into.is_final or not self._lists.is_loaded:
            return recipe
        return Call(first_of, (recipe, into.pack(next(iter(self._lists.get().values())))))
