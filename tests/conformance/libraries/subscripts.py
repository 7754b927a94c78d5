"""Keys and values at the limits of NumPy's indexing rules, and keys that a function builds."""

import numpy as np

from case import case
from conformance.inputs import grid, six


@case(
    lambda: (six(), np.array([], bool)), lambda: (six(), six() > 2), lambda: (six(), six()[1:] > 2)
)
def an_empty_mask_fits_any_axis(x, mask):
    x[mask] = 3
    return x[mask]


@case(
    lambda: (np.zeros((3, 0)), np.zeros((2, 2, 0))), lambda: (np.zeros((3, 1)), np.ones((2, 2, 1)))
)
def an_empty_value_may_have_any_leading_axes(x, value):
    x[[0, 1]] = value


@case(*(lambda d=d, v=v: (six(d), v) for d in "?lD" for v in (np.ones(1), np.ones(2), [0, 0])))
def a_sequence_in_one_element(x, value):
    x[1] = 0
    x[0] = value


@case(*(lambda n=n: (np.zeros(n), [True] * n) for n in (5, 6, 7, 0)))
def an_empty_list_is_no_mask(x, key):
    x[key] = np.ones((1, 1))


@case(lambda: (np.array(1.0),))
def a_flag_on_a_0d_array_is_a_mask(x):
    x[True] = np.ones((1, 1))


@case(lambda: (np.zeros((1,) * 63),))
def a_result_has_at_most_64_axes(x):
    return x[None, None].ndim


@case(*(lambda t=t, n=n: (six(t), n) for t, n in [("i1", 255), ("i1", 9), ("u8", -1), ("u8", 9)]))
def one_flat_element_that_overflows_is_a_value_error(x, number):
    x.flat[2] = number


@case(lambda: (np.zeros((6, 6)), 6), lambda: (np.zeros((6, 6)), 0))
def a_list_of_rows_that_may_be_empty_is_stored(x, n):
    x[:n, :n] = [[i - j for i in range(n)] for j in range(n)]


@case(lambda: (six(),), lambda: (-six(),))
def lists_built_at_run_time_as_keys_and_values(x):
    rows = [int(v) for v in x if v > 2]
    np.add.at(x, rows, rows)
    return x[rows], x[[v > 2 for v in x]]


@case(grid)
def loops_over_axes_unroll(x):
    out = np.zeros_like(x)
    for axis in range(x.ndim):
        key = [slice(None)] * x.ndim
        key[axis] = slice(1, None)
        out[tuple(key)] += np.diff(x, axis=axis)
    return out


@case(lambda: (six(),))
def indices_that_were_in_range_are_checked_again_after_a_write(x):
    rows = np.arange(len(x))
    for _ in range(3):
        x[rows] += 1
        rows[::2] += 1


@case(lambda: (six(),))
def a_mask_is_counted_again_after_a_write(x):
    total = x[x > 2].sum()
    for k in range(len(x)):
        total += x[x > 2].sum()
        x[k] = 9
    return total
