"""Keeps the branches of a `Piecewise` out of the vector loop, and as little as possible scalar.

- Arms that differ only in where they load, as those of `np.roll` do, become one load at an offset.
- `Segments` cut a row wherever such an offset changes, so that it is invariant in the vector loop.
- Any other test that holds at nearly all points becomes a bound of the loop, in `Peeled`.
"""

from __future__ import annotations

from tostatic.program.ir import Affine, Operand, Shape, Value
from tostatic.program.overlap import greatest, least
from tostatic.program.values import array_type, dtype_of
from ..access import steps_by_one
from ..expressions import (
    Apply,
    Expr,
    ExprRewriter,
    Leaf,
    Load,
    LoopVar,
    Piecewise,
    computed_in,
    extents_in,
    loop_vars_in,
    walk,
)
from ..ir import Kernel, Mode
from ..offsets import ArmMerger, is_offset, offset
from .measures import Collapsed, formula
from .tree import Body, For, Peeled, Segments

_LIBM_CALL = 20  # In additions. A function of this cost has no masked vector form.
_FAR = 1 << 62  # Further than any array is long.


def select_offsets(kernel: Kernel) -> Kernel:
    """Make one load of the arms that are alike, unless peeling will remove their test anyway."""
    if not any(root.has_pieces for root in kernel.roots):
        return kernel
    inner = kernel.loop_vars[-1]

    def change(expr: Expr) -> Expr:
        if not isinstance(expr, Piecewise) or not all(_can_bound(t, kernel) for t in expr.tests):
            return expr
        if expr.usual and inner in loop_vars_in(expr.tests):
            return expr
        return ArmMerger(expr.tests, [inner])(expr.inside, expr.outside) or expr

    return kernel.rewritten(ExprRewriter(change=change, concerns=lambda expr: expr.has_pieces))


def _can_bound(test: Affine, kernel: Kernel) -> bool:
    """Whether the test changes at one known place in a row, or not at all."""
    return (
        not computed_in([test])
        and loop_vars_in([test]).issubset(kernel.loop_vars)
        and abs(test.factor(kernel.loop_vars[-1])) <= 1
    )


def cut_into_segments(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    var = loop[-1]
    offsets = [
        expr
        for expr in kernel.expressions
        if isinstance(expr, Piecewise) and var in expr.free and is_offset(expr)
    ]
    tests = [test for each in offsets for test in each.tests]
    if not offsets or not all(_can_bound(test, kernel) for test in tests):
        return body
    if any(var in loop_vars_in(each.outside.sizes) for each in offsets):
        return body
    at_zero = [(test.factor(var), test.substitute({var: 0})) for test in tests]
    cuts = dict.fromkeys(-rest if factor > 0 else rest + 1 for factor, rest in at_zero if factor)
    first = LoopVar(var.extent)
    at_first = ExprRewriter({var: Affine.of(first)})
    return (Segments(loop, tuple(cuts), first, {each: at_first(each) for each in offsets}, body),)


def peel_boundary(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Index-set splitting: tests that hold at nearly all points become bounds of the loop."""
    usual = walk(kernel.roots, arms=1)
    tests = [t for expr in usual if isinstance(expr, Piecewise) and expr.usual for t in expr.tests]
    bounds = tuple(test for test in dict.fromkeys(tests) if _can_bound(test, kernel))
    if not bounds:
        return body
    (points,) = body
    assert isinstance(points, For)
    if not _suits_masks(kernel, loop[-1]):
        return (Peeled(loop, bounds, points.body),)
    branches = (e for e in kernel.expressions if isinstance(e, Piecewise) and not is_offset(e))
    forms: dict[Expr, Expr] = {e: form for e in branches if (form := _by_lanes(e, loop[-1]))}
    for load in set(kernel.loads).difference(walk(kernel.roots, arms=0)):
        if (clamped := _clamped(load, loop)) is not load:
            forms[load] = clamped
    return (Peeled(loop, bounds, points.body, kernel.writes[0].value.dtype, forms),)


def is_row_arithmetic(kernel: Kernel, var: LoopVar, most_cost: int) -> bool:
    """Whether it only stores rows of one type of float, by cheap functions of other such rows."""
    dtype = kernel.writes[0].value.dtype

    def is_row(array: Operand, index: Shape) -> bool:
        is_gather = any(var in each.free for each in computed_in(index))
        return dtype_of(array) == dtype and steps_by_one(array, index, var) and not is_gather

    varying = [expr for expr in kernel.expressions if var in expr.free]
    functions = (expr for expr in varying if isinstance(expr, Apply))
    return (
        dtype.char in "fd"
        and not kernel.reductions
        and all(w.mode is Mode.STORE and is_row(w.target, w.index) for w in kernel.writes)
        and all(is_row(expr.array, expr.index) for expr in varying if isinstance(expr, Load))
        and all(e.cost <= most_cost and e.dtype.char in (dtype.char, "?") for e in functions)
    )


def _suits_masks(kernel: Kernel, var: LoopVar) -> bool:
    """Whether compilers vectorise the body with its branches in it, by masked loads and stores.

    Two arms that load would become a gather, and an invariant load has no masked form.
    """
    unconditional = set(walk(kernel.roots, arms=0))
    branches = (expr for expr in kernel.expressions if isinstance(expr, Piecewise))
    return (
        is_row_arithmetic(kernel, var, _LIBM_CALL - 1)
        and not any(each.inside.arrays and each.outside.arrays for each in branches)
        and all(var in load.free or load in unconditional for load in kernel.loads)
    )


def _by_lanes(branch: Piecewise, var: LoopVar) -> Expr | None:
    """The same branch without tests that are invariant in the loop, which make poor masks.

    Where one of those fails, an offset puts every lane beyond the reach of another test.
    """
    invariant = tuple(test for test in branch.tests if not test.factor(var))
    if not invariant or var not in branch.free:
        return None
    first, *others = [test for test in branch.tests if test.factor(var)] or [Affine.of(var)]
    tests = (first + offset(invariant, Affine(-_FAR)), *others)
    return Piecewise(tests, branch.inside, branch.outside, False)


def _clamped(load: Load, loop: Collapsed) -> Load:
    """The same load, whose outermost subscript stays in the array even where it is masked off.

    A masked access to a page that has no memory does no harm, but is many times slower.
    """
    if not isinstance(load.array, Value):
        return load
    axis = array_type(load.array).order[0]
    row, last = load.index[axis], load.array.shape[axis] - 1
    if any(map(row.factor, loop)) or computed_in([row]):
        return load
    extents = extents_in(row)
    if (least(row, extents).known or 0) < 0:
        row = formula("maximum", Leaf(row), 0).as_index
    elif ((greatest(row, extents) - last).known or 0) > 0:
        row = formula("minimum", Leaf(row), Leaf(last)).as_index
    return Load(load.array, (*load.index[:axis], row, *load.index[axis + 1 :]))
