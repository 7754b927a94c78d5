"""Prints the ordered writes of a scatter."""

from __future__ import annotations

from tostatic.runtime.codegen.scalars import element_type
from tostatic.runtime.codegen.syntax import counting, declare
from tostatic.runtime.loops.schedules import tree
from .boundaries import BoundaryEmitter


class ScatterEmitter(BoundaryEmitter):
    def statement(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Batches):
            self._batches(statement)
        else:
            super().statement(statement)

    def _batches(self, batches: tree.Batches) -> None:
        span, (write,), size = self.range_of(batches.loop), batches.writes, batches.size
        ctype, start = element_type(write.value.dtype), self.temporary("int64_t", span.start)
        places, values, k = self.fresh("f"), self.fresh("f"), self.fresh("i")
        each = f"TS_UNROLLED {counting(k, '0', str(size))}"

        def combine_each(total: str) -> None:
            with self.inside(each):
                self.lines.append(f"{total} = {self.combined(write, total, f'{values}[{k}]')};")

        with self.inside(f"for (; {start} + {size} <= {span.stop}; {start} += {size})"):
            self.lines.append(declare(f"{ctype} *", f"{places}[{size}]"))
            self.lines.append(declare(ctype, f"{values}[{size}]"))
            with self.inside(each, binds=span.at(f"({start} + {k})")):
                element, value = self.element(write.target, write.index), self.value(write.value)
                self.lines.append(f"{places}[{k}] = &{element}, {values}[{k}] = {value};")
            is_one = " && ".join(f"{places}[0] == {places}[{n}]" for n in range(size - 1, 0, -1))
            with self.inside(f"if ({is_one})"):
                total = self.temporary(ctype, f"*{places}[0]")
                combine_each(total)
                self.lines.append(f"*{places}[0] = {total};")
            with self.inside("else"):
                combine_each(f"*{places}[{k}]")
        with self.loop_over(span._replace(start=start)):
            self.store(batches.writes)
