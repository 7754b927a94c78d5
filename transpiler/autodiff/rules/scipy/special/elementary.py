"""Error functions, and the functions that are short in exponentials and logarithms."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from tostatic.transpiler.library.scipy.installed import private
from ....core.context import Rules
from ...intrinsics import named_slope
from .tools import Slopes, quotient, series

_ROOT_PI, _ROOT_2PI, _DEGREE = math.sqrt(math.pi), math.sqrt(2 * math.pi), math.pi / 180
_FRACTION_TERMS = tuple(map(float, range(30, 0, -1)))
_ERFCX_SERIES = (1.0, -3 / 2, 15 / 4, -105 / 8, 945 / 16, -10395 / 32)
_EXPREL_SERIES = tuple((k + 1) / math.factorial(k + 2) for k in range(12))


def _bell(x: Any) -> Any:
    return 2 / _ROOT_PI * np.exp(-x * x)


def _log_ndtr_slope(y: Any, a: Any) -> Any:
    """Far to the left the exponent cancels, and Laplace's continued fraction takes over."""
    found = np.exp(-a * a / 2 - y) / _ROOT_2PI
    if np.any(np.real(a) < -5):
        fraction = -a
        for k in _FRACTION_TERMS:
            fraction = k / fraction - a
        found = pick(np.real(a) < -5, fraction, found)
    return found


def _erfcx_slope(y: Any, z: Any) -> Any:
    """Far from 0 the differential equation cancels, and the asymptotic series takes over."""
    far = -series(1 / (z * z), _ERFCX_SERIES) / (_ROOT_PI * z * z)
    return pick((np.abs(z) > 30) & (np.real(z) >= 0), far, 2 * z * y - 2 / _ROOT_PI)


def _dawson_slope(y: Any, z: Any) -> Any:
    far = -series(-1 / (z * z), _ERFCX_SERIES) / (2 * z * z)
    return pick(np.abs(np.real(z)) > 30 + np.abs(np.imag(z)), far, 1 - 2 * z * y)


def _exprel_slope(x: Any) -> Any:
    return pick(np.abs(x) < 0.25, series(x, _EXPREL_SERIES), ((x - 1) * np.exp(x) + 1) / (x * x))


def _boxcox_by_power(logarithm: Any, lmbda: Any) -> Any:
    """The transform is `logarithm * exprel(lmbda * logarithm)`, which is smooth at the power 0."""
    found = logarithm * logarithm * _exprel_slope(lmbda * logarithm)
    return pick((logarithm == -np.inf) & (lmbda > 0), 1 / (lmbda * lmbda), found)


def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    a = np.asarray(a)
    counted = np.real(a) if b is None else np.where(np.asarray(b) == 0, -np.inf, np.real(a))
    shift = np.nan_to_num(np.max(counted, axis, keepdims=True), neginf=0)
    terms = np.exp(a - shift) if b is None else np.asarray(b) * np.exp(a - shift)
    total = np.sum(terms, axis, keepdims=True)
    if not keepdims:
        total, shift = np.squeeze(total, axis), np.squeeze(shift, axis)
    return (np.log(np.abs(total)) + shift, np.sign(total)) if return_sign else np.log(total) + shift


def _cauchy_quantile(sign: int) -> tuple[Any, ...]:
    return (
        lambda y, q, loc, scale: sign * np.pi * (scale + (y - loc) ** 2 / scale),
        lambda y, q, loc, scale: 1.0,
        lambda y, q, loc, scale: (y - loc) / scale,
    )


