"""Absorbs a triangular loop into its kernel, so that the kernel's sums can be blocked.

In `for i: c[i, :i + 1] += ...`, the kernel's extent depends on `i`. The new kernel runs over the
rectangle around the triangle, and its `domain` says which points of that exist.
"""

from __future__ import annotations

from tostatic.program.ir import Affine
from tostatic.program.ops import Loop
from tostatic.program.overlap import greatest
from ..dependence import DependenceGraph
from ..distances import crosses_points
from ..expressions import ExprRewriter, Leaf, unclamped
from ..ir import Action, Block, Kernel, Step, lines
from ..loop_info import LoopInfo
from ..program import LoopProgram
from ..schedules.blocks import find_tile
from ..substitution import Substitution, loop_var_for


def absorb_triangles(loops: LoopProgram) -> None:
    _absorb_in(loops.body, loops.graph)


def _absorb_in(block: Block, graph: DependenceGraph) -> None:
    steps, block.steps = block.steps, []
    for step in steps:
        absorbed = None
        if isinstance(step, Action):
            for inner in step.blocks:
                _absorb_in(inner, graph)
            absorbed = _absorbed(step, graph) if _is_candidate(step) else None
        block.steps += absorbed or [step]


def _is_candidate(action: Action) -> bool:
    """Whether it is a loop of scalar definitions, and then one kernel of sums with one loop."""
    if not isinstance(action.node.op, Loop) or action.node.results or not action.blocks[0].steps:
        return False
    *first, last = action.blocks[0].steps
    return (
        isinstance(last, Kernel)
        and len(last.loop_vars) == 1
        and bool(last.reductions)
        and all(isinstance(s, Kernel) and not s.loop_vars and not s.stores for s in first)
    )


def _absorbed(action: Action, graph: DependenceGraph) -> list[Step] | None:
    loop = LoopInfo(action, graph)
    *definitions, kernel = loop.kernels
    steps: list[Step] = []
    row = loop_var_for(loop.count, steps, action.node.at)
    substituted = Substitution()
    substituted.define(loop.index, Leaf(Affine.of(row)))
    for each in definitions:
        if loop.is_invariant(*graph.of(each).defines):
            steps.append(each)
        else:
            for write in each.writes:
                substituted.define(write.target, substituted(write.value))
    (old,) = kernel.loop_vars
    length = substituted.size(unclamped(old.extent))
    inner = [var.extent for each in loop.kernels for r in each.reductions for var in r.loop_vars]
    if (
        abs(slope := length.factor(row)) != 1
        or not loop.is_invariant(length - Affine.of(row) * slope, *inner)
        or Leaf(length - Affine.of(row) * slope).parts
        or not loop.is_invariant(*(array for each in loop.kernels for array, _ in each.accesses))
        or not loop.is_independent
    ):
        return None
    longest = greatest(length, {row: row.extent})
    column = loop_var_for(longest, steps, action.node.at)
    at = (action.node.at, *lines(*loop.kernels))
    # Each row begins at the left edge, as in `[:i]`, or ends at the right one, as in `[i:]`.
    for skipped in (Affine(0), longest - length):
        position = Affine.of(column) - skipped
        domain = position if skipped.terms else length - position - 1
        writes = kernel.rewritten(substituted).rewritten(ExprRewriter({old: position})).writes
        joined = Kernel((row, column), writes, at, kernel.notes, domain)
        if find_tile(joined) and not any(
            crosses_points(graph, joined, write, load.array, load.index)
            for write in joined.stores
            for load in joined.loads
        ):
            graph.forget()
            return [*steps, joined]
    return None
