"""Dual numbers: plain NumPy code runs on arrays of them, and so gives its own exact derivative.

Unlike a finite difference, this has no step that could cross a kink or be lost in rounding.
"""

import operator
from types import SimpleNamespace

import numpy as np

LARGEST = 1e5  # Of values and slopes. It keeps rounding far below the tolerance of a comparison.


class NoVerdict(Exception):
    """The function has a kink or a jump here, or its numbers have grown too large to compare."""


def _comparison(test):
    def compare(a, b):
        if abs(a.value - b.value) < 1e-9 and abs(a.slope - b.slope) > 1e-9:
            raise NoVerdict
        return np.bool_(test(a.value, b.value))

    return _binary(compare)


def _binary(rule):
    return lambda a, b: NotImplemented if isinstance(b, np.ndarray) else rule(a, dual(b))


class Dual:
    __slots__ = ("slope", "value")

    def __init__(self, value, slope=0.0):
        if not abs(value) + abs(slope) < LARGEST:
            raise NoVerdict
        self.value, self.slope = float(value), float(slope)

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __abs__(self):
        return -self if self < 0 else self

    def __int__(self):
        if self == round(self.value):
            return round(self.value)
        return int(self.value)

    __add__ = __radd__ = _binary(lambda a, b: Dual(a.value + b.value, a.slope + b.slope))
    __sub__ = _binary(lambda a, b: a + -b)
    __rsub__ = _binary(lambda a, b: b + -a)
    __mul__ = __rmul__ = _binary(
        lambda a, b: Dual(a.value * b.value, a.slope * b.value + a.value * b.slope)
    )
    __truediv__ = _binary(
        lambda a, b: Dual(a.value / b.value, (a.slope - a.value / b.value * b.slope) / b.value)
    )
    __rtruediv__ = _binary(lambda a, b: b / a)
    __lt__, __le__, __eq__, __ne__, __ge__, __gt__ = (
        _comparison(getattr(operator, name)) for name in ("lt", "le", "eq", "ne", "ge", "gt")
    )


def dual(number):
    number = number[()] if isinstance(number, np.ndarray) else number
    return number if isinstance(number, Dual) else Dual(number)


def _elementwise(function, derivative):
    def apply(number):
        x = dual(number)
        return Dual(function(x.value), derivative(x.value) * x.slope)

    return np.frompyfunc(apply, 1, 1)


# What stands for the globals of a function that is to run on dual numbers.
NAMES = {
    "float": dual,
    "np": SimpleNamespace(
        **vars(np)
        | {
            "float64": dual,
            "abs": lambda x: np.abs(np.asarray(x, object)),
            "fmin": lambda x, y: np.asarray(np.minimum(x, y, dtype=object), object),
            "sin": _elementwise(np.sin, np.cos),
            "tanh": _elementwise(np.tanh, lambda x: np.cosh(x) ** -2),
            "sqrt": _elementwise(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
        }
    ),
}

paired = np.frompyfunc(Dual, 2, 1)
values = np.vectorize(lambda number: dual(number).value, [float])
slopes = np.vectorize(lambda number: dual(number).slope, [float])
