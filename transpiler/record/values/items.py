"""The two ways to iterate: a loop pulls items by position, or a producer pushes them to it."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any, Protocol

from tostatic.program.ir import Affine
from tostatic.program.quick_dataclass import dataclass
from ..core.errors import Unsupported
from ..core.journal import now
from ..core.recorder import Body, Stop


class Resizable(Protocol):
    resized_at: int


@dataclass(eq=False)
class Indexed:
    length: Affine  # Not positive if there are no items.
    item: Callable[[Any], Any]
    static: bool = False  # The items differ in type, so their loop is always unrolled.
    containers: Sequence[Resizable] = ()  # These must keep their length meanwhile.
    rolled: bool = False  # The loop is never unrolled.
    made: int = field(default_factory=now)
    length_now: Callable[[], Affine] | None = None  # Given if a loop can follow a change of it.

    def rearranged(self, length: Affine, item: Callable[[Any], Any]) -> Indexed:
        """Other items that are drawn from these."""
        return Indexed(length, item, self.static, self.containers, self.rolled)

    def shifted(self, start: Affine, item: Callable[[Any], Any]) -> Indexed:
        """Items that stand for these from a position on, and so end where these do."""
        rest, length = self.rearranged(self.length - start, item), self.length_now
        return replace(rest, length_now=length and (lambda: length() - start))

    @property
    def was_resized(self) -> bool:
        return any(container.resized_at > self.made for container in self.containers)

    def require_same_lengths(self) -> None:
        if self.was_resized:
            problem = "a list or a dict changes its length while it is iterated over"
            raise Unsupported(problem, "use a `while` loop")


class Producer(abc.ABC):
    @abc.abstractmethod
    def produce(self, body: Body, stop: Stop) -> None:
        """Record `body` on each item until `stop()` is true."""
