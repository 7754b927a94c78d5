"""Removes a store that the next kernel overwrites, as in `f[k] = roll(f[k]); f[k] = roll(f[k])`.

The second kernel computes for itself what it would have loaded. Nothing that could raise or look at
the array may lie between the two.
"""

from __future__ import annotations

from tostatic.program.ir import Affine, Shape
from ..dependence import DependenceGraph
from ..distances import may_meet
from ..expressions import computed_in, loop_vars_in, replacing_loads, walk
from ..ir import Block, Kernel, Mode, Step, lines
from .inline import CHEAP, walks_along


def drop_overwritten_stores(block: Block, graph: DependenceGraph) -> None:
    steps: list[Step] = []
    last: int | None = None  # The position of a kernel after which there are only scalars.
    for step in block.steps:
        if isinstance(step, Kernel) and step.loop_vars:
            earlier = None if last is None else steps[last]
            if isinstance(earlier, Kernel) and (both := _composed(earlier, step, graph)):
                steps.remove(earlier)
                step = both
            last = len(steps)
        elif last is not None and not _is_unaffected(step, steps[last], graph):
            last = None
        steps.append(step)
    block.steps = steps


def _is_unaffected(step: Step, earlier: Step, graph: DependenceGraph) -> bool:
    return isinstance(step, Kernel) and not step.stores and not graph.must_follow(step, earlier)


def _composed(first: Kernel, second: Kernel, graph: DependenceGraph) -> Kernel | None:
    old, new = first.writes[0], second.writes[0]
    if (
        len(first.writes) + len(second.writes) > 2
        or not (old.mode is new.mode is Mode.STORE)
        or (old.target, old.index, first.loop_vars) != (new.target, new.index, second.loop_vars)
        or not _stores_whole_axes(first)
        or sum(expr.cost for expr in walk([old.value], arms=1)) > CHEAP
    ):
        return None
    met = [e for e in second.loads if may_meet(graph, first, old, e.array, e.index)]
    if not all(
        load.array is old.target and _lies_in(load.index, old.index) and walks_along(second, load)
        for load in met
    ):
        return None
    stored = replacing_loads([old.target], lambda e: old.value_at(e.index) if e in met else e)
    return second.rewritten(stored, lines(first, second))


def _stores_whole_axes(kernel: Kernel) -> bool:
    """Whether each subscript is invariant, or a loop of its own along the whole of its axis."""
    (write,) = kernel.writes
    extents = {Affine.of(var): var.extent for var in kernel.loop_vars}
    return not computed_in(write.index) and all(
        not loop_vars_in([i]) or (i in extents and length.same(extents.pop(i)))
        for i, length in zip(write.index, write.target.shape, strict=True)
    )


def _lies_in(index: Shape, stored: Shape) -> bool:
    return all(loop_vars_in([own]) or i == own for i, own in zip(index, stored, strict=True))
