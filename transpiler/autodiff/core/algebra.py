"""Builds array arithmetic for derivative rules. It neither broadcasts nor checks shapes."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import cast

import numpy as np

from tostatic.program import integers, ops
from tostatic.program.derivatives import Term, zero
from tostatic.program.editing import Editor
from tostatic.program.ir import Affine, Op, Operand, Shape, Spec, as_affine
from tostatic.program.ops.functions import SLOPES
from tostatic.program.recipes import message, shape_text
from tostatic.program.types import BOOL, INT, Array, DType, Opaque, Scalar, Type, c_order
from tostatic.program.values import (
    FALSE,
    TRUE,
    array_type,
    constant,
    dtype_of,
    is_array,
    known,
    same_shape,
)
from .marks import Slope, dense

_TESTS = frozenset(["equal", "greater", "less", "isnan"])
_REAL_VALUED = frozenset(["absolute", "real", "imag"])


def is_inexact(operand: Operand) -> bool:
    return not isinstance(operand.type, Opaque) and dtype_of(operand).kind in "fc"


class Arithmetic:
    """Implements `program.derivatives.Algebra`. By convention an instance is called `d`."""

    def __init__(self, builder: Editor) -> None:
        self.builder = builder

    def emit(self, op: Op, *operands: Operand) -> tuple[Operand, ...]:
        return self.builder.emit(op, *operands)

    def one(self, op: Op, *operands: Operand) -> Operand:
        return self.builder.one(op, *operands)

    def map(self, function: str, *terms: Term) -> Operand:
        tests = [term for term in terms[: function == "where"] if isinstance(term, Operand)]
        terms = terms[len(tests) :]
        dtype = np.result_type(*(dtype_of(t) if isinstance(t, Operand) else t for t in terms))
        if function in ("multiply", "scale") and any(isinstance(t, Operand) for t in terms):
            dtype = _precision_of(terms[0], dtype)
        operands = [
            self.cast(term, dtype) if isinstance(term, Operand) else constant(term, dtype)
            for term in terms
        ]
        if (simpler := self._simplified(function, *operands[:2])) is not None:
            return simpler
        if function in _TESTS:
            dtype = BOOL.dtype
        elif function in _REAL_VALUED:
            dtype = dtype.type(0).real.dtype
        return self._apply(function, dtype, *tests, *operands)

    def _simplified(self, function: str, a: Operand, b: Operand | None = None) -> Operand | None:
        """Apply an identity such as `a + 0` or `1 * b`. None if there is none to apply."""
        if b is None:
            return a if function in ("conjugate", "real") and dtype_of(a).kind != "c" else None
        left, right = known(a), known(b)
        if (function, right) in (("add", 0), ("multiply", 1), ("divide", 1), ("power", 1)):
            return a
        if (function, left) in (("add", 0), ("multiply", 1), ("scale", 1)):
            return b
        if (function, right) == ("power", 2):
            return self.map("square", a)
        return a if (function, left) == ("scale", 0) else None

    def _apply(self, function: str, dtype: DType, *operands: Operand) -> Operand:
        types = [array_type(operand) for operand in operands if is_array(operand)]
        op = Slope if function in SLOPES else ops.Map
        if types:
            order = max(types, key=lambda type_: type_.certain).order
            return self.one(op(function, Array(dtype, order)), *operands)
        if op is Slope:
            return self.one(Slope(function, Scalar(dtype)), *operands)
        return self.builder.scalar(function, dtype, *operands)

    def cast(self, operand: Operand, dtype: DType) -> Operand:
        return operand if dtype_of(operand) == dtype else self._apply("cast", dtype, operand)

    def empty(self, shape: Shape, dtype: DType) -> Operand:
        return self.one(ops.Empty(Array(dtype, c_order(len(shape)))), *shape)

    def blank(self, type_: Array, shape: Shape) -> Operand:
        """An uninitialised array, laid out like `type_`."""
        return self.one(ops.Empty(dense(type_)), *shape)

    def new(self, type_: Array, shape: Shape, contents: Operand | None = None) -> Operand:
        """A new array, laid out like `type_`, that holds `contents` or else zeros."""
        type_ = dense(type_)
        if contents is not None and is_array(contents):
            return self.builder.append(ops.Map("cast", type_), [contents], [Spec(type_, shape)])[0]
        array = self.blank(type_, shape)
        self.store(array, zero(type_.dtype) if contents is None else contents)
        return array

    def copy(self, operand: Operand) -> Operand:
        """Copy an array into new, dense memory. A scalar is immutable, and is given as it is."""
        if not is_array(operand):
            return operand
        return self.new(array_type(operand), operand.shape, operand)

    def snapshot(self, operand: Operand, type_: Array | None = None) -> Operand:
        """Make a copy that can replace the original, or any array of the type `type_`."""
        if not is_array(operand):
            return operand
        type_ = type_ or array_type(operand)
        copy = self.new(type_, operand.shape, operand)
        return copy if type_.writable else self.alias(copy, Spec(type_, copy.shape))

    def distinct(self, operand: Operand) -> Operand:
        """Give an operand an SSA value of its own, so that it can be differentiated by.

        The operand may be a constant, or be used elsewhere in a way that is to be held still.
        """
        if isinstance(operand.type, Scalar):
            return self.one(ops.Map("cast", operand.type), operand)
        return self.alias(operand, Spec(operand.type, operand.shape))

    def zeros_like(self, like: Operand, shape: Shape) -> Operand:
        return self.new(array_type(like), shape) if is_array(like) else zero(dtype_of(like))

    def count(self, shape: Shape) -> Affine:
        return integers.element_count(self.builder, shape)

    def length(self, items: Operand) -> Affine:
        return as_affine(self.one(ops.ListLength(), items))

    def window(
        self, array: Operand, shape: Shape, starts: Shape = (), steps: Shape = ()
    ) -> Operand:
        """A slice along every axis."""
        ndim = len(shape)
        steps, starts = steps or (Affine(1),) * ndim, starts or (Affine(0),) * ndim
        return self.one(ops.View.slicing(ndim), array, *shape, *steps, *starts)

    def resized(self, operand: Operand, shape: Shape) -> Operand:
        """The same array, with its lengths spelt as in `shape`, so that ops on it can fuse."""
        if not is_array(operand) or same_shape(operand.shape, shape):
            return operand
        return self.alias(operand, Spec(operand.type, shape))

    def retyped(self, copy: Operand, type_: Type) -> Operand:
        """View a copy under the type of its original, which may be read-only or strided."""
        return copy if copy.type == type_ else self.alias(copy, Spec(type_, copy.shape))

    def alias(self, array: Operand, spec: Spec) -> Operand:
        """A view of all of an array, under a type and a shape that are true of it."""
        assert isinstance(spec.type, Array)
        ndim = spec.type.ndim
        op = ops.View.slicing(ndim, not spec.type.writable)
        operands = [array, *cast(Shape, spec.shape), *[Affine(1)] * ndim, *[Affine(0)] * ndim]
        return self.builder.append(op, operands, [spec])[0]

    def transposed(self, array: Operand, axes: Sequence[int]) -> Operand:
        ndim, shape = len(axes), [array.shape[axis] for axis in axes]
        op = ops.View(ndim, tuple(enumerate(axes)))
        return self.one(op, array, *shape, *[Affine(1)] * ndim, *[Affine(0)] * ndim)

    def in_c_order(self, array: Operand) -> Operand:
        """The array itself if it is C-contiguous, else a copy that is."""
        if array_type(array).c_contiguous:
            return array
        return self.new(Array(dtype_of(array), c_order(len(array.shape))), array.shape, array)

    def spread(self, operand: Operand, shape: Shape, axes: Sequence[int] = ()) -> Operand:
        if not is_array(operand):
            scalar, operand = operand, self.empty((), dtype_of(operand))
            self.emit(ops.SetElement(), operand, scalar)
            axes = range(len(shape))
        if not axes:
            return operand
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        op = ops.View(len(shape), tuple((axis, k) for k, axis in enumerate(kept)))
        return self.one(op, operand, *shape, *[Affine(1)] * len(kept), *[Affine(0)] * len(kept))

    def sum(self, array: Operand, axes: Sequence[int] | None = None) -> Operand:
        axes = range(len(array.shape)) if axes is None else axes
        if dtype_of(array).kind == "c" and len(axes) == len(array.shape):
            # Compilers vectorise a loop with two real totals, but not one with a complex total.
            parts = [self.sum(self.map(part, array)) for part in ("real", "imag")]
            return self._apply("complex", dtype_of(array), *parts)
        return self.one(ops.Reduce.of("add", array, axes), array, zero(dtype_of(array)))

    def flip(self, array: Operand, axis: int) -> Operand:
        ends = tuple(n - 1 if k == axis else Affine(0) for k, n in enumerate(array.shape))
        steps = tuple(Affine(-1 if k == axis else 1) for k in range(len(ends)))
        return self.window(array, array.shape, ends, steps)

    def numbered(self, shape: Shape) -> Operand:
        numbers = self.one(ops.Iota(), self.count(shape))
        return numbers if len(shape) == 1 else self.one(ops.Reshape(), numbers, *shape)

    def repeat(self, shape: Shape, step: Callable[..., object]) -> None:
        if not shape:
            step()
            return
        self.builder.repeat(shape[0], lambda i: self.repeat(shape[1:], lambda *at: step(i, *at)))

    def concatenate(self, arrays: Operand, rest: Shape) -> Operand:
        """Join the arrays of a list along their first axis; `rest` are their other lengths."""

        def each(step: Callable[[Affine, Operand], object]) -> Affine:
            count = self.length(arrays)
            with self.builder.inside(self.builder.loop_scope(count, [Spec(INT)])) as body:
                k, start = map(Affine.of, body.params)
                part = self.one(ops.ListGet(tuple(range(1, len(rest) + 1))), arrays, k, *rest)
                step(start, part)
                body.results = (TRUE, start + part.shape[0])
            return as_affine(self.builder.loop(count, [Affine(0)], body)[0])

        whole = self.empty((each(lambda start, part: None), *rest), dtype_of(arrays))
        corner = [Affine(0)] * len(rest)
        each(lambda at, part: self.store(self.window(whole, part.shape, (at, *corner)), part))
        return whole

    def conformed(self, term: Operand | None, like: Operand, what: str) -> Operand:
        """Check that a derivative has the shape of `like`, and give it. None means zeros."""
        if term is None:
            return zero(dtype_of(like))
        builder, shapes = self.builder, (term.shape, like.shape)
        tests = [integers.equal(builder, a, b) for a, b in zip(*shapes, strict=False)]
        holds = builder.both(*tests) if len(term.shape) == len(like.shape) else FALSE
        text = "{} has the shape {}, not {}".format(what, *map(shape_text, shapes))
        sizes = (*term.shape, *like.shape)
        builder.check(holds, message(ValueError, text, len(sizes)), *sizes)
        return zero(dtype_of(like)) if holds == FALSE else term

    def total(self, terms: Sequence[Operand]) -> Operand:
        return reduce(partial(self.map, "add"), terms)

    def store(self, window: Operand, term: Operand) -> None:
        """`window[...] = term`."""
        self.emit(ops.SetValue(), window, term)

    def accumulate(self, window: Operand, term: Operand) -> None:
        """`window += term`."""
        self.store(window, self.map("add", window, term))


def _precision_of(first: Term, dtype: DType) -> DType:
    """A factor never widens the derivative that it multiplies, but may make it complex."""
    if not isinstance(first, Operand) or dtype_of(first).kind not in "fc":
        return dtype
    return np.result_type(dtype_of(first), 1j if dtype.kind == "c" else 1.0)
