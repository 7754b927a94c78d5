"""Under `exact=True`, the functions that usually round differently have NumPy's bits.

The suite takes a seeded share of the library's calls, each in one dtype. TOSTATIC_TEST_ALL=1
compiles every call in all inexact dtypes, and adds the samples.
"""

import cmath
import math
import os
import random
import warnings

import numpy as np
import pytest

import tostatic
from catalogue import SAMPLES
from library_calls import ROUNDED
from numpy_calls import arguments, as_functions
from oracle import assert_equal
from state import leaves

EVERYTHING = bool(os.environ.get("TOSTATIC_TEST_ALL"))
DTYPES = ["float64", "float32", "complex128", "complex64", "float16"]


def exactly(function, backend="native", full_graph=True):
    return tostatic.to_static(function, backend=backend, full_graph=full_graph, exact=True)


def assert_same_bits(compiled, make):
    def observed(function):
        args = make()
        return leaves((function(*args), args), "")

    with warnings.catch_warnings(action="ignore"):
        assert_equal(observed(compiled), observed(compiled.__wrapped__), exact=True)


def test_the_calls_that_round(tmp_path):
    rows = ROUNDED if EVERYTHING else random.Random(0).sample(ROUNDED, len(ROUNDED) // 3)
    for row, function in as_functions(rows, tmp_path).items():
        compiled = exactly(function, "native" if EVERYTHING else "reference", full_graph=False)
        for dtype in DTYPES if EVERYTHING else [random.Random(row).choice(DTYPES[:2])]:
            try:
                with warnings.catch_warnings(action="ignore"):
                    function(*arguments(row, dtype))
            except Exception:
                continue
            try:
                assert_same_bits(compiled, lambda r=row, d=dtype: arguments(r, d))
            except AssertionError as error:
                raise AssertionError(f"{row}, in {dtype}") from error


@pytest.mark.skipif(not EVERYTHING, reason="it is slow")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample(name):
    assert_same_bits(exactly(SAMPLES[name].run), lambda: SAMPLES[name].inputs("small"))


def test_a_mandelbrot_set_in_single_precision():
    def escape_counts(c):
        z, counts = np.zeros_like(c), np.zeros(c.shape, int)
        for _ in range(100):
            inside = np.abs(z) < 2
            z[inside] = z[inside] ** 2 + c[inside]
            counts += inside
        return counts, z

    c = (np.linspace(-2, 1, 150) + 1j * np.linspace(-1, 1, 100)[:, None]).astype(np.complex64)
    assert_same_bits(compiled := exactly(escape_counts), lambda: (c,))
    assert not compiled.stats.host_calls


def test_sums_products_and_special_values_at_any_length():
    def rounded(z, x):
        w, m = z[::-1].copy(), np.outer(x, x[:3])
        totals = z.sum(), x.sum(), np.exp(x).mean(), (z * w).sum(), m.sum(0)
        products = np.dot(x, m), m @ x[:3], m.T @ m, np.linalg.norm(x)
        odd = np.where(x > 1, np.inf, np.where(x < -1, np.nan, np.round(x))) * z.real + 1j * w.imag
        numbers = math.exp(x[0]), cmath.exp(z[0]) ** 3
        return totals, products, numbers, z * odd, abs(odd), z / w, np.sin(x)

    def make(n):
        x, re, im = np.random.default_rng(n).standard_normal((3, n))
        return re + 1j * im, x.astype(np.float32)

    compiled = exactly(rounded)
    for n in (200_003, 7, 8, 9, 64, 65, 128, 129, 257, 1031, 8193):
        assert_same_bits(compiled, lambda n=n: make(n))


def test_a_rotation_of_pairs_is_not_contracted():
    """This holds without `exact` too. Some releases of gcc would fuse its products and sums."""

    def rotated(p, c):
        out = np.empty_like(p)
        for i in range(len(p)):
            out[i, 0] = p[i, 0] * c[i, 0] - p[i, 1] * c[i, 1]
            out[i, 1] = p[i, 0] * c[i, 1] + p[i, 1] * c[i, 0]
        return out

    p, c = np.random.default_rng(0).random((2, 100, 2))
    assert_same_bits(tostatic.to_static(rotated, backend="native"), lambda: (p, c))
