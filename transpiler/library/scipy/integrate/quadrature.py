"""Integrals of functions: `quad`, its multiple forms, and `fixed_quad`."""

import operator
import warnings
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, special

from tostatic.transpiler.registry import decomposition, primitive
from ...arguments import integer, items
from ...differentiation import detached, held_constant, modelled
from ...intrinsics import pinned
from ..callback import real_number, with_args
from . import adaptive
from .integral_model import integral_model, on_both_sides, over_nothing
from .kronrod import EPSILON, Span
from .weighted import weighted_integral

_MOST_CONSTANT_NODES = 200
# Some releases of SciPy sort the limits of a complex integral, and forget the sign.
_COMPLEX_PARTS_KEEP_ORDER = bool(integrate.quad(complex, 1, 0, complex_func=True)[0].real < 0)


def _problem(status: Any, limit: Any) -> str:
    """Each text begins as SciPy's does, so that the same filters of warnings apply."""
    if status == adaptive.TOO_MANY_INTERVALS:
        return f"The maximum number of subdivisions ({limit}) has been achieved."
    if status == adaptive.ROUNDOFF:
        return "The occurrence of roundoff error is detected, so the tolerance is out of reach."
    if status == adaptive.BAD_POINT:
        return "Extremely bad integrand behavior occurs at some points."
    if status == adaptive.NO_LIMIT:
        return "The algorithm does not converge.  Roundoff error spoils the extrapolation."
    return "The integral is probably divergent, or slowly convergent."


class _Inner(NamedTuple):
    """What the integrand of a multiple integral gives: an integral, and its largest error."""

    value: Any
    error: Any


def _value_of(found: Any) -> Any:
    return real_number(found.value if isinstance(found, _Inner) else found)


def _solved(function: Any, span: Span, ends: Any, *options: Any) -> Any:
    work, inner = adaptive.Quadrature(ends, *options), SimpleNamespace(error=0.0)

    def integrand(x: float) -> Any:
        found = function(x)
        if isinstance(found, _Inner):
            inner.error = max(inner.error, found.error)
        return _value_of(found)

    work.run(integrand, span)
    return work.result, max(float(work.error), inner.error), work.status, work.mesh[: work.count]


def _upwards(
    function: Any, a: Any, b: Any, epsabs: Any, epsrel: Any, limit: Any, points: Any
) -> Any:
    """Give the integral from `a` up to `b`, its error, the outcome and the mesh."""
    span = Span(a, b)
    if span.is_infinite and points is not None:
        raise ValueError("Infinity inputs cannot be used with break points.")
    ends = span.cut_at(points)
    if epsabs <= 0 and epsrel < 50 * EPSILON:
        raise ValueError("If 'epsabs'<=0, 'epsrel' must be greater than 50*(machine epsilon).")
    if limit < len(ends) - 1:
        raise ValueError("Invalid 'limit' argument: it is less than the number of subintervals")
    options = points is not None, epsabs, epsrel, limit
    value, error, status, mesh = held_constant(_solved, function, span, ends, *options)

    def model() -> Any:
        is_accurate = status == adaptive.ACCURATE or (
            status != adaptive.DIVERGENT and error < 1e-4 * mesh[:, adaptive.MAGNITUDE].sum()
        )
        intervals = on_both_sides(span, mesh[:, adaptive.LEFT], mesh[:, adaptive.RIGHT])
        found = integral_model(lambda x: _value_of(function(x)), a, b, ends, intervals)
        return found * (1.0 if is_accurate else np.nan)

    return modelled(float(value), model), error, status, mesh


def _integral(function: Any, a: Any, b: Any, *options: Any) -> Any:
    """As `_upwards`, between any limits."""
    a, b = real_number(a), real_number(b)
    if a == b:
        value = modelled(0.0, lambda: over_nothing(lambda x: _value_of(function(x)), a, b))
        return value, 0.0, adaptive.ACCURATE, np.empty((0, 7))
    low, high, sign = (b, a, -1.0) if detached(b) < detached(a) else (a, b, 1.0)
    value, error, status, mesh = _upwards(function, low, high, *options)
    return sign * value, error, status, mesh


