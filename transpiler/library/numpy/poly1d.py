"""`np.poly1d`: a polynomial as an object, the highest power first."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_values, is_weak
from ..intrinsics import assume, guarded
from ..python.containers import PolyfillClass, stands_in
from ..python.prelude import refuse
from .polynomials import horner, short_length, without_trailing_zeros


class Poly1d(PolyfillClass):
    """NumPy drops leading zeros at once. Here they go only when the coefficients are looked at.

    So the length stays a constant, and a polynomial that starts at zero has its derivatives.
    """

    real = np.poly1d
    _may_have_zeros = False

    def __init__(self, terms: Array) -> None:
        for name, value in (("_terms", terms), ("variable", "x"), ("_may_have_zeros", True)):
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(f"`{name}` of a `poly1d` is set")

    def realised(self) -> Any:
        return np.poly1d(self._terms, variable=self.variable)

    @property
    def coeffs(self) -> Array:
        terms = self._terms
        return without_trailing_zeros(terms[::-1])[::-1] if self._may_have_zeros else terms

    c = coef = coefficients = coeffs
    order = o = property(lambda self: len(self.coeffs) - 1)
    roots = r = property(lambda self: np.roots(self._terms))

    def __array__(self) -> Array:
        return self.coeffs

    def __len__(self) -> int:
        return len(self.coeffs) - 1

    def __iter__(self) -> Any:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> Any:
        terms = self._terms
        return terms[-1 - power] if 0 <= power < len(terms) else terms.dtype.type(0)

    def __call__(self, val: Any) -> Any:
        if isinstance(val, np.poly1d):
            refuse("a `poly1d` is evaluated at another")
        return horner(self._terms[: short_length(len(self._terms))], as_values(val))

    def deriv(self, m: Any = 1) -> Any:
        terms = np.polyder(self._terms, m)
        return Poly1d(terms if guarded(len(terms) > 0) else np.zeros(1, terms.dtype))

    def integ(self, m: Any = 1, k: Any = 0) -> Any:
        return Poly1d(np.polyint(self._terms, m, k))

    def __neg__(self) -> Any:
        return Poly1d(-self._terms)

    def __add__(self, other: Any) -> Any:
        return Poly1d(np.polyadd(self._terms, _terms_of(other)))

    def __sub__(self, other: Any) -> Any:
        return Poly1d(np.polysub(self._terms, _terms_of(other)))

    def __mul__(self, other: Any) -> Any:
        is_number = np.isscalar(other)
        return Poly1d(
            self._terms * other if is_number else np.convolve(self._terms, _terms_of(other))
        )

    def __truediv__(self, other: Any) -> Any:
        if not np.isscalar(other):
            refuse("a `poly1d` is divided by a polynomial")
        return Poly1d(self._terms / other)

    def __pow__(self, power: Any) -> Any:
        if not isinstance(power, int):
            refuse("a `poly1d` is raised to a power that is no `int`")
        assume(power > 0, "a `poly1d` is raised to a power below 1")
        terms = np.convolve(self._terms, [1])
        for _ in range(1, power):
            terms = np.convolve(self._terms, terms)
        return Poly1d(terms)

    def __radd__(self, other: Any) -> Any:
        return self + _pythons(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + _pythons(other)

    def __rmul__(self, other: Any) -> Any:
        return self * _pythons(other)


def _pythons(number: Any) -> Any:
    """One of NumPy's numbers takes the polynomial for an array."""
    if not is_weak(number):
        refuse("a `poly1d` is the right operand of something other than a Python number")
    return number


def _terms_of(value: Any) -> Array:
    terms: Array = value._terms if hasattr(value, "_terms") else np.atleast_1d(value)
    if terms.ndim != 1 or terms.dtype.kind == "b":
        raise NotImplementedError
    return terms if guarded(len(terms) > 0) else np.zeros(1, terms.dtype)


@decomposition(np.poly1d)
def poly1d(c_or_r: Any, r: Any = False) -> Any:
    if isinstance(c_or_r, np.poly1d) or not isinstance(r, bool):
        raise NotImplementedError
    return Poly1d(_terms_of(np.poly(c_or_r) if r else c_or_r)[:])


stands_in(Poly1d, _terms="coeffs", variable="_variable")
