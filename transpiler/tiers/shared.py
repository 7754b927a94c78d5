"""What all the regions of one compiled function share."""

from __future__ import annotations

from tostatic.program.ir import Node
from tostatic.program.ops import Loop, SetValue, View
from tostatic.program.program import Program
from tostatic.program.values import is_array
from ..errors import ConversionError
from ..record import Recording
from ..record.breaks.graph_breaks import too_long
from ..record.breaks.outputs import Output
from ..record.breaks.policy import BreakPolicy, Mode
from ..rewrite.normal_form import Statement
from .costs import Meter
from .fallback import Fallback
from .losses import Losses

# The limits on compilation count steps of the recorder, each of which takes about 0.15 ms.
BUDGET = 30_000  # For one recording.
_CREDIT = 60_000  # For all that one call compiles; and then,
_LEAST_BUDGET = 3_000  # for each further loop.
_STEP = 150.0  # In the unit of `costs`.
_PER_PROGRAM, _PER_ARRAY_OP, _PER_LOOP = 1_000, 18, 65  # To compile; fitted to the samples.


def _work_of_compiling(program: Program) -> int:
    def of_node(node: Node) -> int:
        is_kernel = isinstance(node.op, SetValue) or any(map(is_array, node.results))
        is_kernel &= not isinstance(node.op, View)
        return _PER_LOOP if isinstance(node.op, Loop) else _PER_ARRAY_OP if is_kernel else 1

    return _PER_PROGRAM + sum(map(of_node, program.walk()))


class Shared:
    def __init__(self, backend: str, fallback: Fallback, hooks: object) -> None:
        self.backend, self.fallback, self.hooks = backend, fallback, hooks
        self.meter = Meter()
        self.losses = Losses(fallback, self.meter)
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
        return BreakPolicy(Mode.EXIT, None, self.observed, self.hooks, self.too_large, budget)

    def note(self, recording: Recording) -> None:
        self.reasons |= recording.breaks.reasons
        self.too_large |= recording.breaks.too_large
        self.work += recording.steps

    def afford(self, program: Program) -> ConversionError | None:
        """Take the work of compiling a program from the credit; or give the reason not to."""
        work = _work_of_compiling(program)
        if work > min(max(self.credit, 2 * _LEAST_BUDGET), _CREDIT):
            return too_long(next(node.at for node in program.body.nodes))
        self.work += work
        return None
