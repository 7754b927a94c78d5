"""Bessel functions and their kin. A slope comes from the functions of the neighbouring orders."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import pick
from tostatic.transpiler.library.differentiation import derivative_order
from tostatic.transpiler.library.intrinsics import surely
from tostatic.transpiler.library.scipy.installed import private
from ....core.context import NumPyCode, Rule, Rules
from ..differences import chained
from .tools import Slopes, central_difference, log_distance, zero

# The slope of the order v is half the sum of the orders v - 1 and v + 1, with these signs.
_OSCILLATING, _GROWING, _DECAYING = (1, -1), (1, 1), (-1, -1)
_SPHERICAL = {"jn": _OSCILLATING, "yn": _OSCILLATING, "in": _GROWING, "kn": _DECAYING}
_OF_ORDERS_0_AND_1 = {  # These take a small part of the general function's time.
    special.jv: (special.j0, special.j1),
    special.yv: (special.y0, special.y1),
    special.iv: (special.i0, special.i1),
    special.ive: (special.i0e, special.i1e),
}


def _by_order(function: Any) -> NumPyCode:
    def slope(y: Any, v: Any, x: Any, *rest: Any) -> Any:
        rate = 2 + np.log1p(np.abs(v)) + log_distance(np.fmin(np.abs(x), 1.0))
        return central_difference(lambda v: function(v, x, *rest), v, rate)

    return slope


def _by_argument(function: Any, signs: tuple[int, int], side: int) -> NumPyCode:
    """The recurrence saves one of the two neighbours: that on the other `side` than this one.

    It divides by `x`, so it serves only where no further derivative is taken.
    """

    def of_both(v: Any, x: Any) -> Any:
        return (signs[0] * function(v - 1, x) + signs[1] * function(v + 1, x)) / 2

    quick = _OF_ORDERS_0_AND_1.get(function)

    def slope(y: Any, v: Any, x: Any) -> Any:
        if derivative_order():
            return of_both(v, x)
        if quick and np.ndim(v) == 0 and not np.iscomplexobj(x):
            if surely(v == 0):
                return signs[1] * quick[1](x)
            if surely(v == 1) or surely(v == 2):
                found = signs[0] * quick[0 if surely(v == 1) else 1](x) - v * (y / x)
                return pick(x == 0, of_both(v, x.dtype.type(0)), found)
        v = np.abs(v) if signs == _DECAYING else v  # These are even in the order.
        found = signs[side > 0] * function(v + side, x) + side * v * (y / x)
        return pick(x == 0, of_both(v, x.dtype.type(0)), found)

    return slope


def _scaled(slope: NumPyCode, growth: Callable[[Any], Any]) -> NumPyCode:
    """For a function times an exponential, whose logarithm has the slope `growth(x)`."""
    return lambda y, v, x: slope(y, v, x) + growth(x) * y


def _side_of(x: Any) -> Any:
    """The slope of `abs`; at 0, that to the right. A complex modulus has none."""
    if np.iscomplexobj(x):
        raise NotImplementedError
    return pick(x < 0, -1.0, 1.0)


def _row(function: Any, signs: tuple[int, int], side: int, growth: Any = None) -> Slopes:
    slope = _by_argument(function, signs, side)
    return {function: (_by_order(function), _scaled(slope, growth) if growth else slope)}


def _first_order(y: Any, x: Any, zeroth: Any, general: Any, sign: int) -> Any:
    """The slope of `j1` or `i1`, from the quick function of order 0 where that does not cancel."""
    if derivative_order():
        return (zeroth(x) + sign * general(2, x)) / 2
    return zeroth(x) - pick(x == 0, 0.5, y / x)


def _spherical_slope(kind: str, derivative: Any) -> NumPyCode:
    function, signs = getattr(special, f"spherical_{kind}"), _SPHERICAL[kind]

    def second(y: Any, n: Any, z: Any) -> Any:
        below, above = function(np.maximum(n - 1, 0), z, True), function(n + 1, z, True)
        return (signs[0] * n * below + signs[1] * (n + 1) * above) / (2 * n + 1)

    return second if derivative else lambda y, n, z: function(n, z, True)


def _spherical(kind: str) -> Rules:
    """For the calls that library code does not hand to the private ufuncs."""
    first, second = _spherical_slope(kind, False), _spherical_slope(kind, True)

    def push(t: Any, y: Any, n: Any, z: Any, derivative: Any = False) -> Any:
        n = np.asarray(n, np.int64)
        return chained(t, y, second(y, n, z) if derivative else first(y, n, z))

    return Rule(lambda t, y, *args, **kwargs: chained(t, y, 0.0)), Rule(push)


def _of_derivative(function: Any) -> Rules:
    """For `jvp` and its like, which give the n-th derivative."""
    by_order = _by_order(function)
    return (
        Rule(lambda t, y, v, z, n=1: chained(t, y, by_order(y, v, z, n))),
        Rule(lambda t, y, v, z, n=1: chained(t, y, function(v, z, n + 1))),
    )


def _of_integer_order(general: Any, signs: tuple[int, int]) -> tuple[NumPyCode, ...]:
    slope = _by_argument(general, signs, -1)
    return zero, lambda y, n, x: slope(y, np.trunc(n), x)


SLOPES: Slopes = {
    **_row(special.jv, _OSCILLATING, 1),
    **_row(special.yv, _OSCILLATING, -1),
    **_row(special.hankel1, _OSCILLATING, -1),
    **_row(special.hankel2, _OSCILLATING, -1),
    **_row(special.iv, _GROWING, 1),
    **_row(special.kv, _DECAYING, -1),
    **_row(special.jve, _OSCILLATING, 1, lambda x: 0 * _side_of(x)),
    **_row(special.yve, _OSCILLATING, -1, lambda x: 0 * _side_of(x)),
    **_row(special.hankel1e, _OSCILLATING, -1, lambda x: -1j),
    **_row(special.hankel2e, _OSCILLATING, -1, lambda x: 1j),
    **_row(special.ive, _GROWING, 1, lambda x: -_side_of(x)),
    **_row(special.kve, _DECAYING, -1, lambda x: 1),
    special.yn: _of_integer_order(special.yv, _OSCILLATING),
    special.kn: _of_integer_order(special.kv, _DECAYING),
    special.j0: (lambda y, x: -special.j1(x),),
    special.j1: (lambda y, x: _first_order(y, x, special.j0, special.jv, -1),),
    special.y0: (lambda y, x: -special.y1(x),),
    special.y1: (lambda y, x: special.y0(x) - y / x,),
    special.i0: (lambda y, x: special.i1(x),),
    special.i1: (lambda y, x: _first_order(y, x, special.i0, special.iv, 1),),
    special.i0e: (lambda y, x: special.i1e(x) - _side_of(x) * y,),
    special.i1e: (lambda y, x: _first_order(y, x, special.i0e, special.ive, 1) - _side_of(x) * y,),
    special.k0: (lambda y, x: -special.k1(x),),
    special.k1: (lambda y, x: -special.k0(x) - y / x,),
    special.k0e: (lambda y, x: y - special.k1e(x),),
    special.k1e: (lambda y, x: y - special.k0e(x) - y / x,),
    **{
        private(f"special._ufuncs._spherical_{kind}{end}"): (zero, _spherical_slope(kind, end))
        for kind in _SPHERICAL
        for end in ("", "_d")
    },
    special.airy: (lambda y, x: (y[1], x * y[0], y[3], x * y[2]),),
}
RULES: dict[Callable[..., Any], Rules] = {
    **{getattr(special, f"spherical_{kind}"): _spherical(kind) for kind in _SPHERICAL},
    **{
        function: _of_derivative(function)
        for function in (getattr(special, f"{kind}vp") for kind in "j y i k h1 h2".split())
    },
}
