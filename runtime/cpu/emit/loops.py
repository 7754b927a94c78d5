"""Prints the schedule of one kernel for a CPU, in forms that the C compiler can vectorise."""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.ir import Affine, Operand
from tostatic.program.values import array_type, dtype_of
from tostatic.runtime.codegen.accumulators import accumulators_of
from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.names import CNames
from tostatic.runtime.codegen.scalars import c_type, from_element, to_element
from tostatic.runtime.codegen.statements import Running
from tostatic.runtime.loops.access import is_compute_bound, run_time_exponent
from tostatic.runtime.loops.expressions import Expr, PredictedQuotient, constant_of
from tostatic.runtime.loops.ir import Kernel, Mode, Write
from tostatic.runtime.loops.schedules import tree
from .blocks import BlockEmitter
from .boundaries import BoundaryEmitter
from .fission import FissionEmitter
from .idioms import IdiomEmitter
from .masks import MaskEmitter
from .scatters import ScatterEmitter
from .strips import Held


class LoopEmitter(
    ScatterEmitter, BoundaryEmitter, FissionEmitter, MaskEmitter, BlockEmitter, IdiomEmitter
):
    """Each base prints the statements of one transform, and passes the others on."""

    def __init__(self, kernel: Kernel, names: CNames, outlined: bool = False) -> None:
        super().__init__(names, outlined)
        self.kernel = kernel
        self.accs = accumulators_of(kernel)
        self._is_heavy = outlined and is_compute_bound(kernel)
        self._carried = ""  # The length of a packed vector, or the last value of a scan.

    def begin(self) -> list[list[str]]:
        """Declare the state of each reduction. A thread's block starts from nothing."""
        states = []
        for write, acc in self.accs.items():
            initial = self.other(write) if acc.keeps_order or not self.outlined else None
            states.append(self.declare_state(acc, initial))
            self.totals[write.target] = Running(acc, states[-1])
        return states

    def write(self, schedule: tree.Schedule, block: tuple[str, str] | None = None) -> None:
        """Emit the loops. The outermost one runs only over `block`, if there is one."""
        first = self.kernel.writes[0]
        if first.mode is Mode.PACK:
            self._carried = self.temporary("int64_t", "0")
        elif first.mode is Mode.SCAN:
            ctype = c_type(first.value.dtype)
            self._carried = self.temporary(ctype, f"({ctype}){{0}}")
        spans = [LoopRange(loop, *block) for loop in schedule.loops[:1]] if block else []
        self.emit_over([*spans, *map(self.whole, schedule.loops[len(spans) :])], schedule.body)

    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Store(writes):
                self._store(writes)
            case tree.InCaller(called=called) if self.outlined:
                self.emit(called)
            case tree.InCaller(loop, _, point):
                self.scalar_loop(self.range_of(loop), point)
            case tree.Pack(loop):
                self._pack(self.range_of(loop))
            case _:
                super().statement(statement)

    def stride(self, array: Operand, subscript: Affine, text: str) -> str:
        """A compiler gives up on vectorising a loop with an odd constant stride, as over records.

        With a stride that it cannot see, it loads the lanes one by one, which pays for heavy work.
        """
        in_vectors = self._is_heavy and any(scope.is_vector for scope in self.scopes)
        if in_vectors and text.isdigit() and subscript.factor(self.kernel.loop_vars[-1]):
            is_regular = int(text) <= 4 or int(text).bit_count() == 1
            if not (is_regular and array_type(array).is_aligned):
                return self.capture("int64_t", text)
        return super().stride(array, subscript, text)

    def _compute(self, expr: Expr) -> str:
        if isinstance(expr, PredictedQuotient):
            a, b = map(self.value, expr.arguments)
            return self.temporary("double", f"ts_predicted_quotient({a}, {b})")
        if expr.dtype.char in "fd" and run_time_exponent(expr) and expr not in self.forms:
            name, operands = "ts_pow" + "f" * (expr.dtype.char == "f"), map(self.value, expr.parts)
            return self.temporary(c_type(expr.dtype), f"{name}({', '.join(operands)})")
        text = super()._compute(expr)
        is_test = expr.dtype.kind == "b" and constant_of(expr) is None
        if is_test and self.outlined and expr.free.issubset(self.kernel.loop_vars[:-1]):
            # gcc vectorises no choice by what it knows to be a `bool` from outside the loop.
            text = self.temporary("uint8_t", text)
            self.lines.append(f"TS_OPAQUE({text});")
        return text

    def _store(self, writes: Sequence[Write]) -> None:
        first = writes[0]
        if first.mode is Mode.PACK:
            with self.inside(f"if ({self.other(first)})"):
                self._append(self._carried)
                self.lines.append(f"{self._carried}++;")
        elif first.mode is Mode.SCAN:
            self._scan(first)
        else:
            self.store(writes)

    def _pack(self, span: LoopRange) -> None:
        """Find 64 flags in vectors, then visit those that are set, with few branches to miss."""
        flags, first = self.fresh("f"), self.kernel.writes[0]
        self.declare_first("uint8_t", f"{flags}[64]", "{0}")
        with self.strips(span, 64) as strip:
            with self.loop_over(strip, self.vector_hint()):
                self.assign(Held([flags], strip), [self.other(first)])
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
