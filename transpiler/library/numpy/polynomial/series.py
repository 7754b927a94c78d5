"""The functions of `numpy.polynomial`. Each decomposition serves all six bases."""

import operator
import warnings
from typing import Any

import numpy as np
from numpy import polynomial
from numpy.polynomial import polyutils

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_operand, integer, items, require_same_shape
from ...axes import one_axis
from ...differentiation import derivative_order, detached
from ...installed import Decorator, record_as_written
from ...intrinsics import assume, guarded, known, on_host, precomputed
from ..polynomials import short_length, without_trailing_zeros
from . import bases

MODULES = {"poly": polynomial.polynomial, "cheb": polynomial.chebyshev, "leg": polynomial.legendre}
MODULES |= {"lag": polynomial.laguerre, "herm": polynomial.hermite, "herme": polynomial.hermite_e}


def _in_every_basis(pattern: str, **fixed: object) -> Decorator:
    """Register the function for each name that has a basis's prefix in the place of `{}`."""

    def register(function: Any) -> Any:
        for basis, module in MODULES.items():
            target = vars(module).get(pattern.format(basis))
            decomposition(target, basis=basis, **fixed)(function)
        return function

    return register


def _coefficients(c: Any) -> Array:
    c = np.atleast_1d(c)
    if c.dtype == np.float16 or known(len(c)) == 0:
        raise NotImplementedError
    return c if c.dtype.kind in "fc" else c.astype(np.float64)


def _vector(c: Any) -> Array:
    c = np.atleast_1d(c)
    if c.ndim != 1 or c.dtype.kind == "b":
        raise NotImplementedError
    if len(c) == 0:
        raise ValueError("Coefficient array is empty")
    return _coefficients(c)


@decomposition(polyutils.as_series)
def as_series(alist: Any, trim: Any = True) -> list[Array]:
    if not isinstance(alist, (tuple, list)):
        raise NotImplementedError
    found = [_vector(each) for each in items(alist)]
    dtype = np.result_type(*found)
    return [(without_trailing_zeros(c) if trim else c).astype(dtype) for c in found]


@_in_every_basis("{}val")
def value(x: Any, c: Any, tensor: Any = True, *, basis: str) -> Any:
    if not isinstance(x, (int, float, complex, np.generic, np.ndarray, tuple, list)):
        raise NotImplementedError  # It may be a series itself.
    x, c = as_operand(x), _coefficients(c)
    c = c[: short_length(len(c))]
    if c.ndim > 1 and tensor:
        c = c[(..., *[None] * np.ndim(x))]
    return bases.evaluated(basis, c, x)


@_in_every_basis("{}val2d", rank=2, on_grid=False)
@_in_every_basis("{}val3d", rank=3, on_grid=False)
@_in_every_basis("{}grid2d", rank=2, on_grid=True)
@_in_every_basis("{}grid3d", rank=3, on_grid=True)
def value_of_several(*args: Any, basis: str, rank: int, on_grid: bool) -> Any:
    if len(args) != rank + 1 or np.ndim(args[-1]) < rank:
        raise NotImplementedError
    points, c = [each if on_grid else np.asarray(each) for each in args[:-1]], args[-1]
    for k, x in enumerate(points):
        if not on_grid:
            require_same_shape(x.shape, points[0].shape, "the coordinates")
        c = value(x, c, on_grid or k == 0, basis=basis)
    return c


@_in_every_basis("{}vander")
def vander(x: Any, deg: Any, *, basis: str) -> Array:
    degree = integer(deg)
    if degree < 0:
        raise ValueError("deg must be non-negative")
    return np.moveaxis(bases.table(basis, np.atleast_1d(x) + 0.0, degree), 0, -1)


@_in_every_basis("{}vander2d", rank=2)
@_in_every_basis("{}vander3d", rank=3)
def vander_of_several(*args: Any, basis: str, rank: int) -> Array:
    if len(args) != rank + 1 or len(items(args[-1])) != rank:
        raise NotImplementedError
    points, degrees = np.asarray(args[:-1]) + 0.0, items(args[-1])
    found = vander(points[0], degrees[0], basis=basis)
    for k in range(1, rank):
        pairs = found[..., None] * vander(points[k], degrees[k], basis=basis)[..., None, :]
        found = pairs.reshape((*pairs.shape[:-2], pairs.shape[-2] * pairs.shape[-1]))
    return found


def _order(m: Any) -> int:
    order = operator.index(integer(m))
    if order < 0:
        raise ValueError("The order must be non-negative")
    return order


def _scaled(c: Array, scl: Any) -> Array:
    if np.ndim(scl) > 0 or not np.can_cast(np.result_type(c.dtype, scl), c.dtype, "same_kind"):
        raise NotImplementedError
    return (c * scl).astype(c.dtype, copy=False)


@_in_every_basis("{}der")
def derivative(c: Any, m: Any = 1, scl: Any = 1, axis: Any = 0, *, basis: str) -> Array:
    c, order = _coefficients(c), _order(m)
    c = np.moveaxis(c, one_axis(axis, c.ndim), 0)
    if guarded(order >= len(c)):
        return np.moveaxis(c[:1] * 0, 0, axis)
    for _ in range(order):
        c = bases.derivative(basis, _scaled(c, scl))
    return np.moveaxis(c if order else c.copy(), 0, axis)


@_in_every_basis("{}int")
def integral(
    c: Any, m: Any = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: Any = 0, *, basis: str
) -> Array:
    c, order, constants = _coefficients(c), _order(m), items(k)
    if len(constants) > order or np.ndim(lbnd) > 0:
        raise NotImplementedError
    c = np.moveaxis(c, one_axis(axis, c.ndim), 0)
    for step in range(order):
        scaled = _scaled(c, scl)
        c = bases.spread(scaled, *bases.integral(basis, bases.degrees_of(c)))
        c[0] += (constants[step] if step < len(constants) else 0) - value(lbnd, c, basis=basis)
        if guarded(len(scaled) == 1) and np.all(scaled == 0):
            c = without_trailing_zeros(c)
    return np.moveaxis(c if order else c.copy(), 0, axis)


