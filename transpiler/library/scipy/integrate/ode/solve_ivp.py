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
from ....intrinsics import in_any_layout, is_exact, on_device, pinned, surely
from .bdf import BDF
from .events import Event, moving_times
from .inputs import as_state, checked_tolerances, real_number, sized_rates
from .lsoda import LSODA
from .pieces import Piecewise
from .radau import Radau
from .results import OdeResult, Solution, sampled
from .runge_kutta import DOP853, RK23, RK45, RungeKutta
from .runs import FAILED, FINISHED, STOPPED, Request, Run, native_run, scipys_run
from .sensitivities import explicit_model, lsoda_model, stiff_model
from .stepper import Problem, direction_of

_METHODS = (RK23, RK45, DOP853, Radau, BDF, LSODA)
_LARGEST = 256  # Of a system for our Radau and BDF. Beyond it, LAPACK wins if it is dense.


def _method_for(given: Any) -> Any:
    """It is given by its name or as SciPy's class."""
    chosen = getattr(integrate, given, None) if isinstance(given, str) else given
    for method in _METHODS:
        if chosen is getattr(integrate, method.name):
            return method
    raise NotImplementedError


def _is_native(method: Any, problem: Problem, options: dict[str, Any]) -> bool:
    """Whether our stepper does all that SciPy's would."""
    if is_exact() or issubclass(method, RungeKutta):
        return not is_exact()
    if method is LSODA:
        return len(options) == callable(options.get("jac"))  # It has no other option.
    return np.ndim(problem.rtol) == 0 and surely(len(problem.state) <= _LARGEST)


def _own_options(method: Any, options: dict[str, Any], args: tuple[Any, ...]) -> dict[str, Any]:
    """Those that only this method has. SciPy warns of the rest."""
    own: Any = ("jac", "min_step", "lband", "uband") if method is LSODA else ("jac", "jac_sparsity")
    own = () if issubclass(method, RungeKutta) else own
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
    method, is_dense, is_vectorized = _method_for(method), pinned(dense_output), pinned(vectorized)
    if on_device() or (is_exact() and is_dense):
        raise NotImplementedError
    if args is not None and not isinstance(args, (tuple, list)) and np.ndim(args) == 0:
        raise NotImplementedError  # SciPy explains its error.
    start, end = t_span
    start, end, args = float(start), float(end), () if args is None else tuple(args)
    t_eval = None if t_eval is None else _checked_times(t_eval, start, end)
    options, state = _own_options(method, options, args), as_state(y0)
    if state.ndim != 1:
        raise ValueError("`y0` must be 1-dimensional.")
    if state.dtype.kind == "c" and method.name in ("Radau", "LSODA"):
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

    checked = sized_rates(rates) if method is LSODA else rates
    problem = Problem(checked, start, state, end, rtol, atol, real_number(max_step), first_step)
    functions = () if events is None else (events,) if callable(events) else tuple(events)
    watched = tuple([Event(each, args) for each in functions])
    request = Request(y0, t_eval, is_dense, watched, derivative_order() > 0)
    original = problem._replace(state=state.copy())  # `fun` may write its argument.
    if _is_native(method, problem, options):
        run = held_constant(native_run, method, problem, request, options)
    else:
        run = scipys_run(method, problem, request, options)
    return _result(method, original, request, run, events is not None)


def _model(method: Any, problem: Problem, request: Request, run: Run) -> Piecewise:
    wanted = None
    if request.t_eval is not None and not request.is_dense:
        wanted = np.concatenate([detached(request.t_eval[: len(run.states)]), run.event_times])
    if method is LSODA:
        return lsoda_model(problem, run.grid, wanted, run.njev)
    if issubclass(method, RungeKutta):
        return explicit_model(problem, run.grid, wanted, method)
    return stiff_model(problem, run.grid, wanted)


def _result(
    method: Any, problem: Problem, request: Request, run: Run, has_events: bool
) -> OdeResult:
    """The times of the steps are held still, except for the first and the last."""
    grid, event_times, model = run.grid, run.event_times, None
    if derivative_order():
        model = without_effects(_model, method, problem, request, run)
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
    if request.t_eval is not None:  # SciPy joins the values of each step, in DOP853 transposed.
        y = in_any_layout(y.copy()) if method is DOP853 else y.copy()
    t_events = y_events = solution = None
    if has_events:
        states = sampled(run.event_states, model, event_times)
        chosen = [run.which == k for k, _ in enumerate(request.events)]
        t_events = [event_times[each] for each in chosen]
        y_events = [states[each] if each.any() else np.empty(0) for each in chosen]
    if request.is_dense:
        direction = direction_of(problem.start, problem.end)
        pieces = Piecewise(method.basis, direction, run.grid[1:], *run[-3:])
        solution = Solution(method.name, grid.copy(), pieces, model)
    return OdeResult(
        _t=t.copy(),
        _y=y,
        sol=solution,
        t_events=t_events,
        y_events=y_events,
        nfev=run.nfev,
        njev=np.int32(run.njev) if method is LSODA else run.njev,
        nlu=np.int32(run.nlu) if method is LSODA else run.nlu,
        status=run.status,
        message=_message(method, run.status),
        success=run.status != FAILED,
    )


def _message(method: Any, status: Any) -> str:
    if status == FINISHED:
        return "The solver successfully reached the end of the integration interval."
    if status == STOPPED:
        return "A termination event occurred."
    if method is LSODA:
        return "Unexpected istate in LSODA."
    return "Required step size is less than spacing between numbers."
