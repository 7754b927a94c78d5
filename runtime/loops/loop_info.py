"""What the passes of one loop consist of, and whether they may run in any order."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from tostatic.program.ops import Check, If, Latest, Loop, Reshape
from tostatic.program.overlap import differ_across_iterations
from tostatic.program.values import TRUE, Operand, Shape, Value, as_affine, is_array
from .dependence import DependenceGraph
from .expressions import computed_in, extents_in
from .ir import Action, Kernel, Step, Write


def _steps(action: Action) -> Iterator[Step]:
    for step in (step for block in action.blocks for step in block.steps):
        yield step
        if isinstance(step, Action):
            yield from _steps(step)


class LoopInfo:
    """Describes the loop as its steps are when this is made."""

    def __init__(self, loop: Action, order: DependenceGraph) -> None:
        self.loop, self.order, steps = loop, order, list(_steps(loop))
        (self.body,), self.count = loop.blocks, as_affine(loop.node.operands[0])
        self.index = self.body.region.params[0]
        self.kernels = [step for step in steps if isinstance(step, Kernel)]
        self.actions = [step for step in steps if isinstance(step, Action)]
        self.blocks = [self.body, *(block for action in self.actions for block in action.blocks)]
        self.fresh = {array for block in self.blocks for array in block.fresh}
        params = [param for block in self.blocks for param in block.region.params]
        self.own = self.fresh.union(
            params,
            (length for param in params for _, length in param.binds),
            *(order.of(step).defines for step in steps),
        )
        self.varying = set(self.own)
        for kernel in self.kernels:
            if not (kernel.counters or kernel.loads or kernel.stores) and self.is_same(kernel):
                self.varying -= order.of(kernel).defines

    def is_same(self, kernel: Kernel) -> bool:
        """Whether the kernel names nothing that changes from pass to pass."""
        return self.varying.isdisjoint(self.order.of(kernel).uses)

    @property
    def may_fail(self) -> bool:
        return any(isinstance(action.node.op, Check) for action in self.actions)

    def is_fixed(self, *operands: Operand) -> bool:
        """Whether the operands are the same in all passes."""
        return self.varying.isdisjoint(self.order.needs(operands))

    @cached_property
    def stores(self) -> list[Write]:
        """The writes to memory that is older than the pass."""
        writes = (write for kernel in self.kernels for write in kernel.stores)
        return [write for write in writes if not self._is_private(write.target)]

    def _is_private(self, array: Operand) -> bool:
        return array in self.fresh or self.own >= self.order.roots([array])

    @cached_property
    def are_independent(self) -> bool:
        """Whether nothing passes from one pass to another, in a variable or through memory."""
        if self.body.region.results != (TRUE,) or not all(map(self._is_plain, self.actions)):
            return False
        written = {(write.target, write.index) for write in self.stores}
        touched = written | {(e.array, e.index) for kernel in self.kernels for e in kernel.loads}
        return all(
            self.is_fixed(target) and self._keeps_apart(index, at)
            if array is target
            else not self.order.may_alias(array, target)
            for target, index in written
            for array, at in touched
        )

    def _is_plain(self, action: Action) -> bool:
        """Whether it needs no Python and no list, and reads nothing that passes write."""
        node = action.node
        if isinstance(node.op, Reshape):
            return not any(self.order.may_alias(node.operands[0], w.target) for w in self.stores)
        if isinstance(node.op, Check):
            return not any(map(is_array, node.operands))
        return isinstance(node.op, If | Loop | Latest)

    def _keeps_apart(self, first: Shape, second: Shape) -> bool:
        """Whether two accesses of one array never touch the same element in different passes."""
        axes = [(m, n) for m, n in zip(first, second) if not computed_in([m, n])]
        extents = extents_in(*first, *second) | {self.index: self.count}
        return any(
            differ_across_iterations(m, n, self.index, extents, self.varying) for m, n in axes
        )

    @cached_property
    def captured(self) -> list[Value]:
        """The older values that the passes use."""
        return sorted(self.order.of(self.loop).uses - self.own, key=lambda value: value.serial)
