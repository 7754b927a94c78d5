"""Misaligned arrays, which is how Dask's workers receive them, are read through copies."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Operand, Value
from tostatic.program.program import Program
from tostatic.program.types import Packing, may_overlap, type_of
from tostatic.program.views import base_of
from .context import current, give_up

if TYPE_CHECKING:
    from .outside import InputTracker


def _is_misaligned(array: Any) -> bool:
    odd_steps = any(stride % array.itemsize for stride in array.strides)
    return odd_steps or not getattr(array.flags, "aligned", True)


def aligned(array: Any) -> Any:
    """The copy has gaps if the array has, since NumPy may choose an order by that."""
    if not isinstance(array, np.ndarray) or not _is_misaligned(array):
        return array
    if type_of(array).packing == Packing.DENSE:
        return array.copy("K")
    spaced = np.empty_like(array, [("element", array.dtype), ("gap", array.dtype)])["element"]
    spaced[...] = array
    return spaced


def require_original(array: Operand) -> None:
    """For code that reads the layout or the flags of an array, which a copy of it would not have.

    Copies stand in for misaligned inputs, and for some inputs of a saved program.
    """
    outside = current().outside
    outside.code.reads_layouts = True
    if isinstance(array, Value) and (root := base_of(array, possible=True)) in outside.arrays:
        source, real = outside.arrays[root]
        misaligned = _is_misaligned(real)
        outside.code.guard(f"{outside.code.constant(_is_misaligned)}({source}) == {misaligned}")
        if misaligned:
            give_up("the layout of an array that is not aligned is used", "pass a copy of it")


def admit_misaligned(outside: InputTracker, program: Program) -> None:
    """Once one array is misaligned, let all be so whose memory is neither changed nor handed on."""
    arrays, code = outside.arrays, outside.code
    misaligned = [value for value, (_, real) in arrays.items() if _is_misaligned(real)]
    if not misaligned:
        return
    memory, effects = AliasAnalysis(program), [node.effects for node in program.body.walk()]
    targets = [o for e in effects for o in e.writes if all(n.known != 0 for n in o.shape)]
    kept = [o for e in effects if e.has_side_effects for o in e.keeps]
    noticeable = memory.reach(*targets, *kept, *program.body.results)
    for value in misaligned:
        if value in noticeable:
            code.guard(f"{code.constant(_is_misaligned)}({arrays[value][0]})")
            give_up("an array that is not aligned is written or handed on", "pass a copy of it")
    copied = [value for value in arrays if value not in noticeable]
    for value in copied:
        code.inputs[program.inputs.index(value)] = f"{code.constant(aligned)}({arrays[value][0]})"
    for a, b in itertools.product(copied, memory.roots(*targets) & arrays.keys()):
        code.guard(f"not {code.constant(may_overlap)}({arrays[a][0]}, {arrays[b][0]})")
