"""Interpolation on a grid of any rank, as a product of one *stencil* for each axis.

A stencil is a list of (index, weight) pairs, each of which has the shape of the points or
broadcasts to it. The sum is spelled out, so that it fuses into one pass over the points.
"""

from typing import Any, TypeAlias

import numpy as np

from ..arguments import Array
from ..intrinsics import take_inside

Stencil: TypeAlias = list[tuple[Any, Any]]

MOST_CORNERS = 256
"""A sum of more terms would take too long to compile."""


def widened(x: Any, count: int) -> Any:
    """With so many more axes at the end, to broadcast against values that are arrays."""
    return x[(..., *[None] * count)] if count and np.ndim(x) else x


def consecutive(first: Any, weights: list[Any]) -> Stencil:
    return [(first + j, weights[j]) for j in range(len(weights))]


def weighted_sum(values: Array, stencils: list[Stencil]) -> Any:
    """The stencils select along the first axes of `values`, and must lie inside them."""
    corners: list[tuple[Any, ...]] = [()]
    for stencil in stencils:
        corners = [(*corner, index) for corner in corners for index, _ in stencil]
    terms = [take_inside(values, *corner) for corner in corners]
    for stencil in stencils[::-1]:
        weights, count = [widened(w, values.ndim - len(stencils)) for _, w in stencil], len(stencil)
        terms = [
            _total([weights[j] * terms[group * count + j] for j in range(count)])
            for group in range(len(terms) // count)
        ]
    return terms[0]


def _total(terms: list[Any]) -> Any:
    return sum(terms[1:], terms[0])
