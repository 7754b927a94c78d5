"""Tells whether a method of one of Python's random generators has been replaced, as by a mock."""

from __future__ import annotations

import random

_UNPATCHED = {
    name: member
    for name, member in vars(random.Random).items()
    if not callable(member) or getattr(member, "__globals__", None) is vars(random)
}


def has_other_methods(generator: random.Random | None) -> bool:
    """None stands for one that the program makes."""
    own = vars(generator).values() if generator else ()
    return vars(random.Random) != _UNPATCHED or any(map(callable, own))
