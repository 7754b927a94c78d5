"""What all the regions of one compiled function share."""

from __future__ import annotations

from tostatic.program.program import Program
from ..errors import ConversionError
from ..record import Recording
from ..record.breaks.outputs import Output
from ..record.breaks.policy import BreakPolicy, Mode
from ..rewrite.normal_form import Statement
from .costs import Meter
from .fallback import Fallback

# A recording may take so many steps, and its program have so many ops: a few seconds of each. What
# is larger is left to Python, and each such failure halves the steps that later recordings get.
MAX_STEPS, MAX_OPS = 40_000, 6_000
_FEWEST_STEPS = MAX_STEPS // 8


class Shared:
    def __init__(self, backend: str, fallback: Fallback, hooks: object) -> None:
        self.backend, self.fallback, self.hooks = backend, fallback, hooks
        self.meter = Meter()
        self.observed: dict[Statement, Output] = {}  # See `BreakPolicy`.
        self.programs_run = 0
        self.has_clean_loop = False  # A loop could be recorded, though it may be too short to pay.
        self.reasons: dict[Statement, ConversionError] = {}  # Of all the graph breaks so far.
        self.programs: list[Program] = []  # Those that have been compiled beside a graph break.
        self.work = 0  # The steps of all recordings so far.
        self._max_steps = MAX_STEPS

    def policy(self) -> BreakPolicy:
        return BreakPolicy(Mode.EXIT, None, self.observed, self.hooks, self._max_steps, MAX_OPS)

    def note(self, recording: Recording) -> None:
        self.reasons |= recording.breaks
        self.work += recording.steps
        if recording.steps > self._max_steps and (recording.failure or recording.breaks):
            self._max_steps = max(self._max_steps // 2, _FEWEST_STEPS)
