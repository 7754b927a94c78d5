"""Runs the plain function for the calls that compiling would slow down.

A call loses if moving its lists and objects in and out costs more than its program saves. Later
calls of similar sizes then bypass the program. It is tried again ever more rarely, because the data
may decide how much work there is. All of this goes by counts, and never by the clock.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import le
from typing import Any

from tostatic.program.quick_tuple import NamedTuple
from tostatic.runtime.boundary import MISS
from ..calltime.generated import Args, Entry, Kwargs, SizeReader, Sizes
from . import costs

_FIRST_REST, _REST_GROWTH = 8, 8  # The calls from one trial of the program to the next.
_MOST_CREDIT = 8  # In gains of the latest call.
_LARGEST = 1e300


class CallEstimate(NamedTuple):
    """What the dispatcher knows of the recording of a whole call."""

    sizes: SizeReader | None  # If the call may lose. Its program then has a meter.
    of_guards: float  # What it takes to find that a call like this one has no program.
    has_exit: bool


class _Range(NamedTuple):
    low: Sizes
    high: Sizes

    @staticmethod
    def around(sizes: Sizes) -> _Range:
        ends = [sorted((each / costs.SIMILAR, each * costs.SIMILAR)) for each in sizes]
        return _Range(tuple(low for low, _ in ends), tuple(high for _, high in ends))

    def join(self, other: _Range) -> _Range:
        return _Range(tuple(map(min, self.low, other.low)), tuple(map(max, self.high, other.high)))

    def holds(self, sizes: Sizes | None) -> bool:
        return (
            sizes is not None and all(map(le, self.low, sizes)) and all(map(le, sizes, self.high))
        )


class Bypass:
    """The verdict on one entry. `run` gives `MISS`, or a result with its gain if that is known."""

    def __init__(self, run: Callable[[Args, Kwargs], Any], sizes: SizeReader) -> None:
        self._run, self._sizes, self._read = run, sizes, sizes.reader.function()
        self.takes: Entry | None = None  # It tells whether the plain function is to run a call.
        self._losing: _Range | None = None
        self._winning: Sizes | None = None  # Those of the latest call that has gained,
        self._credit = 0.0  # and what calls like it may lose before they are bypassed.
        self._rest = _FIRST_REST

    def entry(self, args: Args, kwargs: Kwargs) -> Any:
        sizes = self._read(args, kwargs)
        if (outcome := self._run(args, kwargs)) is MISS:
            return MISS
        result, gain = outcome
        if gain is not None and sizes is not None:
            self._judge(sizes, gain + costs.CALL, args, kwargs)
        return result

    def applies_to(self, args: Args, kwargs: Kwargs) -> bool:
        return self._losing is not None and self._losing.holds(self._read(args, kwargs))

    def _judge(self, sizes: Sizes, gain: float, args: Args, kwargs: Kwargs) -> None:
        losing, winning = self._losing, self._winning
        is_trial = losing is not None and losing.holds(sizes)
        if gain >= 0:
            self._winning, self._credit = sizes, min(self._credit + gain, _MOST_CREDIT * gain)
            if is_trial:
                self.takes, self._losing, self._rest = None, None, _FIRST_REST
        elif (
            self._credit + gain >= 0 and winning is not None and _Range.around(winning).holds(sizes)
        ):
            self._credit += gain
        elif all(abs(each) < _LARGEST for each in sizes):
            self._rest *= _REST_GROWTH if is_trial else 1
            self._losing = losing = _Range.around(sizes).join(losing or _Range(sizes, sizes))
            self.takes = self._sizes.tester(*losing, self._rest, args, kwargs)
