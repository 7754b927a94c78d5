"""The methods of random generators that have a form in C, with `csrc/draws.h`."""

from __future__ import annotations

from typing import NamedTuple


class Distribution(NamedTuple):
    """One way to call a method. Outside its `domain`, Python makes the draw, or raises."""

    names: str
    parameters: str  # As in a signature. Those marked `:int` are integers, and the others floats.
    domain: str  # A test in C. It may be narrower than what the method takes.
    value: str  # In C, for the generator `g`.


def _routine(name: str, parameters: str, domain: str) -> Distribution:
    """One that passes its parameters on to NumPy's routine of the same name."""
    given = ["g->bits", *(each.partition("=")[0] for each in parameters.split())]
    return Distribution(name, parameters, domain, f"random_{name}({', '.join(given)})")


def _integers(name: str, masked: str) -> list[Distribution]:
    return [
        Distribution(name, "low:int high:int", "low < high", f"ts_integer(g, low, high, {masked})"),
        Distribution(name, "low:int", "low > 0", f"ts_integer(g, 0, low, {masked})"),
    ]


_LOCATED, _HAS_SCALE = "loc=0 scale=1", "ts_non_negative(scale)"
_LOGNORMAL, _HAS_SIGMA = "mean=0 sigma=1", "ts_non_negative(sigma)"
_IS_GAMMA = f"shape > 0 && {_HAS_SCALE}"
_OF_BOTH = [
    Distribution("random random_sample rand", "", "true", "ts_uniform(g)"),
    Distribution(
        "uniform",
        "low=0 high=1",
        "isfinite(high - low) && ts_non_negative(high - low)",
        "random_uniform(g->bits, low, high - low)",
    ),
    *(_routine(name, _LOCATED, _HAS_SCALE) for name in ("laplace", "gumbel", "logistic")),
    _routine("poisson", "lam=1", "lam >= 0 && lam < 1e18"),
    _routine("triangular", "left mode right", "left <= mode && mode <= right && left < right"),
]

GENERATOR = [
    *_OF_BOTH,
    *_integers("integers", masked="false"),
    *(_routine(f"standard_{name}", "", "true") for name in ("normal", "exponential", "cauchy")),
    *(_routine(name, "scale=1", _HAS_SCALE) for name in ("exponential", "rayleigh")),
    *(_routine(name, "df", "df > 0") for name in ("chisquare", "standard_t")),
    *(_routine(name, "a", "a > 0") for name in ("pareto", "weibull", "power")),
    _routine("normal", _LOCATED, _HAS_SCALE),
    _routine("lognormal", _LOGNORMAL, _HAS_SIGMA),
    _routine("standard_gamma", "shape", "shape > 0"),
    _routine("gamma", "shape scale=1", _IS_GAMMA),
    _routine("beta", "a b", "a > 0 && b > 0"),
    _routine("f", "dfnum dfden", "dfnum > 0 && dfden > 0"),
    _routine("wald", "mean scale", "mean > 0 && scale > 0"),
    _routine("vonmises", "mu kappa", "ts_non_negative(kappa)"),
    _routine("geometric", "p", "p > 0 && p <= 1"),
    Distribution(
        "binomial",
        "n:int p",
        "n >= 0 && ts_non_negative(p) && p <= 1",
        "random_binomial(g->bits, p, n, g->binomial_cache)",
    ),
]

RANDOM_STATE = [
    *_OF_BOTH,
    *_integers("randint", masked="true"),
    Distribution("standard_normal randn", "", "true", "ts_legacy_normal(g)"),
    Distribution("normal", _LOCATED, _HAS_SCALE, "loc + scale * ts_legacy_normal(g)"),
    Distribution("lognormal", _LOGNORMAL, _HAS_SIGMA, "exp(mean + sigma * ts_legacy_normal(g))"),
    Distribution("standard_exponential", "", "true", "ts_legacy_exponential(g)"),
    Distribution("exponential", "scale=1", _HAS_SCALE, "scale * ts_legacy_exponential(g)"),
    Distribution("weibull", "a", "a > 0", "ts_library_pow(ts_legacy_exponential(g), 1.0 / a)"),
    Distribution("standard_gamma", "shape", "shape > 0", "ts_legacy_gamma(g, shape)"),
    Distribution("gamma", "shape scale=1", _IS_GAMMA, "scale * ts_legacy_gamma(g, shape)"),
    Distribution("chisquare", "df", "df > 1e-300", "2.0 * ts_legacy_gamma(g, df / 2.0)"),
    Distribution("beta", "a b", "a > 0 && b > 0 && (a > 1 || b > 1)", "ts_legacy_beta(g, a, b)"),
    Distribution(
        "binomial",
        "n:int p",
        "n >= 0 && ts_non_negative(p) && p <= 1 && fmin(p, 1 - p) * n <= 30",
        "ts_legacy_binomial(g, n, p)",
    ),
]

PYTHON_RANDOM = [
    Distribution("random", "", "true", "ts_python_uniform(g)"),
    Distribution("uniform", "a b", "true", "a + (b - a) * ts_python_uniform(g)"),
    Distribution(
        "randrange",
        "start:int stop:int",
        "ts_fits_a_word(start, stop)",
        "start + ts_python_below(g, stop - start)",
    ),
    Distribution("randrange", "start:int", "ts_fits_a_word(0, start)", "ts_python_below(g, start)"),
    Distribution(
        "randint",
        "a:int b:int",
        "b < INT64_MAX && ts_fits_a_word(a, b + 1)",
        "a + ts_python_below(g, b + 1 - a)",
    ),
    Distribution("gauss", "mu=0 sigma=1", "true", "mu + ts_python_gauss(g) * sigma"),
    Distribution("normalvariate", "mu=0 sigma=1", "true", "mu + ts_python_normal(g) * sigma"),
    Distribution(
        "lognormvariate",
        "mu sigma",
        "mu + 13 * fabs(sigma) < 700",
        "exp(mu + ts_python_normal(g) * sigma)",
    ),
    Distribution("expovariate", "lambd", "lambd != 0", "-log(1.0 - ts_python_uniform(g)) / lambd"),
]
