"""The sorting network for many short rows."""

import numpy as np
import pytest

from native_builds import native


def both_ways(a):
    return np.sort(a.T.copy(), axis=0), np.sort(a[:, :9], stable=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32])
def test_rows_of_every_short_length_are_sorted_as_by_numpy(dtype):
    rng, compiled = np.random.default_rng(0), native(both_ways)
    is_float = np.dtype(dtype).kind == "f"
    limits = (np.finfo if is_float else np.iinfo)(dtype)
    odd = [limits.min, limits.max, 0, -1, *[np.inf, -np.inf, np.nan, -np.nan] * is_float]
    for length in range(1, 35):
        a = rng.integers(-99, 99, (3001, length)).astype(dtype)
        a.flat[rng.integers(0, a.size, 300)] = rng.choice(np.array(odd, dtype), 300)
        a[40:50, ::2], a[40:50, 1::3] = -0.0, 0.0
        for found, expected in zip(compiled(a), both_ways(a), strict=True):
            np.testing.assert_array_equal(found, expected)
            assert np.array_equal(*(np.signbit(x[x == 0]) for x in (found, expected)))
    assert not compiled.stats.host_calls
