"""Prints the loops of one kernel for a CPU, arranged so that the C compiler can vectorise them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext

from tostatic.program.ir import Affine, Operand
from tostatic.program.types import BOOL
from tostatic.program.values import array_type, constant, dtype_of
from tostatic.runtime.codegen.accumulators import accumulators_of
from tostatic.runtime.codegen.expressions import Carry, LoopRange, all_settled, compensated
from tostatic.runtime.codegen.names import CNames, product
from tostatic.runtime.codegen.scalars import c_type, from_element, to_element
from tostatic.runtime.loops.access import (
    collapse,
    copied_rows,
    counted_flag,
    flags_to_widen,
    is_compute_bound,
    narrow_gathers,
    run_time_exponent,
    transposed_load,
    usual_tests,
)
from tostatic.runtime.loops.expressions import Expr, Leaf, Load, LoopVar, apply, constant_of, walk
from tostatic.runtime.loops.ir import Kernel, Mode, Write
from tostatic.runtime.loops.masks import masked_work
from .masks import MaskEmitter
from .strips import STRIP, strip_reductions

States = Sequence[Sequence[str]]
Flags = tuple[Sequence[Expr], Sequence[Write]]

_LONG_ROW = 2048  # In bytes.
_FEW_EXPRESSIONS = 20
_TILE, _NARROW_TILE = 128, 32  # The columns of a transpose that are written together.


class LoopEmitter(MaskEmitter):
    """Prints one kernel. `states` always holds the variables of each of its accumulators."""

    def __init__(self, kernel: Kernel, names: CNames, outlined: bool = False) -> None:
        super().__init__(names, outlined)
        self.kernel = kernel
        self.accs = accumulators_of(kernel)
        self.groups = collapse(kernel)
        only_reduces = len(self.accs) == len(kernel.writes)
        self.stops_early = only_reduces and all(acc.stops_early for acc in self.accs.values())
        self._is_heavy = outlined and is_compute_bound(kernel)
        self._carried = ""  # The length of a packed vector, or the last value of a scan.
        self._widened: dict[Write, tuple[list[str], LoopRange]] = {}  # Stores that go to a strip.
        self._squares: list[Expr] = []  # The powers whose exponent is 2 in the open version.

    def write(self, states: States, span: tuple[str, str] | None = None) -> None:
        """Emit the loops. The outermost one runs only over `span`, if there is one."""
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            self._carried = self.temporary("int64_t", "0")
        elif first.mode is Mode.SCAN:
            ctype = c_type(first.value.dtype)
            self._carried = self.temporary(ctype, f"({ctype}){{0}}")
        if not self.groups:
            self._point(states, "0")
            return
        spans = [LoopRange(self.groups[0], *span)] if span else []
        spans += [LoopRange(group, "0", self._length(group)) for group in self.groups[len(spans) :]]
        for _ in self._versions_by_exponent():
            self._nest(states, spans)

    def _versions_by_exponent(self) -> Iterator[None]:
        """Unswitch a loop on whether its powers are squares, if two versions compile quickly.

        They do if the loop is light, or if the general one is scalar, as it is for integers and
        complex numbers. Other powers of floats branch for each vector; see `TS_POWER`.
        """
        is_light = len(self.kernel.expressions) <= _FEW_EXPRESSIONS
        exponents = {
            power: exponent
            for power in walk(self.kernel.roots, arms=0)
            if (exponent := run_time_exponent(power)) and power.free and not exponent.arrays
            if is_light or power.dtype.kind != "f"
        }
        if not (exponents and self.outlined):
            yield
            return
        tests = (
            apply("equal", BOOL.dtype, e, Leaf(constant(2, e.dtype))) for e in exponents.values()
        )
        all_squares = " && ".join(map(self.value, tests))
        for head, self._squares in ((f"if ({all_squares})", [*exponents]), ("else", [])):
            with self.inside(head, is_branch=True):
                self._held.clear()
                yield

    def _nest(self, states: States, spans: Sequence[LoopRange]) -> None:
        first = self.kernel.writes[0]
        sums = compensated(self.accs.values(), states, self.kernel.loop_vars)
        with self.carrying(sums) as carry, ExitStack() as loops:
            if self.outlined and len(spans) > 1:
                spans = [*spans[:-1], loops.enter_context(self._tiles(*spans[-2:]))]
            for outer in spans[:-1]:
                loops.enter_context(self.loop_over(outer))
                if self.stops_early and self.outlined:
                    self.lines.append(f"if ({all_settled(self.accs.values(), states)}) break;")
            if first.mode is Mode.PACK:
                self._pack(spans[-1])
            elif self.outlined and (load := copied_rows(self.kernel)):
                self._copy(load, spans[-1])
            else:
                self._innermost(states, spans[-1], carry)

    def _tiles(self, outer: LoopRange, inner: LoopRange) -> AbstractContextManager[LoopRange]:
        """Strip-mine the inner loop of a transpose, outside all other loops.

        The lines of the rows in one tile then stay in the cache until the next pass uses more of
        them. Rows that are a multiple of 1 KiB apart compete for a few sets, so fewer fit.
        """
        load = transposed_load(self.kernel, outer.loop_vars[-1], inner.loop_vars[-1])
        if load is None or (inner.length.isdigit() and int(inner.length) <= _NARROW_TILE):
            return nullcontext(inner)
        axes = zip(load.index, self.names.array(load.array).strides, strict=True)
        stride = next(self.outer(text) for i, text in axes if i.factor(inner.loop_vars[-1]))
        size = load.dtype.itemsize
        width = f"{stride} * {size} % 1024 ? {_TILE} : {max(_NARROW_TILE, 64 // size)}"
        return self.strips(inner, self.temporary("int64_t", width))

    def stride(self, array: Operand, subscript: Affine, text: str) -> str:
        """A compiler gives up on vectorising a loop with an odd constant stride, as over records.

        With a stride that it cannot see, it loads the lanes one by one, which pays for heavy work.
        """
        if self._is_heavy and text.isdigit() and subscript.factor(self.kernel.loop_vars[-1]):
            is_regular = int(text) <= 4 or int(text).bit_count() == 1
            if not (is_regular and array_type(array).is_aligned):
                return self.capture("int64_t", text)
        return super().stride(array, subscript, text)

    def _length(self, group: Sequence[LoopVar]) -> str:
        return self.outer(product(*self.names.sizes(var.extent for var in group)))

    def _innermost(self, states: States, span: LoopRange, carry: Carry | None = None) -> None:
        """Emit the innermost loop: in versions, in strips, or with its boundary peeled off."""
        clauses = [a.clause(state) for a, state in zip(self.accs.values(), states, strict=True)]
        hint = [] if self.kernel.is_innermost_ordered else self.vector_hint(clauses)
        reductions = strip_reductions(self.kernel)
        gathers = narrow_gathers(self.kernel) if hint else []
        tests = usual_tests(self.kernel) if hint else []
        searches = self.outlined and any(acc.finds_position for acc in self.accs.values())
        values = [write.value for write in self.kernel.writes]
        masked = masked_work(self.kernel) if hint else None
        flag = counted_flag(self.kernel)
        totals = {w.target: (acc, s) for (w, acc), s in zip(self.accs.items(), states, strict=True)}
        flags = flags_to_widen(self.kernel) if hint else ([], [])
        in_strips = reductions or gathers or masked or any(flags)
        is_plain = clauses and hint and not (in_strips or tests)
        versions = self.versions(span.length, clauses, values) if is_plain else [(hint, False)]
        for version, is_short in versions:
            stops = self.stops_early and self.outlined and not (is_short or searches)
            with (
                self.until_settled(span, [*self.accs.values()] * stops, states) as part,
                self.strips(part, STRIP) if in_strips else nullcontext(part) as strip,
                self.runs_of_terms(strip, carry, not (in_strips or is_short)) as run,
                self.unless_sparse(masked, totals, run) if masked else nullcontext(),
            ):
                for _, group in itertools.groupby(reductions, lambda each: each.loop_vars):
                    self.precompute_reductions(list(group), run, self._length(self.groups[-1]))
                if gathers:
                    self.precompute_loads(gathers, run)
                if searches:
                    self.search(self.accs[self.kernel.writes[0]], states[0], values[0], run)
                elif flag and version and not tests:
                    self.count(states[0][0], flag, run)
                else:
                    self._points(states, run, version, tests, flags)

    def _points(
        self, states: States, span: LoopRange, hint: list[str], tests: list[Affine], flags: Flags
    ) -> None:
        wide = "int64_t" if any(e.dtype.itemsize > 4 for e in self.kernel.loads) else "int32_t"
        with self.widening(*flags, wide, span) as arrays:
            self._widened = {write: ([array], span) for write, array in arrays.items()}
            if tests:
                self._peel_boundary(states, span, hint, tests)
            else:
                with self.loop_over(span, hint) as position:
                    self._point(states, position)

    def _peel_boundary(
        self, states: States, span: LoopRange, hint: list[str], tests: list[Affine]
    ) -> None:
        """Index-set splitting: a branch-free loop where the tests hold, and one for the rest."""
        var, low, high = span.loop_vars[-1], span.start, span.stop
        for test in tests:
            factor = test.factor(var)
            rest = self.size(test - Affine.of(var) * factor)
            if factor > 0:
                low = f"ts_max({low}, -{rest})"
            else:
                high = f"ts_min({high}, {rest} + 1)" if factor else f"({rest} < 0 ? 0 : {high})"
        low = self.temporary("int64_t", low)
        high = self.temporary("int64_t", f"ts_max({low}, {high})")
        self.settled = set(tests)
        branch = self.inside(f"if ({low} < {high})", is_branch=True)
        with branch, self.loop_over(LoopRange(span.loop_vars, low, high), hint) as position:
            self._point(states, position)
        self.settled = set()
        i = self.fresh("i")
        first, step = (f"{at} == {low} ? {high} : {at}" for at in (span.start, f"{i} + 1"))
        head = f"for (int64_t {i} = {first}; {i} < {span.stop}; {i} = {step})"
        with self.inside(head, binds=span.at(i)):
            self._point(states, i)

    def _compute(self, expr: Expr) -> str:
        if expr in self._squares:
            return self.value(apply("square", expr.dtype, expr.parts[0]))
        if expr.dtype.char in "fd" and run_time_exponent(expr):
            name, operands = "ts_pow" + "f" * (expr.dtype.char == "f"), map(self.value, expr.parts)
            return self.temporary(c_type(expr.dtype), f"{name}({', '.join(operands)})")
        text = super()._compute(expr)
        is_test = expr.dtype.kind == "b" and constant_of(expr) is None
        if is_test and self.outlined and expr.free.issubset(self.kernel.loop_vars[:-1]):
            # gcc vectorises no choice by what it knows to be a `bool` from outside the loop.
            text = self.temporary("uint8_t", text)
            self.lines.append(f"TS_OPAQUE({text});")
        return text

    def _point(self, states: States, position: str) -> None:
        for (write, acc), state in zip(self.accs.items(), states, strict=True):
            self.add(acc, state, write.value, position)
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            with self.inside(f"if ({self.other(first)})"):
                self._append(self._carried)
                self.lines.append(f"{self._carried}++;")
        elif first.mode is Mode.SCAN:
            self._scan(first)
        else:
            for write, (arrays, strip) in self._widened.items():
                self.assign(arrays, strip, [self.value(write.value)])
            self.store([write for write in self.kernel.stores if write not in self._widened])

    def _copy(self, load: Load, span: LoopRange) -> None:
        """Copy a long row by `memmove`, which aligns its stores."""
        (write,), size = self.kernel.writes, f"({span.length}) * {load.dtype.itemsize}"
        with self.inside(f"if ({size} >= {_LONG_ROW})", binds=span.at(span.start)):
            elements = self.element(write.target, write.index), self.element(load.array, load.index)
            self.lines.append(f"__builtin_memmove(&{elements[0]}, &{elements[1]}, {size});")
        with self.inside("else"):
            self._innermost([], span)

    def _pack(self, span: LoopRange) -> None:
        """Find 64 flags in vectors, then visit those that are set, with few branches to miss."""
        flags, first = self.fresh("f"), self.kernel.writes[0]
        self.declare_first("uint8_t", f"{flags}[64]", "{0}")
        with self.strips(span, 64) as strip:
            with self.loop_over(strip, self.vector_hint()):
                self.assign([flags], strip, [self.other(first)])
            bits = self.temporary("uint64_t", f"ts_bits({flags}, {strip.length})")
            # Another thread may have changed the mask since it was counted.
            room = f"{self.outer(*self.names.sizes(first.target.shape))} - {self._carried}"
            with self.inside(f"if ({bits} == UINT64_MAX && {room} >= 64)"):
                run = LoopRange(strip.loop_vars, strip.start, f"{strip.start} + 64")
                with self.loop_over(run, self.vector_hint()) as position:
                    self._append(f"{self._carried} + {position} - {strip.start}")
                self.lines.append(f"{self._carried} += 64;")
            end = self.fresh("t")
            count = f"int64_t {end} = {self._carried} + ts_min(ts_count_bits({bits}), {room})"
            step = f"{bits} &= {bits} - 1, {self._carried}++"
            head = f"else for ({count}; {self._carried} < {end}; {step})"
            with self.inside(head, binds=strip.at(f"({strip.start} + __builtin_ctzll({bits}))")):
                self._append(self._carried)

    def _append(self, position: str) -> None:
        for write in self.kernel.writes:
            value = self.to_store(write)
            self.lines.append(f"{self.pointer(write.target)}[{position}] = {value};")

    def _scan(self, write: Write) -> None:
        dtype, along = dtype_of(write.target), write.index[write.axis]
        value, started = self.value(write.value), self.size(along)
        previous = self._carried
        if along != Affine.of(self.kernel.loop_vars[-1]):
            index = tuple(i - (axis == write.axis) for axis, i in enumerate(write.index))
            before = from_element(dtype, self.element(write.target, index))
            previous = f"{started} ? {before} : {value}"
        running = f"{started} ? {self.combined(write, previous, value)} : {value}"
        is_one_line = len(self.kernel.loop_vars) == 1 and previous == self._carried
        if is_one_line and write.function == "add" and dtype.kind in "iu":
            running = (
                f"{previous} + {value}"  # It starts from 0. A select would double the latency.
            )
        result = self.temporary(c_type(dtype), running)
        if previous == self._carried:
            self.lines.append(f"{self._carried} = {result};")
        element = self.element(write.target, write.index)
        self.lines.append(f"{element} = {to_element(dtype, result)};")
