"""Calls into `scipy.optimize`."""

import math

import numpy as np
from scipy import optimize

from numpy_calls import lines

RARITY = 5

TIGHT, FINE = {"xtol": 1e-14}, {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
TIMES = np.linspace(0, 2, 7)


def kepler(angle, eccentricity, mean=1.0):
    return angle - eccentricity * np.sin(angle) - mean


def kepler_slope(angle, eccentricity, mean=1.0):
    return 1 - eccentricity * np.cos(angle)


def kepler_bend(angle, eccentricity, mean=1.0):
    return eccentricity * np.sin(angle)


def crossing(p, radius, shift=0.5):
    return [p[0] ** 2 + p[1] ** 2 - 4 - radius, p[0] - np.exp(shift * p[1] / 9)]


def crossing_slopes(p, radius, shift=0.5):
    return [[2 * p[0], 2 * p[1]], [1, -shift / 9 * np.exp(shift * p[1] / 9)]]


def chain(u, load):
    return u**3 + 2 * u - np.roll(u, 1) - load


def well(t, tilt):
    return np.cosh(t - 1) + tilt * t


def bowl(p, centre):
    return np.cosh(p - centre).sum() + 0.1 * p.sum() ** 2


def bowl_gradient(p, centre):
    return np.sinh(p - centre) + 0.2 * p.sum()


def bowl_hessian(p, centre):
    return np.diag(np.cosh(p - centre)) + 0.2


def decay(t, height, rate):
    return height * np.exp(-rate * t)


def misfit(p, data):
    return decay(TIMES, p[0], p[1]) - data[::-1]


def misfit_slopes(p, data):
    return np.stack([decay(TIMES, 1, p[1]), -TIMES * decay(TIMES, p[0], p[1])], 1)


def decay_slopes(t, height, rate):
    return np.stack([decay(t, 1, rate), -t * decay(t, height, rate)], 1)


def constrained(centre, budget, constraints, method="SLSQP", **options):
    options = {"ftol": 1e-16} if method == "SLSQP" else options
    start, bounds = np.full(7, 0.1), [(0, None)] * 7
    result = optimize.minimize(
        bowl, start, centre, method, bowl_gradient, None, None, bounds, constraints, options=options
    )
    return result.x, result.fun


def both(result):
    return result.x, result.fun


SMOOTH = lines("""
optimize.fsolve(crossing, [1, 1], (x, s), xtol=1e-12)
optimize.fsolve(chain, np.zeros(7), v, xtol=1e-13, full_output=True)[0]
optimize.fsolve(kepler, 1.0, x, kepler_slope, xtol=1e-12)
optimize.fsolve(crossing, (1.0, 1.0), x, crossing_slopes, xtol=1e-12, factor=0.1, diag=[1, 2])
optimize.root(crossing, [1, 1], (x, s), tol=1e-12).x
optimize.root(lambda p: (crossing(p, x), crossing_slopes(p, x)), [1, 1], jac=True, tol=1e-12).x
optimize.root(chain, reals, v, 'lm', tol=1e-14).x
optimize.root(chain, np.ones((5, 6)), m / 9, 'krylov', options={'fatol': 1e-13}).x
optimize.root(chain, np.ones(7), reals, 'broyden1', tol=1e-13).x
optimize.minimize_scalar(well, args=x).fun
optimize.minimize_scalar(well, bounds=(2 + x, 4), args=x, options={'xatol': 1e-12}).fun
optimize.minimize(bowl, np.zeros(7), reals, jac=bowl_gradient, tol=1e-12).fun
optimize.minimize(bowl, reals, (reals,), 'trust-exact', bowl_gradient, bowl_hessian, tol=1e-12).fun
optimize.minimize(lambda p: (reals * p / 2 - v) @ p, v, (), 'dogleg', lambda p: reals * p - v, lambda p: np.diag(reals)).x
optimize.minimize(bowl, np.zeros(7), reals, bounds=optimize.Bounds(-x, 2 * x), tol=1e-15).fun
optimize.least_squares(misfit, [1, 1], misfit_slopes, args=(reals,), **FINE).x
optimize.least_squares(misfit, [1, 1], loss='soft_l1', f_scale=x, args=[reals], **FINE).cost
optimize.nnls(n, v[:6])
optimize.lsq_linear(n, v[:6], (-x, x), 'bvls').x
optimize.brentq(kepler, 0, 3, args=x, xtol=1e-14)
optimize.brenth(lambda t: np.polyval(reals, t) - 9, x, 3.0, **TIGHT)
optimize.bisect(kepler, -9, 9, (x, s), 1e-15)
optimize.ridder(kepler, 3, 0, x, full_output=True, **TIGHT)[1].root
optimize.newton(kepler, 1, args=(x, s), tol=1e-13)
optimize.newton(kepler, x, kepler_slope, (x,), 1e-13)
optimize.newton(kepler, 1.0, kepler_slope, [x, s], fprime2=kepler_bend, rtol=1e-12)
optimize.newton(kepler, v, kepler_slope, (x, v), 1e-13)
optimize.newton(kepler, m, args=(x, m), tol=1e-13)
optimize.newton(lambda t: t * t + x, 1j, tol=1e-13)
optimize.root_scalar(kepler, x, bracket=[0, 3], xtol=1e-14).root
optimize.root_scalar(kepler, (x, s), x0=1.0, x1=2.0, options=TIGHT).root
optimize.root_scalar(kepler, (x,), 'newton', x0=1.0, xtol=1e-13)['root']
optimize.fixed_point(lambda t: x * np.cos(t), 0.5, xtol=1e-13)
optimize.fixed_point(lambda t, c: c * np.cos(t[::-1]) / 4, np.ones(7), (reals,), 1e-14, method='iteration')
""")

FIRST_ORDER = lines("""
optimize.newton_krylov(lambda u: chain(u, m / 9), np.ones((5, 6)), f_tol=1e-13)
optimize.broyden1(lambda u: chain(u, reals), [1] * 7, f_tol=1e-13)
optimize.toms748(kepler, 0, 3, (x,), xtol=1e-14)
optimize.fmin_l_bfgs_b(bowl, reals, bowl_gradient, (reals,), bounds=[(x, None)] * 7, factr=1)[1]
optimize.minimize_scalar(lambda t: (t - x) ** 2 * (1 + t * t), (-1, 0, 2), tol=1e-13).x
optimize.minimize_scalar(well, args=x, method='golden').fun
optimize.fminbound(lambda t: (t - x) ** 2, 0, 1, xtol=1e-12)
optimize.brent(well, (x,), (0, 3), full_output=True)[1]
optimize.minimize(lambda p: (bowl(p, v), bowl_gradient(p, v)), v, jac=True, method='CG').fun
optimize.minimize(lambda p: (p - x) ** 2 + s, 1, method='Nelder-Mead', tol=1e-9).fun
optimize.minimize(lambda p: (p[0] + p[1] - x) ** 2 + s * s, [0, 0]).fun
constrained(reals, x, {'type': 'eq', 'fun': lambda p: p.sum() - x})[1]
constrained(reals, x, [{'type': 'ineq', 'fun': lambda p, r: [r - p @ p, 9 - p[0]], 'args': [x]}])[1]
constrained(reals, x, optimize.LinearConstraint(np.ones(7), 0, x))[1]
constrained(reals, x, optimize.NonlinearConstraint(lambda p: p @ p, -np.inf, x))[1]
optimize.fmin(lambda p: ((p - x) ** 2).sum(), [0, 1], xtol=1e-13, ftol=1e-30, disp=False)
optimize.fmin_bfgs(lambda p, c: ((p**3 - c) ** 2).sum(), np.ones(7), lambda p, c: 6 * p * p * (p**3 - c), (reals,), gtol=1e-13, disp=0)
both(optimize.linprog(-reals, [reals**2, np.ones(7)], [2 + x, 3], bounds=(0, 1 + x)))
both(optimize.least_squares(misfit, [1, 0], misfit_slopes, (0, [9, x]), 'dogbox', args=(reals,), **FINE))
optimize.least_squares(misfit, [1, 1], misfit_slopes, method='lm', args=(reals,), **FINE).jac
optimize.leastsq(misfit, [1, 1], reals, misfit_slopes, **FINE)
optimize.curve_fit(decay, TIMES, reals[::-1], jac=decay_slopes, **FINE)
optimize.curve_fit(decay, TIMES * x, reals, [1, -1], reals, True, bounds=(-9, 9), jac=decay_slopes, **FINE)
optimize.brentq(lambda a: optimize.brentq(kepler, -9, 9, (x, a), 1e-14) - 1, 0, 2, **TIGHT)
""")

VALUES = lines("""
optimize.fsolve(crossing, [1, 1], x, full_output=True)[2:]
optimize.fsolve(lambda p: p * p + x, 1.0, maxfev=5)
optimize.fsolve(lambda p: [p[0] - x], [1, 1])
optimize.root(lambda p: p - x, [1.0], jac=lambda p: np.eye(1))
optimize.minimize_scalar(lambda t: (t - x) ** 2)
optimize.minimize_scalar(lambda t: (t - x) ** 2, bounds=[0, 1], tol=1e-3)
optimize.minimize_scalar(lambda t: x).message
optimize.minimize(lambda p: p @ p, v[:2], method='Powell')
optimize.minimize(lambda p: p @ p, v, jac=lambda p: 2 * p).message
optimize.least_squares(misfit, [1, 1], bounds=(2, 3), args=(reals,))
optimize.curve_fit(decay, TIMES, reals, maxfev=2)
optimize.brentq(kepler, 0, 3, x, full_output=True)
optimize.brentq(kepler, 2, 3, x)
optimize.brentq(kepler, 0, 3, x, maxiter=2)
optimize.brentq(lambda t: np.sqrt(t) - x, -1, 3)
optimize.brentq(lambda t: math.log(t) - x, 0, 3)
optimize.bisect(kepler, 0, 3, x, maxiter=5, full_output=True, disp=False)
optimize.newton(kepler, 1.0, args=(x,), full_output=True)
optimize.newton(kepler, 1.0, kepler_slope, (x,), fprime2=kepler_bend, full_output=True)
optimize.newton(lambda t: t * t + x, 0, lambda t: 2 * t)
optimize.newton(lambda t: t * t + x, 1.0, maxiter=9, disp=False)
optimize.newton(lambda t: t * t - v, reals, lambda t: 2 * t, maxiter=9)
optimize.root_scalar(kepler, x, 'halley', fprime=kepler_slope, fprime2=kepler_bend, x0=2)
optimize.root_scalar(lambda t: np.sqrt(t) - x, bracket=(-1, 3))
optimize.fixed_point(lambda t: t + x, 1.0, maxiter=5)
""")
