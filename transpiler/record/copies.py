"""The `copy` module, on what recorded code holds."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from . import calls, containers, objects, operators, substitutes
from .context import current, give_up, primitive
from .symbols import LazyCall, SymArray, SymScalar, describe, is_fixed

_PROTOCOL = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")


def _shell(value: Any, special: str) -> containers.Table:
    """An empty dict or object to copy `value` into."""
    if isinstance(value, containers.SymDict):
        return containers.SymDict()
    if (
        not isinstance(value, containers.Instance)
        or issubclass(value.cls, substitutes.PolyfillClass)
        or any(objects.defines(value, name) for name in (special, *_PROTOCOL))
    ):
        give_up(f"{describe(value)} is copied")
    return containers.Instance(value.cls)


def _is_atom(value: Any) -> bool:
    return isinstance(value, SymScalar | LazyCall | objects.Function) or is_fixed(value)


@primitive(copy.copy)
def _copy(x: Any) -> Any:
    if _is_atom(x) or isinstance(x, tuple):
        return x
    if isinstance(x, SymArray):
        return calls.call(np.copy, x)
    if isinstance(x, containers.SymList):
        return calls.call(list, x)
    made = _shell(x, "__copy__")
    for key, value in x.entries().items():
        made.set(key, value)
    return made


@primitive(copy.deepcopy)
def _deepcopy(x: Any) -> Any:
    arrays: list[tuple[SymArray, Any]] = []
    copies: dict[int, Any] = {}
    current().outside.identities_matter = True

    def copied(value: Any) -> Any:
        """What is one object in the original is one in the copy."""
        if _is_atom(value) or id(value) in copies:
            return copies.get(id(value), value)
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(copied, value))
        if isinstance(value, SymArray):
            if not any(operators.identical(value, seen) for seen, _ in arrays):
                arrays.append((value, _copy(value)))
            return next(made for seen, made in arrays if operators.identical(value, seen))
        if isinstance(value, containers.SymList):
            flat = value.is_dynamic and _is_atom(value.sample())
            made = copies[id(value)] = _copy(value) if flat else containers.SymList()
            for item in () if flat else value.items():
                made.append(copied(item))
            return made
        made = copies[id(value)] = _shell(value, "__deepcopy__")
        for key, item in value.entries().items():
            made.set(key, copied(item))
        return made

    return copied(x)
