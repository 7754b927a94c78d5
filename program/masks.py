"""Builds tests of the elements of scalars and arrays alike, such as whether any is NaN."""

from __future__ import annotations

from functools import reduce

import numpy as np

from .builder import Builder
from .ir import Operand
from .ops import Map, Reduce
from .types import BOOL, Array, DType
from .values import FALSE, TRUE, array_type, constant, dtype_of, is_array


class Masks:
    """A mask is a bool or an array of them. The arrays of one call must have the same shape."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def map(self, function: str, dtype: DType, *operands: Operand) -> Operand:
        for array in filter(is_array, operands):
            return self.builder.one(Map(function, Array(dtype, array_type(array).order)), *operands)
        return self.builder.scalar(function, dtype, *operands)

    def test(self, function: str, operand: Operand, *numbers: float) -> Operand:
        """A predicate of the operand, or its comparison with a number."""
        others = (constant(number, dtype_of(operand)) for number in numbers)
        return self.map(function, BOOL.dtype, operand, *others)

    def negate(self, mask: Operand) -> Operand:
        return self.test("logical_not", mask)

    def both(self, *masks: Operand) -> Operand:
        return self._connected("logical_and", TRUE, FALSE, masks)

    def either(self, *masks: Operand) -> Operand:
        return self._connected("logical_or", FALSE, TRUE, masks)

    def _connected(
        self, function: str, neutral: Operand, decisive: Operand, masks: tuple[Operand, ...]
    ) -> Operand:
        if decisive in masks:
            return decisive
        rest = [mask for mask in masks if mask != neutral]
        return reduce(lambda a, b: self.map(function, BOOL.dtype, a, b), rest) if rest else neutral

    def any(self, mask: Operand) -> Operand:
        if not is_array(mask):
            return mask
        return self.builder.one(Reduce.of("logical_or", mask, range(len(mask.shape))), mask, FALSE)

    def magnitude(self, operand: Operand) -> Operand:
        return self.map("absolute", np.finfo(dtype_of(operand)).dtype, operand)

    def is_nan(self, operand: Operand) -> Operand:
        return self.test("isnan", operand)

    def is_finite(self, operand: Operand) -> Operand:
        return self.test("isfinite", operand)

    def is_nonzero(self, operand: Operand) -> Operand:
        return self.test("not_equal", operand, 0)

    def is_below(self, operand: Operand, limit: float) -> Operand:
        """By its magnitude."""
        return self.test("less", self.magnitude(operand), limit)

    def is_minute(self, operand: Operand) -> Operand:
        """Not zero, but so small that the product of two such numbers underflows."""
        limit = float(np.finfo(dtype_of(operand)).tiny) ** 0.5
        return self.both(self.is_below(operand, limit), self.is_nonzero(operand))
