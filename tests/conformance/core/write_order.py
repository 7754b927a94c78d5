"""Reads and writes happen in program order, however the statements are combined."""

import numpy as np

from case import case


def _bump_first(x):
    x[0] += 10.0
    return 1.0


def _next_slot(cursor):
    cursor[0] += 1
    return cursor[0]


@case(lambda: (np.arange(5.0),), grad=(0,))
def expression_before_write_keeps_old_values(x):
    """An expression is evaluated where it stands, not where its result is first used."""
    y = x * 2.0 + 1.0
    x[1:4] = -1.0
    return y + x


@case(lambda: (np.zeros((2, 3)), np.arange(6.0).reshape(2, 3)))
def copy_then_change_source(dst, src):
    """A whole-array copy takes the values the source had at that moment."""
    dst[...] = src[:]
    src *= -3.0
    return dst


@case(lambda: (np.arange(12.0).reshape(4, 3),), grad=(0,))
def explicit_copy_before_overlapping_write(x):
    """A .copy() taken to protect a shift really does hold the old values."""
    kept = x[:, :-1].copy()
    x[:, 1:] = kept
    x[:, 0] = kept[:, -1]
    return x


@case(lambda: (np.arange(1.0, 7.0), np.array([4, 0, 3])), grad=(0,))
def scatter_then_mirrored_update(x, index):
    """An update that reads mirrored positions sees the whole of the scatter before it."""
    x[index] = x[:3] * 10.0
    x *= x[::-1]
    return x


@case(lambda: (np.arange(6.0).reshape(2, 3),), exact=False)
def views_see_later_writes_to_base(x):
    """Views taken before a write show the new values when read after it."""
    flat, column, diagonal = x.reshape(6), x[:, 1], np.diagonal(x)
    x[1, 1] = 40.0
    return flat * 1.0, column.sum(), diagonal + 1.0


@case(lambda: (np.arange(12.0).reshape(3, 4),), grad=(0,), exact=False)
def write_through_nested_views_then_read_base(x):
    """A write through a view of a view of a temporary is seen in that temporary."""
    y = x + 1.0
    inner = y.T[1:][::2, ::-1]
    inner[0] *= inner[1]
    return y.sum(axis=0)


@case(lambda: (np.array([1.0, 4.0, 2.0, 8.0, 5.0]),), grad=(0,), exact=False)
def reduction_finishes_before_update(x):
    """A reduction over the target is complete before the first element changes."""
    x -= x.mean()
    x[:] = x / x.max()
    return x


@case(lambda: (np.arange(8.0),), grad=(0,))
def second_statement_reads_ahead_of_first(x):
    """A statement that reads a later position sees what the previous statement wrote there."""
    y = np.zeros(7)
    x[:] = x * x
    y[:] = x[1:] - x[:-1]
    return y


@case(lambda: (np.arange(8.0),), grad=(0,))
def second_statement_overwrites_what_first_reads(x):
    """A statement that reads an earlier position is not affected by the next statement."""
    y = np.zeros(7)
    y[:] = x[:-1] + x[1:]
    x[1:] = 0.0
    return y, x


@case(lambda: (np.array([[-3.0, 9.0, 6.0, -1.0, 2.0, 2.0]]),))
def interleaved_strided_updates(x):
    """Writes to even and odd positions of one temporary both survive."""
    y = x + 1.0
    y[:, ::2] = np.minimum(y[:, ::2], 4.0)
    y[:, 1::2] = np.maximum(y[:, 1::2], 2.0)
    return y


@case(lambda: (np.zeros(8),))
def partly_overwritten_store_is_kept(x):
    """Of overlapping writes the later wins, and only where they overlap."""
    x[:6] = 1.0
    x[2:] = 2.0
    x[1::3] = 3.0
    return x


@case(lambda: (np.array([-2.0, 3.0, -0.5, 1.0]),))
def stored_mask_is_not_recomputed(x):
    """A mask keeps the values it was computed with after its source changes."""
    negative = x < 0
    x[negative] = 5.0
    x[~negative] = -5.0
    x[x < 0] -= 1.0
    return x


@case(lambda: (np.array([1.7, 2.2, -3.9]), np.array([0.1, 1e-50, 16777217.0])))
def read_after_narrow_store_sees_rounding(a, b):
    """A value read back from a narrower array has been cast."""
    whole, single = np.zeros(3, np.int64), np.zeros(3, np.float32)
    whole[:] = a
    single[:] = b
    return a - whole, b - single


@case(lambda: (np.arange(1.0, 8.0),), grad=(0,))
def loop_carried_recurrence(x):
    """Each iteration of an element loop sees what the previous one wrote."""
    for i in range(1, len(x)):
        x[i] += 0.5 * x[i - 1]
    return x


@case(lambda: (np.arange(25.0).reshape(5, 5) ** 2,), grad=(0,))
def slice_stencil_reads_only_old_values(u):
    """Every sweep of a sliced stencil reads the grid as the previous sweep left it."""
    for _ in range(3):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


@case(lambda: (np.arange(1.0, 6.0),), grad=(0,))
def load_in_loop_is_not_invariant(x):
    """x[2] is read again in each iteration because one iteration writes it."""
    for i in range(len(x)):
        x[i] = x[i] / x[2]
    return x


@case(lambda: (np.arange(4.0),))
def scalar_read_is_a_snapshot(x):
    """x[0] copies the element, while x[0, ...] and x[:1] keep following it."""
    value, zero_dim, window = x[0], x[0, ...], x[:1]
    x[0] = 9.0
    return value + 0.5, zero_dim + 0.5, window + 0.5


@case(lambda: (np.array([1.0, 2.0]),))
def augmented_target_is_read_before_right_side(x):
    """In x[0] += f(x) the element is loaded before f runs."""
    x[0] += _bump_first(x)
    return x


@case(lambda: (np.zeros(5), np.array([0])))
def subscript_is_evaluated_once_and_after_value(x, cursor):
    """Plain assignment evaluates the value before the subscript; += evaluates the subscript
    once."""
    x[_next_slot(cursor)] = _next_slot(cursor)
    x[_next_slot(cursor)] += 7.0
    return x


@case(lambda: (np.arange(6.0), np.array([9.0, 8.0])), grad=(0, 1))
def patched_copy_survives_clearing_the_original(x, v):
    """A modified copy does not live in the memory of an argument that is overwritten later."""
    y = x.copy()
    y[2:4] = v
    x[:] = 0.0
    return y
