"""`solve_ivp`: checks the arguments, chooses the solver and the model, and makes the result."""

import warnings
from typing import Any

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
from ....intrinsics import in_any_layout, is_exact, on_device, pinned
from ... import ode_calls
from .events import Event, moving_times
from .inputs import as_state, checked_tolerances, real_number
from .pieces import ALTERNATING, Piecewise, powers
from .results import OdeResult, Solution, sampled
from .runge_kutta import DOP853, RK23, RK45
from .runs import FAILED, FINISHED, STOPPED, Request, Run, native_run, scipys_run
from .sensitivities import explicit_model, lsoda_model, stiff_model
from .stepper import Problem, direction_of

_EXPLICIT = (RK23, RK45, DOP853)


def _name_of(method: Any) -> str:
    for name, _ in ode_calls.DEGREES:
        if (method == name) if isinstance(method, str) else (method is getattr(integrate, name)):
            return name
    raise NotImplementedError


def _explicit_method(name: str) -> Any:
    for method in _EXPLICIT:
        if method.name == name:
            return method
    return None


def _own_options(name: str, options: dict[str, Any], args: tuple[Any, ...]) -> dict[str, Any]:
    """Those that only this method has. SciPy warns of the rest."""
    own: Any = ("jac", "min_step", "lband", "uband") if name == "LSODA" else ("jac", "jac_sparsity")
    own = () if _explicit_method(name) else own
    if others := [f"`{key}`" for key in options if key not in own]:
        warnings.warn(
            f"The following arguments have no effect for a chosen solver: {', '.join(others)}.",
            stacklevel=2,
        )
    found = {key: value for key, value in options.items() if key in own and value is not None}
    if callable(jac := found.get("jac")):
        found["jac"] = lambda t, y: jac(t, y, *args)
    return found


def _checked_times(t_eval: Any, start: Any, end: Any) -> Array:
    times = np.asarray(t_eval)
    if times.ndim != 1:
        raise ValueError("`t_eval` must be 1-dimensional.")
    if times.dtype.kind not in "if":
        raise NotImplementedError
    if np.any(times < min(start, end)) or np.any(times > max(start, end)):
        raise ValueError("Values in `t_eval` are not within `t_span`.")
    if start != end and np.any(direction_of(start, end) * np.diff(times) <= 0):
        raise ValueError("Values in `t_eval` are not properly sorted.")
    return times


@polyfill(integrate.solve_ivp)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: Any = False,
    events: Any = None,
    vectorized: Any = False,
    args: Any = None,
    *,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    max_step: Any = np.inf,
    first_step: Any = None,
    **options: Any,
) -> OdeResult:
    name, is_dense, is_vectorized = _name_of(method), pinned(dense_output), pinned(vectorized)
    if on_device() or (is_exact() and is_dense):
        raise NotImplementedError
    if args is not None and not isinstance(args, (tuple, list)) and np.ndim(args) == 0:
        raise NotImplementedError  # SciPy explains its error.
    start, end = t_span
    start, end, args = float(start), float(end), () if args is None else tuple(args)
    t_eval = None if t_eval is None else _checked_times(t_eval, start, end)
    options, state = _own_options(name, options, args), as_state(y0)
    if state.ndim != 1:
        raise ValueError("`y0` must be 1-dimensional.")
    if state.dtype.kind == "c" and name in ("Radau", "LSODA"):
        raise NotImplementedError
    if not np.isfinite(state).all():
        raise ValueError("All components of the initial state `y0` must be finite.")
    if max_step <= 0:
        raise ValueError("`max_step` must be positive.")
    rtol, atol = checked_tolerances(rtol, atol, len(state))
    if first_step is not None and first_step <= 0:
        raise ValueError("`first_step` must be positive.")
    if first_step is not None and first_step > abs(end - start):
        raise ValueError("`first_step` exceeds bounds.")

    def rates(t: Any, y: Array) -> Array:
        if is_vectorized:
            return np.asarray(fun(t, y[:, None], *args), state.dtype).ravel()
        return np.asarray(fun(t, y, *args), state.dtype)

    problem = Problem(rates, start, state, end, rtol, atol, real_number(max_step), first_step)
    functions = () if events is None else (events,) if callable(events) else tuple(events)
    watched = tuple([Event(each, args) for each in functions])
    request = Request(y0, t_eval, is_dense, watched, derivative_order() > 0)
    original = Problem(rates, start, state.copy(), *problem[3:])  # `fun` may write its argument.
    if _explicit_method(name) and not is_exact():
        run = held_constant(native_run, _explicit_method(name), problem, request)
    else:
        run = scipys_run(name, problem, request, **options)
    return _result(name, original, request, run, events is not None)


def _model(name: str, problem: Problem, request: Request, run: Run) -> Piecewise:
    wanted = None
    if request.t_eval is not None and not request.is_dense:
        wanted = np.concatenate([detached(request.t_eval[: len(run.states)]), run.event_times])
    if name == "LSODA":
        return lsoda_model(problem, run.grid, wanted, run.njev)
    if _explicit_method(name):
        return explicit_model(problem, run.grid, wanted, _explicit_method(name))
    return stiff_model(problem, run.grid, wanted)


def _result(name: str, problem: Problem, request: Request, run: Run, has_events: bool) -> OdeResult:
    """The times of the steps are held still, except for the first and the last."""
    grid, event_times, model = run.grid, run.event_times, None
    if derivative_order():
        model = without_effects(_model, name, problem, request, run)
        last = np.float64(problem.end) if run.status == FINISHED else grid[-1]
        if request.events:
            moving = without_effects(moving_times, request.events, run.which, event_times, model)
            event_times = with_derivatives(event_times, moving)
            last = event_times[-1] if run.status == STOPPED else last
        moving = grid.copy()
        moving[-1], moving[0] = last, problem.start
        grid = with_derivatives(grid, moving)
    t = grid if request.t_eval is None else request.t_eval[: len(run.states)]
    y = sampled(run.states, model, t).T
    t_events = y_events = solution = None
    if has_events:
        states = sampled(run.event_states, model, event_times)
        chosen = [run.which == k for k, _ in enumerate(request.events)]
        t_events = [event_times[each] for each in chosen]
        y_events = [states[each] if each.any() else np.empty(0) for each in chosen]
    if request.is_dense:
        direction = direction_of(problem.start, problem.end)
        pieces = Piecewise(_basis_of(name), direction, run.grid[1:], *run[-3:])
        solution = Solution(name, grid.copy(), pieces, model)
    return OdeResult(
        _t=t.copy(),
        _y=y if request.t_eval is None else in_any_layout(y.copy()),
        sol=solution,
        t_events=t_events,
        y_events=y_events,
        nfev=run.nfev,
        njev=run.njev,
        nlu=run.nlu,
        status=run.status,
        message=_message(name, run.status),
        success=run.status != FAILED,
    )


def _basis_of(name: str) -> Any:
    if name == "BDF":
        return tuple([(k / (k + 1), 1 / (k + 1)) for k in (0, 1, 2, 3, 4)])
    return ALTERNATING if name == "DOP853" else powers(dict(ode_calls.DEGREES)[name])


def _message(name: str, status: Any) -> str:
    if status == FINISHED:
        return "The solver successfully reached the end of the integration interval."
    if status == STOPPED:
        return "A termination event occurred."
    if name == "LSODA":
        return "Unexpected istate in LSODA."
    return "Required step size is less than spacing between numbers."
