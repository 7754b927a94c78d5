"""Chooses the order in which `einsum` multiplies its operands. This runs on constants alone."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tostatic.transpiler.registry import primitive

Order = tuple[tuple[int, int], ...]
"""Pairs of positions. Each pair is taken from the list of terms, and its product is appended."""

_STORE = 8  # What an element of an intermediate result costs, in multiplications.


class _Step(NamedTuple):
    growth: int  # In elements. A greedy search takes the least.
    cost: int
    pair: tuple[int, int]
    terms: tuple[str, ...]  # Those that are left after it.


@primitive()
def cheapest_order(
    terms: tuple[str, ...], output: str, sizes: tuple[tuple[str, int], ...]
) -> Order:
    """`terms` has the labels of each operand, and `sizes` the rough size of each label."""
    return _search(terms, output, dict(sizes))[1]


def _search(terms: tuple[str, ...], output: str, sizes: Mapping[str, int]) -> tuple[int, Order]:
    """Few terms are tried in every order. Of more, only the most promising steps are followed."""
    breadth = None if len(terms) <= 4 else 4 if len(terms) <= 6 else 1
    found = []
    for step in sorted(_steps(terms, output, sizes))[:breadth]:
        cost, rest = _search(step.terms, output, sizes)
        found.append((step.cost + cost, (step.pair, *rest)))
    return min(found, default=(0, ()))


def _steps(terms: tuple[str, ...], output: str, sizes: Mapping[str, int]) -> Iterator[_Step]:
    def size(labels: str) -> int:
        return math.prod(sizes[label] for label in set(labels))

    for i, j in itertools.combinations(range(len(terms)), 2):
        others, both = (*terms[:i], *terms[i + 1 : j], *terms[j + 1 :]), terms[i] + terms[j]
        kept = "".join(set(both) & set("".join(others) + output))
        growth = size(kept) - size(terms[i]) - size(terms[j])
        yield _Step(growth, size(both) + _STORE * size(kept), (i, j), (*others, kept))
