"""The transient line of progress, on a real pseudo-terminal, and the `tostatic` logger."""

import io
import logging
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tostatic.runtime import progress


class Terminal:
    """Standard error as the terminal of a job in the foreground."""

    def __init__(self, patch):
        self.master, slave = os.openpty()
        self.stream = open(slave, "w")
        patch.setenv("TERM", "xterm")
        patch.setattr(os, "tcgetpgrp", lambda descriptor: os.getpgrp())

    def read_until(self, text):
        seen = ""
        while text not in seen:
            seen += os.read(self.master, 1).decode()
        return seen

    def rest(self):
        print("$", end="", file=self.stream, flush=True)
        return self.read_until("$")[:-1]


@pytest.fixture
def terminal(monkeypatch):
    made = Terminal(monkeypatch)
    monkeypatch.setattr(progress, "DELAY", 0.0)
    monkeypatch.setattr(progress, "_REDRAW", 0.001)
    yield made
    made.stream.close()
    os.close(made.master)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_slow_compilation_shows_its_stages_and_is_erased(terminal, monkeypatch, error):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    with pytest.raises(error), progress.compiling("step\n(a.py:3)"):
        shown = terminal.read_until("tostatic: step?(a.py:3): recording")
        progress.stage("compiling C")
        shown += terminal.read_until("compiling C")
        raise error
    shown += terminal.rest()
    assert "\n" not in shown
    assert shown.endswith("\x1b8\x1b[K")


def test_a_quick_compilation_shows_nothing(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    monkeypatch.setattr(progress, "DELAY", 1e6)
    with progress.compiling("step"):
        pass
    assert terminal.rest() == ""


@pytest.mark.parametrize("where", ["redirected", "background", "dumb", "missing"])
def test_only_a_terminal_in_the_foreground_has_a_line(terminal, monkeypatch, where):
    streams = {"redirected": io.StringIO(), "missing": None}
    monkeypatch.setattr(sys, "stderr", streams.get(where, terminal.stream))
    monkeypatch.setenv("TERM", where)
    monkeypatch.setattr(os, "tcgetpgrp", lambda _: os.getpgrp() + (where == "background"))
    assert progress._find_screen() is None


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parent_s_line(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal.stream)
    with progress.compiling("step"):
        terminal.read_until("step")
        child = os.fork()
    if not child:
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_the_logger_reports_recordings_and_hits_with_their_times(caplog):
    with caplog.at_level(logging.INFO, "tostatic"):
        with progress.compiling("step (a.py:3)"):
            progress.stage("compiling C")
        progress.cache_hit("step (a.py:3)", time.perf_counter())
    assert [re.sub(r"\d+\.\d+", "T", text) for text in caplog.messages] == [
        "recorded step (a.py:3) in T s (recording T s, compiling C T s)",
        "loaded step (a.py:3) from the cache in T s",
    ]


def test_logging_is_not_imported_and_a_pipe_gets_nothing():
    text = (
        "import sys, progress\n"
        "progress.DELAY = 0\n"
        "with progress.compiling('f'): progress.cache_hit('g', 0)\n"
        "print('logging' in sys.modules)"
    )
    command = [sys.executable, "-S", "-c", text]
    done = subprocess.run(command, cwd=Path(progress.__file__).parent, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"False", b"")
