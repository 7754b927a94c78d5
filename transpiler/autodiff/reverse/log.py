"""Record and replay for a pullback, which runs its function again in a later call.

The *log* holds every input of the function and every result of a side effect, as one flat array for
each dtype.
"""

from collections.abc import Sequence

from tostatic.program import ops
from tostatic.program.derivatives import Shadows, Tangents
from tostatic.program.editing import Cloner, Editor, ValueMap, captures, copy_facts, regions_in
from tostatic.program.ir import (
    AXIS_RANGE,
    Affine,
    Node,
    NoDerivative,
    Operand,
    Region,
    Shape,
    Spec,
    Value,
    as_affine,
    define,
    values_in,
)
from tostatic.program.ops import Check
from tostatic.program.types import INT, Array, DType, ListOf, Opaque, Type
from tostatic.program.values import as_operand, dtype_of
from ..core.algebra import Arithmetic, is_inexact
from ..core.host_calls import PYTHON_CALL
from ..core.marks import Mark


class Logged(Mark, eq=False):
    """A Python call's logged result, then the call's operands. Like the call, it has no rule."""

    name = "logged"

    def tangent(self, d: Tangents, *operands: Operand) -> Sequence[Operand]:
        raise NoDerivative(PYTHON_CALL)

    def adjoint(self, d: Shadows, *operands: Operand) -> None:
        raise NoDerivative(PYTHON_CALL)


def _changed(node: Node) -> list[Value]:
    return [*node.results, *(v for target in node.effects.writes for v in values_in(target))]


def _by_speed(d: Arithmetic, array: Operand, type_: Array, inverse: bool = False) -> Operand:
    """Transpose an array to the axis order that `type_` has in memory, or back from that order."""
    axes = [type_.order.index(k) for k in range(type_.ndim)] if inverse else type_.order
    shape, ndim = [array.shape[k] for k in axes], type_.ndim
    op = ops.View(ndim, tuple(enumerate(axes)))
    return d.one(op, array, *shape, *[Affine(1)] * ndim, *[Affine(0)] * ndim)


class LogWriter(Arithmetic):
    """Logs a region's free variables, and makes the region log what its side effects give."""

    def __init__(self, builder: Editor, region: Region, captured: Sequence[Value]) -> None:
        super().__init__(builder)
        nodes = [(home, node) for home in regions_in(region) for node in home.nodes]
        effects = [(home, node) for home, node in nodes if node.effects.has_side_effects]
        values = [*captured, *(value for _, node in effects for value in _changed(node))]
        dtypes = dict.fromkeys([INT.dtype, *map(dtype_of, values)])
        self.pieces = {dtype: self.one(ops.NewList(ListOf(Array(dtype, (0,))))) for dtype in dtypes}
        for value in captured:
            self._write(as_operand(value))
        for home, node in effects:
            with builder.inserting(home, node):
                for value in _changed(node):
                    self._write(as_operand(value))

    def _write(self, operand: Operand) -> None:
        if isinstance(operand.type, ListOf):
            self._write(length := self.length(operand))
            self.repeat((length,), lambda k: self._write(self.one(ops.ListGet(), operand, k)))
            return
        for length in operand.shape:
            self._write(length)
        if isinstance(operand.type, Array):
            copy = self.copy(_by_speed(self, operand, operand.type))
            piece = self.one(ops.Reshape(ravel=True), copy, self.count(operand.shape))
        else:
            piece = self.new(Array(dtype_of(operand), (0,)), (Affine(1),), operand)
        self.emit(ops.ListAppend(), self.pieces[dtype_of(operand)], piece)

    def joined(self) -> list[Operand]:
        return [self.concatenate(pieces, ()) for pieces in self.pieces.values()]


