"""The vector forms of exp, log, pow and tanh: their errors, and their special values."""

import numpy as np
import pytest

from tostatic import to_static

SIZES = [
    0,
    5e-324,
    1e-310,
    1e-30,
    0.5,
    1 - 2**-53,
    1,
    1 + 2**-52,
    2,
    2.5,
    3,
    88.8,
    104,
    709.7,
    709.8,
]
SIZES += [745.2, 2**52 + 1, 2**53, 1e300, np.finfo(float).max, np.inf, np.nan]
SPECIALS = np.array([SIZES, np.negative(SIZES)]).ravel()


@to_static(backend="native", full_graph=True)
def functions(x, y):
    a, b = x.astype(np.float32), (y / 8).astype(np.float32)
    return np.exp(x), np.log(x), np.tanh(x), x**y, np.exp(a), a**b


def units_off(x, y):
    """The largest error of each function. What is not finite, or is zero, must be just that."""
    worst = []
    with np.errstate(all="ignore"):
        wide, (a, b) = x.astype(np.longdouble), np.float32([x, y / 8]).astype(float)
        truths = np.exp(wide), np.log(wide), np.tanh(wide), wide**y, np.exp(a), a**b
        for got, truth in zip(functions(x, y), truths, strict=True):
            rounded = truth.astype(got.dtype)
            is_usual = np.isfinite(rounded) & (rounded != 0)
            assert repr(got[~is_usual].tolist()) == repr(rounded[~is_usual].tolist())
            unit = np.abs(rounded - np.nextafter(rounded, 0))
            worst.append(np.max((np.abs(got - truth) / unit)[is_usual]))
    return np.array(worst)


def test_special_values():
    x, y = (each.ravel() for each in np.meshgrid(SPECIALS, [*SPECIALS, 8, 24, -24]))
    assert (units_off(x, y) <= 4).all()


@pytest.mark.parametrize("low, high", [(0.9, 1.1), (-0.1, 0.1), (-20, 20), (-740, 700)])
def test_errors_are_within_four_units(low, high):
    """That is the bound of libmvec's, which stand in for ours on other processors."""
    x, exponent = np.random.default_rng(0).uniform((low, -700), (high, 700), (20_000, 2)).T
    assert (units_off(x.copy(), exponent / np.log(np.abs(x))) <= 4).all()


def test_whole_powers_are_exact():
    base, exponent = (each.ravel() for each in np.mgrid[-12:13, 0:15])
    powers = functions(base.astype(float), exponent.astype(float))[3]
    assert powers.tolist() == (base**exponent).tolist()
    powers, is_small = functions(base.astype(float), 8.0 * exponent)[5], abs(base**exponent) < 2**24
    assert powers[is_small].tolist() == (base**exponent)[is_small].tolist()


def test_the_best_flags_build_them():
    """A build that has had to fall back to others is not kept."""
    functions(np.ones(99), np.ones(99))
    assert functions._latest.built
