"""The methods of random generators that have a form in C, with `csrc/draws.h`."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import FLOAT, INT, DType


class Distribution(NamedTuple):
    """One way to call a method. Outside its `domain`, Python makes the draw, or raises.

    `parameters` is a signature. After a colon comes a kind other than float: `int` or `bool`; a
    `vector` of floats; the `items` of any array with one axis; or the one constant that is taken,
    `None`, `True` or `False`. `size`, `dtype` and `out` describe the result, and come last unless
    `size` is listed.
    """

    names: str
    parameters: str
    domain: str  # A test in C. It may be narrower than what the method takes.
    code: str  # In C, for the generator `g`: one number, or with `scratch` a statement.
    dtypes: tuple[DType, ...] = (FLOAT.dtype, INT.dtype)
    scratch: str | None = None  # The words that the statement needs to draw `count` into `out`.
    fill: str | None = None  # A quicker statement for `count` numbers with the same parameters.


def _routine(name: str, parameters: str, domain: str) -> Distribution:
    """One that passes its parameters on to NumPy's routine of the same name."""
    given = ["TS_BITS(g)", *(e.partition("=")[0].partition(":")[0] for e in parameters.split())]
    return Distribution(name, parameters, domain, f"random_{name}({', '.join(given)})")


def _integers(name: str) -> Iterator[Distribution]:
    for dtype in map(np.dtype, "qQiIhHbB?"):
        is_bool = dtype.kind == "b"
        least, most = (0, 1) if is_bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        width = 1 if is_bool else 8 * dtype.itemsize
        for kind, low, high in (("int", "low", "high"), ("None", "0", "low")):
            last = f"{high} - !endpoint"
            domain = f"({low} < {high} || (endpoint && {low} == {high}))"
            domain += f" && {low} >= {least}" * (dtype != INT.dtype)
            domain += f" && {last} <= {most}" * (width < 64)
            parameters = f"low:int high:{kind} size dtype endpoint:bool=0"
            code = f"ts_integer(g, {low}, {last}, {width}, &leftover)"
            fill = f"ts_fill_integers{width}(g, out, count, {low}, {last})"
            yield Distribution(name, parameters, domain, code, (dtype,), fill=fill)


def _single(name: str, parameters: str, domain: str, code: str) -> Distribution:
    return Distribution(name, parameters, domain, code, (np.dtype(np.float32),))


def _whole(name: str, parameters: str, domain: str, code: str, scratch: str = "0") -> Distribution:
    return Distribution(name, parameters, domain, code, scratch=scratch)


def _multinomial(is_frozen: bool) -> Distribution:
    code = f"ts_multinomial(g, n, pvals, {int(is_frozen)}, out, count)"
    return _whole("multinomial", "n:int pvals:vector", "n >= 0 && ts_are_outcomes(pvals)", code)


def _dirichlet(least_of_largest: float) -> Distribution:
    domain = f"ts_are_concentrations(alpha, {least_of_largest})"
    return _whole("dirichlet", "alpha:vector", domain, "ts_dirichlet(g, alpha, out, count)")


_LOCATED, _HAS_SCALE = "loc=0 scale=1", "ts_non_negative(scale)"
_LOGNORMAL, _HAS_SIGMA = "mean=0 sigma=1", "ts_non_negative(sigma)"
_HAS_SHAPE, _HAS_DFS, _HAS_SHIFT = "ts_non_negative(shape)", "dfnum > 0 && dfden > 0", "nonc < 1e18"
_HAS_SHIFT += " && ts_non_negative(nonc)"
_IS_GAMMA, _IS_POISSON = f"{_HAS_SHAPE} && {_HAS_SCALE}", "ts_non_negative(lam) && lam < 1e18"
_IS_INTERVAL = "isfinite(high - low) && ts_non_negative(high - low)"
_IS_BINOMIAL = "n >= 0 && ts_is_small(n) && ts_is_chance(p)"
_IS_NEGATIVE_BINOMIAL = "n > 0 && p > 0 && p <= 1 && (n + 10 * sqrt(n)) / p < 1e18"
_URN = "ngood:int nbad:int nsample:int"
_IS_URN = "(uint64_t)ngood < 1e9 && (uint64_t)nbad < 1e9 && nsample <= ngood + nbad && nsample"
_SAMPLE = "a:int size replace:False p:None shuffle:bool=1"
_BINOMIAL = Distribution("binomial", "n:int p", _IS_BINOMIAL, "ts_binomial_count(g, n, p)")
_SINGLE_NORMAL = _single("standard_normal", "", "true", "random_standard_normal_f(TS_BITS(g))")
_SHUFFLE = _whole("shuffle", "x:items", "x.length < UINT32_MAX", "ts_shuffle(g, x)")

