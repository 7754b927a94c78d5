"""Arrays that share memory: overlap, views versus copies, layouts and what results alias."""

import numpy as np

from case import case

SCRATCH = np.zeros(4)


def _twice(x):
    return x, x


def _windows(first, second):
    base = np.arange(1.0, 9.0)
    return base[first], base[second]


def _read_only(x):
    x.flags.writeable = False
    return x


def _view_of_scratch():
    SCRATCH[:] = [1.0, 2.0, 3.0, 4.0]
    return (SCRATCH[1:],)


@case(lambda: (np.arange(6.0),), lambda: (np.arange(70.0),), grad=(0,))
def shift_right_reads_old_values(x):
    """An overlapping copy reads the values from before the write."""
    x[1:] = x[:-1]
    return x


@case(lambda: (np.arange(16.0).reshape(2, 8), 1, 3), lambda: (np.arange(16.0).reshape(2, 8), 3, 1))
def overlap_direction_known_only_at_run_time(x, src, dst):
    """A move within one row is right whichever way the two windows overlap."""
    x[1, dst : dst + 5] = x[1, src : src + 5]
    return x


@case(lambda: (np.arange(1.0, 8.0),), grad=(0,))
def overlapping_augmented_add_is_not_a_scan(x):
    """x[1:] += x[:-1] adds old neighbours; it is not a running sum."""
    x[1:] += x[:-1]
    return x


@case(lambda: (np.arange(9.0).reshape(3, 3),), grad=(0,))
def subtract_own_transpose(x):
    """An in-place operator reads the transposed operand as it was before."""
    x -= 0.5 * x.T
    x -= x.T
    return x


@case(lambda: (np.arange(2.0, 14.0).reshape(3, 4),), grad=(0,))
def broadcast_operand_is_part_of_target(x):
    """A row broadcast over its own matrix keeps its old values for every row."""
    x /= x[0]
    return x


@case(lambda: _twice(np.arange(4.0)))
def same_array_passed_twice(a, b):
    """A write through one parameter is seen through the other."""
    a[0] = 10.0
    b[1:] += b[0]
    return a * b


@case(
    lambda: _windows(slice(2, 7), slice(0, 5)),
    lambda: _windows(slice(0, 5), slice(6, 1, -1)),
    exact=False,
)
def overlapping_views_as_arguments(dst, src):
    """Distinct argument objects may still overlap in memory."""
    dst += src
    return src.sum()


@case(lambda: (np.arange(6.0).reshape(3, 2), np.arange(3.0)))
def tuple_swap_copies_elements_but_not_rows(m, v):
    """Elements are read as scalars and swap; rows are views, so one row is duplicated."""
    v[0], v[2] = v[2], v[0]
    m[0], m[2] = m[2], m[0]
    return m, v


@case(
    lambda: (np.arange(6.0).reshape(2, 3),),
    lambda: (np.asfortranarray(np.arange(6.0).reshape(2, 3)),),
    lambda: (np.arange(12.0).reshape(2, 6)[:, ::2],),
)
def reshape_and_ravel_view_or_copy_by_layout(x):
    """reshape is a view when strides allow, ravel only when contiguous, flatten never."""
    x.reshape(-1)[1] = -1.0
    x.ravel()[2] = -2.0
    x.flatten()[3] = -3.0
    return x


@case(lambda: (np.arange(5.0),), lambda: (np.arange(5, dtype=np.float32),))
def conversions_alias_when_nothing_changes(x):
    """asarray and astype(copy=False) alias when the dtype matches; array and astype copy."""
    np.asarray(x[1:], dtype=np.float64)[0] = -1.0
    x.astype(np.float32, copy=False)[2] = -2.0
    np.array(x)[3] = -3.0
    x.astype(x.dtype)[4] = -4.0
    return x


