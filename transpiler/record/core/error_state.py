"""NumPy's error state at the point of a recording, and which code has to obey it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace

from tostatic.program.float_errors import KINDS, Traps
from tostatic.program.host_ops import HostCall, LibraryCall, PythonCall
from tostatic.program.location import Location
from .frames import FrameStack

# These polyfills, such as `sum` and a frozen distribution's methods, act on their caller's behalf.
_TRANSPARENT = (".python.prelude", ".python.standard", ".scipy.stats.frozen")


class ErrorState:
    def __init__(self, frames: FrameStack, traps: Traps, fail: Callable[..., None]) -> None:
        self.frames, self.traps, self._fail = frames, traps, fail
        self._callers = traps  # Those that hold around the running program.
        self.open_call: tuple[object, int] | None = None  # It is tested as a whole. With its depth.
        self.by_line: dict[Location, Traps] = {}  # For the derivatives of the lines that computed.

    @property
    def active(self) -> Traps:
        """The traps for the running code. Our library has none, as its steps are not NumPy's."""
        if not self.traps:
            return ()
        depth = self.open_call[1] if self.open_call else 0
        for frame in reversed(self.frames.stack[depth:]):
            if frame.is_users:
                return self.traps
            if not frame.running.f_globals["__name__"].endswith(_TRANSPARENT):
                return ()
        return () if self.open_call else self.traps

    def write(self, text: str) -> None:
        """NumPy logs an error of the recording itself, as in the user's `np.float64(0) / 0`."""
        text = text.removeprefix("Warning: ").strip()
        is_users = getattr(sys._getframe(1).f_globals, "is_users", False)
        if is_users and text.startswith(tuple(KINDS[kind] for kind in self.traps)):
            self._fail(FloatingPointError, text)

    def for_derivative_of(self, line: Location) -> Traps:
        """Those around the differentiation, and those that a `with` has set around the line."""
        return (*self.traps, *self.by_line.get(line, ()))

    def applied_to(self, op: HostCall) -> HostCall:
        """The call with the traps that it runs under, unless it is a copy that has them already."""
        if not (self.traps or self._callers) or op.traps is not None:
            return op
        is_open = self.open_call and op.call.function is self.open_call[0]
        is_users = op.views if isinstance(op, PythonCall) else is_open
        traps = self.traps if is_users and not isinstance(op, LibraryCall) else self.active
        return replace(op, traps=traps, quiet=op.quiet or traps != self._callers)
