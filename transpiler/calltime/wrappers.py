"""The objects that stand around a user's function, and the function's place in its file."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from tostatic.program.location import Location
from tostatic.program.types import is_cupy


class Wrapper:
    """A callable that recorded code sees through to `__wrapped__`."""

    __wrapped__: Callable[..., Any]
    exact = False  # It asks for NumPy's bits, and so the whole recording that meets it has them.


class NotToStatic:
    """A function that stays Python. Outside a recording it is the function itself."""

    def __init__(self, function: Callable[..., Any], returns: object) -> None:
        functools.update_wrapper(self, function)
        self.function, self.example = function, _example(returns)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def _example(returns: Any) -> Any:
    if is_cupy(returns):
        return np.empty((0,) * returns.ndim, returns.dtype)
    if isinstance(returns, tuple | list):
        return type(returns)(map(_example, returns))
    if any(returns is cls for cls in (bool, int, float, complex)):
        return returns()
    if isinstance(returns, np.dtype) or (
        isinstance(returns, type) and issubclass(returns, np.generic)
    ):
        return np.dtype(returns).type(0)
    if (
        returns is None
        or returns is ...
        or isinstance(returns, np.ndarray | np.generic | int | float | complex)
    ):
        return returns
    raise TypeError(
        f"`returns` takes None, a number's type, an example, or a tuple; not {returns!r}"
    )


def location_of(function: Any) -> Location:
    """A `partial` that stands around a function, as a transform's does, has that one's place."""
    is_wrapper = hasattr(function, "__wrapped__")
    function = inspect.unwrap(function if is_wrapper else getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return Location(code.co_filename, code.co_firstlineno, code.co_name) if code else Location()
