"""Adds to single elements of a cotangent, with as few loads and stores as can be seen to do.

The adjoint of `x[i] += v` loads an element, clears it, and later adds the same number back. None of
that has to touch the memory.
"""

from collections.abc import Sequence

from tostatic.program.ir import Node, Operand, Value, as_affine
from tostatic.program.ops import GetElement, SetElement
from tostatic.program.values import is_array
from tostatic.program.views import base_of
from ..core.algebra import Arithmetic

_REACH = 200  # Nodes to look back over.


def add_to_element(d: Arithmetic, array: Operand, term: Operand, at: Sequence[Operand]) -> None:
    """`array[at] += term`. Only views of the array may share its memory."""
    nodes = d.builder.region.nodes
    store = _last_access(nodes, array, at)
    if store is None or not isinstance(store.op, SetElement):
        total = d.map("add", d.one(GetElement(), array, *at), term)
    else:
        nodes.remove(store)
        total = d.map("add", store.operands[1], term)
        load = _last_access(nodes, array, at)
        if load is not None and load.results == (total,):
            return
    d.emit(SetElement(), array, total, *at)


def _last_access(nodes: Sequence[Node], array: Operand, at: Sequence[Operand]) -> Node | None:
    """The latest load or store of just that element, if no later node may touch it."""
    base = base_of(array, possible=True)
    for node in reversed(nodes[-_REACH:]):
        arrays = (o for o in node.operands if isinstance(o, Value) and is_array(o))
        if not node.regions and all(base_of(o, possible=True) is not base for o in arrays):
            continue
        if not isinstance(node.op, GetElement | SetElement) or node.operands[0] is not array:
            return None
        others = node.operands[len(node.operands) - len(at) :]
        gaps = [(as_affine(i) - as_affine(j)).known for i, j in zip(at, others, strict=True)]
        if not any(gaps):
            return None if None in gaps else node
    return None
