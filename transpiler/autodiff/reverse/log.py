"""The log of a pullback: the values that its forward sweep hands over, in a flat array per dtype.

Flat arrays cross into Python at no cost for each item, and can be pickled and differentiated.
"""

from collections.abc import Callable, Sequence

from tostatic.program import ops
from tostatic.program.editing import Cloner, Editor, ValueMap, copy_facts
from tostatic.program.ir import (
    AXIS_RANGE,
    Affine,
    Operand,
    Shape,
    Spec,
    Value,
    as_affine,
    values_in,
)
from tostatic.program.types import INT, Array, ListOf, Scalar, Type
from tostatic.program.values import as_operand, dtype_of
from ..core.algebra import Arithmetic


class Cursor:
    """A position that the program advances as it runs."""

    def __init__(self, d: Arithmetic) -> None:
        self.d, self._cell = d, d.new(Array(INT.dtype, ()), ())

    def advance(self, count: Affine) -> Affine:
        """Gives the position before the step."""
        start = as_affine(self.d.one(ops.GetElement(), self._cell))
        self.d.emit(ops.SetElement(), self._cell, start + count)
        return start


def _by_speed(d: Arithmetic, array: Operand, type_: Array, inverse: bool = False) -> Operand:
    """Transpose an array to the axis order that `type_` has in memory, or back from that order."""
    axes = [type_.order.index(k) for k in range(type_.ndim)] if inverse else type_.order
    shape, ndim = [array.shape[k] for k in axes], type_.ndim
    op = ops.View(ndim, tuple(enumerate(axes)))
    return d.one(op, array, *shape, *[Affine(1)] * ndim, *[Affine(0)] * ndim)


def _is_list_of_numbers(type_: Type) -> bool:
    return isinstance(type_, ListOf) and isinstance(type_.item, Scalar)


def write_log(d: Arithmetic, values: Sequence[Value]) -> list[Operand]:
    """Emit the log. An array's lengths precede it only in a list, as `values` include the rest."""
    dtypes = dict.fromkeys([INT.dtype, *map(dtype_of, values)])

    def each_piece(put: Callable[[Operand, Affine, Affine], None]) -> list[Affine]:
        """Call `put(piece, start, count)` for all that is logged. Gives the totals."""
        cursors = {dtype: Cursor(d) for dtype in dtypes}

        def visit(piece: Operand) -> None:
            count = d.count(piece.shape)
            if isinstance(piece.type, ListOf):
                visit(count := d.length(piece))
                if not _is_list_of_numbers(piece.type):
                    return d.repeat((count,), lambda k: visit_item(d.one(ops.ListGet(), piece, k)))
            put(piece, cursors[dtype_of(piece)].advance(count), count)

        def visit_item(item: Operand) -> None:
            for piece in (*item.shape, item):
                visit(piece)

        for value in values:
            visit(as_operand(value))
        return [cursor.advance(Affine(0)) for cursor in cursors.values()]

    def store(piece: Operand, start: Affine, count: Affine) -> None:
        log = logs[dtype_of(piece)]
        if isinstance(piece.type, Array):
            flat = d.one(ops.Reshape(ravel=True), _by_speed(d, piece, piece.type), count)
            d.store(d.window(log, (count,), (start,)), flat)
        elif isinstance(piece.type, ListOf):
            d.repeat((count,), lambda k: store(d.one(ops.ListGet(), piece, k), start + k, count))
        else:
            d.emit(ops.SetElement(), log, piece, start)

    totals = each_piece(lambda piece, start, count: None)
    logs = {dtype: d.empty((total,), dtype) for dtype, total in zip(dtypes, totals, strict=True)}
    each_piece(store)
    return [*logs.values()]


class LogReader(Cloner):
    """Clones a region whose parameters it has read from a log. The log is never written."""

    def __init__(self, builder: Editor, logs: Sequence[Operand]) -> None:
        super().__init__(builder, ValueMap())
        self.d = Arithmetic(builder)
        self.logs = {dtype_of(log): (log, Cursor(self.d)) for log in logs}

    def restore(self, value: Value, is_written: bool) -> None:
        """Read the next value. Its arrays are views of the log, or copies if any `is_written`."""
        shape = tuple(map(self.size, value.shape))
        self.mapped[value] = found = self._read(value.type, shape, is_written)
        if value.type == INT:
            copy_facts(value, next(values_in(found)), self.fact)

    def _read(self, type_: Type, shape: Shape = (), is_written: bool = False) -> Operand:
        d = self.d
        if isinstance(type_, ListOf):
            return self._read_list(type_, is_written)
        assert isinstance(type_, Scalar | Array)
        log, cursor = self.logs[type_.dtype]
        start = cursor.advance(count := d.count(shape))
        if isinstance(type_, Scalar):
            return d.one(ops.GetElement(), log, start)
        piece = d.alias(d.window(log, (count,), (start,)), Spec(Array(type_.dtype, (0,)), (count,)))
        ordered = d.one(ops.Reshape(), piece, *(shape[axis] for axis in type_.order))
        array = _by_speed(d, ordered, type_, inverse=True)
        return d.snapshot(array, type_) if is_written else d.alias(array, Spec(type_, shape))

    def _read_list(self, type_: ListOf, is_written: bool) -> Operand:
        d, item = self.d, type_.item
        items, count = d.one(ops.NewList(type_)), self._read_length()
        log, cursor = self.logs[item.dtype]
        start = cursor.advance(count) if isinstance(item, Scalar) else None

        def append(k: Affine) -> None:
            if start is not None:
                found = d.one(ops.GetElement(), log, start + k)
            else:
                assert isinstance(item, Array)
                shape = tuple(self._read_length() for _ in range(item.ndim))
                found = self._read(item, shape, is_written)
            d.emit(ops.ListAppend(), items, found)

        d.repeat((count,), append)
        return items

    def _read_length(self) -> Affine:
        length = as_affine(self._read(INT))
        next(values_in(length)).limits = AXIS_RANGE
        return length
