"""Ops that compute each element on its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..derivatives import Derivatives, Shadows, Tangents, Term, evaluate, formulas, names_in, zero
from ..ir import Affine, Op, Operand, Spec
from ..loops import Loops
from ..types import BOOL, FLOAT, INT, Array, DType, Scalar
from ..values import constant, dtype_of, is_array, known
from .functions import FUNCTIONS, SCALAR_POWER, FunctionRow
from .memory import allocate


class Elementwise(Op):
    """A function of elements, with the derivatives that its `row` gives.

    On scalars it gives a scalar. Otherwise its array operands have one shape, and it gives a new
    array of the type `result`.
    """

    syntax = "{function}{0: }"
    function: str
    result: Scalar | Array

    @property
    def row(self) -> FunctionRow:
        raise NotImplementedError

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        shapes = [operand.shape for operand in operands if is_array(operand)]
        assert self.row and bool(shapes) == isinstance(self.result, Array)
        assert len({len(shape) for shape in shapes}) <= 1
        return [Spec(self.result, shapes[0] if shapes else ())]

    def tangent(self, d: Tangents, *operands: Operand) -> Sequence[Operand]:
        """The chain rule: the sum of each operand's tangent times its partial derivative."""
        total = zero(self.result.dtype)
        for operand, formula, by_conjugate in self._partials(d, operands):
            moved = d.map("conjugate", d.tangent(operand)) if by_conjugate else d.tangent(operand)
            term = self._times(d, moved, formula, operands, conjugated=False)
            total = d.map("add", total, d.cast(term, self.result.dtype))
        return [total]

    def adjoint(self, d: Shadows, *operands: Operand) -> None:
        (result,) = d.results
        flowing = d.cotangent(result)
        for operand, formula, by_conjugate in self._partials(d, operands):
            moved = d.map("conjugate", flowing) if by_conjugate else flowing
            term = self._times(d, moved, formula, operands, conjugated=not by_conjugate)
            if is_array(result) and not is_array(operand):
                term = d.sum(d.spread(term, d.shape(result)))
            d.add(operand, d.cast(term, dtype_of(operand)))

    def _partials(
        self, d: Derivatives, operands: Sequence[Operand]
    ) -> Iterator[tuple[Operand, ast.expr, bool]]:
        """Each active operand, a nonzero derivative, and whether it is by the conjugate."""
        row = self.row
        if self.function == "power" and self.result == FLOAT and not _has_short_cut(operands[1]):
            row = SCALAR_POWER
        pair = bool(row.wirtinger) and dtype_of(operands[0]).kind == "c"
        for k, formula in enumerate(formulas(row.wirtinger if pair else row.partials)):
            operand = operands[0 if pair else k]
            is_zero = isinstance(formula, ast.Constant) and formula.value == 0
            if d.active(operand) and not is_zero:
                yield operand, formula, pair and k == 1

    def _times(
        self,
        d: Derivatives,
        derivative: Operand,
        formula: ast.expr,
        operands: Sequence[Operand],
        conjugated: bool,
    ) -> Operand:
        """The product with a slope or its conjugate, which is zero wherever `derivative` is."""
        names = dict(zip("yabc", (*d.results, *operands), strict=False))

        def oriented(term: Term) -> Term:
            return d.map("conjugate", term) if conjugated else term

        def variable(name: str) -> Term:
            return oriented(derivative) if name == "t" else d.value(names[name])

        slope = oriented(evaluate(formula, d, np.finfo(self.result.dtype).dtype, variable))
        if "t" in names_in(formula):
            assert isinstance(slope, Operand)
            return slope
        if isinstance(slope, Operand) and dtype_of(slope).kind == "b":
            return d.map("where", slope, derivative, 0)
        number = known(slope) if isinstance(slope, Operand) else slope
        harmless = number is not None and np.isfinite(number)
        return d.map("multiply" if harmless else "scale", derivative, slope)


class Map(Elementwise):
    """One of `FUNCTIONS`, on operands that have the dtypes of NumPy's inner loop already."""

    name = "map"

    @property
    def row(self) -> FunctionRow:
        return FUNCTIONS[self.function]

    def run(self, xp: Any, *arguments: Any) -> Sequence[Any]:
        operands = [np.int64(a) if type(a) is int else a for a in arguments]
        if isinstance(self.result, Scalar):
            return [_convert(np.asarray(self._compute(np, operands)), self.result.dtype)[()]]
        shape = next(a.shape for a in operands if not isinstance(a, np.generic))
        result = allocate(xp, self.result, shape)
        result[...] = _convert(self._compute(xp, operands), self.result.dtype)
        return [result]

    def _compute(self, xp: Any, operands: Sequence[Any]) -> Any:
        kernel = self.row.kernel
        return kernel(xp, *operands) if kernel else getattr(xp, self.function)(*operands)

    def lower(self, loops: Loops, *operands: Operand) -> None:
        (result,) = loops.results
        at = loops.over(result.shape)
        elements = [loops.load(operand, at) for operand in operands]
        dtype = self.result.dtype
        value = loops.apply(self.function, dtype, *elements)
        if self.function == "power" and dtype.kind == "f" and at and _is_variable(operands[1]):
            # NumPy takes an array to the power 0.5 by `sqrt`, which keeps the sign of a zero.
            half, nought, nan = (loops.load(constant(n, dtype), at) for n in (0.5, 0, np.nan))
            is_root = loops.apply("equal", BOOL.dtype, elements[1], half)
            kept = loops.apply("where", dtype, is_root, nought, nan)
            is_kept = loops.apply("equal", BOOL.dtype, elements[0], kept)
            signed = loops.apply("copysign", dtype, nought, elements[0])
            value = loops.apply("where", dtype, is_kept, signed, value)
        loops.store(result, at, value)


def _has_short_cut(exponent: Operand) -> bool:
    """Whether a power, and the one below it, are made of products and roots."""
    number = known(exponent)
    return number is not None and 2 * float(number) % 1 == 0


def _is_variable(operand: Operand) -> bool:
    """Whether the operand is a scalar that is known only at run time."""
    return not is_array(operand) and known(operand) is None


def _convert(values: Any, dtype: DType) -> Any:
    drops_imaginary = values.dtype.kind == "c" and dtype.kind not in "bc"
    return (values.real if drops_imaginary else values).astype(dtype, copy=False)


class Iota(Op):
    """The int64 array `0, 1, ..., length - 1`."""

    name = "iota"

    def infer(self, length: Affine) -> Sequence[Spec]:
        return [Spec(Array(INT.dtype, (0,)), (length,))]

    def run(self, xp: Any, length: int) -> Sequence[Any]:
        return [xp.arange(length, dtype=INT.dtype)]

    def lower(self, loops: Loops, length: Affine) -> None:
        at = loops.over((length,))
        loops.store(loops.results[0], at, loops.load(at[0], at))