_PICKS = [
    _SHUFFLE,
    Distribution(
        "choice",
        "a:int size replace:True p:None shuffle:bool=1",
        "a > 0",
        "ts_integer(g, 0, a - 1, 64, 0)",
        fill="ts_fill_integers64(g, out, count, 0, a - 1)",
    ),
    _whole(
        "choice",
        "a:int size replace:bool p:vector shuffle:bool=1",
        "a == p.length && ts_are_probabilities(p, replace ? 0 : count)",
        "ts_choose(g, p, replace, out, count, scratch)",
        "p.length + p.length / 8 + 1",
    ),
]

_ARITHMETIC = [
    Distribution("uniform", "low=0 high=1", _IS_INTERVAL, "low + (high - low) * ts_uniform(g)"),
    Distribution("standard_normal randn", "", "true", "ts_normal(g)"),
    Distribution("normal", _LOCATED, _HAS_SCALE, "loc + scale * ts_normal(g)"),
    Distribution("lognormal", _LOGNORMAL, _HAS_SIGMA, "libm_exp(mean + sigma * ts_normal(g))"),
    Distribution("standard_exponential", "", "true", "ts_exponential(g)"),
    Distribution("exponential", "scale=1", _HAS_SCALE, "scale * ts_exponential(g)"),
    Distribution("standard_gamma", "shape", _HAS_SHAPE, "ts_gamma(g, shape)"),
    Distribution("gamma", "shape scale=1", _IS_GAMMA, "scale * ts_gamma(g, shape)"),
    Distribution("chisquare", "df", "df > 0", "ts_chisquare(g, df)"),
    Distribution("standard_t", "df", "df > 0", "ts_student(g, df)"),
    Distribution("beta", "a b", "a > 0 && b > 0", "ts_beta(g, a, b)"),
    Distribution(
        "poisson",
        "lam=1",
        _IS_POISSON,
        "ts_poisson(g, lam)",
        fill="ts_fill_poisson(g, out, count, lam)",
    ),
    _BINOMIAL._replace(fill="ts_fill_binomial(g, out, count, n, p)"),
]

_OF_BOTH = [
    Distribution("random random_sample rand", "", "true", "ts_uniform(g)"),
    *(_routine(name, _LOCATED, _HAS_SCALE) for name in ("laplace", "gumbel", "logistic")),
    _routine("triangular", "left mode right", "left <= mode && mode <= right && left < right"),
]

_ROUTINES = [
    *(_routine(f"standard_{name}", "", "true") for name in ("normal", "exponential", "cauchy")),
    *(_routine(name, "scale=1", _HAS_SCALE) for name in ("exponential", "rayleigh")),
    *(_routine(name, "df", "df > 0") for name in ("chisquare", "standard_t")),
    *(_routine(name, "a", "a > 0") for name in ("pareto", "weibull", "power")),
    Distribution(
        "uniform", "low=0 high=1", _IS_INTERVAL, "random_uniform(TS_BITS(g), low, high - low)"
    ),
    _routine("normal", _LOCATED, _HAS_SCALE),
    _routine("lognormal", _LOGNORMAL, _HAS_SIGMA),
    _routine("standard_gamma", "shape", _HAS_SHAPE),
    _routine("gamma", "shape scale=1", _IS_GAMMA),
    _routine("beta", "a b", "a > 0 && b > 0"),
    _routine("f", "dfnum dfden", _HAS_DFS),
    _routine("noncentral_f", "dfnum dfden nonc", f"{_HAS_DFS} && {_HAS_SHIFT}"),
    _routine("noncentral_chisquare", "df nonc", f"df > 0 && {_HAS_SHIFT}"),
    _routine("wald", "mean scale", "mean > 0 && scale > 0"),
    _routine("vonmises", "mu kappa", "ts_non_negative(kappa)"),
    _routine("poisson", "lam=1", _IS_POISSON),
    _routine("geometric", "p", "p > 0 && p <= 1"),
    _routine("logseries", "p", "p > 0 && p < 1"),
    _routine("zipf", "a", "a > 1"),
    _routine("negative_binomial", "n p", _IS_NEGATIVE_BINOMIAL),
    _routine("hypergeometric", _URN, f"{_IS_URN} >= 0"),
    _BINOMIAL,
    _multinomial(is_frozen=False),
    _single("random", "", "true", "(ts_bits32(g) >> 8) * 0x1p-24f"),
    _SINGLE_NORMAL,
    _single("standard_exponential", "", "true", "random_standard_exponential_f(TS_BITS(g))"),
    _single("standard_gamma", "shape", _HAS_SHAPE, "random_standard_gamma_f(TS_BITS(g), shape)"),
]

