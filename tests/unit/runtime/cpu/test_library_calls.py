"""Routines that are called by pointer give the library's results and errors, with no host call."""

import cmath
import math
import warnings

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.special

from oracle import assert_same
from tostatic import load, save, to_static

RNG = np.random.default_rng(0)


def real(*shape):
    return RNG.standard_normal(shape)


def imaginary(*shape):
    return real(*shape) + 1j * real(*shape)


def definite(*shape):
    a = real(*shape, shape[-1])
    return a @ a.mT + np.eye(shape[-1])


def given(*args):
    return lambda: tuple(np.copy(a, "K") if isinstance(a, np.ndarray) else a for a in args)


def assert_by_pointer(function, *calls, exact=True):
    compiled = assert_same(function, *calls, exact=exact)
    assert compiled.stats.host_calls == 0


def products(a, b, stack, z):
    return a @ b, a.T @ a, stack @ b, stack[:, None] @ stack.mT, z @ b, a[::-1, 1:] @ b[1:, ::2]


def test_products_are_those_of_blas():
    sizes = [(20, 15, 30), (40, 70, 26)]
    calls = [given(real(n, k), real(k, m), real(3, n, k), imaginary(n, k)) for n, k, m in sizes]
    assert_by_pointer(products, *calls)


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_a_product_that_is_one_number_has_its_value(dtype):
    a, b = real(20).astype(dtype), real(20).astype(dtype)
    assert to_static(lambda a, b: a @ b, full_graph=True, exact=True)(a, b) == a @ b


def test_a_stack_times_one_matrix_is_right_however_its_rows_are_spaced():
    def products(stack, b):
        return stack @ b, stack[0] @ b, stack[:, :, 1:] @ b, stack[:, :, ::-1] @ b, b.T @ stack.mT

    calls = [given(real(2, 3, n, k), real(k, m)) for n, k, m in [(40, 90, 80), (200, 20, 70)]]
    assert_by_pointer(products, *calls, exact=False)


def test_small_and_tall_products_agree_with_blas():
    sizes = [(9, 10, 11), (5, 6, 7), (4, 16, 13), (16, 5, 4), (12, 12, 12), (3, 9, 9), (6, 17, 6)]
    sizes += [(1100, 9, 7)]
    calls = [given(real(n, k), real(k, m), real(3, n, k), imaginary(n, k)) for n, k, m in sizes]
    assert_by_pointer(products, *calls, exact=False)


def factorisations(a, b, z, wide):
    linalg = np.linalg
    return (
        *(linalg.solve(a, b), linalg.solve(a, b[:, 0]), linalg.solve(z, b), linalg.inv(a.mT)),
        *(linalg.det(a), linalg.det(z), *linalg.slogdet(a), *linalg.slogdet(z)),
        *(linalg.cholesky(a), linalg.cholesky(a, upper=True), linalg.eigvalsh(a, UPLO="U")),
        *(*linalg.eigh(a), *linalg.eigh(z)),
    )


def matrices(n, *stack):
    return given(definite(*stack, n), real(n, 3), imaginary(n, n), real(n, n + 2))


def test_larger_systems_go_to_lapack():
    assert_by_pointer(factorisations, matrices(17), matrices(30))


def test_small_systems_agree_with_lapack():
    assert_by_pointer(factorisations, *(matrices(n, 2) for n in (9, 2, 5, 16)), exact=False)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="other loops")
def test_singular_values():
    def decompose(a):
        svd = np.linalg.svd
        return *svd(a), *svd(a, full_matrices=False), svd(a.T, compute_uv=False)

    assert_by_pointer(decompose, given(real(9, 12)), given(real(14, 10)))


def doubtful(a, b, results):
    results[0] = np.linalg.det(a)
    results[1] = np.linalg.cholesky(a @ a.T - b[0])[-1, -1]
    results[2] = np.linalg.solve(a, b)[0]
    results[3] = np.linalg.inv(a)[0, 0]


def test_lapack_decides_what_is_singular():
    regular, b = definite(8), -np.ones(8) / 1000
    singular, with_nan = regular.copy(), regular.copy()
    singular[:, 3], with_nan[2, 2] = 0, np.nan
    cases = [(regular, b), (singular, b), (regular, -1e6 * b), (with_nan, b), (regular, b[1:])]
    cases += [(regular * 1e60, b), (regular * 1e-60, b)]
    assert_same(doubtful, *(given(*each, np.zeros(4)) for each in cases), exact=False)


def test_a_handler_gets_the_error_and_the_loop_goes_on():
    def invertible(stack):
        count = 0
        for a in stack:
            try:
                count += np.linalg.inv(a).size
            except np.linalg.LinAlgError:
                count -= 1
        return count

    stack = definite(10, 8)
    stack[[2, 7]] = 1
    assert assert_same(invertible, given(stack)).stats.host_calls == 2 * 2


