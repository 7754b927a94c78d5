"""`custom_jvp` and `stop_gradient`."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tostatic import (
    custom_jvp,
    grad,
    hessian,
    hvp,
    jacobian,
    jvp,
    not_to_static,
    stop_gradient,
    to_static,
    vmap,
)

X = np.array([0.5, 1.0, 2.0])


def slow(function):
    return to_static(function, backend="reference", full_graph=True)


@custom_jvp
def root(a, steps=60):
    """A bisection, whose own derivative is zero."""
    low, high = 0 * a, 0 * a + 4
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = np.where(middle**2 < a, middle, low), np.where(middle**2 < a, high, middle)
    return low


@root.defjvp
def root_tangent(primals, tangents):
    assert tangents[1] is None
    found = root(*primals)
    return found, tangents[0] / (2 * found)


def test_a_rule_serves_both_modes_and_higher_orders(backend):
    total = to_static(lambda a: root(a).sum(), backend=backend)
    assert_allclose(total(X), np.sqrt(X).sum())
    assert_allclose(hessian(total)(X), np.diag(-0.25 * X**-1.5))
    if backend == "reference":
        assert_allclose(grad(total)(X), 0.5 / np.sqrt(X))
        assert_allclose(jvp(total, (X,), (X,))[1], 0.5 * np.sqrt(X).sum())
        assert_allclose(hvp(total, (X,), (X,)), -0.25 / np.sqrt(X))
        third = grad(grad(grad(slow(lambda a: root(a, steps=55) + 0.0))))
        assert_allclose(vmap(third)(X), 0.375 * X**-2.5)


def test_a_rule_gives_a_derivative_to_code_that_stays_python():
    foreign = not_to_static(np.sin, returns=X)
    sine = custom_jvp(lambda x: foreign(x))
    sine.defjvps(lambda t, y, x: t * np.cos(x))
    total = slow(lambda x: (sine(x) * x).sum())
    assert_allclose(grad(total)(X), np.sin(X) + X * np.cos(X))
    assert_allclose(hessian(total)(X), np.diag(2 * np.cos(X) - X * np.sin(X)))


def test_fixed_arguments_come_first_and_structures_are_kept():
    @functools.partial(custom_jvp, nondiff_argnums=(1,))
    def apply(p, function):
        return {"value": function(p["x"]), "count": 1}

    @apply.defjvp
    def _(function, primals, tangents):
        return apply(*primals, function), {"value": 7 * tangents[0]["x"][::-1], "count": None}

    function = slow(lambda x: apply({"x": x}, np.floor)["value"])
    for mode in ("forward", "reverse"):
        assert_array_equal(jacobian(function, mode=mode)(X), 7 * np.eye(3)[::-1])


def test_defjvps_adds_a_term_for_each_argument_and_closures_keep_their_derivative():
    def function(a, b, c, scale):
        product = custom_jvp(lambda a, b, c: scale * a * b * c)
        product.defjvps(lambda t, y, a, b, c: 10 * t, None, lambda t, y, a, b, c: t * y)
        return product(a, b, c)

    assert grad(slow(function), (0, 1, 2, 3))(1.0, 2.0, 3.0, 4.0) == (10, 0, 24, 6)


@pytest.mark.parametrize(
    ("rule", "error", "text"),
    [
        (None, TypeError, "before its `defjvp`"),
        (lambda p, t: t[0], TypeError, "must return a pair"),
        (lambda p, t: (p[0], t[0][1:]), ValueError, r"has the shape \(2,\), not \(3,\)"),
        (lambda p, t: (p[0], np.cos(p[0])), ValueError, "must be linear"),
    ],
)
def test_a_wrong_rule_is_an_error(rule, error, text):
    function = custom_jvp(lambda x: x)
    function.defjvp(rule)
    with pytest.raises(error, match=text):
        grad(slow(lambda x: function(x).sum()))(X)


def test_it_pickles_by_name_or_by_its_parts():
    assert pickle.loads(pickle.dumps(root)) is root
    twin = custom_jvp(np.sqrt)
    twin.defjvp(root_tangent)
    assert pickle.loads(pickle.dumps(twin)).__wrapped__.args[:2] == (np.sqrt, root_tangent)


def test_stop_gradient_holds_to_every_order_and_gives_a_copy():
    def function(x):
        held = stop_gradient({"x": x, "first": x[0], "count": 2})
        held["x"] += x
        return (held["x"] * x).sum() * held["first"] * held["count"]

    given = X.copy()
    assert function(given) == slow(function)(given) == 2 * X @ X
    assert_array_equal(given, X)
    assert_allclose(grad(slow(function))(X), 3 * X)
    assert_allclose(hessian(slow(function))(X), 2 * np.eye(3))
