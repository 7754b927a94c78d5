"""Says what the compiler is doing: to the `tostatic` logger, and on a transient line if it is slow.

The clock decides only what is shown. Every cached call imports this module, so it imports little.
"""

from __future__ import annotations

import _thread
import contextlib
import contextvars
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

DELAY = 1.0  # Seconds before the line appears.
_DEBUG, _INFO = 10, 20  # The levels of `logging`.
# A script that has not asked for tostatic expects nothing of ours in its log. While this is false,
# the logger reports only if it has been given a level of its own.
follows_root_logger = True
_REDRAW = 0.1
_PAUSE = 0.25  # Compilations with less time between them are one wait, as the user sees it.


class Compilation:
    """One piece of the compiler's work. Its `outcome` is the verb of its log message."""

    latest = (0.0, float("-inf"))  # When the last wait began and ended, in any thread.

    def __init__(self, name: str) -> None:
        self.name, self.outcome = name, "recorded"
        self.start = time.perf_counter()
        self.stages = [("recording", self.start)]  # Each with its start.
        began, ended = Compilation.latest
        self.waiting_since = began if self.start - ended < _PAUSE else self.start

    def line(self) -> str:
        seconds = time.perf_counter() - self.waiting_since
        return f"tostatic: {self.name}: {self.stages[-1][0]} ({seconds:.0f} s)"

    def summary(self) -> str:
        """The time of each stage, as in `recording 0.21 s, compiling C 0.40 s`."""
        ends = [*(start for _, start in self.stages[1:]), time.perf_counter()]
        seconds: dict[str, float] = {}
        for (name, start), end in zip(self.stages, ends):
            seconds[name] = seconds.get(name, 0.0) + end - start
        return ", ".join(f"{name} {spent:.3f} s" for name, spent in seconds.items())


_CURRENT = contextvars.ContextVar[Compilation | None]("compilation", default=None)


@contextlib.contextmanager
def compiling(name: str) -> Iterator[Compilation]:
    """Report the enclosed work on `name`, such as `step (solver.py:12)`."""
    work = Compilation(name)
    screen = _find_screen() if _CURRENT.get() is None else None  # An outer one has the line.
    ticker = screen and _Ticker(work, screen)
    token = _CURRENT.set(work)
    try:
        if ticker:
            ticker.start()
        yield work
    finally:
        _CURRENT.reset(token)
        Compilation.latest = work.waiting_since, time.perf_counter()
        if ticker:
            ticker.stop()
    seconds = time.perf_counter() - work.start
    _log("%s %s in %.3f s (%s)", work.outcome, name, seconds, work.summary())


def stage(name: str) -> None:
    """The compilation under way in this thread, if there is one, goes on to another stage."""
    if work := _CURRENT.get():
        work.stages.append((name, time.perf_counter()))


def cache_hit(name: str, start: float) -> None:
    """A program has come from the disk cache. The search began at `start`, by `perf_counter`."""
    _log("loaded %s from the cache in %.3f s", name, time.perf_counter() - start)


def note(message: str, *args: object) -> None:
    _log(message, *args)


def detail(message: str, *args: object) -> None:
    _log(message, *args, level=_DEBUG)


def _log(message: str, *args: object, level: int = _INFO) -> None:
    """A program that has not imported `logging` has no handler either."""
    if get_logger := getattr(sys.modules.get("logging"), "getLogger", None):
        logger = get_logger("tostatic")
        if logger.level or follows_root_logger:
            logger.log(level, message, *args)


class _Terminal:
    """Draws to the right of the cursor and puts it back, so an unfinished line of output stays."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def draw(self, text: str) -> None:
        text = "".join(each if each.isprintable() else "?" for each in text)
        # Save the cursor, turn wrapping off; and afterwards clear the rest and undo both.
        self._write(f"\x1b7\x1b[?7l{text}\x1b[K\x1b[?7h\x1b8")

    def erase(self) -> None:
        self._write("\x1b[K")

    def _write(self, text: str) -> None:
        """It goes past `sys.stderr`, whose lock a forked child could inherit while it is held."""
        os.write(self._descriptor, text.encode(errors="replace"))


class _Notebook:
    """Draws in an output of the running cell, which is emptied afterwards."""

    def __init__(self, shell: Any) -> None:
        self._publish, self._name = shell.display_pub.publish, os.urandom(8).hex()
        self._is_shown = False

    def draw(self, text: str) -> None:
        self._send({"text/plain": text})

    def erase(self) -> None:
        self._send({})

    def _send(self, data: dict[str, str]) -> None:
        self._publish(data, transient={"display_id": self._name}, update=self._is_shown)
        self._is_shown = True


def _find_screen() -> _Terminal | _Notebook | None:
    """Where the user would see standard error at once. A job in the background shows nothing."""
    with contextlib.suppress(AttributeError, KeyError, OSError, ValueError):
        if type(sys.stderr).__module__.startswith("ipykernel."):
            is_kernel = getattr(sys.stderr, "_is_master_process", lambda: True)()
            return _Notebook(sys.modules["IPython"].get_ipython()) if is_kernel else None
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            descriptor = sys.stderr.fileno()
            return _Terminal(descriptor) if os.tcgetpgrp(descriptor) == os.getpgrp() else None
    return None


class _Ticker:
    """A thread that keeps the line up to date. It is not among `threading`'s, which users list."""

    def __init__(self, work: Compilation, screen: _Terminal | _Notebook) -> None:
        self._work, self._screen, self._process = work, screen, os.getpid()
        self._working, self._drawing = _thread.allocate_lock(), _thread.allocate_lock()
        self._working.acquire()

    def start(self) -> None:
        with contextlib.suppress(RuntimeError):  # There are too many threads, or Python is exiting.
            _thread.start_new_thread(contextvars.copy_context().run, (self._run,))

    def stop(self) -> None:
        """Return once the line is erased. The thread erases it even if Ctrl-C ends the wait."""
        self._working.release()
        if os.getpid() == self._process:  # A forked child does not have the thread.
            with self._drawing:
                pass

    def _run(self) -> None:
        wait = self._work.waiting_since + DELAY - time.perf_counter()
        shown = ""
        with self._drawing, contextlib.suppress(Exception):  # The terminal may have been closed.
            while not self._working.acquire(timeout=max(wait, 0.0)):
                if (line := self._work.line()) != shown:
                    self._screen.draw(shown := line)
                wait = _REDRAW
            if shown:
                self._screen.erase()
