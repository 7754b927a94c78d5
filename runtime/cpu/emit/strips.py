"""Works on a strip of a kernel's points at a time, so that folds and gathers can be vectorised."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tostatic.program.values import Affine
from tostatic.runtime.codegen.accumulators import Accumulator
from tostatic.runtime.codegen.expressions import Carry, ExprEmitter, Span, compensated, may_be_long
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.access import prefers_inside
from tostatic.runtime.loops.expressions import ARG_FOLDS, Expr, Reduction, Rewriter, walk
from tostatic.runtime.loops.ir import Kernel

STRIP = 512  # Points whose values are held on the stack at a time.
_FEW, _LIGHT = 32, 12  # A short loop, in passes; a body worth writing twice, in additions.
_ROWS = 4  # Of a fold, that are added in one go.


def strip_folds(kernel: Kernel) -> list[Reduction]:
    """The folds that vary with the innermost loop and with no other fold, each after its parts."""
    return sorted(
        (
            expr
            for expr in walk((e for write in kernel.writes for e in write.expressions), arms=0)
            if isinstance(expr, Reduction)
            and expr.free.issubset(kernel.counters)
            and not expr.free.isdisjoint(kernel.counters[-1:])
        ),
        key=lambda fold: fold.depth,
    )


def _is_light(values: Iterable[Expr]) -> bool:
    return sum(expr.cost for expr in walk(values)) <= _LIGHT


def _total(fold: Reduction) -> Accumulator:
    return Accumulator(fold.function, fold.value.dtype)


class StripMiner(ExprEmitter):
    """Without `vectors` it gives no hints, as for a kernel that is written in place."""

    def __init__(
        self,
        layout: CNames,
        take: Callable[[str, str], str],
        fresh: Callable[[str], str],
        vectors: bool,
    ) -> None:
        super().__init__(layout, take, fresh)
        self.vectors = vectors
        self._held: dict[Expr, tuple[list[str], Span]] = {}  # What is in arrays, for which strip.

    def vector_hint(self, clauses: Sequence[str | None] = ()) -> list[str]:
        if not self.vectors or None in clauses:
            return []
        return [f"#pragma omp simd{''.join(filter(None, clauses))}"]

    def versions(
        self, length: str, clauses: Sequence[str | None], values: Sequence[Expr]
    ) -> Iterator[tuple[list[str], bool]]:
        """Combining the lanes of a short loop takes longer than the loop, so that has none."""
        hint = self.vector_hint(clauses)
        if length.isdigit() or not hint or not _is_light(values):
            yield hint, False
            return
        with self.inside([f"if ({length} < {_FEW})"], {}):
            yield [], True
        with self.inside(["else"], {}):
            yield hint, False

    def _array(self, kind: str) -> str:
        name = self.fresh("f")
        self.lines.append(declare(kind, f"{name}[{STRIP}]"))
        return name

    def slots(self, arrays: Sequence[str], strip: Span) -> list[str]:
        """The elements for the current point, of arrays that have one for each in the strip."""
        position = self.size(Affine.of(strip.counters[-1]))
        return [f"{array}[{position} - {strip.start}]" for array in arrays]

    def assign(self, arrays: Sequence[str], strip: Span, values: Sequence[str]) -> None:
        self.lines.extend(f"{s} = {value};" for s, value in zip(self.slots(arrays, strip), values))

    def _compute(self, expr: Expr) -> str:
        if expr not in self._held:
            return super()._compute(expr)
        slots = self.slots(*self._held[expr])
        text = _total(expr).result(slots) if isinstance(expr, Reduction) else slots[0]
        return self.temporary(c_type(expr.dtype), text)

    def hold_loads(self, loads: Sequence[Expr], strip: Span) -> None:
        """Make loads for a whole strip one by one, so that the work on them can be vectorised."""
        held = {load: [self._array(c_type(load.dtype))] for load in loads}
        with self.across(strip):
            for load, arrays in held.items():
                self.assign(arrays, strip, [self.value(load)])
        self._held.update((load, (arrays, strip)) for load, arrays in held.items())

    def hold_folds(self, folds: Sequence[Reduction], strip: Span, points: str) -> None:
        """Compute folds with the same counters for a strip of a loop with so many `points`.

        The order of a fold's terms must not depend on the strip, or equal rows could differ.
        """
        held = {fold: [*map(self._array, _total(fold).c_types)] for fold in folds}
        by_rows = prefers_inside(strip.counters[-1], folds[0])
        if by_rows:
            self._fold_by_rows(held, strip)
        elif by_rows is False and folds[0].function not in ARG_FOLDS:
            self._fold_by_points(held, strip)
        else:  # The longer loop goes inside; for a short search that is worth strided loads.
            is_long = f"{points} >= {_FEW} || " if by_rows is None else ""
            is_longer = f"{self.extent(folds[0].counters[-1])} <= ts_min({points}, {_FEW})"
            with self.inside([f"if ({is_long}{is_longer})"], {}):
                self._fold_by_rows(held, strip)
            with self.inside(["else"], {}):
                self._fold_by_points(held, strip)
        self._held.update((fold, (arrays, strip)) for fold, arrays in held.items())

    def _fold_by_points(self, held: dict[Reduction, list[str]], strip: Span) -> None:
        with self.across(strip):
            for arrays, state in zip(held.values(), self.fold_states([*held]), strict=True):
                self.assign(arrays, strip, state)

    def _fold_by_rows(self, held: dict[Reduction, list[str]], strip: Span) -> None:
        with self.across(strip, self.vector_hint()):
            for fold, arrays in held.items():
                self.assign(arrays, strip, _total(fold).start(self.value(fold.initial)))
        *outer, row = counters = next(iter(held)).counters
        sums = compensated(map(_total, held), held.values()) if may_be_long(counters) else []
        with self._carrying_across(sums, strip) as carry, self.nest(outer):
            rows = Span([row], "0", self.extent(row))
            with self.runs_of_terms(rows, carry) as run:
                self._add_rows(held, strip, run)

    def _add_rows(self, held: dict[Reduction, list[str]], strip: Span, run: Span) -> None:
        """Light rows are added several at a time, which saves loads and stores of the totals."""
        (row,), name = run.counters, self.temporary("int64_t", run.start)
        for rows in (_ROWS, 1) if _is_light(fold.value for fold in held) else (1,):
            head = f"for (; {name} + {rows} <= {run.stop}; {name} += {rows})"
            with self.inside([head], {row: name}), self.across(strip, self.vector_hint()):
                for k, fold in itertools.product(range(rows), held):
                    value = Rewriter({row: Affine.of(row) + k})(fold.value)
                    self.add(_total(fold), self.slots(held[fold], strip), value, f"({name} + {k})")

    @contextmanager
    def _carrying_across(self, sums: list[str], strip: Span) -> Iterator[Carry | None]:
        """As `carrying`, for arrays of sums. A fold that turns out to be short pays nothing."""
        if not sums:
            yield None
            return
        pairs = [(self._array("double"), recent) for recent in sums]
        terms, carries = self.temporary("int64_t", "0"), self.temporary("int64_t", "0")
        lines = [f"ts_carry_each({', '.join(pair)}, {strip.length}, !{carries});" for pair in pairs]
        yield Carry(terms, [*lines, f"{carries}++;"])
        with self.inside([f"if ({carries})"], {}), self.across(strip):
            for pair in pairs:
                self.lines.append("{1} += {0};".format(*self.slots(pair, strip)))

    def fold_states(self, folds: Sequence[Reduction]) -> list[list[str]]:
        if not any(fold.function in ARG_FOLDS for fold in folds):
            return super().fold_states(folds)
        states = [self.open_total(_total(fold)) for fold in folds]
        for fold, state in zip(folds, states, strict=True):
            with self.strips(
                Span(fold.counters, "0", self.extent(fold.counters[0])), STRIP
            ) as strip:
                self.search(_total(fold), state, fold.value, strip)
        return states

    def search(
        self, reduction: Accumulator, state: Sequence[str], value: Expr, strip: Span
    ) -> None:
        """Find a strip's extreme in vectors, and its position only if it is the best so far."""
        extreme = reduction.extreme()
        values, found = [self._array(extreme.c_types[0])], self.open_total(extreme)
        with self.across(strip, self.vector_hint([extreme.clause(found)])) as position:
            self.assign(values, strip, [self.value(value)])
            self.add(extreme, found, value, position)
        top = self.temporary(extreme.c_types[0], extreme.result(found))
        with self.inside([f"if ({reduction.improves(state[0], top)})"], {}):
            first = self.temporary("int64_t", strip.stop)
            with self.across(strip, self.vector_hint([f" reduction(min:{first})"])) as position:
                (seen,) = self.slots(values, strip)
                hit = f"({seen} == {top}) | ({seen} != {seen})"
                self.lines.append(f"{first} = ts_min({first}, {hit} ? {position} : INT64_MAX);")
            self.lines.append(f"{state[0]} = {top}, {state[1]} = {first};")
            if reduction.dtype.kind == "b":
                self.lines.append("break;")  # Nothing can be better.
