"""The public methods of every continuous and discrete family: arguments, location and scale."""

import math
import operator
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats import rv_continuous, rv_discrete

from tostatic.transpiler.registry import decomposition
from ...arguments import as_values, pick
from ...differentiation import derivative_order
from ...intrinsics import is_exact, surely
from ..differences import partial_derivative
from ..installed import as_formula
from .standard import (
    MOMENTS,
    QUANTILES,
    Shapes,
    family_of,
    is_discrete,
    is_users,
    standard,
    support_of,
)

AT_POINTS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", *QUANTILES)


def bound(family: Any, args: Shapes, kwds: dict[str, Any], *options: tuple[str, Any]) -> Any:
    """The shape parameters, `loc`, `scale` and the `options`, which come with their defaults."""
    required = (family.shapes or "").replace(",", " ").split()
    optional = (("loc", 0), *(() if is_discrete(family) else (("scale", 1),)), *options)
    names = (*required, *[name for name, _ in optional])
    given = dict(optional) | dict(zip(names, args)) | kwds
    is_misnamed = any(name not in names[len(args) :] for name in kwds)
    if is_misnamed or len(args) > len(names) or len(given) != len(names):
        raise TypeError(f"`{family.name}` takes the parameters {', '.join(names)}")
    found = [given[name] for name in names]
    scale = 1 if is_discrete(family) else found.pop(len(required) + 1)
    return tuple(found[: len(required)]), found[len(required)], scale, *found[len(required) + 1 :]


def real(value: Any) -> Any:
    """An array of real numbers, or a NumPy scalar."""
    value = as_values(value)
    if value.dtype.kind not in "biuf":
        raise NotImplementedError
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _parameters(self: Any, args: Shapes, kwds: dict[str, Any]) -> Any:
    """The family, its shape parameters, `loc` and `scale`."""
    if is_exact():
        raise NotImplementedError
    family = self if derivative_order() and is_users(self) else family_of(self)
    shapes, loc, scale = bound(family, args, kwds)
    return family, tuple([real(each) for each in shapes]), real(loc), real(scale)


def _if_positive(scale: Any, values: Any) -> Any:
    return pick(scale > 0, values, np.nan)


def _at_points(self: Any, /, *args: Any, method: str, **kwds: Any) -> Any:
    name = "q" if method in QUANTILES else "k" if is_discrete(self) else "x"
    if (name in kwds) == bool(args):
        raise NotImplementedError
    x = args[0] if args else kwds.pop(name)
    family, shapes, loc, scale = _parameters(self, args[1:], kwds)
    if method in QUANTILES:
        return standard(family, method, real(x), *shapes) * _if_positive(scale, scale) + loc
    if is_discrete(family):
        return standard(family, method, real(x) - loc, *shapes)
    with np.errstate(all="ignore"):
        z = _if_positive(scale, ((real(x) - loc) / scale).astype(np.float64, copy=False))
        found = standard(family, method, z, *shapes)
        if method == "logpdf":
            return found - np.log(scale)
        return found / scale if method == "pdf" else found


for _method in AT_POINTS:
    _owners = [each for each in (rv_continuous, rv_discrete) if hasattr(each, _method)]
    decomposition(*[getattr(each, _method) for each in _owners], method=_method)(_at_points)


@decomposition(rv_continuous.mean, method="mean")
@decomposition(rv_continuous.var, method="var")
@decomposition(rv_continuous.std, method="std")
@decomposition(rv_continuous.entropy, method="entropy")
def _statistic(self: Any, /, *args: Any, method: str, **kwds: Any) -> Any:
    family, shapes, loc, scale = _parameters(self, args, kwds)
    found = standard(family, "var" if method == "std" else method, *shapes)
    found = pick((scale > 0) & (loc == loc), found, np.nan)
    if method == "mean":
        return found * scale + loc
    if method in ("skew", "kurtosis"):
        return found
    if method == "entropy":
        return found + np.log(scale)
    return np.sqrt(found * scale * scale) if method == "std" else found * scale * scale


@decomposition(rv_continuous.stats)
def _stats(self: Any, /, *args: Any, moments: Any = "mv", **kwds: Any) -> Any:
    if moments != "".join([name[0] for name in MOMENTS if name[0] in moments]) or not moments:
        raise NotImplementedError
    names = [name for name in MOMENTS if name[0] in moments]
    found = tuple([_statistic(self, *args, method=name, **kwds) for name in names])
    return found if len(found) > 1 else found[0]


@decomposition(rv_continuous.moment)
def _moment(self: Any, order: Any, *args: Any, **kwds: Any) -> Any:
    """By the binomial theorem, from SciPy's moments at location 0 and scale 1."""
    if not (derivative_order() and isinstance(order, int) and surely(order > 0)):
        raise NotImplementedError
    family, shapes, loc, scale = _parameters(family_of(self), args, kwds)
    n, found = operator.index(order), 0.0
    for k in tuple(range(n + 1)):
        own = partial_derivative(f"stats.{family.name}.moment", (), k, *shapes) if k else 1.0
        found = found + math.comb(n, k) * loc ** (n - k) * scale**k * own
    return _if_positive(scale, found)


@decomposition(rv_continuous.support)
def _support(self: Any, /, *args: Any, **kwds: Any) -> Any:
    """SciPy's ends may be integers, so this serves only where a derivative is wanted."""
    family, shapes, loc, scale = _parameters(self, args, kwds)
    found = as_formula(support_of, family, *shapes)
    if found is None or not derivative_order() or is_discrete(family):
        raise NotImplementedError
    return tuple([pick(found[0] & (scale > 0), end * scale + loc, np.nan) for end in found[1:]])


@decomposition(type(stats.norm).fit)
def _fit_normal(self: Any, data: Any) -> Any:
    data = real(data)
    if data.ndim == 0:
        raise NotImplementedError
    if not np.all(np.isfinite(data)):
        raise ValueError("The data contains non-finite values.")
    return data.mean(), np.sqrt(((data - data.mean()) ** 2).mean())


@decomposition(rv_continuous.median)
def _median(self: Any, /, *args: Any, **kwds: Any) -> Any:
    return _at_points(self, 0.5, *args, method="ppf", **kwds)


@decomposition(rv_continuous.interval)
def _interval(self: Any, confidence: Any, *args: Any, **kwds: Any) -> Any:
    share = real(confidence)
    if np.any((share > 1) | (share < 0)):
        raise ValueError("alpha must be between 0 and 1 inclusive")
    ends = (1.0 - share) / 2, (1.0 + share) / 2
    return tuple([_at_points(self, q, *args, method="ppf", **kwds) for q in ends])


@decomposition(rv_continuous.nnlf)
def _nnlf(self: Any, theta: Any, x: Any) -> Any:
    """The negative log likelihood. It is infinite if a parameter or a point is out of range."""
    family, x = family_of(self), real(x)
    count = family.numargs + (1 if is_discrete(family) else 2)
    if is_discrete(family) or x.ndim != 1 or len(theta) != count:
        raise NotImplementedError
    given = [theta[k] for k in range(count)]
    _, shapes, loc, scale = _parameters(family, tuple(given), {})
    support = as_formula(support_of, family, *shapes)
    if support is None or any(np.ndim(each) for each in given):
        raise NotImplementedError
    z = (x - loc) / scale
    if not support[0] or scale <= 0 or not np.all((z >= support[1]) & (z <= support[2])):
        return np.inf
    return -np.sum(family.logpdf(x, *given))
