"""Every derivative rule against finite differences, and the two modes against each other."""

import numpy as np
import pytest

from derivatives import assert_derivatives
from numpy_calls import arguments, as_functions, lines, single_calls
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.transpiler.autodiff.host_rules import RULES, SLOPES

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
""")
REAL = lines("""
np.ldexp(v, counts), m.max(0), t.min(), np.max(m, 1, initial=x + 3.5), np.fmax.reduce(m, 1)
np.maximum.accumulate(m, 1), np.logaddexp.accumulate(v), np.median(m, 1), np.sort(v)[2]
np.std(m, 0), np.linalg.norm(m, axis=1), np.interp(v, reals, w), np.convolve(v, long, "same")
np.einsum("ij,jk,k->i", m, n, points[:, 0]), np.pad(m, 2, "edge"), np.roll(m, k, 1), np.diff(v, 2)
np.bincount(counts, v), np.clip(v, -x, 2), np.cross(points, points[::-1] ** 2), np.trace(m)
""")
CASES = [(call, "float64") for call in single_calls(GENERAL + REAL)]
CASES += [(call, "complex128") for call in single_calls(GENERAL)]


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return as_functions(single_calls(GENERAL + REAL), tmp_path_factory.mktemp("rules"))


@pytest.mark.parametrize(("call", "dtype"), CASES)
def test_a_call_has_the_right_derivative(call, dtype, functions):
    assert_derivatives(functions[call], *arguments(call, dtype))


def test_the_calls_reach_every_host_rule():
    text = "".join(GENERAL + REAL).replace("@", "matmul(")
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


@pytest.mark.parametrize("name", SLOPES)
def test_a_special_function_has_the_right_derivative(name):
    ufunc = getattr(pytest.importorskip("scipy.special"), name)
    assert_derivatives(lambda x: (ufunc(x), ufunc(x[0])), *operands(ufunc))


def test_host_rules_run_natively():
    def chain(a, b):
        y = np.linalg.solve(a @ a.T + np.eye(len(a)), b)
        return np.sort(np.fft.irfft(np.fft.rfft(y) ** 2)) * np.linalg.slogdet(a)[1]

    rng = np.random.default_rng(0)
    assert_derivatives(chain, rng.random((10, 10)), rng.random(10), backend="native")
