"""Promotion, errors, `where=`, `at` and `reduce` in NumPy's ufuncs."""

import numpy as np

from case import case
from conformance.inputs import grid, ramp, six


@case(lambda: (six(np.float32), np.float64(2)))
def a_python_complex_takes_a_numpy_float_for_a_python_one(x, s):
    return 1j * s, (1j * s) * x, (s * 1j) * x


@case(lambda: (six(int),))
def numpys_integers_wrap_where_sizes_would_not(x):
    i, j = x[2] * 2**62, x[1] + (2**63 - 1)
    return i > 0, i // 3, i % 7, abs(i), j > x[1], j - 1 > j


@case(lambda: (six(), -1), lambda: (six(), 2))
def a_negative_integer_power_fails_after_the_write(x, k):
    x[0] = 7
    return np.int64(3) ** k


@case(lambda: (six(int),))
def where_spares_the_negative_exponents(x):
    return np.power(2, x - 2, out=x.copy(), where=x >= 2)


@case(ramp)
def silenced_errors(x):
    with np.errstate(all="ignore"):
        return x / 0, np.emath.log(x * x * 0)


@case(lambda: (six(np.float32), np.array([0, 0, 1])), lambda: (six(int), np.array([0, 0, 1])))
def at_rounds_from_a_wider_type_at_each_step(x, rows):
    np.add.at(x, rows, 1.1)
    np.negative.at(x, rows[1:])
    np.maximum.at(x, rows, [1.5, 2, 3])


@case(lambda: (six(),))
def a_reduction_over_no_axis_keeps_the_selected_elements(x):
    return np.sum(x[x > 2], axis=())


@case(
    grid,
    lambda: (np.zeros((0, 2), np.float32),),
    lambda: (np.array([[np.nan], [-np.inf]]),),
    exact=False,
)
def sums_of_logarithms(x):
    return np.logaddexp.reduce(x), np.logaddexp2.reduce(x, axis=-1, keepdims=True)
