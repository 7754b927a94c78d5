"""The stack of recorded code: the inlined functions, and the branch and loop bodies within them.

Python itself runs that code, so only the interpreter's frame knows which line it has reached.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeAlias

from tostatic.program.location import Location

Position: TypeAlias = tuple[str, int, str, int]  # A code object's file, line and name; an offset.
Site: TypeAlias = tuple[Position, ...]
"""A point in the user's code, with the library calls under it. It is alike in every attempt."""


class RecordedGlobals(dict[str, Any]):
    """The globals of a function that is being recorded, in the place of its `real` ones."""

    real: dict[str, Any]
    is_users: bool  # If not, the function is part of our library.


@dataclass(eq=False)
class Frame:
    is_users: bool
    caller: FrameType
    _running: FrameType | None = None

    @property
    def running(self) -> FrameType:
        """The interpreter's frame, which is the one that `caller` has called."""
        if self._running is None:
            stack = traceback.walk_stack(sys._getframe())
            self._running = next(frame for frame, _ in stack if frame.f_back is self.caller)
        return self._running

    @property
    def position(self) -> Position:
        code = self.running.f_code
        return code.co_filename, code.co_firstlineno, code.co_qualname, self.running.f_lasti


class FrameStack:
    def __init__(self) -> None:
        self._frames: list[Frame] = []
        self.inlined: list[CodeType] = []  # The functions among the frames, before rewriting.
        self.consumers: list[Callable[[Any], Any]] = []  # What each running generator yields to.
        self.opaque_depth = 0  # Above zero in the body of a recursion, whose frames Python lacks.

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        scope = function.__globals__ if isinstance(function, FunctionType) else None
        if not isinstance(scope, RecordedGlobals):
            return function(*args, **kwargs)
        self._frames.append(Frame(scope.is_users, sys._getframe()))
        try:
            return function(*args, **kwargs)
        finally:
            self._frames.pop()

    @property
    def in_library(self) -> bool:
        """Whether the innermost recorded code is our own."""
        return bool(self._frames) and not self._frames[-1].is_users

    def _users(self) -> Iterator[Frame]:
        return (frame for frame in reversed(self._frames) if frame.is_users)

    def location(self) -> Location | None:
        """The innermost line of the user's."""
        for frame in self._users():
            file = frame.running.f_code.co_filename
            names = (code.co_name for code in reversed(self.inlined) if code.co_filename == file)
            return Location(file, frame.running.f_lineno or 1, next(names, ""))
        return None

    def site(self) -> Site:
        positions = []
        for frame in reversed(self._frames):
            positions.append(frame.position)
            if frame.is_users:
                break
        return tuple(positions)

    def enclosing_sites(self) -> list[Site]:
        """The user's statements that are under way, such as the loops around this point."""
        return [(frame.position,) for frame in self._users()]


def recorded_traceback(error: BaseException, users: bool = False) -> list[tuple[CodeType, int]]:
    """The recorded code, or only the `users`, that an exception has left, outermost first."""
    return [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if isinstance(frame.f_globals, RecordedGlobals) and frame.f_globals.is_users >= users
    ]