def scipys_solvers(a, lu, pivots, band, b, above):
    linalg = scipy.linalg
    return (
        *(linalg.solve_triangular(a, b), linalg.solve_triangular(a.T, b[:, 0], "T", True)),
        linalg.solve_triangular(a, b[:, ::-2], lower=True, unit_diagonal=True, check_finite=False),
        *(linalg.lu_solve((lu, pivots), b), linalg.lu_solve((lu, pivots), b[:, 1], trans=1)),
        *(linalg.cho_solve((a.T, True), b), linalg.solve_banded((1, 1), band[:3], b[:, 0])),
        *(linalg.solve_banded((3 - above, above), band, b), linalg.cho_solve((lu, False), b[:, 0])),
    )


def systems(n, make, above=1):
    a = make(n, n) + n * np.eye(n)
    return [a, *scipy.linalg.lu_factor(make(n, n)), make(4, n), make(n, 4), above]


@pytest.mark.parametrize("make", [real, imaginary])
def test_scipys_solvers_call_lapack(make):
    calls = [given(*systems(n, make, above)) for n, above in [(9, 1), (20, 3), (12, 0)]]
    assert_by_pointer(scipys_solvers, *calls)


def test_scipy_raises_for_what_it_cannot_solve():
    def spoiled(position, index, value):
        args = systems(9, real)
        args[position][index] = value
        return given(*args)

    calls = [spoiled(0, (3, 3), 0), spoiled(0, (5, 1), np.inf), spoiled(3, np.s_[:, 4], 0)]
    calls += [spoiled(4, (8, 3), np.nan), spoiled(3, (0, 0), np.nan), given(*systems(9, real, 4))]
    assert_same(scipys_solvers, given(*systems(9, real)), *calls)


def scipys_factors(a, b, band):
    """The triangles of `a` differ, and each makes a definite matrix."""
    linalg, stack = scipy.linalg, np.stack([a, 2 * a])
    return (
        *(linalg.solve(a, b), linalg.solve(stack, b[:, 0]), linalg.solve(a, b, assume_a="sym")),
        *(linalg.solve(a, b, True, assume_a="pos"), linalg.inv(stack), *linalg.lu_factor(a)),
        *(linalg.cholesky(stack), linalg.cholesky(a, True), linalg.cho_factor(a, True)),
        *(linalg.solveh_banded(band, b), linalg.solveh_banded(band[:0:-1], b[:, 0], lower=True)),
        *(linalg.cho_solve_banded((band, False), b), linalg.eigvals(a), np.linalg.eig(stack)[0]),
        *(*linalg.eigh(a), *linalg.eigh(a, lower=False), *linalg.svd(b), *linalg.svd(band, False)),
        *(*linalg.qr(b), *linalg.qr(band), *linalg.qr(b, mode="economic")),
    )


def dominant(n, make):
    band = make(3, n)
    band[2] = 20
    return [make(n, n) * (1 - np.eye(n)) + 9 * n * np.eye(n), make(n, 2), band]


@pytest.mark.parametrize("make", [real, imaginary])
def test_scipys_small_factorisations_call_lapack(make):
    assert_by_pointer(scipys_factors, *(given(*dominant(n, make)) for n in (5, 19)), exact=False)


def test_scipy_warns_of_an_ill_conditioned_matrix_and_refuses_what_is_not_finite():
    solve = to_static(lambda a, b: scipy.linalg.solve(a, b, assume_a="pos"), full_graph=True)
    with pytest.warns(scipy.linalg.LinAlgWarning):
        solve(np.diag([1, 1e-20]), np.ones(2))
    with pytest.raises(np.linalg.LinAlgError):
        solve(np.diag([1, -1.0]), np.ones(2))
    with pytest.raises(ValueError, match="infs or NaNs"):
        solve(np.array([[1, 0], [np.nan, 1]]), np.ones(2))


@pytest.mark.parametrize("make", [real, imaginary])
def test_small_exponentials_and_their_derivatives_agree_with_scipy(make):
    def both(a, e):
        return scipy.linalg.expm(a), scipy.linalg.expm_frechet(a.mT, e, compute_expm=False)

    compiled = to_static(both, full_graph=True)
    for n, size in [(5, 0), (5, 1e-9), (7, 0.1), (11, 1), (12, 9), (6, 40)]:
        a, e = size * make(2, n, n), make(2, n, n)
        for found, expected in zip(compiled(a, e), both(a, e)):
            np.testing.assert_allclose(found, expected, 0, 1e-12 * np.abs(expected).max())
    assert compiled.stats.host_calls == 0
    stiff = np.stack([np.diag(-np.logspace(0, 9, 5)).astype(a.dtype)] * 2)
    np.testing.assert_array_equal(compiled(stiff, stiff)[0], scipy.linalg.expm(stiff))


def test_the_routines_share_a_program_with_draws_and_threaded_kernels():
    def mixed(a, x, rng):
        solved = scipy.linalg.solve(scipy.linalg.expm(a), rng.exponential(size=len(a)))
        return np.exp(x) * solved.sum()

    a, x = real(5, 5), real(100_000)
    assert_by_pointer(mixed, lambda: (a, x, np.random.default_rng(0)), exact=False)


def test_short_transforms_of_scipy_are_numpys():
    def short(x):
        return scipy.fft.irfft(scipy.fft.rfft(x, 30), norm="ortho"), scipy.fft.ifft2(x, workers=-1)

    assert_by_pointer(short, given(real(5, 24)), exact=False)


