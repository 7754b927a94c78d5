"""What a recording relies on without a guard. A process that loads its program tests that once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..generated import Generated
from .code import Code, Guard
from .predicates import Equals, HasType, Is
from .sources import ARGS, Derived, Global, Item, Known, Member, Parameter, Source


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
            on_code = dict.fromkeys(filter(_is_on_code, self.tried))
            for each in kept:
                if isinstance(each, Guard) and _is_on_code(each):
                    on_code.pop(each, None)
            self.guards |= on_code
        self.tried = []

    def test(self) -> Generated | None:
        code = Code()
        lines = [f"if not ({code.test(guard)}): return False" for guard in self.guards]
        return code.define(lines, "True") if lines else None


def _is_on_code(guard: Guard) -> bool:
    """Whether it is on a function, a class or a setting, rather than on the data."""
    source, test = guard
    is_fixed = isinstance(test, HasType) or (isinstance(test, Is) and isinstance(test.other, Known))
    is_setting = isinstance(test, Equals) and isinstance(source, Global) and type(test.value) is str
    while isinstance(source, Member) and (type(source) is not Item or source.owner == ARGS):
        source = source.owner
    return (is_fixed or is_setting) and isinstance(source, Known | Parameter)
