"""Reads the external variables that may end a loop again, while the program runs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, DType
from .markers import UNBOUND
from .numbers import MODERATE, kind_of


@dataclass(frozen=True)
class Watched:
    """What the reader knows of one variable."""

    key: Any
    name: str
    at: Location  # Of the loop that relies on it.
    dtype: DType | None = None  # Of the input that it updates. Without one, it must not change.
    is_stored: bool = False  # The program itself stores to it, perhaps a value of another type.
    is_message: bool = False  # It may change, as long as no watched number does.

    def read(self, owner: Any, on_entry: object) -> Any:
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            if isinstance(owner, dict):  # A subclass might make up a value for a missing key.
                return dict.get(owner, self.key, UNBOUND)
            if type(owner) is list:
                return owner[self.key]
            if isinstance(owner, type) or (on_entry is UNBOUND and self.dtype is None):
                return vars(owner)[self.key]  # What a class supplies has a row of its own.
            return object.__getattribute__(owner, self.key)
        return UNBOUND

    def converted(self, value: object) -> Any:
        """The value as the input's type."""
        assert self.dtype is not None
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            number = self.dtype.type(value).item()
            fits = self.dtype != INT.dtype or abs(number) <= MODERATE
            if fits and not _differ(number, value):
                return number
        if self.is_stored:
            return self.dtype.type(value is not None and value is not UNBOUND).item()
        self.refuse(f"has become {value!r}, which does not fit {self.dtype}")

    def refuse(self, what: str) -> Any:
        text = f"`{self.name}` {what}, while a compiled loop relies on it"
        self.at.throw(RuntimeError(f"{text}; let a bool alone end the loop"))


def _differ(old: object, new: object) -> bool:
    if kind_of(new) or isinstance(new, str | set):
        return bool(old != new and (old == old or new == new))  # NaN stays NaN.
    return old is not new


def read_again(rows: Sequence[Watched], owners: Sequence[Any], on_entry: Sequence[Any]) -> Any:
    """The reader of `Program.watch`."""
    values = [*map(Watched.read, rows, owners, on_entry)]
    changed = [row for row, old, new in zip(rows, on_entry, values) if _differ(old, new)]
    is_signalled = any(row.dtype is not None for row in changed)
    for row in changed:
        if row.dtype is None and (is_signalled or not row.is_message):
            row.refuse("has been changed")
    return tuple(row.converted(value) for row, value in zip(rows, values) if row.dtype is not None)
