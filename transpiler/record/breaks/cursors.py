"""The `for` loops that both tiers can go on with: those that are told by a position."""

from typing import Any

import numpy as np

ADAPTORS = (enumerate, zip, reversed)
# Python reads the item at a position of these, whatever has happened to them since the loop began.
INDEXED = (list, tuple, range, str, np.ndarray)
_ORDERED: tuple[type, ...] = (
    dict,
    frozenset,
    *(type(view({})) for view in (dict.keys, dict.values, dict.items)),
)


def is_sequence_type(cls: Any) -> bool:
    """Whether a new iterator over such an object goes through the same items again."""
    bases = (base for base in INDEXED if issubclass(cls, base))
    return cls in _ORDERED or any(cls.__iter__ is base.__iter__ for base in bases)
