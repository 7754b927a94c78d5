"""The header of a `for` loop, from its operands: what it runs over, and how many items that has."""

from __future__ import annotations

import itertools
import math
import sys
from typing import Any

from .sites import Source
from .work import length_of


def applied(source: Source, operands: tuple[Any, ...]) -> Any:
    if isinstance(source, int):
        return operands[source]
    return operands[source[0]](*[applied(part, operands) for part in source[1]])


def length(source: Source, operands: tuple[Any, ...]) -> int | None:
    if isinstance(source, int):
        found = length_of(value := operands[source])
        is_bar = found is None and str(type(value).__module__).startswith("tqdm.")
        return length_of(getattr(value, "iterable", None)) if is_bar else found
    function, parts = operands[source[0]], source[1]
    if not (function is enumerate or function is zip or function is reversed):
        return size_of_grid(source, operands)
    lengths: Any = [
        length(part, operands) for part in parts[: 1 if function is enumerate else None]
    ]
    return None if None in lengths else int(min(lengths))


def size_of_grid(source: Source, operands: tuple[Any, ...]) -> int | None:
    """For a header such as `product(range(m), range(n))` or `np.ndindex(shape)`."""
    if isinstance(source, int):
        return None
    function = operands[source[0]]
    given = [operands[part] if isinstance(part, int) else None for part in source[1]]
    if function is itertools.product:
        sizes: Any = [*map(length_of, given)]
    elif function is getattr(sys.modules.get("numpy"), "ndindex", None):
        sizes = given[0] if type(given[0]) is tuple else given
    else:
        return None
    return math.prod(sizes) if all(type(each) is int for each in sizes) else None
