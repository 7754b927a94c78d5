"""What the table in `scipy_calls/ode.py` cannot say: hard sensitivities, and escaping objects."""

import os

import numpy as np
import pytest
from scipy import linalg
from scipy.integrate import ODEintWarning, OdeSolution, odeint, solve_ivp

from tostatic import hvp, jvp, to_static, value_and_grad

in_ci = pytest.mark.skipif(not os.environ.get("EVERY_NATIVE_CASE"), reason="slow to compile")
TIGHT = {"rtol": 1e-9, "atol": 1e-11}


def interpreted(function, **options):
    return to_static(function, backend="reference", full_graph=True, **options)


def robertson(y, t, k):
    a, b, c = y
    return [k[2] * b * c - k[0] * a, k[0] * a - k[2] * b * c - k[1] * b * b, k[1] * b * b]


def test_a_state_at_rest_has_the_sensitivities_that_its_own_steps_would_miss():
    def response(push):
        return solve_ivp(lambda t, y: push * np.cos(4 * t) - y, (0, 3), [0.0], **TIGHT).y[0, -1]

    _, slope = jvp(interpreted(response), (0.0,), (1.0,))
    assert slope == pytest.approx((np.cos(12) + 4 * np.sin(12) - np.exp(-3)) / 17, rel=1e-6)


@in_ci
def test_a_jump_moves_with_the_time_and_with_the_threshold_that_set_it_off():
    def tank(p):
        time, level, start = p

        def rates(t, y):
            return [1.0 if t < time else -1.0, 1 + 2.0 * (y[1] > level)]

        return solve_ivp(rates, (0, 1), [0.0, start], **TIGHT).y[:, -1] @ [1, 10]

    _, gradient = value_and_grad(tank)(np.array([0.4, 0.7, 0.1]))
    np.testing.assert_allclose(gradient, [2, -20, 30], rtol=1e-6)


@in_ci
def test_two_jumps_at_one_instant_have_the_derivative_nan_unless_they_move_together():
    def filled(p):
        def rates(t, y):
            return p[3] * np.array([t < p[0], 2.0 * (t < p[1]), 1.0 * (t < p[2]) - 4 * (p[2] <= t)])

        return solve_ivp(rates, (0, 1), np.zeros(3), **TIGHT).y[:, -1].sum()

    _, gradient = value_and_grad(filled)(np.array([0.4, 0.4, 0.7, 1.0]))
    np.testing.assert_allclose(gradient, [np.nan, np.nan, 5, 0.7], rtol=1e-6)


@in_ci
def test_a_kink_has_its_share_of_the_second_derivative():
    def spilled(level):  # The integral of max(t - level, 0) is (1 - level) ** 2 / 2.
        return solve_ivp(lambda t, y: np.maximum(t - level, 0), (0, 1), [0.0], **TIGHT).y[0, -1]

    assert hvp(interpreted(spilled), (0.3,), (1.0,)) == pytest.approx(1, rel=1e-5)


@in_ci
def test_a_stiff_odeint_has_scipys_bits_and_true_sensitivities():
    def remaining(k, mxstep):
        times = [0, 1, 1e2, 1e4]
        return odeint(robertson, [1, 0, 0], times, (k,), mxstep=mxstep, rtol=1e-11, atol=1e-14)[
            3, 0
        ]

    k, both = np.array([0.04, 3e7, 1e4]), value_and_grad(remaining)
    value, gradient = both(k, 5000)
    assert value == pytest.approx(remaining(k, 5000), rel=1e-13)
    changes = [remaining(k + h, 5000) - remaining(k - h, 5000) for h in np.diag(k / 1000)]
    np.testing.assert_allclose(gradient * k, np.array(changes) * 500, rtol=1e-5)
    with pytest.warns(ODEintWarning, match="Excess work"):
        both(k, 10)


@in_ci
def test_two_coupled_fields_have_the_derivative_of_their_matrix_exponential():
    """Their Jacobian is a narrow band only in another order."""
    n = 30
    second = n**2 * (np.eye(n, k=1) - 2 * np.eye(n) + np.eye(n, k=-1))
    spreading, turning = np.kron(np.eye(2), second), np.kron([[0, 1], [-1, 0]], np.eye(n))
    start, weights = np.sign(np.sin(np.arange(2 * n) / 5)), np.cos(np.arange(2 * n) / 7)

    def overlap(rate):
        matrix = spreading + rate * turning
        return (
            weights @ solve_ivp(lambda t, y: matrix @ y, (0, 0.2), start, "BDF", **TIGHT).y[:, -1]
        )

    _, change = linalg.expm_frechet(0.2 * (spreading + 3 * turning), 0.2 * turning)
    assert value_and_grad(overlap)(3.0)[1] == pytest.approx(weights @ change @ start, rel=1e-6)


@pytest.mark.parametrize("method", ["RK45", pytest.param("BDF", marks=in_ci), "DOP853"])
def test_a_dense_output_escapes_as_scipys_own(method):
    def solved(rate):
        return solve_ivp(lambda t, y: t - rate * y, (1, 0), [1.0, 2.0], method, dense_output=True)

    ours, scipys, times = interpreted(solved)(0.5), solved(0.5), np.linspace(-0.1, 1, 9)
    assert type(ours) is type(scipys) and type(ours.sol) is OdeSolution
    assert [*map(type, ours.sol.interpolants)] == [*map(type, scipys.sol.interpolants)]
    np.testing.assert_allclose(ours.sol(times), scipys.sol(times), rtol=1e-9)


def test_a_callback_is_called_as_often_as_by_scipy_and_may_reuse_its_result():
    def counted(rate):
        calls, out = np.zeros(1, int), np.empty(1)

        def rates(t, y):
            calls[0] += 1
            out[:] = np.cos(9 * t) - rate * y
            return out

        return solve_ivp(rates, (0, 1), [1.0]).y, calls

    for ours, scipys in zip(interpreted(counted)(2.0), counted(2.0), strict=True):
        np.testing.assert_allclose(ours, scipys, rtol=1e-9)


def test_exact_results_are_scipys_bits():
    def states(k):
        first = solve_ivp(lambda t, y: robertson(y, t, k), (0, 1e-3), [1, 0, 0]).y[:, -1]
        return odeint(robertson, first, [0, 1, 2], (k,))

    k = np.array([0.04, 3e7, 1e4])
    np.testing.assert_array_equal(interpreted(states, exact=True)(k), states(k))
