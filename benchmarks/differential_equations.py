"""`solve_ivp` and `odeint`, compiled and with their gradients, against plain SciPy."""

import functools

import numpy as np
from scipy.integrate import odeint, solve_ivp

import tostatic
from harness import Contest, compiled
from measure import best_seconds

TOLERANCES = {"rtol": 1e-10, "atol": 1e-12}
CELLS = 50


def lotka_volterra(t, y, k):
    return [k[0] * y[0] - k[1] * y[0] * y[1], y[0] * y[1] - k[2] * y[1]]


def robertson(t, y, k):
    slow, fast, back = 0.04 * k[0] * y[0], 3e7 * k[1] * y[1] * y[1], 1e4 * k[2] * y[1] * y[2]
    return [back - slow, slow - back - fast, fast]


def brusselator(t, y, k):
    u, v = y[:CELLS], y[CELLS:]
    made = u * u * v - 3 * k[1] * u
    du, dv = np.diff(u, 2, prepend=1, append=1), np.diff(v, 2, prepend=3, append=3)
    return np.concatenate([1 - k[2] * u + made + 50 * k[0] * du, 50 * k[0] * dv - made])


WAVE = np.r_[1 + np.sin(np.linspace(0, 2 * np.pi, CELLS)), np.full(CELLS, 3.0)]
SYSTEMS = {  # The rates, the initial state and the times.
    "Lotka-Volterra": (lotka_volterra, np.array([1.0, 0.5]), np.linspace(0, 20, 50)),
    "Robertson": (robertson, np.array([1.0, 0, 0]), np.r_[0, np.geomspace(1e-3, 1e4, 30)]),
    "Brusselator": (brusselator, WAVE, np.linspace(0, 5, 20)),
}
PROBLEMS = [f"Lotka-Volterra, {method}" for method in ("RK45", "DOP853", "odeint")]
PROBLEMS += [f"Robertson, {method}" for method in ("Radau", "BDF", "odeint")]
PROBLEMS += [f"Brusselator, {method}" for method in ("RK45", "BDF", "odeint")]


def solution(method, rates, start, times, k):
    if method == "odeint":
        return odeint(rates, start, times, (k,), tfirst=True, mxstep=5000, **TOLERANCES)
    return solve_ivp(rates, (0, times[-1]), start, method, times, args=(k,), **TOLERANCES).y


def problem(item, size):
    system, method = item.split(", ")
    solve, args = functools.partial(solution, method, *SYSTEMS[system]), [np.array([1.5, 1, 1.1])]

    def loss(k):
        return np.sum(solve(k) ** 2)

    contest, both = Contest(loss, args), tostatic.value_and_grad(compiled(loss))
    speed_up = contest.speed_up(compiled(loss))
    both(*args)
    return {
        "SciPy (ms)": 1e3 * contest.seconds,
        "tostatic (x)": speed_up,
        "with the gradient (x)": contest.seconds / best_seconds(both, args),
    }
