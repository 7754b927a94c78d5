"""The loops of one kernel on a CPU, arranged so that the compiler can vectorise them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext

from tostatic.program.values import Affine, dtype_of
from tostatic.runtime.codegen.accumulators import totals_of
from tostatic.runtime.codegen.expressions import Carry, Span, compensated, may_be_long
from tostatic.runtime.codegen.names import CNames, product
from tostatic.runtime.codegen.scalars import c_type, from_element, to_element
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.access import copied_rows, narrow_gathers, runs
from tostatic.runtime.loops.expressions import (
    Expr,
    Load,
    LoopVar,
    Piecewise,
    computed_in,
    constant_of,
    counters_in,
    walk,
)
from tostatic.runtime.loops.ir import Kernel, Mode, Write
from .strips import STRIP, StripMiner, strip_folds

_LONG_ROW = 2048  # In bytes.


def _usual_tests(kernel: Kernel) -> list[Affine]:
    """The tests that nearly all points pass, and that bound the innermost loop simply."""
    usual = walk((expr for write in kernel.writes for expr in write.expressions), arms=1)
    tests = [t for expr in usual if isinstance(expr, Piecewise) and expr.usual for t in expr.tests]
    return [
        test
        for test in dict.fromkeys(tests)
        if not computed_in([test])
        and counters_in([test]).issubset(kernel.counters)
        and abs(dict(test.terms).get(kernel.counters[-1], 0)) <= 1
    ]


class LoopEmitter(StripMiner):
    """The loops of one kernel."""

    def __init__(
        self,
        kernel: Kernel,
        layout: CNames,
        take: Callable[[str, str], str],
        fresh: Callable[[str], str],
        vectors: bool = True,
    ) -> None:
        super().__init__(layout, take, fresh, vectors)
        self.kernel = kernel
        self.totals = totals_of(kernel)
        self.runs: list[tuple[LoopVar, ...]] = []
        self._carried = ""  # The length of a packed vector, or the last value of a scan.

    def initial(self, write: Write) -> str:
        assert write.other is not None
        return self.value(write.other)

    def write(self, states: Sequence[Sequence[str]], span: tuple[str, str] | None = None) -> None:
        """The loops; the outermost one over `span`, if there is one."""
        self.runs = runs(self.kernel)
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            self._carried = self.temporary("int64_t", "0")
        elif first.mode is Mode.SCAN:
            kind = c_type(first.value.dtype)
            self._carried = self.temporary(kind, f"({kind}){{0}}")
        if not self.runs:
            self._point(states, "0")
            return
        spans = [Span(self.runs[0], *span)] if span else []
        spans += [Span(group, "0", self._length(group)) for group in self.runs[len(spans) :]]
        sums = compensated(self.totals.values(), states) * may_be_long(self.kernel.counters)
        with self.carrying(sums) as carry, ExitStack() as loops:
            for outer in spans[:-1]:
                loops.enter_context(self.across(outer))
            if first.mode is Mode.PACK:
                self._pack(spans[-1])
            elif self.vectors and (load := copied_rows(self.kernel)):
                self._copy(load, spans[-1])
            else:
                self._innermost(states, spans[-1], carry)

    def _length(self, group: Sequence[LoopVar]) -> str:
        return self.outer(product(*self.layout.sizes(counter.extent for counter in group)))

    def _innermost(
        self, states: Sequence[Sequence[str]], span: Span, carry: Carry | None = None
    ) -> None:
        clauses = [t.clause(state) for t, state in zip(self.totals.values(), states, strict=True)]
        hint = [] if self.kernel.is_ordered(span.counters[-1]) else self.vector_hint(clauses)
        folds = strip_folds(self.kernel)
        gathers = narrow_gathers(self.kernel) if hint else []
        tests = _usual_tests(self.kernel) if hint else []
        searches = self.vectors and any(t.finds_position for t in self.totals.values())
        values = [write.value for write in self.kernel.writes]
        in_strips = folds or gathers or searches
        is_plain = clauses and hint and not (in_strips or tests)
        versions = self.versions(span.length, clauses, values) if is_plain else [(hint, False)]
        for version, is_short in versions:
            with (
                self.strips(span, STRIP) if in_strips else nullcontext(span) as strip,
                self.runs_of_terms(strip, carry, not (in_strips or is_short)) as run,
            ):
                for _, group in itertools.groupby(folds, lambda fold: fold.counters):
                    self.hold_folds(list(group), run, self._length(self.runs[-1]))
                if gathers:
                    self.hold_loads(gathers, run)
                if searches:
                    self.search(self.totals[self.kernel.writes[0]], states[0], values[0], run)
                elif tests:
                    self._split(states, run, version, tests)
                else:
                    with self.across(run, version) as position:
                        self._point(states, position)

    def _split(
        self, states: Sequence[Sequence[str]], span: Span, hint: list[str], tests: Sequence[Affine]
    ) -> None:
        """A loop without branches where the tests hold, and a plain one for the points around."""
        counter, low, high = span.counters[-1], span.start, span.stop
        for test in tests:
            factor = dict(test.terms).get(counter, 0)
            rest = self.size(test - Affine.of(counter) * factor)
            if factor > 0:
                low = f"ts_max({low}, -{rest})"
            else:
                high = f"ts_min({high}, {rest} + 1)" if factor else f"({rest} < 0 ? 0 : {high})"
        low = self.temporary("int64_t", low)
        high = self.temporary("int64_t", f"ts_max({low}, {high})")
        self.settled = set(tests)
        branch = self.inside([f"if ({low} < {high})"], {}, is_branch=True)
        with branch, self.across(Span(span.counters, low, high), hint) as position:
            self._point(states, position)
        self.settled = set()
        i = self.fresh("i")
        first, step = (f"{at} == {low} ? {high} : {at}" for at in (span.start, f"{i} + 1"))
        head = f"for (int64_t {i} = {first}; {i} < {span.stop}; {i} = {step})"
        with self.inside([head], span.at(i)):
            self._point(states, i)

    def _compute(self, expr: Expr) -> str:
        text = super()._compute(expr)
        is_test = expr.dtype.kind == "b" and constant_of(expr) is None
        if is_test and self.vectors and expr.free.issubset(self.kernel.counters[:-1]):
            # gcc vectorises no choice by what it knows to be a `bool` from outside the loop.
            text = self.temporary("uint8_t", text)
            self.lines.append(f"TS_OPAQUE({text});")
        return text

    def _point(self, states: Sequence[Sequence[str]], position: str) -> None:
        for (write, reduction), state in zip(self.totals.items(), states, strict=True):
            self.add(reduction, state, write.value, position)
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            with self.inside([f"if ({self.initial(first)})"], {}):
                self._append()
        elif first.mode is Mode.SCAN:
            self._scan(first)
        else:
            self.store(self.kernel.stores)

    def _copy(self, load: Load, span: Span) -> None:
        """The C library aligns its stores, which pays on a long row."""
        (write,), size = self.kernel.writes, f"({span.length}) * {load.dtype.itemsize}"
        with self.inside([f"if ({size} >= {_LONG_ROW})"], span.at(span.start)):
            places = self.element(write.target, write.index), self.element(load.array, load.index)
            self.lines.append(f"__builtin_memmove(&{places[0]}, &{places[1]}, {size});")
        with self.inside(["else"], {}):
            self._innermost([], span)

    def _pack(self, span: Span) -> None:
        """Find 64 flags in vectors, then visit those that are set, with few branches to miss."""
        flags, first = self.fresh("f"), self.kernel.writes[0]
        self.scopes[0].lines.append(declare("uint8_t", f"{flags}[64]", "{0}"))
        with self.strips(span, 64) as strip:
            with self.across(strip, self.vector_hint()):
                self.assign([flags], strip, [self.initial(first)])
            bits = self.fresh("b")
            found = f"uint64_t {bits} = ts_bits({flags}, {strip.length})"
            # Another thread may have changed the mask since it was counted.
            room = f"{self._carried} < {self.outer(*self.layout.sizes(first.target.shape))}"
            head = f"for ({found}; {bits} && {room}; {bits} &= {bits} - 1)"
            with self.inside([head], strip.at(f"({strip.start} + __builtin_ctzll({bits}))")):
                self._append()

    def _append(self) -> None:
        for write in self.kernel.writes:
            value = to_element(write.value.dtype, self.value(write.value))
            self.lines.append(f"{self.pointer(write.target)}[{self._carried}] = {value};")
        self.lines.append(f"{self._carried}++;")

    def _scan(self, write: Write) -> None:
        dtype, along = dtype_of(write.target), write.index[write.axis]
        value, started = self.value(write.value), self.size(along)
        previous = self._carried
        if along != Affine.of(self.kernel.counters[-1]):
            index = tuple(i - (axis == write.axis) for axis, i in enumerate(write.index))
            before = from_element(dtype, self.element(write.target, index))
            previous = f"{started} ? {before} : {value}"
        running = f"{started} ? {self.combined(write, previous, value)} : {value}"
        result = self.temporary(c_type(dtype), running)
        if previous == self._carried:
            self.lines.append(f"{self._carried} = {result};")
        self.lines.append(
            f"{self.element(write.target, write.index)} = {to_element(dtype, result)};"
        )
