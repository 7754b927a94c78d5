"""`jacobian` and `hessian`: shapes, both modes, batching and its fallbacks, sparsity and SciPy."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tostatic
from conformance.inputs import vectors
from corpus import cases_in, natively
from derivatives import assert_jacobians
from tostatic import ConversionError, custom_vjp, grad, hessian, jacobian, jvp, to_static, vmap

X = np.array([0.5, 1.0, 2.0])
RNG = np.random.default_rng(0)
WIDE, SQUARE = RNG.standard_normal((13, 14)), RNG.standard_normal((14, 14)) + 9 * np.eye(14)
MODES = pytest.mark.parametrize("mode", ["forward", "reverse"])


def slow(function):
    return to_static(function, backend="reference")


def differences(function, x, step=1e-6):
    units = np.eye(x.size).reshape(-1, *x.shape)
    pairs = [(function(x + step * unit), function(x - step * unit)) for unit in units]
    columns = np.stack([np.subtract(*pair) for pair in pairs], -1) / (2 * step)
    return columns.reshape(columns.shape[:-1] + x.shape)


def writes(x):
    x[1:] *= x[:-1].copy()
    np.add.at(x, [0, 0, 2], np.sin(x))
    x[x > 2] = 1.0
    return np.cumsum(x[::-1]) * x.max()


def scalar_loop(x):
    u, v, path = x[0], 0.0, []
    while u < 3:
        u, v = (u + 0.3 * x[1], v * x[2] + u) if v < 1 else (u * 1.2, v - 1)
        path.append(u * v)
    return np.array(path)


def swapped_buffers(x):
    old, new, kept = x.copy(), np.zeros(3), []
    for _ in range(len(x)):
        new[:] = np.tanh(old) * x[[2, 0, 0]]
        old, new = new, old
        kept.append(old * 2)
    return np.stack(kept).T.reshape(-1)[::2].reshape(1, 5)


def products(x):
    a = np.sin(WIDE * x[0]) + x[1]
    return (a @ np.linalg.solve(SQUARE + x[2], a.T))[:2] @ (WIDE @ np.cos(a[0]))


def spectral(x):
    z = np.fft.rfft(np.tile(x, 2) ** 2)
    values = np.linalg.eigvalsh(np.outer(x, x) + np.diag(X))
    return np.concatenate([z.real * z.imag[::-1] + abs(z[0]), values, np.sort(-x), [np.prod(x)]])


@custom_vjp
def halved(x):
    return x / 2


def halve_by_iterating(_, g):
    """Its trip count depends on the cotangent, as that of an iterative solver does."""
    found = np.zeros_like(g)
    while abs(g - 2 * found).max() > 1e-13:
        found = found + 0.45 * (g - 2 * found)
    return (found,)


@custom_vjp
def tripled(x):
    return 3 * x


def triple_the_nonzero(_, g):
    """Its shapes depend on the cotangent, so the rows cannot be batched."""
    found, at = np.zeros_like(g), np.flatnonzero(g)
    found[at[::-1]] = 3 * g[at[::-1]]
    return (found,)


halved.defvjp(lambda x: (halved(x), None), halve_by_iterating)
tripled.defvjp(lambda x: (tripled(x), None), triple_the_nonzero)


@MODES
@pytest.mark.parametrize("function", [writes, scalar_loop, swapped_buffers, products, spectral])
def test_both_modes_agree_with_differences(function, mode):
    given = X.copy()
    found = jacobian(slow(function), mode=mode)(given)
    assert_allclose(found, differences(function, X), rtol=1e-6, atol=1e-6)
    assert_array_equal(given, X)
    assert found.flags.writeable


@pytest.mark.parametrize("case", natively(cases_in("derivatives"), 3), ids=str)
def test_control_flow_lists_and_aliases_are_batched_right(case):
    assert_jacobians(case.function, *vectors())


@MODES
def test_no_matrix_is_multiplied_by_the_identity(mode):
    linear = jacobian(slow(lambda x, a: a @ x), mode=mode)
    given = np.where(WIDE > 1, np.nan, WIDE)
    assert "matmul" not in str(linear.program(SQUARE[0], given))
    assert_array_equal(linear(SQUARE[0], given), given)
    assert not np.shares_memory(linear(SQUARE[0], given), given)


def test_a_matrix_times_all_the_tangents_is_one_product():
    def function(x):
        return np.tanh((SQUARE * x[0]) @ x) @ SQUARE

    x = np.linspace(0, 0.1, 14)
    assert "matmul" in str(jacobian(function).program(x))
    assert_jacobians(function, x)
    assert_jacobians(lambda x: SQUARE @ x[::-1] + SQUARE[:, :13] @ x[1:] + x[:13] @ WIDE, x)


@pytest.mark.parametrize("mode", natively(["forward", "reverse"], 2))
def test_native_code_agrees(mode):
    def function(x):
        return np.concatenate([writes(x.copy()), scalar_loop(x), swapped_buffers(x)[0]])

    found = jacobian(to_static(function, backend="native"), mode=mode)(X)
    assert_allclose(found, differences(function, X), rtol=1e-6, atol=1e-6)


@MODES
def test_the_function_itself_runs_once(mode):
    program = jacobian(lambda x: np.exp(x) * x.sum(), mode=mode).program(np.ones(50))
    assert str(program).count("exp ") == 1 and "loop" not in str(program)


@pytest.mark.parametrize("rule", [halved, tripled])
def test_a_rule_may_branch_on_its_cotangent_and_effects_still_happen_once(rule, capsys):
    def function(x):
        x *= x
        print("called")
        return np.cumsum(rule(np.sin(x)))

    found = jacobian(slow(function), mode="reverse")(X)
    assert capsys.readouterr().out == "called\n"
    assert_allclose(found, differences(function, X), atol=1e-7)


@MODES
def test_draws_and_stores_happen_once(mode):
    rng, state = np.random.default_rng(5), {"calls": 0}

    def noisy(x):
        state["calls"] += 1
        return x * rng.normal(size=3)

    twin = np.random.default_rng(5)
    assert_allclose(jacobian(slow(noisy), mode=mode)(X), np.diag(twin.normal(size=3)))
    assert rng.random() == twin.random() and state["calls"] == 1


@dataclass
class Model:
    weight: np.ndarray
    bias: float
    steps: int = 2


@MODES
def test_blocks_nest_as_in_jax(mode):
    def function(model, x, *, scale):
        return {"y": scale * (model.weight @ x + model.bias), "rest": (x.sum(), 0)}

    found = jacobian(slow(function), (0, 1), mode=mode)(Model(WIDE[:2, :3], 1.0), X, scale=2.0)
    (by_model, by_x), (of_sum, of_zero) = found["y"], found["rest"]
    assert_allclose(by_model.weight, 2 * np.eye(2)[:, :, None] * X)
    assert_allclose(by_x, 2 * WIDE[:2, :3])
    assert by_model.bias.tolist() == [2, 2] and by_model.steps is None
    assert of_sum[0].weight.shape == (2, 3) and type(of_sum[0].bias) is np.float64
    assert of_sum[1].tolist() == [1, 1, 1] and of_zero[1].tolist() == [0, 0, 0]


@MODES
def test_dtypes_and_sizes(mode):
    squares = jacobian(slow(lambda x: x * x), mode=mode)
    assert squares(X.astype("f")).dtype == np.float32 and squares(3.0) == 6
    for n in (0, 1, 2, 5, 40, 41):
        assert_array_equal(squares(np.arange(n * 1.0)), np.diag(2.0 * np.arange(n)))


@MODES
def test_equal_blocks_share_no_memory(mode):
    def twice(a, b):
        y = np.sin(a + b)
        return y, y

    (aa, ab), (ba, _) = jacobian(slow(twice), (0, 1), mode=mode)(X, X)
    first, second = jacobian(slow(twice), mode=mode)(X, X)
    assert not any(map(np.shares_memory, (aa, aa, first), (ab, ba, second)))


def test_the_mode_follows_the_sizes_of_each_call():
    chosen = jacobian(slow(lambda x, t: np.sin(t * x.sum())))
    tall, wide = chosen(np.ones(40), np.ones(99)), chosen(np.ones(99), np.ones(40))
    assert tall.flags.c_contiguous and wide.flags.f_contiguous
    assert_allclose(wide, np.full((40, 99), np.cos(99)))


def test_complex_numbers_choose_the_mode():
    assert_allclose(jacobian(slow(lambda x: np.exp(1j * x)))(X), np.diag(1j * np.exp(1j * X)))
    assert_allclose(jacobian(slow(lambda z: abs(z) ** 2))(X + 1j), np.diag(2 * (X - 1j)))
    with pytest.raises(TypeError, match="real arguments in forward mode"):
        jacobian(slow(lambda z: z * z))(X + 1j)


def energy(x):
    return (scalar_loop(x) ** 2).sum() + np.linalg.norm(writes(x * 1))


def test_the_transforms_compose():
    compiled = slow(energy)
    expected = differences(grad(compiled), X)
    assert_allclose(hessian(compiled)(X), expected, rtol=1e-6)
    assert_allclose(jacobian(grad(compiled), mode="reverse")(X), expected, rtol=1e-6)
    first = jacobian(slow(swapped_buffers))
    second = differences(first, X)
    assert_allclose(hessian(slow(swapped_buffers))(X), second, atol=1e-7)
    assert_allclose(jvp(first, (X,), (X,))[1], second @ X, atol=1e-7)
    total = slow(lambda x: jacobian(swapped_buffers, mode="reverse")(x).sum())
    assert_allclose(grad(total)(X), second.sum((0, 1, 2)), atol=1e-7)
    assert_allclose(vmap(first)(np.stack([X, -X])), [first(X), first(-X)])


def test_a_hessian_by_two_arguments_has_four_blocks():
    (aa, ab), (ba, bb) = hessian(slow(lambda a, b: (a**3).sum() * b**2), (0, 1))(X, 2.0)
    assert_allclose(aa, np.diag(24 * X))
    assert_allclose([ab, ba], [12 * X**2] * 2)
    assert bb == pytest.approx(2 * (X**3).sum())


def test_newtons_method_is_one_program():
    def newton(x):
        def residual(y):
            return y**3 + np.roll(y, 1) - 10

        while abs(residual(x)).max() > 1e-12:
            x = x - np.linalg.solve(jacobian(residual)(x), residual(x))
        return x

    assert_allclose(to_static(newton, full_graph=True, backend="reference")(X + 1), 2)


def test_bad_input():
    with pytest.raises(ValueError, match="`mode` must be one of"):
        jacobian(writes, mode="fwd")
    with pytest.raises(TypeError, match="argument 0 is int64"):
        jacobian(slow(writes))(np.arange(3))
    with pytest.raises(TypeError, match="`argnums` has 1"):
        hessian(slow(energy), 1)(X)
    opaque = tostatic.not_to_static(np.sin, returns=X)
    with pytest.raises(ConversionError, match="a call into Python has no derivative"):
        jacobian(slow(lambda x: opaque(x) + x))(X)


def test_it_is_cached_pickled_and_saved(tmp_path):
    first = jacobian(writes)
    assert jacobian(writes) is first is pickle.loads(pickle.dumps(first))
    tostatic.save(jacobian(slow(diffusion), 1), tmp_path / "jacobian", 0.0, np.linspace(0, 1, 20))
    longer = np.linspace(0.2, 1, 5)
    loaded = tostatic.load(tmp_path / "jacobian")
    assert_allclose(loaded(0.0, longer), differences(lambda u: diffusion(0, u), longer), atol=1e-7)


def diffusion(t, u, rate=0.5):
    du = -(u**3)
    du[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    return du


def band(n, width=1):
    return abs(np.subtract.outer(np.arange(n), np.arange(n))) <= width


@MODES
def test_a_pattern_gives_a_sparse_array_from_few_colours(mode):
    sparse = pytest.importorskip("scipy.sparse")
    u = np.linspace(0, 1, 50)
    coloured = jacobian(slow(diffusion), 1, mode=mode, sparsity=sparse.coo_matrix(band(50)))
    found = coloured(0.0, u, rate=2.0)
    assert type(found) is sparse.csr_array and coloured.colours == 3
    assert_allclose(found.toarray(), differences(lambda u: diffusion(0, u, 2.0), u), atol=1e-7)
    with pytest.raises(ValueError, match=r"shape \(50, 50\), but the Jacobian has \(49, 49\)"):
        coloured(0.0, u[1:])
    with pytest.raises(ValueError, match="nonzero entry where `sparsity` has none"):
        jacobian(slow(diffusion), 1, mode=mode, sparsity=np.tril(band(50)))(0.0, u)


def test_a_pattern_must_be_a_matrix():
    pytest.importorskip("scipy")
    with pytest.raises(ValueError, match="must be a matrix"):
        jacobian(diffusion, 1, sparsity=np.ones(3))
    with pytest.raises(TypeError, match="single position"):
        jacobian(diffusion, (0, 1), sparsity=band(3))


def test_scipy_takes_them_as_they_are():
    optimize, integrate = map(pytest.importorskip, ["scipy.optimize", "scipy.integrate"])
    times = np.linspace(0, 2, 9)
    model = slow(lambda t, a, k: a * np.exp(-k * t))
    data = model(times, 2.0, 0.7)

    residuals = slow(lambda p, data: model(times, *p) - data)
    assert_allclose(
        optimize.least_squares(residuals, [1, 1], jacobian(residuals), args=(data,)).x, [2, 0.7]
    )
    fit = optimize.curve_fit(
        model, times, data, [1.0, 1], jac=jacobian(model, (1, 2)), col_deriv=True
    )
    assert_allclose(fit[0], [2, 0.7])

    system = slow(lambda x: [x[0] ** 2 - 4, x[0] * x[1] - 6])
    assert_allclose(optimize.root(system, [1.0, 1], jac=jacobian(system)).x, [2, 3])

    valley = slow(lambda x: (1 - x[0]) ** 2 + 10 * (x[1] - x[0] ** 2) ** 2)
    best = optimize.minimize(valley, [0, 0], (), "trust-exact", grad(valley), hessian(valley))
    assert_allclose(best.x, 1, rtol=1e-4)

    rates = slow(lambda t, y, k: [-k * y[0], k * y[0], 1])
    for method in ("Radau", "BDF", "LSODA"):
        options = {"args": (1e3,), "jac": jacobian(rates, 1)}
        solution = integrate.solve_ivp(rates, (0, 1), [1, 0, 0], method, **options)
        assert solution.njev > 0
        assert_allclose(solution.y[:, -1], [0, 1, 1], atol=1e-4)
