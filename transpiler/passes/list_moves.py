"""Loop idiom recognition: a loop that shifts or copies the items of a list becomes one op."""

from __future__ import annotations

from tostatic.program.alias import AliasAnalysis
from tostatic.program.bounds import nonnegative
from tostatic.program.editing import Editor, loops_in, previous
from tostatic.program.ir import Affine, Node, Region, as_affine
from tostatic.program.ops import ListAppend, ListCopy, ListGet, ListLength, ListMove, ListSet, Map
from tostatic.program.program import Program
from tostatic.program.types import Scalar
from tostatic.program.values import TRUE


def recognise_list_moves(program: Program) -> None:
    loops = loops_in(program.body)
    candidates = [pair for pair in loops if _copies_a_number(pair[0].body)]
    if candidates:
        aliases = AliasAnalysis(program)
        for loop, region in candidates:
            if not aliases.may_alias(*(node.operands[0] for node in loop.body.nodes)):
                _replace_by_copy(loop, region)
    for loop, region in loops:
        if move := _as_move(loop):
            region.nodes[region.nodes.index(loop)] = move


def _copies_a_number(body: Region) -> bool:
    """Whether a loop does nothing but fill consecutive places of a list from a list of its type."""
    ops = [type(node.op) for node in body.nodes]
    if body.results != (TRUE,) or ops not in ([ListGet, ListSet], [ListGet, ListAppend]):
        return False
    get, put = body.nodes
    item, source, target = get.results[0], get.operands[0], put.operands[0]
    if not isinstance(item.type, Scalar) or source.type != target.type:
        return False
    if isinstance(put.op, ListSet):
        to = as_affine(put.operands[1])
        if to.factor(body.index) != 1 or to.factor(item):
            return False
    return put.operands[-1] in (item, Affine.of(item))


def _replace_by_copy(loop: Node, region: Region) -> None:
    get, put = loop.body.nodes
    (source, read), target, first = get.operands, put.operands[0], {loop.body.index: Affine(0)}
    if isinstance(put.op, ListSet):
        to = as_affine(put.operands[1]).substitute(first)
    else:
        editor = Editor(region, loop.at)
        with editor.inserting(region, previous(region, loop)):
            to = as_affine(editor.one(ListLength(), target))
    op, start = ListCopy(as_affine(read).factor(loop.body.index)), as_affine(read).substitute(first)
    copy = Node(op, (target, source, to, start, loop.count), loop.at)
    region.nodes[region.nodes.index(loop)] = copy


def _is_nonnegative(size: Affine) -> bool:
    """A program that was read from a file has lost the bounds of its values."""
    node = size.terms[0][0].node if size.terms else None
    if nonnegative(size) or node is None or size != Affine.of(node.results[0]):
        return nonnegative(size)
    return isinstance(node.op, Map) and node.op.function == "maximum" and Affine(0) in node.operands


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
    if not _is_nonnegative((start - to) * step):
        return None
    lowest = {body.index: Affine(0) if step > 0 else loop.count - 1}
    positions = to.substitute(lowest), start.substitute(lowest)
    return Node(ListMove(), (items, *positions, loop.count), loop.at)
