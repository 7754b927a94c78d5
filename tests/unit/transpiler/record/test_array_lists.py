"""A long list of arrays from outside is one input of the program."""

import numpy as np
import pytest

from oracle import assert_gradients, assert_same


def rows(count, dtype=float):
    return [np.arange(3, dtype=dtype) + k for k in range(count)]


def accumulate(total, arrays):
    for each in arrays:
        total += each[::-1]
    return arrays[-1]


def with_a_view_of_the_total():
    total = np.ones(3)
    return total, [*rows(9), total[:], *rows(2)]


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_no_python_fetches_the_items_and_other_lists_are_told_apart(backend):
    compiled = assert_same(
        accumulate,
        lambda: (np.ones(3), rows(12)),
        lambda: (np.ones(3), rows(40)),
        lambda: (np.ones(3), rows(12, int)),
        with_a_view_of_the_total,
        backend=backend,
    )
    assert (compiled.stats.recordings, compiled.stats.host_calls) == (3, 0)


def test_rows_of_one_table_are_apart_from_its_other_rows_only():
    def cut(row):
        table = np.arange(39.0).reshape(13, 3).copy()
        return table[row], list(table[1:])

    calls = lambda: (np.ones(3), rows(12)), lambda: cut(0), lambda: cut(4)
    assert assert_same(accumulate, *calls).stats.recordings == 2


def test_a_gradient_reads_them_as_data():
    def loss(weights, arrays):
        return sum(np.tanh(each @ weights / 20) for each in arrays)

    assert_gradients(loss, lambda: (np.ones(3), rows(12)), backend="reference")
