"""Native code may round differently from NumPy, but never worse, and always in the same way."""

import math

import numpy as np
import pytest

from oracle import assert_same
from tostatic import to_static


def native(function):
    return to_static(function, full_graph=True, backend="native")


def test_a_product_overflows_only_where_numpys_does():
    def products(x, rows):
        return (
            x.prod(),
            np.prod(x.astype(np.float32)),
            np.prod(x + 0j),
            np.prod(x + 1, initial=0.0),
            rows.prod(axis=1),
            rows.T.prod(axis=0),
            np.nanprod(x),
        )

    lines = [np.arange(3000.0), np.tile([10.0, 0.1], 200_000), np.tile([1e-30, 1e30], 40)]
    assert_same(products, *[lambda x=x: (x, np.stack([x] * 3)) for x in lines], exact=False)


def long_sums(x, cube, column):
    return (
        x.sum(axis=1),
        x[:, ::2].sum(axis=1) * 2,
        x.mean(axis=1) * x.shape[1],
        (x + 0j).sum(axis=1).real,
        (column[:, None] * x[0]).sum(axis=1),
        x.T.copy().T.sum(axis=1),
        cube.sum(axis=(1, 2)),
        cube[:, :, :2].sum() * 0.75,
        x.sum() / 2,
    )


def test_the_error_of_a_sum_does_not_grow_with_its_length():
    x = np.full((2, 1_200_000), 0.1)
    for found in native(long_sums)(x, x.reshape(2, -1, 3), np.ones(40)):
        np.testing.assert_allclose(found, math.fsum(x[0]), rtol=3e-14)


def test_long_sums_keep_infinities_and_zeros():
    def sums(x):
        return x.sum(), x.sum(axis=0), x.sum(axis=1)

    def holding(*values):
        x = np.zeros((1200, 1200))
        x[5, 5], x[5, 1100], x[1100, 5] = values
        return (x,)

    odd = [(np.inf, 1, 1), (np.inf, -np.inf, np.nan), (1e308, 1e308, 1e308), (0, 0, 0)]
    assert_same(sums, *[lambda values=values: holding(*values) for values in odd])


def test_equal_rows_have_equal_sums():
    def windows(x, weights):
        return np.convolve(x, weights, "valid"), (x[:, None] * weights).sum(axis=1)

    weights = np.random.default_rng(0).random(45)
    for length in (557, 1070):
        assert all(len(set(sums)) == 1 for sums in native(windows)(np.full(length, 0.3), weights))


def test_a_product_with_a_vector_treats_all_rows_alike():
    compiled, rng = native(lambda a, v: a @ v), np.random.default_rng(0)
    for rows, columns in ((3, 50), (33, 7), (515, 45), (130, 2100)):
        a, v = rng.random((rows, columns), np.float32), rng.random(columns, np.float32)
        np.testing.assert_allclose(compiled(a, v), a.astype(float) @ v, rtol=4e-7)
        assert len(set(compiled(a[[0] * rows], v))) == 1


def test_a_sum_equals_itself():
    def differences(x):
        sums, products = x.sum(axis=0), x[:, 0] @ x
        return (sums - sums[0])[0], (products == products[3]).sum()

    compiled, rng = native(differences), np.random.default_rng(0)
    assert all(compiled(rng.standard_normal((370, 19))) == (0, 1) for _ in range(5))


FUNCTIONS = (np.exp, np.log, np.sin, np.tanh, np.cbrt, np.log1p, np.arctan)


def everywhere(x):
    def applied(v):
        mixed = (v**v, np.hypot(v, 0.3), np.logaddexp(v, 0.1), np.exp(v * 1j).imag)
        return [*[function(v) for function in FUNCTIONS], *mixed]

    widened = np.exp(x) + np.zeros(len(x))  # With doubles, a loop has fewer lanes of floats.
    return applied(x), applied(x[::3]), applied(x[0]), widened


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_equal_inputs_give_equal_outputs(dtype):
    compiled = native(everywhere)
    for value in np.random.default_rng(0).uniform(0.1, 3, 40):
        x = np.full(95, value, dtype)
        whole, strided, alone, widened = compiled(x)
        for arrays in zip(whole, strided, alone, strict=True):
            assert len(set(np.hstack(arrays))) == 1
        assert set(widened) == {whole[0][0]}
        np.testing.assert_allclose(alone, everywhere(x)[2], rtol=8 * np.finfo(dtype).eps)


def test_results_that_numpy_has_exact_are_exact():
    def inverses(n, odd):
        return (
            np.cbrt(n**3).astype(int),
            np.cbrt(-(n[12] ** 3)).astype(int),
            np.cbrt(odd),
            np.log2(2.0 ** n[:60]),
            np.log10(10.0 ** n[:20]),
            np.hypot(3 * n, 4 * n),
            n ** (n % 5),
        )

    odd = np.array([0.0, -0.0, np.inf, -np.inf, np.nan] * 4)
    assert_same(inverses, lambda: (np.arange(1.0, 2000.0), odd))
