"""Dead-store elimination: a backward liveness scan drops the writes that have no reader left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tostatic.program.ir import Operand
from tostatic.program.values import is_array
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..expressions import replacing_loads, zero
from ..ir import Action, Block, Kernel, Mode, Step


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


def drop_unread_arrays(block: Block, graph: DependenceGraph) -> None:
    """Drop the stores to each new array that nothing in the whole tree reads or passes on.

    That is the fate of a scratch array which is made before a loop, once the loop's body is fused.
    """
    blocks = [block, *(b for step in block.walk() if isinstance(step, Action) for b in step.blocks)]
    while unread := _only_stored(blocks, graph):
        for each in blocks:
            steps = [_without(unread, step) for step in each.steps]
            if any(new is not old for new, old in zip(steps, each.steps, strict=True)):
                each.steps = [step for step in steps if step]
                graph.forget()
                drop_dead_stores(each, graph)


def _only_stored(blocks: Sequence[Block], graph: DependenceGraph) -> set[Operand]:
    stored: set[Operand] = set()
    read: set[Operand] = set()
    for block in blocks:
        read |= graph.live_out(block)
        for step in block.steps:
            if isinstance(step, Action):
                read |= graph.needs(step.node.operands)
                continue
            read.update(map(base_of, step.arrays))
            for write in step.stores:
                (stored if write.mode is Mode.STORE else read).add(base_of(write.target))
    return stored.intersection(each for block in blocks for each in block.fresh) - read


def _without(arrays: set[Operand], step: Step) -> Step | None:
    if isinstance(step, Action):
        return step
    writes = tuple(write for write in step.writes if base_of(write.target) not in arrays)
    if len(writes) == len(step.writes):
        return step
    return replace(step, writes=writes) if writes else None


def _drop_uninitialised_loads(block: Block, graph: DependenceGraph) -> None:
    """A masked write keeps the other elements, which in a new array may as well be zero."""
    untouched = set(block.fresh)
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel) and not untouched.isdisjoint(step.arrays):
            as_zeros = replacing_loads(untouched, lambda load: zero(load.dtype))
            block.steps[position] = step.rewritten(as_zeros)
        untouched.difference_update(graph.of(step).uses)