_LEGACY_PICKS = [
    *_PICKS,
    *_integers("randint"),
    _whole(
        "choice",
        _SAMPLE,
        "a > 0 && count <= a && a < UINT32_MAX",
        "ts_legacy_sample(g, a, out, count, scratch)",
        "a",
    ),
]

_LEGACY = [
    Distribution(
        "uniform", "low=0 high=1", "isfinite(high - low)", "low + (high - low) * ts_uniform(g)"
    ),
    *_ARITHMETIC,
    _dirichlet(0),
    Distribution("standard_cauchy", "", "true", "ts_legacy_cauchy(g)"),
    Distribution(
        "rayleigh", "scale=1", _HAS_SCALE, "scale * sqrt(-2.0 * libm_log1p(-ts_uniform(g)))"
    ),
    Distribution("weibull", "a", "a > 0", "libm_power(ts_exponential(g), 1.0 / a)"),
    Distribution("pareto", "a", "a > 0", "libm_exp(ts_exponential(g) / a) - 1"),
    Distribution("power", "a", "a > 0", "libm_power(1 - libm_exp(-ts_exponential(g)), 1.0 / a)"),
    Distribution(
        "f", "dfnum dfden", _HAS_DFS, "ts_fisher(g, ts_chisquare(g, dfnum), dfnum, dfden)"
    ),
    Distribution(
        "noncentral_f",
        "dfnum dfden nonc",
        f"{_HAS_DFS} && {_HAS_SHIFT}",
        "ts_fisher(g, ts_legacy_noncentral(g, dfnum, nonc), dfnum, dfden)",
    ),
    Distribution(
        "noncentral_chisquare",
        "df nonc",
        f"df > 0 && {_HAS_SHIFT}",
        "ts_legacy_noncentral(g, df, nonc)",
    ),
    Distribution("wald", "mean scale", "mean > 0 && scale > 0", "ts_legacy_wald(g, mean, scale)"),
    Distribution(
        "vonmises",
        "mu kappa",
        "ts_non_negative(kappa) && kappa <= 1e6",
        "ts_legacy_vonmises(g, mu, kappa)",
    ),
    Distribution("geometric", "p", "p > 1e-15 && p <= 1", "ts_legacy_geometric(g, p)"),
    Distribution("logseries", "p", "p > 0 && p < 1", "ts_legacy_logseries(g, p)"),
    Distribution("zipf", "a", "a > 1 && a < 1000", "ts_legacy_zipf(g, a)"),
    Distribution(
        "negative_binomial",
        "n p",
        f"{_IS_NEGATIVE_BINOMIAL} && n / p < 1e12",
        "ts_poisson(g, (1 - p) / p * ts_gamma(g, n))",
    ),
    Distribution(
        "hypergeometric",
        _URN,
        f"{_IS_URN} > 0",
        "ts_legacy_hypergeometric(g, ngood, nbad, nsample)",
    ),
]

_FLOYD = _whole(
    "choice",
    _SAMPLE,
    "a > 0 && count <= a",
    "ts_sample(g, a, shuffle, out, count, scratch)",
    "ts_sample_scratch(g.family, a, count, shuffle)",
)

