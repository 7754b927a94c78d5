"""Arrays of records and of dates, filled one item at a time."""

from typing import Any

import numpy as np

from ..arguments import Array


def from_rows(rows: Any, dtype: Any) -> Array:
    """`np.array(rows, dtype)`, where each row is one element."""
    made = np.empty(len(rows), dtype)
    for position, row in enumerate(rows):
        made[position] = row
    return made


def joined(parts: Any, axis: int, plain_of: Any) -> Array:
    return np.concatenate([plain_of(part) for part in parts], axis)