def detached(
    builder: Editor, region: Region, inputs: Sequence[Operand]
) -> tuple[Region, list[Value], list[Operand]]:
    """Closure conversion: copy a region so that its free variables become parameters.

    Gives the copy, the values to pass for its parameters, and what `inputs` are in the copy.
    """
    found = [*captures(region), *(v for each in inputs for v in values_in(each))]
    found = [v for v in found if v.region is not region and not isinstance(v.type, Opaque)]
    sizes = [n for v in found for n in ([Affine.of(v)] if v.type == INT else v.shape)]
    numbers = sorted({v for n in sizes for v in values_in(n.resolved())}, key=lambda v: v.serial)
    needed = [*numbers, *dict.fromkeys(value for value in found if value.type != INT)]
    cloner, copy = Cloner(builder, ValueMap()), Region()
    for value in needed:
        (param,) = define([Spec(value.type, tuple(map(cloner.size, value.shape)))], copy)
        copy_facts(value, param, cloner.fact)
        cloner.mapped[value] = as_operand(param)
        copy.params += (param,)
    with builder.appending(copy):
        copy.results = cloner.inline(region)
    return copy, needed, [*map(cloner.operand, inputs)]


class LogReplay(Cloner):
    """Clones a region for a second run, which reads the log instead of repeating side effects."""

    def __init__(self, builder: Editor, logs: Sequence[Operand]) -> None:
        super().__init__(builder, ValueMap(), lambda node: not isinstance(node.op, ops.Check))
        self.d = Arithmetic(builder)
        cursor = Array(INT.dtype, ())
        self.logs = {dtype_of(log): (log, self.d.new(cursor, ())) for log in logs}

    def restore(self, values: Sequence[Value]) -> None:
        """Read values in the order in which they were logged."""
        for value in values:
            found = self._read(value.type, value)
            if value.type == INT:
                (number,) = values_in(found)
                copy_facts(value, number, self.fact)
            self.mapped[value] = found

    def node(self, node: Node) -> None:
        if not node.effects.has_side_effects:
            if any(isinstance(operand.type, Opaque) for operand in node.operands):
                if isinstance(node.op, Check):  # It has passed in the run that is replayed.
                    return
                raise NoDerivative("a call that takes a Python object")
            super().node(node)
            return
        self.builder.at = node.at
        self.restore(node.results)
        for result in node.results:
            self.mapped[result] = self._logged(self.mapped[result], node)
        for target in _changed(node)[len(node.results) :]:
            contents = self._logged(self._read(target.type, target), node)
            self.d.store(self.operand(target), contents)

    def _logged(self, found: Operand, node: Node) -> Operand:
        """Mark a logged value as depending on the operands of the side effect that made it."""
        sources = [self.operand(operand) for operand in node.operands if is_inexact(operand)]
        if not (sources and is_inexact(found)):
            return found
        return self.d.retyped(self.d.one(Logged(), found, *sources), found.type)

    def _read(self, type_: Type, like: Value | None = None) -> Operand:
        d = self.d
        if isinstance(type_, ListOf):
            items = d.one(ops.NewList(type_))
            length = as_affine(self._read(INT))
            d.repeat((length,), lambda k: d.emit(ops.ListAppend(), items, self._read(type_.item)))
            return items
        assert not isinstance(type_, Opaque)
        if not isinstance(type_, Array):
            return d.one(ops.GetElement(), *self._advance(type_.dtype, Affine(1)))
        shape = self._shape(type_, like)
        log, start = self._advance(type_.dtype, count := d.count(shape))
        piece = d.window(log, (count,), (start,))
        ordered = d.one(ops.Reshape(), piece, *(shape[axis] for axis in type_.order))
        return d.snapshot(_by_speed(d, ordered, type_, inverse=True), type_)

    def _shape(self, type_: Array, like: Value | None) -> Shape:
        """Read a shape. The lengths of `like` are preferred, as they keep their known relations."""
        shape = tuple(as_affine(self._read(INT)) for _ in range(type_.ndim))
        for length in shape:
            length.terms[0][0].limits = AXIS_RANGE
        if like is None:
            return shape
        for axis, bound in like.binds:
            self.mapped.setdefault(bound, shape[axis])
        return tuple(map(self.size, like.shape))

    def _advance(self, dtype: DType, count: Affine) -> tuple[Operand, Affine]:
        log, cursor = self.logs[dtype]
        start = as_affine(self.d.one(ops.GetElement(), cursor))
        self.d.emit(ops.SetElement(), cursor, start + count)
        return log, start
