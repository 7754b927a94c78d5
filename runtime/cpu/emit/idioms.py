"""Prints the loops that have a better form than a compiler finds: copies, counts, searches."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.statements import Running
from tostatic.runtime.codegen.syntax import counting, declare
from tostatic.runtime.loops.access import is_row
from tostatic.runtime.loops.expressions import Expr, Load
from tostatic.runtime.loops.schedules import tree
from tostatic.runtime.loops.schedules.lane_totals import WIDEST_VECTOR
from .strips import Held, StripEmitter


class IdiomEmitter(StripEmitter):
    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Copy():
                self._copy(statement)
            case tree.Count(loop, total, flag):
                self._count(self.running(total).state[0], flag, self.range_of(loop))
            case tree.InLanes(loop, terms, lanes, True):
                span = self.range_of(loop)
                rest = self.temporary("int64_t", f"{span.stop} - (({span.length}) & {lanes - 1})")
                with self.inside(f"if ({span.start} < {rest})"):
                    self._in_lanes(span._replace(stop=rest), terms, lanes, is_whole=True)
                self.scalar_loop(span._replace(start=rest), (tree.Accumulate(terms),))
            case tree.InLanes(loop, terms, lanes):
                self._in_lanes(self.range_of(loop), terms, lanes)
            case tree.Search(loop, total, value):
                search = self._search_flags if value.dtype.kind == "b" else self._search
                search(self.running(total), value, self.range_of(loop))
            case _:
                super().statement(statement)

    def scalar_loop(self, span: LoopRange, point: tree.Body) -> None:
        with self.loop_over(span):
            self.emit(point)
            self.lines.append('__asm__("");')  # It keeps gcc from vectorising the loop.

    def _copy(self, copy: tree.Copy) -> None:
        span, (write,), (load,) = self.range_of(copy.loop), copy.writes, copy.expressions
        assert isinstance(load, Load)
        with self.inside("", binds=span.at(span.start)):
            elements = self.element(write.target, write.index), self.element(load.array, load.index)
            size = f"({span.length}) * {load.dtype.itemsize}"
            self.lines.append(f"__builtin_memmove(&{elements[0]}, &{elements[1]}, {size});")

    def _count(self, total: str, flag: Expr, span: LoopRange) -> None:
        """Add up flags in 16 bits for a strip at a time, as a vector then holds more of them."""
        with self.strips(span, 1 << 15) as strip:
            part = self.temporary("uint16_t", "0")
            with self.loop_over(strip, self.vector_hint([f" reduction(+:{part})"])):
                value = self.value(flag)
                self.lines.append(f"{part} += {value};")
            self.lines.append(f"{total} += {part};")

    def _in_lanes(
        self, span: LoopRange, terms: Sequence[tree.Term], most: int, is_whole: bool = False
    ) -> None:
        """The lanes are arrays, and each loop over them becomes one operation on a vector.

        Shorter vectors take fewer lanes, or the arrays would stay in memory.
        """
        lanes = f"({most} * TS_WIDTH / {WIDEST_VECTOR})"
        totals = [self.running(term.total) for term in terms]
        accs = [total.acc for total in totals]
        arrays = [[self.fresh("f") for _ in acc.c_types] for acc in accs]
        for acc, names in zip(accs, arrays):
            self.lines.extend(declare(t, f"{name}[{lanes}]") for t, name in zip(acc.c_types, names))

        def each_lane(count: str, first: str = "") -> AbstractContextManager[None]:
            binds = span.at(f"({first} + lane)") if first else {}
            return self.inside(*self.vector_hint(), counting("lane", "0", count), binds=binds)

        def states(lane: str) -> list[list[str]]:
            return [[f"{name}[{lane}]" for name in names] for names in arrays]

        def take(is_new: str = "") -> None:
            for acc, state, term in zip(accs, states("lane"), terms):
                new = acc.state_of(self.value(term.value), "0")
                if is_new:
                    new = [f"{is_new} ? {a} : {b}" for a, b in zip(new, acc.start())]
                self.lines.append(acc.update(state, [*map(self.temporary, acc.c_types, new)]))

        with each_lane(lanes):
            for acc, state in zip(accs, states("lane")):
                self.lines.extend(f"{part} = {start};" for part, start in zip(state, acc.start()))
        done, last = self.temporary("int64_t", span.start), f"{span.stop} - {lanes}"
        with self.inside(f"for (; {done} <= {last}; {done} += {lanes})"), each_lane(lanes, done):
            take()
        if not is_whole:
            with self.inside(f"if ({done} < {span.stop})"), each_lane(lanes, last):
                take(f"lane >= {done} - ({last})")
        for half in (f"{lanes} / {2**k}" for k in range(1, most.bit_length())):
            with each_lane(half):
                halves = zip(accs, states("lane"), states(f"lane + {half}"))
                self.lines.extend(acc.update(low, high) for acc, low, high in halves)
        self.lines.extend(acc.update(state, new) for (acc, state), new in zip(totals, states("0")))

    def _search(self, running: Running, value: Expr, span: LoopRange) -> None:
        """Go on with an `argmin` or `argmax`: in place if the values are neighbours in memory."""
        acc, state = running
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
        with self.strips(span, tree.STRIP) as strip:
            values = self.array(ctype)
            with self.loop_over(strip, self.vector_hint()):
                self.assign(Held([values], strip), [self.value(value)])
            through(values, strip)

    def _search_flags(self, running: Running, value: Expr, span: LoopRange) -> None:
        """Nothing can be better than the first true value, or for `argmin` the first false one."""
        wanted, state = int(running.acc.function == "argmax"), running.state
        with self.inside(f"if ({state[0]} != {wanted})"), self.strips(span, 64) as strip:
            flags = self.array("uint8_t")
            with self.loop_over(strip, self.vector_hint()):
                self.assign(Held([flags], strip), [f"(bool){self.value(value)} == {wanted}"])
            hits = self.temporary("uint64_t", f"ts_bits({flags}, {strip.length})")
            with self.inside(f"if ({hits})"):
                position = f"{strip.start} + __builtin_ctzll({hits})"
                self.lines.extend([f"{state[0]} = {wanted}, {state[1]} = {position};", "break;"])
