"""Unrolls a short loop over the columns of an array, such as the channels of an image.

Each pass would sweep all of the array's memory for one column. Side by side, the passes fuse into
a single sweep.
"""

from __future__ import annotations

from tostatic.program.ir import Node, Program, Region
from tostatic.program.ops import View
from tostatic.program.values import TRUE, Affine, Value, array_type, as_affine
from .editing import copies, loops

_MAX_PASSES, _MAX_NODES = 9, 400


def unroll_column_loops(program: Program) -> None:
    for loop, holder in loops(program):
        (body,), count = loop.regions, as_affine(loop.operands[0]).known
        if (
            count
            and count <= min(_MAX_PASSES, _MAX_NODES // (len(body.nodes) + 1))
            and _suits(body)
        ):
            passes = [copies(body.nodes, holder, {body.params[0]: Affine(k)}) for k in range(count)]
            position = holder.nodes.index(loop)
            holder.nodes[position : position + 1] = [node for each in passes for node in each]


def _suits(body: Region) -> bool:
    """Straight code that carries nothing, whose shapes are the same in every pass."""
    lengths = [n for node in body.nodes for result in node.results for n in result.shape]
    return (
        body.results == (TRUE,)
        and not any(node.regions for node in body.nodes)
        and not any(value.region is body for length in lengths for value, _ in length.terms)
        and any(_takes_column(node, body.params[0]) for node in body.nodes)
    )


def _takes_column(node: Node, index: Value) -> bool:
    if not isinstance(node.op, View) or all(n.known for n in node.results[0].shape):
        return False
    base, *operands = node.operands
    starts = node.op.window(operands).starts
    return any(index in dict(as_affine(starts[a]).terms) for a in array_type(base).order[-1:])
