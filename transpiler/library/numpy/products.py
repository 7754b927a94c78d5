"""Matrix and vector products: a multiply and a sum that fuse, or BLAS where it pays."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_values, as_vector, require_same_shape
from ..axes import grouped, in_c_order, one_axis, some_axes, with_rank
from ..intrinsics import at_most, counted, in_order_of, known, on_host, require_equal, surely
from ..versions import if_present

TINY = 8
"""Up to this inner size, a fused loop beats the call into BLAS."""

_SMALL = 12
"""A fused loop also wins if every side of the matrices is a constant, and no longer than this."""


def contract(a: Array, b: Array, axis: Any) -> Any:
    """The sum of `a * b` over `axis`, in the dtype of the product."""
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype == np.float16:
        return contract(a.astype(np.float32), b.astype(np.float32), axis).astype(dtype)
    ufunc: np.ufunc = np.logical_or if dtype.kind == "b" else np.add
    return ufunc.reduce(a * b, axis=axis, dtype=dtype)


def _stacked(product: Any, core: int, a: Array, b: Array) -> Any:
    """NumPy lays the last `core` axes out in C order, and the others like the operands."""
    return in_order_of(product, a, b) if product.ndim > core + 1 else in_c_order(product)


def _fused_product(a: Array, b: Array) -> Array:
    return _stacked(contract(a[..., None], b[..., None, :, :], -2), 2, a, b)


def is_fused(a: Array, b: Array) -> bool:
    """Whether the product of these matrices is quicker as a loop than as a call into BLAS."""
    if at_most(a.shape[-1], TINY) or at_most(b.shape[-2], TINY) or at_most(b.shape[-1], 1):
        return True
    is_small = at_most(a.shape[-2], _SMALL) and at_most(a.shape[-1], _SMALL)
    return is_small and at_most(b.shape[-1], _SMALL) and np.result_type(a, b).kind in "fc"


@decomposition(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    a, b = np.asarray(x1), np.asarray(x2)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("matmul: an operand does not have enough dimensions")
    require_equal(a.shape[-1], b.shape[-min(b.ndim, 2)], "the inner axes of a product")
    if b.ndim == 1:
        return _stacked(contract(a, b, -1), 1, a, b)
    if a.ndim == 1:
        return _stacked(contract(a[:, None], b, -2), 1, a, b)
    if is_fused(a, b):
        return _fused_product(a, b)
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype.kind in "fc":
        return on_host(np.matmul, shape, a.astype(dtype, copy=False), b.astype(dtype, copy=False))
    product = np.empty(shape, dtype)
    for row in counted(0, shape[-2]):  # By rows, so that an unfused run needs little memory.
        product[..., row, :] = contract(a[..., row, :, None], b, -2)
    return in_order_of(product, a, b) if product.ndim > 3 else product


@decomposition(np.dot, np.ndarray.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = as_values(a), as_values(b)
    if a.ndim == 0 or b.ndim == 0:
        return in_order_of(a * b, a, b) if a.ndim + b.ndim > 1 else a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@decomposition(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    """Three matrices, or vectors at the ends, in the order that NumPy takes."""
    if known(len(arrays)) != 3:
        raise NotImplementedError
    a, b, c = [np.asarray(each) for each in arrays]
    if b.ndim != 2 or a.ndim not in (1, 2) or c.ndim not in (1, 2):
        raise NotImplementedError
    rows, columns = a.shape[0] if a.ndim == 2 else 1, c.shape[1] if c.ndim == 2 else 1
    if rows * b.shape[1] * (b.shape[0] + columns) < b.shape[0] * columns * (rows + b.shape[1]):
        return matmul(matmul(a, b), c)
    return matmul(a, matmul(b, c))


@decomposition(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Array:
    """By repeated squaring. A power below 2 is no product, and is left to NumPy."""
    a = np.asarray(a)
    if a.ndim != 2 or not isinstance(n, (int, np.integer)):
        raise NotImplementedError
    if not (surely(n >= 2) and surely(a.shape[0] == a.shape[1])):
        raise NotImplementedError
    square, left = a.copy(), operator.index(n)
    while left % 2 == 0:
        square, left = matmul(square, square), left // 2
    result = square
    while left > 1:
        square, left = matmul(square, square), left // 2
        if left % 2 == 1:
            result = matmul(result, square)
    return result


@decomposition(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) > 0 and np.ndim(b) > 1 else b)


@decomposition(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return matmul(as_vector(a).conj(), as_vector(b))


@decomposition(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    require_equal(a.shape[-1], b.shape[-1], "the inner axes of a product")
    return contract(a.conj(), b, -1)


@decomposition(if_present("matvec"), ranks=(2, 1))
@decomposition(if_present("vecmat"), ranks=(1, 2))
def matrix_and_vector(x1: Any, x2: Any, /, *, ranks: tuple[int, int]) -> Array:
    if np.ndim(x1) < ranks[0] or np.ndim(x2) < ranks[1]:
        raise NotImplementedError
    a, b = np.asarray(x1), np.asarray(x2)
    rows, columns = (a.conj(), b[..., None, :]) if ranks[0] == 2 else (a[..., None, :], b.mT)
    return _stacked(vecdot(rows, columns), 1, a, b)


@decomposition(np.outer)
def outer(a: Any, b: Any) -> Array:
    return as_vector(a)[:, None] * as_vector(b)


@decomposition(np.linalg.outer)
def vector_outer(x1: Any, x2: Any, /) -> Array:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


@decomposition(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if not isinstance(axes, (tuple, list)) and np.ndim(axes) == 0:
        axes = (range(-operator.index(axes), 0), range(operator.index(axes)))
    if len(axes) != 2:
        raise NotImplementedError
    left, right = some_axes(axes[0], a.ndim), some_axes(axes[1], b.ndim)
    summed = tuple([a.shape[axis] for axis in left])
    require_same_shape(tuple([b.shape[axis] for axis in right]), summed, "tensordot")
    rows = tuple([axis for axis in range(a.ndim) if axis not in left])
    columns = tuple([axis for axis in range(b.ndim) if axis not in right])
    shape = (*[a.shape[axis] for axis in rows], *[b.shape[axis] for axis in columns])
    first, second = grouped(a, (rows, left)), grouped(b, (right, columns))
    product = matmul(first if rows else first[0], second if columns else second[:, 0])
    return np.asarray(product).reshape(shape)


@decomposition(np.kron)
def kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.asarray(a) * np.asarray(b)
    a, b = with_rank(a, ndim), with_rank(b, ndim)
    blocks = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return blocks.reshape(tuple([a.shape[axis] * b.shape[axis] for axis in range(ndim)]))


@decomposition(np.cross)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Array:
    if axis is not None:
        axisa, axisb, axisc = axis, axis, axis
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    if known(a.shape[-1]) != 3 or known(b.shape[-1]) != 3:
        raise NotImplementedError
    product = np.empty(np.broadcast_shapes(a.shape, b.shape), np.result_type(a.dtype, b.dtype))
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        product[..., i] = a[..., j] * b[..., k] - a[..., k] * b[..., j]
    return np.moveaxis(product, -1, one_axis(axisc, product.ndim))


@decomposition(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: Any = -1) -> Array:
    if np.ndim(x1) == 0 or np.ndim(x2) == 0:
        raise NotImplementedError
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(x1, x2, axis=axis)
