"""The classes of `numpy.polynomial`. Their methods are thin, so most are recorded as written."""

from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ...installed import function_of, methods_of, record_as_written

_BASE = Polynomial.__mro__[1]
_AS_WRITTEN = """__init__ __call__ __iter__ __len__ __neg__ __pos__ __pow__ _get_coefficients basis
    copy cutdeg degree deriv fit fromroots identity integ linspace mapparms roots symbol truncate"""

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


record_as_written(*[function_of(_BASE, name) for name in _AS_WRITTEN.split()])
record_as_written(function_of(Chebyshev, "interpolate"))
