"""Runs SciPy's own solvers of differential equations for a program, and makes SciPy's objects.

A cached program names these functions, so this module imports nothing of the compiler.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, sparse
from scipy.integrate import _bvp
from scipy.integrate._ivp import base, bdf, ivp, lsoda, radau, rk
from scipy.integrate._odepack_py import ODEintWarning as ODEintWarning
from scipy.integrate._odepack_py import _msgs
from scipy.optimize._numdiff import group_columns

OdeResult, BVPResult = ivp.OdeResult, _bvp.BVPResult
MULTISTEP = ("BDF", "LSODA")
STATISTICS = tuple("hu tcur tolsf tsw nst nfe nje nqu imxer lenrw leniw mused".split())
MESSAGES, BVP_MESSAGES = tuple(_msgs.items()), tuple(_bvp.TERMINATION_MESSAGES.items())


def solve_ivp(
    name: str,
    degree: int,
    rates: Any,
    span: Any,
    y0: Any,
    t_eval: Any,
    dense: bool,
    events: Any,
    **options: Any,
) -> tuple[Any, ...]:
    """The fields of a `Run`. An event is given as its function, its limit and its direction."""
    grid, solver = [span[0]], getattr(integrate, name)
    options = {key: _unpacked(value) for key, value in options.items()}

    def step(self: Any) -> Any:
        message = solver.step(self)
        if self.status != "failed":
            grid.append(self.t)
        return message

    logged, functions = type(name, (solver,), {"step": step}), [_event(*each) for each in events]
    found = integrate.solve_ivp(
        rates, span, y0, logged, t_eval, dense, functions or None, **options
    )
    times, states = found.t_events or [[]], [y for each in found.y_events or () for y in each]
    which, times = np.repeat(range(len(times)), [*map(len, times)]), np.concatenate(times)
    order = np.argsort(np.abs(times - span[0]), kind="stable")
    if found.status == 1:
        grid[-1] = times[order[-1]]
    pieces = [_piece(each) for each in found.sol.interpolants] if dense else []
    coefficients = np.zeros((len(pieces), degree + 1, len(y0)), y0.dtype)
    for padded, (_, _, rows) in zip(coefficients, pieces, strict=True):
        padded[: len(rows)] = rows
    return (
        *(found.status, found.nfev, int(found.njev), int(found.nlu)),
        np.array(found.t if t_eval is None else found.sol.ts if dense else grid, float),
        np.asarray(found.y, y0.dtype).T.reshape(-1, len(y0)),
        *(which[order], times[order], np.array(states, y0.dtype).reshape(-1, len(y0))[order]),
        *(np.array([piece[k] for piece in pieces], float) for k in (0, 1)),
        coefficients,
    )


def _unpacked(option: Any) -> Any:
    """A sparse matrix comes as a dict of its arrays, from a callback too."""
    if callable(option):
        return lambda t, y: _unpacked(option(t, y))
    if isinstance(option, dict):
        return sparse.csc_matrix((option["data"], option["indices"]), option["shape"])
    return option


def groups(pattern: Any) -> Any:
    """A number for each column, such that those with the same number share no row."""
    return group_columns(pattern).astype(np.int64)


def _event(function: Callable[..., Any], limit: int, direction: float) -> Callable[..., Any]:
    def event(t: float, y: Any) -> Any:
        return function(t, y)

    vars(event).update(terminal=limit, direction=direction)
    return event


def _piece(output: Any) -> tuple[float, float, Any]:
    """The origin, the width and the coefficients of the dense output of an implicit method."""
    if isinstance(output, base.ConstantDenseOutput):
        return output.t, 1.0, output.value[None]
    if isinstance(output, bdf.BdfDenseOutput):
        return output.t, output.denom[0], output.D
    if isinstance(output, lsoda.LsodaDenseOutput):
        return output.t, output.h, output.yh.T
    return output.t_old, output.h, np.vstack([output.y_old, output.Q.T])


def solution(name: str, ts: Any, origins: Any, widths: Any, coefficients: Any) -> Any:
    pieces = zip(ts[:-1], ts[1:], origins, widths, coefficients, strict=True)
    outputs = [_dense_output(name, *piece) for piece in pieces]
    return integrate.OdeSolution(ts, outputs, alt_segment=name in MULTISTEP)


def _dense_output(name: str, start: float, end: float, origin: float, h: float, rows: Any) -> Any:
    if not rows[1:].any():
        return base.ConstantDenseOutput(start, end, rows[0])
    if name in MULTISTEP:
        order = int(np.flatnonzero(rows.any(axis=1))[-1])
        if name == "BDF":
            return bdf.BdfDenseOutput(start, origin, h, order, rows[: order + 1])
        return lsoda.LsodaDenseOutput(start, origin, h, order, rows[: order + 1].T)
    if name == "DOP853":
        return rk.Dop853DenseOutput(origin, origin + h, rows[0], rows[1:])
    if name == "Radau":
        return radau.RadauDenseOutput(origin, origin + h, rows[0], rows[1:].T)
    return rk.RkDenseOutput(origin, origin + h, rows[0], rows[1:].T / h)


def odeint(rates: Any, y0: Any, t: Any, jacobian: Any, is_full: bool, options: Any) -> Any:
    """The states; the steps, as far as SciPy tells; its Jacobians; its outcome; its statistics."""
    y, found = integrate.odeint(rates, y0, t, (), jacobian, 0, 1, *options, tfirst=True)
    outcome = next(code for code, text in MESSAGES if text == found["message"])
    grid, jacobians = np.array([t[0], t[-1]], float), 0
    if outcome >= 0 and t[0] != t[-1]:
        has_run = t[1:] != t[0]  # The statistics of the other times are not set.
        counts, reached = np.r_[0, found["nst"][has_run]], np.r_[t[0], found["tcur"][has_run]]
        grid, jacobians = np.interp(np.arange(counts[-1] + 1), counts, reached), found["nje"][-1]
    return y, grid, int(jacobians), outcome, [found[key] for key in STATISTICS if is_full]


def solve_bvp(*args: Any, **options: Any) -> tuple[Any, ...]:
    found = integrate.solve_bvp(*args, **options)
    p = np.empty(0) if found.p is None else found.p
    return found.x, found.y, p, found.yp, found.rms_residuals, found.niter, found.status
