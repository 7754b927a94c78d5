"""Partial inlining: a loop of the program runs the short version of a light reduction itself.

For a few terms, the call and the combining of partial results take as long as the work.
"""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ops import Loop
from ..ir import Action, Kernel
from ..program import LoopProgram
from ..schedules.reductions import FEW, compensate
from ..schedules.tree import Accumulate, Body, Compensated, For, InCaller, InLanes, Strips, Versions


def inline_short_versions(loops: LoopProgram) -> None:
    """Only kernels that run in every iteration are worth a longer entry function."""
    actions = (step for step in loops.body.walk() if isinstance(step, Action))
    for body in (action.blocks[0] for action in actions if isinstance(action.node.op, Loop)):
        for step in body.steps:
            if isinstance(step, Kernel) and not (step.reductions or body.sweep_of(step)):
                schedule = loops.schedules[step]
                if found := _split(schedule.body):
                    loops.schedules[step] = replace(schedule, body=(found,))


def _split(body: Body) -> InCaller | None:
    match body:
        case (Compensated(sums, inner, None),) if found := _split(inner):
            return replace(found, called=compensate(sums, found.called))
        case (Versions(_, (For(loop, point, False), *_), otherwise, None),):
            return InCaller(loop, FEW - 1, point, otherwise)
        case (Strips(_, _, (InLanes(loop, terms, lanes, True), _)),):
            return InCaller(loop, lanes - 1, (Accumulate(terms),), body)
    return None