def _details(mesh: Any, a: Any, b: Any, limit: Any) -> dict[str, Any]:
    """What `full_output` adds. SciPy leaves the ends of the arrays uninitialised."""
    count, columns, order = len(mesh), np.zeros((4, limit)), np.zeros(limit, np.int32)
    columns[:2] = np.nan
    columns[:, :count] = mesh[:, : adaptive.ERROR + 1].T
    order[:count] = np.argsort(-mesh[:, adaptive.ERROR], kind="stable")
    evaluations = Span(min(a, b), max(a, b)).evaluations * max(2 * count - 1, 0)
    lists = {name: columns[k].copy() for k, name in enumerate(("alist", "blist", "rlist", "elist"))}
    return {"neval": evaluations, "last": count, "iord": order, **lists}


@decomposition(integrate.quad)
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: Any = 0,
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
    limit: Any = 50,
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    *,
    maxp1: Any = 50,
    limlst: Any = 50,
    complex_func: Any = False,
) -> Any:
    function, limit = with_args(func, args), integer(limit)
    if weight is not None:
        if full_output or complex_func or points is not None:
            raise NotImplementedError
        options = {
            "epsabs": epsabs,
            "epsrel": epsrel,
            "limit": limit,
            "maxp1": maxp1,
            "limlst": limlst,
        }
        return weighted_integral(function, real_number(a), real_number(b), weight, wvar, options)
    if complex_func:
        if full_output:
            raise NotImplementedError
        a, b = (a, b) if _COMPLEX_PARTS_KEEP_ORDER else (min(a, b), max(a, b))
        real = quad(lambda x: function(x).real, a, b, (), 0, epsabs, epsrel, limit, points)
        imaginary = quad(lambda x: function(x).imag, a, b, (), 0, epsabs, epsrel, limit, points)
        return real[0] + 1j * imaginary[0], real[1] + 1j * imaginary[1]
    value, error, status, mesh = _integral(function, a, b, epsabs, epsrel, limit, points)
    if not pinned(bool(full_output)):
        if status != adaptive.ACCURATE:
            warnings.warn(_problem(status, limit), integrate.IntegrationWarning, stacklevel=2)
        return value, error
    if points is not None:
        raise NotImplementedError
    found = value, error, _details(mesh, a, b, limit)
    return found if status == adaptive.ACCURATE else (*found, _problem(status, limit))


def _nested(func: Any, ranges: Any, options: Any, outer: Any) -> _Inner:
    """The last of the `ranges` is the outermost. `outer` are the variables around it."""
    low, high = ranges[-1](*outer) if callable(ranges[-1]) else ranges[-1]
    chosen = options[-1](*outer) if callable(options[-1]) else options[-1]

    def integrand(x: float) -> Any:
        if len(ranges) == 1:
            return func(x, *outer)
        return _nested(func, ranges[:-1], options[:-1], (x, *outer))

    return _Inner(*quad(integrand, low, high, **chosen))


@decomposition(integrate.nquad)
def nquad(func: Any, ranges: Any, args: Any = None, opts: Any = None) -> Any:
    ranges = items(ranges) if isinstance(ranges, np.ndarray) else tuple(ranges)
    if opts is None or isinstance(opts, dict):
        opts = ({} if opts is None else opts,) * len(ranges)
    value, error = _nested(func, ranges, tuple(opts), () if args is None else tuple(args))
    return value, error if error > 0 else 0


def _between(low: Any, high: Any, count: int) -> Any:
    """A range whose limits may be functions of `count` outer variables, the outermost first."""

    def limits(*outer: Any) -> Any:
        return [each(*outer[:count][::-1]) if callable(each) else each for each in (low, high)]

    return limits


@decomposition(integrate.dblquad)
def dblquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
) -> Any:
    ranges = _between(gfun, hfun, 1), (a, b)
    return nquad(func, ranges, args, {"epsabs": epsabs, "epsrel": epsrel})


@decomposition(integrate.tplquad)
def tplquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: Any = (),
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
) -> Any:
    ranges = _between(qfun, rfun, 2), _between(gfun, hfun, 1), (a, b)
    return nquad(func, ranges, args, {"epsabs": epsabs, "epsrel": epsrel})


@primitive()
def _legendre_rule(n: int) -> Any:
    """It is computed while recording."""
    return tuple(tuple(column.tolist()) for column in special.roots_legendre(n))


@decomposition(integrate.fixed_quad)
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: Any = 5) -> Any:
    n = operator.index(n)
    rule = _legendre_rule(n) if 0 < n <= _MOST_CONSTANT_NODES else special.roots_legendre(n)
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gaussian quadrature is only available for finite limits.")
    values = func((b - a) * (np.asarray(rule[0]) + 1) / 2.0 + a, *args)
    return (b - a) / 2.0 * np.sum(np.asarray(rule[1]) * values, axis=-1), None
