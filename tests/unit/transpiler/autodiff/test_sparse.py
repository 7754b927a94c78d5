"""`SelectedRows`, and gradients that cost only the rows that were read."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tostatic import ConversionError, SelectedRows, grad, to_static

ROWS = np.array([4, 1, 4, -1])


def table():
    return np.random.default_rng(0).random((9, 5))


def row_by_row(t, rows):
    total = 0.0
    for row in rows:
        total += np.sin(t[row]).sum() * t[row, 2]
    return total


READS = [
    lambda t, rows: (t[rows] ** 2).sum(),
    lambda t, rows: (t[rows.reshape(2, 2), 1:3] ** 2).sum() + t[rows, rows % 3].prod(),
    lambda t, rows: (t[6:1:-2] * t[0]).sum() + t.T[1, rows].prod(),
    lambda t, rows: t[rows].sum() if rows[0] > 100 else t[2, rows % 5].prod(),
    row_by_row,
]


@pytest.mark.parametrize(
    ("loss", "backend"), [*((loss, "reference") for loss in READS), (row_by_row, "native")]
)
def test_a_sparse_gradient_is_the_dense_one_without_the_unread_rows(loss, backend):
    compiled = to_static(loss, backend=backend)
    dense, sparse = grad(compiled)(table(), ROWS), grad(compiled, sparse=(0,))(table(), ROWS)
    assert isinstance(sparse, SelectedRows) and sparse.height == 9
    assert_allclose(np.asarray(sparse), dense)
    assert_array_equal(sparse.merged().rows, np.flatnonzero(dense.any(axis=1)))


def test_a_table_that_is_read_whole_gives_all_its_rows():
    found = grad(lambda t: (t.reshape(-1) ** 2).sum(), sparse=(0,))(table())
    assert_allclose(found.to_dense(), 2 * table())


def test_a_written_table_is_refused():
    def loss(t):
        t[0] = 0.0
        return t.sum()

    with pytest.raises(ConversionError, match="sparse"):
        grad(loss, sparse=(0,))(table())


def test_a_training_step_never_allocates_a_table():
    gradient = grad(to_static(READS[0], backend="reference"), sparse=(0,))
    big = np.ones((200_000, 5))
    gradient(big, ROWS)
    tracemalloc.start()
    big -= 0.25 * gradient(big, ROWS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < big.nbytes / 50
    assert_array_equal(big[:6, 0], [1, 0.5, 1, 1, 0, 1])


def update(t, g):
    t -= 0.5 * g
    t += (g * 2 - g / 4).merged()
    return -g, g.to_dense()


def test_arithmetic_is_that_of_the_dense_table_in_python_and_compiled(backend):
    g = SelectedRows(np.array([4, 1, 4]), table()[:3], 9)
    for function in (update, to_static(update, full_graph=True, backend=backend)):
        t = table()
        negated, dense = function(t, g)
        assert_allclose(t, table() + 1.25 * dense)
        assert_allclose(negated.to_dense(), -dense)
    assert_allclose(dense[4], table()[0] + table()[2])
    assert_allclose(table() + np.float64(2) * g, table() + 2 * dense)


def test_mismatches_are_refused():
    with pytest.raises(ValueError, match="one row for each"):
        SelectedRows(ROWS, table(), 9)
    with pytest.raises(ValueError, match="shape"):
        t = table()
        t -= SelectedRows(ROWS, table()[:4], 20)
