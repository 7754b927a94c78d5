"""`odeint`: LSODA at the given times, with a model for the derivatives."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

from tostatic.transpiler.registry import polyfill
from ....arguments import Array
from ....differentiation import (
    derivative_order,
    detached,
    held_constant,
    with_derivatives,
    without_effects,
)
from ....intrinsics import assume, counted, is_exact, on_device, pinned, surely
from ....subprograms import compiled, with_callbacks
from ... import ode_calls
from .inputs import as_state, message_for, sized_rates
from .lsoda import EXCESS_WORK, ILLEGAL, LSODA, SUCCESS
from .pieces import values_at
from .sensitivities import lsoda_model
from .stepper import EPSILON, Problem

_DEFAULT_TOLERANCE, _DEFAULT_STEPS, _NOTHING_DONE = 1.49012e-8, 500, 1


class _Run(NamedTuple):
    states: Array
    grid: Array
    jacobians: Any
    outcome: Any
    statistics: tuple[Any, ...]  # Those of `ode_calls.STATISTICS`, if they are asked for.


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
    hmin: Any = 0.0,
    ixpr: Any = 0,
    mxstep: Any = 0,
    mxhnil: Any = 0,
    mxordn: Any = 12,
    mxords: Any = 5,
    printmessg: Any = 0,
    tfirst: Any = False,
) -> Any:
    state, times, is_time_first = np.atleast_1d(as_state(y0)), np.asarray(t), pinned(tfirst)
    if on_device() or not isinstance(args, tuple) or state.ndim != 1 or times.ndim != 1:
        raise NotImplementedError
    if state.dtype.kind == "c" or times.dtype.kind not in "if":
        raise NotImplementedError
    if not (np.all(np.diff(times) >= 0) or np.all(np.diff(times) <= 0)):
        raise ValueError(
            "The values in t must be monotonically increasing or monotonically decreasing; "
            "repeated values are allowed."
        )
    assume(len(times) > 0, "there are no times")

    def call(function: Any, t: Any, y: Array) -> Array:
        found = np.asarray(function(t, y, *args) if is_time_first else function(y, t, *args))
        if found.dtype.kind == "c":
            raise NotImplementedError
        return found.astype(float, copy=False)

    def jacobian(t: Any, y: Array) -> Array:
        return call(Dfun, t, y).T if pinned(col_deriv) else call(Dfun, t, y)

    times, is_full = times.astype(float, copy=False), pinned(full_output)
    rtol, atol = _tolerance(rtol, len(state)), _tolerance(atol, len(state))
    rates, longest = sized_rates(lambda t, y: call(func, t, y)), hmax if hmax > 0 else np.inf
    problem = Problem(rates, times[0], state, times[-1], rtol, atol, np.float64(longest))
    jac = None if Dfun is None else jacobian
    is_usual = h0 == 0 and hmin == 0 and mxordn == 12 and mxords == 5 and not (ixpr or printmessg)
    is_usual = is_usual and ml is None and mu is None and tcrit is None
    if surely(is_usual and hmax >= 0 and mxstep >= 0) and not is_exact():
        run = held_constant(_native_run, problem, times, jac, mxstep, is_full, derivative_order())
    else:
        steps = h0, hmax, hmin, ixpr, mxstep, mxhnil, mxordn, mxords, printmessg
        run = _scipys_run(problem, times, jac, is_full, (ml, mu, rtol, atol, tcrit, *steps))
    y = run.states
    if derivative_order():
        problem = problem._replace(rtol=np.maximum(problem.rtol, 100 * EPSILON))
        model = without_effects(lsoda_model, problem, run.grid, detached(times), run.jacobians)
        y = with_derivatives(y, values_at(model, times) * (1.0 if run.outcome >= 0 else np.nan))
    if not is_full:
        return y
    details = dict(zip(ode_calls.STATISTICS, run.statistics))
    details["message"] = message_for(run.outcome, ode_calls.MESSAGES)
    return y, details


def _tolerance(given: Any, n: int) -> Any:
    if np.ndim(given if given is not None else 0) == 0:
        return np.float64(_DEFAULT_TOLERANCE if given is None else given)
    assume(np.shape(given) == (n,), "a tolerance has the wrong shape")
    return np.asarray(given, float)


def _native_run(
    problem: Problem, times: Array, jac: Any, mxstep: Any, is_full: bool, is_modelled: Any
) -> _Run:
    """The rows after a failure are zeros, where SciPy leaves them unset."""
    n, first, grid = len(problem.state), int(np.sum(times == times[0])), [times[0]]
    states, outcome, jacobians = np.zeros((len(times), n)), _NOTHING_DONE, 0
    reals, counts = np.zeros((4, len(times) - 1)), np.zeros((5, len(times) - 1), np.int32)
    states[:first] = problem.state
    if first < len(times):
        stepper = LSODA(problem._replace(end=times[first]), jac, stops=False)
        is_legal = np.all(problem.rtol >= 0) and np.all(problem.atol >= 0)
        outcome = SUCCESS if is_legal else ILLEGAL
        for k in counted(first, len(times)):
            most = stepper.steps + (mxstep if mxstep else _DEFAULT_STEPS)
            while outcome == SUCCESS and (stepper.t - times[k]) * stepper.direction < 0:
                if stepper.steps == most:
                    outcome = EXCESS_WORK
                elif not stepper.step():
                    outcome = stepper.outcome
                elif is_modelled:
                    grid.append(stepper.t)
            states[k] = stepper.value_at(times[k]) if outcome == SUCCESS else stepper.y
            if is_full:
                h, order, family = stepper.used
                reals[:, k - 1] = h, stepper.t, 0, stepper.switched_at
                counts[:, k - 1] = stepper.steps, stepper.nfev, stepper.njev, order, family + 1
            if outcome != SUCCESS:
                advice = "Run with full_output = 1 to get quantitative information."
                text = f"{message_for(outcome, ode_calls.MESSAGES)} {advice}"
                warnings.warn(text, ode_calls.ODEintWarning, stacklevel=2)
                break
        jacobians = stepper.njev
    sizes = (-1, max(20 + 13 * n, 22 + 6 * n + n * n) + 3 * n, 20 + n)
    sizes = (0, 0, 0) if outcome == _NOTHING_DONE else sizes
    rows = [reals[k].copy() for k in (0, 1, 2, 3)] + [counts[k].copy() for k in (0, 1, 2, 3, 4)]
    statistics = (*rows[:-1], *sizes, rows[-1]) if is_full else ()
    return _Run(states, np.array(grid), jacobians, outcome, statistics)


def _scipys_run(problem: Problem, times: Array, jac: Any, is_full: bool, options: Any) -> _Run:
    reals, counts, state = np.empty(0), np.empty(0, np.int32), problem.state
    statistics = (reals,) * 4 + (counts,) * 4 + (0,) * 3 + (counts,) if is_full else ()
    states, *others = with_callbacks(
        ode_calls.odeint,
        (np.empty((0, 0)), reals, 0, 0, statistics),
        compiled(problem.rates, 0.0, state),
        state,
        times,
        None if jac is None else compiled(jac, 0.0, state),
        is_full,
        options,
    )
    return _Run(states.reshape(len(times), len(state)), *others)
