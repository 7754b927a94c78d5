"""The functions of a family of distributions at location 0 and scale 1.

Each is SciPy's own formula for that family, recorded between our tests of the support and of the
parameters. Where SciPy has no mere formula, its public method is called, and differentiated by
`rules/scipy/differences.py`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_operand, pick
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import known, surely
from ..differences import partial_derivative
from ..installed import as_formula, current_attribute, is_stock, private

Shapes = tuple[Any, ...]

DENSITIES = ("pdf", "logpdf", "pmf", "logpmf")
QUANTILES = ("ppf", "isf")
MOMENTS = ("mean", "var", "skew", "kurtosis")
STATISTICS = (*MOMENTS, "entropy")

# These have a formula of their own where a shape parameter is 0, which hides the slope by it.
_SPECIAL_AT_ZERO = ("genextreme", "genpareto", "kappa4", "skewnorm")
_NEAR_ZERO = 2e-5


def _is_usual(value: Any) -> bool:
    """A few families have settings, or parse their arguments in a way of their own."""
    if not (isinstance(value, stats.rv_continuous | stats.rv_discrete) and is_stock(value)):
        return False
    parser = getattr(value, "_parse_args", None)
    return parser is not None and parser.__code__.co_filename == "<string>"


FAMILIES = tuple(filter(_is_usual, vars(stats).values()))
_NAMES = tuple(family.name for family in FAMILIES)


def family_of(distribution: Any) -> Any:
    """The family, such as `stats.norm`, of which it is an unchanged copy. Others are declined."""
    name = distribution.name if is_stock(distribution) else current_attribute(distribution, "name")
    if not isinstance(name, str) or name not in _NAMES:
        raise NotImplementedError
    family = getattr(stats, name)
    if distribution is family:
        return family
    if type(distribution) is not type(family):
        raise NotImplementedError
    a, b, bad = [current_attribute(distribution, each) for each in ("a", "b", "badvalue")]
    if not (surely(a == family.a) and surely(b == family.b) and surely(bad != bad)):
        raise NotImplementedError
    return family


def is_discrete(family: Any) -> bool:
    return isinstance(family, stats.rv_discrete)


def is_users(family: Any) -> bool:
    """Whether its class is a subclass of the user's, which can be recorded but not called."""
    return not type(family).__module__.startswith("scipy.")


def standard(family: Any, method: str, *args: Any) -> Any:
    """The arguments are the point, unless the method is one of `STATISTICS`, and the shapes."""
    shape = np.broadcast_shapes(*[np.shape(arg) for arg in args])
    if is_discrete(family) and method not in STATISTICS:  # It is constant between its jumps.
        args = detached(args) if method in QUANTILES else (detached(args[0]), *args[1:])
    with np.errstate(all="ignore"):
        found = _recorded(family, method, shape, args)
        if found is not None and derivative_order() and family.name in _SPECIAL_AT_ZERO:
            return _smoothed(found, family, method, shape, args)
    if found is not None:
        return found
    if is_users(family) or method in ("skew", "kurtosis"):
        raise NotImplementedError
    return partial_derivative(f"stats.{family.name}.{method}", (), *args)


def _recorded(family: Any, method: str, shape: Shapes, args: Shapes) -> Any:
    """First with each parameter as small as it is; else with vectors, as SciPy gives them."""
    formula = _statistic if method in STATISTICS else _quantile if method in QUANTILES else _at
    found = as_formula(formula, family, method, *args)
    if found is not None:
        return found
    found = as_formula(formula, family, method, *[np.broadcast_to(a, shape).ravel() for a in args])
    return None if found is None else found.reshape(shape) if shape else found[0]


def _smoothed(value: Any, family: Any, method: str, shape: Shapes, args: Shapes) -> Any:
    """Where a shape parameter is about 0, the derivatives are the mean of those on both sides."""
    first, model = 0 if method in STATISTICS else 1, value
    steps = [pick(np.abs(each) < _NEAR_ZERO, 2 * _NEAR_ZERO, 0.0) for each in args[first:]]
    if np.any(sum(steps) > 0):
        moved = [[a + sign * h for a, h in zip(args[first:], steps)] for sign in (1, -1)]
        above, below = [_recorded(family, method, shape, (*args[:first], *m)) for m in moved]
        model = (above + below) / 2
    return with_derivatives(value, model)


def _as_double(values: Any) -> Any:
    """SciPy's results are float64 in C order, and those without an axis are scalars."""
    return np.asarray(values, np.float64, order="C") if np.ndim(values) else np.float64(values)


def _are_valid(family: Any, shapes: Shapes) -> Any:
    """In the shape of all the parameters, though a family's test may leave some out."""
    valid, shape = family._argcheck(*shapes) != 0, np.broadcast_shapes(*map(np.shape, shapes))
    return np.broadcast_to(valid, shape) if shape else np.bool(valid)


