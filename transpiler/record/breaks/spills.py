"""Keeps the variables that a `try` of the Python tier may read, when a region in it raises.

A failed check carries them, at no cost while it passes. A host call or a signal can raise without
the program's help, so before those they are *spilled*: handed to a store that waits for the end.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from tostatic.program.errors import SpeculationFailed
from tostatic.program.ir import Op, Operand
from tostatic.program.ops import Check, StoreExternal
from tostatic.program.ops.control import Exit
from tostatic.program.recipes import Call, Literal, ObjectRecipe, make_tuple
from tostatic.transpiler.calltime.graph_breaks import Spill, spill_and_raise
from tostatic.transpiler.calltime.guards.sources import ARGS, Item
from tostatic.transpiler.frame_state import Phase
from ..core.facts import Fact
from ..core.recorder import current
from .activations import outermost_activation
from .capture import StateReconstructor, pack_variables
from .policy import breaks

FRAME = Item(ARGS, 1)  # A region is also given the Python tier's frame.

_SLOT = StoreExternal.AT_EXIT - 1
_SPILLED = Fact[list[Hashable]]()


def _unspilled(
    into: StateReconstructor, for_check: bool = False
) -> tuple[ObjectRecipe, list[Hashable]] | None:
    """The recipe that spills the variables, and what tells their state; None if it is needless."""
    rec, region = current(), breaks().policy.region
    first = region.statements[0] if region else None
    names = first.live_on_error & region.writes - first.form.cells if region and first else None
    if not (names and rec.frames.stack and rec.frames.stack[0].progress):
        return None
    root = outermost_activation()
    values, at = root.variables(), root.statements[-1].statement
    alone, names = StateReconstructor(is_final=True), names & values.keys()
    packed = pack_variables(alone, at, names, values, Phase.BEFORE)
    state: list[Hashable] = [*packed, *alone.operands, *map(str, packed.values())]
    if not packed or (state == _SPILLED.recall(None) and not (for_check and alone.containers)):
        return None
    packed = pack_variables(into, at, names, values, Phase.BEFORE)
    variables = into.with_cells_filled(Call(make_tuple, tuple(packed.values())))
    return Spill(into.external(FRAME), tuple(packed), variables), state


def spill() -> None:
    into = StateReconstructor(is_final=True)
    if found := _unspilled(into):
        current().emit(StoreExternal(_SLOT, found[0]), *into.operands)
        _SPILLED.note(None, found[1])


def before(op: Op, operands: Sequence[Operand]) -> tuple[Op, Sequence[Operand]]:
    """What to emit for a check or a host call. A check may become an exit that spills first."""
    if isinstance(op, Exit) or not breaks().policy.region:
        return op, operands
    frames = current().frames.stack
    may_be_caught = any(each.progress and each.progress.statement.is_try for each in frames)
    is_final = isinstance(op, Check) and getattr(op.error, "function", 0) is not SpeculationFailed
    if may_be_caught or not (is_final and isinstance(op, Check)):
        spill()
        return op, operands
    into = StateReconstructor(is_final=True)
    into.operands += operands[1:]
    if not (found := _unspilled(into, for_check=True)):
        return op, operands
    throw = Literal(current().location().throw)
    return Exit(Call(spill_and_raise, (found[0], throw, op.error))), [operands[0], *into.operands]
