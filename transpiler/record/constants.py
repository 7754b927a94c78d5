"""Pure operations on constants run while recording; on run-time values they are put off."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from tostatic.program.recipes import call_with
from . import arrays, calls, containers, control, formatting, iteration, objects, sets, subclasses
from .context import current, give_up
from .state import Marker
from .symbols import Bound, LazyCall, SymArray, Symbolic, SymUnion, describe

_TYPES = (str, bytes, frozenset, int, float, complex, slice, np.generic, np.dtype)
_TEXT_METHODS = (str.join, str.format, str.rjust, str.ljust, str.center, str.zfill)
_FORMATTERS = (str, repr, format, ascii, bin, hex, oct, chr, *_TEXT_METHODS)
_BUILTINS = (*_FORMATTERS, ord, frozenset, issubclass, int, float, complex)


def fold(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run a pure operation on constants now. Its error becomes the program's."""
    try:
        return sets.standing_for(function(*map(sets.real, args), **kwargs))
    except Exception as error:
        current().reraise(error)


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple | slice):
        return all(
            map(
                is_constant,
                value if isinstance(value, tuple) else (value.start, value.stop, value.step),
            )
        )
    return not isinstance(value, Symbolic | Bound | Marker | FunctionType)


def deferred(function: Callable[..., Any], *args: Any) -> Any:
    """A string that is made now if it can be, else at run time from the values as they are now."""
    _require_plain_text(args)
    if is_constant(args):
        return fold(function, *args)
    text = LazyCall(function, _snapshot(args))
    formatting.raise_in_time(text)
    return text


def _require_plain_text(value: Any) -> None:
    """The user's own `__str__` would run too early, or too late."""
    subclasses.require_self_contained(type(value), *subclasses.TEXT_METHODS)
    for item in value if isinstance(value, tuple | frozenset) else ():
        _require_plain_text(item)


def _snapshot(value: Any) -> Any:
    if isinstance(value, SymArray):
        return SymArray(arrays.copy(value.operand))
    if isinstance(value, SymUnion):
        return control.split(value, _snapshot)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_snapshot, value))
    if isinstance(value, containers.SymList):
        return calls.call(list, iteration.mapped(_snapshot, value))
    if isinstance(value, containers.SymDict):
        return containers.SymDict.of(_snapshot(tuple(value.entries().items())))
    if isinstance(value, containers.Instance | objects.SymOpaque):
        give_up(f"{describe(value)} is formatted", "format its numbers one by one")
    return value


def can_fold(function: Any) -> bool:
    owner = getattr(function, "__objclass__", object)
    reads_a_set = owner is set and hasattr(frozenset, function.__name__)
    return function in _BUILTINS or issubclass(owner, _TYPES) or reads_a_set


def call_on_constants(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is str.join:
        pieces = calls.call(list, args[1])
        args = (args[0], pieces if pieces.is_dynamic else pieces.items())
    if is_constant((*args, *kwargs.values())):
        if function in _FORMATTERS:
            _require_plain_text((*args, *kwargs.values()))
        result = fold(function, *args, **kwargs)
        return containers.SymList(result) if isinstance(result, list) else result
    if function not in _FORMATTERS:
        give_up(f"`{function.__qualname__}` is given a run-time value")
    return deferred(call_with, function, args, tuple(kwargs.items()))


def exception(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LazyCall:
    return LazyCall(call_with, _snapshot((cls, args, tuple(kwargs.items()))))
