"""Implicit differentiation, as the library's solvers use it."""

import numpy as np
import pytest

from derivatives import assert_derivatives, assert_second_derivatives
from tostatic import ConversionError, grad, to_static
from tostatic.transpiler.library.differentiation import implicit, modelled


def bisected(f):
    low, high = 0.0, 4.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if f(middle) < 0 else (low, middle)
    return implicit(low, f)


def cube_root(p):
    return bisected(lambda x: x**3 - p)


def fixed_point(p):
    x = np.zeros(len(p))
    for _ in range(60):
        x = np.cos(x[::-1]) * p
    return implicit(x, lambda x: x - np.cos(x[::-1]) * p)


def test_a_root_has_derivatives_of_any_order():
    function, expected = to_static(cube_root, backend="reference"), 2 ** (1 / 3)
    for order in range(3):
        function, expected = grad(function), expected * (1 / 3 - order) / 2
        assert function(2.0) == pytest.approx(expected)


def test_a_system_is_differentiated_by_what_it_closes_over():
    assert_derivatives(fixed_point, np.linspace(0.1, 0.5, 5), backend="native")
    assert_second_derivatives(fixed_point, np.linspace(0.1, 0.5, 5))


def test_a_model_has_no_effects(capsys):
    class Counter:
        calls = 0

    counter, seen, work = Counter(), [], np.zeros(2)

    def loss(p):
        own = np.zeros(1)

        def residual(x):
            counter.calls += 1
            seen.append(x)
            print("called")
            work[0] = x**3
            own[0] += 1
            return work[0] - p

        return bisected(residual) * own[0]

    assert grad(to_static(loss, backend="reference"))(8.0) == pytest.approx(60 / 12)
    assert counter.calls == len(seen) == capsys.readouterr().out.count("called") == 60


def test_a_model_may_not_draw_numbers():
    rng = np.random.default_rng(0)
    with pytest.raises(ConversionError, match="draws numbers"):
        grad(lambda p: modelled(p, lambda: p * rng.random()))(1.0)
