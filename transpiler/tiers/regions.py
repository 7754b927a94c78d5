"""A region's compiled versions, and the balance of what they save and what entering them costs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from tostatic.program.location import Location
from tostatic.runtime.boundary import MISS
from ..calltime.break_policy import BreakPolicy
from ..calltime.generated import Args, Entry, Kwargs
from ..calltime.iterables import Unread
from ..calltime.numbers import is_huge
from ..calltime.options import Options, Profile
from ..errors import ConversionError, too_long
from ..frame_state import Exited
from ..rewrite.normal_form import Statement
from ..rewrite.regions import Region
from . import costs
from .cursors import Cursor
from .frames import Frame, apply_region
from .inline_cache import InlineCache, Made, translation
from .outcomes import Outcome
from .payoffs import Payoff
from .shared import Shared
from .versions import Versions

if TYPE_CHECKING:
    from ..record import Recording

_LONG_REST = 50  # The factor by which its heat must grow before it is recorded again in vain.
_PROMPT_RECORDINGS = 4  # Later ones wait until their region's tries have doubled.
_MARGIN = 500.0  # What a region may lose before it is set aside.


class CompiledRegion(InlineCache[..., Exited | None]):
    """A call gives None if Python has to run the region itself this time.

    It is tried only while its `heat` is up to its `threshold`, which rises when it does not pay.
    """

    def __init__(self, shared: Shared, region: Region, threshold: float) -> None:
        super().__init__(apply_region, shared.backend, shared.fallback, shared.exact)
        self._shared, self.region, self.threshold = shared, region, threshold
        self.heat = threshold
        self.reason: ConversionError | None = None  # Why Python runs some of it.
        self.skipped: list[Statement] = []  # Those that were too little to compile, with the first.
        self.is_waiting = False  # Its guards have just failed, and it is too early to record again.
        self._balance = _MARGIN
        self._awaited: list[Statement] = []  # Graph breaks whose outputs have not been seen yet.
        self._offers = self._recorded_at = 0  # Its tries: all, and before the last recording.
        self._length = 1  # Of the loop at hand.

    def offer(self, frame: Frame, cursor: Cursor | None, heat: float) -> Exited | None:
        self.heat, self.is_waiting = self.heat + heat, False
        if self.heat < self.threshold and not self._has_learnt():
            return None
        if frame.has_returned():
            return None
        self._offers += 1
        code, inputs = self.region.code, [*map(frame.get, self.region.inputs)]
        closure = tuple([frame.cells[name] for name in code.co_freevars])
        if cursor and not cursor.is_pulled:
            inputs += cursor.begun if cursor.is_steady else None, cursor.operands
            self._length = cursor.remaining()
        elif cursor:
            inputs += cursor.is_harmless(), (Unread(cursor),)
        function = FunctionType(code, frame.globals, None, None, closure or None)
        try:
            return self(function, frame, *inputs)
        except BaseException:
            if frame.spilled:
                frame.assign(frame.spilled[0], frame.spilled[1]())
            raise
        finally:
            frame.spilled = None

    def _has_learnt(self) -> bool:
        """Once the types that its graph breaks give are known, they can stay in the program."""
        if not any(each in self._shared.observed for each in self._awaited):
            return False
        self._entries, self._trapping, self._awaited, self.threshold = [], {}, [], self.heat
        return True

    def _rest(self, factor: float) -> None:
        self.threshold, self._balance = max(self.heat * factor, self.heat + 1, costs.HOT), _MARGIN

    def _on_miss(self, args: Args, kwargs: Kwargs) -> Exited | None:
        """With the budget spent, only a loop that has never been tried is recorded."""
        if self._shared.budget.left <= 0 and (self._latest or not self.region.is_loop):
            self._rest(2)
            return None
        if any(map(is_huge, args)):
            return None
        if self._current_entries() and self._offers < 2 * self._recorded_at:
            if self._shared.prompt_recordings >= _PROMPT_RECORDINGS:
                self.is_waiting = True
                return None
            self._shared.prompt_recordings += 1
        self._recorded_at = self._offers
        return super()._on_miss(args, kwargs)

    def _record(
        self, versions: Versions, options: Options, profile: Profile, policy: BreakPolicy
    ) -> Recording:
        translation.expect_paths_to_vary(versions.call[0], profile)
        recording = super()._record(versions, options, profile, policy)
        translation.ignore_unused_strings(versions.call[0], self.region, recording)
        return recording

    def _location(self) -> Location:
        return self.region.location

    def _identity(self) -> tuple[object, Sequence[object]]:
        """The code is among a call's arguments, which are in the key too."""
        return None, [self.region.statements[0].form.code]

    def _policy(self) -> BreakPolicy:
        return replace(self._shared.policy(), region=self.region)

    def _fall_back(self, error: ConversionError, args: Args, kwargs: Kwargs) -> None:
        self.reason = self.reason or error
        self._rest(4)

    def _summarise(self, recording: Recording, args: Args, kwargs: Kwargs) -> Outcome:
        loop = self.region.location if self.region.is_loop else None
        is_native = self._is_native(recording)
        return translation.estimates.of_region(recording, loop, self._length, is_native)

    def _is_hopeless(self, outcome: Outcome) -> bool:
        return bool(outcome.failure) or self.region.statements[0] in outcome.reasons

    def _is_promising(self, outcome: Outcome, args: Args, kwargs: Kwargs) -> bool:
        payoff = Payoff(self.region, outcome.estimate)
        return payoff.is_promising(args, kwargs, self._length, self.heat >= costs.HOT)

    def _wants_program(self, outcome: Outcome, args: Args, kwargs: Kwargs) -> bool:
        return (
            not self._is_hopeless(outcome)
            and self._is_promising(outcome, args, kwargs)
            and self._shared.budget.can_pay(outcome.steps, outcome.work)
        )

    def _entry_for(self, made: Made, args: Args, kwargs: Kwargs) -> Entry | None:
        shared, outcome, breaks = self._shared, made.outcome, made.outcome.reasons
        shared.note(outcome)
        self.reason = outcome.failure or next(iter(breaks.values()), None)
        self._awaited = outcome.awaited
        if self._is_hopeless(outcome):
            leads_up_to_loop = any(map(self.region.leads_up_to_loop_with, breaks))
            self._rest(_LONG_REST**2 if leads_up_to_loop else _LONG_REST)
            return None
        shared.has_clean_loop |= outcome.estimate.has_loop and not breaks
        if made.run:
            shared.budget.spent += outcome.work
            shared.programs.append(made.program)
            entry = outcome.entry.function(run=made.run)
            return partial(self._run, entry, Payoff(self.region, outcome.estimate))
        if self._is_promising(outcome, args, kwargs):
            self.reason = too_long(self.region.location)
            self._rest(_LONG_REST)
        else:
            self._rest(_LONG_REST if self.heat >= costs.HOT else 1)
            rest = self.region.statements[1:]
            self.skipped = [*itertools.takewhile(lambda each: each not in breaks, rest)]
        return None

    def _run(self, entry: Entry, payoff: Payoff, args: Args, kwargs: Kwargs) -> Any:
        if (exited := entry(args, kwargs)) is MISS:
            return MISS
        if type(exited) is tuple:  # The program has a meter.
            exited, gain = exited[0], exited[1] / 1000
        else:
            gain = payoff.of_run(exited, args, kwargs)
        self._shared.meter.saved += gain
        self._shared.programs_run += 1
        self._balance = min(self._balance + gain, 20 * _MARGIN)
        if self._balance < 0:
            self._rest(8)
        return exited
