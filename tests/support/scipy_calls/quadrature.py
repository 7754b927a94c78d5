"""Calls into `scipy.integrate` that integrate a function."""

import math

import numpy as np
from scipy import integrate, optimize, special

from numpy_calls import lines

RARITY = 7


def bell(t, mean, width=1.0):
    return np.exp(-(((t - mean) / width) ** 2))


def period(amplitude):
    """The integrand is infinite at a limit that moves."""
    lowest = math.cos(amplitude)
    return integrate.quad(lambda t: (math.cos(t) - lowest) ** -0.5, 0, amplitude)[0]


def median(width):
    return optimize.brentq(lambda b: integrate.quad(bell, 0, b, (0, width))[0] - 0.1, 0, 1)


SMOOTH = lines("""
integrate.quad(bell, 0, s, args=x)[0]
integrate.quad(lambda t: np.polyval(reals, t), x, -x)[0]
integrate.quad(bell, x, np.inf, args=(s, 2.0), epsabs=1e-13, epsrel=1e-12)[0]
integrate.quad(bell, -np.inf, x, (x, 2.0), 0, 0, 1e-12, 100)[0]
integrate.quad(lambda t: t * bell(t, x - 0.3), -np.inf, np.inf)[0]
integrate.quad(lambda t: (x - 0.3) * bell(t, 0.5, 0.05) + 1, 0, 1, epsabs=1e-13, epsrel=1e-13)[0]
integrate.quad(lambda t: t * x if t < x else s, 0, 1, points=[x, 4.0])[0]
integrate.quad(lambda t: t * x if t < 0.7 else s, 0, 1 + x, epsabs=1e-13, epsrel=1e-13)[0]
integrate.quad(math.cos, x, 0.3)[0]
integrate.quad(lambda t: x * t**3 / (math.exp(t) - 1), 0, 0)[0]
integrate.quad(lambda t: np.exp(1j * x * t), 0, 2, complex_func=True)[0]
integrate.quad(bell, 0, 1, x, full_output=1)[0]
integrate.fixed_quad(bell, x, 2, (s,), n=9)[0]
integrate.fixed_quad(lambda t: t ** reals[:, None], 0, x)[0]
""")

FIRST_ORDER = lines("""
integrate.quad(lambda t: t ** (x - 1) * (1 - t) ** -x * np.exp(x * t), 0, 1, epsabs=1e-12, epsrel=1e-12)[0]
integrate.quad(lambda t: np.log(t * x) * np.cos(t), 0, x)[0]
integrate.quad(lambda t: t ** (-1 - x), 1, np.inf)[0]
integrate.quad(lambda t: abs(t - x), 0, 1, epsabs=1e-13, epsrel=1e-13)[0]
integrate.quad(lambda t: special.struve(1, 2 * t) * np.cos(x * t), 0, 3)[0]
period(x)
integrate.quad(bell, x, 3, s, weight='cos', wvar=90 * x, epsabs=1e-12)[0]
integrate.quad(lambda t: 1 / (x + t * t), x, np.inf, weight='sin', wvar=-x, epsabs=1e-12)[0]
integrate.quad(bell, -np.inf, x, x, weight='cos', wvar=2, epsabs=1e-12)[0]
integrate.quad(bell, -x, 2, x, weight='cauchy', wvar=x, epsabs=1e-12, epsrel=1e-12)[0]
integrate.quad(bell, x, 2, x, weight='alg', wvar=(-x, 0.5), epsabs=1e-12, epsrel=1e-12)[0]
integrate.quad(bell, 0, x, x, weight='alg-log', wvar=[x, -x], epsabs=1e-12, epsrel=1e-12)[0]
integrate.quad_vec(lambda t: bell(t, v), x, -2)[0]
integrate.quad_vec(lambda t: t * np.exp(1j * two * t) * bell(t, x), -np.inf, np.inf, norm='max')[0]
integrate.quad_vec(bell, x, np.inf, args=(s,))[0]
integrate.quad_vec(lambda t: abs(t - x) * reals, 0, 1, points=[x], quadrature='gk15')[0]
integrate.quad_vec(lambda t: bell(t, reals), x, 0.3)[0]
median(x)
integrate.dblquad(lambda b, a, c: bell(a * b, c), 0, 1, x, lambda a: 1 + a * x, (s,))[0]
integrate.nquad(bell, [(0, x), [0, 1]], args=(s,), opts=[{'limit': 9}, {'epsrel': 1e-4}])[0]
""")

VALUES = lines("""
integrate.quad_vec(lambda t: reals / np.sqrt(t), 0, x, limit=9)
integrate.tplquad(lambda c, b, a: c * x, 0, 1, 0, lambda a: a, 0, lambda a, b: a + 2 * b)
integrate.quad(lambda t: math.sin(1 / t), 0, x, limit=10)
integrate.quad(lambda t: t**-1.5, 0, x)
integrate.quad(lambda t: 1 / t, -x, x)
integrate.quad(lambda t: bell(t, x, 0.01), 0, 1, full_output=True)[2]['neval']
integrate.quad(bell, 0, np.inf, x, points=[1.0])
integrate.quad(bell, 0, 1, x, epsabs=0, epsrel=0)
integrate.fixed_quad(bell, 0, np.inf, (x,))
""")
