"""Prints the loops that are cut or peeled where the tests of a `Piecewise` change."""

from __future__ import annotations

from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import counting
from tostatic.runtime.loops.ir import Write
from tostatic.runtime.loops.schedules import tree
from .strips import StripEmitter


class BoundaryEmitter(StripEmitter):
    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Segments():
                self._segments(statement)
            case tree.Peeled(overlaps=Write() as store):
                self._overlapped(statement, store)
            case tree.Peeled(masked=None):
                self._peeled(statement)
            case tree.Peeled():
                self._peeled_with_masks(statement)
            case _:
                super().statement(statement)

    def _segments(self, segments: tree.Segments) -> None:
        span, start, stop = self.range_of(segments.loop), self.fresh("j"), self.fresh("j")
        head = (
            f"for (int64_t {start} = {span.start}, {stop}; {start} < {span.stop}; {start} = {stop})"
        )
        with self.inside(head, binds={segments.first: start}), self.using(segments.forms):
            self.lines.append(f"{stop} = {span.stop};")
            for cut in map(self.size, segments.cuts):
                self.lines.append(f"{stop} = {cut} > {start} ? ts_min({stop}, {cut}) : {stop};")
            self.emit_over([span._replace(start=start, stop=stop)], segments.body)

    def _interior(self, peeled: tree.Peeled) -> tuple[str, str]:
        """Where the tests begin and cease to hold. The end may lie before the beginning."""
        span, var = self.range_of(peeled.loop), peeled.loop[-1]
        low, high = span.start, span.stop
        for test in peeled.tests:
            factor, rest = test.factor(var), self.size(test.substitute({var: 0}))
            if factor > 0:
                low = f"ts_max({low}, -{rest})"
            else:
                high = f"ts_min({high}, {rest} + 1)" if factor else f"({rest} < 0 ? 0 : {high})"
        return low, high

    def _emit_interior(self, peeled: tree.Peeled) -> None:
        self.settled = set(peeled.tests)
        self.emit(peeled.body)
        self.settled = set()

    def _peeled(self, peeled: tree.Peeled) -> None:
        span, (low, high) = self.range_of(peeled.loop), self._interior(peeled)
        low = self.temporary("int64_t", low)
        high = self.temporary("int64_t", f"ts_max({low}, {high})")
        with (
            self.inside(f"if ({low} < {high})", is_branch=True),
            self.loop_over(span._replace(start=low, stop=high), self.hint_for(peeled.body)),
        ):
            self._emit_interior(peeled)
        i = self.fresh("i")
        with self.inside(_around(span, low, high, i, "1"), binds=span.at(i)):
            self.emit(peeled.body)

    def _overlapped(self, peeled: tree.Peeled, store: Write) -> None:
        """A row that is shorter than a vector is left to the scalar loop."""
        span, (low, high) = self.range_of(peeled.loop), self._interior(peeled)
        lanes = f"TS_LANES({c_type(store.value.dtype)})"
        low, high = self.temporary("int64_t", low), self.temporary("int64_t", high)
        self.lines.append(f"if ({high} - {low} < {lanes}) {high} = {low};")
        i, j = self.fresh("i"), self.fresh("j")
        with self.inside(f"if ({low} < {high})", is_branch=True):
            at_zero = tuple(i.substitute(dict.fromkeys(span.loop_vars, 0)) for i in store.index)
            address = f"&{self.element(store.target, at_zero)} + {low}"
            first = self.temporary("int64_t", f"{low} + TS_TO_ALIGN({address})")
            count = self.temporary("int64_t", f"({high} - 1 - {first}) & -{lanes}")
            last = self.temporary("int64_t", f"{high} - {lanes}")
            self._vectors(peeled, first, count)
            ends = f"{j} = {first} > {low} ? {low} : {last}; {j} <= {last}"
            with self.inside(f"for (int64_t {ends}; {j} = {j} < {last} ? {last} : {high})"):
                self._vectors(peeled, j, lanes)
        with self.inside(_around(span, low, high, i, "1"), binds=span.at(i)):
            self.emit(peeled.body)

    def _vectors(self, peeled: tree.Peeled, start: str, count: str) -> None:
        """A part of the interior that is a whole number of vectors."""
        k = self.fresh("i")
        at = self.range_of(peeled.loop).at(f"({start} + {k})")
        with self.inside(*self.vector_hint(), counting(k, "0", count), binds=at):
            self._emit_interior(peeled)

    def _peeled_with_masks(self, peeled: tree.Peeled) -> None:
        """The interior is a whole number of vectors, so the compiler writes no loop for a rest."""
        assert peeled.masked is not None
        span, (low, high) = self.range_of(peeled.loop), self._interior(peeled)
        lanes = f"TS_MASKED_LANES({c_type(peeled.masked)})"
        low = self.temporary("int64_t", f"{span.start} - (({span.start} - {low}) & -{lanes})")
        count = self.temporary("int64_t", f"ts_max({high} - {low}, 0) & -{lanes}")
        j, k = self.fresh("j"), self.fresh("i")
        with self.inside(f"if ({count})", is_branch=True):
            self._vectors(peeled, low, count)
        with (
            self.inside(_around(span, low, f"{low} + {count}", j, lanes)),
            self.inside(*self.vector_hint(), counting(k, "0", lanes)),
            self.inside(f"if ({j} + {k} < {span.stop})", binds=span.at(f"({j} + {k})")),
            self.using(peeled.forms or {}),
        ):
            self.emit(peeled.body)


def _around(span: LoopRange, low: str, high: str, name: str, step: str) -> str:
    """The head of a loop through a range that leaps from `low` to `high`."""
    first, following = (f"{at} == {low} ? {high} : {at}" for at in (span.start, f"{name} + {step}"))
    return f"for (int64_t {name} = {first}; {name} < {span.stop}; {name} = {following})"
