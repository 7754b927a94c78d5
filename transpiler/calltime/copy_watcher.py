"""Checks that Python code which a program calls changes nothing that the program relies on."""

from __future__ import annotations

import functools
import gc
import itertools
import operator
import sys
from collections.abc import Iterator, Sequence
from types import CellType
from typing import Any

from tostatic.program.errors import LostTrack
from .guards.sources import read_field


def _contents(value: object) -> Iterator[Any]:
    """Everything in nested containers, to tell by identity whether a call has changed them."""
    yield value
    if type(value) is CellType:
        yield read_field(value, "cell_contents")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _contents(item)


class CopyWatcher:
    """Calls a function of Python's, and raises if it does what the program cannot follow.

    The program has read the external state at entry, and hands over copies of its own containers.
    """

    __name__ = "not_to_static"  # For the text of a program.

    def __init__(self, *subject: object) -> None:
        self._subject = subject  # A statement among them tells its line as it is today.
        self.caught: tuple[type[BaseException], ...] = ()  # What a handler of the program takes.
        self.used: list[int] = []  # The positions of the copies whose originals it goes on to use,
        self.changed: list[int] = []  # and of those whose originals it changes.

    @property
    def subject(self) -> str:
        """The start of an error's text."""
        return " ".join(map(str, self._subject))

    def __call__(
        self, reread: Any, copies: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        kept = reread.__dict__.setdefault("kept", {})  # There is one `reread` for each run.
        state = functools.partial(_state, reread, copies, kept) if copies or kept else reread
        before, counts = state(), self._references(copies) if self.used else {}
        try:
            result = function(*args, **kwargs)
        except self.caught:  # The program will go on, in a handler.
            self._require_same(before, state())
            raise
        self._require_same(before, state())
        if self.used:
            kept.update({(self, k): copies[k] for k in self._taken(copies, counts, result)})
        return result

    def _references(self, copies: Any, result: object = None) -> dict[int, int]:
        """To each copy whose original is still in use, but for those from the result."""
        returned = list(map(id, _contents(result)))
        return {k: sys.getrefcount(copies[k]) - returned.count(id(copies[k])) for k in self.used}

    def _taken(self, copies: Any, counts: dict[int, int], result: object) -> list[int]:
        """The positions of the copies that the call has kept."""
        if any(self._references(copies, result)[k] > counts[k] for k in self.changed):
            gc.collect()  # Garbage keeps nothing.
        taken = [k for k, count in self._references(copies, result).items() if count > counts[k]]
        if any(k in self.changed for k in taken):
            raise LostTrack(
                f"{self.subject} kept a container that the compiled function goes on to "
                "change; keep a copy instead"
            )
        return taken

    def _require_same(self, before: Sequence[Any], after: Sequence[Any]) -> None:
        if len(before) != len(after) or any(map(operator.is_not, before, after)):
            raise LostTrack(
                f"{self.subject} rebound a value, or changed a container, that the compiled "
                "function uses; return the new value instead"
            )


def _state(reread: Any, copies: Any, kept: dict[Any, Any]) -> list[Any]:
    held = (_contents(getattr(each, "__dict__", each)) for each in (*copies, *kept.values()))
    return [*reread(), *itertools.chain(*held)]
