"""A call of a compiled function: its program if it has one, and the Python tier for the rest."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.program.ops import Loop
from tostatic.program.ops.control import Exit
from tostatic.program.types import is_cupy
from tostatic.runtime.boundary import MISS
from ..calltime.break_policy import BreakPolicy
from ..calltime.guards.guard_set import Entry
from ..calltime.guards.sizes import SizeReader
from ..calltime.wrappers import location_of
from ..errors import ConversionError, LayoutInDoubt
from ..frame_state import Exited
from ..pipeline import Args, Kwargs
from ..record import Recording
from . import costs, metering
from .bypass import Bypass
from .fallback import Fallback
from .functions import PythonTier
from .inline_cache import InlineCache, P, R

# A call that takes more than a few steps in the Python tier is left to that tier's own accounts,
# unless it takes so many that whatever can be compiled must have become hot.
_FEW_STEPS, _MANY_STEPS = 16, 500


class Dispatcher(InlineCache[P, R]):
    can_run_plain = True  # Whether `TOSTATIC_DISABLE` may call the function itself.

    def __init__(
        self, function: Callable[P, R], backend: str, fallback: Fallback, exact: bool = False
    ) -> None:
        super().__init__(function, backend, fallback, exact)
        self.tier = PythonTier(backend, fallback, exact)

    def _policy(self) -> BreakPolicy:
        self.tier.shared.budget.renew()
        return BreakPolicy() if self._fallback.is_error else self.tier.shared.policy()

    def _on_miss(self, args: Args, kwargs: Kwargs) -> R:
        function: Callable[..., R] = self.__wrapped__
        if self.can_run_plain and os.environ.get("TOSTATIC_DISABLE", "0") not in ("", "0"):
            return function(*args, **kwargs)
        return super()._on_miss(args, kwargs)

    def _entry_for(self, recording: Recording, args: Args, kwargs: Kwargs) -> Entry:
        shared = self.tier.shared
        shared.note(recording)
        reason, failure = next(iter(recording.breaks.reasons.values()), None), recording.failure
        if not (failure or self._fallback.is_error):
            failure = (
                reason
                if reason and _is_futile(recording)
                else shared.budget.pay_for(recording.program)
            )
        if failure:
            entry = functools.partial(self._in_python_if, self._guards_alone(recording), failure)
            run = functools.partial(self._start_and_count, _cost_of_guards(recording, args, kwargs))
            return self._unless_it_loses(recording, run, entry, args, kwargs)
        self._require_one_device((*args, *kwargs.values()))
        if is_metered := self._may_bypass(recording) and metering.may_lose(recording):
            metering.add_meter(recording)
        compiled = self._compiled(recording)
        shared.programs += [recording.program] * bool(reason)
        if is_metered:
            return self._unless_it_loses(recording, self._run_and_count, compiled, args, kwargs)
        if not any(isinstance(node.op, Exit) for node in recording.program.walk()):
            return compiled
        return functools.partial(self._run_and_finish, compiled)

    def _may_bypass(self, recording: Recording) -> bool:
        """The costs are those of native code on the CPU, and say nothing of the other back ends."""
        is_native = self.backend != "reference" and not recording.on_device
        return is_native and self.can_run_plain and not self._fallback.is_error

    def _unless_it_loses(
        self,
        recording: Recording,
        run: Callable[..., Any],
        entry: Entry,
        args: Args,
        kwargs: Kwargs,
    ) -> Entry:
        if not self._may_bypass(recording):
            return entry
        bypass = Bypass(functools.partial(run, entry), SizeReader(recording.guards, args, kwargs))
        self._bypasses.append(bypass)
        return bypass.entry

    def is_bypassed(self, args: Args, kwargs: Kwargs) -> bool:
        """Whether calls like this one have lost by being compiled."""
        return any(each.applies_to(args, kwargs) for each in self._bypasses)

    def _run_and_count(self, entry: Entry, args: Args, kwargs: Kwargs) -> Any:
        """As `Bypass` takes it, for a program with a meter."""
        if (outcome := entry(args, kwargs)) is MISS:
            return MISS
        result, gain = outcome if type(outcome) is tuple else (outcome, None)
        if type(result) is not Exited:
            return result, gain / 1000
        self.stats.fallbacks += 1
        result, more = self._count_in_tier(0.0, self.tier.finish, result)
        return result, None if gain is None or more is None else gain / 1000 + more

    def _start_and_count(self, of_guards: float, entry: Entry, args: Args, kwargs: Kwargs) -> Any:
        """The same for a call that has no program as a whole."""
        outcome = self._count_in_tier(of_guards, entry, args, kwargs)
        return MISS if outcome[0] is MISS else outcome

    def _count_in_tier(
        self, of_guards: float, run: Callable[..., Any], *args: object
    ) -> tuple[Any, float | None]:
        """The gain is unknown while the tier records, or has loops that may yet be compiled."""
        meter = self.tier.shared.meter
        (steps, saved), recordings = meter.reading(), self.stats.recordings
        statements = meter.statements
        result = run(*args)
        statements = meter.statements - statements
        steps, saved = meter.steps - steps, meter.saved - saved
        is_settled = statements <= _FEW_STEPS or (statements >= _MANY_STEPS and not saved)
        is_settled |= of_guards > saved + costs.WORTH_AT_ONCE
        is_known = is_settled and self.stats.recordings == recordings
        return result, saved - of_guards - costs.TIER - steps * costs.STEP if is_known else None

    def _require_one_device(self, arguments: Args) -> None:
        on_host = [k for k, each in enumerate(arguments) if isinstance(each, np.ndarray)]
        if on_host and any(map(is_cupy, arguments)):
            raise TypeError(
                f"`{location_of(self.__wrapped__).function}` is given CuPy arrays, but argument "
                f"{on_host[0]} is a NumPy array; move it with `cupy.asarray`"
            )

    def _run_and_finish(self, entry: Entry, args: Args, kwargs: Kwargs) -> Any:
        result = entry(args, kwargs)
        if type(result) is not Exited:
            return result
        self.stats.fallbacks += 1
        return self.tier.finish(result)

    def _in_python_if(self, test: Entry, error: ConversionError, args: Args, kwargs: Kwargs) -> Any:
        if test(args, kwargs) is MISS:
            return MISS
        if isinstance(error, LayoutInDoubt):
            return self._fall_back(error, args, kwargs)
        return self._start_again(error, args, kwargs)

    def _start_again(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        """Run the call in the Python tier. The user loses speed if that compiles nothing."""
        self._fallback.count(error)
        shared = self.tier.shared
        before = shared.programs_run
        try:
            result: R = self.tier.start(self.__wrapped__, args, kwargs)
        finally:
            if shared.programs_run == before == 0 and not shared.has_clean_loop:
                self._fallback.warn_of(error)
        return result

    def _fall_back(self, error: ConversionError, args: Args, kwargs: Kwargs) -> R:
        function: Callable[..., R] = self.__wrapped__
        self._fallback.count(error)
        self._fallback.warn_of(error)
        return function(*args, **kwargs)


def _cost_of_guards(recording: Recording, args: Args, kwargs: Kwargs) -> float:
    """What it takes to find that a call like this one has no program."""
    guards = recording.guards
    cost = costs.of_entering(guards) + costs.INTERPRETED_OP * len(recording.program.entry.nodes)
    with contextlib.suppress(Exception):  # The recording may have failed on reading one.
        cost += costs.of_loading(*guards.loaded_reader()(args, kwargs))
    return cost


def _is_futile(recording: Recording) -> bool:
    """Whether its breaks cost more than it saves, or it always exits before any loop."""
    if (
        costs.Savings(recording.examples, recording.of_library).of_region(recording.program.body)
        < 0
    ):
        return True
    always_exits = metering.final_exit(recording.program) is not None
    return always_exits and not any(isinstance(n.op, Loop) for n in recording.program.walk())
