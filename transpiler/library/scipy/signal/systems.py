"""Linear time-invariant systems: transfer functions and state spaces, and their simulation.

A system is a tuple of its parts, or one of the objects of `system_classes.py`.
"""

import warnings
from typing import Any

import numpy as np
from scipy import interpolate, linalg, signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, items, require_same_shape
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import assume, counted, guarded, known, require_equal
from .responses import freqs

NEGLIGIBLE = 1e-14  # SciPy warns of so small a leading coefficient, and drops it.
_BLENDS = ("euler", "forward_diff", "bilinear", "tustin", "backward_diff"), (0, 0, 0.5, 0.5, 1)


def _real(a: Any) -> Array:
    a = np.asarray(a)
    if a.dtype.char not in "lqd":
        raise NotImplementedError
    return a.astype(np.float64, copy=False)


def normalised(num: Any, den: Any) -> tuple[Array, Array]:
    """Unlike SciPy's, the numerator keeps its leading zeros, and so the derivatives by them."""
    num, den = np.atleast_1d(_real(num)), np.atleast_1d(_real(den))
    num = num[0] if num.ndim == 2 and known(len(num)) == 1 else num
    if num.ndim != 1 or den.ndim != 1:
        raise NotImplementedError
    assume(den[0] != 0, "a denominator starts with a zero")
    if np.abs(num[0] / den[0]) <= NEGLIGIBLE:
        warnings.warn("Badly conditioned filter coefficients", signal.BadCoefficients, stacklevel=2)
    return num / den[0], den / den[0]


def _companion(num: Array, den: Array) -> tuple[Array, ...]:
    """The controller canonical form."""
    order = len(den) - 1
    assume((order > 0) & (len(num) <= len(den)), "a transfer function is improper or static")
    top, a = np.zeros(len(den)), np.eye(order, k=-1)
    top[len(den) - len(num) :], a[0] = num, -den[1:]
    return a, np.eye(order, 1), (top[1:] - top[0] * den[1:])[None], top[None, :1]


@decomposition(signal.tf2ss)
def tf2ss(num: Any, den: Any) -> Any:
    return _companion(*normalised(num, den))


def matrices(*parts: Any) -> tuple[Array, ...]:
    a, b, c, d = [np.atleast_2d(each) for each in parts]
    if any(each.ndim != 2 or each.dtype.char not in "lqd" for each in (a, b, c, d)):
        raise NotImplementedError
    sizes = (a.shape[1], len(b), c.shape[1], len(d), d.shape[1])
    require_same_shape(sizes, (len(a), len(a), len(a), len(c), b.shape[1]), "a state space")
    return a, b, c, d


