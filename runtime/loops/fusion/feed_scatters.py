"""Fuses a scatter with the kernel that computes a few values for each of its points.

That is the assembly of finite elements: `np.add.at(out, nodes.ravel(), local.ravel())`. The values
are then never stored, nor passed from the threads that made them to the one that scatters.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import Reshape
from tostatic.program.values import same_shape
from tostatic.program.views import base_of, viewing_node
from ..access import costs
from ..dependence import DependenceGraph
from ..distances import may_meet
from ..expressions import Expr, ExprRewriter, Load, Replacing
from ..ir import Block, Kernel, Mode, lines
from ..lowering import LoopVars, in_base

_MOST_COLUMNS = 9
_LIGHT = 20  # In additions for each write. More is worth threads and vectors.


def feed_scatters(block: Block, graph: DependenceGraph, loop_vars: LoopVars) -> bool:
    """Tell whether any producer has been left without a reader."""
    before = [*block.steps]
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel) and step.writes[0].mode is Mode.SCATTER and not step.is_tiny:
            scatter = _by_records(step, block, loop_vars) or step
            if len(scatter.writes) > 1 and (fed := _fed(scatter, block, position, graph)):
                block.steps[position] = fed
    return block.steps != before


def _flattened(array: Operand) -> Operand | None:
    """The array of which this is a view as a vector."""
    node = viewing_node(array)
    return (
        node.operands[0]
        if node and isinstance(node.op, Reshape) and len(array.shape) == 1
        else None
    )


def _by_records(scatter: Kernel, block: Block, loop_vars: LoopVars) -> Kernel | None:
    """One point for each row of a new array of shape `(n, 3)` that is read flattened."""
    if len(scatter.loop_vars) != 1 or len(scatter.writes) != 1:
        return None
    (var,), (write,) = scatter.loop_vars, scatter.writes
    flat = [e for e in scatter.loads if e.index == (Affine.of(var),)]
    bases = {load: base for load in flat if (base := _flattened(load.array))}
    shape = next((base.shape for base in bases.values() if base_of(base) in block.fresh), ())
    columns = [length.resolved().known or 0 for length in shape[1:]]
    count = math.prod(columns)
    if not 1 < count <= _MOST_COLUMNS or not var.extent.same(shape[0] * count):
        return None
    row, writes = loop_vars[0, shape[0].resolved()], []
    for k, column in enumerate(itertools.product(*map(range, columns))):
        at_column = ExprRewriter({var: Affine.of(row) * count + k})
        index = (Affine.of(row), *map(Affine, column))
        in_bases: dict[Expr, Expr] = {
            at_column(load): Load(*in_base(base, index))
            for load, base in bases.items()
            if same_shape(base.shape, shape)
        }
        writes.append(write.rewritten(at_column).rewritten(Replacing(in_bases)))
    return replace(scatter, loop_vars=(row,), writes=tuple(writes))


def _fed(scatter: Kernel, block: Block, position: int, graph: DependenceGraph) -> Kernel | None:
    for earlier in reversed(range(position)):
        producer = block.steps[earlier]
        if isinstance(producer, Kernel) and graph.overwrites(producer, scatter):
            break
    else:
        return None
    made = {write.target for write in producer.writes}
    pairs = itertools.combinations(producer.writes, 2)
    others = (step for k, step in enumerate(block.steps) if k not in (earlier, position))
    if (
        producer.loop_vars != scatter.loop_vars
        or producer.reductions
        or any(root.has_pieces for root in producer.roots)
        or any(write.mode is not Mode.STORE for write in producer.writes)
        or not made <= block.fresh
        or not made.isdisjoint(graph.live_out(block).union(*(graph.of(s).uses for s in others)))
        or any(graph.overwrites(step, producer) for step in block.steps[earlier : position + 1])
        or any(may_meet(graph, producer, a, b.target, b.index) for a, b in pairs)
    ):
        return None
    stored: dict[Expr, Expr] = {Load(w.target, w.index): w.value for w in producer.writes}
    fed = scatter.rewritten(Replacing(stored), lines(producer, scatter))
    is_light = costs(fed)[()] <= _LIGHT * len(fed.writes)
    return fed if is_light and made.isdisjoint(graph.of(fed).uses) else None
