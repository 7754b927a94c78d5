"""Reduction recognition: a loop that only adds to totals becomes sums that keep its order.

A total is a carried scalar, as in `s += a[i, k] * b[k, j]`, or an element or a slice that the loop
does not move, as in `c[i, :] += a[i, k] * b[k, :]`. The loop then lies inside the work of a point,
so the loops around it can be absorbed, and a schedule is free to interchange them with it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tostatic.program.bounds import limits
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, Shape, Value
from tostatic.program.ops import If, Loop
from tostatic.program.ops.exact import IN_ORDER
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DType, Scalar
from tostatic.program.values import TRUE, constant, is_array
from ..dependence import DependenceGraph
from ..distances import Access, dependences, loops_of
from ..expressions import Apply, Expr, Leaf, Load, LoopVar, Reduction, apply, walk
from ..ir import MAX_DEPTH, Action, Block, Kernel, Mode, Step, Write, lines
from ..loop_info import LoopInfo
from ..substitution import Substitution, leaf, loop_var_for, scalar_value
from .if_conversion import without_branches

_MOST_STEPS = 150
_MOST_REPEATED = 8  # Times the work at each point.


class _Stays(Exception):
    """The loop does something other than add to totals."""


class _Slice(NamedTuple):
    """The elements that a kernel stores."""

    loop_vars: tuple[LoopVar, ...]
    array: Operand
    at: Shape


def with_inner_sums(action: Action, graph: DependenceGraph) -> Action | None:
    """A copy of a loop in which each inner loop has become sums; None if one cannot."""
    if action.blocks[0].is_scalar or not _is_plain(action.blocks[0]):
        return None
    (body,) = without_branches(action, graph).blocks
    steps: list[Step] = []
    for step in body.steps:
        sums = as_sums(step, graph) if isinstance(step, Action) else [step]
        if sums is None:
            return None
        steps += sums
    return Action(action.node, (replace(body, steps=steps),))


def as_sums(action: Action, graph: DependenceGraph) -> list[Step] | None:
    """The kernels that do a loop's work, each with one write; None if it is no such loop."""
    node = action.node
    if (
        not isinstance(node.op, Loop)
        or node.body.proceeds != TRUE
        or limits(node.count)[0] > AXIS_RANGE[1]  # Only a signal ends it.
        or not all(isinstance(result.type, Scalar) for result in node.results)
        or not _is_plain(action.blocks[0])
    ):
        return None
    try:
        return _Recogniser(LoopInfo(without_branches(action, graph), graph)).steps()
    except _Stays:
        return None


def _is_plain(body: Block) -> bool:
    """Whether it is short, and has only kernels, branches and loops."""
    return all(
        number < _MOST_STEPS and (isinstance(step, Kernel) or isinstance(step.node.op, If | Loop))
        for number, step in enumerate(body.walk())
    )


def _require(holds: object) -> None:
    if not holds:
        raise _Stays


