"""Assignment through integers, slices, Ellipsis and None: regions, broadcasting and casts."""

import numpy as np

from case import case


@case(
    lambda: (np.arange(6.0), -6),
    lambda: (np.arange(6.0), -7),
    lambda: (np.arange(6.0), -1),
    lambda: (np.arange(6.0), 0),
)
def negative_step_stop_is_exclusive(x, stop):
    """Going backwards, a stop of -len spares element 0, one lower includes it, and -1 is empty."""
    x[4:stop:-1] = -1.0
    return x


@case(lambda: (np.zeros(8), np.array([1.0, 2.0, 3.0])), grad=(0, 1))
def negative_step_fills_backwards(x, v):
    """The first value goes to the highest position of a reversed slice."""
    x[::-3] = v
    return x


@case(lambda: (np.arange(5.0),), exact=False)
def slice_bounds_are_clamped(x):
    """Slice bounds beyond either end are clamped, even those too large for 64 bits."""
    x[-100:2] = 7.0
    x[3 : 10**30] = 9.0
    x[50:60] = -1.0
    return x


@case(lambda: (np.arange(12.0).reshape(3, 4),))
def zero_length_slices_write_nothing(x):
    """An empty region accepts a scalar, an empty value or a broadcast one, and stays unchanged."""
    x[2:2] = 5.0
    x[:, 3:1] = np.zeros((3, 0))
    x[1:0] = np.ones(4)
    return x


@case(lambda: (np.arange(5.0), 2), lambda: (np.arange(5.0), 0), lambda: (np.arange(5.0), 9))
def tail_of_length_minus_zero_is_everything(x, k):
    """x[-k:] is the whole array when k is 0."""
    x[-k:] = -1.0
    return x


@case(lambda: (np.zeros(7), 2), lambda: (np.zeros(7), -2), lambda: (np.zeros(7), -5))
def step_sign_decides_default_bounds(x, step):
    """Omitted bounds depend on the sign of a step known only at run time."""
    x[::step] = np.arange(1, len(x[::step]) + 1)
    return x


@case(lambda: (np.zeros(3),), lambda: (np.zeros((2, 3)),), lambda: (np.zeros((2, 2, 3)),))
def ellipsis_stands_for_any_number_of_axes(x):
    """An Ellipsis expands to zero or more full slices."""
    x[..., 1] = 4.0
    x[0, ...] += 1.0
    return x


@case(lambda: (np.zeros((2, 3)), np.arange(6.0).reshape(2, 1, 3, 1)), grad=(0, 1))
def several_new_axes_keep_their_places(x, v):
    """Each None adds an axis of length 1 exactly where it is written."""
    x[..., None, :, None] = v
    return x, x[None, 1, None, ::2]


@case(lambda: (np.array(2.0),))
def zero_dim_array_is_writable(x):
    """A 0-d array is written through () and Ellipsis; reading with () gives a scalar."""
    before = x[()]
    x[()] = 5.0
    x[...] *= 3.0
    return before, x


@case(lambda: (np.arange(256.0).reshape((2,) * 8), np.array([-1.0, -2.0])))
def rank_eight_target(x, v):
    """Subscript assignment has no small limit on rank."""
    x[1, :, 0, ::-1, ..., 1, :] = v
    return x


@case(lambda: (np.ones((4, 2)), np.array([[[2.0, 3.0, 5.0, 7.0]]])), grad=(0, 1))
def value_with_extra_leading_ones(x, v):
    """Leading axes of length 1 on the value are dropped to fit the region."""
    x[:, 0] = v
    return x


@case(lambda: (np.zeros((3, 3, 3)), np.array([1.0, 2.0, 3.0])), grad=(0, 1))
def integer_index_drops_axis_before_broadcast(x, v):
    """The value is aligned with the region after integer-indexed axes are removed."""
    x[:, :, 0] = v
    x[:, :, 1:2] = v[:, None]
    x[:, :, 2] = v[:, None]
    return x


@case(lambda: (np.zeros(6, np.int32), np.array([1.9, -1.9, 0.5, -0.5])))
def float_stored_in_int_truncates(x, v):
    """A float stored in an integer array is truncated towards zero."""
    x[:4] = v
    x[4] = 2.999
    x[5:] = -2.999
    return x


@case(lambda: (np.zeros(6, bool), np.array([0.25, 0.0, -0.0, np.nan, 256.0])), exact=False)
def number_stored_in_bool_tests_nonzero(x, v):
    """A number stored in a bool array becomes True unless it equals zero."""
    x[:5] = v
    x[5] = 512
    return x, x.sum()


@case(lambda: (np.zeros(5, np.float16), np.array([0.1, 2049.0, 1e-7, 1.0 + 2.0**-11 + 2.0**-30])))
def float16_store_rounds_once(x, v):
    """A float64 stored as float16 is rounded once, to nearest even, and keeps subnormals."""
    x[:4] = v
    x[4] = 65504
    return x


@case(lambda: (np.zeros(4, np.complex64), np.array([1.5, -2.5])))
def complex_target_takes_real_and_complex(x, v):
    """Storing a real number in a complex array clears the imaginary part."""
    x[:] = 1 + 2j
    x[1:3] = v
    x[3] *= 1j
    return x


@case(lambda: (np.zeros(2, np.int64), np.zeros(2, np.uint64), np.zeros(2)), exact=False)
def constants_keep_all_their_bits(a, b, c):
    """A constant is not passed through a narrower or floating type on its way to the array."""
    a[:] = 2**62 + 1
    b[:] = 2**64 - 1
    c[0] = 0.1
    c[1:] = 1e300
    return a, b, c


@case(lambda: (np.zeros((3, 2)), 4))
def nested_sequences_as_values(x, k):
    """Lists and tuples mixing constants, arguments and elements are converted before the write."""
    x[:2] = [[1, 2.5], [True, k]]
    x[2] = (x[0, 1], x[1, 1])
    x[0] = [x[0, 1], x[0, 0]]
    return x


@case(lambda: (np.array([np.nan, np.inf, -np.inf, 1e300]), np.array([1.0, 2.0, 3.0, 1e-300])))
def overwrite_ignores_old_contents(x, v):
    """Old NaN, infinite or huge contents have no effect on what is stored."""
    x[:] = v
    return x


@case(lambda: (np.arange(8.0), np.array([2, 5], np.int32), np.array(7)))
def array_elements_as_bounds_and_indices(x, bounds, last):
    """NumPy integers and 0-d integer arrays serve as slice bounds and as indices."""
    x[bounds[0] : bounds[1]] = np.int64(-3)
    x[last] = np.float32(0.5)
    return x


@case(lambda: (np.zeros((2, 3, 4)), 1), lambda: (np.zeros((2, 3, 4)), -1))
def index_tuple_built_from_slice_objects(x, axis):
    """A tuple of slice objects built at run time indexes like the literal form."""
    index = [slice(None)] * x.ndim
    index[axis] = slice(1, None, 2)
    x[tuple(index)] = 1.0
    return x
