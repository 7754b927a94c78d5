"""The incomplete gamma and beta functions, their inverses, and the distributions made of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from tostatic.transpiler.library.scipy.installed import private
from ....core.context import NumPyCode, Rules
from .gamma import digamma_gap
from .tools import Slopes, central_difference, in_double, log_distance, quotient, zero


def _rate(a: Any, ratio: Any) -> Any:
    """How fast a probability changes with its shape parameter, at `ratio` times the mean."""
    return 1 / np.minimum(a, np.sqrt(a)) + log_distance(ratio)


def _gamma_density(a: Any, x: Any) -> Any:
    found = np.exp(special.xlogy(a - 1, in_double(x)) - x - special.gammaln(in_double(a)))
    return pick(x == np.inf, 0.0, found)


def _gamma_by_shape(tail: Any, a: Any, x: Any) -> Any:
    return central_difference(lambda a: tail(a, x), a, _rate(a, x / a))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    a, b, x = in_double(a), in_double(b), in_double(x)
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def _beta_by_first(tail: Any, a: Any, b: Any, x: Any) -> Any:
    return central_difference(lambda a: tail(a, b, x), a, _rate(a, x * (a + b) / a))


def _beta_by_second(tail: Any, a: Any, b: Any, x: Any) -> Any:
    return central_difference(lambda b: tail(a, b, x), b, _rate(b, (1 - x) * (a + b) / b))


def _student_density(df: Any, t: Any) -> Any:
    height = special.poch(df / 2, 0.5) / np.sqrt(np.pi * df)
    found = height * np.exp(-(df + 1) / 2 * np.log1p(t * t / df))
    return pick(df == np.inf, np.exp(-t * t / 2) / math.sqrt(2 * math.pi), found)


def _student_by_freedom(df: Any, t: Any) -> Any:
    """The smaller tail has the more digits."""
    rate, side = 1 / df + log_distance(1 + t * t / df) / 2, pick(t > 0, -1.0, 1.0)
    return side * central_difference(lambda df: special.stdtr(df, side * t), df, rate)


def _family(
    tails: tuple[Any, Any], inverses: tuple[Any, Any], density: NumPyCode, *by_shapes: NumPyCode
) -> Slopes:
    """The slopes of a lower and an upper tail, and of their inverses. The point comes last."""

    def of_tail(tail: Any, by_shape: NumPyCode) -> NumPyCode:
        return lambda y, *args: by_shape(tail, *args)

    def of_inverse(sign: int, by_shape: NumPyCode) -> NumPyCode:
        def slope(x: Any, *args: Any) -> Any:
            """Each point takes its smaller tail. The other is given NaN, which costs little."""
            shapes, is_low = args[:-1], sign * (args[-1] - 0.5) < 0
            lower = by_shape(tails[0], *shapes, pick(is_low, x, np.nan))
            upper = by_shape(tails[1], *shapes, pick(is_low, np.nan, x))
            moved = pick(is_low, -lower, upper)
            return pick(moved == 0, 0.0, moved / density(*shapes, x))

        return slope

    def by_point(sign: int) -> NumPyCode:
        return lambda y, *args: sign * density(*args)

    def by_share(sign: int) -> NumPyCode:
        return lambda x, *args: sign / density(*args[:-1], x)

    slopes: Slopes = {}
    for sign, tail, inverse in zip((1, -1), tails, inverses, strict=True):
        slopes[tail] = (*(of_tail(tail, each) for each in by_shapes), by_point(sign))
        slopes[inverse] = (*(of_inverse(sign, each) for each in by_shapes), by_share(sign))
    return slopes


def _beta_density_by_point(y: Any, x: Any, a: Any, b: Any) -> Any:
    return y * (quotient(y, a - 1, x) - quotient(y, b - 1, 1 - x))


def _point_of_f(dfn: Any, dfd: Any, x: Any) -> Any:
    return 1 / (1 + np.divide(dfd, dfn * x))


def _quantile_of_f(dfn: Any, dfd: Any, p: Any) -> Any:
    x = special.betaincinv(dfn / 2, dfd / 2, p)
    return dfd * x / (dfn * (1 - x))


def _boost(name: str) -> Any:
    """One of the ufuncs that only the formulas of `scipy.stats` call."""
    return private(f"special._ufuncs._{name}")


SLOPES: Slopes = {
    **_family(
        (special.gammainc, special.gammaincc),
        (special.gammaincinv, special.gammainccinv),
        _gamma_density,
        _gamma_by_shape,
    ),
    **_family(
        (special.betainc, special.betaincc),
        (special.betaincinv, special.betainccinv),
        _beta_density,
        _beta_by_first,
        _beta_by_second,
    ),
    special.stdtr: (
        lambda y, df, t: _student_by_freedom(df, t),
        lambda y, df, t: _student_density(df, t),
    ),
    special.stdtrit: (
        lambda t, df, p: -_student_by_freedom(df, t) / _student_density(df, t),
        lambda t, df, p: 1 / _student_density(df, t),
    ),
    special.pdtr: (zero, lambda y, k, mean: -_gamma_density(np.floor(k) + 1, mean)),
    special.pdtrc: (zero, lambda y, k, mean: _gamma_density(np.floor(k) + 1, mean)),
    _boost("beta_pdf"): (
        _beta_density_by_point,
        lambda y, x, a, b: special.xlogy(y, x) - y * digamma_gap(a, b),
        lambda y, x, a, b: special.xlog1py(y, -x) - y * digamma_gap(b, a),
    ),
    _boost("binom_pmf"): (
        zero,
        lambda y, k, n, p: np.nan,  # It must be an integer.
        lambda y, k, n, p: y * (quotient(y, k, p) - quotient(y, n - k, 1 - p)),
    ),
    _boost("nbinom_pmf"): (
        zero,
        lambda y, k, n, p: y * (np.log(p) - digamma_gap(n, k)),
        lambda y, k, n, p: y * (n / p - quotient(y, k, 1 - p)),
    ),
}
RULES: dict[Callable[..., Any], Rules] = {
    special.chdtr: lambda df, x: special.gammainc(df / 2, x / 2),
    special.chdtrc: lambda df, x: special.gammaincc(df / 2, x / 2),
    special.chdtri: lambda df, p: 2 * special.gammainccinv(df / 2, p),
    special.gdtr: lambda a, b, x: special.gammainc(b, a * x),
    special.gdtrc: lambda a, b, x: special.gammaincc(b, a * x),
    special.fdtr: lambda m, n, x: special.betainc(m / 2, n / 2, _point_of_f(m, n, x)),
    special.fdtrc: lambda m, n, x: special.betainc(n / 2, m / 2, np.divide(n, n + m * x)),
    special.fdtri: _quantile_of_f,
    _boost("beta_ppf"): lambda q, a, b: special.betaincinv(a, b, q),
    _boost("binom_cdf"): lambda k, n, p: special.betaincc(k + 1, n - k, p),
    _boost("binom_sf"): lambda k, n, p: special.betainc(k + 1, n - k, p),
    _boost("nbinom_cdf"): lambda k, n, p: special.betainc(n, k + 1, p),
    _boost("nbinom_sf"): lambda k, n, p: special.betaincc(n, k + 1, p),
}
