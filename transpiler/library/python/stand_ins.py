"""Containers from outside, as lists that the heap loads on entry and brings up to date on exit.

A stand-in is made by plain Python in every call. Its `lists` become the fields of the same names in
an instance of the class that `recorded_as` names.
"""

import collections
import itertools
from typing import Any, ClassVar

import numpy as np

from . import mappings
from .containers import Deque, PolyfillClass
from .hash_tables import NO_REMOVALS, Dict, Set

_ADD, _REMOVE, _CLEAR = range(3)


class StandIn:
    recorded_as: ClassVar[type[PolyfillClass]]
    lists: dict[str, list[Any]]

    def __init__(self, real: Any) -> None:
        self.real = real

    def write_back(self) -> None:
        """Give the real container what the lists hold. It may be done again later."""
        raise NotImplementedError


class DictStandIn(StandIn):
    recorded_as = Dict

    def __init__(self, real: dict[Any, Any]) -> None:
        super().__init__(real)
        self.lists = {"_keys": [*real], "_values": [*real.values()], "_alive": [True] * len(real)}

    def write_back(self) -> None:
        """It is emptied only if keys have gone or moved, so a loop over it can go on."""
        real, alive = self.real, self.lists["_alive"]
        keys, values = ([*itertools.compress(self.lists[n], alive)] for n in ("_keys", "_values"))
        old, kept = [*real], keys[: len(real)]
        if old != kept or [*map(type, old)] != [*map(type, kept)]:
            real.clear()
        update = dict.update if isinstance(real, collections.Counter) else type(real).update
        update(real, zip(keys, values))


class LoggedSet(Set):
    """The order of a Python set follows from its history, so each change is logged for a replay."""

    _changes: list[int]
    _changed: list[Any]

    def _insert(self, place: Any, value: Any) -> None:
        super()._insert(place, value)
        self._changes.append(_ADD)
        self._changed.append(place.key)

    def _remove(self, at: Any, place: Any) -> Any:
        self._changes.append(_REMOVE)
        self._changed.append(place.key)
        return super()._remove(at, place)

    def clear(self) -> None:
        super().clear()
        self._changes.append(_CLEAR)


class SetStandIn(StandIn):
    recorded_as = LoggedSet

    def __init__(self, real: set[Any]) -> None:
        super().__init__(real)
        self.lists = {"_keys": [*real], "_values": [None] * len(real), "_alive": [True] * len(real)}
        self.lists |= {"_changes": [], "_changed": []}
        self._replayed = 0

    def write_back(self) -> None:
        changes, keys = self.lists["_changes"], self.lists["_changed"]
        done, self._replayed = changes[: self._replayed], len(changes)
        pending = itertools.islice(keys, len(done) - done.count(_CLEAR), None)
        for change in changes[len(done) :]:
            if change == _CLEAR:
                self.real.clear()
            else:
                (self.real.add if change == _ADD else self.real.discard)(next(pending))


class LoadedDeque(Deque):
    """Its head is kept in a list too."""

    _heads: list[int]

    @property
    def _head(self) -> int:
        return self._heads[0]

    @_head.setter
    def _head(self, position: int) -> None:
        self._heads[0] = position


class DequeStandIn(StandIn):
    recorded_as = LoadedDeque

    def __init__(self, real: collections.deque[Any]) -> None:
        super().__init__(real)
        self.lists = {"_items": [*real], "_heads": [0]}

    def write_back(self) -> None:
        self.real.clear()
        self.real.extend(self.lists["_items"][self.lists["_heads"][0] :])


_STAND_INS: dict[type, type[StandIn]] = {
    collections.deque: DequeStandIn,
    set: SetStandIn,
    dict: DictStandIn,
}
_MAPPINGS: dict[type, type] = {
    collections.defaultdict: mappings.DefaultDict,
    collections.Counter: mappings.Counter,
    collections.OrderedDict: mappings.OrderedDict,
}
_NO_INDEX = np.empty((0, 2), np.int64)  # The program makes the index when it first needs it.


def loaded_as(cls: type) -> type | None:
    """The polyfill class for the external containers of a class."""
    return _STAND_INS[cls].recorded_as if cls in _STAND_INS else _MAPPINGS.get(cls)


def instance_for(real: Any) -> tuple[Any, Any, StandIn]:
    """An instance of that class for a container; the part of it that has the lists; their owner."""
    cls = type(real)
    stand_in = _STAND_INS[dict if cls in _MAPPINGS else cls](real)
    table: Any = object.__new__(stand_in.recorded_as)
    vars(table).update(stand_in.lists)
    if cls is collections.deque:
        vars(table).update(maxlen=real.maxlen)
    else:
        vars(table).update(_index=_NO_INDEX, _count=len(real), **NO_REMOVALS)
    if cls not in _MAPPINGS:
        return table, table, stand_in
    made: Any = object.__new__(_MAPPINGS[cls])
    vars(made).update(_table=table, default_factory=getattr(real, "default_factory", None))
    return made, table, stand_in


def real_class(cls: type) -> type:
    return cls.real if issubclass(cls, PolyfillClass) else cls
