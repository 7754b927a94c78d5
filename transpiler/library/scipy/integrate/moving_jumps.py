"""What a jump of an integrand adds to the derivatives, if its place depends on a parameter.

The integral gains the difference of the two branches over the stretch that the jump moves by. To
the second derivative, a kink is such a jump too.
"""

from typing import Any

import numpy as np

from ...differentiation import along, derivative_order, held_constant, implicit, switches
from ...intrinsics import counted

_BISECTIONS, _MOST_IN_A_STRETCH = 45, 20


def _first_change(a: Any, b: Any) -> Any:
    """The first switch that has another sign, or -1."""
    found = -1
    for k in counted(0, min(len(a), len(b))):
        found = k if found < 0 and (a[k] > 0) != (b[k] > 0) else found
    return found


def _crossings(signs: Any, stretches: Any) -> Any:
    """Rows of a place just below a crossing, one just above, the switch's number and its slope."""
    rows = []
    for start, end in stretches:
        low, high = start, end
        for _ in counted(0, _MOST_IN_A_STRETCH):
            before, which = signs(low), -1
            for step in counted(0, _BISECTIONS):
                middle = high if step == 0 else 0.5 * (low + high)
                change = _first_change(before, signs(middle))
                if change >= 0:
                    high, which = middle, change
                elif step == 0:
                    break
                else:
                    low = middle
            if which < 0:
                break
            margin = 1e-12 * max(abs(high), end - start)  # Clear of a tie at the crossing.
            slopes = along(signs, low - margin, 1.0)[1]
            if which < len(slopes) and 0 < abs(slopes[which]) < np.inf:
                rows.append((low - margin, high + margin, which, slopes[which]))
            low, high = min(high + margin, end), end
    return np.array(rows).reshape(-1, 4)


def jump_terms(function: Any, as_number: Any, stretches: Any, zero: Any) -> Any:
    """Zeros, with those derivatives. Each row of `stretches` is a range to search, in order."""
    with_kinks = derivative_order() > 1

    def signs(x: Any) -> Any:
        return switches(lambda x, _: as_number(function(x)), float(x), np.zeros(1), with_kinks)

    if held_constant(lambda: signs(stretches[0, 0]) is None):
        return zero
    rows = held_constant(_crossings, signs, stretches)
    terms = np.empty((len(rows), 2, *np.shape(zero)), zero.dtype)

    def add(j: Any) -> None:
        below, which, slope = rows[j, 0], int(rows[j, 2]), rows[j, 3]
        shift = implicit(np.float64(0), lambda s: signs(below + s)[which], lambda r: r / slope)
        for side in counted(0, 2):
            terms[j, side] = (1 - 2 * side) * shift * function(float(rows[j, side] + shift / 2))

    for j in counted(0, len(rows)):
        add(j)
    return terms.sum((0, 1))
