"""The reductions inside a kernel: siblings share a loop, and short rows are reduced in lanes."""

import numpy as np
import pytest

from native_builds import native
from oracle import assert_same
from tostatic import to_static
from tostatic.runtime.loops import schedule
from tostatic.transpiler.passes import optimize


def whole_numbers(*shapes):
    """Sums of these are exact in any order."""
    rngs = map(np.random.default_rng, range(len(shapes)))
    return tuple(rng.integers(1, 9, shape).astype(float) for rng, shape in zip(rngs, shapes))


def plan_of(function, *shapes):
    return schedule(optimize(to_static(function).program(*whole_numbers(*shapes))))


def forces(x, y):
    dx, dy = x[:, None] - x, y[:, None] - y
    pull = np.floor(np.sqrt(dx * dx + dy * dy))
    return (dx * pull).sum(1), (dy * pull).sum(1)


def test_sums_over_all_pairs_share_a_loop_and_need_no_matrix():
    (kernel,) = plan_of(forces, 50, 50).kernels()
    assert len(kernel.reductions) == 2 and len({r.loop_vars for r in kernel.reductions}) == 1
    assert_same(forces, *(lambda n=n: whole_numbers(n, n) for n in (700, 13, 0)))


def test_a_sum_that_is_spelled_twice_is_computed_once():
    (kernel,) = plan_of(lambda a: a.mean(0) + a.var(0), (50, 50)).kernels()
    assert len({r.loop_vars for r in kernel.reductions}) == len(kernel.reductions) == 2


def test_an_array_stays_if_its_readers_change_what_it_is_made_from():
    def move(x, v):
        pull = np.floor(np.sqrt(np.abs(x[:, None] - x)))
        x += (pull * v).sum(1) + pull.max(1)

    assert len(plan_of(move, 50, 50).kernels()) == 2
    assert_same(move, lambda: whole_numbers(700, 700))


def test_products_with_a_square_matrix_and_its_transpose_are_not_one_kernel():
    def both(a, x, y):
        x += a @ y
        return a.T @ y + x

    plan = plan_of(both, (50, 50), 50, 50)
    assert all(len(kernel.reductions) == 1 for kernel in plan.kernels())


def of_rows(a):
    return a.sum(1), a.max(1), np.fmin.reduce(a, axis=1), (a * a).min(1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_lanes_take_each_term_of_a_row_once(dtype):
    assert "in lanes" in str(plan_of(of_rows, (50, 50)))
    compiled = native(of_rows)
    for length in [*range(5, 35), 1023, 1025, 2051]:
        a = np.random.default_rng(length).integers(-99, 99, (length + 2, length)).astype(dtype)
        if a.dtype.kind == "f":
            np.fill_diagonal(a[: length - 1 : 2], np.nan)
            a[-1], a[-2, -1] = -0.0, np.inf
        np.testing.assert_equal(compiled(a), of_rows(a))


def test_what_the_rows_of_a_column_share_is_computed_once():
    def spread(a):
        return np.abs(a - np.floor(a.mean(0))).sum(0), a.argmax(0)

    assert "hold values" in str(plan_of(spread, (50, 50)))
    assert_same(spread, *(lambda n=n: whole_numbers((n, 1100)) for n in (13, 1)))
