"""Prints the ordered writes of a scatter, and the ways in which threads share one."""

from __future__ import annotations

from tostatic.program.ir import Operand
from tostatic.program.values import dtype_of
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import element_type
from tostatic.runtime.codegen.syntax import counting, declare
from tostatic.runtime.loops.schedules import tree
from .strips import StripEmitter


class ScatterEmitter(StripEmitter):
    def __init__(self, names: CNames, outlined: bool) -> None:
        super().__init__(names, outlined)
        self._private: dict[Operand, str] = {}  # The pointers that stand in for these arrays.

    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Batches():
                self._batches(statement)
            case tree.Owned(loop, row, body):
                rows, position = self.range_of(loop), self.value(row)
                test = f"(uint64_t)({position} - {rows.start}) < (uint64_t)({rows.length})"
                with self.inside(f"if ({test})", is_branch=True):
                    self.emit(body)
            case tree.Privatised():
                self._privatised(statement)
            case _:
                super().statement(statement)

    def pointer(self, array: Operand) -> str:
        return self._private.get(array) or super().pointer(array)

    def _privatised(self, private: tree.Privatised) -> None:
        ctype, shared = element_type(dtype_of(private.array)), self.pointer(private.array)
        is_cut = f"{self.range_of(private.loop).length} < {self.whole(private.loop).length}"
        count = self.temporary("int64_t", f"{is_cut} ? {self.value(private.size)} : 0")
        copy, k = self.fresh("f"), self.fresh("i")
        self.lines.append(declare(ctype, f"{copy}[{private.most}]"))
        self.lines.append(f"__builtin_memset({copy}, 0, {count} * sizeof({ctype}));")
        self._private[private.array] = self.temporary(f"{ctype} *", f"{count} ? {copy} : {shared}")
        self.emit(private.body)
        with self.inside(counting(k, "0", count)):
            merge = f"__atomic_fetch_add({shared} + {k}, {copy}[{k}], __ATOMIC_RELAXED)"
            self.lines.append(f"if ({copy}[{k}]) {merge};")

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
