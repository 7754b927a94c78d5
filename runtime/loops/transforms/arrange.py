"""Gives each kernel its loops: short constant ones unrolled, the others in memory order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from tostatic.program.types import BOOL, INT, DType
from tostatic.program.values import Affine
from ..expressions import ARG_FOLDS, Expr, LoopVar, Number, Reduction, Rewriter, apply, passes, walk
from ..ir import Block, Kernel, Mode, Write
from ..lowering import LoopVars

_SHORT = 9  # The most copies that unrolling makes of one expression.
_BUDGET = 600  # The most expressions that it leaves in one kernel or fold.


def arrange_loops(block: Block, counters: LoopVars) -> None:
    """Afterwards, kernels over the same points have the same counters and can be compared.

    Unrolling makes the long axis of an `(n, 3)` array the one that is vectorised, and lets work
    on the whole array merge with work on its columns.
    """
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel):
            kernel = _unrolled(_without_short_folds(step))
            nest = kernel.in_memory_order()
            named = tuple(counters[depth, c.extent] for depth, c in enumerate(nest))
            if named != nest:
                kernel = kernel.rewritten(Rewriter(dict(zip(nest, map(Affine.of, named)))))
            block.steps[position] = replace(kernel, counters=named)


def _short_loops(counters: Sequence[LoopVar], size: int, trailing: bool = False) -> list[LoopVar]:
    """The innermost short loops that fit the budget; with `trailing`, none outside a long one."""
    chosen: list[LoopVar] = []
    for counter in reversed(counters):
        copies = passes([counter, *chosen])
        if copies and copies <= _SHORT and copies * size <= _BUDGET:
            chosen.insert(0, counter)
        elif trailing:
            break
    return chosen


def _points(counters: Sequence[LoopVar]) -> Iterator[Rewriter]:
    for point in itertools.product(*(range(counter.extent.constant) for counter in counters)):
        yield Rewriter(dict(zip(counters, map(Affine, point), strict=True)))


def _combined(function: str, values: Sequence[Expr], dtype: DType) -> Expr:
    exact = np.dtype(np.float32) if dtype == np.float16 else dtype  # As NumPy's own loop does.
    widened = [apply("cast", exact, value) for value in values]
    return apply("cast", dtype, reduce(lambda a, b: apply(function, exact, a, b), widened))


def _without_short_folds(kernel: Kernel) -> Kernel:
    if not any(isinstance(expr, Reduction) for expr in kernel.expressions):
        return kernel
    return kernel.rewritten(Rewriter(change=_unrolled_fold, concerns=lambda expr: True))


def _unrolled_fold(fold: Expr) -> Expr:
    if not isinstance(fold, Reduction):
        return fold
    short = _short_loops(fold.counters, len(list(walk([fold.value]))))
    values = [point(fold.value) for point in _points(short)]
    long = tuple(counter for counter in fold.counters if counter not in short)
    if not short:
        return fold
    if fold.function in ARG_FOLDS:
        return _position_of_best(fold.function, values)
    if long:
        return Reduction(
            fold.function, long, _combined(fold.function, values, fold.dtype), fold.initial
        )
    return _combined(fold.function, [fold.initial, *values], fold.dtype)


def improves(function: str, value: Expr, best: Expr) -> Expr:
    """Whether `value` takes the place of `best` in an "argmin" or "argmax". The first NaN stays."""
    holds = apply(
        "less_equal" if function == "argmin" else "greater_equal", BOOL.dtype, best, value
    )
    stays = apply("logical_or", BOOL.dtype, holds, apply("isnan", BOOL.dtype, best))
    return apply("logical_not", BOOL.dtype, stays)


def _position_of_best(function: str, values: Sequence[Expr]) -> Expr:
    best = values[0]
    position: Expr = Number(Affine(0))
    for k, value in enumerate(values[1:], 1):
        better = improves(function, value, best)
        best = apply("where", value.dtype, better, value, best)
        position = apply("where", INT.dtype, better, Number(Affine(k)), position)
    return position


def _unrolled(kernel: Kernel) -> Kernel:
    write = kernel.writes[0]
    if kernel.is_tiny or write.mode in (Mode.SCAN, Mode.PACK) or write.function in ARG_FOLDS:
        return kernel
    short = _short_loops(kernel.counters, len(kernel.expressions), write.mode is Mode.SCATTER)
    if not short:
        return kernel
    writes: list[Write] = [write.rewritten(point) for point in _points(short)]
    if write.mode is Mode.REDUCE:
        assert write.function is not None
        total = _combined(write.function, [each.value for each in writes], write.value.dtype)
        writes = [replace(write, value=total)]
    long = tuple(counter for counter in kernel.counters if counter not in short)
    return replace(kernel, counters=long, writes=tuple(writes))
