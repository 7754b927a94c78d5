"""Searches that are narrowed by the spacing of the vector, or by the order of the values."""

import numpy as np
import pytest

from tostatic import grad, to_static

WILD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e308, -1e308]


def vectors(rng):
    even = np.linspace(-1, 1, 400)
    yield from (even, even**3, np.sort(rng.random(400)), even.round(1), np.zeros(400))
    yield from (np.sort([*even, end, end]) for end in WILD)
    yield from (np.sort([*even, *WILD]), even * 1e308, even * 5e-324, np.full(400, np.nan))


def queries(a, size, rng):
    mixed = rng.permutation([*rng.choice(a, size // 2), *rng.uniform(-2, 2, size // 2), *WILD])
    return mixed, np.sort(mixed), np.sort(mixed)[::-1].copy()


def searches(a, values):
    return np.searchsorted(a, values), np.searchsorted(a, values, "right")


@pytest.mark.parametrize(("backend", "size"), [("reference", 200), ("native", 5000)])
def test_a_search_finds_what_numpy_finds(backend, size):
    rng, compiled = np.random.default_rng(0), to_static(searches, backend=backend, full_graph=True)
    for a in vectors(rng):
        for values in queries(a, size, rng):
            np.testing.assert_array_equal(compiled(a, values), searches(a, values))


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float16, bool])
def test_any_dtype_and_layout_may_be_searched(dtype):
    rng, compiled = np.random.default_rng(0), to_static(searches, backend="reference")
    a, values = (rng.integers(0, 16, shape) ** 2 for shape in (300, (60, 50)))
    if dtype is np.int64:  # Neighbours are then equal as floats.
        a, values = a + 2**62, values + 2**62
    a, values = np.sort(a.astype(dtype)), values.astype(dtype).T
    np.testing.assert_array_equal(compiled(a, values), searches(a, values))


def test_an_interpolation_of_many_points_has_the_slopes_of_its_segments():
    knots, x = np.linspace(0, 1, 50) ** 3, np.linspace(0.001, 0.999, 3000)
    slopes = grad(to_static(lambda x: np.interp(x, knots, knots**2).sum(), backend="reference"))(x)
    segments = np.searchsorted(knots, x)
    np.testing.assert_allclose(slopes, knots[segments] + knots[segments - 1])
