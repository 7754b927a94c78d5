"""One pass over an index array before a loop spares the checks of its slices inside the loop.

In `x[columns[low:high]]`, a few indices take as long to check as to use. If all of `columns` fits,
so does each slice. Otherwise the loop checks as before, and raises where NumPy does.
"""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.alias import AliasAnalysis
from tostatic.program.builder import scalar_operands
from tostatic.program.editing import Cloner, Editor, loops_in, previous
from tostatic.program.ir import Affine, Node, Operand, Region, as_affine, values_in
from tostatic.program.ops import Check, If, Map, Reduce, View
from tostatic.program.program import Program
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL, INT, INT64_RANGE, Array
from tostatic.program.values import TRUE, dtype_of, is_array
from .dead_code import eliminate_dead_code

_SHORT = 32  # The most elements of the whole array for each iteration, which bounds the waste.
_NEUTRAL = {"minimum": Affine(INT64_RANGE[1]), "maximum": Affine(INT64_RANGE[0])}


class _SliceCheck(NamedTuple):
    """A check that holds if all elements of a slice of `whole` lie from `least` to `most`."""

    whole: Operand
    least: Operand
    most: Operand
    steps: Sequence[Node]  # What finds the extremes: the views and casts, and the two reductions.


def hoist_slice_checks(program: Program) -> None:
    found = [
        (loop, region, node, check)
        for loop, region in loops_in(program.body)
        if loop.body.proceeds == TRUE
        for node in loop.body.nodes
        if isinstance(node.op, Check) and (check := _slice_check(node.test, loop.body))
    ]
    if not found:
        return
    aliases = AliasAnalysis(program)
    proofs: dict[tuple[Node, Operand, Operand, Operand], Operand] = {}
    found = [each for each in found if _is_unwritten(each[3], each[0], aliases)]
    for loop, region, node, check in found:
        key = loop, check.whole, check.least, check.most
        if key not in proofs:
            editor = Editor(region, node.at)
            with editor.inserting(region, previous(region, loop)):
                proofs[key] = _all_fit(editor, check, loop.count)
        _skip_if(proofs[key], node, check, loop.body)
    eliminate_dead_code(program)


def _is_unwritten(check: _SliceCheck, loop: Node, aliases: AliasAnalysis) -> bool:
    runs_python = any(node.effects.runs_python for node in loop.body.walk())
    read = aliases.reach(*(step.operands[0] for step in check.steps))
    return not runs_python and aliases.writes(loop).isdisjoint(read)


def _slice_check(test: Operand, body: Region) -> _SliceCheck | None:
    """Recognise `min(slice) >= least and most >= max(slice)`, perhaps with an `or` after it."""
    fits, *_ = scalar_operands(test, "logical_or") or (test,)
    match [scalar_operands(each, "greater_equal") for each in scalar_operands(fits, "logical_and")]:
        case [(low, least), (most, high)]:
            lowest, highest = _extreme(low, "minimum"), _extreme(high, "maximum")
        case _:
            return None
    if not (lowest and highest and lowest.operands[0] == highest.operands[0]):
        return None
    whole = indices = lowest.operands[0]
    steps = [lowest, highest]
    while (node := _made_in(body, whole)) and (isinstance(node.op, View) or _widens(node)):
        whole, steps = node.operands[0], [node, *steps]
    is_invariant = all(value.region is not body for value in values_in(whole, least, most))
    is_slice = len(whole.shape) == 1 and any(isinstance(step.op, View) for step in steps)
    is_ragged = any(n.resolved().known is None for n in indices.shape)
    pays = is_invariant and is_slice and is_ragged
    return _SliceCheck(whole, least, most, steps) if pays else None


def _extreme(number: Operand, function: str) -> Node | None:
    """The reduction whose result the number is, if its initial value changes nothing."""
    for value in values_in(number):
        node, neutral = value.node, _NEUTRAL[function]
        if node and type(node.op) is Reduce and number == Affine.of(value):
            return node if (node.op.function, node.operands[1]) == (function, neutral) else None
    return None


def _made_in(body: Region, array: Operand) -> Node | None:
    return next((value.node for value in values_in(array) if value.region is body), None)


def _widens(node: Node) -> bool:
    if not (isinstance(node.op, Map) and node.op.function == "cast"):
        return False
    (source,) = node.operands
    return is_array(source) and dtype_of(source).kind in "iu" and node.op.result.dtype == INT.dtype


def _all_fit(editor: Editor, check: _SliceCheck, count: Affine) -> Operand:
    """An array that is too long for the loop is not read, and does not count as fitting."""
    (length,) = check.whole.shape
    least_count = editor.scalar("floor_divide", INT.dtype, length, Affine(_SHORT))
    pays = editor.scalar("greater", BOOL.dtype, count, least_count)
    start = as_affine(editor.select(pays, Affine(0), length))
    read = editor.one(View.slicing(1), check.whole, length - start, Affine(1), start)
    if dtype_of(read) != INT.dtype:
        read = editor.one(Map("cast", Array(INT.dtype, (0,))), read)
    low, high = (editor.one(Reduce.of(f, read, [0]), read, end) for f, end in _NEUTRAL.items())
    pairs = (low, check.least), (check.most, high)
    return editor.both(pays, *(editor.scalar("greater_equal", BOOL.dtype, *p) for p in pairs))


def _skip_if(proof: Operand, node: Node, check: _SliceCheck, body: Region) -> None:
    """Move the check into a branch, with copies of the work that only it may need."""
    derived: list[Node] = []
    for each in body.nodes[: body.nodes.index(node)]:
        is_test = isinstance(each.op, Map) and not is_array(each.results[0])
        if each in check.steps or (is_test and any(v.node in derived for v in each.uses())):
            derived.append(each)
    checked = Region()
    Cloner(Editor(checked, node.at), {}).inline(Region((), [*derived, node]))
    body.nodes[body.nodes.index(node)] = Node(If(), (proof,), node.at, (Region(), checked))
