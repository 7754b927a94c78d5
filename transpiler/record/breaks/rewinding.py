"""Shows the variables and objects as they were at a checkpoint, for an exit that resumes there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tostatic.program import undo
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.transpiler.calltime.markers import UNBOUND
from ..core.errors import Unsupported
from ..core.frames import Checkpoint
from ..core.journal import Box
from ..core.recorder import current
from ..inputs.external_state import ExternalState
from ..values.mutable import Mutable
from ..values.protocol import Reconstructor
from ..values.union import may_be_unbound

_BOOKKEEPING = ("changed_at", "resized_at", "frozen")


@contextmanager
def rewound(checkpoint: Checkpoint, into: Reconstructor) -> Iterator[list[ObjectRecipe]]:
    """Gives the stores that undo the later ones, which an exit makes before its recipe."""
    before = _changed_boxes(checkpoint)
    now = {box: box.held for box in before}
    for box, held in before.items():
        box.held = held
    try:
        yield [store for box in before for store in _stores_of(box, into)]
    finally:
        for box, held in now.items():
            box.held = held


def _changed_boxes(checkpoint: Checkpoint) -> dict[Box, Any]:
    """The older boxes that have been changed since, with what they held."""
    before: dict[Box, Any] = {}
    is_tangled = False
    for owner, name, old in undo.assignments(current().undo_log[checkpoint.logged :]):
        if isinstance(owner, Box) and owner.born < checkpoint.time:
            before.setdefault(owner, old)
        elif isinstance(owner, Mutable) and owner.born < checkpoint.time:
            is_stored = name == "changed_at" and bool(owner.homes) and not owner.source
            is_tangled |= is_stored or name not in _BOOKKEEPING
    changed = {box: held for box, held in before.items() if box.held is not held}
    if is_tangled and changed:
        raise Unsupported("an object has been moved or rearranged since the statement began")
    return changed


def _stores_of(box: Box, into: Reconstructor) -> Iterator[ObjectRecipe]:
    for write, owner, key in current().state(ExternalState).targets_of(box):
        if (value := box.get()) is UNBOUND or may_be_unbound(value):
            raise Unsupported("an outside variable has been made since the statement began")
        yield Call(write, (into.external(owner), into.pack(key), into.pack(value)))
