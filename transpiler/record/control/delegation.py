"""Recursive generators that only pass on what their inner calls yield, as `yield from` does.

Every depth then yields to the one loop that consumes the outermost call. So that loop's body stands
at each `yield` of the procedure, and an inner call has only to tell whether the loop has been left.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.ir import Region
from ..core.errors import Unsupported
from ..core.journal import Box, now
from ..core.recorder import current
from ..values.dispatch import truth
from ..values.proxy import Proxy
from ..values.scalars import as_bool
from .arms import record_arm


class _AnyItem(Proxy):
    what = "item of a recursive generator"


class Delegation:
    """It is made at the outermost call, whose consumer is the newest one."""

    def __init__(self) -> None:
        self._consumers = current().frames.consumers
        self._position, self._consume = len(self._consumers) - 1, self._consumers[-1]
        self._has_stopped = Box(False, now())

    @contextmanager
    def yielding_to(self, consume: Callable[[Any], Any] | None = None) -> Iterator[None]:
        """By default to the real consumer, with a note of whether it wants more."""
        before = self._consumers[self._position]
        self._consumers[self._position] = consume or self._consume_and_note
        try:
            yield
        finally:
            self._consumers[self._position] = before

    def _consume_and_note(self, item: object) -> Any:
        has_stopped = as_bool(truth(self._consume(item)))
        current().journal.set(self._has_stopped, has_stopped)
        return has_stopped

    def require_passing_on(self) -> None:
        """Try the consumer of an inner call on an item of which nothing is known."""
        item, received = _AnyItem(), list[object]()
        consumers = self._consumers[self._position :]
        if len(consumers) > 1 and consumers[0] == self._consume_and_note:
            arm = record_arm(Scope(Region()), lambda: self._pass_on(item, received.append))
            does_more = (
                arm.raised or arm.changes or arm.scope.region.nodes or arm.value is not False
            )
            if not does_more and len(received) == 1 and received[0] is item:
                return
        problem = "a recursive generator does more with an inner call's items than to yield them"
        raise Unsupported(problem, "return lists, or append to one list that all the calls share")

    def after_inner_call(self) -> None:
        """Have the calling generator return if the loop has been left."""
        self._pass_on(_AnyItem(), lambda _: self._has_stopped.get())

    def _pass_on(self, item: object, receive: Callable[[Any], Any]) -> Any:
        inner = self._consumers.pop()
        try:
            with self.yielding_to(receive):
                return inner(item)
        finally:
            self._consumers.append(inner)
