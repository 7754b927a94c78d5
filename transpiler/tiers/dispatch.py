"""A call of a compiled function: its program if it has one, and the Python tier for the rest."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.program.ops import Loop
from tostatic.program.ops.control import Exit
from tostatic.program.types import is_cupy
from tostatic.program.values import FALSE
from tostatic.runtime.boundary import MISS
from ..errors import ConversionError, LayoutInDoubt
from ..frame_state import Exited
from ..pipeline import Args, Kwargs
from ..record import Recording
from ..record.breaks.policy import BreakPolicy
from ..record.guards.guard_set import Entry
from ..record.recording import location_of
from .costs import Savings
from .fallback import Fallback
from .functions import PythonTier
from .inline_cache import InlineCache, P, R


class Dispatcher(InlineCache[P, R]):
    can_run_plain = True  # Whether `TOSTATIC_DISABLE` may call the function itself.

    def __init__(self, function: Callable[P, R], backend: str, fallback: Fallback) -> None:
        super().__init__(function, backend, fallback)
        self.tier = PythonTier(backend, fallback)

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
            return functools.partial(self._in_python_if, self._guards_alone(recording), failure)
        self._require_one_device((*args, *kwargs.values()))
        entry = self._compiled(recording)
        shared.programs += [recording.program] * bool(reason)
        if not any(isinstance(node.op, Exit) for node in recording.program.walk()):
            return entry
        return functools.partial(self._run_and_finish, entry)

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


def _is_futile(recording: Recording) -> bool:
    """Whether its breaks cost more than it saves, or it always exits before any loop."""
    if Savings(recording.examples, recording.of_library).of_region(recording.program.body) < 0:
        return True
    nodes = recording.program.body.nodes
    always_exits = bool(nodes) and isinstance(nodes[-1].op, Exit) and nodes[-1].test == FALSE
    return always_exits and not any(isinstance(n.op, Loop) for n in recording.program.walk())
