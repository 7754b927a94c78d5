"""The first kernel that touches an array of a list prefetches it, and no result changes."""

import numpy as np

from oracle import assert_equal, observe
from tostatic import grad, to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize


def grid(*shape):
    return np.random.default_rng(0).uniform(0, 1, shape)


def prefetches(function, *arguments):
    return str(schedule(optimize(to_static(function).program(*arguments)))).count("prefetch")


def replayed(u, steps):
    frames = []
    for _ in range(steps):
        frame = np.zeros_like(u)
        frame[1:-1, 1:-1] = u[2:, 1:-1] - u[1:-1, :-2]
        frames.append(frame)
        u += 0.25 * np.roll(frame, 1, 0)
    for step in range(steps):
        u[...] = 0.5 * u + frames[step]
    return u


def diffused(u, k, steps):
    for _ in range(steps):
        u = u + 0.1 * k * (np.roll(u, 1, 0) + np.roll(u, 1, 1) - 2 * u)
    return np.sum(u * u)


def test_a_list_is_prefetched_once_on_the_way_in_and_once_on_the_way_out():
    assert prefetches(replayed, grid(40, 90), 30) == 2


def test_only_the_gradient_of_a_time_loop_prefetches():
    arguments = grid(40, 90), grid(40, 90), 30
    assert not prefetches(diffused, *arguments)
    assert prefetches(grad(diffused, argnums=1), *arguments)


def test_rows_of_any_length_keep_their_values():
    lengths = (2, 3, 63, 64, 511, 512, 513, 514, 1100)
    calls = [lambda columns=columns: [grid(70, columns), 30] for columns in lengths]
    compiled = to_static(replayed, backend="native")
    assert_equal(observe(compiled, replayed, calls), observe(replayed, replayed, calls), exact=True)
