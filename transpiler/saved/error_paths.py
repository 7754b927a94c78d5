"""Error paths of a program that leaves the process. What they need of Python is cut off.

An error path is a branch that ends in a `raise`. It often logs or plots first, or raises a class of
the user's. None of that should keep the rest of the function from being saved or exported.
"""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable

from tostatic.program.exits import ends_in_raise
from tostatic.program.ir import Node, Region, values_in
from tostatic.program.ops import Check
from tostatic.program.recipes import error_name, message
from tostatic.program.types import Opaque
from tostatic.program.values import FALSE
from ..record import Recording


def cut_error_paths(recording: Recording, can_keep: Callable[[Node], bool]) -> None:
    """End each error path, with a plain error, at the first node that cannot be kept."""
    arms = [arm for node in recording.program.body.walk() for arm in node.regions]
    for arm in filter(ends_in_raise, reversed(arms)):
        is_kept = [all(map(can_keep, Region(nodes=[node]).walk())) for node in arm.nodes]
        if not all(is_kept) and not any(values_in(*arm.results)):
            arm.nodes[is_kept.index(False) :] = [_plain_error(arm.nodes[-1])]
    if not recording.program.watch:  # It names inputs by their positions.
        _drop_unused_objects(recording)


def _plain_error(check: Node) -> Node:
    assert isinstance(check.op, Check)
    name, at = error_name(check.op.error), check.at
    cls = getattr(builtins, name, RuntimeError)
    cls = cls if issubclass(cls, Exception) and not issubclass(cls, UnicodeError) else RuntimeError
    text = f"the error path to {name} at {os.path.basename(at.file)}:{at.line} has been taken"
    return Node(Check(message(cls, text)), (FALSE,), at)


def _drop_unused_objects(recording: Recording) -> None:
    program, guards = recording.program, recording.guards
    used = {*program.body.results, *(value for node in program.walk() for value in node.uses())}
    kept = [k for k, each in enumerate(program.inputs) if each.type != Opaque() or each in used]
    program.overlapping = frozenset((kept.index(i), kept.index(j)) for i, j in program.overlapping)
    program.entry.params = tuple(program.inputs[k] for k in kept)
    guards.inputs = [guards.inputs[k] for k in kept]
