"""Turns a loop of independent passes into kernels that have its index as one more counter.

Each kernel of the body then does its part for all passes before the next begins, and what a pass
kept to itself becomes an array with an element or a row for each. Fusion has to remove those again.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.bounds import learn_nonnegative, limits, nonnegative
from tostatic.program.ir import Spec, define
from tostatic.program.types import INT, Array
from tostatic.program.values import (
    Affine,
    Operand,
    Value,
    array_type,
    dtype_of,
    is_array,
    values_in,
)
from ..expressions import NOWHERE, Expr, Load, LoopVar, Number, Reduction, Rewriter, apply
from ..ir import Block, Kernel, Mode, Write
from ..loop_info import LoopInfo

_MOST_KERNELS = 400  # In one body. The attempt takes as long as fusing them.


def widened(passes: LoopInfo) -> Block | None:
    """Steps to stand for a loop whose kernels have one write each; None if there are none."""
    modes = {write.mode for kernel in passes.kernels for write in kernel.writes}
    if (
        passes.actions
        or len(passes.kernels) > _MOST_KERNELS
        or limits(passes.count)[1] < 2
        or not modes <= {Mode.STORE, Mode.DEFINE, Mode.REDUCE}
        or not all(_is_rectangular(kernel, passes) for kernel in passes.kernels)
        or not passes.are_independent
    ):
        return None
    widening = _Widening(passes)
    widening.block.steps += map(widening.kernel, passes.kernels)
    return widening.block


def _is_rectangular(kernel: Kernel, passes: LoopInfo) -> bool:
    """Whether it has the same loops in each pass, over arrays that can be told from the pass."""
    folds = [expr for expr in kernel.expressions if isinstance(expr, Reduction)]
    counters = [*kernel.counters, *(counter for fold in folds for counter in fold.counters)]
    arrays = {*(load.array for load in kernel.loads), *(write.target for write in kernel.stores)}
    return passes.is_fixed(*(counter.extent for counter in counters)) and all(
        passes.is_fixed(*(array.shape if array in passes.fresh else [array])) for array in arrays
    )


def gains(passes: LoopInfo, fused: Block) -> bool:
    """Whether the widened and fused steps will be quicker than the loop.

    Several kernels each stream their arrays, where a pass had its rows in the cache. That is only
    worth it if the passes were too short for vectors, or ran across the rows.
    """
    kernels = [step for step in fused.steps if isinstance(step, Kernel) and step.stores]
    if any(write.target in fused.fresh for kernel in kernels for write in kernel.stores):
        return False
    return len(kernels) == 1 or all(
        kernel.is_tiny or _runs_across_rows(kernel, passes.index)
        for kernel in passes.kernels
        if kernel.loads or kernel.stores
    )


def _runs_across_rows(kernel: Kernel, index: Value) -> bool:
    def rows() -> Iterator[Affine]:
        yield from (e.index[array_type(e.array).order[-1]] for e in kernel.loads if e.index)
        yield from (w.index[array_type(w.target).order[-1]] for w in kernel.stores if w.index)

    return any(index in values_in(position) for position in rows())


class _Widening(Rewriter):
    def __init__(self, passes: LoopInfo) -> None:
        super().__init__(change=self._per_pass, concerns=lambda expr: True)
        self.passes, self.block = passes, Block(NOWHERE)
        self.counter = LoopVar(self._extent())
        self.at = Affine.of(self.counter)
        self.expanded: dict[Operand, Value] = {}

    def _extent(self) -> Affine:
        count = self.passes.count.resolved()
        if nonnegative(count):
            return count
        extent = Affine.of(Value(INT, NOWHERE))
        learn_nonnegative(extent)
        value = apply("maximum", INT.dtype, Number(count), Number(Affine(0)))
        write = Write(Mode.DEFINE, extent.terms[0][0], (), value)
        self.block.steps.append(Kernel((), (write,), (self.passes.loop.node.at,)))
        return extent

    def kernel(self, kernel: Kernel) -> Kernel:
        (write,) = kernel.writes
        if not is_array(write.target) and self.passes.is_fixed(write.target):
            return kernel
        value, counters = write.value, kernel.counters
        if write.mode is Mode.REDUCE:
            assert write.function is not None and write.other is not None
            value, counters = Reduction(write.function, counters, value, write.other), ()
        value, target, index = self(value), write.target, tuple(map(self.size, write.index))
        if not is_array(target) or target in self.passes.fresh:
            target, index = self._expanded(target), (self.at, *index)
        at = (self.passes.loop.node.at, *kernel.at)
        stores = (Write(Mode.STORE, target, index, value),)
        return replace(kernel, counters=(self.counter, *counters), writes=stores, at=at)

    def _expanded(self, own: Operand) -> Value:
        if own not in self.expanded:
            axes = array_type(own).order if is_array(own) else ()
            kind = Array(dtype_of(own), (0, *(axis + 1 for axis in axes)))
            (array,) = define([Spec(kind, (self.counter.extent, *own.shape))], NOWHERE)
            self.block.fresh.add(array)
            self.expanded[own] = array
        return self.expanded[own]

    def _per_pass(self, expr: Expr) -> Expr:
        if isinstance(expr, Load) and expr.array in self.passes.fresh:
            return Load(self._expanded(expr.array), (self.at, *expr.index))
        if isinstance(expr, Number) and expr.operand in self.expanded:
            return Load(self.expanded[expr.operand], (self.at,))
        return expr

    def size(self, size: Affine) -> Affine:
        size = super().size(size)
        own = [value for value in values_in(size) if value in self.expanded]
        loaded = {value: Load(self.expanded[value], (self.at,)).as_index for value in own}
        return size.substitute({self.passes.index: self.at, **loaded})
