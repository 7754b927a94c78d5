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
        for n, k, m in itertools.product((13, 5, 16, 37), (9, 256, 257), (6, 9, 24, 33, 71, 130)):
            a, b = (layout(rng.integers(-9, 9, shape).astype(dtype)) for shape in ((n, k), (k, m)))
            found, transposed = product(a, b)
            assert np.array_equal(found, a @ b) and np.array_equal(transposed.T, a @ b)
    assert not product.stats.host_calls


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_product_in_tiles_is_numpys(dtype):
    rng, product = np.random.default_rng(0), native(lambda a, b: (a @ b, b.T @ b, a @ a.T))
    for n, k, m in [(777, 40, 9), (50, 300, 601), (7, 9001, 33), (130, 2100, 129), (200, 70, 70)]:
        a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in ((n, k), (k, m)))
        for found, expected in zip(product(a, b), (a @ b, b.T @ b, a @ a.T), strict=True):
            assert np.array_equal(found, expected)
    assert not product.stats.host_calls


def test_equal_rows_give_equal_rows_in_any_tile():
    rng = np.random.default_rng(0)
    a, b = np.tile(rng.random(700), (403, 1)), np.tile(rng.random((700, 1)), 531)
    assert len(np.unique(native(lambda a, b: a @ b)(a, b))) == 1


def test_each_large_matrix_of_a_stack_goes_in_tiles():
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 3, 360, 360)).astype(np.float32)
    assert np.array_equal(native(lambda a, b: a @ b)(a, b), a @ b)
