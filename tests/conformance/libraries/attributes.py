"""The attributes of NumPy's arrays and scalars: types, strides, flags and shapes."""

import copy

import numpy as np

from case import case
from conformance.inputs import grid, ramp, six


@case(ramp)
def types_and_conversions(x):
    import math as m

    y = copy.copy(x)
    z = copy.deepcopy(x)
    assert isinstance(x, np.ndarray) and x.dtype == np.float64 and x.ndim == 1, "bad input"
    flags = (
        np.isscalar(x[0]),
        isinstance(x[0], float),
        callable(len),
        np.issubdtype(x.dtype, np.floating),
    )
    return y, z, flags, x.tolist(), x[0].item(), np.float32(x[1]), x.dtype.type(m.pi), bool(x[0])


@case(lambda: (six(),))
def a_scalar_has_no_length(x):
    return [hasattr(v, name) for v in (x[0], np.int8(1)) for name in ("__len__", "__iter__", "dot")]


@case(grid)
def layouts_and_strided_windows(x):
    rows, columns = x.strides
    windows = np.lib.stride_tricks.as_strided(x, (len(x) - 1, 2, 3), (rows, rows, 2 * columns))
    return windows.sum(axis=1), x.flags.c_contiguous, x.T.flags.c_contiguous, x.T.strides


@case(lambda: (six(),))
def a_new_array_may_have_its_shape_set(x):
    rows, columns = np.mgrid[0 : len(x), 0:2]
    values = np.ndarray((len(x), 2))
    values[...] = x[:, None]
    kept = [np.asarray(values)]
    rows.shape = columns.shape = values.shape = -1
    return kept[0] + rows * columns
