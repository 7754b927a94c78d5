"""Follows how far each statement of the user's has come, so that its state can be captured."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, TypeVar

from tostatic.transpiler.rewrite.waiting import Adapted
from ..core.errors import Unsupported
from ..core.frames import Progress, RecordedGlobals
from ..core.journal import Box, now
from ..core.recorder import current
from ..core.writes import next_serial
from ..foreign.not_to_static import SymCallback
from ..values.bound import Bound
from ..values.dispatch import call, integer, is_union
from ..values.function import SymFunction
from ..values.items import Indexed, Producer
from ..values.protocol import SymbolicValue, symbolic
from ..values.scalars import scalar
from .cursors import ADAPTORS, INDEXED, is_sequence_type
from .policy import Mode, breaks
from .pulls import Pulled

T = TypeVar("T")


def this_statement() -> Progress | None:
    """That of the user's code that is running, if exits are possible at all."""
    return current().frames.progress() if breaks().policy.mode is Mode.EXIT else None


def restart_clock(progress: Progress) -> None:
    """Python could begin the statement from here."""
    progress.serial, progress.time, progress.logged = next_serial(), now(), len(current().undo_log)


def keep(number: int, operand: T) -> T:
    if progress := this_statement():
        progress.operands[number] = operand
    return operand


def show_cells(closure: FunctionType) -> None:
    cells = dict(zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True))
    current().frames.stack[-1].cells = cells


def runs_one_frame(function: object) -> bool:
    """Whether a call gives just what a function that is written in Python returns."""
    if isinstance(function, Bound):
        return runs_one_frame(function.function)
    if isinstance(function, FunctionType):
        return isinstance(function.__globals__, RecordedGlobals)
    return isinstance(function, SymFunction | SymCallback)


def call_resumably(number: int, record: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Record the call with this number in its statement. Python can go on from inside it."""
    if not (progress := this_statement()):
        return record(*args, **kwargs)
    progress.call = number, len(current().frames.stack)
    try:
        return record(*args, **kwargs)
    finally:
        progress.call = None


def afresh(test: Callable[[], Any]) -> Callable[[], Any]:
    """Each test of a `while` loop is a point at which Python could begin the statement."""
    progress = this_statement()

    def restart_and_test() -> Any:
        if progress:
            restart_clock(progress)
        return test()

    return restart_and_test


class _Followed(SymbolicValue):
    """The iterable of a `for` statement. It notes each position that the loop comes to."""

    def __init__(self, iterable: object, progress: Progress) -> None:
        self.iterable, self.progress = iterable, progress

    def iterate(self) -> Indexed | Producer:
        items, progress = symbolic(self.iterable).iterate(), self.progress
        if not isinstance(items, Indexed):
            return items

        def item(position: Any) -> Any:
            progress.begun = scalar(integer(position) + 1, True)
            return items.item(position)

        if not progress.statement.has_stop:
            progress.count = Box(scalar(items.length, True), now())
        return replace(items, item=item)


def followed(iterable: object) -> object:
    """What a `for` statement should loop over, so that Python can go on from any iteration."""
    progress = this_statement()
    if progress and progress.statement.is_for and _can_restart(progress.statement.source, progress):
        operands = progress.operands.values()
        classes = {
            cls
            for each in operands
            if not isinstance(each, type)
            for cls in symbolic(each).python_types()
        }
        is_reversed = list in classes and any(each is reversed for each in operands)
        progress.is_fragile = is_reversed or not all(issubclass(cls, INDEXED) for cls in classes)
        return _Followed(iterable, progress)
    return iterable


def _can_restart(source: int | Adapted, progress: Progress) -> bool:
    if isinstance(source, Adapted):
        function = progress.operands.get(source.function)
        is_adaptor = any(function is each for each in ADAPTORS)
        return is_adaptor and all(_can_restart(part, progress) for part in source.parts)
    operand = progress.operands.get(source)
    try:
        return not is_union(operand) and all(
            map(is_sequence_type, symbolic(operand).python_types())
        )
    except Unsupported:
        return False


def counted(body: Callable[..., Any]) -> Callable[..., Any]:
    """Count the iterations of a loop that is a region, where its length does not tell them."""
    progress, region = this_statement(), breaks().policy.region
    if not (progress and region and region.is_loop and region.statements[0] is progress.statement):
        return body
    counter = Box(0, now())

    def count_and_run(*item: object) -> Any:
        current().journal.set(counter, scalar(integer(counter.get()) + 1, True))
        return body(*item)

    progress.count = counter
    return count_and_run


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
