"""`quad` with a weight. SciPy's own routines give the value, and a model the derivatives."""

from typing import Any

import numpy as np
from scipy import integrate

from ...differentiation import detached, modelled
from ...intrinsics import counted
from ...subprograms import compiled, with_callbacks
from ..callback import real_number
from .integral_model import integral_model, over_nothing
from .kronrod import Span

_STEP, _HALF_COUNT = 0.02, 300  # Of the trapezoid rule in Ooura and Mori's variable.


def _fourier_rule(shift: float) -> Any:
    """Nodes and weights for the integral of `f(y) * sin(y + pi * shift)` from 0 to infinity.

    It is Ooura and Mori's double exponential rule, whose far nodes approach the zeros of the sine.
    """
    t, scale = _STEP * (np.arange(-_HALF_COUNT, _HALF_COUNT) - shift), np.pi / _STEP
    t = np.where(t == 0, 1e-6, t)
    alpha = 0.25 / np.sqrt(1 + scale * np.log1p(scale) / (4 * np.pi))

    def place(t: Any) -> Any:
        return scale * t / -np.expm1(-2 * t + alpha * np.expm1(-t) - 0.25 * np.expm1(t))

    nodes, slopes = place(t), place(t + 1e-30j).imag / 1e-30
    return np.array([nodes, _STEP * slopes * np.sin(nodes + np.pi * shift)])


_FOURIER_RULES = np.array([_fourier_rule(0.0), _fourier_rule(0.5)])


def _by_scipy(function: Any, a: float, b: float, **options: Any) -> Any:
    return integrate.quad(function, a, b, **options)


def _over(function: Any, a: Any, b: Any, points: Any = None) -> Any:
    if a == b:
        return over_nothing(function, a, b)
    low, high, sign = (b, a, -1.0) if b < a else (a, b, 1.0)
    ends = Span(low, high).cut_at(points)
    fixed = detached(ends)
    intervals = np.stack([fixed[:-1], fixed[1:], np.ones(len(ends) - 1)], 1)
    return sign * integral_model(function, low, high, ends, intervals)


def _fourier(function: Any, a: Any, b: Any, frequency: Any, phase: float) -> Any:
    """The integral of `f(x) * sin(frequency * x + phase)`, over a range with one finite end."""
    origin, far, sign = (a, b, 1.0) if np.isfinite(a) else (b, a, -1.0)
    stride, total = np.sign(far) / abs(frequency), np.float64(0)
    angle = frequency * origin + phase
    shares = np.array([np.cos(angle) * np.sign(frequency * far), np.sin(angle)])
    for part in counted(0, 2):
        for k in counted(0, 2 * _HALF_COUNT):
            node, weight = _FOURIER_RULES[part, 0, k], _FOURIER_RULES[part, 1, k]
            if abs(weight) > 1e-20:
                total += shares[part] * weight * function(float(origin + stride * node))
    return sign * stride * total


def _model(function: Any, a: Any, b: Any, weight: str, wvar: Any) -> Any:
    if weight in ("sin", "cos"):
        phase = 0.0 if weight == "sin" else np.pi / 2
        if wvar != 0 and (np.isinf(a) or np.isinf(b)):
            return _fourier(function, a, b, wvar, phase)
        return _over(lambda x: function(x) * np.sin(wvar * x + phase), a, b)
    if weight == "cauchy":
        is_inside = min(a, b) < wvar < max(a, b)
        at_pole = function(float(wvar)) if is_inside else np.float64(0)
        rest = _over(lambda x: (function(x) - at_pole) / np.float64(x - wvar), a, b, wvar)
        return rest + at_pole * np.log(abs((b - wvar) / (a - wvar)))

    def product(x: float) -> Any:
        above, below = x - min(a, b), max(a, b) - x
        found = function(x) * above ** wvar[0] * below ** wvar[1]
        found *= np.log(above) if weight in ("alg-loga", "alg-log") else 1.0
        return found * (np.log(below) if weight in ("alg-logb", "alg-log") else 1.0)

    return _over(product, a, b)


def weighted_integral(function: Any, a: Any, b: Any, weight: str, wvar: Any, options: Any) -> Any:
    """The derivatives are NaN if the model's own value is not SciPy's."""
    if wvar is None:
        raise NotImplementedError
    value, error = with_callbacks(
        _by_scipy, (0.0, 0.0), compiled(function, 0.0), a, b, weight=weight, wvar=wvar, **options
    )

    def model() -> Any:
        found = _model(lambda x: real_number(function(x)), a, b, weight, wvar)
        return found * (1.0 if abs(found - value) <= 10 * error + 1e-6 * abs(value) else np.nan)

    return modelled(value, model), error
