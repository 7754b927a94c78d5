"""Finds the arrays that a kernel is likely to meet in main memory, so that it can prefetch them.

They are those that a loop puts on a list or takes from one, as a gradient does with its tape. Each
iteration has other ones, while its remaining grids stay in the cache.
"""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ir import Operand
from tostatic.program.ops import ListAppend, ListGet, Loop
from ..ir import Action, Block, Kernel
from ..program import LoopProgram


def mark_cold_arrays(loops: LoopProgram) -> None:
    for step in loops.body.walk():
        if isinstance(step, Action) and isinstance(step.node.op, Loop) and not step.lanes:
            _mark_first_uses(step.blocks[0])


def _mark_first_uses(body: Block) -> None:
    nodes = [step.node for step in body.steps if isinstance(step, Action)]
    appended = (node.operands[1] for node in nodes if isinstance(node.op, ListAppend))
    cold: set[Operand] = {node.results[0] for node in nodes if isinstance(node.op, ListGet)}
    cold |= body.fresh.intersection(appended)
    for position, step in enumerate(body.steps):
        if isinstance(step, Kernel) and (met := cold.intersection(a for a, _ in step.accesses)):
            body.steps[position] = replace(step, cold=frozenset(met))
            cold -= met
