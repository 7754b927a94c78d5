"""Constant powers become products and roots, which must keep the values of `pow`."""

import numpy as np
import pytest

from oracle import assert_same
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


@pytest.mark.parametrize("dtype", "fdDi")
def test_run_time_exponents_agree_with_numpy(dtype):
    compiled = to_static(lambda x, p: x**p, backend="native", full_graph=True)
    x = np.linspace(-9, 9, 301).astype(dtype)
    if dtype in "fd":
        x[:5] = -0.0, 0.0, np.inf, np.nan, np.finfo(dtype).tiny
    x += 0.5j if dtype == "D" else -0.0 if dtype in "fd" else 0
    for exponent in (2, 1, 0, 3, 5) if dtype == "i" else (2.0, 0.5, 1.0, -1.0, 0.0, 3.0, 2.5, 4.0):
        with np.errstate(all="ignore"):
            got, wanted = compiled(x, exponent), x**exponent
        is_exact = dtype != "D" and exponent in (2, 0.5, 1, -1, 0)
        np.testing.assert_allclose(got, wanted, 0 if is_exact else 1e-6 if dtype == "f" else 1e-14)
        assert (np.signbit(got.real) == np.signbit(wanted.real))[wanted == 0].all()


def test_a_run_time_exponent_may_meet_a_mask():
    def masked_powers(x, mask, p):
        picked = (x**p)[mask]
        x[mask] **= p
        x **= p
        return picked

    x = np.linspace(0, 2, 3001)
    calls = [lambda p=p: (x.copy(), np.arange(3001) % 97 == 0, p) for p in (2.0, 0.5, 1.5)]
    assert_same(masked_powers, *calls, backend="native", exact=False)