class _Recogniser:
    """Executes one iteration symbolically, and reads off what it adds to each total."""

    def __init__(self, loop: LoopInfo) -> None:
        self.loop, self.node = loop, loop.action.node
        self.before: list[Step] = []  # They define what is invariant.
        self.var = loop_var_for(loop.count, self.before, self.node.at)
        self.own = set(loop.own)  # Without what those define.
        self.substituted = Substitution()
        self.substituted.define(loop.index, Leaf(Affine.of(self.var)))

    def steps(self) -> list[Step]:
        node, at = self.node, (self.node.at, *lines(*self.loop.kernels))
        sums, terms = [], []
        for (loop_vars, array, index), value in self._execute(self.loop.body.steps).items():
            total = self._sum(value, Load(array, index), Load(array, index))
            _require(not _repeats_work(total.value, loop_vars))
            sums.append(Kernel(loop_vars, (Write(Mode.STORE, array, index, total),), at))
            terms.append(total.value)
        for result, param, first, last in zip(
            node.results, node.body.carried, node.initial, node.body.updates, strict=True
        ):
            total = self._sum(self.substituted(Leaf(last)), leaf(param), Leaf(first))
            sums.append(Kernel((), (Write(Mode.DEFINE, result, (), total),), at))
            terms.append(total.value)
        _require(sums and all(self._is_known(self.loop.graph.of(each).uses) for each in sums))
        _require(self._are_apart(sums, terms))
        return [*self.before, *sums]

    def _execute(self, steps: Iterable[Step]) -> dict[_Slice, Expr]:
        """What the steps store. A load still stands for the element as it was before them."""
        stored: dict[_Slice, Expr] = {}
        for step in steps:
            if isinstance(step, Kernel):
                found = self._kernel(step)
            else:
                sums = as_sums(step, self.loop.graph)
                _require(sums)
                found = self._execute(sums or ())
            _require(stored.keys().isdisjoint(found))
            stored |= found
        return stored

    def _kernel(self, kernel: Kernel) -> dict[_Slice, Expr]:
        is_scalar = not (kernel.loop_vars or kernel.arrays or kernel.stores)
        if is_scalar and self._is_known(self.loop.graph.of(kernel).uses):
            self.before.append(kernel)
            self.own -= self.loop.graph.of(kernel).defines
            return {}
        stored = {}
        for write in kernel.writes:
            _require(write.mode in (Mode.STORE, Mode.DEFINE, Mode.REDUCE))
            is_store = is_array(write.target)
            index = tuple(map(self.substituted.size, write.index))
            _require(all(self.var not in Leaf(i).free for i in index))
            value = self.substituted(write.value if is_store else scalar_value(kernel, write))
            _require(value.depth < MAX_DEPTH)
            if is_store:
                stored[_Slice(kernel.loop_vars, write.target, index)] = value
            else:
                self.substituted.define(write.target, value)
        return stored

    def _sum(self, updated: Expr, total: Expr, initial: Expr) -> Reduction:
        """The whole loop's sum, given what one iteration makes of the total."""
        dtype = total.dtype
        _require(dtype.kind in "iufc" and dtype.char != "e")
        function = "add" if dtype.kind in "iu" else IN_ORDER
        if isinstance(updated, Reduction) and updated.initial is total:
            _require(updated.function == function)
            return Reduction(function, (self.var, *updated.loop_vars), updated.value, initial)
        return Reduction(function, (self.var,), _term(updated, total), initial)

    def _is_known(self, values: frozenset[Value]) -> bool:
        """Whether the values exist before the loop. A total or a new array does not."""
        return values.isdisjoint(self.own) and values.isdisjoint(self.substituted.definitions)

    def _are_apart(self, sums: list[Kernel], terms: list[Expr]) -> bool:
        """Whether no term reads an element of a total, and no two totals share one."""
        stores, loads = [], []
        for kernel, term in zip(sums, terms, strict=True):
            loops = loops_of(kernel)
            stores += [Access(w.target, w.index, loops, kernel, w) for w in kernel.stores]
            read = walk([term, *(e for w in kernel.stores for e in w.expressions[1:])])
            loads += [Access(e.array, e.index, loops, kernel) for e in read if isinstance(e, Load)]
        return not any(
            found.is_possible
            for position, store in enumerate(stores)
            for found in dependences(self.loop.graph, [store], stores[:position] + loads, 0)
        )


def _repeats_work(term: Expr, loop_vars: tuple[LoopVar, ...]) -> bool:
    """Whether much of a term is the same for many points. Each strip would compute that again."""
    parts = [*walk([term])]
    shared = [part for part in parts if part.free and not part.free.issuperset(loop_vars[-1:])]
    own = sum(part.cost for part in parts if part.free.issuperset(loop_vars[-1:]))
    has_loops = any(e.has_reduction and not e.free.issuperset(loop_vars) for e in parts)
    return has_loops or sum(part.cost for part in shared) > _MOST_REPEATED * max(own, 1)


def _term(updated: Expr, total: Expr) -> Expr:
    """What must be added to `total` to give the very bits of `updated`."""
    dtype = total.dtype
    if updated is total:
        return _nothing(dtype)
    _require(isinstance(updated, Apply) and updated.dtype == dtype)
    assert isinstance(updated, Apply)
    first, *others = updated.arguments
    if updated.function == "where":
        return apply("where", dtype, first, *(_term(arm, total) for arm in others))
    _require(updated.function in ("add", "subtract") and first.dtype == others[0].dtype)
    if updated.function == "subtract":
        _require(first is total)
        return apply("negative", dtype, others[0])
    _require(total in updated.arguments)
    return others[0] if first is total else first


def _nothing(dtype: DType) -> Expr:
    """The term that changes no sum. Adding +0.0 would change -0.0."""
    return Leaf(constant(complex(-0.0, -0.0) if dtype.kind == "c" else -0.0, dtype))
