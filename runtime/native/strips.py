"""Works on a strip of a kernel's points at a time, so that folds and gathers can be vectorised."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...program.values import Size
from ..loops.access import prefers_inside
from ..loops.expressions import ARG_FOLDS, Counter, Expr, Fold, Rewriter, walk
from ..loops.kernel import Kernel
from .code import counting, declare
from .layout import Layout
from .points import Points
from .scalars import c_type
from .totals import Total

STRIP = 512  # Points whose values are held on the stack at a time.
_FEW, _LIGHT = 32, 12  # A short loop, in passes; a body worth writing twice, in additions.
_ROWS = 4  # Of a fold, that are added in one go.


class Span(NamedTuple):
    """A stretch of one loop. Its counters step as one: the last counts, and the others are 0."""

    counters: Sequence[Counter]
    start: str
    stop: str

    @property
    def length(self) -> str:
        return self.stop if self.start == "0" else f"{self.stop} - {self.start}"

    def at(self, position: str) -> dict[Counter, str]:
        return {**dict.fromkeys(self.counters, "0"), self.counters[-1]: position}


def strip_folds(kernel: Kernel) -> list[Fold]:
    """The folds that vary with the innermost loop and with no other fold, each after its parts."""
    return sorted(
        (
            expr
            for expr in walk((e for write in kernel.writes for e in write.expressions), arms=0)
            if isinstance(expr, Fold)
            and expr.free.issubset(kernel.counters)
            and not expr.free.isdisjoint(kernel.counters[-1:])
        ),
        key=lambda fold: fold.depth,
    )


def _is_light(values: Iterable[Expr]) -> bool:
    return sum(expr.cost for expr in walk(values)) <= _LIGHT


def _total(fold: Fold) -> Total:
    return Total(fold.function, fold.value.dtype)


class Strips(Points):
    """Without `vectors` it gives no hints, as for a kernel that is written in place."""

    def __init__(
        self,
        layout: Layout,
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
    ) -> Iterator[list[str]]:
        """Combining the lanes of a short loop takes longer than the loop, so that has none."""
        hint = self.vector_hint(clauses)
        if length.isdigit() or not hint or not _is_light(values):
            yield hint
            return
        with self.inside([f"if ({length} < {_FEW})"], {}):
            yield []
        with self.inside(["else"], {}):
            yield hint

    @contextmanager
    def across(self, span: Span, hint: Sequence[str] = ()) -> Iterator[str]:
        name = self.fresh("i")
        with self.inside([*hint, counting(name, span.start, span.stop)], span.at(name)):
            yield name

    @contextmanager
    def strips(self, span: Span, length: int = STRIP) -> Iterator[Span]:
        name = self.fresh("j")
        head = f"for (int64_t {name} = {span.start}; {name} < {span.stop}; {name} += {length})"
        with self.inside([head], {}):
            stop = self.temporary("int64_t", f"ts_min({span.stop}, {name} + {length})")
            yield Span(span.counters, name, stop)

    def _array(self, kind: str) -> str:
        name = self.fresh("f")
        self.lines.append(declare(kind, f"{name}[{STRIP}]"))
        return name

    def slots(self, arrays: Sequence[str], strip: Span) -> list[str]:
        """The elements for the current point, of arrays that have one for each in the strip."""
        position = self.size(Size.of(strip.counters[-1]))
        return [f"{array}[{position} - {strip.start}]" for array in arrays]

    def assign(self, arrays: Sequence[str], strip: Span, values: Sequence[str]) -> None:
        self.lines.extend(f"{s} = {value};" for s, value in zip(self.slots(arrays, strip), values))

    def _compute(self, expr: Expr) -> str:
        if expr not in self._held:
            return super()._compute(expr)
        slots = self.slots(*self._held[expr])
        text = _total(expr).result(slots) if isinstance(expr, Fold) else slots[0]
        return self.temporary(c_type(expr.dtype), text)

    def hold_loads(self, loads: Sequence[Expr], strip: Span) -> None:
        """Make loads for a whole strip one by one, so that the work on them can be vectorised."""
        held = {load: [self._array(c_type(load.dtype))] for load in loads}
        with self.across(strip):
            for load, arrays in held.items():
                self.assign(arrays, strip, [self.value(load)])
        self._held.update((load, (arrays, strip)) for load, arrays in held.items())

    def hold_folds(self, folds: Sequence[Fold], strip: Span) -> None:
        """Compute folds with the same counters for a whole strip."""
        held = {fold: [*map(self._array, _total(fold).c_types)] for fold in folds}
        by_rows = prefers_inside(strip.counters[-1], folds[0])
        if by_rows:
            self._fold_by_rows(held, strip)
        elif by_rows is False and folds[0].function not in ARG_FOLDS:
            self._fold_by_points(held, strip)
        else:  # The longer loop goes inside; for a short search that is worth strided loads.
            is_long = f"{strip.length} >= {_FEW} || " if by_rows is None else ""
            is_longer = f"{self.extent(folds[0].counters[-1])} <= ts_min({strip.length}, {_FEW})"
            with self.inside([f"if ({is_long}{is_longer})"], {}):
                self._fold_by_rows(held, strip)
            with self.inside(["else"], {}):
                self._fold_by_points(held, strip)
        self._held.update((fold, (arrays, strip)) for fold, arrays in held.items())

    def _fold_by_points(self, held: dict[Fold, list[str]], strip: Span) -> None:
        with self.across(strip):
            for arrays, state in zip(held.values(), self.fold_states([*held]), strict=True):
                self.assign(arrays, strip, state)

    def _fold_by_rows(self, held: dict[Fold, list[str]], strip: Span) -> None:
        """Light rows are added several at a time, which saves loads and stores of the totals."""
        with self.across(strip, self.vector_hint()):
            for fold, arrays in held.items():
                self.assign(arrays, strip, _total(fold).start(self.value(fold.initial)))
        *outer, row = next(iter(held)).counters
        with self.nest(outer):
            name, end = self.temporary("int64_t", "0"), self.extent(row)
            for rows in (_ROWS, 1) if _is_light(fold.value for fold in held) else (1,):
                head = f"for (; {name} + {rows} <= {end}; {name} += {rows})"
                with self.inside([head], {row: name}), self.across(strip, self.vector_hint()):
                    for k, fold in itertools.product(range(rows), held):
                        value = Rewriter({row: Size.of(row) + k})(fold.value)
                        state = self.slots(held[fold], strip)
                        self.add(_total(fold), state, value, f"({name} + {k})")

    def fold_states(self, folds: Sequence[Fold]) -> list[list[str]]:
        if not any(fold.function in ARG_FOLDS for fold in folds):
            return super().fold_states(folds)
        states = [self.open_total(_total(fold)) for fold in folds]
        for fold, state in zip(folds, states, strict=True):
            with self.strips(Span(fold.counters, "0", self.extent(fold.counters[0]))) as strip:
                self.search(_total(fold), state, fold.value, strip)
        return states

    def search(self, reduction: Total, state: Sequence[str], value: Expr, strip: Span) -> None:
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
