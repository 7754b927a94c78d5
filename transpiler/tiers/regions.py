"""A region's compiled versions, and the balance of what they save and what entering them costs."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

from tostatic.program.ops import Loop
from tostatic.runtime.boundary import MISS
from ..errors import ConversionError
from ..frame_state import Exited, Phase
from ..pipeline import Args, Kwargs
from ..record import Recording
from ..record.breaks.policy import BreakPolicy
from ..record.breaks.pulls import Unread
from ..record.core.decisions import Lesson, Options, Profile
from ..record.guards.sources import ARGS, Item
from ..record.python.hooks import Hooks
from ..record.values.numbers import is_huge
from ..registry import primitive
from ..rewrite.normal_form import Statement
from ..rewrite.regions import Region
from . import costs
from .cursors import Cursor
from .frames import Frame
from .inline_cache import InlineCache
from .shared import Shared

_LONG_REST = 50  # The factor by which its heat must grow before it is recorded again in vain.
_PROMPT_RECORDINGS = 4
_CREDIT = 500.0  # What a region may lose before it is set aside.


def _apply(function: Callable[..., Any], frame: Frame, /, *inputs: object) -> Any:
    """Never run: it stands for a region's call, of which the recorder sees all as arguments."""
    raise AssertionError


primitive(_apply)(lambda function, frame, /, *inputs: Hooks.call(function)(*inputs))


def _load(count: Callable[..., tuple[int, int]], args: Args, kwargs: Kwargs) -> float:
    """The cost of loading a call's containers; 0 if its program has changed them beyond telling."""
    try:
        items, values = count(args, kwargs)
    except Exception:
        return 0.0
    return costs.ITEM * items + costs.HEAP_VALUE * values


