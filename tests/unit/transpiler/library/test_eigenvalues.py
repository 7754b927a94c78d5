"""The eigenvalues of real matrices are real or complex as the data have it, in gradients too."""

import numpy as np
import pytest

from derivatives import assert_derivatives
from oracle import assert_gradients, assert_same
from tostatic import ConversionError, grad, load, save, to_static

POINT = np.array([0.7, 1.3, 0.4])


def point():
    return (POINT.copy(),)


def reacting(p, k):
    """Its eigenvalues are complex for a small wave number `k`, and real for a large one."""
    return np.array([[p[0] - k * k, -1.5], [p[1], -p[2] - 2 * k * k]])


def growth_rates(p):
    rates, spectra = np.zeros(9), []
    for i, k in enumerate(np.linspace(0, 3, 9)):
        values = np.linalg.eigvals(reacting(p, k))
        rates[i] = values.real.max()
        spectra.append(values)
    return rates, np.abs(np.array(spectra))


def stable_ages(p):
    leslie = np.diag(p[:2], -1)
    leslie[0] = [0, 1.5, p[2]]
    values, vectors = np.linalg.eig(leslie)
    ages = vectors[:, np.argmax(values.real)].real
    return ages / ages.sum()


def largest_real_root(p):
    roots = np.roots([1, -p[0], p[1] / 9, -p[2]])
    return roots[np.isreal(roots)].real.max()


def taken_for_real(p):
    return np.log(-np.linalg.eigvals(reacting(p, 3.0)).max())


def made_a_float(p):
    return float(np.linalg.eigvals(reacting(p, 3.0))[0]) * p


@pytest.mark.parametrize(
    "model", [growth_rates, stable_ages, largest_real_root, taken_for_real, made_a_float]
)
def test_a_model_has_numpys_results_and_their_derivatives(model):
    assert_same(model, point, backend="reference", exact=False)
    assert_gradients(model, point, backend="reference")


def test_one_program_gives_either_dtype(tmp_path):
    def spectrum(p, k):
        return np.linalg.eigvals(reacting(p, k))

    calls = [lambda: (POINT, 0.0), lambda: (POINT, 3.0)]
    assert assert_same(spectrum, *calls, exact=False).stats.recordings == 1
    save(to_static(lambda p, k: np.abs(spectrum(p, k))), tmp_path / "saved", POINT, 3.0)
    np.testing.assert_allclose(load(tmp_path / "saved")(POINT, 0.0), np.abs(spectrum(POINT, 0.0)))


def test_a_complex_value_that_a_gradient_takes_for_real_is_an_error_at_its_line():
    def largest(p):
        return np.linalg.eigvals(reacting(p, 0.0)).max()

    with pytest.raises(ConversionError, match=r"(?s)take `\.real`.*reacting\(p, 0\.0\)"):
        grad(to_static(largest, backend="reference"))(POINT)


def test_a_root_at_zero_moves_with_the_constant_term():
    assert_derivatives(lambda c: np.roots([1, -2, c]).real.min(), 0.0)
