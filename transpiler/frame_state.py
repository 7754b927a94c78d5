"""Frame states: what a program hands to the Python tier when it exits."""

from __future__ import annotations

import enum
from types import CellType
from typing import Any

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from .rewrite.normal_form import Statement


class Phase(enum.Enum):
    BEFORE = "before"
    AFTER = "after"
    YIELDED = "having yielded at"
    IN_CALL = "in a call at"
    PULLING = "pulling an item at"  # From a generator, which is one of the loop's operands.
    WITH_VALUE = "with a value at"  # The call has returned it, or a loop's iterator has given it.


@dataclass(frozen=True, eq=False)
class ResumePoint:
    """The part of a frame state that is known while recording."""

    statement: Statement
    phase: Phase
    call: int  # Which of the statement's calls is under way, if one is.
    globals: dict[str, Any]
    variables: tuple[str, ...]
    cells: tuple[str, ...]
    loops: tuple[Statement, ...]  # The `for` loops around it that the program has begun.
    handling: tuple[Statement, ...]  # The `try` statements around it that have caught an error.

    def __repr__(self) -> str:
        return f"<{self.phase.value} {self.statement}>"


class FrameState(NamedTuple):
    """One activation of a function. The tuples have a value for each of those in the `point`."""

    point: ResumePoint
    variables: tuple[Any, ...]  # `UNBOUND` for one that has no value.
    cells: tuple[CellType, ...]
    loops: tuple[tuple[Any, ...], ...]  # The iterations begun, and then the header's operands.
    errors: tuple[BaseException, ...]
    waiting: tuple[Any, ...]  # The operands that wait for the call; and last the value, if any.


class InGenerator(NamedTuple):
    """Stands for a generator: its frame, and those of the functions that it is calling."""

    frames: tuple[FrameState, ...]


class Exited:
    """The result of a program that has taken an exit."""

    __slots__ = ("frames", "iterations")

    def __init__(self, frames: tuple[FrameState, ...], iterations: int) -> None:
        self.frames = frames  # From the outermost.
        self.iterations = iterations  # Those that a region which is a loop has begun.
