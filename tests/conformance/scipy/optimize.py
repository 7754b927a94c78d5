"""Small models that solve equations and integrate, written in the usual ways."""

import numpy as np
from scipy import integrate, optimize

from case import case

BOUNDS = optimize.Bounds([0, 0], [1, 5])
BUDGET = optimize.LinearConstraint([[1, 1]], -np.inf, 1.2)


def parameters():
    return (np.array([0.7, 1.3, 0.4]),)


class Gas:
    def __init__(self, attraction, size):
        self.attraction, self.size = attraction, size

    def pressure(self, volume):
        return 3 / (volume - self.size) - self.attraction / volume**2

    def volume(self, pressure):
        return optimize.brentq(lambda v: self.pressure(v) - pressure, 0.5, 100, xtol=1e-14)


@case(parameters, grad=(0,), exact=False)
def a_method_solves_an_equation_of_state(p):
    gas = Gas(p[0], p[2])
    return np.array([gas.volume(pressure) for pressure in p])


@case(parameters, grad=(0,), exact=False, native=False)
def integrands_capture_the_variable_of_a_comprehension(p):
    return sum(integrate.quad(lambda x: np.exp(-rate * x * x), 0, p[1])[0] for rate in p)  # noqa: B023


@case(parameters, grad=(0,), exact=False, native=False)
def restrictions_are_made_at_module_level(p):
    def cost(x):
        return ((x - p[:2]) ** 2).sum(), 2 * (x - p[:2])

    result = optimize.minimize(cost, [0.1, 0.1], jac=True, bounds=BOUNDS, constraints=BUDGET)
    if not result.success:
        raise RuntimeError(result.message)
    return result.x, result.fun
