"""Fusion with shifts, rolling buffers and time tiling: kernels become the stages of a sweep.

A stage is queued rather than run. When the queue is drained its stages run strip by strip, each a
few rows behind those that it depends on (`csrc/bands.c`). Only then are the shifts worked out, from
each stage's offsets and the addresses of its arrays, so buffers may be swapped between time steps.

Other steps may lie between the stages if they leave those arrays alone. A check may too: the queue
is drained before its error is raised.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from tostatic.program.ir import Affine, Operand, Value
from tostatic.program.ops import If, Loop
from tostatic.program.overlap import greatest, least
from tostatic.program.views import base_of, nearly_covers
from ..dependence import DependenceGraph
from ..expressions import extents_in
from ..ir import TINY, Action, Block, Kernel, Mode, Stage, Step, Sweep
from ..program import LoopProgram
from ..schedules.kernel import settled_totals
from ..schedules.threads import serial_because
from ..schedules.tiles import transposed_load
from ..stages import must_wait, row_axes, stage_of
from .forward_elements import forward_elements

_MAX_ACCESSES = 48  # `TS_MAX_ACCESSES`
_MAX_EXPRESSIONS = 2000  # A stage's arguments must fit in the queue.
_MAX_STAGES = 64


def form_sweeps(loops: LoopProgram) -> None:
    _visit(loops.body, loops.graph, is_loop=False)


def _visit(block: Block, graph: DependenceGraph, is_loop: bool) -> None:
    if is_loop and (sweep := _span_loop(block, graph)):
        for arm in sweep.waiting:
            _visit(arm, graph, is_loop=False)
        return
    _form_runs(block, graph)
    for step in block.steps:
        if isinstance(step, Action) and not step.parallel:  # Its threads have no queue.
            for inner in step.blocks:
                _visit(inner, graph, _is_loop(step))


def _is_loop(step: Step) -> bool:
    return isinstance(step, Action) and isinstance(step.node.op, Loop)


def _arms(block: Block) -> list[Block]:
    branches = (s for s in block.steps if isinstance(s, Action) and isinstance(s.node.op, If))
    return [arm for branch in branches for arm in branch.blocks]


def _with_arms(block: Block) -> list[Block]:
    return [block, *(each for arm in _arms(block) for each in _with_arms(arm))]


class _Candidates:
    """The kernels of some blocks that could be stages, once single elements are forwarded."""

    def __init__(self, blocks: Sequence[Block], graph: DependenceGraph, fewest: int) -> None:
        kernels = (step for block in blocks for step in block.steps if isinstance(step, Kernel))
        large = [kernel for kernel in kernels if not kernel.is_tiny and _suits_strips(kernel)]
        self.steps: dict[Block, list[Step]] = {}
        self.stages: dict[Step, Stage] = {}
        if len(large) < fewest:
            return
        lazy = {kernel for kernel in large if _clears_unused_pages(kernel, large)}
        axes, written = row_axes(large), graph.roots(w.target for k in large for w in k.stores)
        for block in blocks:
            self.steps[block] = forward_elements(block, graph, written)
            for step in self.steps[block]:
                stage = isinstance(step, Kernel) and _suits_strips(step) and stage_of(step, axes)
                if stage and step not in lazy and len(stage.accesses) <= _MAX_ACCESSES:
                    self.stages[step] = stage


def _form_runs(block: Block, graph: DependenceGraph) -> None:
    """Make a sweep of each longest run of steps whose stages have an array in common."""
    candidates = _Candidates([block], graph, fewest=2)
    runs: list[_Run] = []
    is_open = False
    for step in candidates.steps.get(block, ()):
        is_open = is_open and runs[-1].add(step)
        if not is_open and step in candidates.stages:
            runs.append(_Run(candidates.stages, graph))
            is_open = runs[-1].add(step) and bool(runs[-1].stages)
    if runs := [run for run in runs if _share(run.moving(), graph)]:
        block.steps = candidates.steps[block]
        block.sweeps = [run.sweep([block], run.arms_that_wait(), False) for run in runs]


def _span_loop(body: Block, graph: DependenceGraph) -> Sweep | None:
    """Make one sweep of all a loop's iterations, if only some branches must wait for its stages."""
    if any(map(_is_loop, body.steps)):
        return None
    candidates = _Candidates(_with_arms(body), graph, fewest=1)
    run, spanned, waiting = _Run(candidates.stages, graph), [], []
    pending = [body] if candidates.stages else []
    for block in pending:
        longer = copy(run)
        if all(map(longer.add, candidates.steps[block])) and not longer.totals:
            run = longer
            spanned.append(block)
            pending += _arms(block)
        else:
            waiting.append(block)
    if not run.moving():
        return None
    for block in spanned:
        block.steps = candidates.steps[block]
    sweep = run.sweep(spanned, waiting, True)
    for block in spanned:
        block.sweeps = [sweep]
    return sweep


def _suits_strips(kernel: Kernel) -> bool:
    """A strip of a transpose would use only a part of each cache line that it loads."""
    is_nest = len(kernel.loop_vars) > 1
    return _may_be_cut(kernel) and not (is_nest and transposed_load(kernel, *kernel.loop_vars[-2:]))


