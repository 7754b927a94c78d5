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

# The limits on compilation count steps of the recorder, each about a third of a millisecond.
BUDGET = 12_000  # For one recording.
MAX_OPS = 3_000  # In one program.
_CREDIT = 24_000  # For all that one call compiles; and then,
_LEAST_BUDGET = 1_500  # for each further loop.
_STEPS_PER_OP = 3  # What it takes to optimise and compile a program.
_STEP = 300.0  # In the unit of `costs`.


class Shared:
    def __init__(self, backend: str, fallback: Fallback, hooks: object) -> None:
        self.backend, self.fallback, self.hooks = backend, fallback, hooks
        self.meter = Meter()
        self.observed: dict[Statement, Output] = {}  # See `BreakPolicy`.
        self.programs_run = 0
        self.has_clean_loop = False  # A loop could be recorded, though it may be too short to pay.
        self.reasons: dict[Statement, ConversionError] = {}  # Of all the graph breaks so far.
        self.programs: list[Program] = []  # Those that have been compiled beside a graph break.
        self.too_large: dict[Statement, ConversionError] = {}
        self.prompt_recordings = 0  # Those that have not waited for their region to run on.
        self.work = 0  # The steps of all recordings and compilations so far,
        self._granted = 0.0  # and those that have been allowed, apart from what savings pay for.

    def grant_credit(self) -> None:
        """The whole function is recorded, for a new kind of call."""
        self._granted = self.work + _CREDIT - self.meter.saved / _STEP
        self.prompt_recordings = 0

    @property
    def credit(self) -> float:
        return self._granted + self.meter.saved / _STEP - self.work

    def policy(self) -> BreakPolicy:
        """A recording may take half of the credit that is left, so that smaller ones can follow."""
        budget = min(max(self.credit / 2, _LEAST_BUDGET), BUDGET)
        given = self.observed, self.hooks, self.too_large, budget, MAX_OPS
        return BreakPolicy(Mode.EXIT, None, *given)

    def note(self, recording: Recording) -> None:
        self.reasons |= recording.breaks
        self.too_large |= recording.too_large
        self.work += recording.steps

    def note_compiled(self, program: Program) -> None:
        self.work += _STEPS_PER_OP * sum(1 for _ in program.walk())