@_in_every_basis("{}add", sign=1)
@_in_every_basis("{}sub", sign=-1)
def add(c1: Any, c2: Any, *, basis: str, sign: int) -> Array:
    a, b = _vector(c1), _vector(c2)
    total = np.zeros(max(len(a), len(b)), np.result_type(a, b))
    total[: len(a)] = a
    total[: len(b)] += sign * b
    return without_trailing_zeros(total)


@_in_every_basis("{}mul")
def multiply(c1: Any, c2: Any, *, basis: str) -> Array:
    return without_trailing_zeros(bases.product(basis, _vector(c1), basis, _vector(c2)))


@_in_every_basis("{}mulx")
def multiply_by_x(c: Any, *, basis: str) -> Array:
    return without_trailing_zeros(bases.times_x(basis, _vector(c)))


@_in_every_basis("{}pow")
def power(c: Any, pow: Any, maxpower: Any = 16, *, basis: str) -> Array:
    c, count = _vector(c), operator.index(integer(pow))
    if count < 0 or (maxpower is not None and guarded(count > maxpower)):
        raise NotImplementedError
    found = np.ones(1, c.dtype)
    for _ in range(count):
        found = bases.product(basis, c, basis, found)
    return without_trailing_zeros(found)


@_in_every_basis("{}2poly", to_powers=True)
@_in_every_basis("poly2{}", to_powers=False)
def convert(c: Any, /, *, basis: str, to_powers: bool) -> Array:
    c, (old, new) = _vector(c), (basis, "poly") if to_powers else ("poly", basis)
    if c.dtype.char not in "dD":
        raise NotImplementedError
    return without_trailing_zeros(bases.product(old, c, new, np.ones(1)))


@_in_every_basis("{}fromroots")
def from_roots(roots: Any, *, basis: str) -> Array:
    roots = np.asarray(roots)
    if roots.ndim != 1 or roots.dtype.char not in "lqdD":
        raise NotImplementedError
    found = np.zeros(len(roots) + 1, np.result_type(roots, 1.0))
    found[0] = 1
    for root in roots:
        found = bases.times_x(basis, found)[:-1] - root * found
    return found


@_in_every_basis("{}roots")
def roots(c: Any, *, basis: str) -> Array:
    """The eigenvalues of the multiplication by `x`, among the series modulo this one."""
    c = _vector(c)
    if c.dtype.char not in "dD":
        raise NotImplementedError
    c = without_trailing_zeros(c)
    assume(len(c) > 1, "the roots of a constant are asked for")
    raised = bases.times_x(basis, np.eye(len(c) - 1, dtype=c.dtype))
    found = np.linalg.eigvals(raised[:-1] - np.outer(c[:-1] / c[-1], raised[-1]))
    return found[np.argsort(detached(found))]


@_in_every_basis("{}fit")
def fit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: Any = False, w: Any = None, *, basis: str
) -> Array:
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if (
        x.ndim != 1
        or y.ndim not in (1, 2)
        or x.dtype != float
        or full
        or np.ndim(w) != (w is not None)
    ):
        raise NotImplementedError
    if len(x) == 0 or len(y) != len(x) or (w is not None and len(w) != len(x)):
        raise TypeError("expected x, y and w to have the same length, which is not zero")
    matrix = vander(x, deg, basis=basis)
    if w is not None:
        matrix, y = matrix * np.asarray(w)[:, None], (y.T * np.asarray(w)).T
    norms = detached(np.linalg.norm(matrix, axis=0))
    norms = np.where(norms == 0, 1.0, norms)
    found, _, rank, _ = np.linalg.lstsq(matrix / norms, y, rcond)
    if rank != len(norms):
        warnings.warn("The fit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    return (found.reshape((len(norms), *y.shape[1:])).T / norms).T


@decomposition(polynomial.polynomial.polyvalfromroots)
def value_from_roots(x: Any, r: Any) -> Any:
    return np.prod(as_operand(x) - _coefficients(r)[(..., *[None] * np.ndim(x))], 0)


@decomposition(polyutils.mapdomain)
def map_domain(x: Any, old: Any, new: Any) -> Any:
    if not isinstance(x, (int, float, complex, np.generic, np.ndarray, tuple, list)):
        raise NotImplementedError
    offset, factor = polyutils.mapparms(old, new)
    return offset + factor * as_operand(x)


@decomposition(polyutils.getdomain)
def get_domain(x: Any) -> Array:
    x = _vector(x)
    if x.dtype.kind == "c":
        raise NotImplementedError
    return np.array([x.min(), x.max()])


@_in_every_basis("{}line")
def line(off: Any, scl: Any, *, basis: str) -> Array:
    if not derivative_order() or np.result_type(off, scl).kind != "f":
        raise NotImplementedError
    a, b, _ = bases.recurrence(basis, 0)
    return without_trailing_zeros(np.array([off - scl * (b or 0) / a, scl / a]))


def gauss(deg: Any, *, rule: Any) -> Any:
    """The nodes and weights of a Gaussian rule."""
    count = integer(deg)
    return precomputed(rule, count) or on_host(rule, (count,), count)


for _basis, _module in MODULES.items():
    _rule = vars(_module).get(f"{_basis}gauss")
    decomposition(_rule, rule=_rule)(gauss)
record_as_written(polyutils.mapparms, polynomial.chebyshev.chebinterpolate)
