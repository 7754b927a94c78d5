"""The symbolic values of what Python hands to a running program."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.transpiler.calltime.outputs import (
    ArrayOutput,
    NextItem,
    NoneOutput,
    NumberOutput,
    Output,
    Several,
)
from tostatic.transpiler.errors import ConversionError
from ..values.array import SymArray
from ..values.scalars import as_bool, scalar
from .handles import SymObject


def symbolic(output: Output, results: Iterator[Operand], reason: ConversionError) -> Any:
    """It takes those of a host call's `results` that stand for the output."""
    match output:
        case NumberOutput():
            return scalar(next(results), not issubclass(output.cls, np.generic))
        case ArrayOutput():
            return SymArray(next(results))
        case NoneOutput():
            return None
        case Several():
            return tuple([symbolic(part, results, reason) for part in output.parts])
        case NextItem():
            return as_bool(next(results)), symbolic(output.item, results, reason)
    return SymObject(next(results), reason)
