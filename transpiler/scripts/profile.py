"""`--explain`: samples the thread that runs a script or a cell, and says where its time went."""

from __future__ import annotations

import _thread
import functools
import linecache
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from ..tiers.dispatch import Dispatcher
from ..tiers.warm_call import dispatch_in_python
from .loading import Finder
from .loop_probes import LoopProbe
from .probes import PROBES, StatementProbe
from .tracebacks import is_ours

_PAUSE = 0.002  # Seconds between samples.
_MOST_ROWS, _LEAST_SHARE, _WIDEST_LINE = 15, 0.01, 72
# Our functions under which all is compilation, even the user's code, which the recorder runs.
_COMPILING = {"_add_entry", "_prepare", "with_probes", "_probes_in_functions"}
_COMPILING |= {"normal_form", "derived", "import_module", "_build"}


class _Place(NamedTuple):
    tier: str
    file: str = ""
    line: int = 0


_COMPILATION, _ELSEWHERE = _Place("compilation"), _Place("Python")


class Profile:
    def __init__(self) -> None:
        self._seconds = defaultdict[_Place, float](float)
        dispatch_in_python(Dispatcher)
        self._thread, self._process = _thread.get_ident(), os.getpid()
        self._is_users_file = functools.cache(Finder().is_users)
        self._sampling, self._running = _thread.allocate_lock(), _thread.allocate_lock()
        self._running.acquire()
        self._sampling.acquire()
        _thread.start_new_thread(self._sample, (time.perf_counter(),))

    def _sample(self, before: float) -> None:
        """A sample counts for the time since the last, as it may have waited for the GIL."""
        try:
            while not self._running.acquire(timeout=_PAUSE):
                place, now = self._place(sys._current_frames()[self._thread]), time.perf_counter()
                self._seconds[place] += now - before
                before = now
        finally:
            self._sampling.release()

    def _place(self, innermost: FrameType) -> _Place:
        """Time in a library counts for the user's line that has called it."""
        frames, is_in_tier = [*_outwards(innermost)], False
        if any(each.f_code.co_name in _COMPILING and is_ours(each) for each in frames):
            return _COMPILATION
        for frame in frames:
            code = frame.f_code
            if not is_ours(frame):
                if self._is_users(frame):
                    return _Place("Python", code.co_filename, frame.f_lineno or code.co_firstlineno)
            elif code.co_qualname == "InlineCache._dispatch" and not is_in_tier:
                cache = frame.f_locals["self"]
                if region := getattr(cache, "region", None):
                    return _Place("compiled", region.location.file, region.location.line)
                if called := getattr(cache.__wrapped__, "__code__", None):
                    return _Place("compiled", called.co_filename, called.co_firstlineno)
            else:
                is_in_tier |= code.co_qualname.startswith(("Interpreter.", "PythonTier."))
        return _ELSEWHERE

    def _is_users(self, frame: FrameType) -> bool:
        name, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        if name == "__main__":
            return file != "<string>"
        return not file.startswith("<") and self._is_users_file(name, file)

    def finish(self) -> None:
        """Stop, and print the table to standard error. A forked child has no samples of its own."""
        if os.getpid() == self._process:
            self._running.release()
            self._sampling.acquire()
            if sys.stdout and not sys.stdout.closed:
                sys.stdout.flush()
            print(*self._lines(), sep="\n", file=sys.stderr)

    def _lines(self) -> Iterator[str]:
        total = sum(self._seconds.values())
        tiers = dict.fromkeys(("compiled", "Python", "compilation"), 0.0)
        for place, seconds in self._seconds.items():
            tiers[place.tier] += seconds
        yield f"\nWhere the time went: {total:.2f} s"
        yield f"  {tiers['compiled']:6.2f} s  in compiled code"
        yield f"  {tiers['Python']:6.2f} s  in Python and the libraries that it calls"
        yield f"  {tiers['compilation']:6.2f} s  in compilation, or loading from the cache"
        rows = sorted(self._seconds.items(), key=lambda row: -row[1])
        shown = [(at, t) for at, t in rows if at.file and t >= _LEAST_SHARE * total][:_MOST_ROWS]
        yield from [""] * bool(shown)
        for at, seconds in shown:
            text = linecache.getline(at.file, at.line).strip()
            text = text if len(text) <= _WIDEST_LINE else f"{text[: _WIDEST_LINE - 3]}..."
            share = f"{seconds:6.2f} s {seconds / total:4.0%}"
            yield f"  {share}  {at.tier:8}  {self.name_of(at.file)}:{at.line}  {text}"
            if at.tier == "Python" and (why := self._why(at)):
                yield f"{'':27}{why}"

    def name_of(self, file: str) -> str:
        return os.path.basename(file)

    def _why(self, at: _Place) -> str:
        """Why Python runs a line: by a graph break there, or by the innermost probe around it."""
        problems = {
            (place.file, place.line): reason.problem
            for probe in PROBES
            for place, reason in (probe.hot.reasons() if probe.hot else ())
        }
        if problem := problems.get((at.file, at.line)):
            return str(problem)
        around = [each for each in PROBES if each.covers(at.file, at.line)]
        around.sort(key=lambda probe: -probe.site.line)
        if refused := next((each for each in around if each.refusal), None):
            return refused.refusal
        if any(each.hot for each in around):
            return "it has run in Python until it was hot, or gains too little from compiling"
        if any(type(each) in (LoopProbe, StatementProbe) or each.runs > 1 for each in around):
            return "on its own, it does too little arithmetic to repay compiling"
        return ""


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