_PYTHONS = [
    Distribution("random", "", "true", "ts_uniform(g)"),
    Distribution("uniform", "a b", "true", "a + (b - a) * ts_uniform(g)"),
    Distribution("getrandbits", "k:int", "k > 0 && k < 64", "ts_python_bits(g, k)"),
    Distribution("randrange", "start:int stop:None", "start > 0", "ts_python_below(g, start)"),
    Distribution(
        "randrange",
        "start:int stop:int step:int=1",
        "ts_range_length(start, stop, step) > 0",
        "start + step * ts_python_below(g, ts_range_length(start, stop, step))",
    ),
    Distribution(
        "randint", "a:int b:int", "a <= b && b - a + 1 > 0", "a + ts_python_below(g, b - a + 1)"
    ),
    Distribution("gauss", "mu=0 sigma=1", "true", "mu + ts_python_gauss(g) * sigma"),
    Distribution("normalvariate", "mu=0 sigma=1", "true", "mu + ts_python_normal(g) * sigma"),
    Distribution(
        "lognormvariate",
        "mu sigma",
        "mu + 13 * fabs(sigma) < 700",
        "libm_exp(mu + ts_python_normal(g) * sigma)",
    ),
    Distribution("expovariate", "lambd=1", "lambd != 0", "-libm_log(1.0 - ts_uniform(g)) / lambd"),
    Distribution(
        "gammavariate",
        "alpha beta",
        "ts_is_python_shape(alpha) && beta > 0",
        "ts_python_gamma(g, alpha) * beta",
    ),
    Distribution(
        "betavariate",
        "alpha beta",
        "ts_is_python_shape(alpha) && ts_is_python_shape(beta)",
        "ts_python_beta(g, alpha, beta)",
    ),
    Distribution(
        "vonmisesvariate",
        "mu kappa",
        "isfinite(mu) && kappa < 1e12",
        "ts_python_vonmises(g, mu, kappa)",
    ),
    Distribution(
        "paretovariate", "alpha", "alpha > 0.06", "libm_power(1.0 - ts_uniform(g), -1.0 / alpha)"
    ),
    Distribution(
        "weibullvariate",
        "alpha beta",
        "beta > 0.01",
        "alpha * libm_power(-libm_log(1.0 - ts_uniform(g)), 1.0 / beta)",
    ),
    _SHUFFLE,
    _whole(
        "sample_positions",
        "length:int k:int",
        "k <= length",
        "ts_python_sample(g, length, out, count, scratch)",
        "ts_sample_scratch(g.family, length, count, true)",
    ),
]


@cache
def of_family(family: str) -> list[Distribution]:
    """The rows for a class of generator. The first that fits a call is taken."""
    if family == "Random":
        return _PYTHONS
    if family == "RandomState":
        return [*_OF_BOTH, *_LEGACY_PICKS, *([] if _fuses() else [*_LEGACY, _legacy_multinomial()])]
    # NumPy is free to change the algorithms of `Generator`, or to fuse their multiplications and
    # additions. So our own forms of them are used only if it gives the numbers that they give.
    rows = [*_OF_BOTH]
    if _checksum(_picked(np.random.default_rng(0))) == 0x0A158977:
        rows += [*_integers("integers"), *_PICKS, _FLOYD]
    if _checksum(_computed(np.random.default_rng(0))) == 0xCF8DF055:
        rows += [*_ARITHMETIC, _dirichlet(0.1)]
        rows.append(_SINGLE_NORMAL._replace(fill="ts_fill_single_normal(g, out, count)"))
    return rows + _ROUTINES


def _fuses() -> bool:
    """Whether this build of NumPy rounds a product and a sum only once, which ours never do."""
    drawn = np.random.RandomState(0).uniform(0.1, 0.7, 50)
    return bool(np.any(drawn != 0.1 + (0.7 - 0.1) * np.random.RandomState(0).random(50)))


def _legacy_multinomial() -> Distribution:
    """From NumPy 2.5 on, this method uses the legacy binomial, which draws even if `p` is 0."""
    generator = np.random.RandomState(0)
    generator.multinomial(1, [0.0, 1.0])
    return _multinomial(generator.get_state(False)["state"]["pos"] == 2)


def _picked(rng: np.random.Generator) -> Iterator[Any]:
    for most, dtype in ((1, "?"), (99, "B"), (999, "h"), (10**9, "q"), (10**18, "q")):
        yield rng.integers(0, most, 9, dtype, endpoint=True)
    yield rng.permutation(20)
    for length, count, shuffle in (
        (10**4, 201, 1),
        (10001, 200, 1),
        (10001, 201, 1),
        (10001, 500, 0),
        (10001, 501, 0),
    ):
        yield rng.choice(length, count, replace=False, shuffle=bool(shuffle))
    for replace in (True, False):
        yield rng.choice(8, 6, replace, np.arange(8) / 28)


def _computed(rng: np.random.Generator) -> Iterator[Any]:
    """No result here has a last bit from libm, as those differ between systems."""
    yield from (rng.uniform(0.1, 0.7, 20), rng.normal(0.1, 0.7, 20), rng.exponential(0.7, 20))
    yield from (
        rng.gamma(2.5, 0.7, 9),
        rng.chisquare(3, 9),
        rng.standard_t(3, 9),
        rng.beta(1, 3, 9),
    )
    yield rng.poisson([0.5, 9.9, 10, 40, 1e6], (60, 5))
    yield rng.binomial([1, 9, 70], [0.3, 0.8, 0.4], (20, 3))
    yield rng.standard_normal(9, np.float32)
    yield rng.gamma(0.4, 1, 9).astype(np.float16)
    yield rng.dirichlet([0.1, 0.05], 3).astype(np.float16)


def _checksum(arrays: Iterable[Any]) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))
