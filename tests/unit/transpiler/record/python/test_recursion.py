"""How a recursion is recorded, and what happens at its limits."""

import sys

import numpy as np
import pytest

import tostatic
from conformance.python.recursion import depth_of, fibonacci, sorted_list
from oracle import assert_same


def compiled(function):
    return tostatic.to_static(function, full_graph=True, backend="reference")


def test_one_recording_serves_every_depth():
    f = compiled(fibonacci)
    assert [f(n) for n in (9, 0, 1, 12)] == [34, 0, 1, 144]
    assert f.stats.recordings == 1


def test_a_short_recursion_on_sizes_is_unrolled():
    def total(x):
        return x[0] if len(x) == 1 else total(x[::2] + x[1::2])

    assert "loop" not in str(compiled(total).program(np.ones(16)))


def test_the_recursion_limit_is_that_of_each_call():
    f, limit, depth = tostatic.to_static(depth_of, full_graph=True), sys.getrecursionlimit(), 10**6
    chain = np.arange(depth + 1) - 1
    with pytest.raises(RecursionError):
        f(chain, limit)
    sys.setrecursionlimit(2 * depth)
    try:
        assert f(chain, depth) == depth
    finally:
        sys.setrecursionlimit(limit)
    assert f.stats.recordings == 1


def test_a_saved_recursion_ends_by_the_data_of_each_call(tmp_path):
    tostatic.save(compiled(lambda x: np.array(sorted_list(list(x)))), tmp_path / "f", np.ones(9))
    x = np.random.default_rng(0).random(30)
    assert np.array_equal(tostatic.load(tmp_path / "f")(x), np.sort(x))


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def factorials_after_a_write(x, n):
    for k in range(n):
        x[k] += factorial(k) % 101


def memoised_after_a_write(x, n):
    def term(k):
        if k not in memo:
            memo[k] = k if k < 2 else term(k - 1) + term(k - 2)
        return memo[k]

    x[0], memo = x[0] + 1, {}
    return term(4 * n)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", [factorials_after_a_write, memoised_after_a_write])
def test_python_takes_over_from_a_recursion_whose_ints_outgrow_64_bits(function):
    assert_same(function, lambda: (np.zeros(30), 25), backend="reference", full_graph=False)
