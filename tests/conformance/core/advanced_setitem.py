"""Assignment through integer arrays, lists and boolean masks, alone or mixed with slices."""

import numpy as np

from case import case


@case(
    lambda: (np.zeros(5), np.array([3, -1, 0], np.int32)),
    lambda: (np.zeros(5), np.array([-5, 2, -2], np.int64)),
    lambda: (np.zeros(5), np.array([4, 1, 2], np.uint64)),
)
def index_arrays_of_any_integer_type(x, index):
    """Every integer dtype indexes alike; negatives wrap and the index array is left untouched."""
    x[index] = np.array([1.0, 2.0, 3.0])
    return x


@case(lambda: (np.zeros(4), np.array([1, 0, 1, 1], np.uint8)))
def uint8_index_is_not_a_mask(x, index):
    """A uint8 array holds positions, even when it looks like a mask."""
    x[index] = 9.0
    return x


@case(
    lambda: (
        np.zeros((200, 3), np.int16),
        np.array([130, 199], np.uint8),
        np.array([-1, 100], np.int8),
    )
)
def narrow_index_does_not_overflow_offset(x, unsigned, signed):
    """Offsets are computed in full width, whatever the dtype of the index."""
    x[unsigned, 2] = 1
    x[signed, 1] = 2
    return np.nonzero(x)


@case(lambda: (np.zeros(4),))
def list_of_bools_is_a_mask(x):
    """A list of bools selects by mask, while a list of 0 and 1 selects by position."""
    x[[False, False, True, True]] = 1.0
    x[[0, 0, 1, 1]] += 5.0
    return x


@case(lambda: (np.zeros((3, 3)),))
def list_and_tuple_indices_differ(x):
    """A list picks rows; a tuple picks one element."""
    x[[0, 2]] = 1.0
    x[(0, 2)] = 7.0
    return x


@case(lambda: (np.zeros((3, 4)), np.array([5.0, 6.0])), grad=(0, 1))
def integer_then_list(x, v):
    """An integer and a list together address elements of one row."""
    x[1, [0, 1]] = v
    x[[2, 0], -1] = v
    return x


@case(lambda: (np.zeros((2, 2, 3, 2)), np.arange(1.0, 9.0).reshape(2, 2, 2)), grad=(0, 1))
def adjacent_advanced_indices_stay_in_place(x, v):
    """Neighbouring index arrays put their shared axis where they stand."""
    x[:, [1, 0], [0, 2], :] = v
    return x


@case(lambda: (np.zeros((2, 2, 2, 3)), np.arange(1.0, 9.0).reshape(2, 2, 2)), grad=(0, 1))
def separated_advanced_indices_move_to_front(x, v):
    """Index arrays separated by a slice put their shared axis first."""
    x[:, [1, 0], :, [0, 2]] = v
    return x


@case(lambda: (np.zeros((2, 2, 3)), np.array([[1.0, 2.0], [3.0, 4.0]])))
def integer_counts_as_advanced_when_separated(x, v):
    """x[0, :, list] has the list axis first, unlike x[1][:, list]."""
    x[0, :, [0, 2]] = v
    x[1][:, [0, 2]] = v
    return x


@case(lambda: (np.zeros((4, 4)), np.array([3, 0]), np.array([1, 2, 0])))
def index_arrays_broadcast_together(x, rows, cols):
    """A column of rows and a row of columns address their outer product."""
    x[rows[:, None], cols] = np.arange(1.0, 7.0).reshape(2, 3)
    return x


@case(lambda: (np.zeros((3, 2)), np.array([2]), np.array([[1.0, 2.0]])))
def one_element_index_keeps_its_axis(x, index, v):
    """An index array of shape (1,) is not treated as an integer."""
    x[index] = v
    return x[index], x[index[0]]


@case(
    lambda: (
        np.zeros((2, 3)),
        np.array([[False, True, True], [True, False, False]]),
        np.array([1.0, 2.0, 3.0]),
    )
)
def mask_consumes_values_in_order(x, mask, v):
    """Values are dealt to the True positions one by one; they are not broadcast over the array."""
    x[mask] = v
    return x


