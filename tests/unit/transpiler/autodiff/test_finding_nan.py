"""The floating-point errors of derivatives."""

import inspect

import numpy as np
import pytest

import tostatic

X = np.array([0.0, 1.0, 4.0])


def on(function, backend="reference"):
    return tostatic.to_static(function, backend=backend)


def place(function, text):
    """The file and the line of a function that has this text."""
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(k for k, line in enumerate(lines) if text in line)}"


def error_of(derivative, *args, **modes):
    with np.errstate(**modes), pytest.raises(FloatingPointError) as caught:
        derivative(*args)
    return str(caught.value)


def one_root_of_three_matters(x):
    total = np.linalg.norm(x - x)
    u = np.zeros(len(x))
    for _ in range(len(x)):
        u[:] = 0.5 * u + np.sqrt(x)
    masked = np.where(x > 0, np.cbrt(x), 0)
    return total + (u + masked).sum()


def test_the_backward_pass_blames_the_line_whose_slope_reaches_the_gradient(backend):
    gradient = tostatic.grad(on(one_root_of_three_matters, backend))
    at = place(one_root_of_three_matters, "np.sqrt")
    assert (
        error_of(gradient, X, all="raise")
        == f"divide by zero encountered in the backward pass, at {at}"
    )
    with np.errstate(all="raise"):
        assert np.isfinite(gradient(X + 1)).all()


@pytest.mark.parametrize(
    ("derive", "where"),
    [
        (lambda f: tostatic.jvp(f, [X], [np.ones(3)]), "forward mode's tangents"),
        (lambda f: tostatic.vjp(f, X)[1](1.0), "the backward pass"),
        (lambda f: tostatic.jacobian(f, mode="forward")(X), "forward mode's tangents"),
        (lambda f: tostatic.hvp(f, [X], [np.ones(3)]), "forward mode's tangents"),
    ],
)
def test_every_transform_says_where(derive, where):
    found = error_of(derive, on(one_root_of_three_matters), divide="raise")
    assert found.endswith(f"in {where}, at {place(one_root_of_three_matters, 'np.sqrt')}")


def test_a_pullback_obeys_the_state_of_its_own_call():
    _, pullback = tostatic.vjp(on(one_root_of_three_matters), X)
    assert "backward" in error_of(pullback, 1.0, divide="raise")
    assert np.isinf(pullback(1.0)[0])


def test_an_error_of_the_forward_pass_is_numpys():
    found = error_of(tostatic.grad(on(one_root_of_three_matters)), X - 1, invalid="raise")
    assert (
        found
        == f"invalid value encountered in sqrt, at {place(one_root_of_three_matters, 'np.sqrt')}"
    )


def cancelling(x):
    root = np.sqrt(x)
    return (root - np.sqrt(2 * x)).sum()


def test_an_infinity_may_pass_where_a_nan_may_not():
    with np.errstate(invalid="raise"):
        assert np.isinf(tostatic.grad(on(one_root_of_three_matters))(X)[0])
    assert error_of(tostatic.grad(on(cancelling)), X, invalid="raise").startswith("invalid value")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 0, np.sqrt(x), 0).sum(),
        lambda x: np.sqrt(((x[:, None] - x) ** 2 * np.ones((2, 1, 1))).sum(0)).sum(),
        lambda x: np.nansum(np.full((20, 20), np.nan) @ (np.ones((20, 3)) * x) @ np.ones((3, 20))),
        lambda x: (x * np.array([np.nan, np.inf, 1])).max(),
    ],
)
def test_what_is_masked_or_was_there_before_does_not_raise(function):
    gradient = tostatic.grad(on(function))
    expected = gradient(X + [0, 1, 0])
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(gradient(X + [0, 1, 0]), expected)


def strict_root(x):
    with np.errstate(divide="raise"):
        return np.sqrt(x).sum()


def test_a_with_statement_holds_for_the_derivatives_of_its_lines():
    assert "backward" in error_of(tostatic.grad(on(strict_root)), X)
    assert "backward" in error_of(tostatic.vjp(on(strict_root), X)[1], 1.0)


def test_a_try_catches_errors_of_either_pass():
    def retrying(x):
        try:
            with np.errstate(all="raise"):
                return tostatic.grad(strict_root)(x)
        except FloatingPointError:
            return -x

    ours = tostatic.to_static(retrying, backend="reference", full_graph=True)
    for x, expected in (X, -X), (X - 1, 1 - X), (X + 1, 0.5 / np.sqrt(X + 1)):
        np.testing.assert_allclose(ours(x), expected)


def test_a_gradient_flows_through_the_handler():
    def logarithm_or_square(x):
        try:
            with np.errstate(divide="raise"):
                return np.log(x).sum()
        except FloatingPointError:
            return (x * x).sum()

    gradient = tostatic.grad(on(logarithm_or_square))
    np.testing.assert_allclose([gradient(X), gradient(X + 1)], [2 * X, 1 / (X + 1)])
