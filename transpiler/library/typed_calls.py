"""Host calls whose result types library code states, so that the recorder need not probe them."""

from collections.abc import Callable
from typing import Any


def typed_call(
    results: Any, function: Callable[..., Any], /, *args: Any, order: str = "F", **kwargs: Any
) -> Any:
    """Call a pure function that gives new arrays, by default in Fortran order as LAPACK's are.

    `results` is a tuple with the dtype and the shape of each, and so is what this gives. A length
    that only the call can tell is None.
    """
    found = function(*args, **kwargs)
    return found if isinstance(found, tuple) else (found,)
