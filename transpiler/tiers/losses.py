"""Reports the hot loops that run as plain Python, if they take a noticeable part of a call."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..errors import ConversionError
from ..rewrite.normal_form import Statement
from .costs import Meter
from .fallback import Fallback

_NOTICEABLE = 0.1  # Of what the compiled regions have saved.


class Losses:
    """The clock decides only about warnings, never about what is compiled."""

    def __init__(self, fallback: Fallback, meter: Meter) -> None:
        self._fallback, self._meter = fallback, meter
        self._reasons: dict[Statement, ConversionError] = {}  # Of those not reported yet.
        self._seconds: dict[Statement, float] = {}

    def note(self, loop: Statement, reason: ConversionError) -> None:
        self._reasons[loop] = reason

    def timed(self, statement: Statement, run: Callable[..., Any], *args: object) -> Any:
        if statement not in self._reasons:
            return run(*args)
        start = time.perf_counter()
        try:
            return run(*args)
        finally:
            spent = time.perf_counter() - start
            self._seconds[statement] = self._seconds.get(statement, 0) + spent

    def report(self) -> None:
        """At the end of a call."""
        for loop, seconds in [*self._seconds.items()]:
            if seconds * 1e6 >= _NOTICEABLE * self._meter.saved:
                self._seconds.pop(loop, None)
                if reason := self._reasons.pop(loop, None):
                    self._fallback.warn_of(reason, f"the loop at {loop.location}")
