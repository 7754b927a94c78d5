"""The `for` loops that both tiers can go on with: those that a position and a header tell."""

import itertools
from typing import Any

import numpy as np

LAZY_ADAPTORS = (enumerate, zip, reversed)
# These read their operands at once. Called again on the same ones, they give the same items.
EAGER_ADAPTORS = (
    *(itertools.product, itertools.combinations, itertools.permutations),
    *(itertools.combinations_with_replacement, np.ndindex),
)
# Python reads the item at a position of these, whatever has happened to them since the loop began.
INDEXED = (list, tuple, range, str, np.ndarray)
_ORDERED: tuple[type, ...] = (
    dict,
    frozenset,
    *(type(view({})) for view in (dict.keys, dict.values, dict.items)),
)


def is_among(function: object, adaptors: tuple[object, ...]) -> bool:
    return any(function is each for each in adaptors)


def is_sequence_type(cls: Any) -> bool:
    """Whether a new iterator over such an object goes through the same items again."""
    bases = (base for base in INDEXED if issubclass(cls, base))
    return cls in _ORDERED or any(cls.__iter__ is base.__iter__ for base in bases)


def is_steady_type(cls: type) -> bool:
    """Whether such an operand of an eager adaptor is the same whenever it is looked at."""
    return cls in (range, tuple, str) or issubclass(cls, int | np.integer)


SHORT_LOOP = 32  # The most iterations that a loop is ever unrolled to.


class Unread:
    """Stands for the iterator of a cursor, which the recorder is neither to look into nor to keep.

    A generator has to be closed when its loop ends, not when the recorder's garbage is collected.
    """

    def __init__(self, cursor: object) -> None:
        self.cursor = cursor
