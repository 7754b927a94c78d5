"""Failing statements raise NumPy's exception type and leave exactly the earlier writes behind."""

import numpy as np

from case import case


def _read_only(x):
    x.flags.writeable = False
    return x


@case(*[lambda i=i: (np.zeros(4), i) for i in (3, 4, -5, -4)])
def index_error_between_two_writes(x, i):
    """The write before an out-of-range index stays and the one after it never happens."""
    x[1] = 1.0
    x[i] = 2.0
    x[2] = 3.0
    return x


@case(lambda: (np.zeros((3, 2)), 1), lambda: (np.zeros((3, 2)), 2))
def column_index_does_not_spill_into_next_row(x, j):
    """Each axis is checked on its own, even when the flat offset would be valid."""
    x[:2, j] = 1.0
    return x


@case(lambda: (np.zeros(4), np.array([0, 1, 2])), lambda: (np.zeros(4), np.array([0, 1, 4])))
def bad_index_array_writes_nothing(x, index):
    """All indices are checked before the first element is written."""
    x[index] = 5.0
    return x


@case(lambda: (np.zeros(4), 4), lambda: (np.zeros(4), 6))
def loop_runs_off_the_end(x, n):
    """A loop that goes out of range keeps the writes of all earlier iterations."""
    for i in range(n):
        x[i] = i + 1.0
    return x


@case(lambda: (np.arange(3.0), np.array([0, 2])), lambda: (np.arange(3.0), np.array([0, 3])))
def unused_read_still_raises(x, index):
    """An out-of-range read raises although its result is never used."""
    x[index]
    x[0] = 9.0
    return x


@case(*[lambda n=n: (np.zeros(5), np.ones(n)) for n in (3, 2, 1, 0)])
def value_shape_mismatch(x, v):
    """A value that cannot be broadcast raises ValueError after the earlier write."""
    x[0] = 7.0
    x[1:4] = v
    return x


@case(lambda: (np.zeros(3), np.ones((1, 3))))
def in_place_operator_rejects_leading_one(x, v):
    """Assignment drops a leading axis of length 1, but += raises ValueError."""
    x[:] = v
    x[:] += v
    return x


@case(*[lambda n=n: (np.zeros(3), np.arange(n) == 0) for n in (3, 2, 4)])
def mask_of_wrong_length(x, mask):
    """A mask that is too short or too long raises IndexError even if its True entries fit."""
    x[mask] = 1.0
    return x


@case(lambda: (np.array([1.0, -1.0, 2.0]),), lambda: (np.array([1.0, 1.0, 2.0]),))
def mask_count_differs_from_value_count(x):
    """The number of values must match the number of True entries."""
    x[x > 0] = np.array([8.0, 9.0])
    return x


@case(lambda: (np.zeros(3), np.zeros(3)), lambda: (np.zeros(3), _read_only(np.zeros(3))))
def read_only_target(a, b):
    """Writing through a view of a read-only array raises ValueError."""
    a[0] = 1.0
    b[1:][0] = 2.0
    a[1] = 3.0
    return a


@case(lambda: (np.arange(3),))
def in_place_float_into_int_is_refused(x):
    """Assignment truncates floats, but an in-place operator raises a casting TypeError."""
    x[:] = x * 1.5
    x[:] *= 1.5
    return x


@case(*[lambda k=k: (np.zeros(2, np.uint8), k) for k in (255, 256, -1)])
def python_int_out_of_range_for_dtype(x, k):
    """Storing a Python integer that does not fit raises OverflowError."""
    x[0] = 1
    x[1] = k
    return x


@case(lambda: (np.zeros(3), 1), lambda: (np.zeros(3), 1.0), lambda: (np.zeros(3), np.array([1.0])))
def float_index_is_refused(x, i):
    """A float index raises IndexError even when it is a whole number."""
    x[i] = 1.0
    return x


@case(lambda: (np.array([1.0, 2.0]),), lambda: (np.array([-1.0, 2.0]),))
def name_unbound_on_the_taken_path(x):
    """Using a name that the taken branch did not bind raises UnboundLocalError."""
    if x[0] > 0:
        step = 2.0
    x[0] = 0.0
    x[1] += step
    return x


@case(lambda: (np.array([1.0]),), lambda: (np.array([1.0, 2.0]),))
def truth_of_a_longer_array(x):
    """Only an array of one element can be a condition."""
    x += 1.0
    if x > 0:
        x[0] = 0.0
    return x


@case(lambda: (np.array([1.0, 2.0]),), lambda: (np.array([1.0, -2.0]),))
def explicit_raise_on_array_values(x):
    """A raise under a data-dependent condition fires only then, after the earlier write."""
    x[0] *= 2.0
    if (x < 0).any():
        raise ArithmeticError("negative entry")
    x[1] *= 2.0
    return x


@case(lambda: (np.ones(2), 2), lambda: (np.ones(2), 0))
def python_division_by_zero_raises(x, n):
    """Dividing Python numbers by zero raises, unlike dividing array elements."""
    x[0] = x[0] / n
    x[1] = 1.0 / n
    return x
