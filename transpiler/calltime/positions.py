"""Reads and sets how far an external iterator has got."""

from __future__ import annotations

import collections
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

_COUNT = re.compile(r"count\((-?\d+)(?:, (-?\d+))?\)")


@functools.lru_cache(256)
def _interned(number: int) -> int:
    """Whether a callback has changed external state is told by identity."""
    return number


def _count_field(counter: Any, position: int) -> int:
    """Its next number, or its step. Only its text tells them in every version of Python."""
    found = _COUNT.fullmatch(repr(counter))
    return _interned(int(found[position] or 1)) if found else 0


next_number = functools.partial(_count_field, position=1)
count_step = functools.partial(_count_field, position=2)


def advance_count(counter: Any, _: None, number: int) -> None:
    skip(counter, (number - next_number(counter)) // count_step(counter))


def sequence_of(iterator: Any) -> Any:
    return iterator.__reduce__()[1][0] or ()


def position_of(iterator: Any) -> int:
    return _interned(int((*iterator.__reduce__(), 0)[2]))


def set_position(iterator: Any, _: None, position: int) -> None:
    """The last step is a real one, so that the iterator notes if it meets the end."""
    iterator.__setstate__(position - 1)
    next(iterator, None)


def skip(iterator: Iterator[Any], count: int) -> None:
    collections.deque(itertools.islice(iterator, count), maxlen=0)
