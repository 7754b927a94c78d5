"""What the tables of calls cannot show: overwritten arguments, and derivatives that are NaN."""

import numpy as np
import pytest

from oracle import assert_gradients, assert_same
from tostatic import grad, hvp, jvp, to_static

linalg = pytest.importorskip("scipy.linalg")
POINT = np.array([0.7, 1.3, 0.4])


def by_reference(function):
    return to_static(function, backend="reference")


def diffused(p, refills=True):
    band, heat = np.zeros((3, 8)), np.ones(8)
    for step in range(20):
        if refills or step == 0:
            band[0, 1:], band[1], band[2, :-1] = -p[0], 1 + 2 * p[0], -p[0]
        heat = linalg.solve_banded((1, 1), band, heat + p[1], True, True, check_finite=False)
    return heat


def test_a_band_may_be_overwritten():
    assert_same(diffused, lambda: (POINT,), backend="reference", exact=False, full_graph=False)
    assert_gradients(diffused, lambda: (POINT.copy(),), backend="reference", full_graph=False)


def test_a_gradient_that_reads_what_lapack_has_left_in_a_band_is_nan():
    assert np.isnan(grad(by_reference(lambda p: diffused(p, False).sum()))(POINT)[:2]).all()


def constrained(p):
    basis = linalg.null_space([[p[0], 1, p[1], 2]])
    return np.trace(basis @ linalg.solve(basis.T @ np.diag([1, 2, p[2], 4]) @ basis, basis.T))


def test_a_null_space_has_a_gradient_only_if_the_choice_of_its_basis_does_not_matter():
    assert_gradients(constrained, lambda: (POINT.copy(),), backend="reference")
    chosen = by_reference(lambda p: linalg.null_space(p[None])[0, 0])
    assert np.isnan(grad(chosen)(POINT)).all() and np.isnan(jvp(chosen, (POINT,), (POINT,))[1])


def test_the_vector_of_a_tied_value_has_no_derivative_by_either_matrix():
    def mode(a, b):
        return linalg.eigh(a, b)[1][0, 0] ** 2

    for position in (0, 1):
        assert np.isnan(grad(by_reference(mode), position)(2 * np.eye(3), np.eye(3))).any()


def test_the_curvature_at_a_perfect_fit_counts_the_pairs_whose_cotangent_is_zero():
    def pitch(p):
        return linalg.eigvalsh(np.diag(np.arange(40.0)) * p[0] + p[1], np.eye(40) + p[2])[5]

    fitted = to_static(pitch, backend="reference")(POINT)
    slope = grad(by_reference(pitch))(POINT)
    curvature = hvp(by_reference(lambda p: (pitch(p) - fitted) ** 2 / 2), (POINT,), (POINT,))
    np.testing.assert_allclose(curvature, slope * (slope @ POINT), atol=1e-9)
