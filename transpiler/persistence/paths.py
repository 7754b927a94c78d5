"""Paths by which another process finds its own counterpart of one of the user's objects."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

CALL = "call"  # The start of a path that leads from `(args, kwargs)`.

_STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "item": lambda owner, key: owner[key],
    "entry": lambda owner, key: owner.get(key),
    "attribute": object.__getattribute__,
    "variable": lambda owner, key: vars(owner)[key],
    "class": lambda owner, key: type(owner),
}

# One of `_STEPS`, its key, and the name of its owner's class, so that no other class's code is run.
Step = tuple[str, object, str]
# It starts at an object of the snapshot, at `CALL`, or at the module of a name.
Path = tuple[int | str | tuple[str], Sequence[Step]]


def take(how: str, owner: object, key: object) -> tuple[Any, Step]:
    """What a step from `owner` gives, and the step."""
    return _STEPS[how](owner, key), (how, key, type(owner).__name__)


def follow(path: Path, objects: Sequence[object], call: object) -> object:
    """Raises an exception of any kind if there is no such object."""
    start, steps = path
    if isinstance(start, int):
        found = objects[start]
    else:
        found = call if start == CALL else sys.modules[start[0]]
    for how, key, owner in steps:
        if type(found).__name__ != owner:
            raise LookupError(owner)
        found = _STEPS[how](found, key)
    return found
