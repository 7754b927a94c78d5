"""Factors scalar coefficients out of the arrays that the reverse sweep adds up.

The chain rule multiplies a cotangent by each coefficient in turn, and once for each point of a
stencil. Here `(g * a) * b` becomes `g * (a * b)`, and `a * g + a * h` becomes `a * (g + h)`, so an
adjoint stencil has about the products of the stencil itself. Dead-code elimination drops the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.values import constant, dtype_of, is_array, known
from ..core.algebra import Arithmetic

_SHARE_OF_RANGE = 1 / 8  # Of a dtype's exponents, those that a constant coefficient may have.


class Coefficient(NamedTuple):
    """The product of a number and of scalars that are known only at run time."""

    number: float = 1.0
    scalars: tuple[Operand, ...] = ()


ONE = Coefficient()


class Factors:
    """Remembers which terms are multiples of other arrays. No such array may be written later."""

    def __init__(self, d: Arithmetic, is_enabled: bool) -> None:
        self.d, self.is_enabled = Arithmetic(d.builder), is_enabled
        self._multiples: dict[Operand, tuple[Operand, Coefficient]] = {}

    def split(self, term: Operand) -> tuple[Operand, Coefficient]:
        return self._multiples.get(term, (term, ONE))

    def product(self, term: Operand, slope: Operand) -> Operand | None:
        """The chain rule's product; None where a dtype or a constant leaves no room to regroup.

        Without its coefficient, a product may overflow or underflow. So constants are kept near 1,
        and in the narrow range of float32 an unknown scalar is applied before any further slope.
        """
        dtype = dtype_of(term)
        if not self.is_enabled or dtype.char not in "fd" or dtype_of(slope).kind == "c":
            return None
        array, (number, scalars) = self.split(term)
        if dtype.char == "f" and scalars and (is_array(slope) or known(slope) is None):
            array, (number, scalars) = term, ONE
        if is_array(slope):
            return self.times(self.d.map("scale", array, slope), Coefficient(number, scalars))
        if known(slope) is None:
            return self.times(array, Coefficient(number, (*scalars, self.d.cast(slope, dtype))))
        number, most = number * float(known(slope)), float(np.finfo(dtype).max) ** _SHARE_OF_RANGE
        is_moderate = 1 / most <= abs(number) <= most
        return self.times(array, Coefficient(number, scalars)) if is_moderate else None

    def times(self, array: Operand, coefficient: Coefficient) -> Operand:
        if coefficient == ONE:
            return array
        term: Operand | None = self.d.builder.recall((array, coefficient))
        if term is None:
            number = constant(coefficient.number, dtype_of(array))
            scalar = reduce(partial(self.d.map, "scale"), coefficient.scalars, number)
            term = self.d.map("scale" if coefficient.scalars else "multiply", array, scalar)
            self.d.builder.scopes[-1].memo[array, coefficient] = term
            if term is not array and is_array(term):
                self._multiples[term] = array, coefficient
        return term

    def through(self, linear: Callable[..., Operand], *terms: Operand) -> Operand:
        """Apply a linear function. A coefficient that the terms share is applied to its result."""
        arrays, coefficients = zip(*map(self.split, terms), strict=True)
        if len(set(coefficients)) > 1:
            return linear(*terms)
        return self.times(linear(*arrays), coefficients[0])

    def total(self, terms: Sequence[Operand]) -> Operand:
        """The sum, with one product for all the terms whose coefficients differ at most in sign."""
        groups: dict[Coefficient, list[tuple[bool, Operand]]] = defaultdict(list)
        for array, (number, scalars) in map(self.split, terms):
            groups[Coefficient(abs(number), scalars)].append((number < 0, array))
        parts = []
        for (number, scalars), signed in groups.items():
            (is_negative, total), *others = sorted(signed, key=lambda each: each[0])
            for sign, array in others:
                total = self.d.map("add" if sign == is_negative else "subtract", total, array)
            parts.append(
                self.times(total, Coefficient(-number if is_negative else number, scalars))
            )
        return self.d.total(parts)
