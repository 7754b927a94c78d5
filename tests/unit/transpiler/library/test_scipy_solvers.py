"""What SciPy's root finders, minimisers and quadrature do beyond the lines of their tables."""

import math
import os
import warnings

import numpy as np
import pytest
from scipy import integrate, optimize, special

from derivatives import assert_derivatives
from oracle import assert_same
from tostatic import grad, to_static

slow = pytest.mark.skipif(not os.environ.get("EVERY_NATIVE_CASE"), reason="it is left to CI")


def slope(function, x):
    with warnings.catch_warnings(action="ignore"):
        return grad(to_static(function, backend="reference"))(x)


def test_a_solver_under_a_try_is_differentiated_on_either_path(capsys):
    def root(p):
        def residual(x):
            print("called")
            try:
                return special.gamma(x) - p
            except ValueError:
                return 0.0

        try:
            return optimize.brentq(residual, 2, 5)
        except ValueError:
            return 3 * p

    assert slope(root, 2.0) == pytest.approx(1 / (2 * special.digamma(3)))
    capsys.readouterr()
    assert slope(root, 100.0) == 3
    assert capsys.readouterr().out.count("called") == 2


NO_DERIVATIVE = {
    "a jump": lambda p: optimize.brentq(lambda x: x - p + (1 if x > p else -1), -1, 2),
    "too few steps": lambda p: optimize.bisect(lambda x: x - p, 0, 1, maxiter=3, disp=False),
    "coupled": lambda p: optimize.newton(lambda x: x + x[::-1] / 9 - p, np.ones(2), np.ones_like)[
        0
    ],
    "no root": lambda p: optimize.fsolve(lambda x: x * x + p, 1.0)[0],
    "a line of roots": lambda p: optimize.root(
        lambda x: np.full(2, x.sum() - p), [0, 0], method="df-sane"
    ).x[0],
    "a valley": lambda p: optimize.minimize(lambda x: (x.sum() - p) ** 2, [0, 0]).x[0],
    "a by-product": lambda p: optimize.minimize(lambda x: p * (x - p) ** 2, 1).hess_inv[0, 0],
    "a divergence": lambda p: integrate.quad(lambda x: x ** (-1 - p), 0, 1)[0],
}


@pytest.mark.parametrize("case", NO_DERIVATIVE)
def test_what_is_no_isolated_solution_has_the_derivative_nan(case):
    assert math.isnan(slope(NO_DERIVATIVE[case], 0.3))


def test_what_a_callback_keeps_of_an_iterate_has_the_derivative_nan():
    def both(p):
        kept = 0.0

        def residual(x):
            nonlocal kept
            kept = x * x
            return x - p

        return optimize.bisect(residual, 0, 1), kept

    assert slope(lambda p: both(p)[0], 0.3) == pytest.approx(1)
    assert math.isnan(slope(lambda p: both(p)[1], 0.3))


@slow
def test_a_callback_is_called_at_scipys_very_points():
    def points(p):
        seen = []

        def f(x):
            seen.append(float(np.sum(x)))
            return 1 / (1 + x * x) - p

        optimize.brentq(f, 0, 9), optimize.newton(f, 1.0), optimize.fsolve(f, 1.0)
        optimize.minimize_scalar(lambda x: -f(x), (1, 2))
        integrate.quad(lambda x: f(x) + p, -np.inf, np.inf)
        return np.array(seen)

    assert_same(points, lambda: (0.3,), backend="reference", exact=False)


@slow
def test_an_integral_with_singular_ends_has_an_accurate_derivative():
    def beta(a):
        return integrate.quad(lambda x: x ** (a - 1) * (1 - x) ** (a / 2 - 1), 0, 1)[0]

    digammas = special.digamma([0.4, 0.2, 0.6]) @ [1, 0.5, -1.5]
    assert slope(beta, 0.4) == pytest.approx(special.beta(0.4, 0.2) * digammas, rel=1e-6)


def test_a_minimum_at_a_kink_moves_with_it():
    def lowest(p):
        result = optimize.minimize_scalar(lambda x: 9 * abs(x - p * p) + p * x, bounds=(0, 1))
        return result.x + result.fun

    assert slope(lowest, 0.5) == pytest.approx(2 * 0.5 + 3 * 0.5**2, rel=1e-4)


@slow
def test_finite_differences_of_a_compiled_callback_are_those_of_the_plain_one():
    def fits(times, data):
        rates = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), times, data)[0]
        best = optimize.minimize(lambda p: np.cosh(p[0] * times - data).sum(), [1.0])
        return rates, best.x, optimize.minimize_scalar(lambda x: np.cosh(x * times - data).sum()).x

    times = np.linspace(0, 2, 50)
    given = times, np.exp(-times) + 0.1 * np.sin(9 * times)
    np.testing.assert_equal(to_static(fits, full_graph=True)(*given), fits(*given))


def test_what_is_constant_along_a_valley_has_a_derivative():
    def gap(p):
        x = optimize.minimize(lambda x: np.cosh(x[0] - x[1] - p * p), [1, 0], tol=1e-12).x
        return x[0] - x[1]

    assert slope(gap, 0.3) == pytest.approx(0.6, rel=1e-5)


def _chain(u, load):
    return 3 * u + u**3 - np.roll(u, 1) - np.roll(u, -1) - load


def large_root(load):
    drift = {"fun": lambda u: _chain(u, load) + np.roll(u, 2) / 4, "x0": np.zeros(len(load))}
    return optimize.root(**drift, method="krylov", options={"fatol": 1e-14}).x


def large_minimum(load):
    def energy(u):
        return (1.5 * u * u + u**4 / 4 - u * np.roll(u, 1) - load * u).sum(), _chain(u, load)

    bounds, options = optimize.Bounds(-np.inf, load[1] / 3), {"ftol": 0, "gtol": 1e-13}
    return optimize.minimize(energy, 0 * load, jac=True, bounds=bounds, options=options).x


@slow
@pytest.mark.parametrize(("function", "tolerance"), [(large_root, 1e-4), (large_minimum, 1e-2)])
def test_a_large_problem_is_differentiated_without_its_matrix(function, tolerance):
    load = np.sin(np.arange(900) * (2 * np.pi / 5))
    assert_derivatives(function, load, step=1e-4, tolerance=tolerance)


def step_up_to(p):
    return integrate.quad(lambda x: math.exp(p * x) if x < p else 0.0, 0, 1)[0]


@slow
def test_a_jump_of_an_integrand_moves_with_its_parameter():
    def exact(p):
        return (math.exp(p * p) - 1) / p

    for p in (0.3, 0.5):  # The second jump lies between two of the solver's intervals.
        assert slope(step_up_to, p) == pytest.approx(slope(exact, p), rel=1e-6)
    curvature = grad(grad(to_static(step_up_to, backend="reference")))(0.3)
    assert curvature == pytest.approx(slope(grad(exact), 0.3), rel=1e-6)
    tail = slope(lambda p: integrate.quad(lambda x: np.exp(-x) * (x > p), 0, np.inf)[0], 0.7)
    assert tail == pytest.approx(-math.exp(-0.7))