SLOPES: Slopes = {
    special.erf: (lambda y, a: _bell(a),),
    special.erfc: (lambda y, a: -_bell(a),),
    special.erfcx: (_erfcx_slope,),
    special.erfi: (lambda y, a: 2 / _ROOT_PI * np.exp(a * a),),
    special.erfinv: (lambda y, a: _ROOT_PI / 2 * np.exp(y * y),),
    special.erfcinv: (lambda y, a: -_ROOT_PI / 2 * np.exp(y * y),),
    special.dawsn: (_dawson_slope,),
    special.wofz: (lambda y, z: -1j * _erfcx_slope(y, -1j * z),),
    special.ndtr: (lambda y, a: np.exp(-a * a / 2) / _ROOT_2PI,),
    special.log_ndtr: (_log_ndtr_slope,),
    special.ndtri: (lambda y, a: np.exp(y * y / 2) * _ROOT_2PI,),
    special.ndtri_exp: (lambda y, a: 1 / _log_ndtr_slope(a, y),),
    special.owens_t: (
        lambda y, h, a: -np.exp(-h * h / 2) * special.erf(a * h / math.sqrt(2)) / (2 * _ROOT_2PI),
        lambda y, h, a: np.exp(-h * h * (1 + a * a) / 2) / (2 * np.pi * (1 + a * a)),
    ),
    special.expit: (lambda y, a: named_slope("sech_squared", a / 2) / 4,),
    special.log_expit: (lambda y, a: special.expit(-a),),
    special.logit: (lambda y, a: 1 / (a * (1 - a)),),
    special.xlogy: (lambda z, x, y: np.log(y), quotient),
    special.xlog1py: (lambda z, x, y: special.log1p(y), lambda z, x, y: quotient(z, x, 1 + y)),
    special.entr: (lambda y, a: -1 - np.log(a),),
    special.rel_entr: (lambda z, x, y: np.log(x / y) + 1, lambda z, x, y: -quotient(z, x, y)),
    special.kl_div: (lambda z, x, y: np.log(x / y), lambda z, x, y: 1 - quotient(z, x, y)),
    special.huber: (
        lambda y, delta, r: pick(np.abs(r) > delta, np.abs(r) - delta, 0.0),
        lambda y, delta, r: pick(np.abs(r) > delta, delta * np.sign(r), r),
    ),
    special.pseudo_huber: (
        lambda y, delta, r: y * y / (delta * delta * np.hypot(delta, r)),
        lambda y, delta, r: r * delta / np.hypot(delta, r),
    ),
    special.boxcox: (
        lambda y, x, lmbda: np.power(x, lmbda - 1.0),
        lambda y, x, lmbda: _boxcox_by_power(np.log(x), lmbda),
    ),
    special.boxcox1p: (
        lambda y, x, lmbda: np.power(1 + x, lmbda - 1.0),
        lambda y, x, lmbda: _boxcox_by_power(np.log1p(x), lmbda),
    ),
    special.inv_boxcox: (
        lambda x, y, lmbda: np.power(x, 1.0 - lmbda),
        lambda x, y, lmbda: -np.power(x, 1.0 - lmbda) * _boxcox_by_power(np.log(x), lmbda),
    ),
    special.inv_boxcox1p: (
        lambda x, y, lmbda: np.power(1 + x, 1.0 - lmbda),
        lambda x, y, lmbda: -np.power(1 + x, 1.0 - lmbda) * _boxcox_by_power(np.log1p(x), lmbda),
    ),
    special.exprel: (lambda y, a: _exprel_slope(a),),
    special.expm1: (lambda y, a: np.exp(a),),
    special.log1p: (lambda y, a: 1 / (1 + a),),
    special.cosm1: (lambda y, a: -np.sin(a),),
    special.exp2: (lambda y, a: math.log(2) * y,),
    special.exp10: (lambda y, a: math.log(10) * y,),
    special.cbrt: (lambda y, a: 1 / (3 * y * y),),
    special.sindg: (lambda y, a: _DEGREE * special.cosdg(a),),
    special.cosdg: (lambda y, a: -_DEGREE * special.sindg(a),),
    special.tandg: (lambda y, a: _DEGREE * (1 + y * y),),
    special.cotdg: (lambda y, a: -_DEGREE * (1 + y * y),),
    private("special._ufuncs._cauchy_ppf"): _cauchy_quantile(1),
    private("special._ufuncs._cauchy_isf"): _cauchy_quantile(-1),
}
RULES: dict[Callable[..., Any], Rules] = {
    special.logsumexp: _logsumexp,
    special.powm1: lambda x, y: np.power(x, y * 1.0) - 1,
    special.round: lambda x: np.rint(x),
}
