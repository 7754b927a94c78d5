"""The garbage collector of the heap: mark and sweep, for loops that make containers and drop them.

No row moves, so an integer that is only taken for a reference does no harm.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .image import Image
from .schemas import PoolSchema

LEAST_GROWTH = 2**20  # In numbers, from one collection of garbage to the next.


class Collector:
    """`links` has the pool and the target of each column it gets."""

    __name__ = "collect_garbage"  # For the text of a program.

    def __init__(
        self, pools: Sequence[PoolSchema], links: Sequence[tuple[PoolSchema, PoolSchema]]
    ) -> None:
        self.pools, self.links = pools, links

    def __call__(self, image: Image, roots: Any, books: Any, columns: Any) -> tuple[Any, ...]:
        """Gives how much may be added until the next collection, and each pool's free rows."""
        given, edges = (
            iter(books),
            {pool: list[tuple[list[int], PoolSchema]]() for pool in self.pools},
        )
        sizes = {pool: next(given) for pool in self.pools}
        extents = {pool: (next(given), next(given)) for pool in self.pools if pool.cls is list}
        for (pool, target), column in zip(self.links, columns, strict=True):
            edges[pool].append((column, target))
        marks = {pool: bytearray(sizes[pool][0]) for pool in self.pools}
        waiting: dict[PoolSchema, list[int]] = {
            pool: [*_pinned(image, pool)] for pool in self.pools
        }
        for pool, rows in roots:
            for each in [pool] if pool else self.pools:
                waiting[each] += rows if isinstance(rows, list) else [rows or 0]
        work = 0
        while any(waiting.values()):
            for pool, marked in marks.items():
                rows, waiting[pool] = waiting[pool], []
                work += len(rows)
                rows = [row for row in set(rows) if 0 <= row < len(marked) and not marked[row]]
                for row in rows:
                    marked[row] = True
                if pool.cls is list and edges[pool]:
                    starts, lengths = extents[pool]
                    spans = (range(starts[row], starts[row] + lengths[row]) for row in rows)
                    rows = list(itertools.chain.from_iterable(spans))
                for column, target in edges[pool]:
                    waiting[target] += map(column.__getitem__, rows)
                work += 16
        total = sum(rows + items for rows, items in sizes.values())
        free = (np.flatnonzero(~np.frombuffer(marked, bool))[::-1] for marked in marks.values())
        return max(LEAST_GROWTH, 4 * work, total // 2), *(rows.copy() for rows in free)


def _pinned(image: Image, pool: PoolSchema) -> Iterator[int]:
    """The rows that Python has objects for, but for those that only the image still holds."""
    own = image.members[pool]
    alone = {0: object()}
    own.made = {
        row: own.made[row]
        for row in own.made
        if sys.getrefcount(own.made[row]) > sys.getrefcount(alone[0])
    }
    own.unfilled = [row for row in own.unfilled if row in own.made]
    return itertools.chain(range(len(own.external)), own.made)
