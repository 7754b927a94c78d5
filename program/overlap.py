"""Dependence tests on affine subscripts: can two accesses of one array touch the same element?

Each test looks at one axis. `extents` names induction variables, each of which runs from 0 to its
extent minus 1; the extent of one may depend on those after it. All other values are invariant,
unless `varying` names them.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import TypeAlias

from .bounds import nonnegative
from .ir import Affine, Value

Extents: TypeAlias = Mapping[Value, Affine]


def least(index: Affine, extents: Extents) -> Affine:
    """The least value that a subscript takes as the induction variables run."""
    return _extreme(index, extents, is_greatest=False)


def greatest(index: Affine, extents: Extents) -> Affine:
    return _extreme(index, extents, is_greatest=True)


def _extreme(index: Affine, extents: Extents, is_greatest: bool) -> Affine:
    for variable, extent in extents.items():
        if factor := index.factor(variable):
            index = index.substitute({variable: extent - 1 if (factor > 0) == is_greatest else 0})
    return index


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
