"""Every derivative rule against finite differences, and the two modes against each other."""

import cmath
import math

import numpy as np
import pytest

from derivatives import assert_derivatives
from numpy_calls import arguments, as_functions, lines, single_calls
from tostatic import ConversionError, grad
from tostatic.program.ops import HostCall
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.transpiler.autodiff.rules.numpy_rules import RULES

UFUNCS = [name for name, row in FUNCTIONS.items() if row.partials and hasattr(np, name)]
UFUNCS = [name for name in UFUNCS if isinstance(getattr(np, name), np.ufunc) and name != "ldexp"]

GENERAL = lines("""
np.where(mask, v, s), v.real * v.imag, np.real(s) * np.imag(s), v.astype(complex) * (x + 1j)
m.sum(), t.sum((0, 2)), f.sum(1), np.sum(m, 0, initial=x), m.prod(1), (v * mask).prod()
v.cumsum(), f.cumsum(1), m.cumprod(0), s ** 2, x ** v, m[i], m[i, i[::-1]], t[:, i, 1], m[cells]
wide @ wide.T, np.stack([wide, -wide]) @ wide.T, wide[None] @ np.stack([wide.T] * 2), m @ n
np.linalg.solve(seven, v), np.linalg.solve(seven, seven.T), np.linalg.solve(stacked, three[0])
np.linalg.solve(np.stack([seven, seven.T]), seven[:, :2]), np.linalg.solve(three, stacked)
np.linalg.inv(seven), np.linalg.inv(three), np.linalg.det(seven / 4), np.linalg.det(stacked)
np.linalg.slogdet(seven), np.linalg.slogdet(stacked)
np.linalg.cholesky(four + 20 * np.eye(4)), np.linalg.cholesky(stacked + 20 * np.eye(3), upper=True)
np.linalg.eigh(four)[0], abs(np.linalg.eigh(stacked, "U")[1]), np.linalg.eigvalsh(four)
np.fft.fft(v), np.fft.fft(m, 4, 0, "ortho"), np.fft.ifft(v, 9), np.fft.ifft2(m, norm="forward")
np.fft.rfft(v.real), np.fft.rfft(m.real, 8, 0), np.fft.irfft(v), np.fft.irfft(m, 7, 0, "ortho")
np.fft.hfft(v, 16), np.fft.ihfft(m.real, norm="forward"), np.fft.irfftn(t), np.sort(m, 0)
np.linalg.eigvals(seven).real, np.linalg.eig(four)[1] + 0j, abs(np.linalg.eigvals(stacked))
np.roots(v) + 0j, np.roots(v + 1j * w), np.roots([0, 1, x, -2]), np.roots([1, s, x - 0.3]) + 0j
np.linalg.eigh(a=four)[0], np.linalg.eig(four + 0j), np.linalg.eigvals(stacked + 0j)
np.linalg.svd(m, compute_uv=False), np.linalg.svdvals(stacked), abs(np.linalg.svd(n)[0])
np.linalg.svd(m, False)[0] @ np.linalg.svd(m, False)[2], np.linalg.qr(n), np.linalg.qr(m, "r")
np.linalg.pinv(t), np.linalg.pinv(np.outer(v, long), 1e-10), np.linalg.lstsq(n, v[:6])
np.linalg.lstsq(m, points, rcond=-1), np.linalg.norm(m, "nuc"), np.linalg.norm(t, -2, (2, 0), True)
np.linalg.matrix_norm(stacked, ord=2), np.linalg.cond(m), np.linalg.cond(four, 1)
np.linalg.matrix_power(stacked, k), np.linalg.matrix_power(four, -3), np.linalg.multi_dot([m, n, m])
np.partition(m, [1, 3], 0), np.polyfit(v, seven, k, w=reals), np.add.reduceat(m, i, 1)
np.exp2(v), np.expm1(v), np.log2(v + 5), np.log10(v + 5), np.log1p(v + 5), np.rint(v) * w
np.arcsin(v / 6), np.arccos(v / 6), np.arctan(v), np.arcsinh(v), np.arccosh(v + 6)
np.arctanh(v / 6), np.sort_complex(v)
np.linalg.tensorinv(four.reshape(2, 2, 4)), np.linalg.tensorsolve(four.reshape(4, 2, 2), v[:4])
np.einsum(m, [0, 1], n, [1, 2]), np.einsum(t, [..., 27], v[:3], (27,), [27, ...])
(v + 1j).view(float), (m + 1j)[1:].view(float)[:, ::3], np.emath.sqrt(v) + 0j, np.emath.log(v) + 0j
""")
REAL = lines("""
np.ldexp(v, counts), m.max(0), t.min(), np.max(m, 1, initial=x + 3.5), np.fmax.reduce(m, 1)
np.maximum.accumulate(m, 1), np.logaddexp.accumulate(v), np.median(m, 1), np.sort(v)[2]
np.std(m, 0), np.linalg.norm(m, axis=1), np.interp(v, reals, w), np.convolve(v, long, "same")
np.einsum("ij,jk,k->i", m, n, points[:, 0]), np.pad(m, 2, "edge"), np.roll(m, k, 1), np.diff(v, 2)
np.bincount(counts, v), np.clip(v, -x, 2), np.cross(points, points[::-1] ** 2), np.trace(m)
np.linalg.eigvalsh(seven[mask][:, mask]), np.linalg.eigh(seven[mask][:, mask])
np.linalg.svd(m), np.linalg.svd(points)[1:], np.logaddexp.reduce(m, 1), np.modf(v), np.tile(m, k)
np.geomspace(x, reals, 5), np.array(m.tolist()), math.erf(s), math.erfc(x), math.fsum(v)
math.dist(v, w), math.modf(s), cmath.exp(1j * s), cmath.sqrt(s + 1j * x), cmath.phase(s + 1j * x)
math.ldexp(x, 3), math.remainder(s, x), cmath.polar(s + 1j * x), cmath.rect(x, s), np.i0(v)
cmath.log(s + 1j * x), cmath.log(x, 2), cmath.log10(x), cmath.tanh(x + 1j), cmath.asin(s + 1j)
math.hypot(s, x, 2.0), np.kaiser(6, x), np.kaiser(1, s), np.frexp(v), np.spacing(v) + v
math.lgamma(x), math.gamma(s), cmath.acos(s + 1j), cmath.atan(s + 1j), cmath.asinh(s + 1j)
cmath.acosh(s + 1j), cmath.atanh(s + 1j), cmath.sinh(x + 1j), cmath.cosh(x + 1j), cmath.tan(x + 1j)
cmath.sin(x + 1j), cmath.cos(x + 1j)
np.arcsin(v + 0j).imag, np.arccos(-(v + 0j)).imag
long.view(complex), m.view(complex) ** 2, long[1:7].view(complex), turned_in_pairs(long, x)
""")
CASES = [(call, "float64") for call in single_calls(GENERAL + REAL)]
CASES += [(call, "complex128") for call in single_calls(GENERAL)]


