"""The derivatives of the host calls to NumPy. See `Rule` for the arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.axes import along, flat_or_axis, one_axis, replaced
from tostatic.transpiler.library.versions import if_present
from ..core.context import NumPyCode, Rule, Rules
from . import math_rules, matrix_rules
from .common import elementwise
from .fourier import fourier_rules


def _stable_order(a: Array, ordered: Array, axis: int) -> Array:
    """Where no two elements are tied, the far quicker sort that is not stable finds it too."""
    rises = ordered[along(axis, slice(1, None))] > ordered[along(axis, slice(-1))]
    return np.argsort(a, axis) if np.all(rises) else np.argsort(a, axis, stable=True)


def _push_sort(t: Array, y: Array, a: Array, axis: int, kind: Any, stable: Any) -> Array:
    return np.take_along_axis(t, _stable_order(a, y, axis), axis)


def _pull_sort(g: Array, y: Array, a: Array, axis: int, kind: Any, stable: Any) -> Array:
    found = np.zeros_like(g)
    np.put_along_axis(found, _stable_order(a, y, axis), g, axis)
    return found


def _push_partition(t: Array, y: Array, a: Array, kth: Any, axis: Any = -1) -> Array:
    """`argpartition` may arrange the elements otherwise, so they are matched by their ranks."""
    (a, along_axis), t = flat_or_axis(a, axis), flat_or_axis(t, axis)[0]
    ordered = np.sort(a, along_axis)
    ranked = _push_sort(t, ordered, a, along_axis, None, None)
    return _pull_sort(ranked, ordered, y.reshape(a.shape), along_axis, None, None)


def _polyfit(x: Array, y: Array, deg: int, rcond: Any = None, *, w: Any = None) -> Array:
    weights = np.ones(len(x)) if w is None else np.asarray(w)
    powers = np.vander(x, deg + 1) * weights[:, None]
    sizes = np.linalg.norm(powers, axis=0)
    inverse = matrix_rules.least_squares(powers / sizes, rcond) / sizes[:, None]
    return (inverse * weights) @ np.asarray(y)


def _reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    if isinstance(axis, tuple) or (axis is None and np.ndim(array) > 1):
        raise NotImplementedError
    array, axis = flat_or_axis(array, axis)
    return ufunc.accumulate(array, axis)[along(axis, slice(-1, None) if keepdims else -1)]


def _reduceat(ufunc: np.ufunc, array: Array, indices: Any, axis: int = 0) -> Array:
    starts, axis = np.asarray(indices), one_axis(axis, array.ndim)
    found = np.empty(replaced(array.shape, axis, len(starts)), array.dtype)
    for k, start in enumerate(starts):
        stop = max(starts[k + 1], start + 1) if k + 1 < len(starts) else array.shape[axis]
        found[along(axis, k)] = ufunc.reduce(array[along(axis, slice(start, stop))], axis)
    return found


def _geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    sign = np.sign(start)
    return sign * np.exp(np.linspace(np.log(start / sign), np.log(stop / sign), num, endpoint))


def _kaiser(M: Any, beta: Any) -> Array:
    middle = (M - 1) / 2
    places = (np.arange(M) - middle) / (middle if M > 1 else 1.0)
    return np.i0(beta * np.sqrt(1 - places**2)) / np.i0(beta)


def _root_of_complement(z: Any) -> Any:
    """`sqrt(1 - z * z)`, on the side of each branch cut that `arcsin` takes."""
    return np.sqrt(-(z - 1)) * np.sqrt(-(-z - 1))


# Each has a native form for real numbers only.
_COMPLEX_SLOPES: dict[NumPyCode, NumPyCode] = {
    np.exp2: lambda y, z: math.log(2) * y,
    np.expm1: lambda y, z: np.exp(z),
    np.log2: lambda y, z: 1 / (math.log(2) * z),
    np.log10: lambda y, z: 1 / (math.log(10) * z),
    np.log1p: lambda y, z: 1 / (1 + z),
    np.arcsin: lambda y, z: 1 / _root_of_complement(z),
    np.arccos: lambda y, z: -1 / _root_of_complement(z),
    np.arctan: lambda y, z: 1 / ((1 + 1j * z) * (1 - 1j * z)),
    np.arcsinh: lambda y, z: 1 / np.cosh(y),
    np.arccosh: lambda y, z: 1 / np.sinh(y),
    np.arctanh: lambda y, z: 1 / ((1 - z) * (1 + z)),
    np.rint: lambda y, z: 0 * y,
}


RULES: dict[Callable[..., Any], Rules] = {
    **math_rules.RULES,
    **matrix_rules.RULES,
    **fourier_rules(np.fft),
    **{ufunc: elementwise(slope) for ufunc, slope in _COMPLEX_SLOPES.items()},
    np.frexp: (Rule(lambda t, y, a: np.ldexp(t, -y[1])),),
    np.spacing: elementwise(lambda y, a: np.zeros_like(y)),
    np.kaiser: _kaiser,
    **dict.fromkeys(filter(None, [if_present("row_stack")]), lambda tup: np.vstack(tup)),
    np.sort_complex: lambda a: np.sort(a) + 0j,
    np.sort: (Rule(_push_sort, _pull_sort),),
    np.partition: (Rule(_push_partition),),
    np.polyfit: _polyfit,
    np.ufunc.reduce: _reduce,
    np.ufunc.reduceat: _reduceat,
    np.geomspace: _geomspace,
}
