"""`quad_vec`, by SciPy's steps: each round bisects the intervals that hold most of the error."""

from typing import Any

import numpy as np
from scipy import integrate

from tostatic.transpiler.registry import decomposition
from ...arguments import integer
from ...differentiation import held_constant, modelled
from ...intrinsics import assume, counted
from ..callback import real_number, with_args
from .integral_model import integral_model, over_nothing
from .kronrod import EPSILON, GAUSS, KRONROD, NODES, RULES, TINY, Span

_MOST_IN_A_ROUND = 128
_DESCENDING = np.array(
    [np.argsort(-RULES[0, NODES]), np.r_[np.argsort(-RULES[1, NODES, :15]), 15:21]]
)
_RULES = np.take_along_axis(RULES, _DESCENDING[:, None], 2)  # In the order of SciPy's calls.


def _size(value: Any, norm: Any) -> Any:
    squares = np.abs(value) ** 2
    return np.sqrt(np.sum(squares) if norm == "2" else np.max(squares))


def _estimate(function: Any, span: Span, left: Any, right: Any, rule: Any, norm: Any) -> Any:
    """Give the integral, its error and its rounding error. A negative `t` is on the lower half."""
    half, found = 0.5 * (right - left), []
    for k in counted(0, 15 if rule else 21):
        t = 0.5 * (left + right) + half * _RULES[rule, NODES, k]
        x = span.origin + span.direction * (1 - abs(t)) / t if span.is_infinite else t
        found.append(
            np.asarray(function(float(x))) / (t * t if span.is_infinite else np.float64(1))
        )
    values = np.moveaxis(np.stack(found), 0, -1)
    weights = _RULES[rule, :, : len(found)]
    kronrod, gauss = (values * weights[KRONROD]).sum(-1), (values * weights[GAUSS]).sum(-1)
    spread = (np.abs(values - np.expand_dims(kronrod, -1) / 2) * weights[KRONROD]).sum(-1)
    error, spread = _size((kronrod - gauss) * half, norm), _size(spread * half, norm)
    if spread != 0 and error != 0:
        error = spread * min(1.0, (200 * error / spread) ** 1.5)
    rounding = _size(50 * EPSILON * half * (np.abs(values) * weights[KRONROD]).sum(-1), norm)
    return half * kronrod, max(error, rounding) if rounding > TINY else error, rounding


def _solved(function: Any, span: Span, ends: Any, rule: Any, norm: Any, *limits: Any) -> Any:
    """Give the integral, its error, and the intervals for the model."""
    epsabs, epsrel, limit = limits
    lefts, rights = list(ends[:-1]), list(ends[1:])
    areas: list[Any] = []
    errors, rounding = [], np.float64(0)
    is_whole = [True for _ in lefts]  # An interval stays in the lists once it is bisected.
    while True:
        for k in counted(len(areas), len(lefts)):
            area, error, noise = _estimate(function, span, lefts[k], rights[k], rule, norm)
            areas.append(area)
            errors.append(error)
            rounding += noise
        kept = np.flatnonzero(np.array(is_whole, bool))
        total, own_errors = np.stack(areas)[kept].sum(0), np.array(errors, float)[kept]
        error, enough = own_errors.sum(), max(epsabs, epsrel * _size(total, norm)) / 8
        is_over = error < enough or error < rounding or not np.isfinite(error + rounding)
        if (is_over and len(kept) < len(lefts)) or len(kept) >= limit:
            break
        taken = np.float64(0)
        for k in kept[np.argsort(-own_errors, kind="stable")[:_MOST_IN_A_ROUND]]:
            middle, is_whole[k] = 0.5 * (lefts[k] + rights[k]), False
            lefts += [lefts[k], middle]
            rights += [middle, rights[k]]
            is_whole += [True, True]
            taken += errors[k]
            if taken > error - enough:
                break
    left, right = np.array(lefts, float)[kept], np.array(rights, float)[kept]
    is_mirrored = span.is_folded & (left < 0)
    mirrored = np.stack([-right, -left, np.full(len(kept), -1.0)], 1)
    intervals = np.where(
        is_mirrored[:, None], mirrored, np.stack([left, right, np.ones(len(kept))], 1)
    )
    return total, float(error + rounding), intervals


@decomposition(integrate.quad_vec)
def quad_vec(
    f: Any,
    a: Any,
    b: Any,
    epsabs: Any = 1e-200,
    epsrel: Any = 1e-8,
    norm: Any = "2",
    *,
    limit: Any = 10000,
    points: Any = None,
    quadrature: Any = None,
    args: Any = (),
) -> Any:
    if norm not in ("2", "max") or quadrature not in (None, "gk21", "gk15"):
        raise NotImplementedError
    function, a, b = with_args(f, args), real_number(a), real_number(b)
    low, high, sign = (b, a, -1.0) if b < a else (a, b, 1.0)
    span = Span(low, high)
    is_usual = low <= high and (low < high or not span.is_infinite)
    assume(is_usual and (points is None or (a < b and not span.is_infinite)), "unusual limits")
    ends = span.cut_at(points)
    first = np.array([-1.0, 0.0, 1.0]) if span.is_folded else ends
    rule = int(span.is_infinite if quadrature is None else quadrature == "gk15")
    value, error, intervals = held_constant(
        _solved, function, span, first, rule, norm, epsabs, epsrel, integer(limit)
    )

    def model() -> Any:
        zero = np.zeros_like(value)[()]

        def values(x: float) -> Any:
            return zero + function(x)

        if a == b:
            return over_nothing(values, a, b, zero)
        found = sign * integral_model(values, low, high, ends, intervals, zero)
        return found * (1.0 if error <= 1e-3 * _size(value, norm) + epsabs + 1e-12 else np.nan)

    return modelled(sign * value, model), error
