"""What a recording may do about a statement that it cannot record."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from dataclasses import field

from tostatic.program.quick_dataclass import dataclass
from ..errors import ConversionError
from ..rewrite import hooks
from ..rewrite.normal_form import Statement
from ..rewrite.regions import Region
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