def _at(family: Any, method: str, x: Any, *shapes: Any) -> Any:
    """A density or a distribution function. The formula gets NaN where it does not apply."""
    valid, (low, high) = _are_valid(family, shapes), family._get_support(*shapes)
    nothing, certainty = (-np.inf, 0.0) if method.startswith("log") else (0.0, 1.0)
    if not is_discrete(family):
        mask = family._support_mask if method in DENSITIES else family._open_support_mask
        inside = mask(x, *shapes)
    elif method in DENSITIES:
        inside = (x >= low) & (x <= high) & family._nonzero(x, *shapes)
    else:
        inside = (x >= low) & (x < high) & np.isfinite(x)
    found = _formula(family, method, pick(inside & valid, x, np.nan), shapes)
    outside: Any = nothing
    if method not in DENSITIES:
        outside = pick((x >= high) == method.endswith("cdf"), certainty, nothing)
    if is_discrete(family) and not method.startswith("log"):
        found = pick(found < 0, 0.0, pick(found > 1, 1.0, found))
    if is_discrete(family) and method == "logcdf":  # SciPy lets this hold for any parameters.
        valid = valid | (x >= high)
    return _as_double(pick(valid & (x == x), pick(inside, found, outside), np.nan))


def _formula(family: Any, method: str, x: Any, shapes: Shapes) -> Any:
    """SciPy's general `logcdf` and `logsf` need the median. A test of the probability does too."""
    name = f"_{method}"
    is_general = getattr(type(family), name) is getattr(stats.rv_continuous, name, None)
    if not (is_general and method in ("logcdf", "logsf")):
        return getattr(family, name)(x, *shapes)
    own, other = (family._cdf, family._sf) if method == "logcdf" else (family._sf, family._cdf)
    share = own(x, *shapes)
    rest = other(pick(share > 0.5, x, np.nan), *shapes)
    return pick(share > 0.5, np.log1p(-rest), np.log(share))


def _quantile(family: Any, method: str, q: Any, *shapes: Any) -> Any:
    valid, (low, high) = _are_valid(family, shapes), family._get_support(*shapes)
    inside, first = (q > 0) & (q < 1), 0 if method == "ppf" else 1
    found = getattr(family, f"_{method}")(pick(inside & valid, q, np.nan), *shapes)
    low = low - 1.0 if is_discrete(family) else low
    ends = pick(q == first, _as_double(low), pick(q == 1 - first, _as_double(high), np.nan))
    return pick(valid, pick(inside, _as_double(found), ends), np.nan)


def _statistic(family: Any, method: str, *shapes: Any) -> Any:
    if method == "entropy":
        found = family._entropy(*shapes)
    else:
        options = {"moments": method[0]} if family._stats_has_moments else {}
        found = family._stats(*shapes, **options)[MOMENTS.index(method)]
    if found is None and method in ("skew", "kurtosis"):
        raise NotImplementedError
    if found is None:
        found = family._munp(1, *shapes)
        if method == "var":
            found = pick(np.isinf(found), np.inf, family._munp(2, *shapes) - found * found)
    return pick(_are_valid(family, shapes), _as_double(found), np.nan)


def support_of(family: Any, *shapes: Any) -> Any:
    """Whether the parameters are valid, and the two ends. It is for `as_formula`."""
    return _are_valid(family, shapes), *family._get_support(*shapes)


# Helpers of SciPy's formulas, which it writes with masks.


@decomposition(private("_lib.array_api_extra.apply_where"))
def _apply_where(
    cond: Any, args: Any, f1: Callable[..., Any], f2: Any = None, /, *, fill_value: Any = None
) -> Array:
    args = args if isinstance(args, tuple) else (args,)
    if np.ndim(cond) == 0 and known(int(cond)) is not None:
        return f1(*args) if cond else as_operand(fill_value) if f2 is None else f2(*args)
    return pick(cond, f1(*args), fill_value if f2 is None else f2(*args))


@decomposition(private("stats._continuous_distns._log_gauss_mass"))
def _log_gauss_mass(a: Any, b: Any) -> Any:
    """The logarithm of the normal probability between two points, mirrored into the left tail."""
    low, high = pick(a > 0, -b, a), pick(a > 0, -a, b)
    larger = special.log_ndtr(high)
    in_tail = larger + np.log(-np.expm1(special.log_ndtr(low) - larger))
    return pick(high <= 0, in_tail, np.log1p(-special.ndtr(low) - special.ndtr(-high)))


@decomposition(private("stats._continuous_distns.truncnorm_gen._logcdf"), sign=1)
@decomposition(private("stats._continuous_distns.truncnorm_gen._logsf"), sign=-1)
def _truncated_tail(self: Any, x: Any, a: Any, b: Any, *, sign: int) -> Any:
    """A probability near 1 is found from the other tail."""
    whole = _log_gauss_mass(a, b)
    own, other = (_log_gauss_mass(a, x) - whole, _log_gauss_mass(x, b) - whole)[::sign]
    return pick(own > -0.1, np.log1p(-np.exp(other)), own)
