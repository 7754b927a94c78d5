"""Loop idiom recognition: a loop that shifts the items of a list becomes one `memmove`."""

from __future__ import annotations

from tostatic.program.bounds import nonnegative
from tostatic.program.editing import loops_in
from tostatic.program.ir import Affine, Node, as_affine
from tostatic.program.ops import ListGet, ListMove, ListSet
from tostatic.program.program import Program
from tostatic.program.values import TRUE


def recognise_list_moves(program: Program) -> None:
    for loop, region in loops_in(program.body):
        if move := _as_move(loop):
            region.nodes[region.nodes.index(loop)] = move


def _as_move(loop: Node) -> Node | None:
    """The loop must read each item before it overwrites it."""
    body = loop.body
    if body.results != (TRUE,) or [type(node.op) for node in body.nodes] != [ListGet, ListSet]:
        return None
    get, put = body.nodes
    (items, read), (target, written, item) = get.operands[:2], put.operands
    start, to = as_affine(read), as_affine(written)
    is_copy = target is items and item in (get.results[0], Affine.of(get.results[0]))
    step = start.factor(body.index)
    if not is_copy or abs(step) != 1 or any(v.region is body for v, _ in (start - to).terms):
        return None
    if not nonnegative((start - to) * step):
        return None
    lowest = {body.index: Affine(0) if step > 0 else loop.count - 1}
    positions = to.substitute(lowest), start.substitute(lowest)
    return Node(ListMove(), (items, *positions, loop.count), loop.at)
