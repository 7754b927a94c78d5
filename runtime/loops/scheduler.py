"""The scheduler: it lowers a program to kernels, and runs the loop transformations in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tostatic.program.cached import Memo
from tostatic.program.ops import Loop
from tostatic.program.program import Program
from .dependence import DependenceGraph
from .expressions import NOWHERE
from .ir import Action, Block, Kernel
from .loop_info import LoopInfo
from .lowering import LoopVars, lower
from .program import LoopProgram
from .schedules.kernel import schedule_kernel
from .transforms.absorb import absorb_loop, is_profitable
from .transforms.accumulate import as_sums, with_inner_sums
from .transforms.arrange import arrange_loops
from .transforms.dead_stores import drop_dead_stores
from .transforms.fuse import fuse_kernels
from .transforms.inline import inline_temporaries
from .transforms.lanes import run_in_lanes
from .transforms.overwritten import drop_overwritten_stores
from .transforms.pack_gathers import pack_gathers
from .transforms.parallelise import parallelise
from .transforms.piecewise import join_piecewise_fills
from .transforms.right_looking import look_right
from .transforms.row_blocks import block_rows
from .transforms.scalar_replacement import replace_scalars
from .transforms.sibling_reductions import fuse_reductions
from .transforms.sweeps import form_sweeps
from .transforms.temporaries import insert_temporaries
from .transforms.triangles import absorb_triangles

# Transforms of the whole tree, in order.
FOR_CPU: Sequence[Callable[[LoopProgram], None]] = (
    absorb_triangles,
    look_right,
    replace_scalars,
    fuse_reductions,
    parallelise,
    run_in_lanes,
    block_rows,
    form_sweeps,
)


def schedule(program: Program) -> LoopProgram:
    """Decide how a program runs on a CPU. The program itself is left as it is."""
    loops = fuse(program, finds_sums=True)
    for transform in FOR_CPU:
        transform(loops)
    return loops


def fuse(program: Program, finds_sums: bool = False) -> LoopProgram:
    """The part that suits any target. A GPU maps the fused kernels to its threads by itself.

    With `finds_sums`, loops that only add to totals become sums inside kernels.
    """
    graph, loop_vars = DependenceGraph(program), LoopVars()
    entry, body = lower(program.entry, loop_vars), lower(program.body, loop_vars)
    fusion = _Fusion(graph, loop_vars, finds_sums)
    fusion.inline(body)
    fusion.fuse(body)
    return LoopProgram(program, graph, entry, body, Memo(schedule_kernel))


class _Fusion:
    """Fusion in two halves: producers into their consumers, and then kernels side by side.

    Between them a user's loop may be absorbed, which makes it one more loop of each of its kernels.
    """

    def __init__(self, graph: DependenceGraph, loop_vars: LoopVars, finds_sums: bool) -> None:
        self.graph, self.loop_vars, self.finds_sums = graph, loop_vars, finds_sums

    def inline(self, block: Block) -> None:
        """The first half, after which each kernel still has one write. Inner blocks get both."""
        steps, block.steps = block.steps, []
        for step in steps:
            if isinstance(step, Action):
                for inner in step.blocks:
                    self.inline(inner)
                if absorbed := self._absorbed(step) or self._summed(step):
                    block.steps += absorbed.steps
                    block.fresh |= absorbed.fresh
                    continue
                for inner in step.blocks:
                    self.fuse(inner)
            block.steps.append(step)
        if _has_array_work(block):
            inline_temporaries(block, self.graph)
            if join_piecewise_fills(block, self.graph, self.loop_vars):
                inline_temporaries(block, self.graph)

    def fuse(self, block: Block) -> None:
        if _has_array_work(block):
            drop_overwritten_stores(block, self.graph)
            insert_temporaries(block, self.graph)
            arrange_loops(block, self.loop_vars)
            fuse_kernels(block, self.graph)
            pack_gathers(block, self.graph)
            drop_dead_stores(block, self.graph)

    def _absorbed(self, action: Action) -> Block | None:
        if not isinstance(action.node.op, Loop) or action.node.results:
            return None
        flat = with_inner_sums(action, self.graph) if self.finds_sums else None
        loop = LoopInfo(flat or action, self.graph)
        absorbed = absorb_loop(loop)
        if absorbed is None:
            return None
        self.inline(absorbed)
        trial = Block(absorbed.region, [*absorbed.steps], {*absorbed.fresh})  # Steps are shared.
        self.fuse(trial)
        return absorbed if is_profitable(loop, trial) else None

    def _summed(self, action: Action) -> Block | None:
        """A loop that adds to slices. One of scalars stays, unless a loop around it is absorbed."""
        if not (self.finds_sums and isinstance(action.node.op, Loop)) or action.blocks[0].is_scalar:
            return None
        sums = as_sums(action, self.graph) or []
        totals = [step for step in sums if isinstance(step, Kernel) and step.reductions]
        return Block(NOWHERE, sums) if totals and not any(k.is_tiny for k in totals) else None


def _has_array_work(block: Block) -> bool:
    return bool(block.fresh) or any(isinstance(s, Kernel) and s.loop_vars for s in block.steps)
