"""Index arithmetic for views, so that all accesses to an array have comparable indices."""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.ir import Affine, Operand, Shape, as_affine
from tostatic.program.ops import Reshape, View
from tostatic.program.types import INT
from tostatic.program.views import viewing_node
from .expressions import Leaf, apply, index_of


def resolve(array: Operand, index: Sequence[Affine]) -> tuple[Operand, Shape]:
    """The same element, in the oldest array in which its index can be told."""
    while node := viewing_node(array):
        base = node.operands[0]
        if isinstance(node.op, View):
            index = _through_view(
                node.op, [as_affine(n).resolved() for n in node.operands[1:]], index
            )
        elif isinstance(node.op, Reshape) and (split := _joined(array.shape, base.shape, index)):
            index = split
        else:
            break
        array = base
    return array, tuple(index)


def _through_view(
    view: View, operands: Sequence[Affine], index: Sequence[Affine]
) -> Sequence[Affine]:
    window = view.window(operands)
    position = list(window.starts)
    for (axis, base_axis), step in zip(view.links, window.steps, strict=True):
        if not step.terms:
            position[base_axis] += index[axis] * step.constant
        elif index[axis] != Affine(0):
            product = apply("multiply", INT.dtype, Leaf(step), Leaf(index[axis]))
            position[base_axis] += index_of(product)
    return position


def _joined(shape: Shape, base: Shape, index: Sequence[Affine]) -> Sequence[Affine] | None:
    """The index in `base`, if `shape` only adds axes of length 1 and splits off constant ones."""
    axes = [(n, i) for n, i in zip(shape, index, strict=True) if n.known != 1]
    position: list[Affine] = []
    for length in reversed(base):
        total, stride = Affine(0), 1
        while length.known != stride:
            if not axes:
                return None
            n, i = axes.pop()
            total += i * stride
            if (n * stride).same(length):
                break
            if not n.known:
                return None
            stride *= n.known
        position.append(total)
    return None if axes else position[::-1]
