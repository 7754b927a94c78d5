"""The public face of differentiation: structures, options, composition and errors."""

import random
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from derivatives import assert_derivatives
from tostatic import (
    ConversionError,
    custom_vjp,
    grad,
    hvp,
    jvp,
    not_to_static,
    to_static,
    value_and_grad,
    vjp,
)

X = np.array([0.5, 1.0, 2.0])
Pair = namedtuple("Pair", "left right")


@dataclass
class Layer:
    weight: np.ndarray
    bias: float
    name: str = "layer"


def cubes(x):
    x[1:] *= x[:-1].copy()
    return (x**3).sum()


def test_gradients_have_the_structure_of_the_argument(backend):
    def loss(p):
        layer, (a, b), pair = p["layer"], p["list"], p["pair"]
        return (layer.weight * a).sum() * layer.bias + b * pair.left * pair.right

    given = {"layer": Layer(X, 2.0), "list": [X + 1, 3.0], "pair": Pair(5.0, np.float32(7))}
    found = grad(to_static(loss, backend=backend))(given)
    assert_allclose(found["layer"].weight, 2 * (X + 1))
    assert found["layer"].bias == pytest.approx(X @ (X + 1)) and found["layer"].name == "layer"
    assert_allclose(found["list"][0], 2 * X)
    assert type(found["list"]) is list and found["list"][1] == 35
    assert found["pair"] == Pair(21, 15) and type(found["pair"].right) is np.float32


def test_a_tangent_may_be_the_array_that_is_written():
    compiled = to_static(cubes, backend="reference")
    assert_allclose(hvp(compiled, (X,), (X,)), hvp(compiled, (X,), (X.copy(),)))


def test_one_array_in_two_places_gets_a_gradient_for_each():
    left, right = grad(lambda a, b: (a * b * b).sum(), (0, 1))(X, X)
    assert_allclose([left, right], [X * X, 2 * X * X])


def test_float32_stays_float32_and_unused_arguments_get_zeros():
    used, unused = grad(lambda a, b: np.sin(a * 2.0).sum(), (0, -1))(X.astype("f"), X)
    assert used.dtype == np.float32 and not unused.any()
    assert_allclose(used, 2 * np.cos(2 * X), rtol=1e-6)


def test_aux_keywords_and_new_values_record_nothing_new():
    def loss(x, *, scale=1.0):
        x *= scale
        return x @ x, {"scaled": x}

    function = value_and_grad(loss, has_aux=True)
    for n, scale in [(6, 2.0), (9, 3.0)]:
        x = np.ones(n)
        (value, aux), gradient = function(x, scale=scale)
        assert value == n * scale**2 and (aux["scaled"] == scale).all() and (x == 1).all()
        assert (gradient == 2 * scale**2).all()
    assert function.stats.recordings == 1


def test_a_gradient_works_inside_a_compiled_loop(backend):
    def descend(x, steps):
        for _ in range(steps):
            x -= 0.01 * grad(cubes)(x)
        return x

    expected = descend(X.copy(), 5)
    assert_allclose(to_static(descend, full_graph=True, backend=backend)(X.copy(), 5), expected)


def test_second_derivatives_agree_with_differences_of_gradients():
    def energy(x):
        for i in range(len(x) - 1):
            x[i + 1] += np.sin(x[i]) * x[i + 1]
        return cubes(x * x) / 1000

    compiled, x, v = (
        to_static(energy, backend="reference"),
        np.linspace(0, 1, 6),
        np.arange(6.0) - 2,
    )
    gradient = grad(compiled)
    expected = (gradient(x + 1e-6 * v) - gradient(x - 1e-6 * v)) / 2e-6
    assert_allclose(hvp(compiled, (x,), (v,)), expected, rtol=1e-5)
    assert_allclose(jvp(gradient, (x,), (v,))[1], expected, rtol=1e-5)
    assert_allclose(grad(lambda x: gradient(x) @ v)(x), expected, rtol=1e-5)


def test_a_second_derivative_is_right_where_the_first_is_zero():
    assert hvp(lambda x: np.exp(x * x), (0.0,), (1.0,)) == 2.0


