"""Kernels at sizes that are cut into strips, vectors and blocks, against NumPy."""

import os
import random

import numpy as np
import pytest

from corpus import natively
from oracle import assert_same
from program_check import loaded

COUNT = int(os.environ.get("RANDOM_PROGRAMS", "36")) // 6


@pytest.mark.parametrize("dtype", natively(["f8", "f4", "f2", "i8", "u1", "?"], 3))
def test_searches_find_the_first_extreme_or_nan_at_any_length(dtype):
    def positions(x):
        far = np.abs(x.astype(int) - x.astype(int).max(axis=1, keepdims=True) // 2).argmax(axis=1)
        return x.argmin(), x[-1].argmax(), x.argmin(axis=1), x.argmax(axis=0), far

    def with_nan(x):
        x = np.where(x == 77, np.nan, x)
        return x.argmin(), x.argmax(axis=1), x.argmin(axis=0)

    def sized(*shape):
        return lambda: (np.random.default_rng(0).integers(0, 200, shape).astype(dtype),)

    calls = sized(700, 20), sized(9, 1500), sized(600, 600)
    assert_same(positions, *calls)
    assert_same(with_nan, *calls)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "i1"])
def test_searches_at_the_ends_of_vectors_blocks_and_chunks(dtype):
    def positions(x, ends):
        found = np.empty((len(ends), 3), int)
        for k, end in enumerate(ends):
            found[k] = x[:end].argmax(), x[-end:].argmax(), (-x[:end]).argmin()
        return found

    def make():
        rng = np.random.default_rng(0)
        x = np.sort(rng.integers(-128, 128, 70_000)) - rng.integers(0, 3, 70_000)
        ends = np.append(np.arange(1, 300), (127 << np.arange(3, 10)[:, None]) + [-1, 0, 1])
        return x.clip(-128).astype(dtype), ends

    assert_same(positions, make)


@pytest.mark.parametrize("dtype", ["f8", "f2"])
def test_extremes_that_skip_nan_are_nan_only_if_all_values_are(dtype):
    def extremes(x):
        along = np.fmin.reduce(x, 0), np.fmax.reduce(x, 1), np.fmax.reduce(x, 0, initial=1)
        return *along, np.fmin.reduce(x, None), np.fmax.reduce(x[0]), np.fmin.reduce(x[1])

    def make():
        rng = np.random.default_rng(0)
        x = np.where(rng.random((400, 500)) < 0.9, np.nan, rng.normal(size=(400, 500)))
        x[0], x[1], x[2], x[:, 0] = np.nan, np.inf, -np.inf, np.nan
        return (x.astype(dtype),)

    assert_same(extremes, make)


def test_counts_and_running_totals_of_small_integers():
    def totals(x):
        counts = np.count_nonzero(x), (x[:, 1:] > 0).sum(), (x > 1).sum(dtype=np.int8)
        return *counts, x.cumsum(), x[0][None].cumsum(0), x[0][None].cumsum(1)

    assert_same(totals, lambda: (np.arange(600_000).reshape(3, -1).clip(0, 9).astype("u1"),))


@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_transposes_of_rows_that_compete_for_the_cache(dtype):
    def moved(x, rows):
        return x.T.copy(), x[:77, :77] + x[:77, :77].T, x.T[rows]

    def sized(*shape):
        return lambda: (np.random.default_rng(0).integers(0, 99, shape).astype(dtype), [5, 0, 70])

    assert_same(moved, sized(77, 1024), sized(200, 2048), sized(90, 100))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_float_remainders_are_exact_for_quotients_of_any_size(dtype):
    def make():
        rng = np.random.default_rng(0)
        b = (rng.normal(size=20_000) * 2.0 ** rng.integers(-30, 30, 20_000)).astype(dtype)
        a = (b * np.rint(2 ** rng.uniform(0, 60, len(b)))).astype(dtype)
        return np.nextafter(a, a * rng.integers(0, 3, len(b)).astype(dtype)), b

    assert_same(lambda a, b: (a % b, a // b, np.fmod(-a, b)), make)


def test_sliding_products_of_any_two_lengths():
    def sized(n, m):
        return lambda: (np.arange(n) % 7.0, np.arange(m) % 5.0)

    calls = sized(2000, 9), sized(2000, 1990), sized(50, 33), sized(6, 6)
    assert_same(lambda a, v: (np.convolve(a, v, "valid"), np.correlate(a, v, "same")), *calls)


def random_expression(pick, depth):
    """A matrix of whole numbers that are small enough for any order of addition."""
    if not depth:
        return (
            pick(["a", "b", "a[::-1]", "b[:, ::-1]", "c.T", "a[k]", "b[:, k, None]"]) + " + 0 * a"
        )
    x, y = (f"({random_expression(pick, d)})" for d in (depth - 1, pick(range(depth))))
    axis, fold = pick([0, 1]), pick(["sum", "max", "min", "argmax", "argmin"])
    return pick(
        [
            *[f"({y} + {x}.{fold}({axis}, keepdims=True)) % 50"] * 3,
            f"({y} - {x}.{fold}()) % 50",
            f"{x} * ({y} > 9) + (k > 1)",
            f"np.where(({x} > 9) & (k < 3), {y}, 3)",
            f"np.roll({x}, {pick(['1', '-2', 'k'])}, {axis}) - {y}",
            f"np.pad({x}[1:-1, 1:], ((1, 1), (0, 1))) + {y}",
            f"{x}.cumsum({axis}) % 50",
            f"({y} + {x} @ b[0][:, None]) % 50",
            f"({y} + a[:, 0] @ {x}) % 50",
            f"({y} + ({x} + 1j * {y}).sum({axis}, keepdims=True).imag) % 50",
            f"{x} + ({y} > 20).any({axis}, keepdims=True)",
        ]
    )


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_reductions_of_large_matrices(seed):
    pick = random.Random(seed).choice
    dtype, body = pick(["f8", "f8", "i8", "i4"]), random_expression(pick, 3)

    def sized(n, m):
        rng = np.random.default_rng
        shapes = (n, m), (n, m), (m, n)
        return lambda: (*(rng(k).integers(0, 50, s).astype(dtype) for k, s in enumerate(shapes)), 2)

    function = loaded(f"import numpy as np\ndef program(a, b, c, k):\n    a[...] = {body}\n")
    assert_same(function, sized(530, 601), sized(1100, 7), sized(19, 1300))
