"""Parts of a stored value that most processes never need, and so load only when they do."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Need(enum.IntEnum):
    """To load one part loads all that are needed as often, or more often."""

    SOMETIMES = 0
    SELDOM = 1
    RARELY = 2


class Later(Generic[T]):
    def __init__(self, value: T, need: Need) -> None:
        self.get: Callable[[], T] = lambda: value
        self.need = need

    @classmethod
    def loaded_by(cls, get: Callable[[], T], need: Need) -> Later[T]:
        made = cls.__new__(cls)
        made.get, made.need = get, need
        return made
