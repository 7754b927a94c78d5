"""The elementwise functions that are native or short in native ones, and so fuse."""

from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.registry import decomposition
from ...arguments import as_operand, as_values, pick
from ...differentiation import derivative_order, with_derivatives
from ...intrinsics import on_host
from ..installed import errors_are_ignored, native

_TAIL_SERIES = (-135135.0, 10395.0, -945.0, 105.0, -15.0, 3.0, -1.0)  # Of Mills's ratio.


@decomposition(getattr(special, "softplus", None))
def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


@decomposition(special.comb, is_ordered=False)
@decomposition(special.perm, is_ordered=True)
def choices(total: Any, taken: Any, /, *, exact: Any = False, is_ordered: bool) -> Any:
    n, k = as_values(total), as_values(taken)
    if exact is not False or np.result_type(n, k) not in (np.int64, np.float64):
        raise NotImplementedError
    count = special.poch(n - k + 1, k) if is_ordered else special.binom(n, k)
    return pick((k <= n) & (n >= 0) & (k >= 0), count, 0.0)


@decomposition(special.multigammaln)
def multigammaln(a: Any, d: Any) -> Any:
    a = as_values(a)
    if not isinstance(d, int | np.integer) or a.dtype not in (np.int64, np.float64):
        raise NotImplementedError
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    terms = special.gammaln(np.subtract.outer(a, np.arange(d) / 2))
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(terms, -1)


def _floats(*args: Any, most_derivatives: int = 99) -> tuple[Any, ...]:
    """The arguments of a ufunc, in the dtype of its loop.

    The rules of host calls keep more digits in higher derivatives than some formulas below do.
    """
    given = [as_operand(each) for each in args]
    dtype = np.result_type(*given, 1.0)
    allowed = (np.float32,) if dtype == np.float32 else (np.float64, np.int64, np.float32)
    if any(np.result_type(each) not in allowed for each in given):
        raise NotImplementedError
    if derivative_order() > most_derivatives or not errors_are_ignored():
        raise NotImplementedError
    values = [as_values(each, dtype) for each in given]
    return tuple([each if each.ndim else dtype.type(each) for each in values])


def _row(x: Any, /, *, name: str) -> Any:
    return native(name, *_floats(x))


def _twin(x: Any, /, *, ufunc: Any) -> Any:
    return ufunc(*_floats(x))


for _name in ("expit", "erf", "erfc", "gammaln", "digamma"):
    decomposition(getattr(special, _name), name=_name)(_row)
for _name in ("log1p", "expm1", "exp2", "cbrt"):
    decomposition(getattr(special, _name), ufunc=getattr(np, _name))(_twin)


@decomposition(special.ndtr)
def ndtr(x: Any, /) -> Any:
    (x,) = _floats(x)
    return (0.5 * native("erfc", as_values(x, np.float64) * -(0.5**0.5))).astype(
        x.dtype, copy=False
    )


@decomposition(special.log_ndtr)
def log_ndtr(x: Any, /) -> Any:
    """Before the left tail underflows, its asymptotic series takes over."""
    (given,) = _floats(x, most_derivatives=1)
    x = as_values(given, np.float64)
    tail = 0.5 * native("erfc", pick(x > 0, x, -x) * 0.5**0.5)
    u, series = 1 / (x * x), 0.0
    for coefficient in _TAIL_SERIES:
        series = (series + coefficient) * u
    share = pick(x < -25, (1 + series) / (-x * (2 * np.pi) ** 0.5), tail)
    found = pick(x > 0, np.log1p(-tail), np.log(share) - pick(x < -25, 0.5 * x * x, 0.0))
    return found.astype(given.dtype, copy=False)


@decomposition(special.log_expit)
def log_expit(x: Any, /) -> Any:
    return -np.logaddexp(0, -_floats(x)[0])


@decomposition(special.logit)
def logit(p: Any, /) -> Any:
    (p,) = _floats(p, most_derivatives=1)
    return pick(p < 0.3, np.log(p / (1 - p)), np.log1p((2 * p - 1) / (1 - p)))


@decomposition(special.xlogy, log=np.log)
@decomposition(special.xlog1py, log=np.log1p)
def xlogy(x: Any, y: Any, /, *, log: Any) -> Any:
    x, y = _floats(x, y, most_derivatives=1)
    product = x * log(y)
    return with_derivatives(pick((x == 0) & (y == y), 0, product), product)


@decomposition(special.entr)
def entr(x: Any, /) -> Any:
    (x,) = _floats(x, most_derivatives=1)
    product = -x * np.log(x)
    return with_derivatives(pick(x == 0, 0, pick(x < 0, -np.inf, product)), product)


@decomposition(special.betaln)
def betaln(a: Any, b: Any, /) -> Any:
    """SciPy takes the points where the three terms would cancel, or one of them is singular."""
    a, b = _floats(a, b, most_derivatives=1)
    if a.dtype != np.float64:
        raise NotImplementedError
    found = native("gammaln", a) + native("gammaln", b) - native("gammaln", a + b)
    is_plain = (a < 1e3 * b) & (b < 1e3 * a) & (a + b < 1e200) & (a > 1e-200)
    if not np.all(is_plain):
        found = pick(is_plain, found, on_host(special.betaln, np.shape(found), a, b))
    return found


@decomposition(special.voigt_profile)
def voigt_profile(x: Any, sigma: Any, gamma: Any, /) -> Any:
    """Only for derivatives, which then share one call of `wofz` with the value."""
    x, sigma, gamma = _floats(x, sigma, gamma)
    if not derivative_order() or x.dtype != np.float64:
        raise NotImplementedError
    z, width = x + 1j * gamma, sigma * 2**0.5
    found = np.real(special.wofz(x / width + 1j * (gamma / width))) / (width * np.pi**0.5)
    if np.any(sigma == 0):  # It is Cauchy's density, which to second order has begun to diffuse.
        cauchy = np.real(1j / z * (1 + (sigma / z) ** 2)) / np.pi
        found = pick(sigma == 0, pick(z == 0, np.inf, cauchy), found)
    return found
