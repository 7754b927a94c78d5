"""The gamma function, and its quotients and logarithms."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from ....core.context import Rule, Rules
from ..differences import by_differences, chained
from .tools import Slopes, central_difference, zero

_RECURRENCE_STEPS = 16
_DIGAMMA_POWERS = (1, 2, 4, 6, 8, 10)
_DIGAMMA_SERIES = tuple(zip(_DIGAMMA_POWERS, (1 / 2, 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132)))


def _trigamma(y: Any, a: Any) -> Any:
    """By reflection for negative numbers, on which `zeta` takes a step for each unit."""
    if np.iscomplexobj(a):
        nearest_pole = np.minimum(np.rint(np.real(a)), 0)
        return central_difference(special.digamma, a, 1 / np.abs(a - nearest_pole))
    wave = np.pi / np.sin(np.pi * (a - np.rint(a)))
    series = special.zeta(2, pick(a < 0, 1 - a, a)).astype(wave.dtype)
    return pick(a < 0, wave * wave - series, series)


def digamma_gap(a: Any, b: Any) -> Any:
    """`digamma(a) - digamma(a + b)`.

    That cancels if `b` is far smaller. Then the recurrence moves `a` up to where the asymptotic
    series holds, and each of its terms is subtracted from its neighbour exactly.
    """
    found, cancels = special.digamma(a) - special.digamma(a + b), (a > 0) & (np.abs(b) < a / 64)
    if np.any(cancels):
        dtype, far = found.dtype, a + _RECURRENCE_STEPS
        growth, step = np.log1p(b / far), np.expand_dims(b, -1)
        near = np.add.outer(a, np.arange(_RECURRENCE_STEPS, dtype=dtype))
        powers, coefficients = np.array(_DIGAMMA_SERIES, dtype).T
        series = np.power.outer(far, -powers) * np.expm1(np.multiply.outer(growth, -powers))
        exact = np.sum(coefficients * series, -1) - growth - np.sum(step / (near + step) / near, -1)
        found = pick(cancels, exact.astype(dtype), found)
    return found


def _zeta_by_exponent(t: Any, y: Any, x: Any, q: Any = None) -> Any:
    return chained(t, y, by_differences("special.zeta", (0,), *((x,) if q is None else (x, q))))


def _zeta_by_shift(t: Any, y: Any, x: Any, q: Any = None) -> Any:
    return chained(t, y, -x * special.zeta(x + 1, q))


SLOPES: Slopes = {
    special.gamma: (lambda y, a: y * special.digamma(a),),
    special.rgamma: (lambda y, a: -y * special.digamma(a),),
    special.gammaln: (lambda y, a: special.digamma(a),),
    special.loggamma: (lambda y, a: special.digamma(a),),
    special.gammasgn: (zero,),
    special.digamma: (_trigamma,),
    special.polygamma: (None, lambda y, n, a: special.polygamma(n + 1, a)),
    special.betaln: (lambda y, a, b: digamma_gap(a, b), lambda y, a, b: digamma_gap(b, a)),
    special.beta: (lambda y, a, b: y * digamma_gap(a, b), lambda y, a, b: y * digamma_gap(b, a)),
    special.poch: (
        lambda y, a, m: -y * digamma_gap(a, m),
        lambda y, a, m: y * special.digamma(a + m),
    ),
    special.binom: (
        lambda y, n, k: y * digamma_gap(n + 1, -k),
        lambda y, n, k: y * (special.digamma(n - k + 1) - special.digamma(k + 1)),
    ),
}
RULES: dict[Callable[..., Any], Rules] = {
    special.zeta: (Rule(_zeta_by_exponent), Rule(_zeta_by_shift)),
    special.factorial: lambda n: pick(np.less(n, 0), 0.0, special.gamma(np.add(n, 1))),
}
