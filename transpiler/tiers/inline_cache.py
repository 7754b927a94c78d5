"""Guarded dispatch: a polymorphic inline cache of the compiled versions of one piece of code.

A call tries the entries from the newest to the oldest, and the first whose guards hold runs. If all
miss, the call is recorded and becomes a new entry.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import gc
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import Generic, ParamSpec, TypeVar

import numpy as np

from tostatic.program.ir import Region
from tostatic.program.ops import HostCall
from tostatic.program.program import Program
from tostatic.program.types import is_cupy, type_of
from tostatic.runtime.backends import prepare
from tostatic.runtime.boundary import MISS, Deoptimize
from tostatic.runtime.forks import ProcessLock
from ..calltime.break_policy import BreakPolicy
from ..calltime.guards.guard_set import Entry
from ..calltime.options import Lesson, Options, Profile
from ..calltime.wrappers import Wrapper, location_of
from ..error_state import error_state
from ..errors import ConversionError
from ..pipeline import Args, Kwargs, compile_recording
from ..record import Recording, record
from .bypass import Bypass
from .fallback import Fallback
from .misses import why_missed, without_body

P = ParamSpec("P")
R = TypeVar("R")

MAX_RECORDINGS = 16  # For one combination of argument types; more would cost more than they save.
MAX_ENTRIES = 1024  # For all combinations together.
_SPECULATIVE_RECORDINGS = 3  # Later ones no longer guard on relations between sizes.

# It tells a compiled function that Python calls it on behalf of an exact one.
_IN_EXACT_CALL = ContextVar("in_exact_call", default=False)
_in_exact_call = _IN_EXACT_CALL.get


class InlineCache(Wrapper, Generic[P, R]):
    def __init__(
        self, function: Callable[P, R], backend: str, fallback: Fallback, exact: bool
    ) -> None:
        self.exact = exact  # It also becomes true once a recording has met an exact callee.
        self.__wrapped__, self.backend, self._fallback = function, backend, fallback
        self.stats = fallback.stats
        self._entries: list[Entry] = []  # It is replaced, never changed, so a call needs no lock.
        self._bypasses: list[Bypass] = []  # Of the entries that may be slower than Python.
        self._history: dict[object, tuple[Profile, int]] = {}  # By `_argument_type`; with a count.
        self._latest: Recording | None = None  # Without its body, to explain the next miss.
        self._python_count = 0.0  # That of the latest recording.
        self._reasons: list[str] = []  # Why each recording after the first was needed.
        self._error_state: object = None  # NumPy's, when it was last seen not to raise.
        self._lock = ProcessLock()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if _in_exact_call() is not self.exact:
            return self._call_across_modes(args, kwargs)
        for bypass in self._bypasses:
            if (takes := bypass.takes) and takes(args, kwargs):
                self.stats.fallbacks += 1
                result: R = self.__wrapped__(*args, **kwargs)
                return result
        if error_state() is not self._error_state and not self._tolerates_error_state():
            problem = "NumPy is set to raise or report floating-point errors"
            return self._fall_back(self._error(problem, "test with `np.isfinite`"), args, kwargs)
        try:
            for entry in self._entries:
                result = entry(args, kwargs)
                if result is not MISS:
                    return result
            return self._on_miss(args, kwargs)
        except Deoptimize as failed:
            error = ConversionError(failed.at, str(failed.error), "use NumPy's types here")
        return self._start_again(error, args, kwargs)

    def _call_across_modes(self, args: Args, kwargs: Kwargs) -> R:
        """Run a call from code that differs in whether it is exact."""
        token = _IN_EXACT_CALL.set(self.exact)
        try:
            return self(*args, **kwargs)
        finally:
            _IN_EXACT_CALL.reset(token)

    @abc.abstractmethod
    def _policy(self) -> BreakPolicy: ...

    @abc.abstractmethod
    def _entry_for(self, recording: Recording, args: Args, kwargs: Kwargs) -> Entry | None:
        """What is to run the calls that pass the recording's guards; None to keep nothing."""

    @abc.abstractmethod
    def _fall_back(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        """Run a call for which nothing may be compiled."""

    def _start_again(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        """Run a call whose program has given up before it had any effect."""
        return self._fall_back(error, args, kwargs)

    def _error(self, problem: str, hint: str) -> ConversionError:
        return ConversionError(location_of(self.__wrapped__), problem, hint)

    def _tolerates_error_state(self) -> bool:
        is_tolerable = set(np.geterr().values()) <= {"ignore", "warn"}
        if is_tolerable:
            self._error_state = error_state()
        return is_tolerable

    def _on_miss(self, args: Args, kwargs: Kwargs) -> R:
        known = self._entries
        with self._lock.get(), _collecting_afterwards():
            entry = self._add_entry(args, kwargs) if self._entries is known else None
        if entry is None:  # Another thread has just made one.
            return self(*args, **kwargs)
        result: R = entry(args, kwargs)
        if result is MISS:
            problem = "what it reads changes while it is recorded"
            return self._fall_back(self._error(problem, "pass it as an argument"), args, kwargs)
        return result

    def _add_entry(self, args: Args, kwargs: Kwargs) -> Entry:
        signature = (*map(_argument_type, (*args, *kwargs.values())), *kwargs)
        profile, count = self._history.get(signature) or (Profile(), 0)
        if count >= MAX_RECORDINGS or len(self._entries) >= MAX_ENTRIES:
            times = MAX_RECORDINGS if count >= MAX_RECORDINGS else MAX_ENTRIES
            problem = f"it has been recorded {times} times, as what it depends on keeps changing"
            error = self._error(problem, "see `f.explain` for what is specialised")
            return functools.partial(self._fall_back, error)
        speculate, must_compile = count < _SPECULATIVE_RECORDINGS, self._fallback.is_error
        options = Options(speculate=speculate, must_compile=must_compile, exact=self.exact)
        self._history[signature] = profile, count + 1
        prepare(self.backend)
        if self._latest:
            self._reasons.append(why_missed(self._latest, args, kwargs))
        recording = self._record(args, kwargs, options, profile)
        self.exact = recording.program.exact
        self._latest, self._python_count = without_body(recording), _count_python(recording)
        if (entry := self._entry_for(recording, args, kwargs)) is None:
            return lambda args, kwargs: None
        self._entries = [entry, *self._entries]
        return entry

    def _record(self, args: Args, kwargs: Kwargs, options: Options, profile: Profile) -> Recording:
        """Beside graph breaks, a string that varies is often a file's name, and only passed on."""
        policy, latest = self._policy(), self._latest
        attempt = functools.partial(
            record, self.__wrapped__, args, kwargs, options, profile, policy
        )
        is_mixed = latest and (latest.breaks.reasons or policy.region)
        if latest and is_mixed and (texts := latest.guards.changed_text(args, kwargs)):
            lessons = {(Lesson.ANY_TEXT, source) for source in texts}
            profile.lessons |= lessons
            if _count_python(recording := attempt()) <= self._python_count:
                return recording
            profile.lessons -= lessons
        return attempt()

    def _compiled(self, recording: Recording) -> Entry:
        entry = compile_recording(recording, self.stats, self.backend, self._fallback.warn)
        self.stats.recordings += 1
        return entry

    def _guards_alone(self, recording: Recording) -> Entry:
        """It gives `MISS` unless a call would be recorded alike, and runs nothing."""
        empty = Program(recording.program.name, recording.program.entry, Region())
        guards = replace(recording, program=empty)
        return compile_recording(guards, self.stats, "reference", self._fallback.warn)


@contextlib.contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """The recorder's garbage refers to the user's objects, and would delay their finalisers.

    With no collection meanwhile, it all stays in the youngest generation, where it is soon found.
    """
    was_enabled = gc.isenabled()
    if was_enabled:
        gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()


def _count_python(recording: Recording) -> float:
    """How much of a recording is left to Python."""
    calls = sum(isinstance(node.op, HostCall) for node in recording.program.walk())
    return math.inf if recording.failure else calls + len(recording.breaks.reasons)


def _argument_type(value: object) -> object:
    """A coarse type, by which the recordings of a function are counted."""
    if isinstance(value, tuple | slice):
        items = value if isinstance(value, tuple) else (value.start, value.stop, value.step)
        return tuple(map(_argument_type, items[:8]))
    return type_of(value) if isinstance(value, np.ndarray) or is_cupy(value) else type(value)
