"""What a recording relies on without a guard. A process that loads its program tests that once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..generated import Generated
from .code import Code, Guard
from .predicates import Between, Equals, HasType, Is
from .sources import ARGS, KWARGS, Derived, Global, Item, Known, Member, Parameter, Source


class Assumptions:
    """All attempts at a recording share them, and no rollback takes one back."""

    def __init__(self) -> None:
        self.guards: dict[Guard, None] = {}
        self.are_known = True  # If not, no other process may use the recording.
        self.tried: list[Guard] = []  # Every guard so far, those that were rolled back too.

    def ask(self, function: Callable[..., Any], *args: object) -> Any:
        """Call a function whose result lasts as long as the process, and assume that result."""
        found = function(*args)
        self.guards[Guard(Derived(function, (*map(Known, args),)), Equals(found))] = None
        return found

    def settle(self, kept: Iterable[Source | Guard], has_failed: bool) -> None:
        """If a statement `has_failed`, its guards are gone. Yet an edit there may mend it."""
        if has_failed:
            lost = dict.fromkeys(filter(_may_tell_cause, self.tried))
            for each in kept:
                if isinstance(each, Guard) and _may_tell_cause(each):
                    lost.pop(each, None)
            self.guards |= lost
        self.tried = []

    def test(self) -> Generated | None:
        code = Code()
        lines = [f"if not ({code.test(guard)}): return False" for guard in self.guards]
        return code.define(lines, "True") if lines else None


def _may_tell_cause(guard: Guard) -> bool:
    """Whether it is on code, a type or a setting. One on data might fail in every new process."""
    source, test = guard
    if isinstance(test, Between):  # As on a sequence that is too long.
        if not (isinstance(source, Derived) and source.function is len):
            return False
        (source,) = source.operands
    elif isinstance(test, Equals):
        is_word = type(test.value) is str and (type(source) is Global or test.value.isidentifier())
        if not (is_word or isinstance(test.value, np.dtype)):
            return False
    elif not isinstance(test, HasType) and not (isinstance(test, Is) and type(test.other) is Known):
        return False
    while isinstance(source, Member):
        if type(source) is Item and source.key != 0 and source.owner not in (ARGS, KWARGS):
            return False  # The first item stands for the others.
        source = source.owner
    return isinstance(source, Known | Parameter)
