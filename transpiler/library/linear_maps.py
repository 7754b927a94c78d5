"""Linear functions that library code has only as code, such as an iterative solver.

The primitives are in `autodiff/frontend/linear_maps.py`, for code that is differentiated.
"""

from collections.abc import Callable
from typing import Any


def transposed_times(function: Callable[[Any], Any], like: Any, vector: Any) -> Any:
    """The transpose of a linear function of arrays `like` that one, applied to `vector`."""
    raise NotImplementedError


def through(function: Callable[[Any], Any], transpose: Callable[[Any], Any], x: Any) -> Any:
    """Zeros, with the derivatives of a linear `function(x)` that keeps the shape and the dtype.

    Neither function is looked into: each is only called, and its result must be held constant.
    """
    raise NotImplementedError
