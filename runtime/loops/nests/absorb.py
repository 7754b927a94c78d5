"""Absorbs a parallel loop into its kernels, by loop distribution and scalar expansion.

The loop's index becomes one more loop variable of each kernel, which then does its part of every
iteration before the next kernel begins. What was private to an iteration is expanded to an array
with an element or a row for each. Fusion has to remove those arrays again.
"""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.bounds import limits
from tostatic.program.ir import Affine, Operand, Spec, Value, define, values_in
from tostatic.program.types import Array
from tostatic.program.values import array_type, dtype_of, is_array
from ..expressions import NOWHERE, Expr, ExprRewriter, Leaf, Load, Reduction
from ..ir import Block, Kernel, Mode, Write
from ..loop_info import LoopInfo
from ..schedules.blocks import find_tile
from ..substitution import loop_var_for

_MOST_KERNELS = 400  # A larger body is not tried, as the attempt takes as long as fusing it.


def absorb_loop(loop: LoopInfo) -> Block | None:
    """The steps that replace a loop whose kernels have one write each, or None if it must stay."""
    modes = {write.mode for kernel in loop.kernels for write in kernel.writes}
    if (
        loop.actions
        or len(loop.kernels) > _MOST_KERNELS
        or limits(loop.count)[1] < 2
        or not modes <= {Mode.STORE, Mode.DEFINE, Mode.REDUCE}
        or not all(_is_rectangular(kernel, loop) for kernel in loop.kernels)
        or not loop.is_independent
    ):
        return None
    absorber = _Absorber(loop)
    absorber.block.steps += map(absorber.kernel, loop.kernels)
    return absorber.block


def _is_rectangular(kernel: Kernel, loop: LoopInfo) -> bool:
    """Whether the kernel's extents and arrays are loop-invariant; of a private array, its shape."""
    inner = [var for reduction in kernel.reductions for var in reduction.loop_vars]
    return loop.is_invariant(*(var.extent for var in (*kernel.loop_vars, *inner))) and all(
        loop.is_invariant(*(array.shape if array in loop.fresh else [array]))
        for array, _ in kernel.accesses
    )


def is_profitable(loop: LoopInfo, fused: Block) -> bool:
    """Whether the absorbed and fused steps will be quicker than the loop.

    Several kernels each stream their arrays, where an iteration had its rows in the cache. That is
    only worth it if at most one was long enough for vectors, if they ran across the rows, or if
    sums can then be blocked. A temporary may be left only for scalars beside that one long kernel.
    """
    kernels = [step for step in fused.steps if isinstance(step, Kernel) and step.stores]
    long = [kernel for kernel in loop.kernels if kernel.accesses and not kernel.is_tiny]
    ranks = {len(w.index) for kernel in kernels for w in kernel.stores if w.target in fused.fresh}
    if ranks:
        return ranks == {1} and [bool(kernel.stores) for kernel in long] == [True]
    return (
        min(len(kernels), len(long)) <= 1
        or any(map(find_tile, kernels))
        or all(_runs_across_rows(kernel, loop.index) for kernel in long)
    )


def _runs_across_rows(kernel: Kernel, index: Value) -> bool:
    fastest = (at[array_type(array).order[-1]] for array, at in kernel.accesses if at)
    return any(index in values_in(position) for position in fastest)


class _Absorber(ExprRewriter):
    def __init__(self, loop: LoopInfo) -> None:
        super().__init__(change=self._per_iteration, concerns=lambda expr: True)
        self.loop, self.block = loop, Block(NOWHERE)
        self.var = loop_var_for(loop.count, self.block.steps, loop.action.node.at)
        self.at = Affine.of(self.var)
        self.expanded: dict[Operand, Value] = {}

    def kernel(self, kernel: Kernel) -> Kernel:
        (write,) = kernel.writes
        if not is_array(write.target) and self.loop.is_invariant(write.target):
            return kernel
        value, loop_vars = write.value, kernel.loop_vars
        if write.mode is Mode.REDUCE:
            assert write.function is not None and write.other is not None
            value, loop_vars = Reduction(write.function, loop_vars, value, write.other), ()
        value, target, index = self(value), write.target, tuple(map(self.size, write.index))
        if not is_array(target) or target in self.loop.fresh:
            target, index = self._expanded(target), (self.at, *index)
        at = (self.loop.action.node.at, *kernel.at)
        stores = (Write(Mode.STORE, target, index, value),)
        return replace(kernel, loop_vars=(self.var, *loop_vars), writes=stores, at=at)

    def _expanded(self, own: Operand) -> Value:
        if own not in self.expanded:
            axes = array_type(own).order if is_array(own) else ()
            type_ = Array(dtype_of(own), (0, *(axis + 1 for axis in axes)))
            (array,) = define([Spec(type_, (self.var.extent, *own.shape))], NOWHERE)
            self.block.fresh.add(array)
            self.expanded[own] = array
        return self.expanded[own]

    def _per_iteration(self, expr: Expr) -> Expr:
        if isinstance(expr, Load) and expr.array in self.loop.fresh:
            return Load(self._expanded(expr.array), (self.at, *expr.index))
        if isinstance(expr, Leaf) and expr.operand in self.expanded:
            return Load(self.expanded[expr.operand], (self.at,))
        return expr

    def size(self, size: Affine) -> Affine:
        size = super().size(size)
        own = [value for value in values_in(size) if value in self.expanded]
        loaded = {value: Load(self.expanded[value], (self.at,)).as_index for value in own}
        return size.substitute({self.loop.index: self.at, **loaded})