def turned_in_pairs(v, angle):
    """Writes through complex views, which overlap by half an element."""
    v = v.copy()
    for _ in range(len(v)):
        v.view(complex)[:] *= np.exp(1j * angle)
        v[1:-1].view(complex)[:] += v.view(complex)[1:] / 9
    return v


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    found = as_functions(single_calls(GENERAL + REAL), tmp_path_factory.mktemp("rules"))
    found["m.sum()"].__globals__.update(math=math, cmath=cmath, turned_in_pairs=turned_in_pairs)
    return found


@pytest.mark.parametrize(("call", "dtype"), CASES)
def test_a_call_has_the_right_derivative(call, dtype, functions):
    assert_derivatives(functions[call], *arguments(call, dtype))


def test_the_calls_reach_every_host_rule():
    text = "".join(GENERAL + REAL).replace("@", "scaled_matmul(")  # Its derivative calls that.
    text = text.replace("linalg.eig", "linalg.complex_eig")  # So does that of a real matrix.
    text += "row_stack("  # It is deprecated; the support table has its call.
    assert not [rule for rule in RULES if f"{rule.__name__}(" not in text]


def test_every_function_with_inexact_results_has_a_derivative():
    lacking = {name for name, row in FUNCTIONS.items() if "f" in row.kinds and not row.partials}
    assert all(getattr(np, name).types[-2].endswith("?") for name in lacking - {"signbit"})


