"""Derivatives through in-place writes."""

import numpy as np

from case import case


def _ramp(*shape):
    """Distinct values between 0.5 and 1.5."""
    size = int(np.prod(shape))
    return (0.5 + (np.arange(size) + 0.5) / size).reshape(shape)


@case(lambda: (_ramp(5),), grad=(0,))
def constant_store_blocks_gradient(x):
    """Elements overwritten by a constant pass no gradient back."""
    y = x * x
    y[1:3] = 4.0
    return y


@case(lambda: (_ramp(3, 3), np.array([1.5])), grad=(0, 1), exact=False)
def region_rescaled_from_its_old_value(x, w):
    """The gradient of the factor uses the region as it was before the write."""
    y = np.sin(x)
    y[1:, 0] = y[1:, 0] * w
    return (y * y).sum()


@case(lambda: (_ramp(4),), grad=(0,), exact=False)
def result_needed_for_gradient_is_overwritten(x):
    """The derivative of exp uses its result from before that result was overwritten."""
    y = np.exp(x)
    z = y * y
    y[::2] = 0.0
    return z + y


@case(lambda: (_ramp(4), _ramp(4) + 1.0), grad=(0, 1))
def argument_overwritten_after_use(x, w):
    """Gradients are taken with respect to the values the arguments had on entry."""
    y = x * w
    x *= x
    w[:2] = x[2:]
    return y + x * w


@case(lambda: (_ramp(4), _ramp(4) * 2.0, np.array([2, 0, 2, -2])), grad=(0, 1))
def only_last_duplicate_gets_gradient(x, v, index):
    """Values that lose to a later duplicate index get zero gradient."""
    x[index] = v
    return x * x


@case(lambda: (_ramp(4), np.array(0.7), np.array([1, 1, 3])), grad=(0, 1))
def scalar_stored_at_duplicates_counts_once(x, v, index):
    """A broadcast scalar gets one gradient term per distinct position."""
    x[index] = v
    return x * x


@case(lambda: (_ramp(3), np.array([0, 2, 0, 0])), grad=(0,), exact=False)
def gather_with_duplicates_accumulates(x, index):
    """An element read several times gets the sum of the gradients."""
    out = np.zeros(5)
    out[1:] = x[index] ** 2
    return out


@case(lambda: (_ramp(3), _ramp(4), np.array([1, 1, 0, 1])), grad=(0, 1))
def add_at_and_augmented_add_differ_in_gradient(x, v, index):
    """np.add.at passes gradient to every value, x[i] += v only to the last duplicate."""
    y = x.copy()
    np.add.at(x, index, v)
    y[index] += v
    return x * x, y * y


@case(
    lambda: (_ramp(2, 3), _ramp(3), np.array([[True, False, True], [False, True, False]])),
    grad=(0, 1),
)
def mask_routes_gradient_to_packed_values(x, v, mask):
    """The k-th value gets the gradient of the k-th True position."""
    x[mask] = v * v
    return x * np.arange(1.0, 7.0).reshape(2, 3)


@case(lambda: (np.array([4.0, -1.0, 0.25, -9.0]),), grad=(0,))
def masked_update_never_touches_other_elements(x):
    """A function applied to selected elements gives no NaN gradient for the rest."""
    positive = x > 0
    x[positive] = np.sqrt(x[positive])
    return x


@case(lambda: (np.array([4.0, -1.0, 0.25]),), grad=(0,))
def overwritten_nan_leaves_no_trace(x):
    """An element that was NaN before being overwritten has gradient zero, not NaN."""
    y = np.sqrt(x)
    y[x < 0] = 0.0
    return y


@case(lambda: (_ramp(3, 2, 4), _ramp(1, 2, 1), _ramp(1, 1, 4)), grad=(0, 1, 2))
def broadcast_value_sums_its_gradient(x, a, b):
    """A broadcast value gets a gradient of its own shape, summed over the repeats."""
    x[1:, :, ::-2] = a
    x[0, 1] = b
    return x * x


@case(lambda: (_ramp(3, 4), _ramp(3)), grad=(0, 1), exact=False)
def gradient_reaches_base_through_view(x, v):
    """A write through a view changes the derivative of the base and of sibling views."""
    y = x * 2.0
    sibling = y.reshape(2, 6)
    y.T[1] *= v
    return np.tanh(sibling)


@case(lambda: (_ramp(3, 2, 4), _ramp(2, 2)), grad=(0, 1))
def combined_indexing_gradient(x, v):
    """Gradients follow the axis order of mixed slices, integers and lists."""
    x[[2, 0], :, [1, 3]] = v
    x[1, :, [0, 2]] *= v
    return x * x


@case(lambda: (_ramp(5), np.array(0.8)), grad=(0, 1), exact=False)
def nonlinear_recurrence_in_one_buffer(x, w):
    """Each step of a loop is differentiated at the values it saw."""
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1] * w) * x[i]
    return x


@case(
    lambda: (_ramp(3), _ramp(3, 3), 4), lambda: (_ramp(3), _ramp(3, 3), 0), grad=(0, 1), exact=False
)
def state_overwritten_in_every_step(h, w, steps):
    """A buffer reused by every step still yields each step's gradient, also for zero steps."""
    for _ in range(steps):
        h[:] = np.tanh(0.3 * (w @ h))
    return h


@case(lambda: (_ramp(3, 3) + 3.0 * np.eye(3),), grad=(0,))
def elimination_in_place(a):
    """An LU factorisation that overwrites its input is differentiable."""
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


@case(lambda: (_ramp(4), np.array([0, 1])), grad=(0,), exact=False)
def index_array_changes_after_use(x, index):
    """The gradient of a read or write uses the indices as they were at that time."""
    picked = x[index] ** 2
    index += 2
    x[index] = picked
    index[:] = 0
    return x


@case(lambda: (np.array([0.0, 2.0, 3.0]), np.array([1.5, 0.0, 2.0])), grad=(0, 1))
def in_place_product_with_zeros(x, w):
    """The gradient of x *= w is right where the old value cannot be recovered by dividing."""
    x *= w
    x[1:] *= x[:-1] + 1.0
    return x
