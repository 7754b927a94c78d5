"""`x[indices] = value` as a function. Inside `to_static` these are recorded like any other."""

from typing import Any

import numpy as np

from tostatic.program.types import is_cupy
from .static import to_static


def index_put_(x: Any, indices: Any, value: Any, accumulate: bool = False) -> Any:
    """`x[indices] = value`, in place; returns `x`.

    With `accumulate` the values are added instead, each one even if its index is repeated.
    """
    if is_cupy(x):
        return _on_device(x, indices, value, accumulate)
    if isinstance(value, np.ndarray):
        value = value.copy()  # NumPy's own answer is unspecified if it overlaps `x`.
    if accumulate:
        np.add.at(x, indices, value)
    else:
        x[indices] = value
    return x


# CuPy's own writes wrap an index that is out of range, and leave repeated ones undefined.
_on_device = to_static(index_put_, full_graph=True)


def index_put(x: Any, indices: Any, value: Any, accumulate: bool = False) -> Any:
    """`index_put_` on a copy of `x`, which is returned."""
    return index_put_(x.copy(), indices, value, accumulate)
