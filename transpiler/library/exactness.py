"""The allow list of decompositions that an exact recording may use.

Any other function is called as it is. A decomposition joins the list only if it makes the very
steps of NumPy's own code, each of which the recorder then keeps exact.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

# These move, compare or count elements, or hand them to the user's function or to one ufunc.
_IN_ANY_DTYPE = """all amax amin any append apply_along_axis apply_over_axes argmax argmin
    argpartition argsort argwhere array_equal array_equiv array_split asarray_chkfinite
    ascontiguousarray asfortranarray astype atleast_1d atleast_2d atleast_3d block broadcast_arrays
    choose clip column_stack compress concatenate conj conjugate copy copyto count_nonzero cumprod
    cumsum cumulative_prod cumulative_sum delete diag diag_indices diag_indices_from diagflat
    diagonal diff digitize dsplit dstack ediff1d expand_dims extract eye fftshift fill fill_diagonal
    fix flatnonzero flatten flip fliplr flipud fromfunction fromiter full full_like hsplit hstack
    identity ifftshift imag indices insert iscomplex isin isneginf isposinf isreal item ix_
    mask_indices matrix_transpose max meshgrid min moveaxis mT nan_to_num nanargmax nanargmin
    nancumprod nancumsum nanmax nanmin nbytes ndarray nonzero ones ones_like pad partition piecewise
    place prod ptp put put_along_axis putmask ravel ravel_multi_index real repeat
    require reshape resize roll rollaxis rot90 searchsorted select shape size sort split squeeze
    stack sum swapaxes T take take_along_axis tile tolist trace transpose tri tril tril_indices
    tril_indices_from trim_zeros triu triu_indices triu_indices_from union1d unique unravel_index
    unstack vectorize vsplit vstack where zeros zeros_like __call__ __getitem__"""

# These follow NumPy's formulas for integers, float32 and float64, unless `where` is given.
_IF_REAL = """allclose angle arange around average bincount cross fftfreq gradient histogram
    histogram2d histogram_bin_edges histogramdd interp isclose kron linspace mean median modf
    nanmean nanmedian nanpercentile nanprod nanquantile nanstd nansum nanvar norm outer percentile
    polyadd polyder polysub polyval quantile rfftfreq round std trapezoid unwrap vander var"""

# These hand one axis at a time to NumPy's own transform.
_TRANSFORMS = "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn rfft rfft2 rfftn"

_IF_INTEGRAL = "convolve correlate dot einsum inner matmul matvec tensordot vdot vecdot vecmat"

_DTYPES = {
    **dict.fromkeys(_IF_INTEGRAL.split(), "?bhilqBHILQ"),
    **dict.fromkeys(_IF_REAL.split(), "?bhilqBHILQfd"),
    **dict.fromkeys(_TRANSFORMS.split(), "?bhilqBHILQfdFD"),
}


def keeps_numpys_bits(
    function: Callable[..., Any], dtypes: Sequence[np.dtype[Any]], arguments: Mapping[str, Any]
) -> bool:
    """Whether the decomposition of `function` is exact for these numbers, arrays and arguments."""
    name, module = getattr(function, "__name__", ""), str(getattr(function, "__module__", ""))
    if module.startswith(("scipy", "numpy.polynomial")):
        return False  # It may only share its name with one of NumPy's.
    if name in _IN_ANY_DTYPE.split():
        return True
    is_covered = name in _DTYPES and all(dtype.char in _DTYPES[name] for dtype in dtypes)
    return is_covered and "where" not in arguments
