"""Loop versioning: one test before a nest shows that none of its checks can fail.

The test takes each check at the iteration that comes closest to failing. If it holds, a copy of the
nest without checks runs. Otherwise the nest runs as it is written, up to its error.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from tostatic.program.bounds import fits, limits
from tostatic.program.ir import Affine, Node, Region, Value, values_in
from tostatic.program.ops import Check, If, Loop
from tostatic.program.overlap import Extents, least
from tostatic.program.types import BOOL
from tostatic.program.values import TRUE
from ..dependence import DependenceGraph
from ..expressions import NOWHERE, Apply, Expr, Leaf, apply
from ..ir import Action, Block, Kernel, Mode, Step, Write
from ..loop_info import LoopInfo
from ..substitution import Substitution

_MOST_STEPS = 200
_LARGEST, _MOST_FACTORS = 1 << 52, 1 << 9  # Within these, an affine test cannot overflow.


def find_test(action: Action, graph: DependenceGraph) -> Expr | None:
    """What must hold for a nest of scalar work to pass all its checks; None if that is unknown."""
    steps = [*action.blocks[0].walk()]
    if action.node.results or len(steps) > _MOST_STEPS or not any(map(_is_check, steps)):
        return None
    loop = LoopInfo(action, graph)
    arrays = [array for kernel in loop.kernels for array, _ in kernel.accesses]
    if (
        loop.fresh
        or not all(isinstance(each.node.op, Check | If | Loop) for each in loop.actions)
        or not loop.own.isdisjoint(graph.needs(arrays))
    ):
        return None
    tests = dict.fromkeys(_tests(action, {}, Substitution()))
    known = [t for t in tests if t and not t.arrays and loop.own.isdisjoint(t.values)]
    if len(known) < len(tests):
        return None
    return reduce(lambda a, b: apply("logical_and", BOOL.dtype, a, b), known)


def _is_check(step: Step) -> bool:
    return isinstance(step, Action) and isinstance(step.node.op, Check)


def _tests(action: Action, around: Extents, substituted: Substitution) -> Iterator[Expr | None]:
    """None stands for a check that some iterations skip, as the test would then ask too much."""
    node = action.node
    if not isinstance(node.op, Loop) or node.body.proceeds != TRUE:
        yield from (None for block in action.blocks for step in block.walk() if _is_check(step))
        return
    extents = {node.body.index: node.count.resolved(), **around}
    for step in action.blocks[0].steps:
        if isinstance(step, Kernel):
            for write in step.definitions:
                substituted.define(write.target, substituted(write.value))
        elif _is_check(step):
            yield from _at_worst(substituted(Leaf(step.node.test)), extents, substituted)
        else:
            yield from _tests(step, extents, substituted)


def _at_worst(test: Expr, extents: Extents, substituted: Substitution) -> Iterator[Expr]:
    """Tests that imply this one in all iterations. What is not affine is given as it is."""
    if isinstance(test, Apply) and test.function == "logical_and":
        for part in test.arguments:
            yield from _at_worst(part, extents, substituted)
    elif (margin := _margin(test)) is None:
        yield test
    else:
        worst = least(margin, extents)
        is_small = sum(abs(factor) for _, factor in worst.terms) <= _MOST_FACTORS
        if not (fits(worst) or (is_small and abs(worst.constant) <= _LARGEST)):
            yield test
            return
        wanted = [(worst, Affine(0))]
        for value in () if fits(worst) else map(Affine.of, values_in(worst)):
            if max(map(abs, limits(value))) > _LARGEST:
                wanted += (value, Affine(-_LARGEST)), (Affine(_LARGEST), value)
        for high, low in wanted:
            yield substituted(apply("greater_equal", BOOL.dtype, Leaf(high), Leaf(low)))


def _margin(test: Expr) -> Affine | None:
    """`a - b`, if the test is `a >= b` of two affine sizes."""
    if isinstance(test, Apply) and test.function == "greater_equal":
        a, b = test.arguments
        if all(isinstance(each, Leaf) and each.sizes and not each.parts for each in (a, b)):
            return (a.sizes[0] - b.sizes[0]).resolved()
    return None


def copy_of(action: Action, with_checks: bool) -> Block:
    """A block with a copy of a nest. The copies share their kernels and their values."""

    def copied(block: Block) -> Block:
        kept = (step for step in block.steps if with_checks or not _is_check(step))
        steps = [
            s if isinstance(s, Kernel) else Action(s.node, (*map(copied, s.blocks),)) for s in kept
        ]
        return Block(block.region, steps, is_cold=with_checks)

    return copied(Block(Region(nodes=[action.node]), [action]))


def versions(test: Expr, unchecked: Block, checked: Block) -> list[Step]:
    """The steps that choose between the two copies of a nest."""
    holds, (loop,) = Value(BOOL, NOWHERE), checked.region.nodes
    choice = Node(If(), (holds,), loop.at, (unchecked.region, checked.region))
    write = Write(Mode.DEFINE, holds, (), test)
    return [Kernel((), (write,), (loop.at,)), Action(choice, (unchecked, checked))]
