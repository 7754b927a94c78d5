"""Follows the position of a loop of the user's, so that Python can go on from any iteration."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tostatic.transpiler.calltime.iterables import (
    EAGER_ADAPTORS,
    INDEXED,
    LAZY_ADAPTORS,
    is_among,
    is_sequence_type,
    is_steady_type,
)
from tostatic.transpiler.rewrite.reserved import Adapted
from ..control.generators import Comprehension, UsersGenerator
from ..core.errors import Unsupported
from ..core.frames import Progress
from ..core.journal import Box, now
from ..core.recorder import Body, Stop, current
from ..values.dispatch import call, integer, is_union
from ..values.items import Indexed, Producer
from ..values.protocol import SymbolicValue, symbolic
from ..values.scalars import scalar
from .policy import breaks
from .progress import this_statement
from .pulls import Pulled


def followed(iterable: object) -> object:
    """What a `for` statement should loop over, in the place of its own iterable."""
    progress = this_statement()
    if not (progress and progress.statement.is_for and progress.operands):
        return iterable
    try:
        sources = [*_sources(progress.statement.source, progress, False)]
    except Unsupported:
        return iterable
    generators = [k for k, cls in sources if cls is UsersGenerator]
    if len(generators) > 1:
        return iterable
    progress.generator = next(iter(generators), None)
    classes = {cls for _, cls in sources} - {UsersGenerator}
    is_reversed = list in classes and any(each is reversed for each in progress.operands.values())
    progress.is_fragile = is_reversed or not all(issubclass(cls, INDEXED) for cls in classes)
    return _Followed(iterable, progress)


def _sources(
    source: int | Adapted, progress: Progress, is_eager: bool
) -> Iterator[tuple[int, type]]:
    """The sequences and generators in a loop's header. Raises if Python could not rebuild it."""
    if isinstance(source, Adapted):
        function = progress.operands[source.function]
        if is_eager or not is_among(function, LAZY_ADAPTORS + EAGER_ADAPTORS):
            raise Unsupported("a loop's header has an unknown call")
        for part in source.parts[: 1 if function is enumerate else None]:
            yield from _sources(part, progress, is_among(function, EAGER_ADAPTORS))
        return
    operand = progress.operands[source]
    if isinstance(operand, UsersGenerator) and not (is_eager or isinstance(operand, Comprehension)):
        yield source, UsersGenerator
        return
    classes = {object} if is_union(operand) else symbolic(operand).python_types()
    if is_eager and classes == {list}:
        progress.copied.append(operand)
        yield source, dict  # As for a dict, no Python may run while the position is in use.
    elif not all(map(is_steady_type if is_eager else is_sequence_type, classes)):
        raise Unsupported("a loop runs over an iterator")
    elif not is_eager:
        yield from ((source, cls) for cls in classes)


class _Followed(SymbolicValue):
    """The iterable of a `for` statement. It notes each position that the loop comes to."""

    def __init__(self, iterable: object, progress: Progress) -> None:
        self.iterable, self.progress = iterable, progress

    def iterate(self) -> Indexed | Producer:
        items, progress = symbolic(self.iterable).iterate(), self.progress
        if not isinstance(items, Indexed):
            return _Counted(items, progress)

        def item(position: Any) -> Any:
            progress.begun = Box(scalar(integer(position) + 1, True), now())
            return items.item(position)

        if not progress.statement.has_stop:
            progress.count = Box(scalar(items.length, True), now())
        return replace(items, item=item)


class _Counted(Producer):
    """The count is dead code, unless an exit uses it."""

    def __init__(self, items: Producer, progress: Progress) -> None:
        self.items, self.progress = items, progress

    def produce(self, body: Body, stop: Stop) -> None:
        counter = self.progress.begun = self.progress.count = Box(0, now())
        self.items.produce(_counting(counter, body), stop)


def _counting(counter: Box, body: Callable[..., Any]) -> Callable[..., Any]:
    def count_and_run(*item: object) -> Any:
        current().journal.set(counter, scalar(integer(counter.get()) + 1, True))
        return body(*item)

    return count_and_run


def counted(body: Callable[..., Any]) -> Callable[..., Any]:
    """Count the iterations of a loop that is a region, where its length does not tell them."""
    progress, region = this_statement(), breaks().policy.region
    if not (progress and region and region.is_loop and region.statements[0] is progress.statement):
        return body
    progress.count = Box(0, now())
    return _counting(progress.count, body)


def remaining(done: object, operands: Sequence[object]) -> Any:
    """The items that are left to a `for` loop which Python has begun. `done` may be None for 0.

    For a loop that no position can tell, it is a bool for `Pulled`, and the operand an iterator.
    """
    progress = this_statement()
    assert progress is not None
    if isinstance(done, bool):
        return Pulled(operands[0], done, progress)
    progress.operands.update(enumerate(operands))

    def rebuilt(source: int | Adapted) -> Any:
        if isinstance(source, int):
            return operands[source]
        return call(operands[source.function], *map(rebuilt, source.parts))

    items = rebuilt(progress.statement.source)
    return items if done is None else call(itertools.islice, items, done, None)
