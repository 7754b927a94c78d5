"""The `to_static` decorator: finds the recording that fits a call, or makes one."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any, overload

import numpy as np

from tostatic.program.ir import Program
from tostatic.program.location import Location
from tostatic.program.types import is_cupy, type_of
from tostatic.runtime.backends import BACKENDS, executable, prepare
from tostatic.runtime.boundary import MISS, Deoptimize, Stats
from tostatic.runtime.forks import ProcessLock
from ..errors import ConversionError, FallbackWarning, LayoutInDoubt
from ..explain.explanation import Explanation
from ..explain.misses import why_missed
from ..passes import optimize
from ..record import Hints, NotToStatic, Recording, Wrapper, record
from ..record.entry import Entry
from ..record.recording import location_of
from ..rewrite import NoSource, rewritten_source
from ..rewrite.source import RECEIVED, texts_to_send
from .graph_break import run_in_parts

MAX_RECORDINGS = 16  # For one combination of argument types; more would cost more than they save.
MAX_ENTRIES = 1024  # For all combinations together.
_SPECULATIVE_RECORDINGS = 3

_error_state: Callable[[], object]  # It gives the same object until NumPy's error settings change.
try:
    _error_state = importlib.import_module("numpy._core.umath")._extobj_contextvar.get
except (ImportError, AttributeError):  # The name is private. Without it, each call asks `geterr`.
    _error_state = object


class StaticFunction(Wrapper):
    """What `to_static` returns."""

    can_run_plain = True

    def __init__(self, function: Callable[..., Any], full_graph: bool, backend: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self.full_graph, self.backend = full_graph, backend
        self.stats = Stats()
        self._entries: list[Entry] = []
        self._history: dict[Any, tuple[Hints, int]] = {}
        self._parts: dict[CodeType, _Part] = {}
        self._warned: set[str] = set()
        self._received: list[str] = []
        self._latest: Recording | None = None
        self._reasons: list[str] = []  # Why each recording after the first was needed.
        self._error_state: Any = None  # NumPy's, when it was last seen not to raise.
        self._lock = ProcessLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _error_state() is not self._error_state and not self._tolerates_error_state():
            problem = "NumPy is set to raise or report floating-point errors"
            return self._run_plain(self._error(problem, "test with `np.isfinite`"), args, kwargs)
        try:
            for entry in self._entries:
                result = entry(args, kwargs)
                if result is not MISS:
                    return result
            return self._first_call(args, kwargs)
        except Deoptimize as surprise:
            error = ConversionError(surprise.at, str(surprise.error), "use NumPy's types here")
        return self._run_plain(error, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _BoundFunction(self, instance)

    def __reduce__(self) -> Any:
        """By name if it has taken its function's place in a module file; else by its parts."""
        name = getattr(self, "__qualname__", "")
        found: Any = functools.reduce(
            lambda o, part: getattr(o, part, None),
            name.split("."),
            sys.modules.get(self.__module__),
        )
        if found is self and hasattr(sys.modules[self.__module__], "__file__"):
            return name
        make = _unpickled if isinstance(self.__wrapped__, FunctionType) else StaticFunction
        return make, (self.__wrapped__, self.full_graph, self.backend)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Its source travels with it, where the receiver may have no way to import that."""
        reduced, is_local = self.__reduce__(), "<" in getattr(self, "__qualname__", "")
        texts = self._received or texts_to_send(location_of(inspect.unwrap(self)).file, is_local)
        return reduced if isinstance(reduced, str) or not texts else (*reduced, texts)

    def __setstate__(self, texts: list[str]) -> None:
        self._received = texts  # A scheduler sends them on.
        RECEIVED.update(texts)

    @property
    def code(self) -> str:
        """The rewritten source."""
        function = inspect.unwrap(getattr(self.__wrapped__, "func", self.__wrapped__))
        function = function if hasattr(function, "__code__") else type(function).__call__
        try:
            return rewritten_source(function.__code__, function.__globals__)
        except NoSource as error:
            raise self._error(
                f"the source cannot be read: {error}", "define it in a file"
            ) from None

    def program(self, *args: Any, **kwargs: Any) -> Program:
        """The program recorded for these arguments. Nothing is run."""
        recording = record(self.__wrapped__, args, kwargs, Hints())
        if recording.failure:
            raise recording.failure
        return optimize(recording.program)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """What becomes of each line for these arguments, and why. Nothing is run."""
        return Explanation(self.__wrapped__, args, kwargs, self._reasons)

    def _error(self, problem: str, hint: str) -> ConversionError:
        return ConversionError(location_of(self.__wrapped__), problem, hint)

    def _tolerates_error_state(self) -> bool:
        is_tolerable = set(np.geterr().values()) <= {"ignore", "warn"}
        if is_tolerable:
            self._error_state = _error_state()
        return is_tolerable

    def _first_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.can_run_plain and os.environ.get("TOSTATIC_DISABLE", "0") not in ("", "0"):
            return self.__wrapped__(*args, **kwargs)
        known = self._entries
        with self._lock.get():
            entry = self._add_entry(args, kwargs) if self._entries is known else None
        if entry is None:  # Another thread has just made one.
            return self(*args, **kwargs)
        result = entry(args, kwargs)
        if result is MISS:
            error = self._error(
                "what it reads changes while it is recorded", "pass it as an argument"
            )
            return self._run_plain(error, args, kwargs)
        return result

    def _add_entry(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Entry:
        signature = (*map(_signature, (*args, *kwargs.values())), *kwargs)
        hints, count = self._history.get(signature) or (Hints(), 0)
        if count >= MAX_RECORDINGS or len(self._entries) >= MAX_ENTRIES:
            times = MAX_RECORDINGS if count >= MAX_RECORDINGS else MAX_ENTRIES
            problem = f"it has been recorded {times} times, as what it depends on keeps changing"
            error = self._error(problem, "see `f.explain` for what is pinned")
            return functools.partial(self._run_plain, error)
        hints.speculate = count < _SPECULATIVE_RECORDINGS
        hints.must_compile = self.full_graph or not self.can_run_plain
        self._history[signature] = hints, count + 1
        prepare(self.backend)
        if self._latest:
            self._reasons.append(why_missed(self._latest, args, kwargs))
        self._latest = recording = record(self.__wrapped__, args, kwargs, hints)
        if recording.failure:
            entry = self._failing_entry(recording, recording.failure)
        else:
            self._require_one_device((*args, *kwargs.values()))
            program = optimize(recording.program)
            run = executable(program, self.stats, self.backend, self._warn, recording.on_device)
            entry = recording.entry.compile(run)
            self.stats.recordings += 1
        self._entries = [entry, *self._entries]
        return entry

    def _require_one_device(self, arguments: tuple[Any, ...]) -> None:
        on_host = [k for k, each in enumerate(arguments) if isinstance(each, np.ndarray)]
        if on_host and any(map(is_cupy, arguments)) and not isinstance(self, _Part):
            raise TypeError(
                f"`{location_of(self.__wrapped__).function}` is given CuPy arrays, but argument "
                f"{on_host[0]} is a NumPy array; move it with `cupy.asarray`"
            )

    def _failing_entry(self, recording: Recording, error: ConversionError) -> Entry:
        guards = executable(
            recording.program, self.stats, "reference", self._warn, recording.on_device
        )
        fits = recording.entry.compile(guards)

        def entry(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if fits(args, kwargs) is MISS:
                return MISS
            return self._run_plain(error, args, kwargs, not isinstance(error, LayoutInDoubt))

        return entry

    def _run_plain(
        self,
        error: ConversionError,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        in_parts: bool = False,
    ) -> Any:
        if self.full_graph:
            raise error.with_traceback(None)
        self.stats.fallbacks += 1
        if str(error.args) not in self._warned:
            self._warned.add(str(error.args))
            how = "; its other loops and callees are compiled where they can be" * in_parts
            name = location_of(self.__wrapped__).function
            self._warn(f"{error}\n`{name}` runs as plain Python{how}", error.at)
        if in_parts:
            return run_in_parts(self, self.__wrapped__, args, kwargs)
        return self.__wrapped__(*args, **kwargs)

    def part(self, key: CodeType, function: Callable[..., Any]) -> Callable[..., Any]:
        if key not in self._parts:
            self._parts[key] = _Part(function, full_graph=False, backend=self.backend)
            self._parts[key].stats, self._parts[key]._warned = self.stats, self._warned
        return self._parts[key]

    def _warn(self, text: str, at: Location | None = None) -> None:
        if text not in self._warned:
            self._warned.add(text)
            at = at or location_of(self.__wrapped__)
            warnings.warn_explicit(text, FallbackWarning, at.file, at.line)


@functools.lru_cache(maxsize=64)
def _unpickled(function: FunctionType, full_graph: bool, backend: str) -> StaticFunction:
    """A worker that is sent a function with every task records it once."""
    return StaticFunction(function, full_graph, backend)


class _Part(StaticFunction):
    """A loop or a callee of a function that has fallen back, which has been reported already."""

    def _run_plain(
        self,
        error: ConversionError,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        in_parts: bool = False,
    ) -> Any:
        return self.__wrapped__(*args, **kwargs)


def _signature(value: Any) -> Any:
    if isinstance(value, tuple | slice):
        items = value if isinstance(value, tuple) else (value.start, value.stop, value.step)
        return tuple(map(_signature, items[:8]))
    return type_of(value) if isinstance(value, np.ndarray) or is_cupy(value) else type(value)


class _BoundFunction(Wrapper):
    """A compiled method, as found on an instance."""

    def __init__(self, function: StaticFunction, instance: Any) -> None:
        self.__wrapped__ = MethodType(function, instance)
        self._function, self._instance = function, instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(self._instance, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._function, name)
        return functools.partial(found, self._instance) if name in ("program", "explain") else found

    def __reduce__(self) -> Any:
        return _BoundFunction, (self._function, self._instance)


def require_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(
            f"backend must be one of {', '.join(map(repr, BACKENDS))}; not {backend!r}"
        )


@overload
def to_static(
    fn: Callable[..., Any], *, full_graph: bool = ..., backend: str = ...
) -> StaticFunction: ...
@overload
def to_static(
    *, full_graph: bool = ..., backend: str = ...
) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(fn: Any = None, *, full_graph: bool = False, backend: str = "auto") -> Any:
    """Compile a NumPy function, method, lambda or callable object, unmodified.

    What cannot be recorded runs as plain Python with one `FallbackWarning`, or raises
    `ConversionError` if `full_graph` is true. `backend` is "native", "reference", or "auto":
    native if there is a C compiler that works.
    """
    require_backend(backend)
    if fn is None:
        return functools.partial(to_static, full_graph=full_graph, backend=backend)
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(to_static(fn.__func__, full_graph=full_graph, backend=backend))
    if not callable(fn):
        raise TypeError(f"to_static takes a callable, not {type(fn).__name__}")
    return StaticFunction(
        fn.__wrapped__ if isinstance(fn, StaticFunction) else fn, full_graph, backend
    )


def not_to_static(fn: Callable[..., Any] | None = None, *, returns: Any = ...) -> Any:
    """Keep `fn` as Python, to be called by the compiled program at run time.

    `returns` says what it gives, if that is used: None, a number's type such as `float` or
    `np.float32`, an example array of the right dtype and rank, or a tuple of those.
    """
    return (
        functools.partial(not_to_static, returns=returns)
        if fn is None
        else NotToStatic(fn, returns)
    )
