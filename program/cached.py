"""Values that are computed when they are first asked for, and are then found at the speed of C."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K")
T = TypeVar("T")


class cached(Generic[T]):
    """`functools.cached_property`, without the slow lock that it takes in Python 3.11."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method, self._name, self.__doc__ = method, method.__name__, method.__doc__

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return cast(T, self)
        value = instance.__dict__[self._name] = self._method(instance)
        return value


class Memo(dict[K, T]):
    """The results of a function of one argument, by that argument."""

    def __init__(self, function: Callable[[K], T]) -> None:
        self._function = function

    def __missing__(self, key: K) -> T:
        value = self[key] = self._function(key)
        return value
