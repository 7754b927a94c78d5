"""Batching rules for library calls: the lanes become more columns of one call."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from tostatic.program import integers, ops
from tostatic.program.host_ops import LibraryCall
from tostatic.program.ir import Node, Operand, Shape
from tostatic.program.recipes import Call, Slot
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.program.types import Array, c_order
from tostatic.program.values import array_type, dtype_of
from ..core.algebra import Arithmetic

_PRODUCTS = np.matmul, scaled_matmul


def matrices_of(node: Node, varying: Container[Operand]) -> tuple[Operand, Operand] | None:
    """The operands of a product with one varying factor, or of a solve with a uniform matrix."""
    op = node.op
    if not isinstance(op, LibraryCall) or op.call.function not in (*_PRODUCTS, np.linalg.solve):
        return None
    slots = [each.index for each in op.call.args if isinstance(each, Slot)]
    if op.call.kwargs or len(slots) != 2 or len(op.call.args) != 2 or node.results[0].binds:
        return None
    a, b = (node.operands[k] for k in slots)
    is_linear = a not in varying or op.call.function in _PRODUCTS
    is_vector = len(node.results[0].shape) < 2 or min(len(a.shape), len(b.shape)) < 2
    return (a, b) if is_linear and (a in varying) != (b in varying) and not is_vector else None


def batched_call(d: Arithmetic, node: Node, a: Operand, b: Operand, is_left: bool) -> Operand:
    """The result for all lanes. `a` has them if it `is_left`, and otherwise `b`."""
    op, (result,) = node.op, node.results
    assert isinstance(op, LibraryCall)
    if is_left:  # The transpose of `b.mT @ a.mT`.
        stack, columns = result.shape[:-2], result.shape[-1]
        found = _by_columns(d, op, _swapped(d, b, -1), _swapped(d, a, -2), (*stack, columns))
        found = _swapped(d, found, -2)
    else:
        found = _by_columns(d, op, a, b, result.shape[:-1])
    order = (*array_type(result).order, len(result.shape))
    is_laid_out = array_type(found).order == order
    return found if is_laid_out else d.new(Array(dtype_of(found), order), found.shape, found)


def _by_columns(d: Arithmetic, op: LibraryCall, a: Operand, b: Operand, rows: Shape) -> Operand:
    """Apply the matrices `a` to `b`, whose last two axes are columns and lanes."""
    width = integers.multiply(d.builder, *b.shape[-2:])
    wide = d.one(ops.Reshape(ravel=True), d.in_c_order(b), *b.shape[:-2], width)
    found = matrix_call(d, replace(op.call, args=(Slot(0), Slot(1))), a, wide, (*rows, width))
    return d.one(ops.Reshape(), found, *rows, *b.shape[-2:])


def matrix_call(d: Arithmetic, call: Call, a: Operand, b: Operand, shape: Shape) -> Operand:
    """A library call on two matrices, or stacks of them, whose result has the `shape`."""
    type_ = Array(np.result_type(dtype_of(a), dtype_of(b)), c_order(len(shape)))
    op = LibraryCall(call, (type_,), (tuple(range(2, 2 + len(shape))),), quiet=True)
    return d.one(op, a, b, *shape)


def _swapped(d: Arithmetic, array: Operand, axis: int) -> Operand:
    """Swap an axis with the one before it."""
    axes = list(range(len(array.shape)))
    axes[axis - 1], axes[axis] = axes[axis], axes[axis - 1]
    return d.transposed(array, axes)
