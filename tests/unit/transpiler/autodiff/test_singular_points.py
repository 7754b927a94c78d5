"""Where the chain rule meets zero, infinity or NaN, a derivative is right or NaN."""

import math

import numpy as np
import pytest
from numpy.linalg import det, eigh, eigvalsh, norm, svd
from numpy.testing import assert_allclose

from derivatives import assert_derivatives
from tostatic import grad, hvp, jvp, to_static

RNG = np.random.default_rng(0)
ZERO, LINE = np.zeros(3), np.array([0.3, -0.7, 1.1])
WEIGHTS = RNG.normal(size=(3, 3))


def on_reference(function):
    return to_static(function, backend="reference")


def differences(function, x, h=1e-5):
    steps = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([function(x + s) - function(x - s) for s in steps], x.shape) / (2 * h)


def curvatures_at_zero(function, backend="reference"):
    """The Hessian times `LINE`: by differences, and with either mode around the other."""
    ahead, behind = (differences(function, h * LINE, 1e-4) for h in (1e-4, -1e-4))
    compiled = to_static(function, backend=backend)
    found = hvp(compiled, (ZERO,), (LINE,)), jvp(grad(compiled), (ZERO,), (LINE,))[1]
    return np.broadcast_to((ahead - behind) / 2e-4, (2, 3)), np.array(found)


SMOOTH = {
    "norm": lambda x: norm(x) ** 2,
    "norm times norm": lambda x: 0.5 * norm(x) * norm(x),
    "negated rows": lambda x: np.square(-norm(np.outer(x, LINE), axis=1) / 2).sum(),
    "std": lambda x: np.std(x + 1) ** 2,
    "complex abs": lambda x: (abs(x * (1 + 2j)) ** 2).sum(),
    "huber": lambda x: np.where(abs(x) < 1, 0.5 * abs(x) ** 2, abs(x) - 0.5).sum(),
    "hypot": lambda x: np.hypot(x[0], x[1]) ** 2 + math.hypot(x[0], x[1], x[2]) ** 2,
    "dist": lambda x: math.dist(x, ZERO) ** 2,
    "cos of norm": lambda x: np.cos(norm(x)) + np.cosh(np.copysign(x[0], -1)),
    "geodesics": lambda x: np.arccos(np.cos(x[0])) ** 2 + np.arccosh(1 + x @ x) ** 2,
    "sinc": lambda x: np.sinc(x).sum() + np.sinc(x=x[0]),
    "powers": lambda x: (x ** np.array([0.0, 1.0, 2.0])).sum(),
    "singular det": lambda x: det(a=np.diag(x + np.array([0, 0, 2]))),
}
HIDDEN = {
    "matern": lambda x: (1 + norm(x)) * np.exp(-norm(x)),
    "softplus": lambda x: (np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))).sum(),
    "reduced hypot": lambda x: (np.hypot.reduce(np.outer(x, LINE), 1) ** 2).sum(),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_function_of_a_root_has_its_curvature_at_zero(name):
    true, found = curvatures_at_zero(SMOOTH[name])
    assert_allclose(found, true, atol=1e-5)


@pytest.mark.parametrize("name", HIDDEN)
def test_a_curvature_that_a_kink_hides_is_not_made_up(name):
    true, found = curvatures_at_zero(HIDDEN[name])
    assert (np.isnan(found) | np.isclose(found, true, atol=1e-3)).all()


def test_curvatures_at_zero_hold_in_native_code():
    def loss(x):
        return norm(x) ** 2 + np.sinc(x).sum() + abs(x).sum()

    found = hvp(to_static(loss, backend="native"), (ZERO,), (LINE,))
    assert_allclose(found, (2 - np.pi**2 / 3) * LINE)


def logarithm(a):
    w, v = eigh(a)
    return ((v * np.log(w)) @ v.T * WEIGHTS).sum()


def logarithm_by_columns(a):
    w, v = eigh(a)
    total = 0.0
    for k in range(len(w)):
        total += np.log(w[k]) * v[:, k] @ WEIGHTS @ v[:, k]
    return total


def logarithm_on_a_plane(a):
    w, v = eigh(a)
    return ((v[:, :2] * np.log(w[:2])) @ v[:, :2].T * WEIGHTS).sum()


def shrunk(a):
    u, s, vh = svd(a)
    return ((u * (s - 1)) @ vh * WEIGHTS).sum()


@pytest.mark.parametrize(
    "function", [logarithm, logarithm_by_columns, logarithm_on_a_plane, shrunk]
)
def test_a_factor_zero_does_not_hide_tied_vectors(function):
    tied, compiled = np.diag([1.0, 1.0, 2.0]), on_reference(function)
    assert np.isnan(grad(compiled)(tied)[1, 0])
    for line in (WEIGHTS, np.diag([1.0, -1.0, 0.0])):
        assert np.isnan(jvp(compiled, (tied,), (line,))[1])


