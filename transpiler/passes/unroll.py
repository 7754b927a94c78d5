"""Full unrolling of a short loop over the columns of an array, such as the channels of an image.

Each iteration would sweep all of the array's memory for one column. Side by side, the iterations
fuse into a single sweep.
"""

from __future__ import annotations

from tostatic.program.editing import Cloner, Editor, loops_in
from tostatic.program.ir import Affine, Node, Region, Value, values_in
from tostatic.program.ops import View
from tostatic.program.program import Program
from tostatic.program.values import TRUE, array_type
from tostatic.program.views import is_view

_MAX_TRIPS, _MAX_NODES = 9, 400


def unroll_column_loops(program: Program) -> None:
    for loop, region in loops_in(program.body):
        body, count = loop.body, loop.count.known
        if count and count <= min(_MAX_TRIPS, _MAX_NODES // (len(body.nodes) + 1)) and _suits(body):
            editor = Editor(region, loop.at)
            with editor.inserting(region, after=loop):
                for k in range(count):
                    Cloner(editor, {body.index: Affine(k)}).inline(body)
            region.nodes.remove(loop)


def _suits(body: Region) -> bool:
    """Whether the body takes a column, in straight-line code with invariant shapes and no phis.

    The shapes of other views may vary, as those do that make up a roll.
    """
    fixed = [node for node in body.nodes if not is_view(node) or _takes_column(node, body.index)]
    lengths = [n for node in fixed for result in node.results for n in result.shape]
    return (
        body.results == (TRUE,)
        and not any(node.regions for node in body.nodes)
        and not any(value.region is body for value in values_in(*lengths))
        and any(_takes_column(node, body.index) for node in body.nodes)
    )


def _takes_column(node: Node, index: Value) -> bool:
    """Whether the node is a view of run-time size that `index` moves along the fastest axis."""
    if not isinstance(node.op, View) or all(n.known for n in node.results[0].shape):
        return False
    base, *operands = node.operands
    starts = node.op.window(operands).starts
    return any(index in values_in(starts[axis]) for axis in array_type(base).order[-1:])
