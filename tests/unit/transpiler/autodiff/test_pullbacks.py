"""A pullback runs the reverse sweep alone, from residuals that it does not use up."""

import numpy as np
import pytest

import tostatic
from tostatic.transpiler.autodiff.reverse import gradient

X = np.linspace(0.2, 1, 30)


def on(function, backend="reference"):
    return tostatic.to_static(function, backend=backend)


def spectrum(x):
    return np.linalg.eigh(np.diag(x) + np.outer(x, x))[1][0] ** 2


def test_the_host_calls_of_the_forward_sweep_are_not_repeated():
    _, pullback = tostatic.vjp(on(spectrum), X)
    text = str(type(pullback).__call__.program(pullback, X))
    assert "matmul" in text and "eigh(" not in text


def swapped(x):
    """Its shadows share memory, by turns that the data decide."""
    old, new, kept = x.copy(), np.zeros_like(x), []
    while old.sum() < 40 and len(kept) < 9:
        new[1:] = np.sin(old[:-1]) + old[1:]
        if new[-1] > 2:
            kept.append(new[len(kept) :])
        old, new = new, old
    return old * sum(each[0] for each in kept) + new


def rewritten(x):
    u = x.copy()
    for _ in range(len(x)):
        u[1:] += 0.1 * np.tanh(u[:-1])
    return u


@pytest.mark.parametrize("function", [swapped, rewritten])
def test_a_pullback_can_be_called_again_after_its_arguments_have_changed(
    function, backend, monkeypatch
):
    weights, x = np.cos(X), X.copy()
    expected = tostatic.grad(on(lambda x: function(x) @ weights))(x)
    monkeypatch.setattr(gradient, "DEFAULT_BUDGET", 1000)  # So that there are checkpoints.
    result, pullback = tostatic.vjp(on(function, backend), x)
    x[:] = result[:] = 0
    for factor in (1, 2):
        found = pullback(factor * weights)
        np.testing.assert_allclose(found, factor * expected)
        found[:] = 0


def test_a_pullback_is_transposed_at_a_zero_cotangent():
    def function(x):
        return np.cos(x) / x

    _, pullback = tostatic.vjp(on(function), X)
    _, transposed = tostatic.vjp(on(lambda cotangent: pullback(cotangent)), 0 * X)
    np.testing.assert_allclose(transposed(X), tostatic.jvp(on(function), [X], [X])[1])


def test_a_gradient_flows_through_the_residuals():
    def through_pullback(x):
        return (tostatic.vjp(swapped, x)[1](x) ** 2).sum()

    def through_gradient(x):
        return (tostatic.grad(lambda y: swapped(y) @ x)(x) ** 2).sum()

    found, expected = (tostatic.grad(on(f))(X) for f in (through_pullback, through_gradient))
    np.testing.assert_allclose(found, expected)


def test_only_a_cotangent_for_the_result_with_no_derivative_is_an_error():
    opaque = tostatic.not_to_static(lambda x: x + 1, returns=X)
    _, pullback = tostatic.vjp(on(lambda x: (opaque(x), x * x)), X)
    np.testing.assert_allclose(pullback((None, np.ones(30))), 2 * X)
    with pytest.raises(tostatic.ConversionError, match="has no derivative"):
        pullback((X, X))
