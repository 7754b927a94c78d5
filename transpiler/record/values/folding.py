"""Constant folding: a pure operation on constants runs while recording."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from types import FunctionType
from typing import Any

from tostatic.program.float_errors import raising_only
from tostatic.transpiler.calltime.markers import Marker
from ..core.recorder import current
from . import constant_set
from .protocol import SymbolicValue


def fold(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Run a pure operation on constants now. Its error becomes the program's."""
    traps = current().errors.active
    try:
        with raising_only(traps) if traps else nullcontext():
            result = function(*map(constant_set.real, args), **kwargs)
    except Exception as error:
        current().reraise(error)
    if not isinstance(result, int | set | frozenset):
        constant_set.rely_on_order(args)
    return constant_set.standing_for(result)


def is_constant(value: object) -> bool:
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return not isinstance(value, SymbolicValue | Marker | FunctionType)
