"""Prints what only exact programs have: calls of NumPy's loops and of libm, and pairwise sums."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from tostatic.program.ops.exact import PAIRWISE, RoutineRow, libm_function, routine_row
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DType
from tostatic.runtime.codegen.expressions import CScope, LoopRange
from tostatic.runtime.codegen.names import CNames, product
from tostatic.runtime.codegen.scalars import c_type, libm_suffix
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.access import is_row
from tostatic.runtime.loops.expressions import Apply, Expr, Load, Reduction, walk
from tostatic.runtime.loops.ir import Kernel, Mode, Write
from tostatic.runtime.loops.schedules import tree
from ..routines import Address, InnerLoop, RoutineTable
from .complex_formulas import formula_for
from .loops import LoopEmitter
from .strips import Held

NEEDS_EXACT_HEADER = re.compile("TS_UNARY_LOOP|TS_BINARY_LOOP|ts_pairwise|ts_fused_")

_STRIP = 256  # Points. As complex numbers, they fill the `TS_TERMS_AT_ONCE` of a pairwise sum.
_MANY_CALLS = 16  # With more, the strips are shorter, so that their arrays stay in the cache.
_WORTH_KEEPING = 4  # In additions.
# Older releases take an input and an output that touch to overlap, and then round differently.
_MISTAKES_NEIGHBOURS = np.lib.NumpyVersion(np.__version__) < "2.1.0"


class LibmFunction(NamedTuple):
    name: str
    dtype: DType

    def address(self) -> Address | None:
        found = ctypes.cast(libm_function(self.name, self.dtype), ctypes.c_void_p).value
        return (found, 0) if found else None


class _Strip(NamedTuple):
    points: LoopRange
    kept: dict[Expr, str]  # The arrays on the stack that have a value for each of the points.


def _is_costly(expr: Expr) -> bool:
    return sum(part.cost for part in walk([expr])) > _WORTH_KEEPING


def _row_of(expr: Expr) -> RoutineRow | None:
    return routine_row(expr.function) if isinstance(expr, Apply) else None


def _formula_of(expr: Expr) -> str | None:
    row = _row_of(expr)
    return formula_for(row.routine, expr.parts[0].dtype) if row else None


def _calls_numpy(expr: Expr) -> bool:
    row = _row_of(expr)
    return row is not None and row.library == "numpy" and not _formula_of(expr)


def _serves_strip(call: Expr, row: RoutineRow, strip: _Strip) -> bool:
    """Whether one call can do for all the points. A scalar exponent must be the same for them."""
    varies = row.has_scalar_exponent and strip.points.loop_vars[-1] in call.parts[1].free
    return _calls_numpy(call) and not varies


class ExactLoopEmitter(LoopEmitter):
    """Loop fission around each call of one of NumPy's loops, one strip at a time.

    When the body of a loop needs such a call, another loop is put before it, which computes the
    operands for the whole strip. Anywhere else, as in a branch, the call is made for one element.
    """

    def __init__(
        self, kernel: Kernel, names: CNames, routines: RoutineTable, outlined: bool = False
    ) -> None:
        super().__init__(kernel, names, outlined)
        self._routines = routines
        has_loops = kernel.loop_vars or kernel.reductions
        calls = [*filter(_calls_numpy, kernel.expressions)] if has_loops else []
        innermost = {*kernel.loop_vars[-1:], *(each.loop_vars[-1] for each in kernel.reductions)}
        self._stripped = {var for each in calls for var in each.free} & innermost
        self._strip_length = _STRIP if len(calls) <= _MANY_CALLS else _STRIP // 4
        self._bodies: dict[CScope, _Strip] = {}  # Of the open loops over strips.
        self._targets: dict[Expr, Expr] = {}  # Of the store that is being emitted, by its value.
        self._users: dict[Expr, list[Expr | None]] = defaultdict(list)  # None is a write.
        for user in (None, *kernel.expressions) if calls else ():
            for part in user.parts if user else kernel.roots:
                self._users[part].append(user)

    @contextmanager
    def loop_over(self, span: LoopRange, hint: Sequence[str] = ()) -> Iterator[str]:
        if span.loop_vars[-1] not in self._stripped:
            with super().loop_over(span, hint) as position:
                yield position
            return
        with (
            self.strips(span, self._strip_length) as points,
            self._loop_over_strip(_Strip(points, {}), hint) as position,
        ):
            yield position

    @contextmanager
    def _loop_over_strip(self, strip: _Strip, hint: Sequence[str]) -> Iterator[str]:
        with super().loop_over(strip.points, hint) as position:
            self._bodies[self.scopes[-1]] = strip
            yield position
            self._bodies.popitem()

    def _compute(self, expr: Expr) -> str:
        strip = self._bodies.get(self.scopes[-1])
        row = _row_of(expr)
        if strip and row and expr not in strip.kept and _serves_strip(expr, row, strip):
            self._call_for_strip(expr, row, strip)
        if strip and expr in strip.kept:
            (element,) = self.elements(Held([strip.kept[expr]], strip.points))
            return self.temporary(c_type(expr.dtype), element)
        if row is None:
            return super()._compute(expr)
        operands = [*map(self.value, expr.parts)]
        if row.library == "libm":
            return self._call_libm(row, expr.dtype, operands)
        if formula := _formula_of(expr):
            text = formula.format(*operands, f=libm_suffix(expr.dtype))
            return self.temporary(c_type(expr.dtype), text)
        arrays = [self._buffer(part, 1, text) for part, text in zip(expr.parts, operands)]
        result = self._buffer(expr, 1)
        self._call_loop(expr, row, arrays, "1", result)
        return self.temporary(c_type(expr.dtype), f"{result}[0]")

    def _buffer(self, expr: Expr, length: int, first: str | None = None) -> str:
        """It has a spare element, so that it touches no other; see `_MISTAKES_NEIGHBOURS`."""
        name, ctype = self.fresh("f"), c_type(expr.dtype)
        self.lines.append(declare(ctype, f"{name}[{length + 1}]", first and f"{{{first}}}"))
        return name

    def _call_libm(self, row: RoutineRow, dtype: DType, operands: Sequence[str]) -> str:
        ctype = c_type(dtype)
        routine = self.capture("ts_routine", self._routines.in_c(LibmFunction(row.routine, dtype)))
        function = f"(({ctype} (*)({', '.join([ctype] * len(operands))})){routine}.function)"
        return self.temporary(ctype, f"{function}({', '.join(operands)})")

    def _call_loop(
        self, call: Expr, row: RoutineRow, arrays: Sequence[str], count: str, result: str
    ) -> None:
        loop = InnerLoop(getattr(np, row.routine), tuple(e.dtype for e in (*call.parts, call)))
        routine = self.capture("ts_routine", self._routines.in_c(loop))
        if len(arrays) == 1:
            self.lines.append(f"TS_UNARY_LOOP({routine}, {count}, {arrays[0]}, {result});")
        else:
            operands = f"{', '.join(arrays)}, {int(not row.has_scalar_exponent)}"
            self.lines.append(f"TS_BINARY_LOOP({routine}, {count}, {operands}, {result});")

    def _call_for_strip(self, call: Expr, row: RoutineRow, strip: _Strip) -> None:
        """Write the call before the open loop, whose text is not yet part of the strip's."""
        body = self.scopes.pop()
        varying = call.parts[:1] if row.has_scalar_exponent else call.parts
        for part in varying:
            if part not in strip.kept and (pointer := self._in_place(part, strip.points)):
                strip.kept[part] = pointer
        if not all(part in strip.kept for part in varying):
            self._keep(varying, call, strip)
        arrays = [strip.kept[part] for part in varying]
        arrays += [self._buffer(part, 1, self.value(part)) for part in call.parts[len(varying) :]]
        target = self._targets.get(call)
        result = target and self._in_place(target, strip.points)
        strip.kept[call] = result or self._buffer(call, self._strip_length)
        self._call_loop(call, row, arrays, strip.points.length, strip.kept[call])
        self.scopes.append(body)

    def _in_place(self, expr: Expr, points: LoopRange) -> str | None:
        """A pointer to the values of an expression, if they are neighbouring elements."""
        if _MISTAKES_NEIGHBOURS or not isinstance(expr, Load) or expr in self.held:
            return None
        if not is_row(expr, points.loop_vars[-1]):
            return None
        name = self.fresh("f")
        self.lines.append(declare(f"{c_type(expr.dtype)} *", name))
        with self.inside("", binds=points.at(points.start)):
            self.lines.append(f"{name} = &{self.element(expr.array, expr.index)};")
        return name

    def store(self, writes: Sequence[Write]) -> None:
        """NumPy's loop writes straight into an array that the kernel does not read."""
        (write, *others), loaded = self.kernel.writes, self.kernel.arrays
        if writes and write.mode is Mode.STORE and not others and write.target not in loaded:
            self._targets = {write.value: Load(write.target, write.index)}
        super().store(writes)
        self._targets = {}

    def _keep(self, operands: Sequence[Expr], call: Expr, strip: _Strip) -> None:
        """Compute the operands of a call for a strip, and keep what later loops would repeat."""
        outside = self.scopes[-1]
        with self._loop_over_strip(strip, self.vector_hint()):
            texts = {operand: self.value(operand) for operand in operands}
            known = self.scopes[-1].known
            for expr, text in known.items():
                is_shared = any(u is not call and u not in known for u in self._users[expr])
                if is_shared and expr.dtype.kind != "b" and _is_costly(expr):
                    texts[expr] = text
            for expr in [each for each in texts if each not in strip.kept]:
                self.scopes.append(outside)
                strip.kept[expr] = self._buffer(expr, self._strip_length)
                self.scopes.pop()
                self.assign(Held([strip.kept[expr]], strip.points), [texts[expr]])

    def reduce(self, reductions: Sequence[Reduction], body: tree.Body) -> list[list[str]]:
        if reductions[0].function != PAIRWISE:
            return super().reduce(reductions, body)
        (reduction,), name = reductions, self.fresh("s")
        dtype, (*outer, last) = reduction.dtype, reduction.loop_vars
        suffix, parts = libm_suffix(dtype), 1 + (dtype.kind == "c")
        count = product(*map(self.extent, reduction.loop_vars), str(parts))
        row, member = LoopRange([last], "0", self.extent(last)), ".re" * (parts == 1)
        if not outer and (terms := self._in_place(reduction.value, row)):
            total = f"ts_pairwise_row{suffix}((void *){terms}, {count}, {parts}){member}"
            return [[self.temporary(c_type(dtype), total)]]
        self.lines.append(f"ts_pairwise{suffix} {name};")
        self.lines.append(f"ts_begin_sum{suffix}(&{name}, {count});")
        with self.nest(outer), self.strips(row, _STRIP) as strip:
            terms = self.temporary(f"{c_type(dtype)} *", f"(void *)({name}.terms + {name}.held)")
            with self.loop_over(strip, self.vector_hint()):
                self.assign(Held([terms], strip), [self.value(reduction.value)])
            self.lines.append(f"ts_take_terms{suffix}(&{name}, {strip.length}, {parts});")
        return [[f"{name}.total{member}"]]