def test_results_keep_fortran_order():
    def laid_out(x):
        return np.sort(x), np.sort(x, 0), scipy.special.j0(x), np.fft.fft(x)

    x = real(30, 20).T
    compiled = assert_same(laid_out, given(x), exact=True)
    assert [a.strides for a in compiled(x)] == [a.strides for a in laid_out(x)]
    assert compiled.stats.host_calls == 0


def transforms(x, z, n):
    fft = np.fft
    return (
        *(fft.fft(z), fft.ifft(z, axis=0), fft.fft(x, n, norm="ortho"), fft.ifft2(z[::-1, ::2])),
        *(fft.rfft(x), fft.rfft(x, n, 0, "forward"), fft.irfft(z), fft.irfft(z, n, norm="ortho")),
        *(fft.rfft2(x), fft.ifft(z.astype(np.complex64)), fft.rfft(x > 0)),
    )


def test_transforms_are_numpys_also_on_threads():
    sizes = [(12, 9, 20), (10, 16, 7), (200, 250, 33)]
    assert_by_pointer(transforms, *(given(real(n, m), imaginary(n, m), k) for n, m, k in sizes))


def test_a_transform_of_no_points_raises():
    assert_same(lambda x, n: np.fft.irfft(x, n), *(given(imaginary(9), n) for n in (4, 0, -3)))


def sorts(x, k):
    return (
        *(np.sort(x), np.sort(x, 0), np.argsort(x), np.argsort(k, 0), k.argsort(kind="stable")),
        *(np.sort(k.astype(np.uint8)[:, ::-2]), np.argsort(x > 0, stable=True), np.median(x, 1)),
        np.sort(x.astype(np.float32), None),
    )


def test_sorts_order_ties_and_nans_as_numpy_does():
    def arrays(*shape):
        x = real(*shape)
        return given(np.where(x > 2, np.nan, x.round(1) + 0.0), RNG.integers(0, 9, shape))

    assert_by_pointer(sorts, arrays(9, 11), arrays(300, 200))


def special_functions(x, k, p):
    special = scipy.special
    return (
        *(special.exprel(x), special.gamma(k), special.erfcx(p), special.jv(2, x[:, ::2])),
        *(special.gammainc(x[:, :1] ** 2, k), special.eval_legendre(k, p), *special.airy(x.T)),
        *(special.wofz(x + 1j), special.ndtr(x.astype(np.float32)), special.binom(k[0], 2)),
        *(*np.frexp(x), np.arcsin(x * 1j), *np.modf(p)),
    )


def test_any_ufunc_runs_its_own_loop():
    calls = (given(real(n, m), RNG.integers(1, 5, m), 0.3) for n, m in [(9, 10), (90, 130)])
    assert_by_pointer(special_functions, *calls)


def test_scipys_error_settings_hold():
    compiled, x = to_static(lambda x: scipy.special.gammaln(x), full_graph=True), np.zeros(10)
    assert np.isinf(compiled(x)).all()
    with scipy.special.errstate(singular="raise"):
        with pytest.raises(scipy.special.SpecialFunctionError):
            compiled(x)
        assert not compiled(x + 1).any()
    with scipy.special.errstate(singular="warn"), warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        compiled(x)
    assert {each.category for each in seen} == {scipy.special.SpecialFunctionWarning}


def of_math(x, k):
    z = cmath.rect(x, 1)
    numbers = math.lgamma(k), math.gamma(x), math.comb(k, 3), math.isclose(x, 1.5)
    return *numbers, cmath.exp(z), cmath.phase(z), math.hypot(x, k, 2.0), math.factorial(k)


def test_math_is_called_directly():
    assert_by_pointer(of_math, given(1.5, 7), given(-0.25, 20))


def test_math_raises_its_own_errors():
    assert_same(of_math, given(1.5, 7), given(-2.0, 7), given(500.0, 7), given(1.5, 0))


def test_closeness_and_parts_need_no_call():
    def compared(a, b, tolerance):
        close = math.isclose(a, b, rel_tol=tolerance), math.isclose(a, b=0, abs_tol=tolerance)
        return *close, *math.modf(a), math.dist((a, 3), [b, 3.0])

    numbers = [0.0, -0.0, -2.0, 1.25, 1.26, math.inf, -math.inf, math.nan]
    pairs = [given(a, b, tolerance) for a in numbers for b in numbers for tolerance in (0.01, 2.0)]
    assert_by_pointer(compared, *pairs)
    assert_same(compared, given(1.0, 2.0, -1.0), given(1.0, 1.001, np.float64(0.01)))


def test_a_saved_program_calls_by_pointer_too(tmp_path):
    def solved(a, b):
        return np.fft.rfft(np.sort(np.linalg.solve(a @ a, b)))

    args = definite(20), real(20)
    save(solved, tmp_path / "solved.tsp", *args)
    function = load(tmp_path / "solved.tsp")
    assert np.array_equal(function(*args), solved(*args))
    assert function.stats.host_calls == 0
