"""The classes of `numpy.polynomial`. Their methods are thin, so most are recorded as written."""

from typing import Any

import numpy as np
from numpy import polynomial
from numpy.polynomial import Chebyshev, Polynomial, polyutils

from ...installed import function_of, methods_of, record_as_written
from ..polynomials import without_trailing_zeros
from . import bases
from .series import MODULES

_NAMES = "Polynomial Chebyshev Legendre Laguerre Hermite HermiteE"
_BASES, _CLASSES = tuple(MODULES), tuple(getattr(polynomial, name) for name in _NAMES.split())
_BASE = Polynomial.__mro__[1]
_AS_WRITTEN = """__init__ __call__ __iter__ __len__ __neg__ __pos__ __pow__ _get_coefficients basis
    cast copy cutdeg degree deriv fit fromroots identity integ linspace mapparms roots
    symbol truncate"""

method = methods_of(_BASE)


def _like(series: Any, coefficients: Any) -> Any:
    return type(series)(coefficients, series.domain, series.window, series.symbol)


@method("__add__", name="_add", reflected=False)
@method("__radd__", name="_add", reflected=True)
@method("__sub__", name="_sub", reflected=False)
@method("__rsub__", name="_sub", reflected=True)
@method("__mul__", name="_mul", reflected=False)
@method("__rmul__", name="_mul", reflected=True)
def combine(self: Any, other: Any, *, name: str, reflected: bool) -> Any:
    if not isinstance(other, (_BASE, int, float, complex, np.number)):
        raise NotImplementedError
    pair = self.coef, self._get_coefficients(other)
    return _like(self, getattr(self, name)(*(pair[::-1] if reflected else pair)))


@method("__truediv__")
def divide(self: Any, other: Any) -> Any:
    if not isinstance(other, (int, float, complex, np.number)) or isinstance(other, bool):
        raise NotImplementedError
    if other == 0:
        raise ZeroDivisionError
    return _like(self, self._add(self.coef / np.asarray(other), np.zeros(1, self.coef.dtype)))


@method("convert")
def convert(self: Any, domain: Any = None, kind: Any = None, window: Any = None) -> Any:
    kind = type(self) if kind is None else kind
    if kind not in _CLASSES or type(self) not in _CLASSES or self.coef.dtype.char not in "dD":
        raise NotImplementedError
    domain, window = (
        kind.domain if domain is None else domain,
        kind.window if window is None else window,
    )
    made = kind([0.0], domain, window, self.symbol)
    (start, slope), (offset, factor) = self.mapparms(), polyutils.mapparms(made.window, made.domain)
    old, new = [_BASES[_CLASSES.index(each)] for each in (type(self), kind)]
    found = bases.product(old, self.coef, new, np.ones(1), (start + slope * offset, slope * factor))
    return _like(made, without_trailing_zeros(found))


record_as_written(*[function_of(_BASE, name) for name in _AS_WRITTEN.split()])
record_as_written(function_of(Chebyshev, "interpolate"))
