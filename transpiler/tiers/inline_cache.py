"""Guarded dispatch: a polymorphic inline cache of the compiled versions of one piece of code.

A call tries the entries from the newest to the oldest, and the first whose guards hold runs. If all
miss, a new entry is made: from the cache of stored versions, or else by recording the call.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeVar

import numpy as np

from tostatic.program.float_errors import Traps
from tostatic.program.location import Location
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import is_cupy, type_of
from tostatic.runtime import progress
from tostatic.runtime.boundary import MISS, Deoptimize, Executable
from tostatic.runtime.forks import ProcessLock
from tostatic.runtime.lazy import LazyModule
from ..calltime.break_policy import BreakPolicy
from ..calltime.generated import Args, Entry, Generated, Kwargs
from ..calltime.options import Options, Profile
from ..calltime.wrappers import Wrapper, location_of
from ..error_state import current_traps, error_state
from ..errors import ConversionError
from .bypass import Bypass
from .fallback import Fallback
from .outcomes import Outcome
from .versions import Versions

if TYPE_CHECKING:
    from tostatic.program.program import Program
    from tostatic.runtime.cpu import support_build
    from ..record import Recording
    from . import translation
else:
    support_build = LazyModule("tostatic.runtime.cpu.support_build")
    translation = LazyModule("tostatic.transpiler.tiers.translation")

__all__ = ["InlineCache", "Made", "P", "R", "translation"]

P = ParamSpec("P")
R = TypeVar("R")

MAX_RECORDINGS = 16  # For one combination of argument types; more would cost more than they save.
MAX_ENTRIES = 1024  # For all combinations together.
_SPECULATIVE_RECORDINGS = 3  # Later ones no longer guard on relations between sizes.

# It tells a compiled function that Python calls it on behalf of an exact one.
_IN_EXACT_CALL = ContextVar("in_exact_call", default=False)
in_exact_call = _IN_EXACT_CALL.get


class Made(NamedTuple):
    """A new version of the code."""

    outcome: Outcome
    run: Executable | None  # If it is worth a program.
    program: Program | None  # Unless it has come from the cache.
    stored: bytes | None


class InlineCache(Wrapper, Generic[P, R]):
    def __init__(
        self, function: Callable[P, R], backend: str, fallback: Fallback, exact: bool
    ) -> None:
        self.exact = exact  # It also becomes true once a recording has met an exact callee.
        self.__wrapped__, self.backend, self._fallback = function, backend, fallback
        self.stats = fallback.stats
        self._entries: list[Entry] = []  # It is replaced, never changed, so a call needs no lock.
        self._trapping: dict[Traps, list[Entry]] = {}  # The same for calls under such traps.
        self._bypasses: list[Bypass] = []  # Of the entries that may be slower than Python.
        self._history: dict[object, tuple[Profile, int]] = {}  # By `_argument_type`; with a count.
        self._latest: Outcome | None = None
        self._stored: dict[Entry, tuple[bytes, Generated]] = {}  # Those in the cache, with guards.
        self._error_state: object = None  # NumPy's, when it was last seen not to raise.
        # Under this exactness and error state, a call goes straight to these entries.
        self._usual: tuple[bool, object, list[Entry]] = exact, None, self._entries
        self._lock = ProcessLock()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._dispatch(args, kwargs)

    def _dispatch(self, args: Args, kwargs: Kwargs, tried: object = None) -> R:
        """`warm_call.py` does the usual part of this in C, and comes here for the rest."""
        if in_exact_call() is not self.exact:
            return self._call_across_modes(args, kwargs)
        for bypass in self._bypasses:
            if (takes := bypass.takes) and takes(args, kwargs):
                self.stats.fallbacks += 1
                result: R = self.__wrapped__(*args, **kwargs)
                return result
        entries = self._entries if error_state() is self._error_state else self._current_entries()
        if entries is None:
            problem = "NumPy is set to call, print or log on floating-point errors"
            return self._fall_back(self._error(problem, 'have it "raise"'), args, kwargs)
        if entries is self._entries and not self._bypasses:
            self._usual = self.exact, self._error_state, entries
        try:
            for entry in () if entries is tried else entries:
                result = entry(args, kwargs)
                if result is not MISS:
                    return result
            return self._on_miss(args, kwargs)
        except Deoptimize as raised:
            failed = raised.with_traceback(None)
        return self._deoptimize(args, kwargs, failed)

    def _deoptimize(self, args: Args, kwargs: Kwargs, failed: Deoptimize) -> R:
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
    def _identity(self) -> tuple[object, Sequence[object]]:
        """What its key in the cache tells of the code, and the objects that its paths start at."""

    def _is_native(self, recording: Recording) -> bool:
        """The costs are those of native code on the CPU, and say nothing of the other back ends."""
        return self.backend != "reference" and not recording.on_device

    @abc.abstractmethod
    def _summarise(self, recording: Recording, args: Args, kwargs: Kwargs) -> Outcome: ...

    @abc.abstractmethod
    def _wants_program(self, outcome: Outcome, args: Args, kwargs: Kwargs) -> bool:
        """Whether the recording is worth compiling for this call. It changes nothing."""

    @abc.abstractmethod
    def _entry_for(self, made: Made, args: Args, kwargs: Kwargs) -> Entry | None:
        """What is to run the calls that pass the outcome's guards; None to keep nothing."""

    @abc.abstractmethod
    def _fall_back(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        """Run a call for which nothing may be compiled."""

    def _start_again(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        """Run a call whose program has given up before it had any effect."""
        return self._fall_back(error, args, kwargs)

    def _location(self) -> Location:
        return location_of(self.__wrapped__)

    def _error(self, problem: str, hint: str) -> ConversionError:
        return ConversionError(self._location(), problem, hint)

    def _current_entries(self) -> list[Entry] | None:
        """Those for NumPy's present error state, or None if no program can obey it."""
        if (traps := current_traps()) is None:
            return None
        if traps:
            return self._trapping.setdefault(traps, [])
        self._error_state = error_state()
        return self._entries

    def _on_miss(self, args: Args, kwargs: Kwargs) -> R:
        is_recalled = True
        while is_recalled:  # Only to run a program shows whether its arrays are apart.
            known = self._current_entries()
            with self._lock.get(), _collecting_afterwards():
                is_first = self._current_entries() is known
                added = self._add_entry(args, kwargs) if is_first else None
            if added is None:  # Another thread has just made one.
                return self(*args, **kwargs)
            entry, is_recalled = added
            result: R = entry(args, kwargs)
            if result is not MISS:
                return result
        problem = "what it reads changes while it is recorded"
        return self._fall_back(self._error(problem, "pass it as an argument"), args, kwargs)

    def _add_entry(self, args: Args, kwargs: Kwargs) -> tuple[Entry, bool]:
        """The entry, and whether it has come from the cache."""
        traps, entries = current_traps() or (), self._current_entries() or []
        signature = (*map(_argument_type, (*args, *kwargs.values())), *kwargs, traps)
        profile, count = self._history.get(signature) or (Profile(), 0)
        if count >= MAX_RECORDINGS or len(entries) >= MAX_ENTRIES:
            times = MAX_RECORDINGS if count >= MAX_RECORDINGS else MAX_ENTRIES
            problem = f"it has been recorded {times} times, as what it depends on keeps changing"
            error = self._error(problem, "see `f.explain` for what is specialised")
            return functools.partial(self._fall_back, error), False
        speculate, must_compile = count < _SPECULATIVE_RECORDINGS, self._fallback.is_error
        options = Options(speculate, must_compile=must_compile, exact=self.exact, traps=traps)
        self._history[signature] = profile, count + 1
        policy, (code, roots) = self._policy(), self._identity()
        settings = self.backend, must_compile, self.exact, policy.mode.name
        described = code, settings, _spelt_out(signature)
        versions = Versions(described, (*roots, policy.hooks), (args, kwargs))
        recalled = self._recall(versions, policy) if self._fallback.uses_cache else None
        made = recalled or self._compile(versions, options, profile, policy)
        self.stats.recordings += made.run is not None
        entry = self._entry_for(made, args, kwargs)
        self._usual = self.exact, None, entries  # The next call finds out again.
        self._latest, self.exact = made.outcome, made.outcome.exact
        if entry is None:
            return lambda args, kwargs: None, False
        if made.stored:
            self._stored[entry] = made.stored, made.outcome.entry
        if traps:
            self._trapping[traps] = [entry, *entries]
        else:
            self._entries = [entry, *entries]
        for text, at in made.outcome.warnings if made.run else ():
            self._fallback.warn(text, at, UserWarning)
        return entry, bool(recalled)

    def _recall(self, versions: Versions, policy: BreakPolicy) -> Made | None:
        start = time.perf_counter()
        for stored, outcome in versions.admitting():
            if self._has_tried(stored, *versions.call) or not outcome.has_seen(policy.observed):
                continue
            is_wanted = self._wants_program(outcome, *versions.call)
            run = outcome.built.executable(self.stats) if is_wanted and outcome.built else None
            if run or not is_wanted:
                progress.cache_hit(self._name(), start)
                return Made(outcome, run, None, stored)
        return None

    def _has_tried(self, stored: bytes, args: Args, kwargs: Kwargs) -> bool:
        """Whether an entry has this version, for today's objects. Its program has then refused."""
        known = filter(None, map(self._stored.get, self._current_entries() or ()))
        tests = (guards.function(run=lambda *_: None) for own, guards in known if own == stored)
        return any(test(args, kwargs) is not MISS for test in tests)

    def _compile(
        self, versions: Versions, options: Options, profile: Profile, policy: BreakPolicy
    ) -> Made:
        call, run = versions.call, None
        with progress.compiling(name := self._name()):
            if self.backend != "reference":  # It goes on while Python imports the compiler.
                support_build.start_support()
            recording = self._record(versions, options, profile, policy)
            outcome = self._summarise(recording, *call)
            if self._wants_program(outcome, *call):
                run, outcome.built = translation.compile_recording(
                    recording, self.stats, self.backend, self._fallback.warn
                )
            is_an_error = outcome.failure and self._fallback.is_error  # Its cause is not stored.
            is_worth_keeping = outcome.built if run else not is_an_error
            stored = translation.keep(versions, outcome, name) if is_worth_keeping else None
        return Made(outcome, run, recording.program, stored)

    def _record(
        self, versions: Versions, options: Options, profile: Profile, policy: BreakPolicy
    ) -> Recording:
        settings = options, profile, policy
        latest = self._latest or versions.refusing
        return translation.record_call(self.__wrapped__, versions.call, *settings, latest)

    def _name(self) -> str:
        """For the log and the progress line."""
        return self._location().label()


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


def _spelt_out(signature: object) -> object:
    """The same in every process, as a class is given by its name alone."""
    if type(signature) is tuple:
        return [*map(_spelt_out, signature)]
    return signature.__qualname__ if isinstance(signature, type) else signature


def _argument_type(value: object) -> object:
    """A coarse type, by which the recordings of a function are counted."""
    if isinstance(value, tuple | slice):
        items = value if isinstance(value, tuple) else (value.start, value.stop, value.step)
        return tuple(map(_argument_type, items[:8]))
    return type_of(value) if isinstance(value, np.ndarray) or is_cupy(value) else type(value)
