"""Our own matrix product, at every kind of edge of its blocks."""

import itertools

import numpy as np
import pytest

from native_builds import native


def strided(a):
    return np.repeat(np.repeat(a, 2, 0), 2, 1)[::-2, ::2]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_product_of_any_shape_and_layout_is_numpys(dtype):
    rng, product = np.random.default_rng(0), native(lambda a, b: (a.T.T @ b, b.T @ a.T))
    for layout in (np.asarray, strided):
        for n, k, m in itertools.product((13, 5, 16, 37), (9, 128, 129), (6, 9, 24, 33, 71, 130)):
            a, b = (layout(rng.integers(-9, 9, shape).astype(dtype)) for shape in ((n, k), (k, m)))
            found, transposed = product(a, b)
            assert np.array_equal(found, a @ b) and np.array_equal(transposed.T, a @ b)
    assert not product.stats.host_calls
