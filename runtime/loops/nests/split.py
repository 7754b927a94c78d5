"""Index-set splitting at the one iteration that overwrites what all iterations load.

In `d[i, j] = min(d[i, j], d[i, k] + d[k, j])`, the iteration `j = k` writes the *pivot* `d[i, k]`.
Those up to it see the old pivot, and those after it the new one. So the loop runs in two halves,
each of which loads the pivot first and has independent iterations.
"""

from __future__ import annotations

from tostatic.program.bounds import limits
from tostatic.program.ir import Affine, Node, Region, Value
from tostatic.program.ops import Loop
from tostatic.program.types import BOOL, INT
from tostatic.program.values import TRUE
from ..dependence import DependenceGraph
from ..distances import accesses_of, dependences
from ..expressions import NOWHERE, Expr, Leaf, Load, apply
from ..ir import TINY, Action, Block, Kernel, Mode, Write
from ..loop_info import LoopInfo
from ..substitution import Substitution
from .if_conversion import without_branches


def split_at_pivot(action: Action, graph: DependenceGraph) -> Action | None:
    """A loop over the two halves, around a loop with independent iterations; or None."""
    node = action.node
    if node.results or node.body.proceeds != TRUE or not action.blocks[0].is_scalar:
        return None
    if limits(node.count)[1] <= TINY:
        return None
    loop = LoopInfo(without_branches(action, graph), graph)
    if loop.actions or not (found := _pivots(loop)):
        return None
    pivots, last = found
    start, count = Value(INT, NOWHERE), Value(INT, NOWHERE)
    count.limits = (0, count.limits[1])
    halves, inner = _loop_over(Affine(2), node), _loop_over(Affine.of(count), node)
    shifted, position = Substitution(), Leaf(Affine.of(start) + Affine.of(inner.node.body.index))
    shifted.define(loop.index, position)
    # The known bounds of other values may name the old index, so it must still be seen to vary.
    inner.blocks[0].steps.append(_defining(loop.index, position, node))
    inner.blocks[0].steps += [k.rewritten(shifted) for k in loop.kernels if k not in pivots]
    inner.blocks[0].fresh |= loop.body.fresh

    zero, end = Leaf(Affine(0)), _of("maximum", Leaf(loop.count), Leaf(Affine(0)))
    cut = _of("minimum", _of("maximum", Leaf(last + 1), zero), end)
    is_second = apply("greater", BOOL.dtype, Leaf(Affine.of(halves.node.body.index)), zero)
    ranges = {start: (cut, zero), count: (_of("subtract", end, cut), cut)}
    for target, arms in ranges.items():
        halves.blocks[0].steps.append(_defining(target, _of("where", is_second, *arms), node))
    halves.blocks[0].steps += *pivots, inner
    return halves if LoopInfo(inner, graph).is_independent else None


def _of(function: str, *operands: Expr) -> Expr:
    return apply(function, INT.dtype, *operands)


def _defining(target: Value, value: Expr, like: Node) -> Kernel:
    return Kernel((), (Write(Mode.DEFINE, target, (), value),), (like.at,))


def _loop_over(count: Affine, like: Node) -> Action:
    region = Region(results=(TRUE,))
    region.params = (Value(INT, region),)
    return Action(Node(Loop(), (count,), like.at, (region,)), (Block(region),))


def _pivots(loop: LoopInfo) -> tuple[list[Kernel], Affine] | None:
    """The kernels that load a pivot, and the one iteration that may overwrite any."""
    pivots, writers, has_stored = [], set(), False
    for kernel in loop.kernels:
        has_stored = has_stored or bool(kernel.stores)
        load = kernel.writes[0].value
        if not (kernel.definitions and isinstance(load, Load)) or load.parts:
            continue
        if not loop.own.isdisjoint(loop.graph.of(kernel).uses):
            continue
        loads = accesses_of(kernel, ((loop.index, loop.count),))
        for found in dependences(loop.graph, loads, loop.accesses, 1, loop.varying):
            if has_stored or found.second.array is not load.array:
                return None
            gaps = (m - n for m, n in zip(found.second.index, load.index, strict=True))
            solved = (Affine.of(loop.index) - g for g in gaps if g.factor(loop.index) == 1)
            writers.add(next((each for each in solved if _is_fixed(each, loop)), None))
            pivots += [kernel] * (kernel not in pivots)
    last = writers.pop() if len(writers) == 1 else None
    return None if last is None else (pivots, last)


def _is_fixed(size: Affine, loop: LoopInfo) -> bool:
    """Whether the size exists before the loop."""
    is_plain = not (Leaf(size).parts or Leaf(size).free)
    return is_plain and loop.own.isdisjoint(loop.graph.needs([size]))
