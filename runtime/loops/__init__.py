"""The loop IR: a program as fused kernels, with the steps between them. It knows no target."""

from __future__ import annotations

from collections.abc import Iterator

from tostatic.program.ir import Program
from tostatic.program.ops import Loop
from .dependence import DependenceGraph
from .ir import Action, Block, Kernel, Step
from .loop_info import LoopInfo
from .lowering import LoopVars, lower
from .transforms.absorb import absorb_loop, is_profitable
from .transforms.arrange import arrange_loops
from .transforms.dead_stores import drop_dead_stores
from .transforms.fuse import fuse_kernels
from .transforms.inline import inline_temporaries
from .transforms.piecewise import join_piecewise_fills
from .transforms.temporaries import insert_temporaries

__all__ = ["Action", "Block", "Kernel", "LoopProgram", "Step"]


class LoopProgram:
    """How a program is run as loops. Making it leaves the program as it is."""

    def __init__(self, program: Program) -> None:
        self.program, self.graph = program, DependenceGraph(program)
        self._loop_vars = LoopVars()
        self.entry = lower(program.entry, self._loop_vars)
        self.body = lower(program.body, self._loop_vars)
        self._inline(self.body)
        self._fuse(self.body)

    def _inline(self, block: Block) -> None:
        """The first half of fusion, after which each kernel still has one write."""
        steps, block.steps = block.steps, []
        for step in steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    self._inline(inner)
                if absorbed := self._absorbed(step):
                    block.steps += absorbed.steps
                    block.fresh |= absorbed.fresh
                    continue
                for inner in step.blocks:
                    self._fuse(inner)
            block.steps.append(step)
        if _has_array_work(block):
            inline_temporaries(block, self.graph)
            if join_piecewise_fills(block, self.graph, self._loop_vars):
                inline_temporaries(block, self.graph)

    def _fuse(self, block: Block) -> None:
        if _has_array_work(block):
            insert_temporaries(block, self.graph)
            arrange_loops(block, self._loop_vars)
            fuse_kernels(block, self.graph)
            drop_dead_stores(block, self.graph)

    def _absorbed(self, action: Action) -> Block | None:
        if not isinstance(action.node.op, Loop) or action.node.results:
            return None
        loop = LoopInfo(action, self.graph)
        absorbed = absorb_loop(loop)
        if absorbed is None:
            return None
        self._inline(absorbed)
        trial = Block(absorbed.region, [*absorbed.steps], {*absorbed.fresh})
        self._fuse(trial)
        return absorbed if is_profitable(loop, trial) else None

    def kernels(self, block: Block | None = None) -> Iterator[Kernel]:
        """The kernels that have loops, at every depth."""
        for step in (block or self.body).steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    yield from self.kernels(inner)
            elif step.loop_vars:
                yield step


def _has_array_work(block: Block) -> bool:
    return bool(block.fresh) or any(isinstance(s, Kernel) and s.loop_vars for s in block.steps)
