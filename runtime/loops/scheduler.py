"""The scheduler: it lowers a program to kernels, and runs the loop transformations in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tostatic.program.cached import Memo
from tostatic.program.ops import Loop
from tostatic.program.program import Program
from .dependence import DependenceGraph
from .expressions import NOWHERE
from .ir import Action, Block, Kernel, Step
from .loop_info import LoopInfo
from .lowering import LoopVars, lower
from .program import LoopProgram
from .schedules.kernel import schedule_kernel
from .transforms.absorb import absorb_loop, is_profitable
from .transforms.accumulate import as_sums, with_inner_sums
from .transforms.arrange import arrange_loops
from .transforms.dead_stores import drop_dead_stores
from .transforms.divisions import predict_divisions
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
from .transforms.split import split_at_pivot
from .transforms.sweeps import form_sweeps
from .transforms.temporaries import insert_temporaries
from .transforms.triangles import absorb_triangles
from .transforms.versions import copy_of, find_test, versions

# Transforms of the whole tree, in order.
FOR_CPU: Sequence[Callable[[LoopProgram], None]] = (
    absorb_triangles,
    look_right,
    replace_scalars,
    fuse_reductions,
    parallelise,
    run_in_lanes,
    predict_divisions,
    block_rows,
    form_sweeps,
)


def schedule(program: Program) -> LoopProgram:
    """Decide how a program runs on a CPU. The program itself is left as it is."""
    loops = fuse(program, for_cpu=True)
    for transform in FOR_CPU:
        transform(loops)
    return loops


def fuse(program: Program, for_cpu: bool = False) -> LoopProgram:
    """The part that suits any target. A GPU maps the fused kernels to its threads by itself.

    With `for_cpu`, further loops become kernels: as sums, by splitting, or as unchecked copies.
    """
    graph, loop_vars = DependenceGraph(program), LoopVars()
    entry, body = lower(program.entry, loop_vars), lower(program.body, loop_vars)
    fusion = _Fusion(graph, loop_vars, for_cpu)
    fusion.inline(body)
    fusion.fuse(body)
    return LoopProgram(program, graph, entry, body, Memo(schedule_kernel))


class _Fusion:
    """Fusion in two halves: producers into their consumers, and then kernels side by side.

    Between them a user's loop may be absorbed, which makes it one more loop of each of its kernels.
    """

    def __init__(self, graph: DependenceGraph, loop_vars: LoopVars, for_cpu: bool) -> None:
        self.graph, self.loop_vars, self.for_cpu = graph, loop_vars, for_cpu

    def inline(self, block: Block) -> None:
        """The first half, after which each kernel still has one write. Inner blocks get both."""
        steps, block.steps = block.steps, []
        for step in steps:
            if isinstance(step, Action):
                if not block.is_cold and (versioned := self._versioned(step)):
                    block.steps += versioned
                    continue
                for inner in step.blocks:
                    self.inline(inner)
                if absorbed := self._absorbed(step) or self._summed(step) or self._split(step):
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
        flat = with_inner_sums(action, self.graph) if self.for_cpu else None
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
        if not (self.for_cpu and isinstance(action.node.op, Loop)) or action.blocks[0].is_scalar:
            return None
        sums = as_sums(action, self.graph) or []
        totals = [step for step in sums if isinstance(step, Kernel) and step.reductions]
        return Block(NOWHERE, sums) if totals and not any(k.is_tiny for k in totals) else None

    def _split(self, action: Action) -> Block | None:
        """A loop with a pivot, if its halves are absorbed."""
        is_loop = self.for_cpu and isinstance(action.node.op, Loop)
        halves = split_at_pivot(action, self.graph) if is_loop else None
        if halves is None:
            return None
        (body,) = halves.blocks
        self.inline(body)
        self.fuse(body)
        return None if _loops_in(body) else Block(NOWHERE, [halves])

    def _versioned(self, action: Action) -> list[Step] | None:
        """A nest with checks beside a copy without, if more loops of that one are absorbed."""
        is_loop = self.for_cpu and isinstance(action.node.op, Loop)
        test = find_test(action, self.graph) if is_loop else None
        if test is None:
            return None
        unchecked, checked = copy_of(action, with_checks=False), copy_of(action, with_checks=True)
        for block in (unchecked, checked):
            self.inline(block)
            self.fuse(block)
        gains = _loops_in(unchecked) < _loops_in(checked)
        return versions(test, unchecked, checked) if gains else None


def _loops_in(block: Block) -> int:
    return sum(isinstance(s, Action) and isinstance(s.node.op, Loop) for s in block.walk())


def _has_array_work(block: Block) -> bool:
    return bool(block.fresh) or any(isinstance(s, Kernel) and s.loop_vars for s in block.steps)
