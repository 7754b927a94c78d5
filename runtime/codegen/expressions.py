"""Writes expressions as C statements, each in the outermost loop that it does not vary within."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from tostatic.program.values import Affine, Operand, Shape, Value, dtype_of
from ..loops.expressions import Apply, Computed, Expr, Load, LoopVar, Number, Piecewise, Reduction
from ..loops.ir import Mode, Write
from .accumulators import RUN_OF_TERMS, Accumulator
from .names import CNames, pointer_type, product, total
from .scalars import c_type, call, from_element, integer, to_element
from .syntax import braced, counting, declare


@dataclass
class Scope:
    counters: Mapping[LoopVar, str]
    is_branch: bool = False  # What is computed in it may be unsafe outside it.
    is_vector: bool = False
    lines: list[str] = field(default_factory=list)
    known: dict[Expr, str] = field(default_factory=dict)


class Span(NamedTuple):
    """A stretch of one loop. Its counters step as one: the last counts, and the others are 0."""

    counters: Sequence[LoopVar]
    start: str
    stop: str

    @property
    def length(self) -> str:
        return self.stop if self.start == "0" else f"{self.stop} - {self.start}"

    def at(self, position: str) -> dict[LoopVar, str]:
        return {**dict.fromkeys(self.counters, "0"), self.counters[-1]: position}


class Carry(NamedTuple):
    """How long sums keep their rounding errors small. See `ts_carry`."""

    terms: str  # The variable that counts the terms since the last time.
    lines: Sequence[str]


def compensated(totals: Iterable[Accumulator], states: Iterable[Sequence[str]]) -> list[str]:
    """The variables of those reductions whose rounding errors would grow with their length."""
    return [part for each, state in zip(totals, states) if each.is_compensated for part in state]


def may_be_long(counters: Iterable[LoopVar]) -> bool:
    extents = [counter.extent.known for counter in counters]
    return None in extents or math.prod(filter(None, extents)) > RUN_OF_TERMS


class ExprEmitter:
    """The body of one kernel. Whoever owns it opens the loops; folds open their own.

    `take(c_type, text)` turns an expression of the entry function into one that the body can use.
    """

    def __init__(
        self, layout: CNames, take: Callable[[str, str], str], fresh: Callable[[str], str]
    ) -> None:
        self.layout, self.fresh, self._take = layout, fresh, take
        self.scopes = [Scope({})]
        self.settled: set[Affine] = set()  # Tests that hold in the open loops.

    @property
    def lines(self) -> list[str]:
        return self.scopes[-1].lines

    def versions(
        self, length: str, clauses: Sequence[str | None], values: Sequence[Expr]
    ) -> Iterator[tuple[list[str], bool]]:
        """Each way to write an innermost loop of reductions: its hint, and whether it is short."""
        yield [], False

    def temporary(self, kind: str, text: str) -> str:
        name = self.fresh("t")
        self.lines.append(declare(kind, name, text))
        return name

    @contextmanager
    def inside(
        self, head: Sequence[str], counters: Mapping[LoopVar, str], is_branch: bool = False
    ) -> Iterator[None]:
        """A block that binds counters. `head` is the line that opens it, after any vector hint."""
        self.scopes.append(Scope(counters, is_branch, is_vector=len(head) > 1))
        yield
        body = self.scopes.pop().lines
        self.lines.extend([*head[:-1], *braced(head[-1], body)])

    @contextmanager
    def across(self, span: Span, hint: Sequence[str] = ()) -> Iterator[str]:
        name = self.fresh("i")
        with self.inside([*hint, counting(name, span.start, span.stop)], span.at(name)):
            yield name

    @contextmanager
    def strips(self, span: Span, length: int) -> Iterator[Span]:
        name = self.fresh("j")
        head = f"for (int64_t {name} = {span.start}; {name} < {span.stop}; {name} += {length})"
        with self.inside([head], {}):
            stop = self.temporary("int64_t", f"ts_min({span.stop}, {name} + {length})")
            yield Span(span.counters, name, stop)

    def outer(self, text: str) -> str:
        """An integer of the entry function. Constants stay in the text."""
        return text if text.strip("(-)").isdigit() else self._take("int64_t", text)

    def extent(self, counter: LoopVar) -> str:
        return self.outer(self.layout.size(counter.extent))

    def size(self, size: Affine) -> str:
        inner = [(v, n) for v, n in size.terms if isinstance(v, LoopVar | Computed)]
        fixed = Affine(0, tuple(term for term in size.terms if term not in inner))
        terms = sorted(product(self._variable(value), integer(n)) for value, n in inner)
        return total([self.outer(self.layout.size(fixed)), *terms], size.constant)

    def _variable(self, value: Value) -> str:
        if isinstance(value, Computed):
            return self.value(value.element)
        assert isinstance(value, LoopVar)
        return next(s.counters[value] for s in reversed(self.scopes) if value in s.counters)

    def pointer(self, array: Operand) -> str:
        return self._take(pointer_type(array), self.layout.array(array).data)

    def element(self, array: Operand, index: Shape) -> str:
        offsets = [
            product(self.size(i), self.outer(stride))
            for i, stride in zip(index, self.layout.array(array).strides, strict=True)
            if i != Affine(0)
        ]
        return f"{self.pointer(array)}[{' + '.join(offsets) or '0'}]"

    def value(self, expr: Expr) -> str:
        """A name or a literal."""
        branch = 0
        for depth in reversed(range(len(self.scopes))):
            scope = self.scopes[depth]
            if expr in scope.known:
                return scope.known[expr]
            branch = branch or depth * scope.is_branch
            if not expr.free.isdisjoint(scope.counters):
                break
        depth = max(depth, branch)
        self.scopes, inner = self.scopes[: depth + 1], self.scopes[depth + 1 :]
        text = self.scopes[depth].known[expr] = self._compute(expr)
        self.scopes += inner
        return text

    def _compute(self, expr: Expr) -> str:
        if isinstance(expr, Number):
            return self._number(expr)
        if isinstance(expr, Piecewise):
            return self._choice(expr)
        if isinstance(expr, Load):
            text = from_element(expr.dtype, self.element(expr.array, expr.index))
        elif isinstance(expr, Apply):
            dtypes = [argument.dtype for argument in expr.arguments]
            operands = [*map(self.value, expr.arguments)]
            text = call(expr.function, expr.dtype, dtypes, operands, self.scopes[-1].is_vector)
        else:
            assert isinstance(expr, Reduction)
            text = Accumulator(expr.function, expr.value.dtype).result(self.fold_states([expr])[0])
        return self.temporary(c_type(expr.dtype), text)

    def _choice(self, choice: Piecewise) -> str:
        tests = [f"{self.size(test)} >= 0" for test in choice.tests if test not in self.settled]
        if not tests:
            return self.value(choice.inside)
        name = self.fresh("t")
        self.lines.append(declare(c_type(choice.dtype), name))
        for head, arm in ((f"if ({' && '.join(tests)})", choice.inside), ("else", choice.outside)):
            with self.inside([head], {}, is_branch=True):
                value = self.value(arm)
                self.lines.append(f"{name} = {value};")
        return name

    def _number(self, number: Number) -> str:
        operand = number.operand
        if isinstance(operand, Affine) and operand.terms:
            text = self.size(operand)
            return text if text.isidentifier() else self.temporary("int64_t", text)
        text = self.layout.scalar(operand)
        return self._take(c_type(number.dtype), text) if isinstance(operand, Value) else text

    def open_total(self, reduction: Accumulator, initial: str | None = None) -> list[str]:
        return [*map(self.temporary, reduction.c_types, reduction.start(initial))]

    def add(self, reduction: Accumulator, state: Sequence[str], value: Expr, position: str) -> None:
        self.lines.append(reduction.update(state, reduction.of(self.value(value), position)))

    def fold_states(self, folds: Sequence[Reduction]) -> list[list[str]]:
        """Run folds that have the same counters in one nest of loops."""
        totals = [Accumulator(fold.function, fold.value.dtype) for fold in folds]
        states = [self.open_total(t, self.value(f.initial)) for t, f in zip(totals, folds)]
        clauses = [reduction.clause(state) for reduction, state in zip(totals, states)]
        *outer, last = folds[0].counters
        sums = compensated(totals, states) if may_be_long(folds[0].counters) else []
        versions = self.versions(self.extent(last), clauses, [f.value for f in folds])
        for hint, is_short in versions:
            row = Span([last], "0", self.extent(last))
            with (
                self.carrying([] if is_short and not outer else sums) as carry,
                self.nest(outer),
                self.runs_of_terms(row, carry, not is_short) as run,
                self.across(run, hint) as position,
            ):
                for fold, reduction, state in zip(folds, totals, states):
                    self.add(reduction, state, fold.value, position)
        return states

    @contextmanager
    def carrying(self, sums: Sequence[str]) -> Iterator[Carry | None]:
        """Around the loops of long sums. What it gives is for `runs_of_terms`."""
        if not sums:
            yield None
            return
        pairs = [(self.temporary("double", "-0.0"), recent) for recent in sums]
        lines = [f"ts_carry(&{earlier}, &{recent});" for earlier, recent in pairs]
        yield Carry(self.temporary("int64_t", "0"), lines)
        self.lines.extend(f"{recent} += {earlier};" for earlier, recent in pairs)

    @contextmanager
    def runs_of_terms(self, span: Span, carry: Carry | None, cuts: bool = True) -> Iterator[Span]:
        """Carries after enough terms of a loop. One that is short anyway needs no `cuts`."""
        with self.strips(span, RUN_OF_TERMS) if carry and cuts else nullcontext(span) as run:
            yield run
            if carry:
                with self.inside([f"if (({carry.terms} += {run.length}) >= {RUN_OF_TERMS})"], {}):
                    self.lines.extend([*carry.lines, f"{carry.terms} = 0;"])

    @contextmanager
    def nest(self, counters: Sequence[LoopVar]) -> Iterator[None]:
        """Whole loops, one inside the other."""
        with ExitStack() as loops:
            for counter in counters:
                loops.enter_context(self.across(Span([counter], "0", self.extent(counter))))
            yield

    def store(self, writes: Sequence[Write]) -> None:
        """Make the stores and scatters of one point, after all of its loads."""
        places = [(self.element(w.target, w.index), self.value(w.value)) for w in writes]
        for write, (place, value) in zip(writes, places, strict=True):
            dtype = dtype_of(write.target)
            if write.mode is Mode.SCATTER and write.function:
                value = self.combined(write, from_element(dtype, place), value)
            self.lines.append(f"{place} = {to_element(dtype, value)};")

    def combined(self, write: Write, old: str, value: str) -> str:
        assert write.function is not None
        dtype = dtype_of(write.target)
        operands = [self.temporary(c_type(dtype), old), value]
        return self.temporary(c_type(dtype), call(write.function, dtype, [dtype] * 2, operands))
