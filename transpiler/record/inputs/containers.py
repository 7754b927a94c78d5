"""External deques and subclasses of `dict`; and the dicts and sets that are kept as hash tables.

The heap loads the contents through a stand-in when they are first needed, and writes them back.
"""

from __future__ import annotations

import collections
import sys
from collections.abc import Hashable, Mapping, Sized
from functools import partial
from typing import Any, NoReturn

from tostatic.program import integers, undo
from tostatic.program.ir import Affine, Region
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.program.types import INT
from tostatic.transpiler.library.python import stand_ins
from tostatic.transpiler.registry import MEANINGS, Role
from ..core.errors import Hopeless, Unsupported
from ..core.journal import Box, Lazy
from ..core.recorder import Thunk, current
from ..guards.guard_set import GuardSet
from ..guards.predicates import Between
from ..guards.sources import Attribute, Derived, Source
from ..markers import UNLOADED
from ..values import hash_index
from ..values.dicts import SymDict, is_hashed
from ..values.heap import heap
from ..values.instance import Instance
from ..values.items import Indexed, Producer
from ..values.numbers import is_fixed
from ..values.protocol import Reconstructor, SymbolicValue
from .external_state import RealDict

_MAPPINGS = (collections.defaultdict, collections.Counter, collections.OrderedDict)
_LOADED_ANYWAY, _LOADED_PER_USE = 256, 8  # Entries.
_MANY_USES = 2**20
_HINT = "compile the loop around this function, or pass the entries that it needs"


def wrap(real: Any, source: Source) -> SymbolicValue | None:
    """The proxy of a dict, a set or a deque; None for anything else."""
    if type(real) is dict:
        return _dict(real, source)
    if type(real) in _MAPPINGS:
        return _ExternalMapping(real, source)
    if type(real) is collections.deque:
        return _Loaded(real, source, stand_ins.DequeStandIn)
    return _Loaded(real, source, stand_ins.SetStandIn) if type(real) in (set, frozenset) else None


def is_constant_set(value: Any, source: Source) -> bool:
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
            fields |= {"_count": self._count, "_index": self._index, "_dead": int, "_first": int}
        super().__init__(real, source, stand_in.recorded_as, fields)

    def _load(self, stand_in: type[stand_ins.StandIn]) -> dict[str, Any]:
        undo.append(current().guards.containers, self.source)
        return heap().load(stand_in, self.real, self.source)

    def get(self, key: Hashable) -> Any:
        if key in ("_count", "_index", "_items"):
            current().state(_Uses).note(self)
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
            current().state(_Uses).note(self, takes_all=True)
            items: Indexed = self._list("_keys").iterate()
            return items
        return super().iterate()

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """One of its lists is handed over too, which has the heap bring it up to date."""
        recipe = super().reconstruct(into)
        if into.by_value or into.is_final or not self._lists.is_loaded:
            return recipe
        return Call(_first, (recipe, into.pack(next(iter(self._lists.get().values())))))


class _Uses(dict[Source, tuple[Sized, Affine | None]]):
    """For each loaded container: how often a call uses it, if that is known on entry."""

    def note(self, container: _Loaded, takes_all: bool = False) -> None:
        rec, times = current(), Affine(1)
        _, most = self.get(container.source, (None, times))
        for index in (scope.region.index for scope in rec.scopes if scope.loop):
            count = next(iter(index.upper_bounds), Affine(index.limits[1])) + 1
            takes_all |= not 0 <= (rec.example(count) or -1) < _MANY_USES
            times = times if takes_all else integers.multiply(rec, times, count)
        if not takes_all and most is not None:
            most = max(most, times, key=lambda each: int(rec.example(each)))
        undo.put(self, container.source, (container.real, None if takes_all else most))


def require_worth_loading() -> None:
    """Leave to Python the calls that use only a few entries of a large container."""
    rec = current()
    is_optional = not (rec.options.must_compile or rec.options.final)
    for source, (real, times) in rec.state(_Uses).items() if is_optional else ():
        if times is not None:
            size = rec.inputs.add(Derived(len, (source,)), INT)
            rec.examples[size] = len(real)
            most = times * _LOADED_PER_USE + _LOADED_ANYWAY
            if not rec.specialize(integers.at_least(rec, most, Affine.of(size))):
                _refuse_while_large(source, len(real))


def _refuse_while_large(source: Source, size: int) -> NoReturn:
    """The guards so far would load the container in every call, so one test takes their place."""
    rec = current()
    rec.guards, rec.entry = GuardSet(), Region()
    rec.guards.require(Derived(len, (source,)), Between(size // 2, sys.maxsize))
    raise Hopeless(f"`{source}` is large, and few of its entries are used", _HINT)


def _first(container: object, _: object) -> object:
    return container
