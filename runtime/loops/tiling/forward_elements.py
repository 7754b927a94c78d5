"""Forward substitution of single elements: `t = u[1]` and then `u[0] = t` become `u[0] = u[1]`.

A boundary condition is then one kernel, which can be a stage of a sweep. The scalar would have had
to wait for the stages before it.
"""

from __future__ import annotations

from collections import Counter

from tostatic.program.ir import Operand, Value
from ..dependence import DependenceGraph
from ..expressions import Expr, Leaf, Replacing
from ..ir import MAX_DEPTH, Block, Kernel, Mode, Step, lines


def forward_elements(block: Block, graph: DependenceGraph, roots: frozenset[Value]) -> list[Step]:
    """The block's steps, with each scalar that comes of these roots inlined into its one user."""
    users: Counter[Operand] = Counter(
        value for step in block.steps for value in graph.of(step).uses
    )
    users.update(graph.live_out(block))
    steps: list[Step] = []
    movable: dict[Value, Kernel] = {}  # Nothing has written what these load.
    for step in block.steps:
        if isinstance(step, Kernel) and not step.loop_vars:
            for value in sorted(graph.of(step).uses & movable.keys(), key=lambda v: v.serial):
                if inlined := _inlined(movable[value], step, graph):
                    steps.remove(movable.pop(value))
                    step = inlined
            (write, *others), footprint = step.writes, graph.of(step)
            is_element = write.mode is Mode.DEFINE and not others and not step.reductions
            if is_element and not roots.isdisjoint(footprint.reads) and users[write.target] == 1:
                assert isinstance(write.target, Value)
                movable[write.target] = step
        movable = {v: each for v, each in movable.items() if not graph.overwrites(step, each)}
        steps.append(step)
    return steps


def _inlined(definition: Kernel, user: Kernel, graph: DependenceGraph) -> Kernel | None:
    (write,) = definition.writes
    if user.reductions or definition.depth + user.depth > MAX_DEPTH:
        return None
    values: dict[Expr, Expr] = {Leaf(write.target): write.value}
    found = user.rewritten(Replacing(values), lines(definition, user))
    return None if write.target in graph.of(found).uses else found  # It is also in a subscript.
