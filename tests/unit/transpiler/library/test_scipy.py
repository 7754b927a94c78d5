"""SciPy's special functions, distributions and sparse products."""

import numpy as np
import pytest

from conformance.inputs import grid
from oracle import assert_same


def test_functions_of_scipy(backend):
    special, stats = pytest.importorskip("scipy.special"), pytest.importorskip("scipy.stats")

    def scores(x):
        sums = [
            special.logsumexp(x),
            special.logsumexp(x, 1),
            special.logsumexp(x[0], keepdims=True),
        ]
        return sums, special.softmax(x, 0), special.log_softmax(x, 1), stats.norm.cdf(x, scale=2)

    odd = np.array([[0, -40, 0], [-np.inf] * 3, [np.inf, 1, -np.inf], [1, np.nan, 2]])
    calls = (grid, lambda: (odd,), lambda: (odd[:3].astype(np.float32),))
    assert_same(scores, *calls, backend=backend, exact=False)


@pytest.mark.parametrize("name", ["csr_matrix", "csr_array", "csc_array"])
def test_a_sparse_matrix_times_a_vector(name, backend):
    matrix = getattr(pytest.importorskip("scipy.sparse"), name)(np.triu(grid()[0]))

    def products(matrix, x):
        return matrix @ x, matrix.dot(x * 1j), matrix.shape

    calls = [lambda n=n: (matrix, np.arange(n)) for n in (6, 7)]
    assert_same(products, *calls, backend=backend, exact=False)
