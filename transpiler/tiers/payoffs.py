"""What one compiled version of a region is expected to gain, and what each of its runs has."""

from __future__ import annotations

from tostatic.program.quick_tuple import NamedTuple
from ..calltime.generated import Args, Generated, Kwargs
from ..frame_state import Exited, Phase
from ..rewrite.regions import Region
from . import costs


class RegionEstimate(NamedTuple):
    saving: float  # For one run; or, of a loop, for one iteration.
    entry: float  # The cost of entering it,
    loaded: Generated | None  # and what tells the cost of loading its containers.
    has_loop: bool
    may_be_long: bool


class Payoff:
    def __init__(self, region: Region, estimate: RegionEstimate) -> None:
        self._region, self._estimate = region, estimate
        self._loading, self._runs = 0.0, 0

    def _measure_loading(self, args: Args, kwargs: Kwargs) -> None:
        """The program may have changed what the guards read."""
        cost = costs.of_loading_for(self._estimate.loaded, args, kwargs)
        self._loading = self._loading if cost is None else cost

    def is_promising(self, args: Args, kwargs: Kwargs, iterations: int, is_hot: bool) -> bool:
        """Whether to compile it. One that is not hot yet has to pay at once."""
        saving, entry, _, _, may_be_long = self._estimate
        if may_be_long:
            return saving > 0
        self._measure_loading(args, kwargs)
        least = 2 * (entry + self._loading) if is_hot else costs.WORTH_AT_ONCE
        return saving * iterations > least

    def of_run(self, exited: Exited, args: Args, kwargs: Kwargs) -> float:
        """A run or an iteration that an exit has cut short counts for half."""
        self._runs += 1
        if self._runs.bit_count() == 1:  # To measure takes as long as to load.
            self._measure_loading(args, kwargs)
        point = exited.frames[0].point
        is_through = point.phase is Phase.AFTER or point.statement in self._region.statements
        if self._region.is_loop:
            share = exited.iterations - 0.5 * (not is_through)
        else:
            share = 1 if is_through and point.phase is not Phase.IN_CALL else 0.5
        return share * self._estimate.saving - self._estimate.entry - self._loading