class CompiledRegion(InlineCache[..., Exited | None]):
    """A call gives None if Python has to run the region itself this time.

    It is tried only while its `heat` is up to its `threshold`, which rises when it does not pay.
    """

    def __init__(self, shared: Shared, region: Region, threshold: float) -> None:
        super().__init__(_apply, shared.backend, shared.fallback)
        self._shared, self.region, self.threshold = shared, region, threshold
        self.heat = threshold
        self.reason: ConversionError | None = None  # Why Python runs some of it.
        self.skipped: list[Statement] = []  # Those that were too little to compile, with the first.
        self.is_waiting = False  # Its guards have just failed, and it is too early to record again.
        self._balance, self._runs, self._load_cost = _CREDIT, 0, 0.0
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
        try:
            return self(
                FunctionType(code, frame.globals, None, None, closure or None), frame, *inputs
            )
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
        self._entries, self._awaited, self.threshold = [], [], self.heat
        return True

    def _rest(self, factor: float) -> None:
        self.threshold, self._balance = max(self.heat * factor, self.heat + 1, costs.HOT), _CREDIT

    def _on_miss(self, args: Args, kwargs: Kwargs) -> Exited | None:
        """Where what it depends on keeps changing, each recording waits longer than the last."""
        if self._shared.credit <= 0 and (self._latest or not self.region.is_loop):
            self._rest(2)
            return None
        if any(map(is_huge, args)):
            return None
        if self._entries and self._offers < 2 * self._recorded_at:
            if self._shared.prompt_recordings >= _PROMPT_RECORDINGS:
                self.is_waiting = True
                return None
            self._shared.prompt_recordings += 1
        self._recorded_at = self._offers
        return super()._on_miss(args, kwargs)

    def _record(self, args: Args, kwargs: Kwargs, options: Options, profile: Profile) -> Recording:
        """A path, such as that of a temporary folder, is expected to vary from the start."""
        paths = (k for k, each in enumerate(args) if type(each) is str and os.sep in each)
        profile.lessons |= {(Lesson.ANY_TEXT, Item(ARGS, k)) for k in paths}
        return super()._record(args, kwargs, options, profile)

    def _policy(self) -> BreakPolicy:
        return replace(self._shared.policy(), region=self.region)

    def _fall_back(self, error: ConversionError, args: Args, kwargs: Kwargs) -> None:
        self.reason = self.reason or error
        self._rest(4)

    def _entry_for(self, recording: Recording, args: Args, kwargs: Kwargs) -> Any:
        shared, first = self._shared, self.region.statements[0]
        shared.note(recording)
        self.reason = recording.failure or next(iter(recording.breaks.reasons.values()), None)
        self._awaited = [*recording.breaks.awaited]
        if recording.failure or first in recording.breaks.reasons:
            self._rest(_LONG_REST)
            return None
        saving, load = self._saving(recording), partial(_load, recording.guards.size_counter())
        cost = costs.ENTRY + costs.GUARD * len(recording.guards.steps)
        self._load_cost = load(args, kwargs)
        if self._leads_up_to_a_loop_with_exits(recording):
            self._rest(_LONG_REST**2)
            return None
        if not self._is_worthwhile(recording, saving, cost + self._load_cost):
            self._rest(_LONG_REST if self.heat >= costs.HOT else 1)
            rest = self.region.statements[1:]
            self.skipped = [
                s
                for k, s in enumerate(rest)
                if recording.breaks.reasons.keys().isdisjoint(rest[: k + 1])
            ]
            return None
        if error := shared.afford(recording.program):
            self.reason = error
            self._rest(_LONG_REST)
            return None
        shared.programs.append(recording.program)
        return partial(self._run, self._compiled(recording), load, saving, cost)

    def _saving(self, recording: Recording) -> float:
        """For one run; or, of a loop, for one iteration."""
        first, body = self.region.statements[0], recording.program.body
        savings = costs.Savings(recording.examples, recording.of_library)
        if not self.region.is_loop:
            return savings.of_region(body)
        own = [n for n in body.nodes if isinstance(n.op, Loop) and n.at == first.location]
        if not own:
            return savings.of_region(body) / max(self._length, 1)
        return max(savings.of_region(node.body) for node in own)

    def _is_worthwhile(self, recording: Recording, saving: float, cost: float) -> bool:
        loops = [node for node in recording.program.body.walk() if isinstance(node.op, Loop)]
        if any(node.count.known is None or node.count.known > 2**40 for node in loops):
            self._shared.has_clean_loop |= not recording.breaks.reasons
            return saving > 0
        self._shared.has_clean_loop |= self.region.is_loop or bool(loops)
        total = saving * (self._length if self.region.is_loop else 1)
        return total > (2 * cost if self.heat >= costs.HOT else costs.WORTH_AT_ONCE)

    def _leads_up_to_a_loop_with_exits(self, recording: Recording) -> bool:
        """That loop needs a program of its own, to be entered again after each exit."""
        loop = next((each for each in self.region.statements if each.repeats), None)
        if self.region.is_loop or not (loop and loop.is_loop) or loop.calls_in_header:
            return False
        return any(
            loop in each.path and not each.leads_to_raise for each in recording.breaks.reasons
        )

    def _run(
        self,
        entry: Callable[[Args, Kwargs], Any],
        load: Callable[[Args, Kwargs], float],
        saving: float,
        cost: float,
        args: Args,
        kwargs: Kwargs,
    ) -> Any:
        exited = entry(args, kwargs)
        if exited is MISS:
            return MISS
        self._runs += 1
        if not self._runs & (self._runs - 1):  # To count takes as long as the guards do.
            self._load_cost = load(args, kwargs) or self._load_cost
        point = exited.frames[0].point
        is_through = point.phase is Phase.AFTER or point.statement in self.region.statements
        if self.region.is_loop:
            saving *= exited.iterations - 0.5 * (not is_through)
        elif not is_through or point.phase is Phase.IN_CALL:
            saving /= 2
        gain = saving - cost - self._load_cost
        self._shared.meter.saved += gain
        self._shared.programs_run += 1
        self._balance = min(self._balance + gain, 20 * _CREDIT)
        if self._balance < 0:
            self._rest(8)
        return exited
