"""How deep a recursion may go, which a program takes as an input."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .generated import FILE
from .trust import PACKAGE


def room_on_stack(system: Any) -> int:
    """The recursion limit, less the depth of the code that has called the compiled function."""
    frame: FrameType | None = sys._getframe()
    while frame and _is_ours(frame):
        frame = frame.f_back
    room: int = system.getrecursionlimit()
    while frame:
        frame, room = frame.f_back, room - 1
    return room


def _is_ours(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    return module.startswith(PACKAGE) or frame.f_code.co_filename == FILE
