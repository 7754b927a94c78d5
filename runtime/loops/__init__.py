"""The loop IR: a program as fused kernels, with the steps between them. It knows no target."""

from __future__ import annotations

from collections.abc import Iterator

from ...program.ir import Program
from .inline import inline_temporaries
from .kernel import Action, Block, Kernel, Step
from .lowering import Counters, lower
from .merge import merge_kernels
from .nesting import arrange_loops
from .order import Order
from .overlap import separate
from .pieces import join_pieces
from .unused import drop_unused

__all__ = ["Action", "Block", "Kernel", "Plan", "Step"]


class Plan:
    """How a program is run as loops. Making it leaves the program as it is."""

    def __init__(self, program: Program) -> None:
        self.program, self.order = program, Order(program)
        self._counters = Counters()
        self.entry = lower(program.entry, self._counters)
        self.body = lower(program.body, self._counters)
        self._fuse(self.body)

    def _fuse(self, block: Block) -> None:
        for step in block.steps:
            for inner in step.blocks if isinstance(step, Action) else ():
                self._fuse(inner)
        if any(isinstance(step, Kernel) and step.counters for step in block.steps) or block.fresh:
            inline_temporaries(block, self.order)
            if join_pieces(block, self.order, self._counters):
                inline_temporaries(block, self.order)
            separate(block, self.order)
            arrange_loops(block, self._counters)
            merge_kernels(block, self.order)
            drop_unused(block, self.order)

    def kernels(self, block: Block | None = None) -> Iterator[Kernel]:
        """The kernels that have loops, at every depth."""
        for step in (block or self.body).steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    yield from self.kernels(inner)
            elif step.counters:
                yield step