@case(
    lambda: (
        np.zeros((2, 3), order="F"),
        np.asfortranarray([[False, True, True], [True, False, True]]),
    )
)
def mask_order_is_row_major_in_any_layout(x, mask):
    """A mask is walked in row-major order even when memory is column-major."""
    x[mask] = np.array([1.0, 2.0, 3.0, 4.0])
    return x


@case(
    lambda: (np.zeros((3, 3)), np.array([True, False, True])),
    lambda: (np.zeros((3, 3)), np.array([False, False, False])),
)
def lower_rank_mask_selects_leading_axis(x, mask):
    """A 1-d mask on a matrix picks rows, and may pick none."""
    x[mask] = np.array([1.0, 2.0, 3.0])
    return x


@case(lambda: (np.zeros((2, 3, 4)), np.array([[True, False, True], [False, False, True]])))
def two_dim_mask_then_integer(x, mask):
    """A 2-d mask uses up two axes, so the integer after it applies to the third."""
    x[mask, 1] = np.array([4.0, 5.0, 6.0])
    return x


@case(
    lambda: (np.zeros((2, 2, 3)), np.array([True, False, True])),
    lambda: (np.zeros(3), np.array([False, True, True])),
    lambda: (np.zeros((2, 2, 2)), np.array([[False, True], [True, False]])),
)
def mask_after_ellipsis(x, mask):
    """A mask after an Ellipsis applies to the trailing axes."""
    x[..., mask] = np.array([1.0, 2.0])
    return x


@case(
    lambda: (np.zeros((2, 2)), True),
    lambda: (np.zeros((2, 2)), False),
    lambda: (np.zeros((2, 2)), 1),
)
def scalar_bool_selects_all_or_nothing(x, flag):
    """True selects the whole array and False nothing; the integer 1 selects a row."""
    x[flag] = 3.0
    return x, x[flag]


@case(lambda: (np.zeros(4), np.array([1, 3, 1, -1, -3]), np.arange(1.0, 6.0)))
def duplicate_index_last_write_wins(x, index, v):
    """The last value for a position stays, also when the repeat is spelled as a negative."""
    x[index] = v
    return x


@case(lambda: (np.ones(3), np.ones(3), np.array([0, 2, 0, 0]), np.array([1.0, 2.0, 4.0, 8.0])))
def augmented_duplicates_do_not_accumulate(x, y, index, v):
    """x[i] += v reads once and keeps the last sum; np.add.at adds every value."""
    x[index] += v
    np.add.at(y, index, v)
    return x, y


@case(lambda: (np.arange(6.0).reshape(3, 2), np.zeros(0, np.int64), np.zeros((0, 2))), grad=(0,))
def empty_index_writes_nothing(x, index, v):
    """An empty index array or list, with a scalar or 0-size value, changes nothing."""
    x[index] = v
    x[[]] = 1.0
    x[:, index] += 2.0
    return x


@case(lambda: (np.arange(12.0).reshape(3, 4), np.array([True, False, False, True])))
def chained_subscripts_write_only_through_views(x, mask):
    """x[i][mask] = v reaches x, while x[list][i] = v writes to a temporary copy."""
    x[1][mask] = -1.0
    x[[0, 2]][0] = -2.0
    return x


@case(lambda: (np.arange(12.0).reshape(3, 4),), grad=(0,))
def rows_permuted_by_index_lists(x):
    """The right side is gathered in full before any row is written."""
    x[[0, 1, 2]] = x[[2, 0, 1]]
    return x


@case(lambda: (np.array([[1.0, 7.0, 3.0], [9.0, 2.0, 4.0]]),))
def computed_index_tuples(x):
    """Results of argmax and nonzero work as indices of a write."""
    x[np.arange(x.shape[0]), x.argmax(axis=1)] = 0.0
    x[np.nonzero(x > 2.5)] *= -1.0
    return x
