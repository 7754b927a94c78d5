"""Full unrolling of short constant loops, and interchange of the others into memory order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from tostatic.program.ir import Affine
from tostatic.program.ops.exact import IN_ORDER, PAIRWISE
from tostatic.program.types import BOOL, INT, DType
from ..access import collapse
from ..expressions import Expr, ExprRewriter, Leaf, LoopVar, Reduction, apply, trip_count, walk
from ..ir import Block, Kernel, Mode
from ..lowering import LoopVars

_SHORT = 9  # The most copies that unrolling makes of one expression.
_BUDGET = 600  # The most expressions that it leaves in one kernel or reduction.


def arrange_loops(block: Block, loop_vars: LoopVars) -> None:
    """Normalise each kernel, so that kernels over the same points have the same loop variables.

    Unrolling makes the long axis of an `(n, 3)` array the one that is vectorised, and lets work on
    the whole array fuse with work on its columns.
    """
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel) and (step.loop_vars or step.reductions):
            shortened = ExprRewriter(change=_unrolled_reduction, concerns=lambda e: e.has_reduction)
            kernel = _unrolled(step.rewritten(shortened) if step.reductions else step)
            nest = kernel.in_memory_order()
            named = tuple(loop_vars[depth, c.extent] for depth, c in enumerate(nest))
            if named != nest:
                kernel = kernel.rewritten(ExprRewriter(dict(zip(nest, map(Affine.of, named)))))
            is_arranged = named == kernel.loop_vars  # If so, what is known of it stays valid.
            block.steps[position] = kernel if is_arranged else replace(kernel, loop_vars=named)


def _short_loops(loop_vars: Sequence[LoopVar], size: int, trailing: bool = False) -> list[LoopVar]:
    """The innermost short loops that fit the budget; with `trailing`, none outside a long one."""
    chosen: list[LoopVar] = []
    for var in reversed(loop_vars):
        copies = trip_count([var, *chosen])
        if copies and copies <= _SHORT and copies * size <= _BUDGET:
            chosen.insert(0, var)
        elif trailing:
            break
    return chosen


def _unrollings(loop_vars: Sequence[LoopVar]) -> Iterator[ExprRewriter]:
    for point in itertools.product(*(range(var.extent.constant) for var in loop_vars)):
        yield ExprRewriter(dict(zip(loop_vars, map(Affine, point), strict=True)))


def _combined(function: str, values: Sequence[Expr], dtype: DType) -> Expr:
    exact = np.dtype(np.float32) if dtype == np.float16 else dtype  # As NumPy's own loop does.
    widened = [apply("cast", exact, value) for value in values]
    return apply("cast", dtype, reduce(lambda a, b: apply(function, exact, a, b), widened))


def _unrolled_reduction(expr: Expr) -> Expr:
    if not isinstance(expr, Reduction):
        return expr
    short = _short_loops(expr.loop_vars, len(list(walk([expr.value]))))
    keeps_order = expr.function == IN_ORDER and len(short) < len(expr.loop_vars)
    if not short or keeps_order or expr.function == PAIRWISE:
        return expr
    function, values = expr.function, [point(expr.value) for point in _unrollings(short)]
    if expr.finds_position:
        return _position_of_best(function, values)
    if long := tuple(var for var in expr.loop_vars if var not in short):
        return Reduction(function, long, _combined(function, values, expr.dtype), expr.initial)
    return _combined(function, [expr.initial, *values], expr.dtype)


def _position_of_best(function: str, values: Sequence[Expr]) -> Expr:
    """An "argmin" or "argmax" as a chain of selects. The first NaN wins, as in NumPy."""
    best, compare = values[0], "less_equal" if function == "argmin" else "greater_equal"
    position: Expr = Leaf(Affine(0))
    for k, value in enumerate(values[1:], 1):
        holds = apply(compare, BOOL.dtype, best, value)
        stays = apply("logical_or", BOOL.dtype, holds, apply("isnan", BOOL.dtype, best))
        best = apply("where", value.dtype, stays, best, value)
        position = apply("where", INT.dtype, stays, position, Leaf(Affine(k)))
    return position


def _reduces_one_run(kernel: Kernel) -> bool:
    """Whether it reduces one dense array to a number. Unrolling would only add shuffles."""
    if kernel.writes[0].mode is not Mode.REDUCE or len(set(kernel.loads)) != 1:
        return False
    return len(collapse(replace(kernel, loop_vars=kernel.in_memory_order()))) == 1


def _unrolled(kernel: Kernel) -> Kernel:
    write = kernel.writes[0]
    if kernel.is_tiny or write.mode in (Mode.SCAN, Mode.PACK) or write.finds_position:
        return kernel
    if all(var.extent.terms for var in kernel.loop_vars):
        return kernel
    short = _short_loops(kernel.loop_vars, len(kernel.expressions), write.mode is Mode.SCATTER)
    if not short or _reduces_one_run(kernel):
        return kernel
    writes = [write.rewritten(point) for point in _unrollings(short)]
    if write.mode is Mode.REDUCE:
        assert write.function is not None
        total = _combined(write.function, [each.value for each in writes], write.value.dtype)
        writes = [replace(write, value=total)]
    long = tuple(var for var in kernel.loop_vars if var not in short)
    return replace(kernel, loop_vars=long, writes=tuple(writes))
