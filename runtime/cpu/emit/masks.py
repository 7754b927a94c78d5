"""Prints masked work for a CPU: in a strip with few selected points, it is done for those alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tostatic.runtime.codegen.expressions import LoopRange
from tostatic.runtime.codegen.scalars import c_type, to_element
from tostatic.runtime.codegen.syntax import counting
from tostatic.runtime.loops.expressions import Expr
from tostatic.runtime.loops.masks import MaskedWork
from tostatic.runtime.loops.schedules import tree
from .strips import Held, StripEmitter

_SHORTEST = 64  # A shorter strip is not worth a look at its mask.
_PAUSE = 7  # After a dense strip, so many more are taken to be dense without a look.


def _packed_type(expr: Expr) -> str:
    """A loop with bytes in it would take 64 points at a time, far more than a strip may select."""
    if expr.dtype.kind in "biu" and expr.dtype.itemsize < 4:
        return "int32_t"
    return c_type(expr.dtype)


class MaskEmitter(StripEmitter):
    """The choice depends on the data alone, and either way each point gets the same values."""

    def statement(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Sparse):
            self._sparse(statement)
        else:
            super().statement(statement)

    def _sparse(self, sparse: tree.Sparse) -> None:
        strip, work, totals = self.range_of(sparse.loop), sparse.work, self.totals
        pause, count = self.fresh("t"), self.temporary("int64_t", "-1")
        self.declare_first("int64_t", pause, "0")
        positions = self.array("int16_t")
        with self.inside(f"if ({strip.length} >= {_SHORTEST} && --{pause} < 0)"):
            flags = self.array("uint8_t")
            with self.loop_over(strip, self.vector_hint()):
                self.assign(Held([flags], strip), [self.value(work.selected)])
            limit = f"({strip.length}) * {sparse.most} / {tree.STRIP}"
            self.lines.append(
                f"{count} = ts_positions({flags}, {strip.length}, {limit}, {positions});"
            )
            self.lines.append(f"{pause} = {count} < 0 ? {_PAUSE} : 0;")
        with self.inside(f"if ({count} >= 0)"):
            packed = LoopRange(
                strip.loop_vars, "0", self.temporary("int64_t", f"TS_PADDED({count})")
            )
            held = {each: Held([self.array(_packed_type(each))], packed) for each in sparse.inputs}
            with self._each_selected(strip, positions, packed.stop) as k:
                for each, ((array,), _) in held.items():
                    self.lines.append(f"{array}[{k}] = {self.value(each)};")
            results = self._compute_packed(work, held, packed)
            self._write_outside(work, strip)
            with self._each_selected(strip, positions, count) as k:
                for write, array in zip(work.inside, results, strict=True):
                    value = self.temporary(c_type(write.value.dtype), f"{array}[{k}]")
                    if write.target in totals:
                        acc, state = totals[write.target]
                        self.lines.append(acc.update(state, acc.state_of(value, k)))
                    else:
                        element = self.element(write.target, write.index)
                        self.lines.append(f"{element} = {to_element(write.value.dtype, value)};")
        with self.inside("else"):
            self.emit(sparse.body)

    @contextmanager
    def _each_selected(self, strip: LoopRange, positions: str, count: str) -> Iterator[str]:
        k = self.fresh("i")
        with self.inside(
            counting(k, "0", count), binds=strip.at(f"({strip.start} + {positions}[{k}])")
        ):
            yield k

    def _compute_packed(
        self, work: MaskedWork, held: dict[Expr, Held], packed: LoopRange
    ) -> list[str]:
        """Compute each write's value from the packed inputs, and give the arrays that hold them."""
        results = [self.array(_packed_type(write.value)) for write in work.inside]
        before, self.held = self.held, held
        with self.loop_over(packed, self.vector_hint()):
            self.assign(Held(results, packed), [self.value(write.value) for write in work.inside])
        self.held = before
        return results

    def _write_outside(self, work: MaskedWork, strip: LoopRange) -> None:
        if not work.outside:
            return
        totals = self.totals
        reduced = {w.target: w.value for w in work.outside if w.target in totals}
        clauses = [totals[target].acc.clause(totals[target].state) for target in reduced]
        with self.loop_over(strip, self.vector_hint(clauses)) as position:
            for target, value in reduced.items():
                self.add(*totals[target], value, position)
            self.store([write for write in work.outside if write.target not in totals])
