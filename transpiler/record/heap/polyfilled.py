"""Deques, sets and dicts with keys from the data, where they are held by containers in the heap.

Recorded code sees each as an instance of a polyfill class. So one from outside is loaded as such an
instance, which is made around the lists of its stand-in.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tostatic.transpiler.library.python import hash_tables, mappings, stand_ins
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.library.python.stand_ins import StandIn

_STAND_INS: dict[type, type[StandIn]] = {
    collections.deque: stand_ins.DequeStandIn,
    set: stand_ins.SetStandIn,
    dict: stand_ins.DictStandIn,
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


def real_class(cls: type) -> type:
    return cls.real if issubclass(cls, PolyfillClass) else cls


def is_hash_table(cls: type) -> bool:
    return issubclass(cls, hash_tables.HashTable)


class Polyfilled:
    """The instances of one call, each made once."""

    def __init__(self) -> None:
        self.reals: dict[int, Any] = {}  # By the `id` of their instance.
        self._instances: dict[Hashable, Any] = {}
        self._stand_ins: list[tuple[Any, StandIn]] = []

    def instance(self, real: Any) -> Any:
        if id(real) not in self._instances:
            if type(real) in _MAPPINGS:
                made: Any = object.__new__(_MAPPINGS[type(real)])
                vars(made)["_table"] = self._around(stand_ins.DictStandIn(real))
                vars(made)["default_factory"] = getattr(real, "default_factory", None)
            else:
                made = self._around(_STAND_INS[type(real)](real))
            self._instances[id(real)], self.reals[id(made)] = made, real
        return self._instances[id(real)]

    def _around(self, stand_in: StandIn) -> Any:
        made, real = object.__new__(stand_in.recorded_as), stand_in.real
        vars(made).update(stand_in.lists)
        if isinstance(real, collections.deque):
            vars(made).update(maxlen=real.maxlen)
        else:
            vars(made).update(_index=_NO_INDEX, _count=len(real), **hash_tables.NO_REMOVALS)
        self._stand_ins.append((made, stand_in))
        return made

    def write_back(self, is_written: Callable[[Any], bool]) -> None:
        """For the instances of which `is_written(instance)` holds."""
        for made, stand_in in self._stand_ins:
            if is_written(made):
                stand_in.lists = {name: vars(made)[name] for name in stand_in.lists}
                stand_in.write_back()


def take_over(empty: Any, made: Any) -> None:
    """Give a set, a deque or a kind of dict the contents of another of its class."""
    empty.clear()
    if isinstance(made, collections.deque):
        collections.deque.__init__(empty, made, made.maxlen)
    elif isinstance(made, collections.defaultdict):
        collections.defaultdict.__init__(empty, made.default_factory, made)
    else:
        empty.update(made)
