"""Differential equations. `reals` runs from 0.5 to 2, and `x` is 0.3."""

import numpy as np
from scipy import integrate, sparse

TIGHT = {"rtol": 1e-8, "atol": 1e-10}
NEIGHBOURS = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(12, 12)).tocsr()


def prey(t, y, a, b):
    hares, foxes = y
    return [a * hares - b * hares * foxes, hares * foxes - foxes + 0.1 * np.sin(t)]


def prey_slopes(t, y, a, b):
    return [[a - b * y[1], -b * y[0]], [y[1], y[0] - 1]]


def decay(y, t, rate):
    return -rate * y**2 + t


def tracking(t, y, rate):
    """Stiff: the first component follows the second one closely."""
    return np.array([-1e3 * (y[0] - 1 + y[1] * y[1]), rate * y[0]])


def heat(t, y):
    return NEIGHBOURS @ y - 3 * y


def spinning(t, y, rate):
    return 1j * rate * y


def falling(t, y, drag):
    return y[1], -1.0 - drag * y[1]


def ground(t, y, drag):
    return y[0]


def apex(t, y, drag):
    return y[1]


ground.terminal, ground.direction = True, -1


def pellet(r, y, rate):
    return np.vstack([y[1], rate * y[0] ** 2])


def string(s, y, k):
    return [y[1], -(k[0] ** 2) * y[0] * (1 + s / 9)]


def mode(result):
    return result.p, result.sol(0.4), result.yp[:, -1]


def fields(result):
    return result.t, result.y, result.nfev, result.status, result.message, result["success"]


def landing(result):
    return *result.t_events, result.y_events[0][0], result.t[-1], result.y[:, -1]


SMOOTH = [
    "integrate.solve_ivp(prey, (x, 1 + x), reals[:2], t_eval=reals[:3], args=(x, reals[3]), **TIGHT).y",
    "integrate.odeint(decay, x, reals[:3], args=(reals[1],))",
    "integrate.solve_bvp(lambda r, y: pellet(r, y, x), lambda a, b: [a[1], b[0] - 1], reals - reals[0], np.ones((2, 7)), S=[[0, 0], [0, -2]], tol=1e-6).sol(x)",
]
FIRST_ORDER = [
    "integrate.solve_ivp(spinning, [1, x], [x + 1j], 'DOP853', args=reals[:1], vectorized=True, **TIGHT).y[0, -1].imag",
    "integrate.solve_ivp(lambda t, y: -x * y, (0, 1), reals, 'RK23', dense_output=True, first_step=0.25, max_step=0.25).sol(x)",
    "landing(integrate.solve_ivp(falling, (0, 9), [1, x], events=[ground, apex], args=(x,), **TIGHT))",
    "integrate.solve_ivp(prey, (0, 0.1), reals[:2], 'Radau', dense_output=True, args=(x, 1), jac=prey_slopes, **TIGHT).sol(reals / 25)",
    "mode(integrate.solve_bvp(string, lambda a, b, k: [a[0], b[0], a[1] - x], reals, np.ones((2, 7)), [2], tol=1e-6))",
]
VALUES = [
    "fields(integrate.solve_ivp(prey, (0, 5), [1, 2], args=(x, 1), atol=[1e-3, 1e-6]))",
    "fields(integrate.solve_ivp(prey, (3, 0), [1, 2], integrate.RK23, [3, 2, 0], args=(x, 1)))",
    "fields(integrate.solve_ivp(prey, (x, x), [1, 2], 'DOP853', args=(x, 1)))",
    "integrate.solve_ivp(prey, (0, 2), [1, 2], 'DOP853', reals, args=(x, 1))",
    "integrate.solve_ivp(tracking, (0, 2), [1, 0], 'Radau', reals, args=(x,))",
    "integrate.solve_ivp(spinning, (0, 2), [1j], 'BDF', reals, args=(x,))",
    "integrate.solve_ivp(heat, (0, 0.1), long, 'BDF', [0.1], jac_sparsity=NEIGHBOURS)",
    "integrate.solve_ivp(falling, (0, 9), [1, x], 'LSODA', events=ground, args=(x,))",
    "integrate.solve_ivp(falling, (0, 9), [1, x], 'LSODA', events=[apex, ground], args=(x,), lband=1, uband=1)",
    "integrate.solve_ivp(falling, (0, 9), [1, -x], t_eval=[8], events=[ground, apex], args=(x,))",
    "integrate.solve_ivp(lambda t, y: y * y, (1e12, 1e12 + 9), [x]).message",
    "integrate.solve_ivp(lambda t, y: -x * y[0], (0, 0.01), [1], rtol=1e-15, jac=None).y[0, -1]",
    "integrate.solve_ivp(prey, (0, 1), [1, 2], t_eval=reals, args=(x, 1))",
    "integrate.solve_ivp(prey, (0, 2), [1, x * np.inf], args=(x, 1))",
    "integrate.solve_ivp(prey, (0, 2), [1, 2], args=(x, 1), first_step=10 * x)",
    "integrate.odeint(prey, [1, 2], reals[::-1], (x, 1), prey_slopes, full_output=True, tfirst=True)",
    "integrate.odeint(decay, reals, reals, (x,), ml=0, mu=0, hmax=0.1, tcrit=[2.0])",
    "integrate.odeint(decay, [1], reals[[0, 2, 1]], (x,))",
    "integrate.solve_bvp(lambda r, y: pellet(r, y - y.mean(), x), lambda a, b: [a[1], b[0] - 1], reals, np.ones((2, 7)), max_nodes=7).message",
]
