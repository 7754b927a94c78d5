"""Keeps the variables that a `try` of the Python tier may read, when a region in it raises.

A failed check carries them, at no cost while it passes. A host call or a signal can raise without
the program's help, so before those they are *spilled*: handed to a store that waits for the end.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tostatic.program.ir import Op, Operand
from tostatic.program.ops import Check, SpeculationFailed, StoreExternal
from tostatic.program.ops.control import Exit
from tostatic.program.recipes import Call, Literal, Made, ObjectRecipe, make_tuple
from tostatic.transpiler.frame_state import Phase
from ..core.facts import Fact
from ..core.recorder import current
from ..guards.sources import ARGS, Item
from .capture import StateReconstructor, outermost_activation, pack_variables
from .policy import breaks

FRAME = Item(ARGS, 1)  # A region is also given the Python tier's frame.

_SLOT = StoreExternal.AT_EXIT - 1
_SPILLED = Fact[list[Hashable]]()


def _spill(frame: Any, names: Sequence[str], values: Sequence[object]) -> None:
    frame.assign(names, values)


def _spill_and_raise(spill: None, throw: Callable[[Any], None], error: BaseException) -> None:
    throw(error)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Unshared(Call):
    """A spill is also made if the program goes on to an exit, when its lists may be out of date.

    So the containers with these `identities` must not stand for those of the exit or of a store.
    """

    identities: tuple[int, ...]

    def fill(self, values: Sequence[Any], made: Made) -> None:
        super().fill(values, made)
        for identity in self.identities:
            made.pop(identity, None)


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
    alone, names = StateReconstructor(), names & values.keys()
    packed = pack_variables(alone, at, names, values, Phase.BEFORE)
    state: list[Hashable] = [*packed, *alone.operands, *map(str, packed.values())]
    if not packed or (state == _SPILLED.recall(None) and not (for_check and alone.containers)):
        return None
    packed = pack_variables(into, at, names, values, Phase.BEFORE)
    given = into.external(FRAME), Literal(tuple(packed)), Call(make_tuple, tuple(packed.values()))
    return into.with_cells_filled(Call(_spill, given)), state


def spill() -> None:
    into = StateReconstructor()
    if found := _unspilled(into):
        recipe, identities = found[0], tuple(container.born for container in into.containers)
        assert isinstance(recipe, Call)
        store = _Unshared(recipe.function, recipe.args, identities=identities)
        current().emit(StoreExternal(_SLOT, store), *into.operands)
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
    into = StateReconstructor()
    into.operands += operands[1:]
    if not (found := _unspilled(into, for_check=True)):
        return op, operands
    throw = Literal(current().location().throw)
    return Exit(Call(_spill_and_raise, (found[0], throw, op.error))), [operands[0], *into.operands]
