"""One run of a solver, by our own stepper or by SciPy's, and what it leaves behind."""

from typing import Any, NamedTuple

import numpy as np

from ....arguments import Array
from ....intrinsics import counted
from ....subprograms import compiled, with_callbacks
from ... import ode_calls
from .events import Event, Watcher
from .pieces import Piece, value_at
from .stepper import Problem, Stepper

FAILED, FINISHED, STOPPED, _RUNNING = -1, 0, 1, 2


class Request(NamedTuple):
    """What is asked of a run, apart from its problem."""

    y0: Any  # As it was given, which is how the events first see it.
    t_eval: Any
    is_dense: bool
    events: tuple[Event, ...]
    is_modelled: bool


class Run(NamedTuple):
    """Arrays with a row for each item. What was not requested is empty."""

    status: Any
    nfev: Any
    njev: Any
    nlu: Any
    grid: Array  # The start, and the end of each step.
    states: Array  # At the times of `t_eval` that were reached, or else on the grid.
    which: Array  # For each occurrence of an event,
    event_times: Array
    event_states: Array
    origins: Array  # and for each piece of the dense output.
    widths: Array
    coefficients: Array


def _stacked(rows: list[Any], *shape: int, dtype: Any = float) -> Array:
    found = np.empty((len(rows), *shape), dtype)
    for k in counted(0, len(rows)):
        found[k] = rows[k]
    return found


def native_run(method: type[Stepper], problem: Problem, request: Request, options: Any) -> Run:
    stepper, (y0, t_eval, is_dense, events, is_modelled) = method(problem, **options), request
    n, dtype, status = len(stepper.y), stepper.y.dtype, _RUNNING
    watcher = Watcher(events, problem, y0) if events else None
    grid, states = [stepper.t], [stepper.y]
    pieces: list[Piece] = []
    samples, count = np.empty((0 if t_eval is None else len(t_eval), n), dtype), 0

    def is_due(t: Any) -> Any:
        if t_eval is None or count == len(t_eval) or problem.start == problem.end:
            return False
        return stepper.direction * (t_eval[count] - t) <= 0

    while status == _RUNNING:
        if stepper.t != stepper.end and not stepper.step():
            status = FAILED
            break
        t, y = stepper.t, stepper.y
        status = FINISHED if t == stepper.end else _RUNNING
        has_event, is_new = watcher is not None and watcher.look(t, y), True
        if is_dense or has_event or is_due(t):
            piece = stepper.piece()
            if watcher is not None and has_event and watcher.locate(stepper, piece):
                status, t, y = STOPPED, watcher.times[-1], watcher.states[-1]
                is_new = not (is_dense and len(grid) > 1 and t == grid[-1])
            while t_eval is not None and is_due(t):
                samples[count] = value_at(method.basis, piece, t_eval[count])
                count += 1
            if is_dense and is_new:
                pieces.append(piece)
        if is_new and (t_eval is None or is_dense or is_modelled):
            grid.append(t)
        if is_new and t_eval is None:
            states.append(y)
    return Run(
        status,
        stepper.nfev,
        stepper.njev,
        stepper.nlu,
        _stacked(grid),
        _stacked(states, n, dtype=dtype) if t_eval is None else samples[:count],
        _stacked(watcher.which if watcher else [], dtype=np.int64),
        _stacked(watcher.times if watcher else []),
        _stacked(watcher.states if watcher else [], n, dtype=dtype),
        _stacked([piece.origin for piece in pieces]),
        _stacked([piece.width for piece in pieces]),
        _stacked([piece.coefficients for piece in pieces], len(method.basis) + 1, n, dtype=dtype),
    )


def _packed(matrix: Any) -> Any:
    """A sparse matrix as a dict of its arrays, which a host call can take."""
    if not hasattr(matrix, "tocoo"):
        return matrix
    entries = matrix.tocoo()
    return {"data": entries.data, "indices": (entries.row, entries.col), "shape": entries.shape}


def _for_scipy(option: Any, t: Any, y: Array) -> Any:
    return (
        compiled(lambda t, y: _packed(option(t, y)), t, y) if callable(option) else _packed(option)
    )


def scipys_run(method: type[Stepper], problem: Problem, request: Request, options: Any) -> Run:
    state, t = problem.state, np.float64(problem.start)
    options = {key: _for_scipy(value, t, state) for key, value in options.items()}
    events = [(compiled(each, t, state), each.limit, each.direction) for each in request.events]
    times, rows, count = np.empty(0), np.empty((0, 0), state.dtype), 0
    like = count, count, count, count, times, rows, np.empty(0, int), times, rows, times, times
    found = with_callbacks(
        ode_calls.solve_ivp,
        (*like, rows[None]),
        method.name,
        len(method.basis),
        compiled(problem.rates, t, state),
        (problem.start, problem.end),
        state,
        request.t_eval,
        request.is_dense,
        events,
        rtol=problem.rtol,
        atol=problem.atol,
        max_step=problem.max_step,
        first_step=problem.first_step,
        **options,
    )
    run, n = Run(*found), len(state)
    return Run(
        *run[:5],
        run.states.reshape(len(run.states), n),
        run.which,
        run.event_times,
        run.event_states.reshape(len(run.event_states), n),
        run.origins,
        run.widths,
        run.coefficients.reshape(len(run.coefficients), len(method.basis) + 1, n),
    )
