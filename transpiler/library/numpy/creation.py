"""New arrays: constants, ranges and structured matrices."""

import math
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition, polyfill
from ..arguments import ABSENT, Array, as_operand, as_values, as_vector, integer, is_weak
from ..axes import one_axis, oriented
from ..intrinsics import assume, guarded, put_inside, surely


def _filled(a: Array, value: Any) -> Array:
    np.copyto(a, value, casting="unsafe")
    return a


@decomposition(np.ndarray)
def ndarray(shape: Any, dtype: Any = float, *, order: Any = "C") -> Array:
    return np.empty(shape, dtype, order)


@decomposition(np.zeros, value=False)
@decomposition(np.ones, value=True)
def constant(shape: Any, dtype: Any = None, order: Any = "C", *, value: bool) -> Array:
    return _filled(np.empty(shape, dtype, order), value)


@decomposition(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Array:
    dtype = np.asarray(fill_value).dtype if dtype is None else dtype
    return _filled(np.empty(shape, dtype, order), fill_value)


@decomposition(np.zeros_like, value=False)
@decomposition(np.ones_like, value=True)
def constant_like(
    a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None, value: bool
) -> Array:
    return full_like(a, value, dtype, order, shape=shape)


@decomposition(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Array:
    return _filled(np.empty_like(np.asarray(a), dtype=dtype, order=order, shape=shape), fill_value)


@decomposition(np.copy)
def copy(a: Any, order: Any = "K") -> Array:
    return np.array(a, order=order)


@decomposition(np.astype)
def astype(x: Array, dtype: Any, /, *, copy: bool = True) -> Array:
    return x.astype(dtype, copy=copy)


@decomposition(np.ascontiguousarray, order="C")
@decomposition(np.asfortranarray, order="F")
def as_contiguous(a: Any, dtype: Any = None, *, order: Any) -> Array:
    return np.atleast_1d(np.asarray(a, dtype=dtype, order=order))


_REQUIREMENTS = {"C": "C", "C_CONTIGUOUS": "C", "CONTIGUOUS": "C", "A": "A", "ALIGNED": "A"}
_REQUIREMENTS |= {"F": "F", "F_CONTIGUOUS": "F", "FORTRAN": "F", "W": "W", "WRITEABLE": "W"}
_REQUIREMENTS |= {"E": "E", "ENSUREARRAY": "E"}


@decomposition(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Array:
    if not requirements:
        return np.asanyarray(a, dtype=dtype)
    wanted = [_REQUIREMENTS.get(name.upper()) for name in requirements]
    assume(None not in wanted, "whether an array owns its data is not known")
    if "C" in wanted and "F" in wanted:
        raise NotImplementedError
    order: Any = "C" if "C" in wanted else "F" if "F" in wanted else "A"
    a = np.array(a, dtype=dtype, order=order, copy=None)
    if ("W" in wanted and not a.flags.writeable) or ("A" in wanted and not a.flags.aligned):
        return a.copy(order)
    return a


@decomposition(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    a = np.asarray(a, dtype=dtype, order=order)
    if a.dtype.kind in "fc" and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@polyfill(np.fromiter)
@decomposition(np.fromiter)
def fromiter(iter: Any, dtype: Any) -> Array:
    return np.array(list(iter), dtype=dtype)


@decomposition(np.arange)
def arange(
    start_or_stop: Any = ABSENT,
    /,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    start: Any = ABSENT,
) -> Array:
    """NumPy stores the first two values in `dtype` and steps by their difference."""
    if start is ABSENT and start_or_stop is not ABSENT:
        start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    elif start_or_stop is not ABSENT:
        raise NotImplementedError
    start, step = 0 if start is ABSENT else start, 1 if step is None else step
    if start is None or stop is None:
        raise NotImplementedError
    span = np.result_type(start, stop, step)  # NumPy finds the length in this dtype.
    wraps = span.kind == "u" or (span.kind == "i" and span.itemsize < 4)
    if wraps and span.itemsize < 4 and not (surely(start == 0) and surely(step == 1)):
        raise NotImplementedError
    if span.kind == "u" and surely(step < 0):
        raise NotImplementedError
    natural = np.result_type(np.intp, *[np.asarray(x).dtype for x in (start, stop, step)])
    dtype = natural if dtype is None else np.dtype(dtype)
    if natural.kind == "c" or dtype.kind in "bc" or dtype == np.float16:
        raise NotImplementedError
    if natural.kind == "i" and is_weak(step) and not wraps:
        if not (is_weak(start) and is_weak(stop)) and step == 0:
            raise ValueError("arange: cannot compute length")  # NumPy's numbers divide by zero.
        length = -((int(start) - int(stop)) // step)
    else:
        length = _steps(start, stop, step)
    index = np.arange(max(length, 0))
    if natural.kind == "i" and dtype == natural:
        return int(start) + index * int(step)
    # A value that the range does not reach need not fit the dtype.
    first = np.asarray(start * (length > 0), dtype=dtype)[()]
    second = np.asarray(start + step, dtype=dtype)[()] if length > 1 else first
    values = first + index.astype(dtype) * (second - first)
    return np.where(index > 1, values, np.where(index == 0, first, second))


def _steps(start: Any, stop: Any, step: Any) -> int:
    steps = float((stop - start) / step)
    if not math.isfinite(steps):
        raise ValueError("arange: cannot compute length")
    if steps == 0 and stop != start:  # The step is so long that the quotient underflows.
        return int(math.copysign(1.0, steps) > 0)
    return math.ceil(steps)


@decomposition(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    num = integer(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    working = np.result_type(as_operand(start), as_operand(stop), 1.0)
    start, stop = as_values(start, working), as_values(stop, working)
    delta = stop - start
    intervals = num - 1 if endpoint else num
    step = delta / max(intervals, 1)
    index = oriented(np.arange(num), 0, delta.ndim + 1)
    ramp = index.astype(working)
    underflows = np.any(step == 0)  # Then NumPy divides first and scales afterwards.
    values = np.where(underflows, ramp / max(intervals, 1) * delta, ramp * step) + start
    if endpoint:
        values = np.where(index == max(intervals, 1), stop, values)
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    values = np.moveaxis(values, 0, one_axis(axis, values.ndim))
    return (values, step if guarded(intervals > 0) else math.nan) if retstep else values


@decomposition(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
) -> Array:
    if not is_weak(base):
        raise NotImplementedError
    values = np.power(base, np.linspace(start, stop, num, endpoint))
    return values if dtype is None else values.astype(dtype)


def _diagonal_offsets(rows: Any, columns: Any) -> Array:
    """For each cell of a matrix, the diagonal on which it lies."""
    return np.arange(columns) - np.arange(rows)[:, None]


@decomposition(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C") -> Array:
    matrix = np.empty((N, N if M is None else M), dtype, order)
    matrix[...] = _diagonal_offsets(*matrix.shape) == integer(k)
    return matrix


@decomposition(np.identity)
def identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@decomposition(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return (_diagonal_offsets(N, N if M is None else M) <= k).astype(dtype)


@decomposition(np.tril, lower=True)
@decomposition(np.triu, lower=False)
def triangle(m: Any, k: Any = 0, *, lower: bool) -> Array:
    m = np.asarray(m)
    if m.ndim == 0:
        raise NotImplementedError
    offsets = _diagonal_offsets(m.shape[-min(m.ndim, 2)], m.shape[-1])
    return np.where(offsets <= k if lower else offsets >= k, m, False)


@decomposition(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(v, k)


@decomposition(np.diagflat)
def diagflat(v: Any, k: Any = 0) -> Array:
    v, k = as_vector(v), integer(k)
    matrix = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    index = np.arange(len(v))
    put_inside(matrix, (index + max(-k, 0), index + max(k, 0)), v)
    return matrix


@decomposition(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Array:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    matrix = np.empty((len(x), len(x) if N is None else N), np.result_type(x.dtype, np.int64))
    rising = matrix if increasing else matrix[:, ::-1]
    rising[:, :1] = 1
    rising[:, 1:] = x[:, None]
    rising[:, 1:] = np.cumprod(rising[:, 1:], axis=1)
    return matrix
