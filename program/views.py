"""Chains of views: the array whose memory a view shows, and windows that nearly cover it."""

from __future__ import annotations

from collections.abc import Container
from typing import TypeVar

from .ir import Affine, Node, Operand, Shape, Value
from .ops import Reshape

HALO = 16  # How much shorter than its array the interior of a stencil may be, along one axis.

AnOperand = TypeVar("AnOperand", bound=Operand)


def is_view(node: Node) -> bool:
    """Whether the node's result is always the memory of its first operand, and never a copy."""
    effects = node.effects
    return bool(effects.shares) and not effects.reads


def viewing_node(array: Operand) -> Node | None:
    """The node that defines an array, if that is a view."""
    node = array.node if isinstance(array, Value) else None
    return node if node is not None and is_view(node) else None


def base_of(
    array: AnOperand, *, possible: bool = False, within: Container[Node] | None = None
) -> AnOperand | Value:
    """The array at the start of a chain of views, or the operand itself if it is no view.

    With `possible` the chain goes on through a reshape that is a view or a copy as the run-time
    strides have it. With `within` it ends at the first node that is not among those.
    """
    base: AnOperand | Value = array
    while isinstance(base, Value) and (node := base.node) and (within is None or node in within):
        follows = is_view(node) or (possible and isinstance(node.op, Reshape))
        if not (follows and isinstance(source := node.operands[0], Value)):
            break
        base = source
    return base


def nearly_covers(window: Shape, whole: Shape) -> bool:
    """Whether a window lacks at most a halo, and only along axes that may be long.

    Differentiation pads such windows with zeros, and relies on fusion to fill them piecewise.
    """
    halos = [((length - n).known, length) for length, n in zip(whole, window, strict=True)]
    return all(
        halo == 0 or (halo is not None and halo <= HALO and _may_be_long(length))
        for halo, length in halos
    )


def _may_be_long(length: Affine) -> bool:
    return length.known is None or length.known >= 4 * HALO
