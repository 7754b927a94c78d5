"""A call of a compiled function: its program if it has one, and the Python tier for the rest."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.types import is_cupy
from tostatic.runtime.boundary import MISS
from ..calltime.break_policy import BreakPolicy
from ..calltime.generated import Args, Entry, Kwargs
from ..calltime.wrappers import location_of
from ..errors import ConversionError, LayoutInDoubt
from ..frame_state import Exited
from . import costs
from .bypass import Bypass, CallEstimate
from .fallback import Fallback
from .functions import PythonTier
from .inline_cache import InlineCache, Made, P, R, translation
from .outcomes import Outcome, Reason
from .versions import identify
from .warm_call import dispatch_in_c

if TYPE_CHECKING:
    from ..record import Recording

# A call that takes more than a few steps in the Python tier is left to that tier's own accounts,
# unless it takes so many that whatever can be compiled must have become hot.
_FEW_STEPS, _MANY_STEPS = 16, 500
_OTHER_CALL = Reason("the call differs from the earlier ones, and an earlier run has compiled it")


class Dispatcher(InlineCache[P, R]):
    can_run_plain = True  # Whether `TOSTATIC_DISABLE` may call the function itself.
    may_be_slower = True  # Whether the function itself could ever be the quicker one.

    def __init__(
        self, function: Callable[P, R], backend: str, fallback: Fallback, exact: bool = False
    ) -> None:
        super().__init__(function, backend, fallback, exact)
        self.tier = PythonTier(backend, fallback, exact)
        self._reasons: list[str] = []  # Why each recording after the first was needed.

    def _policy(self) -> BreakPolicy:
        self.tier.shared.budget.renew()
        return BreakPolicy() if self._fallback.is_error else self.tier.shared.policy()

    def _on_miss(self, args: Args, kwargs: Kwargs) -> R:
        function: Callable[..., R] = self.__wrapped__
        if self.can_run_plain and os.environ.get("TOSTATIC_DISABLE", "0") not in ("", "0"):
            return function(*args, **kwargs)
        return super()._on_miss(args, kwargs)

    def _identity(self) -> tuple[object, Sequence[object]]:
        return (identify(self.__wrapped__), self.can_run_plain), [self.__wrapped__]

    def _summarise(self, recording: Recording, args: Args, kwargs: Kwargs) -> Outcome:
        is_optional = not self._fallback.is_error
        budget = self.tier.shared.budget if is_optional else None
        may_bypass = self._is_native(recording) and is_optional and self.may_be_slower
        outcome = translation.summarise_call(recording, (args, kwargs), budget, may_bypass)
        if self._latest:
            outcome.need = translation.why_missed(self._latest, args, kwargs)
        return outcome

    def _wants_program(self, outcome: Outcome, args: Args, kwargs: Kwargs) -> bool:
        if not outcome.failure:
            self._require_one_device((*args, *kwargs.values()))
        return not outcome.failure

    def _entry_for(self, made: Made, args: Args, kwargs: Kwargs) -> Entry:
        outcome, shared = made.outcome, self.tier.shared
        estimate: CallEstimate = outcome.estimate
        shared.note(outcome)
        if self._latest:
            self._reasons.append(str(outcome.need or _OTHER_CALL))
        if outcome.failure:
            test = outcome.entry.function(run=outcome.input_test)
            entry: Entry = functools.partial(self._in_python_if, test, outcome.failure)
            run = functools.partial(self._start_and_count, estimate.of_guards, entry)
        else:
            shared.budget.spent += outcome.work
            shared.programs += [made.program] * bool(outcome.reasons)
            entry = self._guarded(made, finishes=estimate.has_exit and not estimate.sizes)
            run = functools.partial(self._run_and_count, entry)
        if not estimate.sizes:
            return entry
        self._bypasses.append(bypass := Bypass(run, estimate.sizes))
        return bypass.entry

    def _guarded(self, made: Made, finishes: bool) -> Entry:
        """The entry of a program. If it `finishes`, the Python tier goes on after an exit."""
        if isinstance(made.run, BuiltinFunctionType):  # So the support library is there.
            dispatch_in_c(Dispatcher)
            if glue := made.outcome.glue:
                return glue.function(made.run, *((Exited, self._finish) if finishes else ()))
        entry = made.outcome.entry.function(run=made.run)
        return functools.partial(self._run_and_finish, entry) if finishes else entry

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
        return self._finish(result) if type(result) is Exited else result

    def _finish(self, exited: Exited) -> Any:
        self.stats.fallbacks += 1
        return self.tier.finish(exited)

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
