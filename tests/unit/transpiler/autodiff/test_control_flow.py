"""Derivatives through shared memory, control flow and lists, in both modes."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tostatic
from derivatives import assert_derivatives
from smooth_programs import smooth_program

PROGRAMS = []


def program(function):
    """Each takes two vectors of six numbers between 0.5 and 1.5."""
    PROGRAMS.append(function)
    return function


def vectors():
    return tuple(np.random.default_rng(1).uniform(0.5, 1.5, (2, 6)).copy())


@program
def swapped_buffers(x, w):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(len(x) - 1):
        new[1:-1] = np.sin(old[2:]) * w[1:-1] + old[:-2] * old[1:-1]
        old, new = new, old
    return old, new


@program
def a_write_through_a_merged_name_is_seen_through_the_others(x, w):
    a, b = x * 2, w * 3
    for i in range(len(x)):
        chosen = a if x[i] > 1 else b
        chosen[i:] *= np.cos(a[i] * b[i])
    return a * b


@program
def a_carried_view_shrinks(x, w):
    y = x * w
    rest = y[:]
    while len(rest) > 1:
        rest[1:] *= np.tanh(rest[0])
        rest = rest[1:]
    return y


@program
def two_carried_names_start_as_one_array(x, w):
    a = b = x * w
    for _ in range(len(x) // 2):
        a *= np.sin(b)
        a, b = b, a + w
    return a, b


@program
def a_reshape_that_is_a_view_or_a_copy(x, w):
    grid = np.outer(x, w)
    viewed, copied = grid[:, ::2].reshape(-1), grid[:, :4].reshape(-1)
    viewed[3:9] *= w
    copied[:6] *= x
    return grid, copied


@program
def a_while_loop_with_break_and_continue(x, w):
    total, i = 0.0, 0
    while True:
        i += 1
        if x[i % 6] > 1.2:
            continue
        total = total * 0.9 + x[i % 6] * w[i % 5]
        if total > 5:
            break
    return float(total)


@program
def a_carried_array_changes_its_length(x, w):
    for i in range(len(w) - 3):
        x = np.concatenate([x[x > x.min()], w[i:]]) * w[i]
    return x


@program
def a_name_is_bound_only_inside_a_loop(x, w):
    last = None
    for i in range(len(x)):
        if last is not None:
            x = x * np.cos(last)
        last = x * w[i]
    return x


@program
def a_list_of_numbers_is_read_changed_and_popped(x, w):
    items = [x[0]]
    for i in range(len(x)):
        items.append(items[-1] * w[i] + items[i // 2])
        items[0] = items[0] * x[i]
    return items.pop(2) * items.pop() + np.array(items)


@program
def a_list_of_arrays_is_read_later(x, w):
    frames = []
    for i in range(len(x)):
        x = np.sin(x * w[i])
        frames.append(x)
    return np.stack(frames) * frames[len(frames) // 2]


@program
def arrays_in_a_list_are_written(x, w):
    frames = []
    for i in range(len(x)):
        x = x * w[i]
        frames.append(x)
        frames[i // 2][i] *= x[0]
    frames.pop(0)
    return np.stack(frames), x


@program
def a_list_is_made_in_each_pass(x, w):
    for i in range(len(x)):
        x[i] = np.array([np.sin(x[j] * w[i]) for j in range(i + 1)]).prod()
    return x


@program
def a_value_is_overwritten_after_the_loop_that_reads_it(x, w):
    for _ in range(len(x)):
        x = np.sin(x * w)
    w *= x
    return w


@program
def overlapping_windows_repeat_elements(x, w):
    windows = sliding_window_view(x, 3)
    return windows * w[:3], windows[[0, 0, 2], [1, 1, 0]], windows[1:].T[2] ** 2


@program
def a_computed_length_of_one_is_broadcast(x, w):
    return x[x == x.max()] * w, x[x > 0] * w


@program
def a_stencil_in_two_dimensions(x, w):
    u = np.outer(x, w)
    for _ in range(len(x) - 3):
        u[1:-1, 1:-1] += w[0] * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, 1:-1])
    return u


@program
def overlapping_and_reversed_writes(x, w):
    x[1:] = x[:-1] * w[1:]
    x[::-1] = x
    y = np.empty(8)
    y[:6], y[2:], y[3] = x, w * x, x[0]
    return y


@program
def parts_of_complex_numbers_are_views(x, w):
    z = x * np.exp(1j * w)
    z.imag[::2] *= z.real[1::2]
    return z * z, np.abs(z)


@program
def masked_stores_and_ufuncs(x, w):
    np.multiply(x, w, out=x, where=w > 1)
    x[x < 0.8] = w[0]
    np.maximum.at(x, [0, 0, 3], w[:3] * 1.5)
    np.multiply.at(x, [1, 1], w[3:5])
    return x


@pytest.mark.parametrize("function", PROGRAMS)
def test_both_modes_match_finite_differences(function):
    assert_derivatives(function, *vectors())


@pytest.mark.parametrize("function", [arrays_in_a_list_are_written, swapped_buffers])
def test_both_modes_run_natively(function):
    assert_derivatives(function, *vectors(), backend="native")


@pytest.mark.parametrize("seed", [1, 3])
def test_a_random_program_has_the_right_derivatives(seed, tmp_path):
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, 8))
    assert_derivatives(smooth_program(seed, tmp_path), a, b, 3)


@pytest.mark.parametrize("function", PROGRAMS)
def test_a_tiny_memory_budget_changes_nothing(function):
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
