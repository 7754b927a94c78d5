"""Host calls of our own routines, whose results library code declares. Nothing is probed.

The primitives are in `record/foreign/declared_calls.py` and `record/python/cached_routines.py`;
the bodies here serve outside a recording.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Result(NamedTuple):
    """A dense array that shares no memory with an argument. One in another order is copied."""

    dtype: np.dtype[Any]
    shape: tuple[Any, ...]  # None for a length that only the call can tell.
    is_writable: bool = True  # If not, the routine may hand out the same array again.
    order: str = "C"


def declared_call(
    results: tuple[Result, ...], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """A call of a pure function, which gives one array or a tuple. This always gives a tuple."""
    found = function(*args, **kwargs)
    return found if isinstance(found, tuple) else (found,)


def must_be_native() -> bool:
    """Whether such calls are best avoided: the program is exact, to be saved, or for a GPU."""
    return False


def require_cache_hits(keeps_missing: Callable[[None, str], bool], keys: Any, problem: str) -> None:
    """For a routine that is slower than the plain code unless it has met these `keys` before.

    If the statement can be a graph break, it becomes one where the keys change in a loop, or once
    `keeps_missing(None, the name of the function)` holds. A guard asks that at each call.
    """


def before_loops(make: Callable[[], Any]) -> Any:
    """`make()`, outside all loops and branches that are open. It must use no run-time value."""
    return make()


def never_written(array: Any, name: str) -> Any:
    """A copy of part of an object. Writes are refused, as the object would miss them."""
    return array