def _characteristic(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """`c @ adj(z - a) @ b` and `det(z - a)` as polynomials, by Faddeev and LeVerrier."""
    num, den, adjugate = np.zeros((len(c), len(a) + 1)), np.ones(len(a) + 1), np.eye(len(a))
    for k in counted(1, len(a) + 1):
        num[:, k], product = c @ (adjugate @ b), a @ adjugate
        den[k] = -np.trace(product) / k
        adjugate = product + den[k] * np.eye(len(a))
    return num, den


@decomposition(signal.ss2tf)
def ss2tf(A: Any, B: Any, C: Any, D: Any, input: Any = 0) -> Any:
    a, b, c, d = [_real(each) for each in matrices(A, B, C, D)]
    assume(d.size * len(a) > 0, "a state space is empty")
    if input >= d.shape[1]:
        raise ValueError("System does not have the input specified.")
    results = Result(a.dtype, (len(c), len(a) + 1)), Result(a.dtype, (len(a) + 1,))
    found = declared_call(results, signal.ss2tf, *detached((a, b, c, d)), input)
    if not derivative_order():
        return found
    num, den = _characteristic(a, b[:, input], c)
    return with_derivatives(found, (num + d[:, input, None] * den, den))


def _parts(system: Any) -> tuple[Array, ...]:
    """Two polynomials or four matrices."""
    if isinstance(system, signal.lti):
        system = system._parts
    if not isinstance(system, (tuple, list)) or len(items(system)) not in (2, 4):
        raise NotImplementedError
    return normalised(*system) if len(system) == 2 else matrices(*system)


def _sampled(system: Any) -> tuple[Any, ...]:
    """A discrete system as a tuple, whose last item is the time step."""
    if isinstance(system, signal.dlti):
        return (*system._parts, system.dt)
    if not isinstance(system, (tuple, list)):
        raise NotImplementedError
    return items(system)


def _state_space(system: Any) -> tuple[Array, ...]:
    parts = _parts(system)
    return _companion(*parts) if len(parts) == 2 else parts


def _held(a: Array, b: Array, dt: Any, order: int) -> list[Array]:
    """What one step does to the state, to a constant input and, at order 1, to a unit ramp."""
    n, m = b.shape
    blocks = np.zeros((n + (order + 1) * m,) * 2)
    blocks[:n, :n], blocks[:n, n : n + m] = a * dt, b * dt
    if order:
        blocks[n : n + m, n + m :] = np.eye(m)
    found = linalg.expm(blocks).reshape(blocks.shape)
    return [found[:n, :n], found[:n, n : n + m], found[:n, n + m :]]


@decomposition(signal.cont2discrete)
def cont2discrete(system: Any, dt: Any, method: Any = "zoh", alpha: Any = None) -> Any:
    if not isinstance(system, (tuple, list)):
        raise NotImplementedError
    if len(system) == 4 and any(
        not isinstance(p, np.ndarray) or p.ndim != 2 or p.dtype != float for p in system[:2]
    ):
        raise NotImplementedError
    a, b, c, d = _state_space(system)
    if method == "zoh":
        found = *_held(a, b, dt, 0)[:2], *(system[2:] if len(system) == 4 else (c, d))
    elif method == "foh":
        step, constant, ramp = _held(a, b, dt, 1)
        found = (
            step,
            constant - ramp + step @ ramp,
            system[2] if len(system) == 4 else c,
            d + c @ ramp,
        )
    elif method in _BLENDS[0] or (method == "gbt" and alpha is not None):
        share = alpha if method == "gbt" else _BLENDS[1][_BLENDS[0].index(method)]
        if share < 0 or share > 1:
            raise ValueError("Alpha parameter must be within the interval [0,1]")
        inverse = np.linalg.inv(np.eye(len(a)) - share * dt * a)
        drive = inverse @ b * dt
        found = (
            inverse @ (np.eye(len(a)) + (1 - share) * dt * a),
            drive,
            c @ inverse,
            d + share * c @ drive,
        )
    else:
        raise NotImplementedError
    return (*(found if len(system) == 4 else ss2tf(*found)), dt)


def _states(a: Array, start: Any, drive: Array) -> Array:
    """`x[k + 1] = a @ x[k] + drive[k]`."""
    found = np.empty((len(drive) + 1, len(a)))
    found[0] = 0.0 if start is None else _real(start)
    for k in counted(0, len(drive)):
        found[k + 1] = a @ found[k] + drive[k]
    return found


def _inputs(u: Any, count: int) -> Array:
    u = _real(u)
    if u.ndim not in (1, 2):
        raise NotImplementedError
    u = u[:, None] if u.ndim == 1 else u
    require_equal(u.shape[1], count, "the inputs of a system")
    return u


@decomposition(signal.dlsim)
def dlsim(system: Any, u: Any, t: Any = None, x0: Any = None) -> Any:
    system = _sampled(system)
    a, b, c, d = _state_space(system[:-1])
    u = _inputs(u, b.shape[1])
    if t is not None:
        times = np.linspace(0.0, t[-1], int(np.floor(t[-1] / system[-1])) + 1)
        u = interpolate.make_interp_spline(t, u, 1)(times)
    else:
        times = np.linspace(0.0, (len(u) - 1) * system[-1], len(u))
    assume(len(u) > 0, "a system has no input")
    states = _states(a, x0, u[:-1] @ b.T)
    found = times, states @ c.T + u @ d.T
    return (*found, states) if len(system) == 5 else found


@decomposition(signal.dstep, is_step=True)
@decomposition(signal.dimpulse, is_step=False)
def discrete_response(system: Any, x0: Any = None, *, n: Any = None, is_step: bool) -> Any:
    system = _sampled(system)
    if known(_state_space(system[:-1])[1].shape[1]) != 1:
        raise NotImplementedError
    count = 100 if n is None else n
    times = np.linspace(0, count * system[-1], count, endpoint=False)
    found = dlsim(system, np.where(is_step | (np.arange(count) == 0), 1.0, 0.0), times, x0)
    return found[0], (found[1],)


def _squeezed(a: Array) -> Array:
    return a[:, 0] if guarded(a.shape[1] == 1) else a


@decomposition(signal.lsim)
def lsim(system: Any, U: Any, T: Any, X0: Any = None, interp: Any = True) -> Any:
    (a, b, c, d), times = _state_space(system), np.asarray(T)
    if times.ndim != 1 or a.dtype != float:
        raise NotImplementedError  # SciPy keeps the states in the dtype of that matrix.
    assume(len(times) > 1, "a system is simulated for a single time")
    dt = times[1] - times[0]
    if not times[0] >= 0 or not np.allclose(np.diff(times), dt):
        raise ValueError("Time steps must be equally spaced, from a nonnegative time on.")
    if U is None or np.ndim(U) == 0:
        assume(U is None or U == 0, "the input of a system is one number")
        U = np.zeros((len(times), b.shape[1]))
    u = _inputs(U, b.shape[1])
    require_equal(len(u), len(times), "the inputs and their times")
    step, constant, ramp = _held(a, b, dt, 1 if interp else 0)
    drive = u[:-1] @ constant.T + (u[1:] - u[:-1]) @ ramp.T if interp else u[:-1] @ constant.T
    states = _states(
        step, None if X0 is None else linalg.expm(a * times[0]) @ np.atleast_1d(_real(X0)), drive
    )
    return times, _squeezed(states @ c.T + u @ d.T), _squeezed(states)


@decomposition(signal.step)
def step(system: Any, X0: Any = None, T: Any = None) -> Any:
    if T is None:
        raise NotImplementedError  # SciPy chooses the times.
    return lsim(system, np.ones(len(T)), T, X0, False)[:2]


@decomposition(signal.impulse)
def impulse(system: Any, X0: Any = None, T: Any = None) -> Any:
    if T is None or X0 is not None:
        raise NotImplementedError
    parts = _state_space(system)
    assume(parts[1].shape[1] == 1, "a system with several inputs is given an impulse")
    return lsim(parts, None, T, parts[1][:, 0], False)[:2]


@decomposition(signal.freqresp)
def freqresp(system: Any, w: Any = None) -> Any:
    parts = _parts(system)
    if len(parts) == 4:
        assume(parts[3].size == 1, "a frequency response is asked of several inputs or outputs")
        num, den = ss2tf(*parts)
        parts = num[0], den
    return freqs(parts[0], parts[1], w)


@decomposition(signal.bode)
def bode(system: Any, w: Any = None) -> Any:
    w, response = freqresp(system, w)
    return w, 20.0 * np.log10(np.abs(response)), np.unwrap(np.angle(response)) * 180.0 / np.pi
