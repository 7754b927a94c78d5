"""The user's source, line by line, with what the compiler has made of it."""

from __future__ import annotations

import contextlib
import copy
import inspect
import io
import linecache
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tostatic.program.location import Location
from tostatic.program.program import Program
from tostatic.runtime.cpu.profile import Profiled
from tostatic.runtime.loops import schedule
from ..calltime.break_policy import BreakPolicy, Mode
from ..calltime.generated import Args, Kwargs
from ..calltime.options import Options
from ..calltime.wrappers import location_of
from ..errors import ConversionError, FallbackWarning
from ..passes import optimize
from ..record import record
from ..record.core.errors import REMEDY
from ..rewrite.normal_form import Statement
from ..tiers.budget import CREDIT
from ..tiers.dispatch import Dispatcher
from ..tiers.fallback import Fallback
from ..tiers.inline_cache import InlineCache
from ..tiers.misses import conditions
from ..tiers.shared import Shared
from .notes import Note, notes_on
from .page import Line, Listing, Report
from .sampling import Samples

_MOST_WARM_UPS = 5
_LOSS = (
    "to move its lists and objects in and out costs more than compiling saves; "
    "compile the loop around it, or keep the data in arrays"
)


class Explanation:
    """`print` it, or leave it as the last expression of a notebook cell."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Args,
        kwargs: Kwargs,
        reasons: Sequence[str] = (),
        history: Shared | None = None,
        is_bypassed: bool = False,
    ) -> None:
        """The last three tell what has come of the function's calls so far."""
        self._function, self._call, self._at = function, (args, kwargs), location_of(function)
        policy = BreakPolicy(Mode.SURVEY, budget=CREDIT / 2)
        options = Options(exact=bool(history and history.exact))
        self._recording = recording = record(function, args, kwargs, options, policy=policy)
        self.reasons, self._is_bypassed = list(reasons), is_bypassed
        self.conditions = conditions(recording)
        self.seconds: dict[Location, float] = {}
        self._python_share: float | None = None
        is_known = history and history.programs and all(history.programs)
        if history and is_known and (recording.failure or recording.breaks.reasons):
            self._describe_history(history)
        elif recording.failure:
            self._describe({}, [], recording.failure)
        else:
            self._describe(recording.breaks.reasons, [optimize(recording.program)], is_survey=True)

    def _describe_history(self, history: Shared) -> None:
        """The survey adds the graph breaks of those statements that were too cold to record."""
        surveyed = self._recording.breaks.reasons.items()
        own = {each: why for each, why in surveyed if each.location.line == why.at.line}
        failure = None if history.programs else self._recording.failure
        self._describe(own | history.reasons, [*filter(None, history.programs)], failure)

    def _describe(
        self,
        breaks: Mapping[Statement, ConversionError],
        programs: Sequence[Program],
        failure: ConversionError | None = None,
        is_survey: bool = False,
    ) -> None:
        self._loops = [*map(schedule, programs)]
        self._is_whole_python = not programs
        errors = filter(None, [*breaks.values(), failure])
        self.blockers = [*{error.at: error for error in errors}.values()]
        own = [_python_note(error) for error in self.blockers]
        lines = {note.at.line for note in own}
        why = "may run in Python" if is_survey else "runs in Python"
        own += [
            Note(statement.location, "python", f"{why}, because of line {error.at.line}")
            for statement, error in breaks.items()
            if statement.location.line not in lines
        ]
        compiled = (note for loops in self._loops for note in notes_on(loops))
        self.notes = [*dict.fromkeys([*own, *compiled])]

    def profile(self, seconds: float = 0.5) -> Explanation:
        """Add the time per line, from calls on copies of the arguments for about that long.

        The function does run, so it changes outside state as any call would.
        """
        with contextlib.redirect_stdout(io.StringIO()):
            each, hits = (self._profile_tiers if self.blockers else self._profile_program)(seconds)
        total = sum(hits.values()) or 1
        self.seconds = {at: each * count / total for at, count in hits.items() if count}
        return self

    def _repeat(self, call: Callable[[Args, Kwargs], object], seconds: float) -> float:
        """The mean time of a call."""
        calls, spent, end = 0, 0.0, time.perf_counter() + seconds
        while not calls or time.perf_counter() < end:
            given, start = copy.deepcopy(self._call), time.perf_counter()
            call(*given)
            calls, spent = calls + 1, spent + time.perf_counter() - start
        return spent / calls

    def _profile_program(self, seconds: float) -> tuple[float, dict[Location, int]]:
        program = Profiled(self._recording.program)
        with program.sampling():
            each = self._repeat(self._recording.guards.compile(program), seconds)
        return each, {at: count for at, count in program.samples.items() if at is not None}

    def _profile_tiers(self, seconds: float) -> tuple[float, dict[Location, int]]:
        """A program's time counts for its first line. Calls that still record are left out."""
        fallback = Fallback(self._function, is_error=False)
        fallback.uses_cache = False
        compiled = Dispatcher(self._function, "auto", fallback, self._recording.program.exact)
        samples, is_running = Samples(self._at), threading.Event()

        def call(args: Args, kwargs: Kwargs) -> None:
            is_running.set()
            InlineCache.__call__(compiled, *args, **kwargs)  # In Python, so that samples see it.
            is_running.clear()

        with warnings.catch_warnings(action="ignore", category=FallbackWarning):
            for _ in range(_MOST_WARM_UPS):
                before = compiled.tier.shared.budget.spent
                self._repeat(call, 0)
                if compiled.tier.shared.budget.spent == before:
                    break
            with samples.taken(is_running):
                each = self._repeat(call, seconds)
        history = compiled.tier.shared
        self._describe_history(history)
        hits = samples.in_python + samples.compiled
        self._python_share = samples.in_python.total() / (hits.total() or 1)
        return each, hits

    def report(self) -> Report:
        kernels = sum(not kernel.is_tiny for loops in self._loops for kernel in loops.kernels())
        summary = f"compiles to {_counted(kernels, 'kernel')}"
        if self._is_whole_python:
            summary = "runs as plain Python"
        elif self.blockers:
            summary += f", with {_counted(len(self.blockers), 'graph break')}"
        else:
            calls = sum(note.category in ("numpy", "python") for note in self.notes)
            summary += f", with {_counted(calls, 'call')} into NumPy or Python"
        if self._is_bypassed and not self._is_whole_python:
            summary += "; but it runs as plain Python, as compiling such calls has not paid"
        if self._python_share is not None:
            summary += f"; Python takes {self._python_share:.0%} of the time"
        lists = {"Recorded for": self.conditions, "Recorded anew because": self.reasons}
        lists["Not worth compiling because"] = [_LOSS] * self._is_bypassed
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


def _python_note(error: ConversionError) -> Note:
    """The general remedy is left out: a graph break does by itself what that advises."""
    hint = "" if error.hint == REMEDY else f"; {error.hint}"
    return Note(error.at, "python", f"runs in Python, as {error.problem}{hint}")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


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
