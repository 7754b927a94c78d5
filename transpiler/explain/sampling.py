"""A sampling profiler for a function that runs in both tiers."""

from __future__ import annotations

import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from tostatic.program.location import Location
from ..calltime.origins import is_foreign, is_installed
from ..calltime.trust import PACKAGE
from ..tiers.regions import CompiledRegion

_PAUSE = 0.0005  # Seconds between samples.


def _is_users(file: str) -> bool:
    """Generated code, such as the methods of a dataclass, has no lines to show."""
    return file != "<string>" and not is_installed(file)


class Samples:
    def __init__(self, function: Location) -> None:
        self.function = function
        self.in_python = Counter[Location]()  # By the user's line.
        self.compiled = Counter[Location]()  # By the line at which the program begins.

    def take(self, innermost: FrameType) -> None:
        """Time in a library counts for the user's line that has called it."""
        for frame, line in traceback.walk_stack(innermost):
            code, module = frame.f_code, frame.f_globals.get("__name__", PACKAGE)
            if code is CompiledRegion.offer.__code__:
                self.compiled[frame.f_locals["self"].region.statements[0].location] += 1
            elif module.startswith(f"{PACKAGE}.transpiler.explain"):
                self.compiled[self.function] += frame is not innermost
            elif module.partition(".")[0] == PACKAGE or is_foreign(module):
                continue
            elif code.co_filename == self.function.file or _is_users(code.co_filename):
                self.in_python[Location(code.co_filename, line, code.co_name)] += 1
            else:
                continue
            return

    @contextmanager
    def taken(self, is_running: threading.Event) -> Iterator[None]:
        """Sample the calling thread whenever `is_running` is set."""
        thread, done = threading.get_ident(), threading.Event()

        def sample() -> None:
            while not done.wait(_PAUSE):
                if is_running.is_set():
                    self.take(sys._current_frames()[thread])

        sampler, interval = threading.Thread(target=sample), sys.getswitchinterval()
        sys.setswitchinterval(_PAUSE)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()
            sys.setswitchinterval(interval)
