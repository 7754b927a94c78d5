"""Which arrays may have been written when: it tells whether an earlier load is still valid."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tostatic.program import undo
from tostatic.program.ir import Operand, Region, Value
from tostatic.program.types import INT
from tostatic.program.views import base_of
from .errors import Unsupported


def next_serial() -> int:
    """A serial between those of the values made so far and of those to come."""
    return Value(INT, Region()).serial


class WriteLog:
    def __init__(self) -> None:
        self._writes: list[tuple[int, Value | None]] = []  # When, and to which base.
        self._forbidden: dict[Value, str] = {}

    def forbid(self, array: Operand, name: str) -> None:
        assert isinstance(array, Value)
        undo.put(self._forbidden, base_of(array, possible=True), name)

    def note(self, array: Operand | None) -> None:
        """None stands for a write to any array."""
        base = base_of(array, possible=True) if isinstance(array, Value) else None
        if base in self._forbidden:
            raise Unsupported(f"{self._forbidden[base]} is written", "write to a copy of it")
        undo.append(self._writes, (next_serial(), base))

    @contextmanager
    def unknown(self) -> Iterator[None]:
        """For code that is to run elsewhere: any array may have been written before it."""
        before, self._writes = self._writes, [(next_serial(), None)]
        try:
            yield
        finally:
            self._writes = before

    def unchanged(self, array: Value, since: int) -> bool:
        """Whether nothing can have written `array` since the value with that serial was made."""
        base = base_of(array, possible=True)
        for time, written in reversed(self._writes):
            if time < since:
                break
            if written is None or not _distinct(base, written):
                return False
        return True


def _distinct(a: Value, b: Value) -> bool:
    """Memory that is allocated now is none that existed before."""
    newer = max(a, b, key=lambda value: value.serial).node
    return a is not b and newer is not None and not newer.regions and not newer.effects.shares