def test_a_pullback_sees_the_moment_of_the_call_and_effects_happen_once(backend, capsys):
    weights, rng = X.copy(), np.random.default_rng(0)

    def noisy(x):
        print("ran")
        for _ in range(len(x)):
            x *= weights * rng.random(3)
        return x

    x = X.copy()
    result, pullback = vjp(to_static(noisy, backend=backend), x)
    weights[:] = x[:] = 0
    assert_allclose(pullback(X), result)
    assert_allclose(pullback(2 * X), 2 * result)
    assert capsys.readouterr().out == "ran\n"
    assert rng.random() == np.random.default_rng(0).random(10)[-1]


def test_outside_arrays_are_followed_and_left_unchanged():
    scratch, weights = np.zeros(3), X.copy()

    def loss(x):
        scratch[:] = x * weights
        return scratch @ scratch

    gradient = grad(loss)
    assert_allclose(gradient(X), 2 * X**3)
    weights[:] = 1
    assert_allclose(gradient(X), 2 * X)
    assert not scratch.any()


@custom_vjp
def clipped(x, limit):
    return x * 1.0


clipped.defvjp(
    lambda x, limit: (x * 1.0, limit), lambda limit, g: (np.clip(g, -limit, limit), None)
)


def test_a_custom_rule_replaces_the_derivative(backend):
    def loss(x):
        for _ in range(len(x) - 1):
            x = clipped(x, 3.0) * 2
        return x @ X

    assert_array_equal(clipped(X, 3.0), X)
    assert to_static(loss, full_graph=True)(X) == loss(X)
    assert_allclose(grad(to_static(loss, backend=backend))(X), [2, 3, 3])


@custom_vjp
def doubled_slope(x, y):
    return np.sin(x) * y


doubled_slope.defvjp(
    lambda x, y: (doubled_slope(x, y), (x, y)),
    lambda saved, g: (2 * g * np.cos(saved[0]) * saved[1], doubled_slope(saved[0], g).sum()),
)


def test_a_custom_rule_serves_forward_mode_and_may_call_its_own_function(backend):
    total = to_static(lambda x, y: doubled_slope(x, y).sum(), backend=backend)
    assert_allclose(grad(total)(X, 3.0), 6 * np.cos(X))
    assert_allclose(jvp(total, (X, 3.0), (X, 1.0))[1], 6 * np.cos(X) @ X + np.sin(X).sum())
    assert_allclose(hvp(total, (X, 3.0), (X, None)), -6 * np.sin(X) * X)


def bisect(a):
    low, high = 0.0, 5.0
    while high - low > 1e-14:
        middle = (low + high) / 2
        low, high = (low, middle) if middle**3 > a else (middle, high)
    return low


@pytest.mark.parametrize("calls_itself", [True, False])
def test_higher_derivatives_use_a_custom_rule_for_what_it_saved(calls_itself):
    root = custom_vjp(bisect)
    inner = root if calls_itself else bisect
    root.defvjp(lambda a: (x := inner(a), x), lambda x, g: (g / (3 * x * x),))
    square = to_static(lambda a: root(a) ** 2, backend="reference")
    slope = grad(square)
    found = grad(slope)(8.0), jvp(slope, (8.0,), (1.0,))[1], hvp(square, (8.0,), (1.0,))
    assert_allclose(found, -1 / 72)
    assert_allclose(grad(grad(slope))(8.0), 1 / 432)


def generator_draws(p):
    rng = np.random.default_rng(0)
    located = rng.normal(p[0], p, (2, 3)) + rng.laplace(p, p[1]) + rng.uniform(-p[0], high=p)
    located = located + rng.logistic(scale=p) + rng.gumbel(p[2]) + rng.lognormal(p, p[0])
    return located, rng.exponential(p[1]), rng.rayleigh(p), rng.gamma(2.0, p[0], 2), rng.random()


def legacy_draws(p):
    state = np.random.RandomState(0)
    return state.normal([p[0], p[1]], p[2]), state.uniform(p[0], p[1]), state.exponential(p, 3)


def python_draws(p):
    rng = random.Random(0)
    located = rng.gauss(p[0], p[1]), rng.uniform(p[0], p[2]), rng.normalvariate(p[1], p[2])
    return *located, rng.lognormvariate(p[0], p[1]), rng.expovariate(p[2])


@pytest.mark.parametrize("function", [generator_draws, legacy_draws, python_draws])
def test_draws_keep_their_values_and_have_derivatives_by_location_and_scale(function):
    assert_derivatives(function, X.copy())


@not_to_static(returns=float)
def opaque(x):
    return float(np.sum(x**2))


