"""The loops of one kernel on a CPU, arranged so that the compiler can vectorise them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ...program.values import Size, dtype_of
from ..loops.access import narrow_gathers, prefers_inside, runs
from ..loops.expressions import (
    ARG_FOLDS,
    Choice,
    Counter,
    Expr,
    Fold,
    Rewriter,
    computed_in,
    constant_of,
    counters_in,
    walk,
)
from ..loops.kernel import Kernel, Mode, Write
from .code import counting, declare
from .layout import Layout, product
from .points import Points
from .scalars import c_type, from_element, to_element
from .totals import Total

_STRIP = 512  # Points whose folds are held on the stack at a time.
_SUM_STRIP = 4096  # Terms that are summed apart, which keeps a long sum's error small.
_FEW, _LIGHT = 32, 12  # A short loop, in passes; a body worth writing twice, in additions.
_ROWS = 4

_Held = dict[Fold, tuple[Total, list[str]]]  # The arrays that hold the state of each fold.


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


def _usual_tests(kernel: Kernel) -> list[Size]:
    """The tests that nearly all points pass, and that bound the innermost loop simply."""
    usual = walk((expr for write in kernel.writes for expr in write.expressions), arms=1)
    tests = [t for expr in usual if isinstance(expr, Choice) and expr.usual for t in expr.tests]
    return [
        test
        for test in dict.fromkeys(tests)
        if not computed_in([test])
        and counters_in([test]).issubset(kernel.counters)
        and abs(dict(test.terms).get(kernel.counters[-1], 0)) <= 1
    ]


class Nest(Points):
    """The loops of one kernel."""

    def __init__(
        self,
        kernel: Kernel,
        layout: Layout,
        take: Callable[[str, str], str],
        fresh: Callable[[str], str],
        vectors: bool = True,
    ) -> None:
        super().__init__(layout, take, fresh)
        self.kernel, self.vectors = kernel, vectors
        self.totals = {
            write: Total(write.function, write.value.dtype)
            for write in kernel.writes
            if write.mode is Mode.REDUCE and write.function
        }
        self.runs: list[tuple[Counter, ...]] = []
        self._held: dict[Expr, list[str]] = {}  # What is in arrays for the current strip.
        self._span = ("0", "0")
        self._carried = ""  # The length of a packed vector, or the last value of a scan.

    def initial(self, write: Write) -> str:
        assert write.other is not None
        return self.value(write.other)

    def vector_hint(self, clauses: Sequence[str | None]) -> list[str]:
        if not self.vectors or None in clauses:
            return []
        return [f"#pragma omp simd{''.join(filter(None, clauses))}"]

    def versions(
        self, length: str, clauses: Sequence[str | None], values: Sequence[Expr]
    ) -> Iterator[list[str]]:
        """Combining the lanes of a short loop takes longer than the loop, so that has none."""
        hint = self.vector_hint(clauses)
        if length.isdigit() or not hint or sum(expr.cost for expr in walk(values)) > _LIGHT:
            yield hint
            return
        with self.inside([f"if ({length} < {_FEW})"], {}):
            yield []
        with self.inside(["else"], {}):
            yield hint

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
        spans = [("0", self._length(group)) for group in self.runs[bool(span) :]]
        spans = [span, *spans] if span else spans
        with ExitStack() as loops:
            for group, limits in zip(self.runs[:-1], spans, strict=False):
                loops.enter_context(self._run(group, limits))
            self._innermost(states, spans[-1])

    def _length(self, group: Sequence[Counter]) -> str:
        return self.outer(product(*self.layout.sizes(counter.extent for counter in group)))

    @contextmanager
    def _run(
        self, group: Sequence[Counter], span: tuple[str, str], hint: Sequence[str] = ()
    ) -> Iterator[str]:
        name = self.fresh("i")
        counters = {**dict.fromkeys(group, "0"), group[-1]: name}
        with self.inside([*hint, counting(name, *span)], counters):
            yield name

    def _innermost(self, states: Sequence[Sequence[str]], span: tuple[str, str]) -> None:
        clauses = [t.clause(state) for t, state in zip(self.totals.values(), states, strict=True)]
        hint = [] if self.kernel.is_ordered(self.runs[-1][-1]) else self.vector_hint(clauses)
        folds = strip_folds(self.kernel)
        sums = any(t.function == "add" and t.dtype.char in "dD" for t in self.totals.values())
        gathers = narrow_gathers(self.kernel) if hint else []
        tests = _usual_tests(self.kernel) if hint else []
        self._span = span
        if self.kernel.writes[0].mode is Mode.PACK:
            self._pack()
            return
        searches = self.vectors and any(t.finds_position for t in self.totals.values())
        with ExitStack() as strip:
            if folds or gathers or searches:
                strip.enter_context(self._strips(_STRIP))
            elif sums and self.vectors and (tests or len(self.runs) == 1):
                strip.enter_context(self._strips(_SUM_STRIP))
            if clauses and hint and not (folds or gathers or tests):
                start, stop = self._span
                length = stop if start == "0" else f"{stop} - {start}"
                values = [write.value for write in self.kernel.writes]
                for version in self.versions(length, clauses, values):
                    with self._across(version) as position:
                        self._point(states, position)
                return
            for _, group in itertools.groupby(folds, lambda fold: fold.counters):
                self._hold(list(group))
            if gathers:
                self._stage(gathers)
            if searches:
                ((write, reduction),) = self.totals.items()
                self._search(reduction, states[0], write.value, self.runs[-1])
            elif tests:
                self._split(states, hint, tests)
            else:
                with self._across(hint) as position:
                    self._point(states, position)

    def _split(
        self, states: Sequence[Sequence[str]], hint: Sequence[str], tests: Sequence[Size]
    ) -> None:
        """A loop without branches where the tests hold, and a plain one for the points around."""
        group, (start, stop) = self.runs[-1], self._span
        counter, low, high = Size.of(group[-1]), start, stop
        for test in tests:
            factor = dict(test.terms).get(group[-1], 0)
            rest = self.size(test - counter * factor)
            if factor > 0:
                low = f"ts_max({low}, -{rest})"
            else:
                high = f"ts_min({high}, {rest} + 1)" if factor else f"({rest} < 0 ? 0 : {high})"
        low = self.temporary("int64_t", low)
        high = self.temporary("int64_t", f"ts_max({low}, {high})")
        self.settled = set(tests)
        branch = self.inside([f"if ({low} < {high})"], {}, is_branch=True)
        with branch, self._run(group, (low, high), hint) as position:
            self._point(states, position)
        self.settled = set()
        i = self.fresh("i")
        first, step = f"{start} == {low} ? {high} : {start}", f"{i} + 1 == {low} ? {high} : {i} + 1"
        head = f"for (int64_t {i} = {first}; {i} < {stop}; {i} = {step})"
        with self.inside([head], {**dict.fromkeys(group, "0"), group[-1]: i}):
            self._point(states, i)

    def _search(
        self, reduction: Total, state: Sequence[str], value: Expr, group: Sequence[Counter]
    ) -> None:
        """Find a strip's extreme in vectors, and its position only if it is the best so far."""
        extreme, (start, stop) = reduction.extreme(), self._span
        values, found = self._strip_array(extreme.c_types[0]), self.open_total(extreme)
        with self._run(group, self._span, self.vector_hint([extreme.clause(found)])) as i:
            self.lines.append(f"{values}[{i} - {start}] = {self.value(value)};")
            self.add(extreme, found, value, i)
        top = self.temporary(extreme.c_types[0], extreme.result(found))
        with self.inside([f"if ({reduction.improves(state[0], top)})"], {}):
            first, seen = self.temporary("int64_t", stop), f"{values}[{{0}} - {start}]"
            with self._run(group, self._span, self.vector_hint([f" reduction(min:{first})"])) as i:
                hit = f"({seen} == {top}) | ({seen} != {seen})".format(i)
                self.lines.append(f"{first} = ts_min({first}, {hit} ? {i} : INT64_MAX);")
            self.lines.append(f"{state[0]} = {top}, {state[1]} = {first};")
            if reduction.dtype.kind == "b":
                self.lines.append("break;")  # Nothing can be better.

    def fold_states(self, folds: Sequence[Fold]) -> list[list[str]]:
        if not any(fold.function in ARG_FOLDS for fold in folds):
            return super().fold_states(folds)
        states, outer = [], self._span
        for fold in folds:
            reduction = Total(fold.function, fold.value.dtype)
            states.append(self.open_total(reduction))
            self._span = "0", self.extent(fold.counters[0])
            with self._strips(_STRIP):
                self._search(reduction, states[-1], fold.value, fold.counters)
        self._span = outer
        return states

    @contextmanager
    def _strips(self, length: int) -> Iterator[None]:
        (start, stop), name = self._span, self.fresh("j")
        head = f"for (int64_t {name} = {start}; {name} < {stop}; {name} += {length})"
        with self.inside([head], {}):
            self._span = name, self.temporary("int64_t", f"ts_min({stop}, {name} + {length})")
            yield

    def _across(self, hint: Sequence[str]) -> AbstractContextManager[str]:
        """The innermost loop, or one strip of it."""
        return self._run(self.runs[-1], self._span, hint)

    def _slots(self, arrays: Sequence[str]) -> list[str]:
        position = self.size(Size.of(self.runs[-1][-1]))
        return [f"{array}[{position} - {self._span[0]}]" for array in arrays]

    def _compute(self, expr: Expr) -> str:
        if expr not in self._held:
            text = super()._compute(expr)
            return self._opaque(text) if self._is_outer_test(expr) else text
        text, *_ = slots = self._slots(self._held[expr])
        if isinstance(expr, Fold):
            text = Total(expr.function, expr.value.dtype).result(slots)
        return self.temporary(c_type(expr.dtype), text)

    def _is_outer_test(self, expr: Expr) -> bool:
        is_test = expr.dtype.kind == "b" and constant_of(expr) is None
        return is_test and self.vectors and expr.free <= set(self.kernel.counters[:-1])

    def _opaque(self, test: str) -> str:
        """gcc vectorises no choice by what it knows to be a `bool` from outside the loop."""
        name = self.temporary("uint8_t", test)
        self.lines.append(f"TS_OPAQUE({name});")
        return name

    def _strip_array(self, kind: str) -> str:
        name = self.fresh("f")
        self.lines.append(declare(kind, f"{name}[{_STRIP}]"))
        return name

    def _stage(self, loads: Sequence[Expr]) -> None:
        """Make loads for a whole strip one by one, so that the work on them can be vectorised."""
        held = {load: [self._strip_array(c_type(load.dtype))] for load in loads}
        with self._across([]):
            for load, arrays in held.items():
                self._assign(arrays, [self.value(load)])
        self._held.update(held)

    def _hold(self, folds: Sequence[Fold]) -> None:
        """Compute folds for a whole strip, so that they and what uses them are both vectorised."""
        held = {}
        for fold in folds:
            reduction = Total(fold.function, fold.value.dtype)
            held[fold] = reduction, [*map(self._strip_array, reduction.c_types)]
        by_rows = prefers_inside(self.runs[-1][-1], folds[0])
        if by_rows or (by_rows is False and folds[0].function not in ARG_FOLDS):
            (self._fold_by_rows if by_rows else self._fold_by_points)(held)
        else:  # The longer loop goes inside; for a short search that is worth strided loads.
            (start, stop), own = self._span, self.extent(folds[0].counters[-1])
            is_long = f"{stop} - {start} >= {_FEW} || " if by_rows is None else ""
            test = f"{is_long}{own} <= ts_min({stop} - {start}, {_FEW})"
            with self.inside([f"if ({test})"], {}):
                self._fold_by_rows(held)
            with self.inside(["else"], {}):
                self._fold_by_points(held)
        self._held.update((fold, arrays) for fold, (_, arrays) in held.items())

    def _assign(self, arrays: Sequence[str], state: Sequence[str]) -> None:
        self.lines.extend(f"{slot} = {part};" for slot, part in zip(self._slots(arrays), state))

    def _fold_by_points(self, held: _Held) -> None:
        with self._across([]):
            for (_, arrays), state in zip(held.values(), self.fold_states([*held]), strict=True):
                self._assign(arrays, state)

    def _fold_by_rows(self, held: _Held) -> None:
        """Light rows are added several at a time, which saves loads and stores of the totals."""
        with self._across(self.vector_hint([])):
            for fold, (reduction, arrays) in held.items():
                self._assign(arrays, reduction.start(self.value(fold.initial)))
        *outer, row = next(iter(held)).counters
        is_light = sum(expr.cost for expr in walk(fold.value for fold in held)) <= _LIGHT
        with self.nest(outer):
            name, end = self.temporary("int64_t", "0"), self.extent(row)
            for rows in (_ROWS, 1) if is_light else (1,):
                head = f"for (; {name} + {rows} <= {end}; {name} += {rows})"
                with self.inside([head], {row: name}), self._across(self.vector_hint([])):
                    for k, (fold, (reduction, arrays)) in itertools.product(
                        range(rows), held.items()
                    ):
                        value = Rewriter({row: Size.of(row) + k})(fold.value)
                        self.add(reduction, self._slots(arrays), value, f"({name} + {k})")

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

    def _pack(self) -> None:
        """Find 64 flags in vectors, then visit those that are set, with few branches to miss."""
        flags, group, first = self.fresh("f"), self.runs[-1], self.kernel.writes[0]
        self.scopes[0].lines.append(declare("uint8_t", f"{flags}[64]", "{0}"))
        with self._strips(64):
            with self._across(self.vector_hint([])):
                self._assign([flags], [self.initial(first)])
            (start, stop), bits = self._span, self.fresh("b")
            found = f"uint64_t {bits} = ts_bits({flags}, {stop} - {start})"
            # Another thread may have changed the mask since it was counted.
            room = f"{self._carried} < {self.outer(*self.layout.sizes(first.target.shape))}"
            head = f"for ({found}; {bits} && {room}; {bits} &= {bits} - 1)"
            with self.inside([head], {group[-1]: f"({start} + __builtin_ctzll({bits}))"}):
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
        if along != Size.of(self.kernel.counters[-1]):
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
