"""The model of an integral: a rule with fixed nodes, whose derivatives are those of the integral.

The mesh that suits an integrand may not suit its derivatives, as when the integrand is odd or its
amplitude is zero. So the solver's intervals are bisected further, until they resolve both.

The limits and the break points move the intervals next to them. That gives Leibniz's terms without
a value at the limit itself, and lets a singularity move with its limit.
"""

from typing import Any

import numpy as np

from ...differentiation import derivative_order, detached, held_constant, sensitivity
from ...intrinsics import counted
from .kronrod import GAUSS, KRONROD, NODES, RULES, Span
from .moving_jumps import jump_terms

# What a panel adds to the integral: its area; nothing; or the tail up to a singular end. The tail
# continues the geometric series of the area before it and its own, which lies nearer to the end.
_WHOLE, _BEFORE_TAIL, _TAIL = range(3)
_ZERO, _MOST_BISECTIONS = np.float64(0), 2000
_LOCAL_TOLERANCE, _TOLERANCE, _USELESS = 1e-6, 1e-9, 1e-5  # For the error of the Gauss rule.


def _nodes(span: Span, origin: Any, left: Any, right: Any, side: Any) -> Any:
    """Give the places of a panel's nodes, and the factors of their weights."""
    half = 0.5 * (right - left)
    t = 0.5 * (left + right) + half * RULES[0, NODES]
    if span.is_infinite:
        return origin + side * span.direction * (1 - t) / t, half / (t * t)
    return t, np.full(21, half)


def _as_one_number(value: Any) -> Any:
    """A sum in which the parts of a value are unlikely to cancel."""
    if np.iscomplexobj(value):
        value = np.real(value) + 0.7 * np.imag(value)
    if np.ndim(value) > 0:
        value = (np.ravel(value) * np.sin(2.4 * np.arange(1, np.size(value) + 1))).sum()
    return np.float64(value)


def _roughness(function: Any, places: Any, factors: Any) -> Any:
    """Give the error and the magnitude of a panel, for the integrand plus a derivative of it."""
    values = np.empty(21)
    for k in counted(0, 21):
        value, change = sensitivity(lambda x: _as_one_number(function(x)), float(places[k]))
        values[k] = 0.7 * value + change
    values *= factors
    error = abs((values * (RULES[0, KRONROD] - RULES[0, GAUSS])).sum())
    return error, (np.abs(values) * RULES[0, KRONROD]).sum()


def on_both_sides(span: Span, lefts: Any, rights: Any) -> Any:
    """The `intervals` of a solver that folds the whole line."""
    rows = np.empty((2 if span.is_folded else 1, len(lefts), 3))
    rows[..., 0], rows[..., 1], rows[..., 2] = lefts, rights, -1
    rows[0, :, 2] = 1
    return rows.reshape(-1, 3)


def _first_panels(span: Span, ends: Any, intervals: Any) -> Any:
    """Also give the *reach* of each piece's ends: the width of the part that moves with them."""
    panels, reach = [], np.empty((len(ends) - 1, 2))
    for left, right, side in intervals:
        piece = 0
        while piece + 2 < len(ends) and ends[piece + 1] <= left:
            piece += 1
        start, end = ends[piece], ends[piece + 1]
        if left == start:
            reach[piece, 0] = right - left
        if right == end:
            reach[piece, 1] = right - left
        # Nearer to a singular end than this, the rounding of the nodes would show.
        least = 2.0**-26 * np.sqrt((end - start) * max(end - start, abs(left)))
        least = min(least, (right - left) / 8)
        panels.append((left, right, side, piece, least))
    return panels, reach


def _refined(function: Any, span: Span, ends: Any, intervals: Any) -> Any:
    """Give the panels, the reaches, and whether the panels resolve the derivatives."""
    waiting, reach = _first_panels(span, ends, intervals)
    panels, given, at = [], len(waiting), 0
    scale = unresolved = np.float64(0)
    while at < len(waiting):
        left, right, side, piece, least = waiting[at]
        error, magnitude = _roughness(function, *_nodes(span, span.origin, left, right, side))
        scale += magnitude if at < given else 0.0
        at, width = at + 1, right - left
        is_rough = error > _LOCAL_TOLERANCE * magnitude and error > _TOLERANCE * scale
        if is_rough and width > least and len(waiting) < given + 2 * _MOST_BISECTIONS:
            waiting.append((left, 0.5 * (left + right), side, piece, least))
            waiting.append((0.5 * (left + right), right, side, piece, least))
        elif is_rough and width <= least and (left == ends[piece] or right == ends[piece + 1]):
            end = int(right == ends[piece + 1])
            near, far = (left - width, left - 3 * width) if end else (right, right + width)
            panels.append((far, far + 2 * width, side, piece, _BEFORE_TAIL))
            panels.append((near, near + width, side, piece, _TAIL))
            reach[piece, end] = max(reach[piece, end], (ends[piece + 1] - ends[piece]) / 64)
        else:
            unresolved += error if is_rough else 0.0
            panels.append((left, right, side, piece, _WHOLE))
    return np.array(panels).reshape(-1, 5), reach, not unresolved > _USELESS * scale


