"""If-conversion and scalar expansion: the body of a loop as straight-line code for one lane.

Both arms of a branch are computed, and selects choose the results. Only loads, stores and checks
keep the condition under which they run, their *guard*. Short inner loops are unrolled.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field

import numpy as np

from tostatic.program.ir import Affine, Const, Operand, Spec, Value, define, values_in
from tostatic.program.ops import Check, If, Loop
from tostatic.program.ops.control import phis
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import BOOL, Array
from tostatic.program.values import TRUE, dtype_of
from ..expressions import (
    NOWHERE,
    Apply,
    Expr,
    ExprRewriter,
    Leaf,
    Load,
    LoopVar,
    apply,
    load_if_valid,
)
from ..ir import Action, Block, Kernel, Mode, Step
from ..lane_ir import ALWAYS, Assignment, LaneLoop
from ..loop_info import LoopInfo
from ..schedules.measures import at_most, formula, integer
from .costs import scalar_cost
from .elements import Unsuitable, Variables, both, guarded, implies, negation, select
from .skew import Lag

_MOST_UNROLLED = 100  # Steps.
_ENDLESS = Affine(2**62)


def is_unrolled(loop: Action) -> bool:
    (body,), count = loop.blocks, loop.node.count.known
    is_short = count is not None and count * len(body.steps) <= _MOST_UNROLLED
    return is_short and body.is_scalar and body.region.proceeds == TRUE


@dataclass(eq=False)
class Segment:
    """Straight-line code. Each load means the element as it was before any of the stores."""

    loop: LaneLoop | None = None  # If it is the body of that.
    active: Expr = ALWAYS  # Whether a lane has an iteration at this time.
    checks: list[Expr] = field(default_factory=list)
    loads: list[tuple[Load, int]] = field(default_factory=list)  # With the checks before each.
    stores: list[Assignment] = field(default_factory=list)
    updates: list[Assignment] = field(default_factory=list)  # Of lane variables and cells.
    work: float = 0  # The least that it takes as it is written, if nothing waits.


class Flattener(ExprRewriter):
    """Appends the steps of a loop's body to `segments`, the last of which is open."""

    def __init__(self, loop: LoopInfo, strip: LoopVar, variables: Variables) -> None:
        super().__init__(change=self._changed, concerns=lambda expr: True)
        self.loop, self.variables, self.segments = loop, variables, [Segment()]
        self.merges: set[Expr] = set()  # The selects that stand for branches which are predicted.
        self.tests: list[Expr] = []  # The checks that are the same in all iterations.
        carried, iteration = loop.body.region.carried, Affine.of(strip) + Affine.of(variables.lane)
        cells = define([Spec(Array(dtype_of(each), ())) for each in carried], NOWHERE)
        self.cells: list[Load] = [Load(cell, ()) for cell in cells]
        self._known: dict[Value, Expr] = dict(zip(carried, self.cells, strict=True))
        self._known[loop.index] = Leaf(iteration)
        self._pending = dict(zip(self.cells, loop.body.region.updates, strict=True))
        self._lasting: set[Expr] = set(self.cells)  # They may be read in a later segment.
        self._hoisted: dict[Load, Expr] = {}  # Loads that are made before their inner loop.
        self._guard = ALWAYS

    def operand(self, operand: Operand) -> Expr:
        self._done.clear()
        return self(Leaf(operand))

    def size(self, size: Affine) -> Affine:
        own = {v: self._known[v].as_index for v in values_in(size) if v in self._known}
        return super().size(size).substitute(own)

    def _changed(self, expr: Expr) -> Expr:
        if isinstance(expr, Load):
            return self._load(expr)
        if isinstance(expr, Apply) and expr.function == "where":
            return select(*expr.arguments)
        if isinstance(expr, Leaf) and isinstance(expr.operand, Value):
            return self._known.get(expr.operand, expr)
        if isinstance(expr, Leaf) and expr.parts and expr.operand == expr.parts[0].as_index:
            return expr.parts[0]
        return expr

    def _load(self, load: Load) -> Expr:
        """The element after the segment's stores so far."""
        segment, found = self.segments[-1], guarded(load, self._guard)
        if segment.loop and self._is_steady(load, segment.loop):
            if load not in self._hoisted:
                self._hoisted[load] = self._kept(load_if_valid(load), self.segments[-2])
            return self._hoisted[load]
        segment.loads.append((load, len(segment.checks)))
        for target, value, guard in segment.stores:
            if target is load:
                found = select(guard, value, found)
            elif self.loop.graph.may_alias(target.array, load.array):
                gaps = ((m - n).known for m, n in zip(target.index, load.index))
                if target.array is not load.array or not any(gaps):
                    raise Unsuitable
        return found

    def _is_steady(self, load: Load, inner: LaneLoop) -> bool:
        """Whether a lane loads the same in each iteration of an inner loop."""
        written = (self.loop.graph.may_alias(load.array, w.target) for w in self.loop.stores)
        return inner.time not in load.free and not load.parts and not any(written)

    def steps(self, steps: Iterable[Step], may_exit: bool = False) -> float:
        """Append them, and give their work."""
        work = 0.0
        for step in steps:
            if isinstance(step, Kernel):
                self._kernel(step)
                work += scalar_cost(step.expressions) + len(step.stores) / 2
            elif isinstance(step.node.op, Check):
                check = implies(self._guard, self.operand(step.node.test))
                checks = self.segments[-1].checks if check.free or check.arrays else self.tests
                checks.append(check)
            elif isinstance(step.node.op, If):
                work += self._branch(step, may_exit)
            elif isinstance(step.node.op, Loop) and is_unrolled(step):
                work += self._unroll(step)
            else:
                raise Unsuitable
        return work

    def _kernel(self, kernel: Kernel) -> None:
        self._done.clear()
        for write in [write.rewritten(self) for write in kernel.writes]:
            if write.mode is Mode.STORE:
                target = Load(write.target, write.index)
                self.segments[-1].stores.append(Assignment(target, write.value, self._guard))
            else:
                assert isinstance(write.target, Value)
                self._known[write.target] = write.value

    def _branch(self, branch: Action, may_exit: bool) -> float:
        test, outer = self.operand(branch.node.test), self._guard
        results, works = [], []
        for arm, guard in zip(branch.blocks, (test, negation(test)), strict=True):
            self._guard = both(outer, guard)
            works.append(self.steps(arm.steps, may_exit))
            results.append([*map(self.operand, arm.region.results)])
        self._guard = outer
        yields = (each for arm in branch.blocks for each in arm.region.results)
        is_exit = may_exit and any(isinstance(y, Const) and y.type == BOOL for y in yields)
        merged = [select(test, a, b) for a, b in zip(*results, strict=True)]
        self._known.update(zip(branch.node.results, merged, strict=True))
        self.merges.update([] if is_exit else merged)
        return max(works) if is_exit else min(works)

    def _unroll(self, loop: Action) -> float:
        (body,), work, carried = loop.blocks, 0.0, [*map(self.operand, loop.node.initial)]
        for k in range(loop.node.count.known or 0):
            self._known.update(zip(body.region.params, [integer(k), *carried], strict=True))
            work += self.steps(body.steps)
            carried = [*map(self.operand, body.region.updates)]
        self._known.update(zip(loop.node.results, carried, strict=True))
        return work

    def update_cells(self) -> None:
        """Give each carried variable its next value, if that is known by now."""
        for cell, update in [*self._pending.items()]:
            if all(v in self._known or v not in self.loop.own for v in values_in(update)):
                self.segments[-1].updates.append(Assignment(cell, self.operand(update)))
                self._lasting.remove(cell)
                del self._pending[cell]

    def _kept(self, value: Expr, segment: Segment | None = None) -> Expr:
        """A new lane variable, which a segment sets to the value. By default it is the open one."""
        variable = self.variables.new(value.dtype)
        (segment or self.segments[-1]).updates.append(self.variables.assign(variable, value))
        self._lasting.add(variable)
        return variable

    def inner_loop(self, action: Action, lag: Lag) -> None:
        """End the open segment, add one for the loop, and open another."""
        (body,), node = action.blocks, action.node
        if len(self.segments) == 1:
            self.update_cells()
        read, merged = _read_in(body, self.loop), phis(node)
        initial = [self.operand(phi.initial[0]) for phi in merged]
        carried = [
            self._kept(first) if phi.param in read else self.variables.new(first.dtype)
            for phi, first in zip(merged, initial, strict=True)
        ]
        has_exit = body.region.proceeds != TRUE
        limit = formula("maximum", self.operand(node.count), 0)
        limit = self._kept(limit) if has_exit or self._expires(limit) else limit
        kept = {e: self._kept(e) for e in dict.fromkeys(self._known.values()) if self._expires(e)}
        self._known = {value: kept.get(expr, expr) for value, expr in self._known.items()}

        before, time = dict(self._known), LoopVar(_ENDLESS)
        first = self.size(lag.start) + Affine.of(self.variables.lane) * lag.skew
        index = Affine.of(time) - first
        self.segments.append(segment := Segment(LaneLoop(time, Leaf(first), limit, has_exit)))
        if first.terms or limit.free:  # Without a sign, an index below zero is too large.
            unsigned = (apply("cast", np.dtype(np.uint64), each) for each in (Leaf(index), limit))
            segment.active = apply("less", BOOL.dtype, *unsigned)
        self._known.update(zip(body.region.params, [Leaf(index), *carried], strict=True))
        segment.work = self.steps(body.steps, has_exit)
        updates = [*zip(carried, map(self.operand, body.region.updates), strict=True)]
        if has_exit:
            proceeds = self.operand(body.region.proceeds)
            updates.append((limit, select(proceeds, limit, Leaf(index + 1))))
        segment.updates += [self.variables.assign(*each) for each in updates]

        self.segments.append(Segment())
        self._known = before
        for phi, last in zip(merged, carried, strict=True):
            has_run = ALWAYS if phi.param in read else at_most(1, limit)
            self._known[phi.result] = select(has_run, last, self.operand(phi.initial[0]))

    def _expires(self, expr: Expr) -> bool:
        """Whether a later segment needs the value in a variable, rather than compute it again."""
        is_position = isinstance(expr, Leaf) and not expr.parts
        return bool(expr.free or expr.arrays) and not is_position and expr not in self._lasting


def _read_in(body: Block, loop: LoopInfo) -> frozenset[Value]:
    uses: Sequence[frozenset[Value]] = [loop.graph.of(step).uses for step in body.steps]
    return loop.graph.live_out(body).union(*uses)
