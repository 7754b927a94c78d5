"""Deques, sets and dicts with keys from the data, where they are held by containers in the heap.

Recorded code sees each as an instance of a polyfill class. So one from outside is loaded as such an
instance, which is made around the lists of its stand-in.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from tostatic.runtime.lazy import LazyModule
from ..origins import HEAP_TYPE

if TYPE_CHECKING:
    from tostatic.transpiler.library.python import stand_ins
else:
    stand_ins = LazyModule("tostatic.transpiler.library.python.stand_ins")


class Polyfilled:
    """The instances of one call, each made once."""

    def __init__(self) -> None:
        self.reals: dict[int, Any] = {}  # By the `id` of their instance.
        self._instances: dict[Hashable, Any] = {}
        self._stand_ins: list[tuple[Any, stand_ins.StandIn]] = []

    def instance(self, real: Any) -> Any:
        if id(real) not in self._instances:
            made, table, stand_in = stand_ins.instance_for(real)
            self._stand_ins.append((table, stand_in))
            self._instances[id(real)], self.reals[id(made)] = made, real
        return self._instances[id(real)]

    def write_back(self, is_written: Callable[[Any], bool]) -> None:
        """For the instances of which `is_written(instance)` holds."""
        for made, stand_in in self._stand_ins:
            if is_written(made):
                stand_in.lists = {name: vars(made)[name] for name in stand_in.lists}
                stand_in.write_back()


def can_take_over(cls: type) -> bool:
    """Whether `take_over` can fill an empty instance."""
    is_plain = all(base.__flags__ & HEAP_TYPE for base in cls.__mro__[:-1]) and cls.__dictoffset__
    return bool(is_plain) or issubclass(cls, set | dict | collections.deque)


def take_over(empty: Any, made: Any) -> None:
    """Give a container, or an object with attributes, the contents of another of its kind."""
    if type(made).__module__ not in ("builtins", "collections"):
        empty.__class__, empty.__dict__ = type(made), vars(made)
        return
    empty.clear()
    if isinstance(made, collections.deque):
        collections.deque.__init__(empty, made, made.maxlen)
    elif isinstance(made, collections.defaultdict):
        collections.defaultdict.__init__(empty, made.default_factory, made)
    else:
        empty.update(made)
