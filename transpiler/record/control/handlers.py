"""The stack of the `try` statements, handlers and generators under way.

It decides where an exception goes. The stack is known while recording, as all calls are inlined.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any, TypeVar

from tostatic.program import signals
from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from ..core.journal import now
from ..core.recorder import current
from ..values.exceptions import Classes, ErrorKind


class Thrown(NamedTuple):
    error: Any
    origin: Any  # Where it was first raised, as a position in `Handlers.locations`.


@dataclass(eq=False)
class Entry:
    is_hidden: bool = field(default=False, kw_only=True)  # It is in a generator that has yielded.


@dataclass(eq=False)
class Attempt(Entry):
    """The body of a `try`."""

    classes: Classes
    is_cleanup: bool  # Its handler is a `finally` block.
    has_region: bool  # If not, it is recorded in place, which allows only an error that is certain.
    scopes: int = field(default_factory=lambda: len(current().scopes))
    pages: int = field(default_factory=lambda: current().journal.depth)
    since: int = field(default_factory=now)


@dataclass(eq=False)
class Handling(Entry):
    """A handler, with what a bare `raise` in it raises."""

    thrown: Thrown


@dataclass(eq=False)
class GeneratorFrame(Entry):
    """A running generator, which turns a `StopIteration` that leaves it into a `RuntimeError`."""

    converts: bool  # If not, Python does something else with that error, which is not recorded.


E = TypeVar("E", bound=Entry)


class Handlers:
    def __init__(self) -> None:
        self.stack: list[Entry] = []
        self.locations: list[Location] = []

    @contextmanager
    def entered(self, entry: E) -> Iterator[E]:
        self.stack.append(entry)
        try:
            yield entry
        finally:
            self.stack.pop()

    @contextmanager
    def outside(self, entry: Entry | None = None) -> Iterator[None]:
        """Record as if from outside that entry; by default, from outside them all."""
        stack, self.stack = self.stack, self.stack[: self.stack.index(entry) if entry else 0]
        try:
            yield
        finally:
            self.stack = stack

    def visible(self, cls: type[E]) -> list[E]:
        """The entries of that class which matter to the running code, innermost first."""
        return [e for e in reversed(self.stack) if isinstance(e, cls) and not e.is_hidden]

    def is_idle(self) -> bool:
        return all(isinstance(entry, GeneratorFrame) for entry in self.visible(Entry))

    def destination(self, kind: ErrorKind) -> Attempt | GeneratorFrame | None:
        """The innermost entry that may act on such an error."""
        for entry in self.visible(Entry):
            if isinstance(entry, GeneratorFrame) and kind.is_a(StopIteration):
                return entry
            if isinstance(entry, Attempt) and kind.is_a(entry.classes) is not False:
                return entry
        return None

    def from_here(self, error: object) -> Thrown:
        if (here := current().location()) not in self.locations:
            self.locations.append(here)
        return Thrown(error, self.locations.index(here))


def handlers() -> Handlers:
    """Those of the recording under way."""
    return current().state(Handlers)


def may_come_of_signal(cls: type[BaseException]) -> bool:
    return bool(current().guards.assumptions.ask(signals.may_raise, cls))
