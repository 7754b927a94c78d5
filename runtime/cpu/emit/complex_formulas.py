"""Finds out whether `fused_complex.h` has the bits of NumPy's complex products and magnitudes.

NumPy's vector loops use fused multiply-adds if the processor has them. A kernel that does the same
need not call those loops. Each formula is repeated here, and held against the installed NumPy.
"""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from tostatic.program.types import DType


def _fma(a: Any, b: Any, c: Any) -> Any:
    if not np.isfinite([a, b, c]).all():
        return a * b + c
    total = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    return type(a)(float(total)) if total else a * b + c  # A fraction has no negative zero.


def _product(a: Any, b: Any) -> complex:
    re = _fma(a.real, b.real, -(a.imag * b.imag))
    return complex(re, _fma(a.real, b.imag, a.imag * b.real))


def _magnitude(z: Any) -> Any:
    if np.isinf(z) or np.isnan(z) or not z:
        return math.hypot(z.real, z.imag)
    small, large = sorted([abs(z.real), abs(z.imag)])
    return np.sqrt(_fma(small / large, small / large, type(large)(1))) * large


_FORMULAS: dict[str, tuple[Any, str]] = {
    "multiply": (_product, "ts_fused_product{f}({0}, {1})"),
    "square": (lambda z: _product(z, z), "ts_fused_product{f}({0}, {0})"),
    "absolute": (_magnitude, "ts_fused_magnitude{f}({0})"),
}


@cache
def formula_for(name: str, dtype: DType) -> str | None:
    """The C for a ufunc on operands of this dtype. `{f}` is the suffix of single precision."""
    if name not in _FORMULAS or dtype.kind != "c":
        return None
    (formula, text), ufunc = _FORMULAS[name], getattr(np, name)
    specials = itertools.product([0.0, -0.0, 1.5, -math.inf, math.nan], repeat=2)
    numbers = [complex(math.sin(k), math.tan(3 * k)) for k in range(1, 65)]
    first = np.array([*numbers, *itertools.starmap(complex, specials)], dtype)
    operands = [first, np.roll(first, 7)][: ufunc.nin]
    with np.errstate(all="ignore"):
        numpys = ufunc(*operands)
        ours = np.array([*map(formula, *operands)], numpys.dtype)
    return text if repr(ours.tolist()) == repr(numpys.tolist()) else None
