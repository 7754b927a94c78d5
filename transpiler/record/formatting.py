"""Text is made only where it is used, yet an error in making it belongs to the line that asks.

A format that suits a few odd values of each type suits them all, and costs nothing until then.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program.ops.host import PureCall
from tostatic.program.recipes import Call, Pick
from tostatic.program.types import Array, ListOf, Scalar
from ..quiet import quietly
from . import export, numbers
from .context import Unsupported, current
from .symbols import LazyCall, SymScalar


def raise_in_time(text: LazyCall) -> None:
    rec, packer = current(), export.Reconstructor()
    try:
        call = packer.call(text.function, text.args, {})
    except Unsupported:
        return  # The text can never be made, so any use of it ends the recording.
    operands, tags = packer.operands, {p.index for p in call.walk() if isinstance(p, Pick)}
    trials = [
        [length % 2 if k in tags else _odd(each.type, length) for k, each in enumerate(operands)]
        for length in range(3)
    ]
    if not all(_succeeds(call, values) for values in trials):
        rec.emit(PureCall(call), *operands)
        return
    for k, value in enumerate(trials[0]):
        with_nan = [*trials[0][:k], np.nan, *trials[0][k + 1 :]]
        if type(value) is float and not _succeeds(call, with_nan):  # The format is `%d`.
            finite = numbers.test("isfinite", operands[k])
            numbers.require_like(finite, int, SymScalar(operands[k], True))


def _succeeds(call: Call, values: list[Any]) -> bool:
    try:
        with quietly():
            call.fill(values, {})
    except Exception:
        return False
    return True


def _odd(kind: Any, length: int) -> Any:
    """A value of the type: a list or an array of that length, or else the number `-length`."""
    if isinstance(kind, ListOf):
        return [_odd(kind.item, length)] * length
    if isinstance(kind, Array):
        return np.zeros((length,) * kind.ndim, kind.dtype)
    return np.array(-length).astype(kind.dtype).item() if isinstance(kind, Scalar) else None
