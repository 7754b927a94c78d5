"""CuPy arrays: NumPy's rules where threads meet, what is launched, and the edges of the device."""

import numpy as np
import pytest
from scipy import special

import emulated_cupy
import nvrtc
import tostatic
from device import assert_same_on_device
from tostatic import grad, not_to_static, to_static
from tostatic.program.ops import functions
from tostatic.runtime.cuda import cuda_source
from tostatic.runtime.cuda.launches import FAN, LANES
from tostatic.runtime.cuda.source import OPTIONS

TABLE = np.array([2.0, 3.0])


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def picks(stop, *shape):
    return np.random.default_rng(1).integers(0, stop, shape)


def whole(function, backend="native"):
    return to_static(function, full_graph=True, backend=backend)


def test_the_last_of_repeated_writes_wins(cupy, backend):
    def put(x, rows, columns, v):
        x[rows, columns] = v[:, 0]
        y, z, w = x.copy(), x[:, :3].copy(), x.copy()
        y[rows] = v
        z[rows] = v[:, :3]
        w[np.arange(5)[:, None] + np.arange(3), columns[:3]] = v[:5, :3]
        return y, z, w

    def args():
        return np.zeros((7, 9)), picks(7, 700), picks(9, 700)[::-1].copy(), random(700, 9)

    assert_same_on_device(cupy, put, args, backend=backend)


def test_at_takes_every_dtype_and_function(cupy, backend):
    def combine(tables, index, v):
        for table in tables:
            np.add.at(table, index, v.astype(table.dtype))
        np.maximum.at(tables[1], index, v.astype(np.int8))
        np.subtract.at(tables[6], index, v)
        np.minimum.at(tables[6], index, np.where(v == 3, np.nan, v))
        np.floor_divide.at(tables[3], index[:9], v[:9] + 1)

    def args():
        return tuple(np.ones(11, code) for code in "?bHlefdD"), picks(11, 300), picks(4, 300)

    assert_same_on_device(cupy, combine, args, backend=backend)


def test_the_gradient_of_a_product_passes_a_nan_that_is_left_out(cupy):
    rows = random(20, 14)
    rows[0] = np.nan
    gradient = grad(lambda w, rows: (rows @ w)[1:].sum())
    found = gradient(cupy.asarray(random(14, 15)), cupy.asarray(rows))
    np.testing.assert_allclose(found.get(), np.outer(rows[1:].sum(0), np.ones(15)))


def test_reductions_of_any_length(cupy):
    def reduce(x):
        rounded = np.rint(x)
        return x.sum(), x.max(initial=0), rounded.argmax(), np.flatnonzero(x > 1), x.cumsum()

    lengths = (5, FAN, FAN + 1, FAN * FAN + 3)
    assert_same_on_device(cupy, reduce, *(lambda n=n: (random(n),) for n in lengths), exact=False)


def test_long_folds_are_shared_between_threads(cupy):
    def fold(x, y):
        return x.sum(0), x.max(0) - x.min(0), y.sum(1) / y.shape[1], x[:, :3].mean(0), x.cumsum(0)

    sizes = (6, 2 * LANES + 5)
    calls = (lambda n=n: (random(n, 5), random(7, n)) for n in sizes)
    assert_same_on_device(cupy, fold, *calls, exact=False)


def test_the_native_special_functions_compile_and_agree(cupy):
    def densities(a):
        slope = grad(lambda a: special.digamma(a).sum())(a)
        return special.expit(a), special.erf(a), special.log_ndtr(a), special.gammaln(a), slope

    assert_same_on_device(cupy, densities, lambda: (random(40) * 3,), exact=False)


@pytest.mark.parametrize("code", "bHlefD")
def test_every_ufunc_compiles_and_agrees(cupy, code):
    def takes(ufunc):
        return isinstance(ufunc, np.ufunc) and f"{code * ufunc.nin}->" in "".join(ufunc.types)

    table = functions.FUNCTIONS.items()
    rows = [getattr(np, name, None) for name, row in table if kind(code) in row.kinds]
    ufuncs = tuple(filter(takes, rows))

    def apply_all(a, b):
        return [f(a) if f.nin == 1 else f(a, b) for f in ufuncs]

    def args():
        a, b = random(2, 40) * (3 + 2j) if code == "D" else random(2, 40) * 3
        scale = np.iinfo(code).max // 9 if kind(code) in "iu" else 1
        return (np.abs(a) * scale if code == "H" else a * scale).astype(code), abs(b).astype(code)

    assert_same_on_device(cupy, apply_all, args, exact=False)


def kind(code):
    return np.dtype(code).kind


def smooth_rows(x, y):
    for i in range(1, len(x) - 1):
        y[i] = x[i - 1] + x[i + 1] if x[i] > 0 else 0.0


def test_an_independent_loop_is_one_launch_with_a_thread_for_each_iteration(emulated):
    whole(smooth_rows)(emulated.asarray(random(514)), emulated.zeros(514))
    assert (emulated_cupy.counts["launches"], emulated_cupy.counts["threads"]) == (1, 512)


def test_a_dependent_loop_is_one_thread(emulated):
    def running(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1]

    x = emulated.ones(500)
    whole(running)(x)
    assert (emulated_cupy.counts["launches"], emulated_cupy.counts["threads"]) == (1, 1)
    assert x.get().tolist() == list(range(1, 501))


def test_a_loop_that_fails_has_made_only_the_writes_before_the_error(cupy):
    assert_same_on_device(cupy, smooth_rows, lambda: (random(40), np.ones(25)))


