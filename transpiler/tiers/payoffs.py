"""What one compiled version of a region is expected to gain, and what each of its runs has."""

from __future__ import annotations

import contextlib

from tostatic.program.ops import Loop
from ..frame_state import Exited, Phase
from ..pipeline import Args, Kwargs
from ..record import Recording
from ..rewrite.regions import Region
from . import costs

_ENDLESS = 2**40  # A loop with a greater count is one that only its data end.


class Payoff:
    def __init__(self, region: Region, recording: Recording, iterations: int) -> None:
        """If the region is a loop, it has so many `iterations` left in the recorded call."""
        self._region, self._iterations = region, iterations if region.is_loop else 1
        self._saving = self._estimate_saving(recording)
        self._entry = costs.of_entering(recording.guards)
        self._read_loaded, self._loading = recording.guards.loaded_reader(), 0.0
        self._runs = 0
        loops = [node for node in recording.program.body.walk() if isinstance(node.op, Loop)]
        self.has_loop = region.is_loop or bool(loops)
        counts = (node.count.known for node in loops)
        self._may_be_long = any(count is None or count > _ENDLESS for count in counts)

    def _estimate_saving(self, recording: Recording) -> float:
        """For one run; or, of a loop, for one iteration."""
        savings = costs.Savings(recording.examples, recording.of_library)
        body = recording.program.body
        at = self._region.location if self._region.is_loop else None
        if own := [node for node in body.nodes if isinstance(node.op, Loop) and node.at == at]:
            return max(savings.of_region(node.body) for node in own)
        return savings.of_region(body) / max(self._iterations, 1)

    def _measure_loading(self, args: Args, kwargs: Kwargs) -> None:
        with contextlib.suppress(Exception):  # The program may have changed what the guards read.
            self._loading = costs.of_loading(*self._read_loaded(args, kwargs))

    def is_promising(self, args: Args, kwargs: Kwargs, is_hot: bool) -> bool:
        """Whether to compile it. One that is not hot yet has to pay at once."""
        if self._may_be_long:
            return self._saving > 0
        self._measure_loading(args, kwargs)
        least = 2 * (self._entry + self._loading) if is_hot else costs.WORTH_AT_ONCE
        return self._saving * self._iterations > least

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
        return share * self._saving - self._entry - self._loading
