"""`odeint`: SciPy's LSODA calls the compiled function, and a model gives the derivatives."""

from typing import Any

import numpy as np
from scipy import integrate

from tostatic.transpiler.registry import polyfill
from ....arguments import Array
from ....differentiation import derivative_order, detached, with_derivatives, without_effects
from ....intrinsics import on_device, pinned
from ....subprograms import compiled, with_callbacks
from ... import ode_calls
from .inputs import as_state
from .pieces import values_at
from .sensitivities import lsoda_model
from .stepper import EPSILON, Problem

_DEFAULT_TOLERANCE = 1.49012e-8


@polyfill(integrate.odeint)
def odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    ml: Any = None,
    mu: Any = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: Any = 0.0,
    hmax: Any = 0.0,
    *,
    tfirst: Any = False,
    **options: Any,
) -> Any:
    state, times, is_time_first = np.atleast_1d(as_state(y0)), np.asarray(t), pinned(tfirst)
    if on_device() or not isinstance(args, tuple) or state.ndim != 1 or times.ndim != 1:
        raise NotImplementedError
    if state.dtype.kind == "c" or times.dtype.kind not in "iuf":
        raise NotImplementedError

    def bound(function: Any) -> Any:
        def call(t: Any, y: Array) -> Array:
            found = np.asarray(function(t, y, *args) if is_time_first else function(y, t, *args))
            if found.dtype.kind == "c":
                raise NotImplementedError
            return found.astype(float, copy=False)

        return call

    is_full = pinned(full_output)
    found = with_callbacks(
        ode_calls.odeint,
        (np.empty((0, 0)), np.empty(0), 0, 0, _examples() if is_full else ()),
        compiled(bound(func), 0.0, state),
        state,
        times,
        None if Dfun is None else compiled(bound(Dfun), 0.0, state),
        is_full,
        col_deriv=col_deriv,
        ml=ml,
        mu=mu,
        rtol=rtol,
        atol=atol,
        tcrit=tcrit,
        h0=h0,
        hmax=hmax,
        **options,
    )
    y, grid, jacobians, outcome, statistics = found
    y = y.reshape(len(times), len(state))
    if derivative_order():
        times, rates = times.astype(float), bound(func)
        rtol, atol = [
            np.asarray(_DEFAULT_TOLERANCE if x is None else x, float) for x in (rtol, atol)
        ]
        rtol, longest = np.maximum(rtol, 100 * EPSILON), np.float64(hmax if hmax > 0 else np.inf)
        problem = Problem(rates, times[0], state, times[-1], rtol, atol, longest)
        model = without_effects(lsoda_model, problem, grid, detached(times), jacobians)
        y = with_derivatives(y, values_at(model, times) * (1.0 if outcome >= 0 else np.nan))
    if not is_full:
        return y
    details = dict(zip(ode_calls.STATISTICS, statistics))
    details["message"] = _message(outcome)
    return y, details


def _message(outcome: Any) -> Any:
    for code, text in ode_calls.MESSAGES:
        if code == outcome:
            return text
    return ""


def _examples() -> tuple[Any, ...]:
    """Of the items of `ode_calls.STATISTICS`."""
    reals, counts = np.empty(0), np.empty(0, np.int32)
    return (reals,) * 4 + (counts,) * 4 + (0,) * 3 + (counts,)
