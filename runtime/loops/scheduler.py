"""The scheduler: it lowers a program to kernels, and runs the loop transformations in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tostatic.program.cached import Memo
from tostatic.program.ops import Loop
from tostatic.program.program import Program
from .dependence import DependenceGraph
from .expressions import NOWHERE
from .fusion.arrange import arrange_loops
from .fusion.dead_stores import drop_dead_stores, drop_unread_arrays
from .fusion.feed_scatters import feed_scatters
from .fusion.fuse import fuse_kernels
from .fusion.inline import inline_temporaries
from .fusion.overwritten import drop_overwritten_stores
from .fusion.pack_gathers import pack_gathers
from .fusion.piecewise import join_piecewise_fills
from .fusion.sibling_reductions import fuse_reductions
from .fusion.temporaries import insert_temporaries
from .ir import Action, Block, Kernel, Step
from .loop_info import LoopInfo
from .lowering import LoopVars, lower
from .nests.absorb import absorb_loop, is_profitable
from .nests.accumulate import as_sums, with_inner_sums
from .nests.parallelise import parallelise
from .nests.right_looking import look_right
from .nests.short_calls import inline_short_versions
from .nests.split import split_at_pivot
from .nests.triangles import absorb_triangles
from .nests.versions import copy_of, find_test, versions
from .program import LoopProgram
from .recurrences.divisions import predict_divisions
from .recurrences.lanes import run_in_lanes
from .recurrences.scalar_replacement import replace_scalars
from .schedules.kernel import schedule_kernel
from .tiling.cold_arrays import mark_cold_arrays
from .tiling.row_blocks import block_rows
from .tiling.sweeps import form_sweeps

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
    mark_cold_arrays,
    form_sweeps,
    inline_short_versions,
)


def schedule(program: Program) -> LoopProgram:
    """Decide how a program runs on a CPU. The program itself is left as it is."""
    loops = _CpuFusion(program).run()
    for transform in FOR_CPU:
        transform(loops)
    return loops


def fuse(program: Program) -> LoopProgram:
    """The part that suits any target. A GPU maps the fused kernels to its threads by itself."""
    return _Fusion(program).run()


class _Fusion:
    """Fusion in two halves: producers into their consumers, and then kernels side by side.

    Between them a user's loop may be absorbed, which makes it one more loop of each of its kernels.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.graph, self.loop_vars = program, DependenceGraph(program), LoopVars()

    def run(self) -> LoopProgram:
        entry, body = (
            lower(each, self.loop_vars) for each in (self.program.entry, self.program.body)
        )
        self.inline(body)
        self.fuse(body)
        drop_unread_arrays(body, self.graph)
        return LoopProgram(self.program, self.graph, entry, body, Memo(schedule_kernel))

    def inline(self, block: Block) -> None:
        """The first half, after which each kernel still has one write. Inner blocks get both."""
        steps, block.steps = block.steps, []
        for step in steps:
            if isinstance(step, Kernel):
                block.steps.append(step)
            else:
                self.place(step, block)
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

    def place(self, action: Action, block: Block) -> None:
        """Append an action to a block, as kernels if it is a loop that allows that."""
        for inner in action.blocks:
            self.inline(inner)
        if isinstance(action.node.op, Loop) and (kernels := self.as_kernels(action)):
            block.steps += kernels.steps
            block.fresh |= kernels.fresh
            return
        for inner in action.blocks:
            self.fuse(inner)
        block.steps.append(action)

    def as_kernels(self, action: Action) -> Block | None:
        if action.node.results:
            return None
        loop = LoopInfo(action, self.graph)
        absorbed = absorb_loop(loop)
        if absorbed is None:
            return None
        self.inline(absorbed)
        trial = Block(absorbed.region, [*absorbed.steps], {*absorbed.fresh})  # Steps are shared.
        self.fuse(trial)
        return absorbed if is_profitable(loop, trial) else None


class _CpuFusion(_Fusion):
    """On a CPU further loops become kernels: as sums, by splitting, or as unchecked copies."""

    def fuse(self, block: Block) -> None:
        super().fuse(block)
        if feed_scatters(block, self.graph, self.loop_vars):
            drop_dead_stores(block, self.graph)

    def place(self, action: Action, block: Block) -> None:
        is_hot_loop = isinstance(action.node.op, Loop) and not block.is_cold
        if is_hot_loop and (versioned := self._versioned(action)):
            block.steps += versioned
        else:
            super().place(action, block)

    def as_kernels(self, action: Action) -> Block | None:
        flat = None if action.node.results else with_inner_sums(action, self.graph)
        return super().as_kernels(flat or action) or self._summed(action) or self._split(action)

    def _summed(self, action: Action) -> Block | None:
        """A loop that adds to slices. One of scalars stays, unless a loop around it is absorbed."""
        if action.blocks[0].is_scalar:
            return None
        sums = as_sums(action, self.graph) or []
        totals = [step for step in sums if isinstance(step, Kernel) and step.reductions]
        return Block(NOWHERE, sums) if totals and not any(k.is_tiny for k in totals) else None

    def _split(self, action: Action) -> Block | None:
        """A loop with a pivot, if its halves are absorbed."""
        halves = split_at_pivot(action, self.graph)
        if halves is None:
            return None
        (body,) = halves.blocks
        self.inline(body)
        self.fuse(body)
        return None if _loops_in(body) else Block(NOWHERE, [halves])

    def _versioned(self, action: Action) -> list[Step] | None:
        """A nest with checks beside a copy without, if more loops of that one are absorbed."""
        test = find_test(action, self.graph)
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
