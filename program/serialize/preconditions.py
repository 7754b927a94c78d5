"""Memory safety for loaded programs: each op's preconditions are proved, or else checked."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .. import integers, ops
from ..builder import Builder
from ..ir import AXIS_RANGE, Affine, Op, Operand, Shape, as_affine
from ..ops.exact import routine_row
from ..ops.functions import FUNCTIONS
from ..recipes import ObjectRecipe, message
from ..types import BOOL, INT, Array, DType, ListOf, Packing, Scalar, c_order
from ..values import FALSE, TRUE, array_type, dtype_of, is_array
from .archive import FileFormatError, expect
from .codec import MAX_RANK

_UNSIGNED = np.dtype(np.uint64)
_REACH = 2**56  # The reaches of all links of a view add up to less than 64 bits.
_SMALL_STEP = _REACH // AXIS_RANGE[1]


class Ended(Exception):
    """The region ends here, with a check that always fails."""


@cache
def _is_inner_loop(function: str, result: DType, *dtypes: DType) -> bool:
    """Whether the back ends have this elementwise function for these dtypes."""
    if function not in FUNCTIONS or dtypes[0].kind not in FUNCTIONS[function].kinds:
        return False
    if routine_row(function) and dtypes[0] == np.float16:
        return False
    texts = FUNCTIONS[function].c.values()
    fields = {field for text in texts for _, field, _, _ in string.Formatter().parse(text)}
    if len(dtypes) != len(fields & {"0", "1", "2"}):
        return False
    if function == "ldexp":
        return dtypes[1].kind == "i" and result == dtypes[0]
    mixed = set(dtypes) == {INT.dtype, _UNSIGNED} and result.kind == "b"
    if len(set(dtypes[function == "where" :])) > 1 and not mixed:
        return False
    ones, kernel = [dtype.type(1) for dtype in dtypes], FUNCTIONS[function].kernel
    with np.errstate(all="ignore"):
        found = kernel(np, *ones) if kernel else getattr(np, function)(*ones)
    return function == "cast" or np.asarray(found).dtype == result


def _expect_function(function: str, result: DType, *dtypes: DType) -> None:
    problem = f"there is no function {function!r:.40} of {', '.join(map(str, dtypes))} to {result}"
    expect(_is_inner_loop(function, result, *dtypes), problem)


def read_only_view(builder: Builder, array: Operand) -> Operand:
    ndim = len(array.shape)
    view = ops.View.slicing(ndim, read_only=True)
    return builder.one(view, array, *array.shape, *[Affine(1)] * ndim, *[Affine(0)] * ndim)


class Preconditions:
    """Emits ops that cannot leave their memory. Every `Affine` that it is given fits in 64 bits."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.positions: dict[Operand, Affine] = {}  # Index arrays that stay below a known length.

    def at_least(self, a: Affine, b: Affine | int) -> Operand:
        """The test `a >= b`, which is expected to pass."""
        return integers.at_least(self.builder, a, b)

    def check(self, holds: Operand, error: ObjectRecipe, *details: Operand) -> None:
        expect(holds.type == BOOL, "a test is no boolean")
        if self.builder.decided(holds) is False:
            self.builder.emit(ops.Check(error), FALSE, *details)
            raise Ended
        self.builder.check(holds, error, *details)

    def _require(self, problem: str, *tests: Operand) -> None:
        error = message(ValueError, f"the saved program is damaged: {problem}")
        for test in tests:
            self.check(test, error)

    def _within(self, size: Affine, low: int, high: Affine) -> list[Operand]:
        return [self.at_least(size, low), self.at_least(high, size)]

    def _lengths(self, shape: Sequence[Operand]) -> None:
        expect(len(shape) <= MAX_RANK, "an array has too many axes")
        for length in map(as_affine, shape):
            small = integers.at_least(self.builder, Affine(AXIS_RANGE[1]), length)
            self._require("a length is out of range", self.at_least(length, 0), small)

    def _same_shape(self, shape: Shape, *operands: Operand) -> None:
        for array in filter(is_array, operands):
            pairs = zip(shape, array.shape, strict=True)
            self._require("shapes differ", *(integers.equal(self.builder, a, b) for a, b in pairs))

    def _index(self, index: Operand, length: Operand) -> None:
        inside = self._within(as_affine(index), 0, as_affine(length) - 1)
        self._require("an index is out of range", *inside)

    def _product(self, a: Affine, b: Affine, tests: list[Operand]) -> Affine:
        """`a * b`, which is exact if all `tests` hold afterwards."""
        if max(map(abs, integers.product_limits(a, b))) <= _REACH:
            return integers.multiply(self.builder, a, b)
        overflows = self.builder.scalar("multiply_overflows", BOOL.dtype, a, b)
        tests.append(self.builder.negate(overflows))
        return as_affine(self.builder.scalar("multiply", INT.dtype, a, b))

    def emit(self, op: Op, *operands: Operand) -> tuple[Operand, ...]:
        specs = op.infer(*operands)
        for type_, shape in specs:
            ndim = type_.ndim if isinstance(type_, Array) else 0
            expect(len(shape) == ndim <= MAX_RANK, "a result has the wrong rank")
        if isinstance(op, ops.HostCall):
            return self._host(op, operands)
        self._establish(op, operands)
        return self.builder.emit(op, *operands)

    def _establish(self, op: Op, operands: Sequence[Operand]) -> None:
        match op, operands:
            case ops.Map(), _:
                self.expect_map(op, operands)
                self._same_shape(next(filter(is_array, operands)).shape, *operands)
            case ((ops.Empty() | ops.Iota()), _):
                self._lengths(operands)
            case ops.View(), (base, *window):
                self._view(op, base, [*map(as_affine, window)])
            case ops.Reshape(), (base, *shape):
                self._lengths(shape)
                self._same_count(base.shape, tuple(map(as_affine, shape)))
            case (ops.GetElement(), (array, *at)) | (ops.SetElement(), (array, _, *at)):
                for index, length in zip(at, array.shape, strict=True):
                    self._index(index, length)
            case ops.SetValue(), (window, value, *mask):
                expect(len(mask) <= 1 and all(map(is_array, mask)), "a write has a wrong mask")
                self._same_shape(window.shape, value, *mask)
            case ops.Gather(), (array, *indices):
                self._indices(array, indices)
            case ops.IndexPut(combine), (array, value, *indices):
                if combine is not None:
                    _expect_function(combine, *[dtype_of(array)] * 3)
                self._same_shape(indices[0].shape + array.shape[len(indices) :], value)
                self._indices(array, indices)
            case (ops.Reduce(function), (array, _)) | (ops.Scan(function), (array,)):
                _expect_function(function, *[dtype_of(array)] * 3)
                if isinstance(op, ops.Reduce):
                    expect([*op.axes] == sorted({*op.axes}), "a reduction repeats an axis")
                    expect(len(op.axes + op.order) == len(array.shape), "a reduction loses an axis")
            case ops.ArgReduce(), (array,):
                self._require("an axis is empty", self.at_least(array.shape[-1], 1))
            case ((ops.ListGet() | ops.ListSet() | ops.ListPop()), (items, index, *rest)):
                self._index(index, self.builder.one(ops.ListLength(), items))
                if isinstance(op, ops.ListGet) and op.fixed:
                    item = self.builder.one(ops.ListGet(), items, index)
                    for axis, claimed in zip(op.fixed, map(as_affine, rest), strict=True):
                        same = integers.equal(self.builder, item.shape[axis], claimed)
                        self._require("shapes differ", same)
            case ops.NewList(result), _:
                expect(isinstance(result, ListOf), "a new list is no list")
            case ((ops.Reinterpret() | ops.Nonzero() | ops.ListLength() | ops.ListAppend()), _):
                pass
            case _:
                raise FileFormatError(f"`{op.name}` is out of place")
        if isinstance(op, ops.SetElement | ops.SetValue | ops.IndexPut):
            expect(not any(isinstance(o.type, ListOf) for o in operands), "a list is computed with")

    def expect_map(self, op: ops.Map, operands: Sequence[Operand]) -> None:
        expect(all(isinstance(o.type, Scalar | Array) for o in operands), "a list is computed with")
        _expect_function(op.function, op.result.dtype, *map(dtype_of, operands))
        dense = isinstance(op.result, Scalar) or op.result.packing == Packing.DENSE
        expect(dense, "a new array has gaps")

    def _view(self, op: ops.View, base: Operand, operands: Sequence[Affine]) -> None:
        """Require the view to be empty, or its extreme positions to lie inside the base."""
        shape, steps, starts = op.window(operands)
        expect(len(set(op.links)) == len(op.links) <= 2 * MAX_RANK, "a view has too many links")
        self._lengths(shape)
        tests: list[Operand] = []
        lows, highs = list(starts), list(starts)
        for (axis, base_axis), step in zip(op.links, steps, strict=True):
            if step.known is not None and abs(step.known) <= _SMALL_STEP:
                (highs if step.known > 0 else lows)[base_axis] += (shape[axis] - 1) * step.known
                continue
            reach = self._product(step, shape[axis] - 1, tests)
            tests += self._within(reach, -_REACH, Affine(_REACH))
            lows[base_axis] += integers.minimum(self.builder, reach, Affine(0))
            highs[base_axis] += integers.maximum(self.builder, reach, Affine(0))
        for start, low, high, length in zip(starts, lows, highs, base.shape, strict=True):
            tests += [self.at_least(low, 0), self.at_least(length - 1, high)]
            if any(test != TRUE for test in tests):  # Keeps the sums above from wrapping.
                tests += self._within(start, 0, length)
        if (inside := self.builder.both(*tests)) != TRUE:
            empty = [integers.equal(self.builder, length, 0) for length in shape]
            self._require("a view leaves its array", self.builder.either(inside, *empty))

    def _same_count(self, old: Shape, new: Shape) -> None:
        """Require two shapes to have as many elements, with no overflow in either product."""
        tests: list[Operand] = []
        counts = [Affine(1), Affine(1)]
        for side, shape in enumerate((old, new)):
            for length in shape:
                counts[side] = self._product(counts[side], length, tests)
        self._require("a reshape changes the size", *tests, integers.equal(self.builder, *counts))

    def _indices(self, array: Operand, indices: Sequence[Operand]) -> None:
        self._same_shape(indices[0].shape, *indices)
        for index, length in zip(indices, array.shape, strict=False):
            if index in self.positions:
                known = integers.at_least(self.builder, length, self.positions[index])
                if known == TRUE:
                    continue
            self._require("an index is out of range", self._all_below(index, length))

    def _all_below(self, index: Operand, length: Affine) -> Operand:
        """As unsigned numbers, negative indices are huge."""
        one, type_ = self.builder.one, partial(Array, order=c_order(len(index.shape)))
        unsigned = one(ops.Map("cast", type_(_UNSIGNED)), index)
        limit = self.builder.cast(length, _UNSIGNED)
        below = one(ops.Map("less", type_(BOOL.dtype)), unsigned, limit)
        return one(ops.Reduce.of("logical_and", below, range(len(index.shape))), below, TRUE)

    def _host(self, op: ops.HostCall, operands: Sequence[Operand]) -> tuple[Operand, ...]:
        """A function can write only to what the passes are told that it writes."""
        for axes in op.shapes:
            self._lengths([operands[at] for at in axes if at is not None])
        expect(all(array_type(operands[at]).writable for at in op.writes), "it writes a constant")
        writable = [k for k, o in enumerate(operands) if is_array(o) and array_type(o).writable]
        if op.views:
            op = replace(op, writes=tuple(writable))
        given = [
            read_only_view(self.builder, o) if k in writable and k not in op.writes else o
            for k, o in enumerate(operands)
        ]
        return self.builder.emit(op, *given)