def test_the_host_waits_only_for_what_it_needs(emulated):
    def relax(u, steps):
        total = 0.0
        for _ in range(steps):
            u[u < 0] = 0.0
            u /= 1 + np.sqrt((u * u).sum())
            total += u[0]
        return total

    whole(relax)(emulated.asarray(random(50)), 20)
    assert emulated_cupy.counts["waits"] == 1


def test_an_index_array_that_a_loop_leaves_alone_is_checked_once(emulated):
    def drain(u, sinks, steps):
        for _ in range(steps):
            u *= 0.5
            u[sinks] = 0.0

    whole(drain)(emulated.ones(50), emulated.asarray([1, -2, 3]), 20)
    assert emulated_cupy.counts["waits"] == 1


def test_a_scalar_is_computed_again_once_its_array_has_changed(cupy):
    def grow(u, v, steps):
        for _ in range(steps):
            for _ in range(steps):
                v += u[:3].sum() * u[4]
            u += 1.0
            v += u.max()

    assert_same_on_device(cupy, grow, lambda: (np.arange(9.0), np.zeros(70), 3))


def test_a_stencil_is_one_launch_without_fused_multiply_add():
    def step(u, v):
        v[1:-1] = u[1:-1] + 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])

    source = cuda_source(whole(step).program(np.ones(50), np.ones(50)))
    assert source.count("__global__") == 1
    if nvrtc.library() is None:
        pytest.skip("NVRTC is not installed")
    code = nvrtc.compile_for_sm_90(source, OPTIONS)
    assert "mul.rn.f64" in code
    assert "fma." not in code


def test_a_function_may_say_cp(cupy, backend):
    cp, exp = cupy, cupy.exp

    def says_cp(x, index):
        y = cp.zeros(len(x), dtype=cp.float64)
        cp.add.at(y, index, exp(x))
        xp = cp.get_array_module(y)
        return xp.sqrt(y) + cp.linalg.norm(x), isinstance(y, cp.ndarray), isinstance(y, np.ndarray)

    got, *classes = whole(says_cp, backend)(cp.zeros(4), cp.asarray([0, 0, 0, 0]))
    assert (got.get().tolist(), classes) == ([2, 0, 0, 0], [True, False])
    assert whole(lambda n: cp.arange(n) * 2, backend)(3).get().tolist() == [0, 2, 4]


def test_host_calls_reach_cupy_or_else_numpy(cupy, backend):
    def calls(a, b):
        rng = np.random.default_rng(0)
        rng.shuffle(b)
        found = np.linalg.solve(a, b) + np.sort(b) + np.fft.fft(b).real + rng.random(len(b))
        return found, np.linalg.det(a), np.unique(np.rint(b)), b.tolist()

    calls_made = lambda: (random(12, 12), random(12)), lambda: (np.zeros((12, 12)), random(12))
    assert_same_on_device(cupy, calls, *calls_made, backend=backend, exact=False)


def test_a_python_helper_is_given_cupy_arrays(cupy, backend):
    seen = []
    helper = not_to_static(lambda x: (seen.append(type(x)), x.sum())[1], returns=np.float64)
    assert whole(lambda x: helper(x * 2) + 1, backend)(cupy.ones(3)) == 7
    assert seen == [cupy.ndarray]


def test_index_put_keeps_to_numpy_outside_a_compiled_function(cupy):
    x, values = cupy.zeros(3), cupy.asarray([1.0, 2.0])
    assert tostatic.index_put(x, cupy.asarray([1, 1]), values).get().tolist() == [0, 2, 0]
    with pytest.raises(IndexError):
        tostatic.index_put_(x, cupy.asarray([1, 3]), values)
    assert not x.get().any()


def test_one_function_serves_both_devices(cupy):
    scaled = whole(lambda x: x * TABLE, "reference")
    assert scaled(np.ones(2)).tolist() == scaled(cupy.ones(2)).get().tolist() == [2, 3]
    assert type(scaled(np.ones(2))) is np.ndarray


def test_a_pullback_stays_on_the_device(cupy, backend):
    result, pullback = tostatic.vjp(whole(lambda x: x * x, backend), cupy.asarray(TABLE))
    assert (result.get().tolist(), pullback(cupy.ones(2)).get().tolist()) == ([4, 9], [4, 6])


def test_mixed_arguments_are_an_error(cupy):
    with pytest.raises(TypeError, match="argument 1 is a NumPy array"):
        to_static(lambda a, b: a + b)(cupy.ones(2), np.ones(2))


def test_arrays_on_two_gpus_are_an_error(emulated, monkeypatch):
    first = emulated.ones(2)
    monkeypatch.setattr(emulated_cupy.settings, "device", 1)
    with pytest.raises(ValueError, match=r"GPUs \[0, 1\]"):
        whole(lambda a, b: a + b, "reference")(first, emulated.ones(2))


def test_transfers_are_left_to_plain_python(cupy):
    history = np.zeros(1)

    def log(x):
        history[0] = x.sum().item()

    functions = [
        (log, cupy.ones(2), "writes or hands back the NumPy array `history`"),
        (lambda x: x.get(), cupy.ones(2), "`get` is not known"),
        (lambda x: cupy.asarray(x), np.ones(2), "CuPy is called in a function of NumPy arrays"),
    ]
    for function, x, problem in functions:
        with pytest.raises(tostatic.ConversionError, match=problem):
            whole(function)(x)
