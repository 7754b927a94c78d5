"""Constant powers become products and roots, which must keep the values of `pow`."""

import numpy as np
import pytest

from tostatic import to_static


def powers(x):
    e = (0.125, 0.875, 1.5, 2.25, 3, 5, 8, -0.5, -0.375, -1.5, -2, -3, -7.875)
    return np.stack([x**exponent for exponent in e])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_powers_agree_with_pow(dtype):
    info = np.finfo(dtype)
    sizes = [0, np.inf, np.nan, 1, info.max, info.tiny, *np.geomspace(1e-30, 1e30, 400)]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    with np.errstate(all="ignore"):
        wanted = powers(x)
    got = to_static(powers, backend="native", full_graph=True)(x)
    np.testing.assert_allclose(got, wanted, rtol=12 * info.eps, atol=info.tiny)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()
