"""Small dense linear algebra for MINPACK's methods, in place and in MINPACK's order of operations.

A QR factorisation is held as `r`, and as `q_rows`, which is the transpose of Q.
"""

from typing import Any

import numpy as np

from ...intrinsics import counted

EPSILON = float(np.finfo(float).eps)


def norm(v: Any) -> Any:
    """The Euclidean norm, whose squares neither overflow nor vanish."""
    top = total = np.float64(0)
    for k in counted(0, len(v)):
        top = np.fmax(top, abs(v[k]))
    unit = top if (0 < top < 1e-140) | (1e140 < top < np.inf) else np.float64(1)
    for k in counted(0, len(v)):
        total += (v[k] / unit) * (v[k] / unit)
    return np.sqrt(total) * unit


def dot(a: Any, b: Any) -> Any:
    total = np.float64(0)
    for k in counted(0, len(a)):
        total += a[k] * b[k]
    return total


def reflect(v: Any, target: Any) -> None:
    """Apply the Householder reflection whose vector `v` is scaled as by `make_reflection`."""
    factor = dot(v, target) / v[0]
    for k in counted(0, len(v)):
        target[k] -= factor * v[k]


def make_reflection(v: Any) -> Any:
    """Turn a column into the vector of the reflection that clears it, and give its new top."""
    length = norm(v)
    if length != 0:
        length = -length if v[0] < 0 else length
        for k in counted(0, len(v)):
            v[k] /= length
        v[0] += 1
    return -length


def factorise(columns: Any, r: Any, q_rows: Any, f: Any) -> None:
    """The QR factors of a square matrix, whose `columns` are destroyed. `f` becomes `Q.T @ f`."""
    n = len(f)
    for j in counted(0, n):
        v = columns[j, j:]
        r[j, j] = make_reflection(v)
        for k in counted(j + 1, n):
            if v[0] != 0:
                reflect(v, columns[k, j:])
            r[j, k] = columns[k, j]
        if v[0] != 0:
            reflect(v, f[j:])
    for k in counted(0, n):
        q_rows[k] = 0
        q_rows[k, k] = 1
        for back in counted(0, k + 1):
            j = k - back
            if columns[j, j] != 0:
                reflect(columns[j, j:], q_rows[k, j:])


def givens(kept: Any, cleared: Any) -> Any:
    """The cosine and sine of the rotation that moves all of `cleared` into `kept`."""
    is_steep = abs(kept) < abs(cleared)
    ratio = kept / cleared if is_steep else cleared / kept
    larger = 0.5 / np.sqrt(0.25 + 0.25 * (ratio * ratio))
    return (larger * ratio, larger) if is_steep else (larger, larger * ratio)


def rotate(cos: Any, sin: Any, a: Any, b: Any) -> None:
    for k in counted(0, len(a)):
        a[k], b[k] = cos * a[k] + sin * b[k], cos * b[k] - sin * a[k]


def _rotate_rows(cos: Any, sin: Any, a: Any, b: Any, width: Any) -> None:
    """Beyond `width`, MINPACK uses a rotation that it has recovered from the smaller number."""
    rotate(cos, sin, a[:width], b[:width])
    if abs(cos) < abs(sin):
        cos = 1 / (1 / cos)
        sin = np.sqrt(1 - cos * cos)
    else:
        cos = np.sqrt(1 - sin * sin)
    rotate(cos, sin, a[width:], b[width:])


def update(rows: Any, u: Any, v: Any) -> None:
    """Add `outer(v, u)` to R, and make it triangular again. `v` is destroyed.

    Each of the `rows` begins with that of R. What follows it there is rotated along.
    """
    last = len(u) - 1
    for back in counted(0, last):
        j = last - 1 - back
        if v[j] != 0:
            cos, sin = givens(v[last], v[j])
            v[last] = sin * v[j] + cos * v[last]
            _rotate_rows(cos, sin, rows[last, j:], rows[j, j:], last + 1 - j)
    for k in counted(0, last + 1):
        rows[last, k] += v[last] * u[k]
    for j in counted(0, last):
        if rows[last, j] != 0:
            cos, sin = givens(rows[j, j], rows[last, j])
            _rotate_rows(cos, sin, rows[j, j:], rows[last, j:], last + 1 - j)
            rows[last, j] = 0
