"""What a recording may do about a statement that it cannot record."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.transpiler.errors import ConversionError
from tostatic.transpiler.rewrite import hooks
from tostatic.transpiler.rewrite.normal_form import Statement
from tostatic.transpiler.rewrite.regions import Region
from ..core.recorder import current
from .outputs import Output


class Mode(enum.Enum):
    REFUSE = "The whole recording fails."
    EXIT = "Python runs the statement, in a host call or after an exit."
    CALL_OUT = "Python runs it in a host call. There is no Python tier to exit to."
    SURVEY = "It counts as a host call, in a program that is only to be looked at."
    RAISE = "If it is on an error path, reaching it raises. The program leaves the process."


@dataclass(frozen=True)
class BreakPolicy:
    mode: Mode = Mode.REFUSE
    region: Region | None = None  # What is recorded, if it is not a whole function.
    # What a statement has assigned, or a loop's iterator has given, in the Python tier.
    observed: Mapping[Statement, Output] = field(default_factory=dict)
    hooks: object = hooks  # What a statement finds under `__ts__` when Python runs it.
    too_large: Mapping[Statement, ConversionError] = field(default_factory=dict)  # Known to be.
    budget: float = math.inf  # The steps that all attempts at the recording may take together.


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
