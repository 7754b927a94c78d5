"""Prints the tiles of `schedules/blocks.py`: panels on the stack, and totals in registers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product

from tostatic.program.ir import Affine
from tostatic.runtime.codegen.accumulators import accumulator_of
from tostatic.runtime.codegen.expressions import CScope, LoopRange
from tostatic.runtime.codegen.scalars import c_type
from tostatic.runtime.codegen.syntax import counting
from tostatic.runtime.loops.expressions import Expr, LoopVar, loop_vars_in
from tostatic.runtime.loops.schedules import tree
from .strips import StripEmitter

_VECTORS = 2  # In each row of a block of registers.


class BlockEmitter(StripEmitter):
    """A block is always whole. Beyond the edge of a tile it works on zeros, or on the last row."""

    _tile: tree.HoldTile | None = None  # The one whose sums are complete.
    _spans: tuple[LoopRange, LoopRange]  # The rows and the columns of the open tile.
    _arrays: Mapping[Expr, str]  # The array for each of its sums and panels.

    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.InDomain(loop, test, body):
                self.emit_over([self._narrowed(self.range_of(loop), test)], body)
            case tree.HoldTile():
                self._hold_tile(statement)
            case _:
                super().statement(statement)

    def _narrowed(
        self, span: LoopRange, test: Affine | None, rows: LoopRange | None = None
    ) -> LoopRange:
        """The part of a range where a test holds, in any of the `rows` or of the open ones."""
        if test is None:
            return span
        column = span.loop_vars[-1]
        (row,) = loop_vars_in([test]) - {column}
        rows, at = rows or self.range_of((row,)), {column: "0"}
        if not any(row in scope.loop_vars for scope in self.scopes):
            at[row] = f"({rows.stop} - 1)" if test.factor(row) > 0 else rows.start
        self.scopes.append(CScope(at))
        rest = self.size(test)
        self.scopes.pop()
        if test.factor(column) > 0:
            return span._replace(start=self.temporary("int64_t", f"ts_max({span.start}, -{rest})"))
        return span._replace(stop=self.temporary("int64_t", f"ts_min({span.stop}, {rest} + 1)"))

    def _compute(self, expr: Expr) -> str:
        if self._tile and expr in self._tile.sums:
            return self.temporary(c_type(expr.dtype), self._total(expr))
        return super()._compute(expr)

    def _offset(self, var: LoopVar, span: LoopRange) -> str:
        return f"{self.size(Affine.of(var))} - {span.start}"

    def _total(self, each: Expr) -> str:
        """The element that holds a sum at the current point."""
        row, column = (self._offset(span.loop_vars[-1], span) for span in self._spans)
        return f"{self._arrays[each]}[{row}][{column}]"

    def _table(self, expr: Expr, rows: int, columns: int) -> str:
        name = self.fresh("f")
        self.lines.append(f"_Alignas(64) {c_type(expr.dtype)} {name}[{rows}][{columns}];")
        return name

    def _clear(self, array: str, rows: str) -> None:
        self.lines.append(f"__builtin_memset({array}, 0, ({rows}) * sizeof *{array});")

    def _hold_tile(self, tile: tree.HoldTile) -> None:
        rows, columns = self._spans = self.range_of(tile.rows), self.range_of(tile.columns)
        (height, width, depth, jammed), terms = tile.shape, self.whole(tile.sums[0].loop_vars)
        arrays: dict[Expr, str] = {each: self._table(each, height, width) for each in tile.sums}
        arrays |= {value: self._table(value, depth, width) for value, _ in tile.of_columns}
        arrays |= {value: self._table(value, jammed, depth) for value in tile.of_rows}
        self._arrays = arrays
        for each in tile.sums:
            self._clear(arrays[each], f"ts_min({height}, {rows.length} + {jammed})")
        with self.inside(f"if ({columns.length} < {width})"):
            for value, _ in tile.of_columns:
                self._clear(arrays[value], f"ts_min({depth}, {terms.length})")
        hint = self.vector_hint()
        with self.loop_over(rows), self.loop_over(self._narrowed(columns, tile.domain), hint):
            for each in tile.sums:
                self._set(self._total(each), each.initial)
        with self.strips(terms, depth) as run:
            self._pack_columns(tile, columns, run)
            with self.strips(rows, jammed) as group:
                wanted = self._narrowed(columns, tile.domain, group)
                with self.inside(f"if ({wanted.start} < {wanted.stop})"):
                    self._pack_rows(tile, group, run)
                    self._blocks(tile, group, wanted, run)
        self._tile = tile
        self.emit(tile.body)
        self._tile = None

    def _set(self, element: str, expr: Expr) -> None:
        text = self.value(expr)
        self.lines.append(f"{element} = {text};")

    def _pack_columns(self, tile: tree.HoldTile, columns: LoopRange, run: LoopRange) -> None:
        for value, is_across in tile.of_columns:
            outer, inner = (columns, run) if is_across else (run, columns)
            hint = () if is_across else self.vector_hint()
            with self.loop_over(outer), self.loop_over(inner, hint):
                term, column = (self._offset(span.loop_vars[-1], span) for span in (run, columns))
                self._set(f"{self._arrays[value]}[{term}][{column}]", value)

    def _pack_rows(self, tile: tree.HoldTile, group: LoopRange, run: LoopRange) -> None:
        line = self.fresh("i")
        row = f"ts_min({group.start} + {line}, {group.stop} - 1)"
        with (
            self.inside(counting(line, "0", str(tile.shape.jammed)), binds=group.at(row)),
            self.loop_over(run, self.vector_hint()) as term,
        ):
            for value in tile.of_rows:
                self._set(f"{self._arrays[value]}[{line}][{term} - {run.start}]", value)

    def _blocks(
        self, tile: tree.HoldTile, group: LoopRange, wanted: LoopRange, run: LoopRange
    ) -> None:
        """The vector loop lies outside that over the terms, so its variables become registers.

        gcc vectorises such a loop only if the inner one is entered without a test.
        """
        (rows, columns), arrays, ctype = self._spans, self._arrays, c_type(tile.sums[0].dtype)
        lanes, (left, lane, term) = f"TS_LANES({ctype})", map(self.fresh, "jii")
        step, stop = f"({_VECTORS} * {lanes})", f"{wanted.stop} - {columns.start}"
        first = f"({wanted.start} - {columns.start}) / {step} * {step}"
        across = [f"{left} + {vector} * {lanes} + {lane}" for vector in range(_VECTORS)]
        places = [*product(range(tile.shape.jammed), across)]
        elements = {
            (each, line, column): f"{arrays[each]}[{group.start} - {rows.start} + {line}][{column}]"
            for each, (line, column) in product(tile.sums, places)
        }
        with (
            self.inside(f"for (int64_t {left} = {first}; {left} < {stop}; {left} += {step})"),
            self.inside(*self.vector_hint(), counting(lane, "0", lanes)),
        ):
            totals = {key: self.temporary(ctype, text) for key, text in elements.items()}
            with self.inside(f"for (int64_t {term} = 0;;)"):
                for line, column in places:
                    packed = {value: f"{arrays[value]}[{line}][{term}]" for value in tile.of_rows}
                    packed |= {v: f"{arrays[v]}[{term}][{column}]" for v, _ in tile.of_columns}
                    with self._point((*tile.rows, *tile.columns), packed):
                        for each in tile.sums:
                            total = totals[each, line, column]
                            self.add(accumulator_of(each), [total], each.value, "0")
                self.lines.append(f"if (++{term} == {run.length}) break;")
            self.lines.extend(f"{text} = {totals[key]};" for key, text in elements.items())

    @contextmanager
    def _point(self, loop_vars: tuple[LoopVar, ...], packed: Mapping[Expr, str]) -> Iterator[None]:
        """A scope for one point, in which all that depends on its place comes from the panels."""
        self.scopes.append(CScope(dict.fromkeys(loop_vars, "0"), is_vector=True, known={**packed}))
        yield
        lines = self.scopes.pop().lines
        self.lines.extend(lines)