def _clears_unused_pages(kernel: Kernel, others: Sequence[Kernel]) -> bool:
    """Zeros that no other kernel goes over cost nothing until they are used, unless queued."""
    if (array := kernel.clears) is None:
        return False

    def spanned(index: Affine, length: Affine) -> Affine:
        if length.known is not None and length.known <= TINY:  # The axis may have been unrolled.
            return length
        return greatest(index, extents_in(index)) - least(index, extents_in(index)) + 1

    accesses = (access for other in others if other is not kernel for access in other.accesses)
    boxes = (tuple(map(spanned, index, array.shape)) for each, index in accesses if each is array)
    return not any(nearly_covers(box, array.shape) for box in boxes)


def _may_be_cut(kernel: Kernel) -> bool:
    """Whether any range of the outermost loop may run by itself, and no result depends on that."""
    return (
        all(w.mode in (Mode.STORE, Mode.REDUCE) and not w.finds_position for w in kernel.writes)
        and not kernel.reductions
        and not any(write.other and write.other.arrays for write in kernel.writes)
        and len(kernel.expressions) <= _MAX_EXPRESSIONS
        and (not _totals(kernel) or not (serial_because(kernel) or settled_totals(kernel)))
    )


def _totals(kernel: Kernel) -> set[Operand]:
    return {write.target for write in kernel.writes if write.mode is Mode.REDUCE}


class _Run:
    """Steps that can be one sweep. Adding a step changes no copy of the run."""

    def __init__(self, candidates: Mapping[Step, Stage], graph: DependenceGraph) -> None:
        self.candidates, self.graph = candidates, graph
        self.stages: Mapping[Kernel, Stage] = {}
        self.others: tuple[Step, ...] = ()  # They run at once, ahead of any stage that is queued.
        self.branches: tuple[Action, ...] = ()
        self.totals: frozenset[Operand] = frozenset()  # They have no value before the drain.

    def add(self, step: Step) -> bool:
        if not self.totals.isdisjoint(self.graph.of(step).uses):
            return False
        if isinstance(step, Kernel) and step in self.candidates and self._add_stage(step):
            self.totals |= _totals(step)
        elif isinstance(step, Action) and isinstance(step.node.op, If):
            if self.totals:  # A loop in it could move the partial totals to another tier's frame.
                return False
            self.branches += (step,)
        elif _is_loop(step) or any(must_wait(step, stage, self.graph) for stage in self.stages):
            return False
        else:
            self.others += (step,)
        return True

    def _add_stage(self, kernel: Kernel) -> bool:
        stages = {**self.stages, kernel: self.candidates[kernel]}
        irregular = self.graph.roots(a for stage in stages.values() for a in stage.irregular)
        if len(stages) > _MAX_STAGES or not irregular.isdisjoint(self._tracked(stages)):
            return False
        if any(must_wait(other, kernel, self.graph) for other in self.others):
            return False
        self.stages = stages
        return True

    def _tracked(self, stages: Mapping[Kernel, Stage]) -> frozenset[Value]:
        """The roots that the stages write, and those of whatever may share a buffer with them."""
        graph = self.graph
        arrays = {access.array for stage in stages.values() for access in stage.accesses}
        tracked = frozenset[Value]().union(*(graph.of(kernel).writes for kernel in stages))
        while found := {a for a in arrays if not tracked.isdisjoint(graph.roots([a]))}:
            tracked, arrays = tracked | graph.roots(found), arrays - found
        return tracked

    def moving(self) -> list[Kernel]:
        return [kernel for kernel, stage in self.stages.items() if stage.step]

    def arms_that_wait(self) -> list[Block]:
        def waits(arm: Block) -> bool:
            pairs = itertools.product(arm.steps, self.stages)
            return not arm.is_scalar or any(must_wait(*pair, self.graph) for pair in pairs)

        return [arm for branch in self.branches for arm in branch.blocks if waits(arm)]

    def sweep(self, blocks: Sequence[Block], waiting: Sequence[Block], spans: bool) -> Sweep:
        tracked, graph = self._tracked(self.stages), self.graph
        stages = {}
        for kernel, stage in self.stages.items():
            described = tuple(a for a in stage.accesses if graph.roots([a.array]) & tracked)
            stages[kernel] = replace(stage, accesses=described)
        rolling = frozenset[Value]().union(*(_rolling(block, stages, graph) for block in blocks))
        return Sweep(stages, rolling, tuple(waiting), spans)


def _rolling(block: Block, stages: Mapping[Kernel, Stage], graph: DependenceGraph) -> set[Value]:
    """The block's temporaries that only these stages use, and only at constant offsets."""
    accesses = [access for stage in stages.values() for access in stage.accesses]
    elsewhere = [graph.of(step).uses for step in block.steps if step not in stages]
    arrays = [array for kernel in stages for array, _ in kernel.accesses]
    viewed = (base_of(array) for array in arrays if base_of(array) is not array)
    far = (a.array for a in accesses if a.leading or not a.offsets or a.offsets[0].terms)
    used = block.fresh.intersection(access.array for access in accesses)
    return used.difference(graph.live_out(block), *elsewhere, viewed, far)


def _share(kernels: Sequence[Kernel], graph: DependenceGraph) -> bool:
    """Whether one of the kernels uses what an earlier one has brought into the cache."""
    seen: set[Value] = set()
    for kernel in kernels:
        touched = graph.of(kernel).reads | graph.of(kernel).writes
        if not seen.isdisjoint(touched):
            return True
        seen.update(touched)
    return False
