"""Our own forms of special functions against SciPy's, and slopes by an order against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from exact_slopes import in_both_modes
from oracle import assert_same
from tostatic import grad, load, save, to_static

EDGES = [0.0, -0.0, 1, 2, -1, -3, 0.5, 7.5, 8, 1e-300, -1e-300, 1e300, np.inf, -np.inf, np.nan]
UNARY = "expit erf erfc gammaln digamma ndtr log_ndtr log_expit logit entr log1p expm1".split()
UNARY = tuple(getattr(special, name) for name in UNARY)
EXACT = {special.gammaln: mp.loggamma, special.digamma: mp.digamma}  # Near poles and roots.


def spread(count, low=-12, high=12):
    rng = np.random.default_rng(0)
    return np.concatenate([10 ** rng.uniform(low, high, count), rng.uniform(0, 30, count)])


def unary(x):
    return [function(x) for function in UNARY]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_native_function_has_scipys_values_over_the_whole_range(dtype):
    with np.errstate(all="ignore"):
        x = np.concatenate([EDGES, spread(4000), -spread(400, high=3)]).astype(dtype)
    eps, tiny = np.finfo(dtype).eps, np.finfo(dtype).tiny
    compiled = to_static(unary, full_graph=True, backend="native")
    assert "_call" not in str(compiled.program(x))
    for function, got, expected in zip(UNARY, compiled(x), unary(x), strict=True):
        rtol = 1500 if function in (special.erfc, special.ndtr, special.log_ndtr) else 32
        differs = ~np.isclose(got, expected, rtol * eps, tiny, equal_nan=True)
        assert got.dtype == dtype and (function in EXACT or not differs.any()), function
        for point, value in zip(x[differs].tolist(), got[differs].tolist()):
            with mp.workdps(30):
                true = float(EXACT[function](point).real)
            assert abs(value - true) < eps * (8 * abs(true) + 100 * (point < 0)), (function, point)


def test_functions_of_two_arguments_keep_their_special_cases():
    def binary(a, b):
        return special.xlogy(a, b), special.xlog1py(a, b), special.betaln(a, b)

    points = np.array([*EDGES, 0.3, 41.5, 2e4])
    assert_same(binary, lambda: (points[:, None], points), backend="reference", exact=False)


def test_the_native_derivatives_of_gammaln_are_the_polygammas():
    def slopes(x):
        return in_both_modes(special.digamma, x)[0]

    x = np.concatenate([spread(300, -3, 6), -spread(300, -3, 2)])
    first, second = to_static(slopes, full_graph=True, backend="native")(x)
    np.testing.assert_allclose(first[0], special.polygamma(1, x), 1e-12)
    np.testing.assert_allclose(second[0], special.polygamma(2, x), 1e-10, 1e-11)


def test_kv_is_scipys_and_gives_equal_points_equal_values():
    def both(order, x):
        return special.kv(order, x), special.kve(order, x)

    orders = np.array([0, 1e-9, 0.3, 0.5, -1.3, 1.5, 2, 7.49, 40.2, 70, np.nan])[:, None]
    x = np.concatenate([EDGES, [3, 6, 16], spread(1500, -20, 3)])
    compiled = to_static(both, full_graph=True, backend="native")
    shuffled = np.random.default_rng(0).permutation(len(x))
    found = zip(compiled(orders, x), compiled(orders, x[shuffled]), both(orders, x), strict=True)
    for got, again, expected in found:
        np.testing.assert_allclose(got, expected, 3e-13)
        np.testing.assert_array_equal(got[:, shuffled], again)


@pytest.mark.parametrize("function", [special.kv, special.yv])
def test_a_call_that_threads_would_share_still_reports_its_errors(function):
    compiled, x = to_static(lambda x: function(1.0, x), backend="native"), np.ones(20_000)
    x[-1] = 1e-320
    assert np.isinf(compiled(x)[-1])
    with special.errstate(all="raise"), pytest.raises(special.SpecialFunctionError):
        compiled(x)


def test_a_saved_program_holds_the_native_functions(tmp_path):
    x = np.linspace(0.1, 0.9, 5)
    save(to_static(unary), tmp_path / "unary.tsp", x)
    np.testing.assert_allclose(
        load(tmp_path / "unary.tsp", backend="reference")(x), unary(x), 1e-13
    )


BY_ORDER = {
    special.kv: (mp.besselk, [(0.3, 1e-8), (1.0, 2.0), (30.0, 5.0), (2.5, 300.0)]),
    special.jv: (mp.besselj, [(0.0, 1.0), (2.5, 1e-6), (3.0, 80.0), (40.0, 41.0)]),
    special.gammainc: (
        lambda a, x: mp.gammainc(a, 0, x, regularized=True),
        [(0.01, 0.5), (2.0, 1e-30), (3.0, 3.0), (2e3, 1950.0)],
    ),
    special.gammaincc: (
        lambda a, x: mp.gammainc(a, x, regularized=True),
        [(1e-4, 0.5), (2.0, 400.0), (50.0, 60.0)],
    ),
    (lambda a, x: special.betainc(a, 7.0, x)): (
        lambda a, x: mp.betainc(a, 7, 0, x, regularized=True),
        [(0.05, 0.1), (3.0, 1e-20), (200.0, 0.96)],
    ),
    (lambda a, x: special.hyp1f1(a, 1.5, x)): (
        lambda a, x: mp.hyp1f1(a, 1.5, x),
        [(0.01, 3.0), (-4.0, 10.0), (30.0, 20.0)],
    ),
}


@pytest.mark.parametrize("function", BY_ORDER, ids=range(len(BY_ORDER)))
def test_a_slope_by_an_order_has_eight_digits(function):
    exact, points = BY_ORDER[function]
    orders, x = np.array(points).T
    total = to_static(lambda a, x: function(a, x).sum(), backend="reference")
    with mp.workdps(40):
        expected = [float(mp.diff(lambda a, x=x: exact(a, x), a, h=1e-12)) for a, x in points]
    np.testing.assert_allclose(grad(total)(orders, x), expected, 1e-8)


def test_differences_that_do_not_settle_give_nan():
    total = to_static(lambda m, x: special.lpmv(m, 2, x) + special.spence(x), backend="reference")
    by_order, by_point = grad(total, (0, 1))(1.0, 0.0)  # An integer order; the domain's edge.
    assert np.isnan(by_order) and np.isnan(by_point)


def test_native_functions_raise_no_floating_point_error_as_scipys_do_not():
    def edges(x):
        with np.errstate(all="raise"):
            return unary(x), special.xlogy(x, x), special.betaln(x, x)

    assert_same(edges, lambda: (np.array(EDGES),), backend="reference", exact=False)
