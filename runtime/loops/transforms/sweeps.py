"""Fusion with shifts, rolling buffers and time tiling: kernels become the stages of a sweep.

A stage is queued rather than run. When the queue is drained its stages run strip by strip, each a
few rows behind those that it depends on (`csrc/bands.c`). Only then are the shifts worked out, from
each stage's offsets and the addresses of its arrays, so buffers may be swapped between time steps.

Other steps may lie between the stages if they leave those arrays alone. A check may too: the queue
is drained before its error is raised.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tostatic.program.ir import Operand, Value
from tostatic.program.ops import If, Loop
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..ir import Action, Block, Kernel, Mode, Stage, Step, Sweep
from ..program import LoopProgram
from ..schedules.kernel import settled_totals
from ..schedules.threads import serial_because
from ..stages import moves_references, row_axes, stage_of
from .forward_elements import forward_elements

MAX_ACCESSES = 48  # `TS_MAX_ACCESSES`
_MAX_EXPRESSIONS = 2000  # A stage's arguments must fit in the queue.
_MAX_STAGES = 64


def form_sweeps(loops: LoopProgram) -> None:
    _visit(loops.body, loops.graph, is_loop=False)


def _visit(block: Block, graph: DependenceGraph, is_loop: bool) -> None:
    for step in block.steps:
        if isinstance(step, Action) and not step.parallel:  # Its threads have no queue.
            for inner in step.blocks:
                _visit(inner, graph, isinstance(step.node.op, Loop))
    large = [s for s in block.steps if isinstance(s, Kernel) and not s.is_tiny and _may_be_cut(s)]
    if len(large) < (1 if is_loop else 2):
        return
    axes = row_axes(large)
    steps = forward_elements(block, graph, graph.roots(w.target for k in large for w in k.stores))
    candidates = (step for step in steps if isinstance(step, Kernel) and _may_be_cut(step))
    stages = {kernel: stage for kernel in candidates if (stage := _stage(kernel, axes))}
    trial = replace(block, steps=steps)
    if is_loop and (sweep := _whole_loop(trial, stages, graph)):
        block.steps, block.sweeps = steps, [sweep]
    elif sweeps := _runs(trial, stages, graph):
        block.steps, block.sweeps = steps, sweeps


def _may_be_cut(kernel: Kernel) -> bool:
    """Whether any range of the outermost loop may run by itself, and no result depends on that."""
    return (
        all(w.mode in (Mode.STORE, Mode.REDUCE) and not w.finds_position for w in kernel.writes)
        and not kernel.reductions
        and len(kernel.expressions) <= _MAX_EXPRESSIONS
        and (not _totals(kernel) or not (serial_because(kernel) or settled_totals(kernel)))
    )


def _totals(kernel: Kernel) -> set[Operand]:
    return {write.target for write in kernel.writes if write.mode is Mode.REDUCE}


def _stage(kernel: Kernel, axes: Mapping[Operand, int]) -> Stage | None:
    stage = stage_of(kernel, axes)
    return stage if stage and len(stage.accesses) <= MAX_ACCESSES else None


class _Run:
    """Consecutive steps that can be one sweep."""

    def __init__(
        self, block: Block, stages: Mapping[Kernel, Stage], graph: DependenceGraph
    ) -> None:
        self.block, self.candidates, self.graph = block, stages, graph
        self.steps: list[Step] = []
        self.stages: dict[Kernel, Stage] = {}
        self.others: list[Step] = []  # They run at once, ahead of any stage that is still queued.
        self.totals: set[Operand] = set()  # They have no value until the queue is drained.

    def add(self, step: Step) -> bool:
        if not self.totals.isdisjoint(self.graph.of(step).uses):
            return False
        if isinstance(step, Kernel) and step in self.candidates and self._add_stage(step):
            self.totals |= _totals(step)
        elif _is_branch(step):
            if self.totals and _has_loop(step):  # A loop may move to another tier's frame.
                return False
        elif _has_loop(step) or any(self._conflict(step, stage) for stage in self.stages):
            return False
        else:
            self.others.append(step)
        self.steps.append(step)
        return True

    def _add_stage(self, kernel: Kernel) -> bool:
        stages = {**self.stages, kernel: self.candidates[kernel]}
        irregular = self.graph.roots(a for stage in stages.values() for a in stage.irregular)
        if len(stages) > _MAX_STAGES or not irregular.isdisjoint(self._tracked(stages)):
            return False
        if any(self._conflict(other, kernel) for other in self.others):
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

    def _conflict(self, step: Step, stage: Kernel) -> bool:
        if moves_references(step):
            return False
        own, its = self.graph.of(step), self.graph.of(stage)
        return not (
            its.writes.isdisjoint(own.reads)
            and own.writes.isdisjoint(its.reads)
            and own.writes.isdisjoint(its.writes)
        )

    def _needs_drain(self, block: Block) -> bool:
        """Whether the arm of a branch must wait for the stages."""
        return not block.is_scalar or any(
            self._conflict(step, stage) for step in block.steps for stage in self.stages
        )

    def sweep(self, spans_iterations: bool) -> Sweep:
        tracked, graph = self._tracked(self.stages), self.graph
        stages = {}
        for kernel, stage in self.stages.items():
            described = tuple(a for a in stage.accesses if graph.roots([a.array]) & tracked)
            stages[kernel] = replace(stage, accesses=described)
        branches = [step for step in self.steps if isinstance(step, Action)]
        waiting = [arm for step in branches for arm in step.blocks if self._needs_drain(arm)]
        return Sweep(stages, self._rolling(stages), tuple(waiting), spans_iterations)

    def _rolling(self, stages: Mapping[Kernel, Stage]) -> frozenset[Value]:
        """The temporaries that only these stages use, and only at constant offsets."""
        graph, block = self.graph, self.block
        accesses = [access for stage in stages.values() for access in stage.accesses]
        elsewhere = [graph.of(step).uses for step in block.steps if step not in stages]
        arrays = [array for kernel in stages for array, _ in kernel.accesses]
        viewed = (base_of(array) for array in arrays if base_of(array) is not array)
        far = (a.array for a in accesses if a.leading or not a.offsets or a.offsets[0].terms)
        used = block.fresh.intersection(access.array for access in accesses)
        return frozenset(used.difference(graph.live_out(block), *elsewhere, viewed, far))

    def moving(self) -> list[Kernel]:
        return [k for k, stage in self.stages.items() if stage.position is None and not k.is_tiny]


def _is_branch(step: Step) -> bool:
    return isinstance(step, Action) and isinstance(step.node.op, If)


def _has_loop(step: Step) -> bool:
    if isinstance(step, Kernel):
        return False
    inner = (each for block in step.blocks for each in block.steps)
    return isinstance(step.node.op, Loop) or any(map(_has_loop, inner))


def _whole_loop(
    body: Block, stages: Mapping[Kernel, Stage], graph: DependenceGraph
) -> Sweep | None:
    """One sweep for all of a loop's iterations, if no step has to wait for a stage."""
    run = _Run(body, stages, graph)
    if all(map(run.add, body.steps)) and run.moving() and not run.totals:
        return run.sweep(spans_iterations=True)
    return None


def _runs(block: Block, stages: Mapping[Kernel, Stage], graph: DependenceGraph) -> list[Sweep]:
    runs: list[_Run] = []
    is_open = False
    for step in block.steps:
        is_open = is_open and runs[-1].add(step)
        if not is_open and step in stages:
            runs.append(_Run(block, stages, graph))
            is_open = runs[-1].add(step) and bool(runs[-1].stages)
    return [run.sweep(spans_iterations=False) for run in runs if _share(run.moving(), graph)]


def _share(kernels: Sequence[Kernel], graph: DependenceGraph) -> bool:
    """Whether one of the kernels uses what an earlier one has brought into the cache."""
    seen: set[Value] = set()
    for kernel in kernels:
        touched: Iterable[Value] = graph.of(kernel).reads | graph.of(kernel).writes
        if not seen.isdisjoint(touched):
            return True
        seen.update(touched)
    return False
