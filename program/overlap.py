"""Dependence tests on affine subscripts: can two accesses of one array touch the same element?

Each test looks at one axis. `extents` names induction variables, each of which runs from 0 to its
extent minus 1; the extent of one may depend on those after it. All other values are invariant,
unless `varying` names them.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import TypeAlias

from .bounds import limits, nonnegative
from .ir import Affine, Value

Extents: TypeAlias = Mapping[Value, Affine]


def least(index: Affine, extents: Extents) -> Affine:
    """The least value that a subscript takes as the induction variables run."""
    for variable, extent in extents.items():
        if factor := index.factor(variable):
            index = index.substitute({variable: 0 if factor > 0 else extent - 1})
    return index


def greatest(index: Affine, extents: Extents) -> Affine:
    return -least(-index, extents)


def never_equal(m: Affine, n: Affine, extents: Extents, varying: Container[Value] = ()) -> bool:
    """Whether `m` at any point of the iteration space provably differs from `n` at any point.

    The GCD test separates `2*i` from `2*j + 1`, and the range test `i` from `extent + j`. In the
    range test only one side may vary freely: the prover would cancel a value that is on both.
    """

    def varies(index: Affine) -> list[int]:
        return [factor for value, factor in index.terms if value in extents or value in varying]

    gap = m - n
    step = math.gcd(*varies(m), *varies(n), *(factor for _, factor in gap.terms))
    if gap.constant % step if step else gap.constant:
        return True
    ends = ((greatest(low, extents), least(high, extents)) for low, high in ((m, n), (n, m)))
    return any(not (varies(a) and varies(b)) and nonnegative(b - a - 1) for a, b in ends)


def differ_across_iterations(
    m: Affine, n: Affine, index: Value, extents: Extents, varying: Container[Value]
) -> bool:
    """Whether `m` and `n` provably differ whenever the loop of `index` is at different iterations.

    Beyond `never_equal`, this is the strong SIV test with a dependence distance of zero, and
    its form for a loop that takes a strip of elements in each iteration.
    """
    moving = {v: factor for v, factor in m.terms if v in extents or v in varying}
    gap = (m - n).known
    if moving.keys() == {index} and gap is not None and (not gap or gap % moving[index]):
        return True
    return _in_own_strips(m, n, index, extents, varying) or never_equal(m, n, extents, varying)


def _in_own_strips(
    m: Affine, n: Affine, index: Value, extents: Extents, varying: Container[Value]
) -> bool:
    """Whether both are `step * index` plus offsets that lie less than `step` apart."""
    step = m.factor(index)
    if abs(step) < 2 or n.factor(index) != step:
        return False

    def offset(subscript: Affine) -> Affine:
        terms = [(v, k) for v, k in subscript.terms if v in extents or v in varying]
        return Affine(0, tuple(term for term in terms if term[0] is not index))

    a, b = offset(m), offset(n)
    if (gap := ((m - a) - (n - b)).known) is None:
        return False
    inner = {variable: extent for variable, extent in extents.items() if variable is not index}
    highest = limits(greatest(a, inner))[1] - limits(least(b, inner))[0] + gap
    lowest = limits(least(a, inner))[0] - limits(greatest(b, inner))[1] + gap
    return -abs(step) < lowest and highest < abs(step)
