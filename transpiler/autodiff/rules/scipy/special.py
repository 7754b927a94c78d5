"""The derivatives of `scipy.special`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from ...core.context import Rule, Rules
from ..common import elementwise, scale
from ..intrinsics import named_slope
from ..numpy_rules import erf_slope

_ROOT_2PI = math.sqrt(2 * math.pi)
_FRACTION_TERMS = tuple(map(float, range(30, 0, -1)))
_RECURRENCE_STEPS = 16
_DIGAMMA_POWERS = (1, 2, 4, 6, 8, 10)
_DIGAMMA_SERIES = tuple(zip(_DIGAMMA_POWERS, (1 / 2, 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132)))


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    shift = np.nan_to_num(np.max(np.real(a), axis, keepdims=True), neginf=0)
    terms = np.exp(a - shift) if b is None else b * np.exp(a - shift)
    found = np.log(np.sum(terms, axis, keepdims=True)) + shift
    return found if keepdims else np.squeeze(found, axis)


def _log_ndtr_slope(y: Any, a: Any) -> Any:
    """Far to the left the exponent cancels, and Laplace's continued fraction takes over."""
    fraction = -a
    for k in _FRACTION_TERMS:
        fraction = k / fraction - a
    return pick(a < -5, fraction, np.exp(-a * a / 2 - y) / _ROOT_2PI)


def _trigamma(a: Any) -> Any:
    """By reflection for negative numbers, on which `zeta` takes a step for each unit."""
    wave = np.pi / np.sin(np.pi * (a - np.rint(a)))
    series = special.zeta(2, pick(a < 0, 1 - a, a)).astype(wave.dtype)
    return pick(a < 0, wave * wave - series, series)


def _push_zeta(t: Any, y: Any, x: Any, q: Any) -> Any:
    return scale(t, np.broadcast_to(-x * special.zeta(x + 1, q), np.shape(y)))


def _refuse(t: Any, y: Any, x: Any, q: Any) -> Any:
    raise NotImplementedError


def _betaln_slope(a: Any, b: Any) -> Any:
    """`digamma(a) - digamma(a + b)`.

    That cancels if `b` is the smaller. Then the recurrence moves `a` up to where the asymptotic
    series holds, and each of its terms is subtracted from its neighbour exactly.
    """
    dtype, far = np.result_type(a, b, 1.0), a + _RECURRENCE_STEPS
    growth, step = np.log1p(b / far), np.expand_dims(b, -1)
    near = np.add.outer(a, np.arange(_RECURRENCE_STEPS, dtype=dtype))
    powers, coefficients = np.array(_DIGAMMA_SERIES, dtype).T
    series = np.power.outer(far, -powers) * np.expm1(np.multiply.outer(growth, -powers))
    found = np.sum(coefficients * series, -1) - growth - np.sum(step / (near + step) / near, -1)
    return pick((b > 0) & (b < a), found, special.digamma(a) - special.digamma(a + b))


RULES: dict[Callable[..., Any], Rules] = {
    special.erf: elementwise(erf_slope),
    special.erfc: elementwise(lambda y, a: -erf_slope(y, a)),
    special.erfinv: elementwise(lambda y, a: math.sqrt(math.pi) / 2 * np.exp(y * y)),
    special.ndtr: elementwise(lambda y, a: np.exp(-a * a / 2) / _ROOT_2PI),
    special.log_ndtr: elementwise(_log_ndtr_slope),
    special.ndtri: elementwise(lambda y, a: np.exp(y * y / 2) * _ROOT_2PI),
    special.expit: elementwise(lambda y, a: named_slope("sech_squared", a / 2) / 4),
    special.log_expit: elementwise(lambda y, a: special.expit(-a)),
    special.logit: elementwise(lambda y, a: 1 / (a * (1 - a))),
    special.gamma: elementwise(lambda y, a: y * special.digamma(a)),
    special.gammaln: elementwise(lambda y, a: special.digamma(a)),
    special.digamma: elementwise(lambda y, a: _trigamma(a)),
    special.zeta: (Rule(_refuse), Rule(_push_zeta)),
    special.betaln: elementwise(
        lambda y, a, b: _betaln_slope(a, b), lambda y, a, b: _betaln_slope(b, a)
    ),
    special.xlogy: elementwise(
        lambda z, x, y: np.log(y),
        lambda z, x, y: named_slope("quotient", np.ones_like(z), *np.broadcast_arrays(x, y)),
    ),
    special.entr: elementwise(lambda y, a: -1 - np.log(a)),
    special.logsumexp: _logsumexp,
}
