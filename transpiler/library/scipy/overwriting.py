"""The flags such as `overwrite_b`, which let SciPy work in the memory of an argument.

Our call never passes them on. Where SciPy would have written the argument, we write it afterwards.
"""

from typing import Any

import numpy as np

from ..arguments import Array
from ..differentiation import derivative_order
from ..intrinsics import pinned


def is_overwritten(a: Any, flag: Any, dtype: Any) -> bool:
    """LAPACK's wrappers copy any array that has another dtype, or is not in Fortran order."""
    is_usable = pinned(flag) and isinstance(a, np.ndarray) and a.dtype == dtype
    return is_usable and pinned(a.flags.f_contiguous)


def stored_in(a: Any, flag: Any, result: Array) -> Array:
    """The result of a routine that leaves it in the place of `a`."""
    if not is_overwritten(a, flag, result.dtype):
        return result
    a[...] = result
    return a


def discard(a: Any, flag: Any, dtype: Any) -> None:
    """Follow a routine that leaves its workings in `a`, which only SciPy itself can make.

    A derivative cannot leave the call to SciPy. There NaN shows up any use of those workings.
    """
    if is_overwritten(a, flag, dtype):
        if not derivative_order():
            raise NotImplementedError
        a[...] = np.nan
