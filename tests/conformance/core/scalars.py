"""Promotion, integer arithmetic and special floating-point values."""

import numpy as np

from case import case


@case(lambda: (np.array([1.0, 3.0], np.float32), np.array([100, -100], np.int8)))
def python_scalars_are_weak(f, i):
    """Python numbers adopt the dtype of an array of their kind; NumPy scalars keep their own."""
    return f * 0.1, f * np.float64(0.1), i + 100, i + np.int32(100), i * 0.5


@case(lambda: (np.array([0.1, 0.2], np.float32),))
def comparison_with_python_float_uses_array_precision(x):
    """A Python float is rounded to float32 before it is compared with a float32 array."""
    return x == 0.1, x == np.float64(0.1), x > 0.2


@case(lambda: (np.array([1e8, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -1e8], np.float32),))
def accumulator_takes_the_element_dtype(x):
    """0.0 plus a float32 element is a float32, so the loop sums in single precision."""
    total = 0.0
    for value in x:
        total += value
    return total


@case(lambda: (np.array([2**31 - 1, 5], np.int32),))
def int32_wraps_and_python_int_does_not(x):
    """int32 arithmetic wraps even inside a comparison; int() of an element does not."""
    return x + 1, x + 1 > x, int(x[0]) + 1


@case(
    lambda: (np.zeros(2, np.int64), 3),
    lambda: (np.zeros(2, np.int64), 50),
    graph=False,
    exact=False,
)
def python_int_grows_beyond_64_bits(out, n):
    """A Python integer in a loop never overflows."""
    value = 1
    for _ in range(n):
        value *= 7
    out[0] = value % 1000003
    out[1] = value > 2**63
    return out


@case(lambda: (np.array([-7, 7, -7, 7, -6]), np.array([2, -2, -2, 2, 3])))
def integer_division_rounds_down(a, b):
    """// rounds towards minus infinity and % takes the sign of the divisor."""
    return a // b, a % b, np.fmod(a, b), int(a[0]) // 2, int(a[0]) % 4


@case(lambda: (np.array([-7.5, 7.5, 1.0, -1e-20]), np.array([2.0, -2.0, 0.1, 1.0])))
def float_floor_division_and_modulo(a, b):
    """Float // is not floor(a / b): 1.0 // 0.1 is 9, and % takes the sign of the divisor."""
    return a // b, a % b


@case(lambda: (np.array([5, -5, 0, -(2**63)]), np.array([0, 0, 0, -1])))
def integer_division_by_zero_gives_zero(a, b):
    """Array division by zero gives 0, and the smallest integer over -1 wraps; neither raises."""
    return a // b, a % b


@case(lambda: (np.array([1.0, -1.0, 0.0]), np.zeros(3)))
def float_division_by_zero_gives_inf_or_nan(a, b):
    """Dividing NumPy floats by zero does not raise, for arrays or for single elements."""
    return a / b, a[0] / b[0]


@case(lambda: (np.array([1.0, np.nan, 3.0, np.nan]),), lambda: (np.array([np.nan, 5.0, 3.0, 1.0]),))
def nan_wins_min_max_and_argmax(x):
    """NaN propagates through min, max and maximum, and argmax finds the first NaN."""
    return x.max(), x.min(), x.argmax(), x.argmin(), np.maximum(x, 2.0), np.fmax(x, 2.0)


@case(lambda: (np.array([np.nan, 1.0]),))
def builtin_max_and_negated_tests_with_nan(x):
    """Builtin max keeps its first argument unless the second is greater; not < differs from >=."""
    return max(x[0], x[1]), max(x[1], x[0]), ~(x < 2.0), x >= 2.0


@case(lambda: (np.array([0.0, -0.0]),))
def negative_zero_is_kept(x):
    """Negation flips the sign of zero, adding 0.0 clears it, and a store keeps it."""
    y = np.zeros(2)
    y[0] = -0.0
    return np.signbit(-x), np.signbit(0.0 - x), np.signbit(x + 0.0), np.signbit(y)


@case(lambda: (np.array([np.inf, np.nan, 1e16, 2.0]),))
def float_identities_do_not_hold(x):
    """x * 0, x - x and (x + 1) - x are computed as written."""
    return x * 0.0, x - x, (x + 1.0) - x, x == x


@case(lambda: (np.array([100, 100, 100], np.int8), np.array([200, 200], np.uint8)), exact=False)
def small_integer_reductions_widen(a, b):
    """sum and cumsum of small integers use 64 bits; max and square do not; division gives
    float64."""
    return a.sum(), np.cumsum(a), b.sum(), b.max(), np.square(a), a / a


@case(lambda: (np.array([True, True, False]), np.array([True, False, False])))
def bool_arithmetic_stays_logical(a, b):
    """Adding bools is a logical or, unless an integer takes part."""
    return a + b, (a + b) * 2, a * 1 + b, ~a, a[0] + b[0]


@case(lambda: (np.array([2**63 + 1, 3], np.uint64), np.array([-1, 3])))
def uint64_mixed_with_signed(u, s):
    """uint64 with int64 adds as float64 but compares exactly; with a Python int it stays uint64."""
    return u + s, u > s, u[0] + 2, u >> 1


@case(lambda: (np.array([0.5, 1.5, 2.5, -0.5, -2.7]),))
def rounding_modes_differ(x):
    """round goes to the even neighbour, trunc and astype towards zero, floor downwards."""
    return np.round(x), np.trunc(x), np.floor(x), x.astype(np.int64), round(x[2]), int(x[4])


@case(lambda: (np.array([250, 3], np.uint8), np.array([1.0, 2.0], np.float32)), exact=False)
def in_place_operator_keeps_target_dtype(u, f):
    """An in-place operator computes in the promoted type and casts back to the target."""
    u += 10
    u[1:] -= 20
    f += np.array([2.0**-24 + 2.0**-50, 0.1])
    return u, f