def test_a_custom_rule_can_cover_plain_python():
    covered = custom_vjp(opaque)
    covered.defvjp(lambda x: (opaque(x), x), lambda x, g: (2 * g * x,))
    assert_allclose(grad(lambda x: 3 * covered(x))(X), 6 * X)


def test_plain_python_may_look_at_arrays_but_not_change_them():
    seen, weights = [], X.copy()
    look, spoil = not_to_static(lambda y: seen.append(y.copy())), not_to_static(weights.fill)

    def loss(x, spoiling):
        y = x * weights
        spoil(0.0) if spoiling else look(y)
        return y @ y

    assert_allclose(grad(loss)(X, False), 2 * X**3)
    assert_allclose(seen, [X * X])
    with pytest.raises(RuntimeError, match="has changed an array"):
        grad(loss)(X, True)


def through_python(x):
    return 2 * opaque(x)


def through_the_bits(x):
    return x.view(np.int64).view(np.float64).sum()


def through_the_memory_of_integers(x):
    return np.positive(x, out=np.zeros(8 * len(x), np.uint8).view(np.float64)).sum()


def through_a_decomposition(x):
    return np.linalg.qr(np.outer(x, x), "complete")[1].sum()


def through_the_shape_of_a_distribution(x):
    return np.random.default_rng(0).gamma(x[0], x[1])


@pytest.mark.parametrize(
    "function",
    [
        through_python,
        through_the_bits,
        through_the_memory_of_integers,
        through_a_decomposition,
        through_the_shape_of_a_distribution,
    ],
)
def test_a_missing_derivative_names_its_line(function):
    for differentiate in (
        grad(function),
        lambda x: jvp(function, (x,), (x,)),
        lambda x: hvp(function, (x,), (x,)),
        lambda x: vjp(function, x)[1](1.0),
    ):
        with pytest.raises(ConversionError, match="no derivative") as caught:
            differentiate(X)
        assert caught.value.at.line == function.__code__.co_firstlineno + 1


def test_a_missing_derivative_off_the_active_path_does_no_harm():
    def loss(x, other):
        return x.sum() * through_a_decomposition(other), through_a_decomposition(x)

    assert_allclose(grad(loss, has_aux=True)(X, X)[0], through_a_decomposition(X))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: grad(lambda x: x)(X), TypeError, "real scalar"),
        (lambda: grad(lambda x: x.sum() * 1.0)(np.arange(3)), TypeError, "int64"),
        (lambda: grad(cubes, has_aux=True)(X), TypeError, "pair"),
        (lambda: grad(cubes, 1)(X), TypeError, "argnums"),
        (lambda: grad(cubes, memory=0), ValueError, "memory"),
        (lambda: grad(np.dot, sparse=(1,))(X, X), ValueError, "sparse"),
        (lambda: vjp(lambda x: x * x, X)[1](np.ones(4)), ValueError, "shape"),
        (lambda: vjp(lambda x: (x, x), X)[1](X), TypeError, "structure"),
        (lambda: jvp(cubes, (X,), (np.ones(2),)), ValueError, "shape"),
        (lambda: grad(lambda x, i: x[i])(X, 7), IndexError, "out of bounds"),
    ],
)
def test_misuse_is_explained(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_scipy_minimises_with_value_and_grad():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    minimize = pytest.importorskip("scipy.optimize").minimize
    assert_allclose(minimize(value_and_grad(rosenbrock), np.zeros(6), jac=True).x, 1, atol=1e-4)


def test_torch_differentiates_through_a_compiled_function():
    torch = pytest.importorskip("torch")
    from tostatic import to_torch

    def wave(x, k, steps):
        for _ in range(steps):
            x[1:] += k * np.sin(x[:-1])
        return x * np.exp(1j * k), x.sum()

    inputs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (X, 0.3)]
    assert torch.autograd.gradcheck(to_torch(wave), (*inputs, 4))


def test_torch_is_refused_a_second_derivative_and_a_missing_one():
    torch = pytest.importorskip("torch")
    from tostatic import to_torch

    x = torch.tensor(X, requires_grad=True)
    loss = to_torch(lambda x: (x**3).sum())(x) + x @ x
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    assert_allclose(gradient.detach(), 3 * X**2 + 2 * X)
    with pytest.raises(RuntimeError, match="only once"):
        gradient.sum().backward()
    with pytest.raises(ConversionError, match="no derivative"):
        to_torch(through_python)(x).backward()
