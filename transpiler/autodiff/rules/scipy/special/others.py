"""Named integrals, hypergeometric functions, orthogonal polynomials, and Lambert's function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from tostatic.transpiler.library.scipy.installed import private
from ....core.context import Rule, Rules
from ..differences import chained
from .tools import Slopes, series, zero

_K_SERIES = tuple(math.pi / 2 * n * (math.comb(2 * n, n) / 4**n) ** 2 for n in range(1, 12))
_E_SERIES = tuple(term / (1 - 2 * n) for n, term in enumerate(_K_SERIES, 1))


def _ellipk_slope(k: Any, m: Any, rest: Any) -> Any:
    """`rest` is `1 - m`. Near 0 Legendre's formula cancels, and the power series takes over."""
    found = (special.ellipe(m) - rest * k) / (2 * m * rest)
    return pick(np.abs(m) < 0.03, series(m, _K_SERIES), found)


def _ellipe_slope(e: Any, m: Any) -> Any:
    return pick(np.abs(m) < 0.03, series(m, _E_SERIES), (e - special.ellipk(m)) / (2 * m))


def _amplitude(phi: Any, m: Any) -> Any:
    return np.sqrt(1 - m * np.sin(phi) ** 2)


def _expn_slope(y: Any, n: Any, x: Any) -> Any:
    return pick(n < 1, -y * (1 + 1 / x), -special.expn(np.maximum(n - 1, 0), x))


def _hyp1f1_slope(y: Any, a: Any, b: Any, x: Any) -> Any:
    """At a pole in `b` SciPy may still give a polynomial, for which the formula does not hold."""
    return pick((b <= 0) & (b == np.rint(b)), np.nan, a / b * special.hyp1f1(a + 1, b + 1, x))


def _lambertw(t: Any, y: Any, z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    return chained(t, y, np.exp(-y) / (1 + y))


def _lowered(n: Any, slope: Any) -> Any:
    """The slope of a polynomial, by a formula in the degree `n - 1` that holds from `n = 0` on."""
    return pick(n == 0, 0.0, pick(n > 0, slope, np.nan))


def _legendre_slope(y: Any, n: Any, x: Any) -> Any:
    n = np.maximum(n, -1 - n)
    return _lowered(n, special.eval_gegenbauer(n - 1, 1.5, x))


def _jacobi_slope(y: Any, n: Any, a: Any, b: Any, x: Any) -> Any:
    return _lowered(n, (n + a + b + 1) / 2 * special.eval_jacobi(n - 1, a + 1, b + 1, x))


def _gegenbauer_slope(y: Any, n: Any, a: Any, x: Any) -> Any:
    return _lowered(n, 2 * a * special.eval_gegenbauer(n - 1, a + 1, x))


def _laguerre_slope(y: Any, n: Any, a: Any, x: Any) -> Any:
    return _lowered(n, -special.eval_genlaguerre(n - 1, a + 1, x))


def _legendre_rules(function: Any, count: int) -> Rules:
    """These give their derivatives along a first axis, up to `diff_n`. The point comes last."""

    def push(t: Any, y: Any, *args: Any, diff_n: Any = 0, **options: Any) -> Any:
        slopes = function(*args, diff_n=diff_n + 1, **options)[1:]
        return chained(t, y, slopes.reshape(np.shape(y)))

    return (Rule(lambda t, y, *args, **options: chained(t, y, 0.0)),) * (count - 1) + (Rule(push),)


def _harmonic_by_colatitude(y: Any, n: Any, m: Any, theta: Any, phi: Any) -> Any:
    """By the ladder operators, which hold at the poles too."""

    def step(sign: int) -> Any:
        size = np.sqrt(np.maximum((n - sign * m) * (n + sign * m + 1), 0))
        return size * special.sph_harm_y(n, m + sign, theta, phi) * np.exp(-1j * sign * phi)

    return (step(1) - step(-1)) / 2 * pick(np.sin(theta) < 0, np.nan, 1.0)


SLOPES: Slopes = {
    special.exp1: (lambda y, x: -np.exp(-x) / x,),
    special.expi: (lambda y, x: np.exp(x) / x,),
    special.expn: (zero, _expn_slope),
    special.sici: (lambda y, x: (np.sinc(x / np.pi), np.cos(x) / x),),
    special.shichi: (lambda y, x: (pick(x == 0, 1.0, np.sinh(x) / x), np.cosh(x) / x),),
    special.fresnel: (lambda y, x: (np.sin(np.pi / 2 * x * x), np.cos(np.pi / 2 * x * x)),),
    private("special._ufuncs._lambertw"): (lambda y, z, k, tol: np.exp(-y) / (1 + y), zero, zero),
    special.wrightomega: (lambda y, x: y / (1 + y),),
    special.ellipk: (lambda y, m: _ellipk_slope(y, m, 1 - m),),
    special.ellipkm1: (lambda y, p: -_ellipk_slope(y, 1 - p, p),),
    special.ellipe: (_ellipe_slope,),
    special.ellipkinc: (lambda y, phi, m: 1 / _amplitude(phi, m), None),
    special.ellipeinc: (lambda y, phi, m: _amplitude(phi, m), None),
    special.ellipj: (lambda y, u, m: (y[1] * y[2], -y[0] * y[2], -m * y[0] * y[1], y[2]), None),
    special.hyp0f1: (None, lambda y, b, x: special.hyp0f1(b + 1, x) / b),
    special.hyp1f1: (None, None, _hyp1f1_slope),
    special.hyperu: (None, None, lambda y, a, b, x: -a * special.hyperu(a + 1, b + 1, x)),
    special.hyp2f1: (
        *(None, None, None),
        lambda y, a, b, c, x: a * b / c * special.hyp2f1(a + 1, b + 1, c + 1, x),
    ),
    special.eval_legendre: (None, _legendre_slope),
    special.eval_chebyt: (None, lambda y, n, x: n * special.eval_chebyu(n - 1, x)),
    special.eval_chebyu: (None, lambda y, n, x: _gegenbauer_slope(y, n, 1.0, x)),
    special.eval_gegenbauer: (None, None, _gegenbauer_slope),
    special.eval_jacobi: (None, None, None, _jacobi_slope),
    special.eval_laguerre: (None, lambda y, n, x: _laguerre_slope(y, n, 0.0, x)),
    special.eval_genlaguerre: (None, None, _laguerre_slope),
    special.eval_hermite: (
        zero,
        lambda y, n, x: 2 * n * special.eval_hermite(np.maximum(n - 1, 0), x),
    ),
    special.eval_hermitenorm: (
        zero,
        lambda y, n, x: n * special.eval_hermitenorm(np.maximum(n - 1, 0), x),
    ),
    getattr(special, "sph_harm_y", None): (
        *(zero, zero, _harmonic_by_colatitude),
        lambda y, n, m, theta, phi: 1j * m * y,
    ),
}
RULES: dict[Callable[..., Any], Rules] = {
    special.lambertw: (Rule(_lambertw),),
    **{
        getattr(special, name): _legendre_rules(getattr(special, name), count)
        for name, count in (("legendre_p", 2), ("assoc_legendre_p", 3), ("sph_legendre_p", 3))
        if hasattr(special, name)
    },
}
