"""The graph breaks of the recording that is under way, and its policy for them."""

from __future__ import annotations

from dataclasses import field

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.break_policy import BreakPolicy, Mode
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.rewrite.normal_form import Statement
from ..core.recorder import current


@dataclass
class Breaks:
    """The policy of one recording, and the statements that it has found to be graph breaks."""

    policy: BreakPolicy = field(default_factory=BreakPolicy)
    reasons: dict[Statement, ConversionError] = field(default_factory=dict)
    too_large: dict[Statement, ConversionError] = field(default_factory=dict)  # Among them.
    # Those that could stay in the program, once Python has shown the types that they give.
    awaited: set[Statement] = field(default_factory=set)
    # In a derivative: those that only a branch reaches; and whether it is an error to do so.
    is_fatal: dict[Statement, bool] = field(default_factory=dict)
    may_call_out: bool = True
    is_rooted: bool = False  # The result of the first function to run is that of the program.


def breaks() -> Breaks:
    return current().state(Breaks)


def mode() -> Mode:
    """The mode at this point. Code that is being differentiated cannot exit."""
    found = breaks().policy.mode
    return Mode.CALL_OUT if found is Mode.EXIT and current().recall(DIFFERENTIATING) else found
