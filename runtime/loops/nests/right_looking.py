"""Interchanges a triangular recurrence with its sum, where the sum runs across memory.

In `x[j] = (b[j] - x[:j] @ u[:j, j]) / u[j, j]`, each iteration looks left, down a column of `u`.
Instead, as soon as `x[j]` is known, its terms are added to the totals of all later iterations,
which runs along a row. Each total still takes its terms in order.
"""

from __future__ import annotations

from tostatic.program.bounds import limits
from tostatic.program.ir import Affine, Spec, Value, define
from tostatic.program.ops import Loop
from tostatic.program.ops.exact import IN_ORDER
from tostatic.program.types import FLOAT, Array
from tostatic.program.values import TRUE, is_array
from ..access import is_strided
from ..dependence import DependenceGraph
from ..distances import Access, accesses_of, dependences
from ..expressions import NOWHERE, Expr, ExprRewriter, Leaf, Load, LoopVar, Reduction, apply, walk
from ..ir import Action, Block, Kernel, Mode, Step, Write
from ..loop_info import LoopInfo
from ..program import LoopProgram
from ..substitution import Substitution, loop_var_for, scalar_value
from .accumulate import as_sums

_SHORT = 16  # A loop that is known to be no longer gains nothing from vectors.


def look_right(loops: LoopProgram) -> None:
    actions = [step for step in loops.body.walk() if isinstance(step, Action)]
    for block in [loops.body, *(inner for action in actions for inner in action.blocks)]:
        for step in [*block.steps]:
            if isinstance(step, Action) and _is_candidate(step):
                _interchange(step, block, loops.graph)


def _is_candidate(action: Action) -> bool:
    """Whether it is a plain loop, directly around another whose length is its index."""
    node = action.node
    if not isinstance(node.op, Loop) or node.body.proceeds != TRUE:
        return False
    return limits(node.count)[1] > _SHORT and any(
        _length_of(step) == Affine.of(node.body.index) for step in action.blocks[0].steps
    )


def _length_of(step: Step) -> Affine | None:
    if isinstance(step, Action):
        return step.node.count.resolved() if isinstance(step.node.op, Loop) else None
    return step.loop_vars[0].extent if len(step.loop_vars) == 1 else None


def _interchange(action: Action, outer: Block, graph: DependenceGraph) -> None:
    loop = LoopInfo(action, graph)
    if not all(isinstance(each.node.op, Loop) for each in loop.actions):
        return
    steps, substituted = loop.body.steps, Substitution()
    for position, step in enumerate(steps):
        if isinstance(step, Kernel) and step.definitions:
            for write in step.definitions:
                substituted.define(write.target, substituted(write.value))
            continue
        found = _single_sum(step, graph)
        if found is None or _length_of(step) != Affine.of(loop.index):
            return  # Only definitions may come first, as the sum's start moves before them.
        kernel, total = found
        total = substituted(total)
        assert isinstance(total, Reduction)
        if planned := _plan(loop, kernel, total):
            totals, before, finish, update = planned
            loop.body.steps = [*steps[:position], finish, *steps[position + 1 :], update]
            place = outer.steps.index(action)
            outer.steps[place : place + 1] = *before, Action(action.node, action.blocks)
            outer.fresh.add(totals)
            graph.forget()
        return


def _single_sum(step: Step, graph: DependenceGraph) -> tuple[Kernel, Expr] | None:
    """The step as a kernel that makes one sum of floats, and that sum."""
    kernels = as_sums(step, graph) if isinstance(step, Action) else [step]
    if not kernels or len(kernels) > 1 or not isinstance(kernel := kernels[0], Kernel):
        return None
    write, *others = kernel.writes
    if others or (kernel.loop_vars and write.mode is not Mode.REDUCE):
        return None
    total = write.value if is_array(write.target) else scalar_value(kernel, write)
    if not isinstance(total, Reduction) or len(total.loop_vars) > 1:
        return None
    is_sum = total.function in ("add", IN_ORDER) and total.dtype.char in "fd"
    return (kernel, total) if is_sum and not total.value.has_reduction else None


def _plan(
    loop: LoopInfo, kernel: Kernel, total: Reduction
) -> tuple[Value, list[Step], Kernel, Kernel] | None:
    """The array of totals, the steps that start them, and the kernels that read and update them."""
    index, (own,) = Affine.of(loop.index), total.loop_vars
    if not loop.own.isdisjoint(loop.graph.needs(total.values - {loop.index})):
        return None
    before: list[Step] = []
    each = loop_var_for(loop.count, before, kernel.at[-1])
    later = LoopVar(loop.count.resolved() - index - 1)
    place = index + Affine.of(later) + 1
    term = ExprRewriter({own: index})(_at_iteration(total.value, loop, place))
    if not _has_strides(total.value, own) or _has_strides(term, later):
        return None
    dtype = total.dtype if total.function == IN_ORDER else FLOAT.dtype
    (totals,) = define([Spec(Array(dtype, (0,)), (each.extent,))], NOWHERE)
    initial = apply("cast", dtype, _at_iteration(total.initial, loop, Affine.of(each)))
    before.append(
        Kernel((each,), (Write(Mode.STORE, totals, (Affine.of(each),), initial),), kernel.at)
    )
    added = apply("add", dtype, Load(totals, (place,)), apply("cast", dtype, term))
    update = Kernel((later,), (Write(Mode.STORE, totals, (place,), added),), kernel.at)
    if loop.is_independent or _moves_loads_past_stores(loop, update, total.initial):
        return None
    (write,) = kernel.writes
    mode = Mode.STORE if is_array(write.target) else Mode.DEFINE
    result = apply("cast", total.dtype, Load(totals, (index,)))
    finish = Kernel((), (Write(mode, write.target, write.index, result),), kernel.at)
    return totals, before, finish, update


def _at_iteration(expr: Expr, loop: LoopInfo, index: Affine) -> Expr:
    moved = Substitution()
    moved.define(loop.index, Leaf(index))
    return moved(expr)


def _has_strides(expr: Expr, var: LoopVar) -> bool:
    return any(isinstance(part, Load) and is_strided(part, var) for part in walk([expr]))


def _moves_loads_past_stores(loop: LoopInfo, update: Kernel, initial: Expr) -> bool:
    """Whether a later iteration stores what a term loads, or an earlier one what a start does."""
    around = ((loop.index, loop.count),)
    stores = [access for access in loop.accesses if access.write]
    terms = [access for access in accesses_of(update, around) if not access.write]
    starts = [
        Access(e.array, e.index, around, update) for e in walk([initial]) if isinstance(e, Load)
    ]
    return any(
        found.allows({0: (1, None)})
        for firsts, seconds in ((terms, stores), (stores, starts))
        for found in dependences(loop.graph, firsts, seconds, 1, loop.varying)
    )
