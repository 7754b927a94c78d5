"""The user's source, line by line, with what the compiler has made of it."""

from __future__ import annotations

import contextlib
import copy
import inspect
import io
import linecache
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tostatic.program.location import Location
from tostatic.runtime.cpu.profile import Profiled
from tostatic.runtime.loops import schedule
from ..errors import ConversionError
from ..passes import optimize
from ..pipeline import Args, Kwargs
from ..record import record
from ..record.core.decisions import Options
from ..record.recording import location_of
from .misses import conditions
from .notes import Note, notes_on
from .page import Line, Listing, Report


class Explanation:
    """`print` it, or leave it as the last expression of a notebook cell."""

    def __init__(
        self, function: Callable[..., Any], args: Args, kwargs: Kwargs, reasons: Sequence[str] = ()
    ) -> None:
        self._call, self._at = (args, kwargs), location_of(function)
        self._recording = recording = record(function, args, kwargs)
        self.reasons = list(reasons)
        self.conditions = conditions(recording)
        self.blockers = _blockers(function, args, kwargs, recording.failure)
        self.seconds: dict[Location, float] = {}
        if self.blockers:
            self.notes = [Note(e.at, "blocked", f"{e.problem}; {e.hint}") for e in self.blockers]
        else:
            self._loops = schedule(optimize(recording.program))
            self.notes = notes_on(self._loops)

    def profile(self, seconds: float = 0.5) -> Explanation:
        """Add the time per line, from calls on copies of the arguments for about that long.

        The function does run, so it changes outside state as any call would.
        """
        if self.blockers:
            raise self.blockers[0]
        program = Profiled(self._recording.program)
        entry, calls, spent = self._recording.guards.compile(program), 0, 0.0
        end = time.perf_counter() + seconds
        with contextlib.redirect_stdout(io.StringIO()), program.sampling():
            while not calls or time.perf_counter() < end:
                given, start = copy.deepcopy(self._call), time.perf_counter()
                entry(*given)
                calls, spent = calls + 1, spent + time.perf_counter() - start
        hits = {at: count for at, count in program.samples.items() if at is not None}
        total = sum(hits.values()) or 1
        self.seconds = {at: spent / calls * count / total for at, count in hits.items()}
        return self

    def report(self) -> Report:
        if self.blockers:
            summary = f"runs as plain Python: {_counted(len(self.blockers), 'blocker')}"
        else:
            kernels = sum(not kernel.is_tiny for kernel in self._loops.kernels())
            calls = sum(note.category in ("numpy", "python") for note in self.notes)
            summary = f"compiles to {_counted(kernels, 'kernel')}, with {_counted(calls, 'call')} "
            summary += "into NumPy or Python"
        lists = {"Recorded for": self.conditions, "Recorded anew because": self.reasons}
        return Report(self._at.function, summary, [*self._listings()], lists)

    def _listings(self) -> Iterator[Listing]:
        notes: dict[tuple[str, int], list[Note]] = defaultdict(list)
        seconds: dict[tuple[str, int], float] = defaultdict(float)
        for note in self.notes:
            notes[note.at.file, note.at.line].append(note)
        for at, spent in self.seconds.items():
            seconds[at.file, at.line] += spent
        shown: dict[str, set[int]] = defaultdict(set)
        for at in (self._at, *(note.at for note in self.notes), *self.seconds):
            if at.line not in shown[at.file]:
                shown[at.file].update(_function_around(at))
        for file, numbers in shown.items():
            texts = {n: linecache.getline(file, n).rstrip().expandtabs(4) for n in sorted(numbers)}
            lines = [Line(n, text, notes[file, n], seconds[file, n]) for n, text in texts.items()]
            yield Listing(file, lines)

    def html(self) -> str:
        """One self-contained page."""
        return self.report().page()

    def _repr_html_(self) -> str:
        return self.report().fragment()

    def __repr__(self) -> str:
        return self.report().text()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _blockers(
    function: Any, args: Args, kwargs: Kwargs, first: ConversionError | None
) -> list[ConversionError]:
    """All that blocks compilation, once for each line.

    A second recording goes on past each refused call, and adds it to `found`. If it then fails at a
    use of such a call's result, the error repeats that call's problem and is left out.
    """
    if first is None:
        return []
    found = [first]
    last = record(function, args, kwargs, Options(blockers=found)).failure
    if last and last.__cause__ is None:
        found.append(last)
    return [*{error.at: error for error in reversed(found)}.values()][::-1]


def _function_around(at: Location) -> range:
    """The lines of the outermost `def` that holds a line; failing that, the line alone."""
    lines = linecache.getlines(at.file)
    found = range(at.line, at.line + 1)
    for start in range(min(at.line, len(lines)), 0, -1):
        text = lines[start - 1]
        if text.lstrip().startswith(("def ", "@")):
            block = range(start, start + len(inspect.getblock(lines[start - 1 :])))
            found = block if at.line in block else found
        if text[:1].isalpha() or text[:1] == "@":
            break
    return found
