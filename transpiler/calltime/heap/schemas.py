"""What a call needs to know of a pool: the class of its containers, and their fields."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Mapping
from dataclasses import field
from typing import Self

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from .codecs import FieldCodec
from .portable import Portable


class Hidden(enum.Enum):
    """The fields that are no attribute or key."""

    ITEMS = "items"  # Of all the lists of a pool, end to end. Its rows are positions among them.
    KEYS = "keys"  # The attributes or the keys that a container began with, in their order.
    COPIED_AT = "copied at"  # The moment of the latest `deepcopy` of a container,
    COPY = "copy"  # and the row of what that made.


class Books(enum.Enum):
    """The columns of integers that a pool keeps besides its fields."""

    SIZES = "sizes"  # How many rows it has, and how many items.
    FREE = "free"  # The rows that may be used again.
    START = "start"  # Of each list, among the items.
    LENGTH = "length"
    CAPACITY = "capacity"


EXTENTS = (Books.START, Books.LENGTH, Books.CAPACITY)


class Stamp(NamedTuple):
    """The field that tells when `key` was added to a container, which gives the order of keys."""

    key: Hashable


@dataclass(eq=False)
class PoolSchema(Portable):
    cls: type
    is_polyfill: bool  # The class stands for another, such as `deque`.
    layouts: Mapping[Hashable, FieldCodec] = field(default_factory=dict)  # Of the fields in use.
    written: set[Hashable] = field(default_factory=set)
    is_loaded: bool = False  # It is of a polyfill class, and has containers from outside.
    has_keys_read: bool = False  # The program loops over the keys or the attributes of one.
    _merged_into: Self | None = None

    def find(self) -> Self:
        """The pool that stands for this one, after all merges."""
        return self._merged_into.find() if self._merged_into else self

    @property
    def __name__(self) -> str:  # For the text of a program.
        return f"pool of {self.cls.__name__}"


def is_counter(key: Hashable) -> bool:
    """Whether a field holds an integer that only the program knows, and that starts as 0."""
    return isinstance(key, Stamp) or key is Hidden.COPIED_AT or key is Hidden.COPY


def is_hidden(key: Hashable) -> bool:
    return isinstance(key, Hidden | Stamp)
