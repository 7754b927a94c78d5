"""Makes a traceback that has passed through tostatic read as plain Python's would."""

from __future__ import annotations

import os
from collections.abc import Iterator
from types import FrameType, TracebackType

from .inlined import entries_for
from .sites import Site

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_PARTS = ("program", "runtime", "transpiler", "tools", "cli.py", "__main__.py")
_OURS = tuple(os.path.join(_PACKAGE, name) for name in _PARTS)
_GENERATED = ("<string>", "<guards>")
_CALLS = {"PythonTier._call", "Interpreter.finish"}  # Each begins a call of the user's.


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS)


def hide_our_frames(error: BaseException, site: Site | None = None) -> None:
    """Also in the errors before it. With a `site`, the first frame has handed that over."""
    pending, seen = [error], set()
    while pending:
        each = pending.pop()
        if id(each) not in seen:
            seen.add(id(each))
            linked = None
            for entry in reversed(_users_entries(each, site if each is error else None)):
                linked = TracebackType(linked, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
            BaseException.with_traceback(each, linked)  # Its class may be a frozen dataclass.
            pending += [e for e in (each.__cause__, each.__context__) if e is not None]
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else ()


def _users_entries(error: BaseException, site: Site | None) -> list[TracebackType]:
    """The tier runs one call as several frames, of which the innermost has the line that counts."""
    kept: list[TracebackType] = []
    between: list[str] = []  # Our functions since the last entry that is kept.
    for entry in _entries(error.__traceback__):
        frame = entry.tb_frame
        is_made = bool(between) and "__name__" not in frame.f_globals  # We have generated its code.
        if is_ours(frame) or (is_made and frame.f_code.co_filename in _GENERATED):
            between.append(frame.f_code.co_qualname)
            continue
        found = [entry]
        if between and kept:
            is_first = site is not None and kept[-1] is error.__traceback__
            is_piece = _is_piece(kept[-1]) and (is_made or _is_piece(entry))
            goes_on = is_first or (is_piece and _CALLS.isdisjoint(between))
            if is_made:
                found = entries_for(kept[-1], site if is_first else None, entry, error)
            if goes_on and _name(kept[-1]) == _name(found[0]):
                kept.pop()
        kept += found
        between = []
    return kept


def _entries(traceback: TracebackType | None) -> Iterator[TracebackType]:
    while traceback:
        yield traceback
        traceback = traceback.tb_next


def _is_piece(entry: TracebackType) -> bool:
    """Whether it is in a fragment of the Python tier."""
    return "__ts__" in entry.tb_frame.f_code.co_names


def _name(entry: TracebackType) -> tuple[str, str]:
    return entry.tb_frame.f_code.co_filename, entry.tb_frame.f_code.co_name
