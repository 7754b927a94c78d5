"""Prints a loop that fission has cut into parts, and the prefetches ahead of a strip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.scalars import c_type, element_type, libm_suffix
from tostatic.runtime.codegen.syntax import declare
from tostatic.runtime.loops.expressions import Expr, Load
from tostatic.runtime.loops.schedules import tree
from tostatic.runtime.loops.schedules.fission import POINTS
from .strips import Held, StripEmitter

_SPARE = 16  # The elements after the last point, which `TS_PAD` fills.

Arrays = Mapping[Expr, list[str]]  # For a complex value there are two.


class FissionEmitter(StripEmitter):
    def statement(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Fission):
            self._fission(statement)
        elif isinstance(statement, tree.Prefetch):
            self._prefetch(statement)
        else:
            super().statement(statement)

    def _prefetch(self, prefetch: tree.Prefetch) -> None:
        strip = self.range_of(prefetch.loop)
        with self.inside(f"if ({strip.length} >= {prefetch.fewest})", is_branch=True):
            for row in prefetch.rows:
                first, end = (self._address(row, strip, at) for at in (strip.start, strip.stop))
                self.lines.append(f"ts_prefetch_ahead({first}, {end});")

    def _fission(self, fission: tree.Fission) -> None:
        strip, (last,) = self.range_of(fission.loop), fission.body
        assert isinstance(last, tree.For)
        arrays = {each: self._arrays_for(each, fission.lane_bytes) for each in fission.held}
        if copied := [each for each in fission.inputs if each not in fission.rows]:
            with self.loop_over(strip, self.vector_hint()):
                self._put(arrays, copied, strip)
        rows = {load: self._address(load, strip, strip.start) for load in fission.rows}
        count = self.temporary("int64_t", strip.length)
        whole = self.temporary("int64_t", f"TS_WHOLE_VECTORS({count}, {fission.lane_bytes})")
        with self.inside(f"if ({whole} != {count})"):
            for load, row in rows.items():
                self.lines.append(f"{row} = TS_COPY({arrays[load][0]}, {row}, {count});")
            padded = (array for each in fission.inputs for array in arrays[each])
            self.lines.extend(f"TS_PAD({a}, {count}, {fission.lane_bytes});" for a in padded)
        arrays |= {load: [row] for load, row in rows.items()}
        for number, part in enumerate(fission.parts):
            for load in fission.prefetched[number :: len(fission.parts)]:
                first, end = (self._address(load, strip, at) for at in (strip.start, strip.stop))
                self.lines.append(f"ts_prefetch_next({first}, {end}, {count});")
            points = LoopRange(strip.loop_vars, "0", whole)
            with self.loop_over(points, self.vector_hint()):
                self._take(arrays, part.operands, points)
                self._put(arrays, part.results, points)
        with self.loop_over(strip, self.hint_for(last.body)):
            self._take(arrays, fission.results, strip)
            self.emit(last.body)

    def _address(self, load: Load, strip: LoopRange, position: str) -> str:
        name = self.temporary(f"const {element_type(load.dtype)} *", "0")
        with self.inside("", binds=strip.at(position)):
            self.lines.append(f"{name} = &{self.element(load.array, load.index)};")
        return name

    def _arrays_for(self, expr: Expr, lane_bytes: int) -> list[str]:
        """A narrower element would make the compiler write each part for more points at a time."""
        dtype = np.finfo(expr.dtype).dtype if expr.dtype.kind == "c" else expr.dtype
        is_narrow = dtype.kind in "biu" and dtype.itemsize < lane_bytes
        ctype = f"int{8 * lane_bytes}_t" if is_narrow else c_type(dtype)
        names = [self.fresh("f") for _ in range(1 + (expr.dtype.kind == "c"))]
        self.lines.extend(declare(ctype, f"{name}[{POINTS + _SPARE}]") for name in names)
        return names

    def _put(self, arrays: Arrays, values: Iterable[Expr], points: LoopRange) -> None:
        for expr in values:
            # gcc would not vectorise many loads of whole structs that are only taken apart.
            if isinstance(expr, Load) and expr.dtype.kind == "c":
                name = self.element(expr.array, expr.index)
            else:
                name = self.value(expr)
            parts = [f"{name}.re", f"{name}.im"] if expr.dtype.kind == "c" else [name]
            self.assign(Held(arrays[expr], points), parts)

    def _take(self, arrays: Arrays, values: Iterable[Expr], points: LoopRange) -> None:
        """Make these values known in the open loop, so that nothing computes them again."""
        for expr in values:
            text = ", ".join(self.elements(Held(arrays[expr], points)))
            text = f"ts_make{libm_suffix(expr.dtype)}({text})" if expr.dtype.kind == "c" else text
            self.scopes[-1].known[expr] = self.temporary(c_type(expr.dtype), text)