def operands(ufunc, imaginary=0):
    values = np.random.default_rng(0).uniform(0.1, 0.9, (ufunc.nin, 5)) + imaginary
    return tuple(values + (ufunc is np.arccosh))


@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufunc_has_the_right_derivative(name):
    ufunc = getattr(np, name)

    def of_arrays_and_scalars(*args):
        return ufunc(*args), ufunc(*[arg[0] for arg in args]), ufunc(*args[:-1], args[-1][1])

    assert_derivatives(of_arrays_and_scalars, *operands(ufunc))
    if "c" in FUNCTIONS[name].kinds:
        assert_derivatives(of_arrays_and_scalars, *operands(ufunc, 0.3j))


@pytest.mark.parametrize("upper", [False, True])
def test_a_cholesky_factor_of_several_blocks_has_the_right_derivative(upper):
    real, imaginary = np.random.default_rng(0).random((2, 2, 70, 70))
    a = real + 70 * np.eye(70)
    given = a + 1j * imaginary if upper else a[0]
    assert_derivatives(lambda a: np.linalg.cholesky(a, upper=upper), given)


def host_calls(function, *args, argnums):
    program = grad(function, argnums).program(*args)
    return [node.op.call.function for node in program.body.walk() if isinstance(node.op, HostCall)]


def test_the_arguments_of_a_solver_share_one_adjoint_solve_of_the_same_kind():
    linalg, a, b = pytest.importorskip("scipy.linalg"), np.eye(20), np.ones(20)
    for solve in (np.linalg.solve, linalg.solve_triangular):
        assert host_calls(lambda a, b, f=solve: f(a, b).sum(), a, b, argnums=(0, 1)) == [solve] * 2


def test_an_equivalent_is_not_run_again_for_values_that_no_rule_needs():
    linalg, c, b = pytest.importorskip("scipy.linalg"), np.eye(20)[0], np.ones(20)
    found = host_calls(lambda c, b: linalg.solve_circulant(c, b).sum(), c, b, argnums=1)
    assert found == [linalg.solve_circulant, np.fft.fft, np.fft.fft, np.fft.ifft]


def test_tied_elements_are_credited_in_the_order_of_a_stable_sort():
    x, weights = np.arange(300.0) % 3, np.arange(300.0)
    found = grad(lambda x: np.sort(x) @ weights)(x)
    np.testing.assert_array_equal(found[np.argsort(x, stable=True)], weights)


def test_singular_vectors_that_lapack_may_choose_have_no_number_for_a_gradient():
    a = np.random.default_rng(0).random((6, 3))
    assert np.isfinite(grad(lambda a: np.linalg.svd(a)[0][0, 2])(a)).all()
    assert np.isnan(grad(lambda a: np.linalg.svd(a)[0][0, 3])(a)).all()


def test_a_rule_refuses_arguments_that_it_does_not_cover():
    a = np.random.default_rng(0).random((6, 3))
    with pytest.raises(ConversionError, match="`qr` with these arguments has no derivative"):
        grad(lambda a: np.linalg.qr(a, "complete")[0].sum())(a)
    with pytest.raises(ValueError, match="rcond"):
        grad(lambda a, rcond: np.linalg.pinv(a, rcond).sum())(a, 0.5)


def test_host_rules_run_natively():
    def chain(a, b):
        y = np.linalg.solve(a @ a.T + np.eye(len(a)), b) * np.linalg.norm(a, 2)
        return np.sort(np.fft.irfft(np.fft.rfft(y) ** 2)) * np.linalg.slogdet(a)[1]

    rng = np.random.default_rng(0)
    assert_derivatives(chain, rng.random((10, 10)), rng.random(10), backend="native")


def test_complex_views_of_reals_have_compiled_derivatives():
    assert_derivatives(turned_in_pairs, np.linspace(0, 1, 12), 0.3, backend="native")
