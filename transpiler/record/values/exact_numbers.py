"""Python's own `**` and complex `*`, `/` and `abs` in an exact recording.

A compiler may have fused the interpreter's products and sums, and releases differ in their
infinities. So each formula is first held against this interpreter, which is called if it fails.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tostatic.program.builder import Builder
from tostatic.program.ir import Operand
from tostatic.program.ops import PureCall
from tostatic.program.recipes import Call, Slot
from tostatic.program.types import BOOL, FLOAT, Scalar
from tostatic.program.values import constant, dtype_of, known
from ..core.recorder import current

Formula = Callable[[Builder, Operand, Operand], Operand]

_COMPLEX = np.dtype(complex)
_MOST_PRODUCTS = 100  # Python takes whole powers up to this one by repeated squaring.


def product(a: Operand, b: Operand, *, cls: type = complex) -> Operand:
    """`cls` may be one of NumPy's scalar types, which multiply as Python does."""
    return _by_formula(_product, operator.mul, cls, a, b)


def quotient(a: Operand, b: Operand) -> Operand:
    return _by_formula(_quotient, operator.truediv, complex, a, b)


def power(a: Operand, b: Operand) -> Operand:
    if a.type == FLOAT:
        return current().scalar("libm_power", FLOAT.dtype, a, b)
    exponent = known(b)
    if exponent is None or exponent not in range(1, _MOST_PRODUCTS + 1):
        return _by_python(operator.pow, complex, a, b)
    result, square = constant(1, _COMPLEX), a
    for bit in range(int(exponent.real).bit_length()):
        square = product(square, square) if bit else square
        result = product(result, square) if int(exponent.real) >> bit & 1 else result
    return result


def magnitude(z: Operand) -> Operand:
    """`abs` of a complex scalar, Python's or NumPy's."""
    rec = current()
    return rec.scalar("libm_hypot", np.finfo(dtype_of(z)).dtype, *_parts(rec, z))


def _parts(builder: Builder, z: Operand) -> list[Operand]:
    return [builder.scalar(part, np.finfo(dtype_of(z)).dtype, z) for part in ("real", "imag")]


def _product(builder: Builder, a: Operand, b: Operand) -> Operand:
    def real(function: str, x: Operand, y: Operand) -> Operand:
        return builder.scalar(function, dtype_of(x), x, y)

    (p, q), (r, s) = _parts(builder, a), _parts(builder, b)
    re = real("subtract", real("multiply", p, r), real("multiply", q, s))
    im = real("add", real("multiply", p, s), real("multiply", q, r))
    return builder.scalar("complex", dtype_of(a), re, im)


def _quotient(builder: Builder, a: Operand, b: Operand) -> Operand:
    """Smith's method, with two divisions where NumPy multiplies by a reciprocal."""

    def real(function: str, *operands: Operand) -> Operand:
        return builder.scalar(function, FLOAT.dtype, *operands)

    def ordered(first: Operand, second: Operand) -> list[Operand]:
        return [builder.select(is_wide, first, second), builder.select(is_wide, second, first)]

    below = _parts(builder, b)
    is_wide = builder.scalar("greater_equal", BOOL.dtype, *(real("fabs", each) for each in below))
    (large, small), (x, y) = ordered(*below), ordered(*_parts(builder, a))
    ratio = real("divide", small, large)
    divisor = real("add", large, real("multiply", small, ratio))
    re = real("add", x, real("multiply", y, ratio))
    im = real("subtract", *ordered(y, real("multiply", x, ratio)))
    return builder.scalar(
        "complex", _COMPLEX, *(real("divide", part, divisor) for part in (re, im))
    )


def _by_formula(formula: Formula, operate: Any, cls: type, a: Operand, b: Operand) -> Operand:
    if _agrees(formula, operate, cls):
        return formula(current(), a, b)
    return _by_python(operate, cls, a, b)


def _by_python(operate: Any, cls: type, a: Operand, b: Operand) -> Operand:
    slots = tuple(Slot(k, None if cls is complex else dtype_of(a)) for k in range(2))
    return current().one(PureCall(Call(operate, slots), (Scalar(dtype_of(a)),), ((),)), a, b)


@cache
def _agrees(formula: Formula, operate: Any, cls: type) -> bool:
    """A builder folds the formula on constants."""
    numbers = [complex(math.sin(k), math.cos(3 * k)) for k in range(1, 12)]
    numbers += [complex(math.inf, math.nan), 1j, complex(-math.inf, math.inf), 1j]
    pairs = [(cls(a), cls(b)) for a, b in itertools.pairwise(numbers)]
    found = (formula(Builder(), *(constant(z, np.dtype(cls)) for z in pair)) for pair in pairs)
    return [repr(cls(known(z))) for z in found] == [repr(operate(*pair)) for pair in pairs]