def leading_components(x):
    w, v = eigh(x.T @ x)
    return v[:, np.argsort(w)[::-1]][:, :2] ** 2


def test_ties_among_unused_vectors_do_no_harm():
    assert_derivatives(leading_components, RNG.normal(size=(2, 6)))


def test_a_symmetric_function_of_tied_values_has_its_derivative():
    def spectral(a):
        return np.log(eigvalsh(a)).sum(), norm(a, "nuc")

    assert_derivatives(spectral, 2 * np.eye(3))
    assert np.isnan(grad(on_reference(lambda a: eigvalsh(a)[-1]))(np.eye(3))[0, 0])


MISSING = RNG.normal(size=(30, 30))
MISSING[0] = np.nan
STACK = 8 * np.eye(8) + MISSING[:24, :8].reshape(3, 8, 8)

BEHIND_NAN = {
    "product": lambda x: MISSING @ np.outer(MISSING[1], x),
    "product from the right": lambda x: (np.outer(x, MISSING[1]) @ MISSING.T).T,
    "quotient": lambda x: x[0] / MISSING + MISSING / x[1],
    "solve": lambda x: np.linalg.solve(STACK * x[0], np.ones(8) * x[1]),
    "inv": lambda x: np.linalg.inv(STACK * x[0]),
    "det": lambda x: det(STACK * x[0] / 4) + np.linalg.slogdet(STACK * x[1])[1],
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", BEHIND_NAN)
def test_a_nan_that_the_result_leaves_out_is_not_in_the_gradient(name):
    function = BEHIND_NAN[name]

    def loss(x):
        return np.sin(function(x)[1:] / 9).sum()

    assert_allclose(grad(on_reference(loss))(LINE), differences(loss, LINE), 1e-4, 1e-8)


def test_a_nan_that_the_result_leaves_out_is_not_in_the_second_derivative_of_a_product():
    gradient = grad(on_reference(lambda w: ((MISSING @ w)[1:] ** 2).sum()))
    w, direction = MISSING[1:3].T, MISSING[3:5].T
    expected = 2 * MISSING[1:].T @ MISSING[1:] @ direction
    assert_allclose(grad(lambda w: (gradient(w) * direction).sum())(w), expected)


def test_only_a_product_that_is_not_finite_is_left_to_python():
    def loss(pairs, rows):
        return sum(np.real(a @ w)[..., rows:, :].sum() for a, w in pairs)

    gradient = grad(to_static(loss, backend="native"))
    shapes = {"f": (20, 14), "d": (2, 20, 14), "D": (1200, 14)}
    pairs = [(RNG.normal(size=n).astype(c), np.ones((14, 15), c)) for c, n in shapes.items()]
    for first_row, host_calls in ((1.0, 0), (np.nan, 3), (np.inf, 6)):
        for a, _ in pairs:
            a[..., 0, 5] = first_row
        for (a, _), (_, found) in zip(pairs, gradient(pairs, 1), strict=True):
            column = a[..., 1:, :].reshape(-1, 14).sum(0)
            assert_allclose(found, np.outer(column, np.ones(15)), atol=1e-4)
        assert gradient.stats.host_calls == host_calls
    for _, found in gradient(pairs, 0):
        assert not np.isfinite(found[5]).any() and np.isfinite(np.delete(found, 5, 0)).all()


def test_slopes_survive_intermediate_results_at_the_ends_of_the_range():
    log_sigmoid = on_reference(lambda x: np.log(1 / (1 + np.exp(-x))))
    assert_allclose([grad(log_sigmoid)(x) for x in (-400.0, 400.0)], [1, math.exp(-400)])
    middle = on_reference(lambda x: np.geomspace(x[0], x[1], 3)[1])
    assert_allclose(grad(middle)(np.array([1e-200, 1e200])), [0.5e200, 0.5e-200])


def test_a_small_det_and_its_gradient_keep_their_range(backend):
    def volumes(x):
        return det(np.diag(x)), grad(det)(np.diag(x)).diagonal()

    compiled = to_static(volumes, backend=backend)
    for x in ([1e200, 1e200, 1e-300], [1e-200, 1e-200, 1e100], [-2.0, 0.0, 3.0]):
        value, slopes = compiled(np.array(x))
        assert_allclose(value, det(np.diag(x)), 1e-12)
        assert_allclose(slopes, [x[1] * x[2], x[0] * x[2], x[0] * x[1]], 1e-12)


@pytest.mark.parametrize("size", [1e-310, 4e307])
def test_a_small_system_at_the_ends_of_the_range_is_left_to_lapack(size):
    a = size * np.array([[0.0, -1, -2], [1, 2, 1], [-1, -4, -1]])
    compiled = on_reference(lambda a: np.linalg.solve(a, a[::-1]))
    np.testing.assert_array_equal(compiled(a), np.linalg.solve(a, a[::-1]))
