"""Tells whether Python, in a graph break, has changed something that the running program has read.

The entry function defines a *watch*. The program calls it before the break, and gets a function to
call afterwards, which tells whether all is unchanged.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ..origins import HEAP_TYPE
from .code import Code, Guard
from .sources import WATCH, Member, Source

_MOST_COMPARED = 400  # To compare more values after each graph break costs as much as an exit.


def define_watch(
    code: Code,
    steps: Sequence[Source | Guard],
    written: Collection[Source],
    containers: Collection[Source],
    volatile: Collection[Source],
) -> list[str]:
    """What the program stores is compared with a new snapshot, and the rest with the entry."""
    stored = [each.expression(code.name) for each in written if each not in volatile]
    stored += [f"*{code.name(source)}" for source in containers]
    fixed = [
        f"{source.expression(code.name)} is {variable}"
        for source, variable in code.variables.items()
        if isinstance(source, Member) and source.can_change
        if source not in volatile and source not in written
    ]
    fixed += [code.test(step) for step in steps if isinstance(step, Guard) and _can_be_set(step)]
    same = f"same = lambda: {' and '.join(fixed or ['True'])}"
    if not stored:
        return [same, f"{WATCH} = lambda: same"]
    snapshot, partial = f"lambda: ({', '.join(stored)},)", code.name(functools.partial)
    return [same, f"{WATCH} = {partial}({code.name(_watch)}, same, {snapshot})"]


def _can_be_set(guard: Guard) -> bool:
    """Whether it is on an object's class or on a function's code, which Python can replace too."""
    is_code = getattr(guard.source, "key", None) in ("__code__", "__defaults__")
    flags = getattr(getattr(guard.predicate, "cls", None), "__flags__", 0)
    return is_code or bool(flags & HEAP_TYPE)


def _watch(same: Callable[[], bool], snapshot: Callable[[], tuple[Any, ...]]) -> Callable[[], bool]:
    before = snapshot()

    def is_unchanged() -> bool:
        after = snapshot()
        is_short = len(before) == len(after) <= _MOST_COMPARED
        return is_short and same() and all(map(operator.is_, before, after))

    return is_unchanged
