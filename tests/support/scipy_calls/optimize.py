"""Calls into `scipy.optimize`."""

import math

import numpy as np
from scipy import optimize

from numpy_calls import lines

TIGHT = {"xtol": 1e-14}


def kepler(angle, eccentricity, mean=1.0):
    return angle - eccentricity * np.sin(angle) - mean


def kepler_slope(angle, eccentricity, mean=1.0):
    return 1 - eccentricity * np.cos(angle)


def kepler_bend(angle, eccentricity, mean=1.0):
    return eccentricity * np.sin(angle)


SMOOTH = lines("""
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
optimize.brentq(lambda a: optimize.brentq(kepler, -9, 9, (x, a), 1e-14) - 1, 0, 2, **TIGHT)
""")

VALUES = lines("""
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