@case(lambda: (np.arange(1.0, 5.0),))
def neutral_arithmetic_returns_a_new_array(x):
    """Multiplying by one or adding zero gives an array that shares nothing with its operand."""
    y = x * 1.0
    y[0] = -1.0
    return y, x + 0, +x


@case(lambda: (np.arange(4.0),))
def equal_expressions_are_separate_arrays(x):
    """Two equal expressions give two arrays that can be written independently."""
    a, b = np.zeros(4), np.zeros(4)
    a[1] = x[3]
    return a, b, x + 1.0, x + 1.0


@case(lambda: (np.arange(12.0).reshape(3, 4),))
def returned_views_share_memory(x):
    """Returned views alias the argument, or each other, as they did inside the function."""
    fresh = x * 2.0
    column = x[::-1, 1]
    x[0] = -1.0
    return column, x.T, fresh, fresh[1:]


@case(lambda: (np.arange(4.0),))
def augmented_assignment_mutates_and_plain_rebinds(x):
    """y += 1 writes to the shared array; y = y + 1 ends the sharing."""
    y = x
    y += 1.0
    y = y + 1.0
    y[0] = -5.0
    return y


@case(lambda: (np.arange(1.0, 7.0),))
def ufunc_out_overlaps_input(x):
    """out= acts as if inputs were read first, and the call returns the out array."""
    result = np.multiply(x[:-2], x[1:-1], out=x[2:])
    result[0] += 100.0
    return result


@case(lambda: (np.arange(9.0).reshape(3, 3), np.arange(9.0).reshape(3, 3) - 4.0), exact=False)
def matmul_into_its_own_operand(a, b):
    """A matrix product written over one operand uses the old operand throughout."""
    np.matmul(a, b, out=a)
    return a


@case(
    lambda: (np.arange(24.0).reshape(4, 6)[::-1, ::-2], np.broadcast_to(np.arange(3.0), (4, 3))),
    lambda: (np.arange(12.0).reshape(3, 4).T, np.broadcast_to(2.0, (4, 3))),
    exact=False,
)
def negative_and_zero_strides(x, v):
    """Reversed, transposed and broadcast arguments are addressed through their strides."""
    x[1:3] += v[:2]
    x[-1, 0] = v.sum()
    return x


@case(lambda: (_read_only(np.arange(4.0)),))
def copy_of_read_only_is_writable(x):
    """A read-only argument can be read, and its copy written."""
    x = x.copy()
    x[::2] = -1.0
    return x


@case(lambda: (np.array([1.0, -2.0, 3.0]), np.array([1 + 2j, 3 + 4j])), exact=False)
def dtype_and_component_views_write_through(x, z):
    """Views under another dtype, and .real and .imag, share memory with their base."""
    before = x[1]
    bits = x.view(np.int64)
    bits[1:] ^= np.int64(-(2**63))
    z.imag[0] = x[1]
    z.real *= 2.0
    return before, x + 0.5, z


@case(_view_of_scratch)
def argument_is_a_view_of_a_global(x):
    """A global array and an argument can be the same memory."""
    SCRATCH[1] = 50.0
    x[1] = x[0] + 1.0
    return SCRATCH.copy()


@case(lambda: (np.array([2, 0, 3, 1]),))
def index_array_is_the_target(p):
    """Indices gathered or copied from the target are read in full before it is written."""
    p[p.copy()] = np.arange(4)
    inverse = p.copy()
    p[:] = p[p]
    return inverse, p


@case(lambda: (np.arange(6.0),), grad=(0,))
def scatter_value_is_a_view_of_target(x):
    """The value of an indexed write is read before the write even when it is a view."""
    x[[1, 2, 3, 4]] = x[:4]
    return x


@case(lambda: (np.arange(6.0).reshape(3, 2),))
def iteration_yields_row_views_and_element_copies(x):
    """Updating a row from a for loop writes to the matrix; updating an element does not."""
    for row in x:
        row += 10.0
    for item in x[0]:
        item += 100.0
    return x
