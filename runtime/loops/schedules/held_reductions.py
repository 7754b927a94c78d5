"""Computes a kernel's inner reductions for a strip of points, ahead of the rest of its work.

"By points" finishes each point in turn; "by rows" interchanges the loops. The order of the terms
must not depend on the strip, or equal rows could give different results.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tostatic.program.ir import Affine
from tostatic.program.ops.exact import PAIRWISE
from ..access import is_row, outer_reductions, prefers_inside, reduction_height
from ..expressions import Apply, Expr, ExprRewriter, Leaf, Load, LoopVar, Reduction, walk
from ..ir import Kernel
from ..reducers import reducer_of
from .measures import Collapsed, at_most, formula, uncut_length, whole_length
from .reductions import (
    FEW,
    compensate,
    count_terms,
    is_light,
    long_sums,
    schedule_reductions,
    within,
)
from .tree import (
    Accumulate,
    Begin,
    Body,
    For,
    HoldReductions,
    HoldValues,
    JammedSums,
    Reduce,
    Term,
    Unrolled,
    Versions,
)

JAMMED = 4  # The factor by which the outer of a reduction's two loops is unrolled.
_SHORT_SEARCH = 64

Group = tuple[Reduction, ...]  # Reductions over the same loops.


def strip_reductions(kernel: Kernel) -> list[Reduction]:
    """The reductions that are computed for a strip at a time, each after those inside it."""
    varying = [r for r in outer_reductions(kernel) if not r.free.isdisjoint(kernel.loop_vars[-1:])]
    return sorted(varying, key=lambda each: each.depth)


def hold_reductions(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """A pairwise sum is left to each point, as it cannot be taken by rows."""
    held = [each for each in strip_reductions(kernel) if each.function != PAIRWISE]
    siblings: dict[tuple[int, Collapsed], Group] = defaultdict(tuple)
    for each in held:
        siblings[reduction_height(each), each.loop_vars] += (each,)
    groups = [siblings[key] for key in sorted(siblings, key=lambda key: key[0])]
    return (*(HoldReductions(loop, group, _best_order(loop, group)) for group in groups), *body)


def is_jammed(var: LoopVar, reductions: Sequence[Reduction]) -> bool:
    """Whether they are light float32 sums whose points share a load, as in `matrix @ vector`."""
    values, own = [each.value for each in reductions], reductions[0].loop_vars[-1]
    parts = list(walk(values))
    return (
        all(each.function == "add" and each.dtype.char == "f" for each in reductions)
        and len(reductions[0].loop_vars) == 1
        and is_light(values)
        and not any(isinstance(part, Reduction) for part in parts)
        and {var in p.free for p in parts if isinstance(p, Load) and own in p.free} == {True, False}
    )


def _best_order(loop: Collapsed, group: Group) -> Body:
    by_rows = prefers_inside(loop[-1], group[0])
    points, terms = uncut_length(loop), whole_length(group[0].loop_vars[-1:])
    if by_rows:
        return _by_rows(loop, group)
    if by_rows is False and is_jammed(loop[-1], group):
        jammed = (JammedSums(loop, group, JAMMED),)
        return (Versions(at_most(FEW, points), jammed, _by_points(loop, group)),)
    if by_rows is False and not group[0].finds_position:
        return _by_points(loop, group)
    if by_rows is None:  # The longer loop goes inside.
        test = at_most(formula("minimum", terms, FEW), points)
    else:  # For a short search, that is even worth strided loads.
        test = at_most(terms, formula("minimum", points, _SHORT_SEARCH))
    return (Versions(test, _by_rows(loop, group), _by_points(loop, group)),)


def _by_points(loop: Collapsed, group: Group) -> Body:
    return (For(loop, (Reduce(group, schedule_reductions(group, in_vectors=True)),)),)


def _by_rows(loop: Collapsed, group: Group) -> Body:
    """Light rows are unrolled and jammed, which saves loads and stores of the running totals."""
    *outer, row = loop_vars = group[0].loop_vars

    def rows(count: int) -> Body:
        places = [Affine.of(row) + k for k in range(count)]
        terms = (Term(r, ExprRewriter({row: at})(r.value), at) for at in places for r in group)
        return (For(loop, (Accumulate(tuple(terms)),), is_vector=True),)

    invariants = _invariants(loop[-1], group)
    if is_light((each.value for each in group), given=invariants):
        unrolled = Unrolled((row,), JAMMED, rows(JAMMED), rows(1))
    else:
        unrolled = Unrolled((row,), 1, rows(1), ())
    sums = long_sums({each: reducer_of(each) for each in group}, loop_vars)
    body = within([(var,) for var in outer], count_terms((row,), sums, (unrolled,)))
    held = tuple(e for e in invariants if not (isinstance(e, Reduction) or _is_plain(e, loop[-1])))
    begin = (HoldValues(loop, held, is_vector=True),) * bool(held)
    return *begin, For(loop, (Begin(group),), is_vector=True), *compensate(sums, body, across=loop)


def _invariants(var: LoopVar, group: Group) -> list[Expr]:
    """The largest parts of the terms that vary from point to point, and not from row to row.

    The loop over the points lies inside that over the rows, so no compiler can hoist them.
    """
    found, seen, pending = [], set(), [each.value for each in group]
    while pending:
        expr = pending.pop()
        if expr not in seen and var in expr.free:
            seen.add(expr)
            if expr.free.isdisjoint(group[0].loop_vars) and expr.dtype.kind in "iuf":
                found.append(expr)
            elif isinstance(expr, Apply):
                pending += expr.arguments
    return found


def _is_plain(expr: Expr, var: LoopVar) -> bool:
    return isinstance(expr, Leaf) or (isinstance(expr, Load) and is_row(expr, var))
