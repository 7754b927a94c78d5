"""Prints the statements that hold values for a strip of points, in arrays on the stack."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tostatic.program.ir import Affine
from tostatic.program.quick_tuple import NamedTuple
from tostatic.runtime.codegen.accumulators import accumulator_of
from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.statements import Carry, Running, StatementEmitter
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.expressions import Expr, ExprRewriter, LoopVar, Reduction
from tostatic.runtime.loops.ir import Write
from tostatic.runtime.loops.schedules import tree
from tostatic.runtime.loops.schedules.tree import STRIP

_SKEW = 16  # Arrays that lay 4 KiB apart would compete for the same sets of the cache.


class Held(NamedTuple):
    arrays: Sequence[str]  # One for a value; for a reduction, one for each part of its state.
    strip: LoopRange


class StripEmitter(StatementEmitter):
    def __init__(self, names: CNames, outlined: bool) -> None:
        super().__init__(names, outlined)
        self.held: dict[Expr, Held] = {}
        self._filling: dict[tree.Total, Held] = {}  # Reductions that will be held once complete.
        self._delayed: dict[Write, Held] = {}  # Stores that go to a strip first.

    def emit(self, body: tree.Body) -> None:
        before = self.held
        super().emit(body)
        self.held = before

    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.HoldValues(loop, values, is_vector):
                arrays = {value: self.array(c_type(value.dtype)) for value in values}
                self._hold(arrays, self.range_of(loop), self.vector_hint() if is_vector else ())
            case tree.Staged():
                self._staged(statement)
            case tree.HoldReductions(loop, reductions, body):
                for each in reductions:
                    parts = [*map(self.array, accumulator_of(each).c_types)]
                    self._filling[each] = Held(parts, self.range_of(loop))
                self.emit(body)
                self.held = self.held | {each: self._filling.pop(each) for each in reductions}
            case tree.Begin(reductions):
                for each in reductions:
                    start = accumulator_of(each).start(self.value(each.initial))
                    self.assign(self._filling[each], start)
            case tree.Reduce(reductions, body):
                for each, state in zip(reductions, self.reduce(reductions, body), strict=True):
                    self.assign(self._filling[each], state)
            case tree.JammedSums():
                self._jammed_sums(statement)
            case tree.Compensated(across=tuple()):
                self._compensated_across(statement)
            case _:
                super().statement(statement)

    def declare_first(self, ctype: str, name: str, initial: str) -> None:
        """Declare a variable outside all loops, and never between an `if` and its `else`."""
        self.scopes[0].lines.insert(0, declare(ctype, name, initial))

    def array(self, ctype: str, length: int = STRIP) -> str:
        name = self.fresh("f")
        self.lines.append(declare(ctype, f"{name}[{length + _SKEW}]"))
        return name

    def elements(self, held: Held) -> list[str]:
        """The elements for the current point."""
        position = self.size(Affine.of(held.strip.loop_vars[-1]))
        return [f"{array}[{position} - {held.strip.start}]" for array in held.arrays]

    def assign(self, held: Held, values: Sequence[str]) -> None:
        for element, value in zip(self.elements(held), values):
            self.lines.append(f"{element} = {value};")

    def running(self, total: tree.Total) -> Running:
        if total in self.totals:
            return self.totals[total]
        assert isinstance(total, Reduction)
        return Running(accumulator_of(total), self.elements(self._filling[total]))

    def _compute(self, expr: Expr) -> str:
        if expr not in self.held:
            return super()._compute(expr)
        state = self.elements(self.held[expr])
        text = accumulator_of(expr).result(state) if isinstance(expr, Reduction) else state[0]
        return self.temporary(c_type(expr.dtype), text)

    def store(self, writes: Sequence[Write]) -> None:
        for write, held in self._delayed.items():
            self.assign(held, [self.value(write.value)])
        super().store([write for write in writes if write not in self._delayed])

    def _hold(self, arrays: dict[Expr, str], strip: LoopRange, hint: Sequence[str]) -> None:
        held = {expr: Held([array], strip) for expr, array in arrays.items()}
        with self.loop_over(strip, hint):
            for expr, place in held.items():
                self.assign(place, [self.value(expr)])
        self.held = self.held | held

    def _staged(self, staged: tree.Staged) -> None:
        strip, wide, before = self.range_of(staged.loop), staged.wide, self._delayed

        def array_for(expr: Expr) -> str:
            return self.array(c_type(expr.dtype if wide is None else wide), staged.points)

        hint = [] if wide is None else self.vector_hint()
        stores = {write: Held([array_for(write.value)], strip) for write in staged.stores}
        if staged.loads:
            self._hold({load: array_for(load) for load in staged.loads}, strip, hint)
        self._delayed = before | stores
        self.emit(staged.body)
        self._delayed = before
        if stores:
            with self.loop_over(strip, hint):
                for write, held in stores.items():
                    (value,) = self.elements(held)
                    self.lines.append(f"{self.element(write.target, write.index)} = {value};")

    def _jammed_sums(self, statement: tree.JammedSums) -> None:
        """The last point is repeated to fill its group, so all take their terms in one order."""
        strip, reductions = self.range_of(statement.loop), statement.reductions
        var, (own,) = strip.loop_vars[-1], reductions[0].loop_vars
        with self.strips(strip, statement.factor) as group:
            last = f"{group.stop} - 1"
            starts = [f"ts_min({group.start} + {k}, {last})" for k in range(statement.factor)]
            places = {LoopVar(var.extent): self.temporary("int64_t", text) for text in starts}
            with self.inside("", binds={**group.at(group.start), **places}):
                totals, terms = [], []
                for (twin, place), each in itertools.product(places.items(), reductions):
                    at_twin = ExprRewriter({var: Affine.of(twin)})
                    total = self.temporary("double", self.value(at_twin(each.initial)))
                    (array,) = self._filling[each].arrays
                    totals.append((total, f"{array}[{place} - {strip.start}]"))
                    terms.append(at_twin(each.value))
                with self.strips(self.whole((own,)), STRIP) as run:
                    sums = [self.temporary("float", "-0.0f") for _ in terms]
                    with self.loop_over(run, self.vector_hint(f" reduction(+:{s})" for s in sums)):
                        for part, term in zip(sums, terms, strict=True):
                            value = self.value(term)
                            self.lines.append(f"{part} += {value};")
                    self.lines.extend(f"{total} += {s};" for (total, _), s in zip(totals, sums))
                self.lines.extend(f"{element} = {total};" for total, element in totals)

    def _compensated_across(self, statement: tree.Compensated) -> None:
        """A sum that turns out to be short pays nothing."""
        assert statement.across is not None
        strip = self.range_of(statement.across)
        sums = [array for total in statement.sums for array in self._filling[total].arrays]
        pairs = [(self.array("double"), recent) for recent in sums]
        terms, carries = self.temporary("int64_t", "0"), self.temporary("int64_t", "0")
        lines = [f"ts_carry_each({', '.join(pair)}, {strip.length}, !{carries});" for pair in pairs]
        with self.carrying(Carry(terms, [*lines, f"{carries}++;"])):
            self.emit(statement.body)
        with self.inside(f"if ({carries})"), self.loop_over(strip):
            for pair in pairs:
                self.lines.append("{1} += {0};".format(*self.elements(Held(pair, strip))))
