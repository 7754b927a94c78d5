"""The derivatives of the host calls to `math` and `cmath`, and of `np.i0`. None needs SciPy."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import as_inexact, pick
from tostatic.transpiler.library.differentiation import detached
from ..core.context import NumPyCode, Rule, Rules

_SHIFTS = tuple(map(float, range(10)))
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
_I0_NODES = 24


def _dist(p: Any, q: Any) -> Any:
    """In units of the longest side, so that no square overflows."""
    sides = np.real(p) - np.real(q)
    unit = 2.0 ** np.floor(np.log2(np.max(np.abs(sides), initial=0)))
    unit = unit if unit > 0 else 1.0
    return np.linalg.norm(sides / unit) * unit


def _digamma(a: Any) -> Any:
    """By reflection, by the recurrence, and then by the asymptotic series."""
    x = pick(a < 0, 1 - a, a)
    found = pick(a < 0, -np.pi / np.tan(np.pi * (a - np.rint(a))), 0.0)
    for shift in _SHIFTS:
        found = found - 1 / (x + shift)
    inverse, series = 1 / (x + len(_SHIFTS)), 0.0
    for coefficient in _DIGAMMA_SERIES:
        series = (series + coefficient) * inverse * inverse
    return found + np.log(x + len(_SHIFTS)) - inverse / 2 - series


def _i0(x: Any) -> Any:
    """The mean of `exp(x * cos(t))`, by the midpoint rule on the angles where that counts."""
    x = as_inexact(x)
    size = np.expand_dims(pick(x < 0, -x, x), -1)
    reach = np.arccos(np.maximum(1 - 40 / np.maximum(size, 1), -1))
    angles = detached(reach) * (np.arange(_I0_NODES) + 0.5) / _I0_NODES
    return np.mean(np.exp(size * np.cos(angles)) * (detached(reach) / np.pi), -1)


def _real(slope: NumPyCode) -> Rules:
    """The rule of a function of `math`, which takes any real number as a float."""
    return (Rule(lambda t, y, a: np.real(t) * slope(y, np.float64(np.real(a)))),)


def _erf_slope(y: Any, a: Any) -> Any:
    return 2 / math.sqrt(math.pi) * np.exp(-a * a)


def _of_complex(ufunc: np.ufunc) -> NumPyCode:
    return lambda z: ufunc(np.complex128(z))


def _complex_log(z: Any, base: Any = math.e) -> Any:
    return np.log(np.complex128(z)) / np.log(np.complex128(base))


_NAMESAKES = {name: name for name in "exp sqrt sin cos tan sinh cosh tanh".split()}
_NAMESAKES |= {f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()}

RULES: dict[Callable[..., Any], Rules] = {
    np.i0: _i0,
    math.modf: lambda x: (x - np.trunc(x), np.trunc(x)),
    math.fsum: lambda seq: np.sum(np.real(seq)),
    math.dist: _dist,
    math.hypot: lambda *sides: _dist(sides, 0.0),
    math.ldexp: lambda x, i: np.ldexp(x, i),
    math.remainder: lambda x, y: x - np.rint(np.divide(x, y)) * y,
    math.erf: _real(_erf_slope),
    math.erfc: _real(lambda y, a: -_erf_slope(y, a)),
    math.lgamma: _real(lambda y, a: _digamma(a)),
    math.gamma: _real(lambda y, a: y * _digamma(a)),
    **{getattr(cmath, own): _of_complex(getattr(np, name)) for own, name in _NAMESAKES.items()},
    cmath.log: _complex_log,
    cmath.log10: lambda z: _complex_log(z, 10),
    cmath.phase: lambda z: np.angle(z),
    cmath.polar: lambda z: (np.abs(z), np.angle(z)),
    cmath.rect: lambda r, phi: r * np.exp(1j * phi),
}
