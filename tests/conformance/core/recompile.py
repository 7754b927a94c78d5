"""Successive calls of one function: nothing may be carried over from an earlier call."""

import numpy as np

from case import case

GAIN = 2.0
TABLE = np.zeros(3)
OPTIONS = {"offset": 0}


class Cache:
    def __init__(self, size, position):
        self.values = np.zeros(size)
        self.position = position


def _with_gain(gain):
    global GAIN
    GAIN = gain
    return (np.arange(3.0),)


def _with_table(values, offset):
    TABLE[:] = values
    OPTIONS["offset"] = offset
    return (np.zeros(5),)


def _windows(first, second):
    base = np.arange(1.0, 9.0)
    return base[first : first + 4], base[second : second + 4]


def _twice(x):
    return x, x


@case(*[lambda n=n: (np.arange(float(n)),) for n in (5, 8, 2, 1, 0, 5)])
def lengths_down_to_one_and_zero(x):
    """Slice bounds and len() follow the length of each call's argument."""
    x[1:-1] = x[2:] + len(x)
    x[-3:] *= 2.0
    return x


@case(
    lambda: (np.zeros((3, 3)), np.arange(9.0).reshape(3, 3)),
    lambda: (np.zeros((3, 3)), np.arange(3.0).reshape(1, 3)),
    lambda: (np.zeros((3, 3)), np.arange(3.0).reshape(3, 1)),
    lambda: (np.zeros((2, 4)), np.array(7.0)),
)
def axis_of_length_one_starts_to_broadcast(x, v):
    """An axis that matched in one call may broadcast in the next."""
    x[:] += v
    return x


@case(
    *[
        lambda t=t: (np.array([1, 2, 3], t),)
        for t in (np.float64, np.int64, np.float32, np.uint8, bool, complex)
    ]
)
def dtype_changes_between_calls(x):
    """The same store casts differently for each dtype."""
    x[1:] = x[:-1] * 1.5
    return x


@case(
    *[
        lambda k=k: (np.array([1, 2], np.int8), k)
        for k in (1, 1.0, True, np.int64(1), np.float32(1))
    ]
)
def equal_scalars_of_different_type(x, k):
    """1, 1.0, True and NumPy ones are equal but promote differently."""
    return x * k, k + k


@case(*[lambda k=k: (np.ones(2), k) for k in (0.0, -0.0, 0.25, 0.75, float("nan"), 0.0)])
def float_argument_changes_between_calls(x, k):
    """Each call uses its own float, and -0.0 is not 0.0."""
    x[0] = k
    x[1] = np.copysign(3.0, k) if k == 0 else k * 2.0
    return x


@case(*[lambda i=i: (np.zeros(4), i) for i in (1, 2, -1, -2, 0, -4)])
def integer_index_changes_sign(x, i):
    """An index that was positive in earlier calls wraps once it is negative."""
    x[i] = 1.0
    x[:i] += 2.0
    return x


@case(
    lambda: _windows(0, 4),
    lambda: _windows(1, 0),
    lambda: _windows(0, 1),
    lambda: _twice(np.arange(4.0)),
)
def arguments_begin_to_overlap(a, b):
    """Arguments that were disjoint in the first call may overlap in later ones."""
    a[:] = a * 3.0 + b
    return a - b


@case(lambda: _twice(np.arange(3.0)), lambda: (np.arange(3.0), np.arange(3.0)))
def arguments_stop_being_the_same(a, b):
    """Arguments that were one array in the first call may be two in the next."""
    a[1] = -4.0
    return b * 2.0, a is b


@case(
    lambda: (np.arange(9.0).reshape(3, 3),),
    lambda: (np.arange(9.0).reshape(3, 3).T,),
    lambda: (np.arange(36.0).reshape(6, 6)[1::2, ::-2],),
    exact=False,
)
def layout_changes_with_same_shape(x):
    """Equal shapes do not imply equal strides."""
    x[0, 1:] = x[1:, 0] * 2.0
    return x.sum(axis=0)


@case(lambda: (np.arange(4.0),), lambda: (np.arange(4.0).astype(">f8"),), graph=False, exact=False)
def byte_order_changes_between_calls(x):
    """A big-endian float64 array is not read as a native one."""
    x[1:] += 0.5
    return x.sum()


@case(
    lambda: (np.arange(3.0),),
    lambda: (np.arange(3.0), np.zeros(3)),
    lambda: (np.arange(3.0), None, True),
    lambda: (np.arange(3.0), np.ones(3), True),
)
def optional_arguments_and_flags(x, out=None, negate=False):
    """Defaults, None and boolean flags select the path anew in each call."""
    if out is None:
        out = x
    out[1:] += -x[1:] if negate else x[1:]
    return out


@case(*[lambda t=t: (np.array([1.0, 5.0, 3.0, 7.0]), np.array(t)) for t in (4.0, 0.0, 9.0, 6.0)])
def mask_count_changes_between_calls(x, threshold):
    """The number of selected elements may differ while all argument shapes stay the same."""
    picked = x[x > threshold]
    x[: len(picked)] = picked
    return picked


@case(lambda: _with_gain(2.0), lambda: _with_gain(-3.0), lambda: _with_gain(np.array([1.0, 10.0])))
def global_is_rebound_between_calls(x):
    """A global is looked up in every call."""
    x[1:] *= GAIN
    return x


@case(
    lambda: _with_table([1, 2, 3], 0),
    lambda: _with_table([7, 8, 9], 0),
    lambda: _with_table([7, 8, 9], 2),
)
def global_contents_change_between_calls(x):
    """Changes inside a global array or dict are seen although the object is the same."""
    start = OPTIONS["offset"]
    x[start : start + 3] = TABLE * 2.0
    return x


@case(lambda: (Cache(3, 0), 1.5), lambda: (Cache(3, 2), 2.5), lambda: (Cache(5, 4), 3.5))
def attributes_differ_between_calls(cache, value):
    """Attributes are read from the object passed to this call."""
    cache.values[cache.position] = value
    cache.position += 1
    return cache.values, cache.position


@case(lambda: (0,), lambda: (0,), lambda: (2,), lambda: (0,))
def local_constant_array_is_fresh_in_each_call(i):
    """An array built from literals starts from those literals in every call."""
    counts = np.array([10.0, 20.0, 30.0])
    counts[i] += 1.0
    return counts
