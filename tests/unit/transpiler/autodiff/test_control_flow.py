"""Derivatives through shared memory, control flow and lists, in both modes."""

import tracemalloc

import numpy as np
import pytest

import tostatic
from conformance.derivatives.lists import arrays_in_a_list_are_written
from conformance.derivatives.loops import two_buffers_take_turns
from conformance.inputs import vectors
from corpus import cases_in
from derivatives import assert_derivatives
from smooth_programs import smooth_program


@pytest.mark.parametrize("case", cases_in("derivatives"), ids=str)
def test_both_modes_match_finite_differences(case):
    assert_derivatives(case.function, *vectors())


@pytest.mark.parametrize("function", [arrays_in_a_list_are_written, two_buffers_take_turns])
def test_both_modes_run_natively(function):
    assert_derivatives(function, *vectors(), backend="native")


@pytest.mark.parametrize("seed", [1, 3])
def test_a_random_program_has_the_right_derivatives(seed, tmp_path):
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, 8))
    assert_derivatives(smooth_program(seed, tmp_path), a, b, 3)


@pytest.mark.parametrize("case", cases_in("derivatives"), ids=str)
def test_a_tiny_memory_budget_changes_nothing(case):
    function = case.function

    def loss(x, w):
        result = function(x, w)
        return np.sum(np.abs(np.ravel(result[0] if isinstance(result, tuple) else result)) ** 2)

    compiled = tostatic.to_static(loss, backend="reference")
    expected = tostatic.grad(compiled, (0, 1))(*vectors())
    np.testing.assert_allclose(tostatic.grad(compiled, (0, 1), memory=1)(*vectors()), expected)


def test_overlapping_arguments_keep_overlapping_and_stay_unchanged(backend):
    def mix(a, b):
        a *= 2.0
        return (a * b).sum()

    gradient = tostatic.value_and_grad(tostatic.to_static(mix, backend=backend), (0, 1))
    x = np.arange(1.0, 7.0)
    assert gradient(x[:5].copy(), x[1:].copy())[0] == 140.0
    value, (for_a, for_b) = gradient(x[:5], x[1:])
    assert value == mix(*(lambda y: (y[:5], y[1:]))(x.copy()))
    np.testing.assert_array_equal(x, np.arange(1.0, 7.0))
    np.testing.assert_array_equal(for_a, [8, 16, 24, 32, 28])
    np.testing.assert_array_equal(for_b, [16, 24, 32, 28, 10])


def test_a_zero_cotangent_hides_infinite_and_nan_slopes(backend):
    def guarded(x):
        y = np.log(x) * np.sqrt(x)
        return np.where(x > 0, y, 0.0).sum()

    gradient = tostatic.grad(tostatic.to_static(guarded, backend=backend))
    np.testing.assert_allclose(gradient(np.array([-1.0, 0.0, 1.0])), [0, 0, 1])


def test_slopes_hoisted_from_an_arm_that_is_not_taken_spoil_no_higher_derivative(backend):
    def guarded(x):
        if x > 0:
            return np.log(x) * np.sqrt(x) + 1 / x + x**x
        return x**4

    third = tostatic.grad(tostatic.grad(tostatic.grad(guarded)))
    compiled = tostatic.to_static(third, backend=backend)
    assert [compiled(np.float64(x)) for x in (0, -1, -2)] == [0, -24, -48]


def test_a_loop_gets_checkpoints_only_once_its_tape_may_not_fit():
    gradient = tostatic.grad(tostatic.to_static(diffuse, backend="reference"), memory=100_000)
    args = np.linspace(0, 1, 102) ** 2, np.full(100, 0.2)
    for steps, recordings in [(5, 1), (50, 1), (500, 2), (900, 2), (7, 2)]:
        gradient(*args, steps)
        assert gradient.stats.recordings == recordings


def test_a_linear_stencil_tapes_nothing():
    def smooth(u, steps):
        for _ in range(steps):
            u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
        return u.sum()

    assert "list" not in str(tostatic.grad(smooth).program(np.ones(9), 5))


def diffuse(u, rate, steps):
    history = np.zeros(steps)
    inner = u[1:-1]
    for step in range(steps):
        inner += rate * np.tanh(u[2:] - 2 * inner + u[:-2])
        history[step] = u[len(u) // 2]
    rate *= 2
    return (u * u).sum() + history.sum()


def test_checkpoints_bound_the_tape():
    compiled = tostatic.to_static(diffuse, backend="reference")
    args = np.random.default_rng(0).random(20002), np.full(20000, 0.2), 100
    found, peaks = [], []
    for memory in (None, 4_000_000):
        gradient = tostatic.grad(compiled, (0, 1), memory=memory)
        gradient(*args[:2], 2)
        tracemalloc.start()
        found.append(np.concatenate(gradient(*args)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    np.testing.assert_array_equal(*found)
    assert peaks[0] > 16_000_000 and peaks[1] < peaks[0] / 2


def test_checkpoints_replay_a_loop_of_unknown_length(backend):
    def settle(x):
        steps = 0
        while np.abs(x).max() > 1e-3:
            x = 0.9 * np.sin(x[::-1])
            steps += 1
        return x.sum() * steps

    compiled, x = tostatic.to_static(settle, backend=backend), np.linspace(0.1, 1, 50)
    expected = tostatic.grad(compiled)(x)
    np.testing.assert_allclose(tostatic.grad(compiled, memory=3000)(x), expected)


def test_an_adjoint_that_overflows_against_a_zero_does_no_harm(backend):
    def grown(rate):
        state = np.array([1.0, 0.0])
        for _ in range(400):
            state = state * np.array([1.0, 10.0]) * rate
        return state.sum()

    assert tostatic.grad(tostatic.to_static(grown, backend=backend))(1.0) == 400.0
