"""Dead-store elimination: a backward liveness scan drops the writes that have no reader left."""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ir import Operand
from tostatic.program.values import is_array
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..expressions import replacing_loads, zero
from ..ir import Action, Block, Kernel, Step


def drop_dead_stores(block: Block, graph: DependenceGraph) -> None:
    _drop_uninitialised_loads(block, graph)
    captured = [graph.of(step).uses for step in block.steps if isinstance(step, Action)]
    private = block.fresh.difference(*captured)
    needed: set[Operand] = set(graph.live_out(block))
    kept: list[Step] = []

    def is_live(target: Operand) -> bool:
        return target in needed or (is_array(target) and target not in private)

    for step in reversed(block.steps):
        if isinstance(step, Kernel):
            writes = tuple(write for write in step.writes if is_live(base_of(write.target)))
            if not writes:
                continue
            step = step if len(writes) == len(step.writes) else replace(step, writes=writes)
            needed -= {write.target for write in step.stores if step.covers(write)}
            needed.update(map(base_of, step.arrays))
            needed.update(value for value in graph.of(step).uses if not is_array(value))
        else:
            needed.update(graph.of(step).uses)
        kept.append(step)
    block.steps = kept[::-1]


def _drop_uninitialised_loads(block: Block, graph: DependenceGraph) -> None:
    """A masked write keeps the other elements, which in a new array may as well be zero."""
    untouched = set(block.fresh)
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel) and not untouched.isdisjoint(step.arrays):
            as_zeros = replacing_loads(untouched, lambda load: zero(load.dtype))
            block.steps[position] = step.rewritten(as_zeros)
        untouched.difference_update(graph.of(step).uses)
