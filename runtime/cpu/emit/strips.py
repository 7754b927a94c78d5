"""Strip-mining: reductions and gathers are computed for a strip of points ahead of the rest."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tostatic.program.ir import Affine
from tostatic.runtime.codegen.accumulators import Accumulator, accumulator_of
from tostatic.runtime.codegen.expressions import Carry, ExprEmitter, LoopRange, compensated
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.access import is_row, outer_reductions, prefers_inside
from tostatic.runtime.loops.expressions import Expr, ExprRewriter, Load, LoopVar, Reduction, walk
from tostatic.runtime.loops.ir import Kernel, Write

STRIP = 512  # Points whose values are held on the stack at a time.
FEW, _LIGHT = 32, 12  # A short loop, in iterations; a body worth writing twice, in additions.
JAMMED = 4  # The factor by which the outer of a reduction's two loops is unrolled.


def strip_reductions(kernel: Kernel) -> list[Reduction]:
    """The reductions that are computed for a strip at a time, each after those inside it."""
    varying = [r for r in outer_reductions(kernel) if not r.free.isdisjoint(kernel.loop_vars[-1:])]
    return sorted(varying, key=lambda each: each.depth)


def is_light(values: Iterable[Expr]) -> bool:
    return sum(expr.cost for expr in walk(values)) <= _LIGHT


def is_jammed(var: LoopVar, reductions: Sequence[Reduction]) -> bool:
    """Whether they are light float32 sums whose points share a load, as in `matrix @ vector`."""
    values, own = [each.value for each in reductions], reductions[0].loop_vars[-1]
    parts = list(walk(values))
    return (
        all(each.function == "add" and each.dtype.char == "f" for each in reductions)
        and len(reductions[0].loop_vars) == 1
        and is_light(values)
        and not any(isinstance(part, Reduction) for part in parts)
        and {var in p.free for p in parts if isinstance(p, Load) and own in p.free} == {True, False}
    )


class StripMiner(ExprEmitter):
    """Keeps values for a strip in arrays on the stack, so that each loop can be vectorised."""

    def __init__(self, names: CNames, outlined: bool) -> None:
        super().__init__(names, outlined)
        self._held: dict[Expr, tuple[list[str], LoopRange]] = {}  # Its arrays, and their strip.

    def vector_hint(self, clauses: Sequence[str | None] = ()) -> list[str]:
        """The pragma for a loop, unless a clause is None or the kernel is written inline."""
        if not self.outlined or None in clauses:
            return []
        return [f"#pragma omp simd{''.join(filter(None, clauses))}"]

    def versions(
        self, length: str, clauses: Sequence[str | None], values: Sequence[Expr]
    ) -> Iterator[tuple[list[str], bool]]:
        """A short loop gets a scalar version, as combining its lanes would outlast the loop."""
        hint = self.vector_hint(clauses)
        if length.isdigit() or not hint or not is_light(values):
            yield hint, False
            return
        with self.inside(f"if ({length} < {FEW})"):
            yield [], True
        with self.inside("else"):
            yield hint, False

    def declare_first(self, ctype: str, name: str, initial: str) -> None:
        """Declare a variable outside all loops, and never between an `if` and its `else`."""
        self.scopes[0].lines.insert(0, declare(ctype, name, initial))

    def _array(self, ctype: str) -> str:
        name = self.fresh("f")
        self.lines.append(declare(ctype, f"{name}[{STRIP}]"))
        return name

    def elements(self, arrays: Sequence[str], strip: LoopRange) -> list[str]:
        """The elements for the current point, of arrays that have one for each in the strip."""
        position = self.size(Affine.of(strip.loop_vars[-1]))
        return [f"{array}[{position} - {strip.start}]" for array in arrays]

    def assign(self, arrays: Sequence[str], strip: LoopRange, values: Sequence[str]) -> None:
        for element, value in zip(self.elements(arrays, strip), values):
            self.lines.append(f"{element} = {value};")

    def _compute(self, expr: Expr) -> str:
        if expr not in self._held:
            return super()._compute(expr)
        state = self.elements(*self._held[expr])
        text = accumulator_of(expr).result(state) if isinstance(expr, Reduction) else state[0]
        return self.temporary(c_type(expr.dtype), text)

    def precompute_loads(self, loads: Sequence[Expr], strip: LoopRange) -> None:
        """Make loads for a whole strip one by one, so that the work on them can be vectorised."""
        held = {load: [self._array(c_type(load.dtype))] for load in loads}
        with self.loop_over(strip):
            for load, arrays in held.items():
                self.assign(arrays, strip, [self.value(load)])
        self._held.update((load, (arrays, strip)) for load, arrays in held.items())

    @contextmanager
    def widening(
        self, loads: Sequence[Expr], stores: Sequence[Write], ctype: str, strip: LoopRange
    ) -> Iterator[dict[Write, str]]:
        """Pass these booleans through arrays of a wide type. Gives the arrays for the stores."""
        held = {load: [self._array(ctype)] for load in loads}
        results = {write: self._array(ctype) for write in stores}
        if held:
            with self.loop_over(strip, self.vector_hint()):
                for load, arrays in held.items():
                    self.assign(arrays, strip, [self.value(load)])
        self._held.update((load, (arrays, strip)) for load, arrays in held.items())
        yield results
        if results:
            with self.loop_over(strip, self.vector_hint()):
                for write, value in zip(stores, self.elements([*results.values()], strip)):
                    self.lines.append(f"{self.element(write.target, write.index)} = {value};")

    def precompute_reductions(
        self, reductions: Sequence[Reduction], strip: LoopRange, points: str
    ) -> None:
        """Compute reductions over the same loops, for a strip of a loop with so many `points`.

        "By points" finishes each point in turn; "by rows" interchanges the loops. The order of the
        terms must not depend on the strip, or equal rows could give different results.
        """
        held = {each: [*map(self._array, accumulator_of(each).c_types)] for each in reductions}
        by_rows = prefers_inside(strip.loop_vars[-1], reductions[0])
        if by_rows:
            self._reduce_by_rows(held, strip)
        elif by_rows is False and is_jammed(strip.loop_vars[-1], reductions):
            with self.inside(f"if ({points} >= {FEW})"):
                self._reduce_jammed(held, strip)
            with self.inside("else"):
                self._reduce_by_points(held, strip)
        elif by_rows is False and not reductions[0].finds_position:
            self._reduce_by_points(held, strip)
        else:  # The longer loop goes inside; for a short search that is worth strided loads.
            is_long = f"{points} >= {FEW} || " if by_rows is None else ""
            is_longer = f"{self.extent(reductions[0].loop_vars[-1])} <= ts_min({points}, {FEW})"
            with self.inside(f"if ({is_long}{is_longer})"):
                self._reduce_by_rows(held, strip)
            with self.inside("else"):
                self._reduce_by_points(held, strip)
        self._held.update((reduction, (arrays, strip)) for reduction, arrays in held.items())

    def _reduce_by_points(self, held: dict[Reduction, list[str]], strip: LoopRange) -> None:
        with self.loop_over(strip):
            for arrays, state in zip(held.values(), self.reduce_together([*held]), strict=True):
                self.assign(arrays, strip, state)

    def _reduce_jammed(self, held: dict[Reduction, list[str]], strip: LoopRange) -> None:
        """Unroll and jam the points, and widen their terms only by runs, as that is most work.

        The last point is repeated to fill its group, so that all take their terms in one order.
        """
        var, (own,) = strip.loop_vars[-1], next(iter(held)).loop_vars
        with self.strips(strip, JAMMED) as group:
            last = f"{group.stop} - 1"
            places = {
                LoopVar(var.extent): self.temporary(
                    "int64_t", f"ts_min({group.start} + {k}, {last})"
                )
                for k in range(JAMMED)
            }
            with self.inside("", binds={**group.at(group.start), **places}):
                totals, terms = [], []
                for (twin, place), (each, (array,)) in itertools.product(
                    places.items(), held.items()
                ):
                    at_twin = ExprRewriter({var: Affine.of(twin)})
                    total = self.temporary("double", self.value(at_twin(each.initial)))
                    totals.append((total, f"{array}[{place} - {strip.start}]"))
                    terms.append(at_twin(each.value))
                with self.strips(LoopRange([own], "0", self.extent(own)), STRIP) as run:
                    sums = [self.temporary("float", "-0.0f") for _ in terms]
                    with self.loop_over(
                        run, self.vector_hint([f" reduction(+:{s})" for s in sums])
                    ):
                        for part, term in zip(sums, terms, strict=True):
                            value = self.value(term)
                            self.lines.append(f"{part} += {value};")
                    self.lines.extend(f"{total} += {s};" for (total, _), s in zip(totals, sums))
                self.lines.extend(f"{element} = {total};" for total, element in totals)

    def _reduce_by_rows(self, held: dict[Reduction, list[str]], strip: LoopRange) -> None:
        with self.loop_over(strip, self.vector_hint()):
            for each, arrays in held.items():
                self.assign(arrays, strip, accumulator_of(each).start(self.value(each.initial)))
        *outer, row = loop_vars = next(iter(held)).loop_vars
        sums = compensated(map(accumulator_of, held), held.values(), loop_vars)
        with self._carrying_across(sums, strip) as carry, self.nest(outer):
            rows = LoopRange([row], "0", self.extent(row))
            with self.runs_of_terms(rows, carry) as run:
                self._add_rows(held, strip, run)

    def _add_rows(self, held: dict[Reduction, list[str]], strip: LoopRange, run: LoopRange) -> None:
        """Unroll and jam light rows, which saves loads and stores of the accumulators."""
        (row,), name = run.loop_vars, self.temporary("int64_t", run.start)
        for rows in (JAMMED, 1) if is_light(reduction.value for reduction in held) else (1,):
            head = f"for (; {name} + {rows} <= {run.stop}; {name} += {rows})"
            with self.inside(head, binds={row: name}), self.loop_over(strip, self.vector_hint()):
                for k, reduction in itertools.product(range(rows), held):
                    value = ExprRewriter({row: Affine.of(row) + k})(reduction.value)
                    state = self.elements(held[reduction], strip)
                    self.add(accumulator_of(reduction), state, value, f"({name} + {k})")

    @contextmanager
    def _carrying_across(self, sums: list[str], strip: LoopRange) -> Iterator[Carry | None]:
        """Like `carrying`, for arrays of sums. A sum that turns out to be short pays nothing."""
        if not sums:
            yield None
            return
        pairs = [(self._array("double"), recent) for recent in sums]
        terms, carries = self.temporary("int64_t", "0"), self.temporary("int64_t", "0")
        lines = [f"ts_carry_each({', '.join(pair)}, {strip.length}, !{carries});" for pair in pairs]
        yield Carry(terms, [*lines, f"{carries}++;"])
        with self.inside(f"if ({carries})"), self.loop_over(strip):
            for pair in pairs:
                self.lines.append("{1} += {0};".format(*self.elements(pair, strip)))

    def reduce_together(self, reductions: Sequence[Reduction]) -> list[list[str]]:
        if not any(reduction.finds_position for reduction in reductions):
            return super().reduce_together(reductions)
        states = [self.declare_state(accumulator_of(reduction)) for reduction in reductions]
        for reduction, state in zip(reductions, states, strict=True):
            whole = LoopRange(reduction.loop_vars, "0", self.extent(reduction.loop_vars[0]))
            self.search(accumulator_of(reduction), state, reduction.value, whole)
        return states

    def count(self, total: str, flag: Expr, span: LoopRange) -> None:
        """Add up flags in 16 bits for a strip at a time, as a vector then holds more of them."""
        with self.strips(span, 1 << 15) as strip:
            part = self.temporary("uint16_t", "0")
            with self.loop_over(strip, self.vector_hint([f" reduction(+:{part})"])):
                value = self.value(flag)
                self.lines.append(f"{part} += {value};")
            self.lines.append(f"{total} += {part};")

    def search(self, acc: Accumulator, state: Sequence[str], value: Expr, span: LoopRange) -> None:
        """Go on with an `argmin` or `argmax`: in place if the values are neighbours in memory."""
        if acc.dtype.kind == "b":
            self._search_flags(acc, state, value, span)
            return
        ctype, beats = acc.c_types[0], "<" if acc.function == "argmin" else ">"

        def through(pointer: str, part: LoopRange) -> None:
            operands = ", ".join([beats, ctype, pointer, part.length, part.start, *state])
            self.lines.append(f"TS_ARG_EXTREME({operands});")

        if (
            isinstance(value, Load)
            and value.dtype.char != "e"
            and is_row(value, span.loop_vars[-1])
        ):
            with self.inside("", binds=span.at(span.start)):
                through(f"&{self.element(value.array, value.index)}", span)
            return
        with self.strips(span, STRIP) as strip:
            values = self._array(ctype)
            with self.loop_over(strip, self.vector_hint()):
                self.assign([values], strip, [self.value(value)])
            through(values, strip)

    def _search_flags(
        self, acc: Accumulator, state: Sequence[str], value: Expr, span: LoopRange
    ) -> None:
        """Nothing can be better than the first true value, or for `argmin` the first false one."""
        wanted = int(acc.function == "argmax")
        with self.inside(f"if ({state[0]} != {wanted})"), self.strips(span, 64) as strip:
            flags = self._array("uint8_t")
            with self.loop_over(strip, self.vector_hint()):
                self.assign([flags], strip, [f"(bool){self.value(value)} == {wanted}"])
            hits = self.temporary("uint64_t", f"ts_bits({flags}, {strip.length})")
            with self.inside(f"if ({hits})"):
                position = f"{strip.start} + __builtin_ctzll({hits})"
                self.lines.extend([f"{state[0]} = {wanted}, {state[1]} = {position};", "break;"])
