"""Analysis of one of the program's loops: what is invariant, and whether it carries dependences."""

from __future__ import annotations

from collections.abc import Iterator

from tostatic.program.cached import cached
from tostatic.program.ir import Operand, with_binds
from tostatic.program.ops import Check, If, Latest, Loop, Reshape
from tostatic.program.ops.control import Exit
from tostatic.program.values import TRUE, is_array
from .dependence import DependenceGraph
from .distances import Access, Dependence, Loops, accesses_of, dependences
from .ir import Action, Block, Kernel, Write


class LoopInfo:
    """Describes a loop as its steps are when this is made.

    `own` holds the values that the loop defines, and `varying` those that are not loop-invariant.
    """

    def __init__(self, action: Action, graph: DependenceGraph, may_exit: bool = False) -> None:
        """With `may_exit`, the caller can give an exit the arrays as they were in its iteration."""
        self._may_exit = may_exit
        self.action, self.graph = action, graph
        (self.body,), self.count = action.blocks, action.node.count
        self.index, steps = self.body.region.index, list(self.body.walk())
        self.kernels = [step for step in steps if isinstance(step, Kernel)]
        self.actions = [step for step in steps if isinstance(step, Action)]
        self.blocks = [self.body, *(block for action in self.actions for block in action.blocks)]
        self.fresh = {array for block in self.blocks for array in block.fresh}
        params = [param for block in self.blocks for param in block.region.params]
        self.own = self.fresh.union(with_binds(params), *(graph.of(s).defines for s in steps))
        self.varying = set(self.own)
        for kernel in self.kernels:
            footprint = graph.of(kernel)
            is_scalar = not (kernel.loop_vars or kernel.loads or kernel.stores)
            if is_scalar and self.varying.isdisjoint(footprint.uses):
                self.varying -= footprint.defines

    @property
    def may_fail(self) -> bool:
        return any(isinstance(action.node.op, Check) for action in self.actions)

    @property
    def has_exit(self) -> bool:
        return any(isinstance(action.node.op, Exit) for action in self.actions)

    def is_invariant(self, *operands: Operand) -> bool:
        """Whether the operands are the same in all iterations."""
        return self.varying.isdisjoint(self.graph.needs(operands))

    @cached
    def stores(self) -> list[Write]:
        """The writes to memory that is older than the iteration."""
        writes = (write for kernel in self.kernels for write in kernel.stores)
        return [write for write in writes if not self._is_private(write.target)]

    def _is_private(self, array: Operand) -> bool:
        return array in self.fresh or self.own >= self.graph.roots([array])

    @cached
    def accesses(self) -> list[Access]:
        """The loads and stores of memory that is older than the iteration, in their order."""
        found = _accesses_in(self.body, ((self.index, self.count),))
        return [access for access in found if not self._is_private(access.array)]

    def dependences(self, depth: int = 1) -> Iterator[Dependence]:
        """Each dependence once, with a store first, over this loop and `depth - 1` inside it."""
        distinct = {(a.array, a.index, a.loops, not a.write): a for a in self.accesses}.values()
        others = [access for access in distinct if not access.write]
        for store in (access for access in distinct if access.write):
            others.append(store)
            yield from dependences(self.graph, [store], others, depth, self.varying)

    @cached
    def is_independent(self) -> bool:
        """Whether the loop carries no dependence, either in a variable or through memory."""
        if self.body.region.results != (TRUE,) or not all(map(self._is_plain, self.actions)):
            return False
        return not any(each.is_carried_by(0) for each in self.dependences())

    def _is_plain(self, action: Action) -> bool:
        """Whether the action needs no Python and no list, and reads nothing the loop writes."""
        node = action.node
        if isinstance(node.op, Reshape):
            return not any(self.graph.may_alias(node.operands[0], w.target) for w in self.stores)
        if isinstance(node.op, Check):
            is_allowed = self._may_exit and isinstance(node.op, Exit)
            return is_allowed or not any(map(is_array, node.operands))
        return isinstance(node.op, If | Loop | Latest)


def _accesses_in(block: Block, around: Loops) -> Iterator[Access]:
    for step in block.steps:
        if isinstance(step, Kernel):
            yield from accesses_of(step, around)
        elif isinstance(step.node.op, Loop):
            own = step.node.body.index, step.node.count
            yield from _accesses_in(step.blocks[0], (*around, own))
        else:
            for inner in step.blocks:
                yield from _accesses_in(inner, around)
