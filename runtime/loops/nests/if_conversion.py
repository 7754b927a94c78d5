"""If-conversion: both arms of a light branch are computed, and its test selects between them."""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Const, Operand, Shape
from tostatic.program.ops import If
from tostatic.program.overlap import greatest, least
from tostatic.program.types import Scalar
from ..dependence import DependenceGraph
from ..expressions import Expr, Leaf, Load, apply, extents_in
from ..ir import Action, Block, Kernel, Mode, Step, Write

_MOST_SPECULATED = 128  # In additions. A costlier arm may be slower in vectors than when skipped.


def without_branches(loop: Action, graph: DependenceGraph) -> Action:
    """A copy of a loop in which kernels do the work of each branch of its body that allows it."""
    (body,) = loop.blocks
    return Action(loop.node, (replace(body, steps=_converted(body, graph)),))


def _converted(block: Block, graph: DependenceGraph) -> list[Step]:
    steps: list[Step] = []
    for step in block.steps:
        is_branch = isinstance(step, Action) and isinstance(step.node.op, If)
        steps += (isinstance(step, Action) and is_branch and _selects(step, graph)) or [step]
    return steps


def _selects(branch: Action, graph: DependenceGraph) -> list[Kernel] | None:
    node, converted = branch.node, [_converted(arm, graph) for arm in branch.blocks]
    then, otherwise = ([step for step in arm if isinstance(step, Kernel)] for arm in converted)
    yields = [*zip(*(arm.region.results for arm in branch.blocks), strict=True)]
    if (
        [then, otherwise] != converted
        or not all(isinstance(result.type, Scalar) for result in node.results)
        or any(isinstance(each, Const) and each.value is None for pair in yields for each in pair)
        or not _may_speculate(then + otherwise, branch, graph)
    ):
        return None

    def selected(chosen: Expr, other: Expr) -> Expr:
        return apply("where", chosen.dtype, Leaf(node.test), chosen, other)

    def predicated(kernel: Kernel, is_then: bool) -> Kernel:
        """Where the other arm is taken, it stores what is there already."""
        (write,) = kernel.writes
        if write.mode is not Mode.STORE:
            return kernel
        arms = (write.value, Load(write.target, write.index))
        return _with_value(kernel, selected(*(arms if is_then else arms[::-1])))

    last = []
    if then and otherwise and _store_alike(then[-1], otherwise[-1]):
        first, second = then.pop(), otherwise.pop()
        last = [_with_value(first, selected(first.writes[0].value, second.writes[0].value))]
    for result, (a, b) in zip(node.results, yields, strict=True):
        write = Write(Mode.DEFINE, result, (), selected(Leaf(a), Leaf(b)))
        last.append(Kernel((), (write,), (node.at,)))
    return [*(predicated(k, True) for k in then), *(predicated(k, False) for k in otherwise), *last]


def _with_value(kernel: Kernel, value: Expr) -> Kernel:
    return replace(kernel, writes=(replace(kernel.writes[0], value=value),))


def _store_alike(a: Kernel, b: Kernel) -> bool:
    (first,), (second,) = a.writes, b.writes
    is_alike = a.loop_vars == b.loop_vars and first == replace(second, value=first.value)
    return is_alike and first.mode is Mode.STORE


def _may_speculate(kernels: list[Kernel], branch: Action, graph: DependenceGraph) -> bool:
    """Whether the kernels are light, and safe to run when their arm is not taken.

    What is known of a value that an arm defines may hold only there, so it proves no subscript.
    """
    own = frozenset().union(
        *(graph.of(each).defines for each in kernels), *(arm.fresh for arm in branch.blocks)
    )
    return sum(e.cost for each in kernels for e in each.expressions) <= _MOST_SPECULATED and all(
        each.is_inline
        and [write.mode for write in each.writes] in ([Mode.DEFINE], [Mode.STORE])
        and all(own.isdisjoint(graph.needs([array, *index])) for array, index in each.accesses)
        and all(_is_in_range(array, index) for array, index in each.accesses)
        for each in kernels
    )


def _is_in_range(array: Operand, index: Shape) -> bool:
    extents = extents_in(*index)
    return all(
        nonnegative(least(i, extents)) and nonnegative(length - greatest(i, extents) - 1)
        for i, length in zip(index, array.shape, strict=True)
    )