def _stretches(span: Span, ends: Any, panels: Any) -> Any:
    """The panels as ranges of the integrand's own variable. They stop short of the `ends`."""
    left, right, piece = panels[:, 0], panels[:, 1], panels[:, 3].astype(np.int64)
    inset = 0.002 * (right - left)  # About as far as the outermost node.
    left = np.where(left == ends[piece], left + inset, left)
    right = np.where(right == ends[piece + 1], right - inset, right)
    right = np.where(panels[:, 4] == _WHOLE, right, left)
    if span.is_infinite:
        scale = panels[:, 2] * span.direction
        left, right = (span.origin + scale * (1 - t) / t for t in (left, right))
    return np.stack([np.minimum(left, right), np.maximum(left, right)], 1)


def _tail(near: Any, far: Any) -> Any:
    """The rest of the series `far, near, ...`. It is exact for a power of the distance."""
    ratio = near / np.where(far == 0, 1, far)
    return near * ratio / (1 - ratio)


def integral_model(
    function: Any, a: Any, b: Any, ends: Any, intervals: Any, zero: Any = _ZERO
) -> Any:
    """The integral from `a` up to `b`, which the solver has cut into `intervals`.

    Each is a row: its two ends in the variable of the `Span`, and its side, which is -1 on the
    lower half of the whole line and else 1. `ends` are the limits and the break points in that
    variable. `zero` has the integrand's type and shape.
    """
    fixed = detached(ends)
    span = Span(detached(a), detached(b))
    panels, reach, is_resolved = held_constant(_refined, function, span, fixed, intervals)
    shifts = ends - fixed
    if span.is_infinite and not span.is_folded:
        beyond = span.direction * ((a if span.direction > 0 else b) - span.origin)
        shifts[-1] = 1 / (1 + beyond) - 1

    def moved(t: Any, piece: Any) -> Any:
        with_start = max(0.0, 1 - (t - fixed[piece]) / reach[piece, 0])
        with_end = max(0.0, 1 - (fixed[piece + 1] - t) / reach[piece, 1])
        return t + with_start * shifts[piece] + with_end * shifts[piece + 1]

    areas = np.empty((len(panels), *np.shape(zero)), zero.dtype)
    for j in counted(0, len(panels)):  # These loops carry nothing, and so are recorded once.
        left, right, side, piece = panels[j, 0], panels[j, 1], panels[j, 2], int(panels[j, 3])
        places, factors = _nodes(span, span.origin, moved(left, piece), moved(right, piece), side)
        values = np.empty((*np.shape(zero), 21), zero.dtype)
        for k in counted(0, 21):
            values[..., k] = function(float(places[k]))
        areas[j] = (values * (factors * RULES[0, KRONROD])).sum(-1)
    roles = panels[:, 4].reshape(-1, *(1,) * np.ndim(zero))
    total = np.where(roles == _WHOLE, areas, 0).sum(0)
    for j in counted(1, len(panels)):
        if panels[j, 4] == _TAIL:
            total = total + _tail(areas[j], areas[j - 1])
    total = total + jump_terms(function, _as_one_number, _stretches(span, fixed, panels), zero)
    return total * (1.0 if is_resolved else np.nan)


def over_nothing(function: Any, a: Any, b: Any, zero: Any = _ZERO) -> Any:
    """The model between equal limits. SciPy takes no value there, and there may be none."""

    def at_middle() -> Any:
        try:
            return function(float(0.5 * (a + b)))
        except (ArithmeticError, ValueError):
            return zero + np.nan

    return (b - a) * (held_constant(at_middle) if derivative_order() == 1 else at_middle())
