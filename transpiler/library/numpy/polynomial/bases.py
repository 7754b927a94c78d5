"""The six bases of `numpy.polynomial`, each as the three-term recurrence that defines it.

A basis goes by the prefix of its functions' names. A series has its coefficients along the first
axis, the lowest degree first.
"""

from typing import Any

import numpy as np

from ...arguments import Array
from ...axes import oriented
from ...intrinsics import at_most, counted


def recurrence(basis: str, k: Any) -> tuple[Any, Any, Any]:
    """`(a, b, c)` such that `P[k + 1] = (a * x + b) * P[k] - c * P[k - 1]`. None means zero."""
    if basis == "cheb":
        return 2.0 - (k == 0), None, 1.0
    if basis == "leg":
        return (2 * k + 1) / (k + 1), None, k / (k + 1)
    if basis == "lag":
        return -1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)
    if basis == "herm":
        return 2.0, None, 2.0 * k
    return 1.0, None, (1.0 * k if basis == "herme" else None)


def integral(basis: str, k: Any) -> tuple[Any, Any, Any]:
    """The multiples of `P[k + 1]`, `P[k]` and `P[k - 1]` whose sum has the derivative `P[k]`."""
    if basis == "cheb":
        return (1.0 + (k == 0)) / (2 * k + 2), None, -0.5 / (k - 1 + (k == 1))
    if basis == "leg":
        return 1 / (2 * k + 1), None, -1 / (2 * k + 1)
    if basis == "lag":
        return -1.0, 1.0, None
    return (0.5 if basis == "herm" else 1.0) / (k + 1), None, None


def _step(basis: str, k: Any, x: Any, value: Any) -> Any:
    a, b, _ = recurrence(basis, k)
    return value * (x if basis == "poly" else a * x if b is None else a * x + b)


def _less(value: Any, factor: Any, other: Any) -> Any:
    return value if factor is None else value - factor * other


def evaluated(basis: str, c: Array, x: Any) -> Any:
    """Clenshaw's recurrence. For powers it is Horner's rule."""
    dtype, shape = np.result_type(c.dtype, x), np.broadcast_shapes(c.shape[1:], np.shape(x))
    value = c[-1] + x * 0
    later = np.zeros(shape, dtype) if shape else dtype.type(0)
    for k in range(len(c) - 2, -1, -1):
        damping = recurrence(basis, k + 1)[2]
        value, later = _less(c[k] + _step(basis, k, x, value), damping, later), value
    return value


def table(basis: str, x: Array, degree: int) -> Array:
    """All polynomials up to a degree at `x`, along a new first axis."""
    found = np.empty((degree + 1, *x.shape), x.dtype)
    found[0] = x * 0 + 1
    if degree > 0:
        found[1] = _step(basis, 0, x, 1.0)
    for k in range(1, degree) if at_most(degree, 6) else counted(1, degree):
        found[k + 1] = _less(_step(basis, k, x, found[k]), recurrence(basis, k)[2], found[k - 1])
    return found


def degrees_of(c: Array) -> Array:
    return oriented(np.arange(len(c), dtype=np.float64), 0, c.ndim)


def spread(c: Array, up: Any, same: Any, down: Any) -> Array:
    """The series in which each term of `c` adds these multiples to the degrees around its own."""
    found = np.zeros((len(c) + 1, *c.shape[1:]), c.dtype)
    found[1:] = c * up
    if same is not None:
        found[:-1] += c * same
    if down is not None:
        found[:-2] += (c * down)[1:]
    return found


def times_x(basis: str, c: Array) -> Array:
    a, b, damping = recurrence(basis, degrees_of(c))
    return spread(c, 1 / a, None if b is None else -b / a, None if damping is None else damping / a)


def derivative(basis: str, c: Array) -> Array:
    """Undo `integral`, from the highest degree down. The series has two terms at least."""
    up, same, down = integral(basis, degrees_of(c[1:]))
    if same is None and down is None:
        return (c[1:] / up).astype(c.dtype, copy=False)
    found = np.zeros((len(c) + 1, *c.shape[1:]), c.dtype)
    for k in counted(0, len(c) - 1):
        k = len(c) - 2 - k
        rest = _less(c[k + 1], integral(basis, k + 1)[1], found[k + 1])
        found[k] = _less(rest, integral(basis, k + 2)[2], found[k + 2]) / integral(basis, k)[0]
    return found[:-2].copy()


def product(basis: str, c: Array, other_basis: str, other: Array, line: Any = None) -> Array:
    """The product of two series, in the basis of the second: Clenshaw's recurrence on series.

    With a `line`, the variable of the first is `line[0] + line[1] * x`.
    """
    if basis == other_basis == "poly" and line is None:
        return np.convolve(c, other)
    padded = np.zeros(len(c) + len(other) - 1, np.result_type(c, other))
    padded[: len(other)] = other
    value, later = c[-1] * padded, np.zeros_like(padded)
    for k in counted(0, len(c) - 1):
        k = len(c) - 2 - k
        a, b, _ = recurrence(basis, k)
        raised = times_x(other_basis, value)[:-1]
        raised = c[k] * padded + a * (
            raised if line is None else line[0] * value + line[1] * raised
        )
        raised = raised if b is None else raised + b * value
        value, later = _less(raised, recurrence(basis, k + 1)[2], later), value
    return value
