"""The stack of recorded code: the inlined functions, and the branch and loop bodies within them.

Python itself runs that code, so only the interpreter's frame knows which line it has reached.
"""

from __future__ import annotations

import bisect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from functools import cached_property
from types import CellType, CodeType, FrameType, FunctionType, MappingProxyType
from typing import Any, TypeAlias

from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.rewrite.normal_form import Statement
from .journal import Box, now

Position: TypeAlias = tuple[str, int, str, int]  # A code object's file, line and name; an offset.
Site: TypeAlias = tuple[Position, ...]
"""A point in the user's code, with the library calls under it. It is alike in every attempt."""

_SHORT_CODE = 10_000  # In bytes.


class RecordedGlobals(dict[str, Any]):
    """The globals of a function that is being recorded, in the place of its `real` ones."""

    real: dict[str, Any]
    is_users: bool  # If not, the function is part of our library.


@dataclass(frozen=True)
class Checkpoint:
    """A point in a statement from which Python could go on: its start, or the return of a call."""

    serial: int  # When that was: by the serials of nodes,
    time: int  # by the journal's clock,
    logged: int  # and by the length of the undo log.
    scope: object  # It is of use only while this is open.
    variables: dict[str, Any]  # Those that the statement may rebind, as they were.
    call: int | None = None  # The number of the call,
    value: object = None  # and what it has returned.


@dataclass(eq=False)
class Progress:
    """How far a statement of the user's has come. `breaks/progress.py` keeps it up to date."""

    statement: Statement
    depth: int  # The number of scopes that were open when it began.
    handled: tuple[Any, ...]  # The exceptions that were being handled then, innermost first.
    work: int  # What the recording had taken by then.
    checkpoints: list[Checkpoint] = field(default_factory=list)  # The first is its start.
    operands: dict[int, Any] = field(default_factory=dict)  # Those that wait, by their numbers.
    call: tuple[int, int] | None = None  # The number of the call under way, and of its frame.
    begun: Box | None = None  # Of a `for` loop that can be resumed: the iterations begun so far.
    generator: int | None = None  # The number of the operand that is a generator of the user's.
    copied: list[Any] = field(default_factory=list)  # Lists that its iterator has read at once.
    is_fragile: bool = False  # Its position would mean another item, if Python changed its source.
    count: Box | None = None  # Of a loop: the iterations run by its end.
    outputs: tuple[Any, ...] = ()  # Of a graph break.


class Frame:
    progress: Progress | None = None
    cells: Mapping[str, CellType] = MappingProxyType({})  # Those that closures share.
    called_from: int | None = None  # The path of the frames around it, once that is asked for.
    located: tuple[int, Location | None] = -1, None  # The latest location, with its offset.
    _running: FrameType | None = None

    def __init__(self, is_users: bool, caller: FrameType) -> None:
        self.is_users, self.caller = is_users, caller

    @property
    def running(self) -> FrameType:
        """The interpreter's frame, which is the one that `caller` has called."""
        if self._running is None:
            frame = sys._getframe()
            while (outer := frame.f_back) is not self.caller:
                assert outer is not None
                frame = outer
            self._running = frame
        return self._running

    @property
    def position(self) -> Position:
        running = self._running or self.running
        code = running.f_code
        return code.co_filename, code.co_firstlineno, code.co_qualname, running.f_lasti

    @property
    def line(self) -> int:
        """Python finds `f_lineno` by decoding the code's line table from its start, each time."""
        offset = self.running.f_lasti
        if offset < _SHORT_CODE:
            return self.running.f_lineno or 1
        found = bisect.bisect_right(self._lines, offset, key=lambda each: each[0])
        return self._lines[found - 1][2] or 1

    @cached_property
    def _lines(self) -> list[tuple[int, int, int | None]]:
        return list(self.running.f_code.co_lines())


class FrameStack:
    def __init__(self) -> None:
        self.stack: list[Frame] = []
        self.inlined: list[CodeType] = []  # The functions among the frames, before rewriting.
        self.consumers: list[Callable[[Any], Any]] = []  # What each running generator yields to.
        self.opaque_depth = 0  # Above zero in the body of a recursion, whose frames Python lacks.
        self.users_call_at = 0  # When a function of the user's was last entered.

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        scope = function.__globals__ if isinstance(function, FunctionType) else None
        if not isinstance(scope, RecordedGlobals):
            return function(*args, **kwargs)
        self.stack.append(Frame(scope.is_users, sys._getframe()))
        if scope.is_users:
            self.users_call_at = now()
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            if progress := self.stack[-1].progress:
                statements_left(error).insert(0, (len(self.stack) - 1, progress.statement))
                work_at_starts(error)[progress.statement] = progress.work
            raise
        finally:
            self.stack.pop()

    def progress(self) -> Progress | None:
        """That of the statement whose own code is running, perhaps in one of its lazy operands."""
        for frame in reversed(self.stack):
            if frame.progress or not frame.is_users:
                return frame.progress
            if frame.running.f_code.co_name != "<lambda>":
                break
        return None

    @property
    def in_library(self) -> bool:
        """Whether the innermost recorded code is our own."""
        return bool(self.stack) and not self.stack[-1].is_users

    def _users(self) -> Iterator[Frame]:
        return (frame for frame in reversed(self.stack) if frame.is_users)

    def location(self) -> Location | None:
        """The innermost line of the user's."""
        for frame in reversed(self.stack):
            if frame.is_users:
                if frame.located[0] != (offset := frame.running.f_lasti):
                    frame.located = offset, self._locate(frame)
                return frame.located[1]
        return None

    def _locate(self, frame: Frame) -> Location:
        file = frame.running.f_code.co_filename
        names = (code.co_name for code in reversed(self.inlined) if code.co_filename == file)
        return Location(file, frame.line, next(names, ""))

    def site(self) -> Site:
        positions = []
        for frame in reversed(self.stack):
            positions.append(frame.position)
            if frame.is_users:
                break
        return tuple(positions)

    def path(self) -> int:
        """A hash of the positions of all frames. Unlike a site, it tells a helper's calls apart."""
        return self._path(len(self.stack))

    def _path(self, depth: int) -> int:
        if not depth:
            return 0
        frame = self.stack[depth - 1]
        if frame.called_from is None:
            frame.called_from = self._path(depth - 1)
        return hash((frame.called_from, frame.position))

    def enclosing_sites(self) -> list[Site]:
        """The user's statements that are under way, such as the loops around this point."""
        return [(frame.position,) for frame in self._users()]


def statements_left(error: BaseException) -> list[tuple[int, Statement]]:
    """The user's statements that an exception has left, outermost first, with their frames."""
    left: list[tuple[int, Statement]] = vars(error).setdefault("statements_left", [])
    return left


def work_at_starts(error: BaseException) -> dict[Statement, int]:
    """For each of those statements, the work that the recording had taken when it began."""
    found: dict[Statement, int] = vars(error).setdefault("work_at_starts", {})
    return found


def recorded_traceback(error: BaseException, users: bool = False) -> list[tuple[CodeType, int]]:
    """The recorded code, or only the `users`, that an exception has left, outermost first."""
    return [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if isinstance(frame.f_globals, RecordedGlobals) and frame.f_globals.is_users >= users
    ]
