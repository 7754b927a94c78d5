"""The loop IR: a program as fused kernels, with the steps between them. It knows no target."""

from __future__ import annotations

from collections.abc import Iterator

from tostatic.program.ir import Program
from tostatic.program.ops import Loop
from .dependence import DependenceGraph
from .ir import Action, Block, Kernel, Step
from .loop_info import LoopInfo
from .lowering import LoopVars, lower
from .transforms.absorb import gains, widened
from .transforms.arrange import arrange_loops
from .transforms.dead_stores import drop_unused
from .transforms.fuse import merge_kernels
from .transforms.inline import inline_temporaries
from .transforms.piecewise import join_pieces
from .transforms.temporaries import separate

__all__ = ["Action", "Block", "Kernel", "Plan", "Step"]


class LoopProgram:
    """How a program is run as loops. Making it leaves the program as it is."""

    def __init__(self, program: Program) -> None:
        self.program, self.order = program, DependenceGraph(program)
        self._counters = LoopVars()
        self.entry = lower(program.entry, self._counters)
        self.body = lower(program.body, self._counters)
        self._inline(self.body)
        self._merge(self.body)

    def _inline(self, block: Block) -> None:
        """The first half of fusion, after which each kernel still has one write."""
        steps, block.steps = block.steps, []
        for step in steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    self._inline(inner)
                if wide := self._widened(step):
                    block.steps += wide.steps
                    block.fresh |= wide.fresh
                    continue
                for inner in step.blocks:
                    self._merge(inner)
            block.steps.append(step)
        if _has_array_work(block):
            inline_temporaries(block, self.order)
            if join_pieces(block, self.order, self._counters):
                inline_temporaries(block, self.order)

    def _merge(self, block: Block) -> None:
        if _has_array_work(block):
            separate(block, self.order)
            arrange_loops(block, self._counters)
            merge_kernels(block, self.order)
            drop_unused(block, self.order)

    def _widened(self, action: Action) -> Block | None:
        if not isinstance(action.node.op, Loop) or action.node.results:
            return None
        passes = LoopInfo(action, self.order)
        wide = widened(passes)
        if wide is None:
            return None
        self._inline(wide)
        trial = Block(wide.region, [*wide.steps], {*wide.fresh})
        self._merge(trial)
        return wide if gains(passes, trial) else None

    def kernels(self, block: Block | None = None) -> Iterator[Kernel]:
        """The kernels that have loops, at every depth."""
        for step in (block or self.body).steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    yield from self.kernels(inner)
            elif step.counters:
                yield step


def _has_array_work(block: Block) -> bool:
    return bool(block.fresh) or any(isinstance(s, Kernel) and s.counters for s in block.steps)
