"""Polyfills of the functions of `dataclasses` that take an instance apart."""

import copy
import dataclasses
from typing import Any

from tostatic.transpiler.registry import polyfill


def _is_instance(value: Any) -> Any:
    return not isinstance(value, type) and dataclasses.is_dataclass(value)


def _converted(value: Any, make: Any) -> Any:
    """A deep copy in which `make` has turned each instance's names and values into a container."""
    if _is_instance(value):
        names = [field.name for field in dataclasses.fields(value)]
        return make([(name, _converted(getattr(value, name), make)) for name in names])
    if isinstance(value, list):
        return [_converted(item, make) for item in value]
    if isinstance(value, tuple):
        items = [_converted(item, make) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        if type(value) is not dict:
            raise NotImplementedError
        return {_converted(key, make): _converted(item, make) for key, item in value.items()}
    return copy.deepcopy(value)


@polyfill(dataclasses.asdict)
def _asdict(obj: Any, *, dict_factory: Any = dict) -> Any:
    if not _is_instance(obj):
        raise TypeError("asdict() should be called on dataclass instances")
    return _converted(obj, dict_factory)


@polyfill(dataclasses.astuple)
def _astuple(obj: Any, *, tuple_factory: Any = tuple) -> Any:
    if not _is_instance(obj):
        raise TypeError("astuple() should be called on dataclass instances")
    return _converted(obj, lambda pairs: tuple_factory([value for _, value in pairs]))
