"""What all the regions of one compiled function share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..calltime.break_policy import BreakPolicy, Mode
from ..calltime.outputs import Output
from ..errors import ConversionError
from ..rewrite.normal_form import Statement
from .budget import Budget
from .costs import Meter
from .fallback import Fallback
from .losses import Losses
from .outcomes import Outcome

if TYPE_CHECKING:
    from tostatic.program.program import Program


class Shared:
    def __init__(self, backend: str, fallback: Fallback, hooks: object, exact: bool) -> None:
        self.exact = exact
        self.backend, self.fallback, self.hooks = backend, fallback, hooks
        self.meter = Meter()
        self.budget, self.losses = Budget(self.meter), Losses(fallback, self.meter)
        self.observed: dict[Statement, Output] = {}  # See `BreakPolicy`.
        self.programs_run = 0
        self.has_clean_loop = False  # A loop could be recorded, though it may be too short to pay.
        self.reasons: dict[Statement, ConversionError] = {}  # Of all the graph breaks so far.
        # Those that have been compiled beside a graph break; None for one from the cache.
        self.programs: list[Program | None] = []
        self.too_large: dict[Statement, ConversionError] = {}
        self.prompt_recordings = 0  # Those that have not waited for their region to run on.

    def policy(self) -> BreakPolicy:
        budget = self.budget.for_one_recording
        return BreakPolicy(Mode.EXIT, None, self.observed, self.hooks, self.too_large, budget)

    def note(self, outcome: Outcome) -> None:
        self.exact |= outcome.exact
        self.reasons |= outcome.reasons
        self.too_large |= outcome.too_large
        self.budget.spent += outcome.steps
