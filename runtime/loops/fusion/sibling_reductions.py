"""Loop fusion of the reductions inside one kernel, as of the three sums of a force.

Reductions over equal ranges get the same loop variables. Equal ones then become one expression,
and the others share a loop and whatever their terms have in common. An array that only they read
can then be inlined, as each of its elements is computed once.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping

from tostatic.program.ir import Affine, Operand
from ..access import outer_reductions, prefers_inside, reduction_height
from ..expressions import Expr, ExprRewriter, LoopVar, Reduction
from ..ir import Action, Block, Kernel
from ..program import LoopProgram
from ..reducers import reducer_of
from .inline import inline_temporaries


def fuse_reductions(loops: LoopProgram) -> None:
    actions = (step for step in loops.body.walk() if isinstance(step, Action))
    blocks = [loops.body, *(block for action in actions for block in action.blocks)]
    for block in [] if loops.program.exact else blocks:
        if shared := _fuse_in(block):
            inline_temporaries(block, loops.graph, only=shared)


def _fuse_in(block: Block) -> set[Operand]:
    """Gives the temporaries that several reductions of one loop read."""
    shared: set[Operand] = set()
    for position, step in enumerate(block.steps):
        if isinstance(step, Kernel) and step.loop_vars and len(step.reductions) > 1:
            block.steps[position] = kernel = _fused(step)
            reads = Counter((r.loop_vars, a) for r in _candidates(kernel) for a in r.value.arrays)
            shared.update(array for (_, array), count in reads.items() if count > 1)
    return shared & block.fresh


def _candidates(kernel: Kernel) -> list[Reduction]:
    """Those that each point computes anew, in any order and to the end."""
    return [
        each
        for each in outer_reductions(kernel)
        if kernel.loop_vars[-1] in each.free
        and reducer_of(each).is_vectorised
        and not reducer_of(each).stops_early
    ]


def _fused(kernel: Kernel) -> Kernel:
    """Reductions of one height do not contain each other. Siblings also walk memory alike."""
    siblings: dict[Hashable, list[Reduction]] = defaultdict(list)
    for each in _candidates(kernel):
        extents = tuple(var.extent for var in each.loop_vars)
        order = prefers_inside(kernel.loop_vars[-1], each)
        siblings[extents, reduction_height(each), order].append(each)
    common: dict[Expr, tuple[LoopVar, ...]] = {}
    for first, *others in siblings.values():
        if any(other.loop_vars != first.loop_vars for other in others):
            loop_vars = tuple(LoopVar(var.extent) for var in first.loop_vars)
            common.update(dict.fromkeys([first, *others], loop_vars))
    return kernel.rewritten(_Renaming(common)) if common else kernel


class _Renaming(ExprRewriter):
    """Gives reductions other loop variables."""

    def __init__(self, wanted: Mapping[Expr, tuple[LoopVar, ...]]) -> None:
        super().__init__(concerns=lambda expr: expr.has_reduction)
        self.wanted = wanted

    def __call__(self, expr: Expr) -> Expr:
        found = super().__call__(expr)
        if expr not in self.wanted:
            return found
        assert isinstance(found, Reduction)
        loop_vars = self.wanted[expr]
        value = ExprRewriter(dict(zip(found.loop_vars, map(Affine.of, loop_vars))))(found.value)
        return Reduction(found.function, loop_vars, value, found.initial)
