"""The matrix product of derivatives, which programs call by name as they do NumPy's own."""

from typing import Any

import numpy as np


def scaled_matmul(a: Any, b: Any) -> Any:
    """`a @ b` of matrices, in which a zero times NaN or infinity is zero.

    An element stays as `a @ b` has it if such a factor also meets one that is not zero.
    """
    with np.errstate(all="ignore"):
        return scaled_matmul_by(np, a, b)


def scaled_matmul_by(xp: Any, a: Any, b: Any) -> Any:
    """The same, by the array module `xp`."""
    found = xp.matmul(a, b)
    if xp.isnan(found).any():
        (clean_a, bad_a, nonzero_a), (clean_b, bad_b, nonzero_b) = _parts(xp, a), _parts(xp, b)
        meetings = xp.add(xp.matmul(bad_a, nonzero_b), xp.matmul(nonzero_a, bad_b))
        found[...] = xp.where(xp.greater(meetings, 0), found, xp.matmul(clean_a, clean_b))
    return found


def _parts(xp: Any, x: Any) -> tuple[Any, Any, Any]:
    """`x` with zeros for what is not finite; and, as floats, where that is and where no zero is."""
    finite = xp.isfinite(x)
    bad, nonzero = xp.logical_not(finite), xp.not_equal(x, 0)
    return xp.where(finite, x, 0), bad.astype(np.float32), nonzero.astype(np.float32)
