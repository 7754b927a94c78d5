"""The hooks of our library, most of whose code only asks about types and ranks.

They take short cuts where constants decide a test, as no failure has to be mended there.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..control.generators import in_place
from ..core.recorder import current
from ..values import dispatch
from ..values.lists import SymList
from ..values.opaque import SymOpaque
from .hooks import MADE_BY_PYTHON, Hooks, proxied


def _call(function: object, /, *args: object, **kwargs: object) -> Any:
    if kwargs or not MADE_BY_PYTHON.isdisjoint(map(type, args)):
        return Hooks.call(function)(*args, **kwargs)
    return dispatch.call(function, *args)


def _run_in_place(function: Callable[[], Any] | None) -> Any:
    """Run a body of the library's that gets no region and no transaction.

    Its variables belong to the code around it, or were noted when that began.
    """
    return function and current().frames.run(function, (), {})


class LibraryHooks(Hooks):
    @staticmethod
    def call(function: object, number: int | None = None) -> Any:
        if isinstance(function, SymOpaque):
            return Hooks.call(function, number)
        return partial(_call, function)

    @staticmethod
    def if_(test: Any, then: Any, otherwise: Any) -> Any:
        if type(test) is bool:
            return _run_in_place(then if test else otherwise)
        return Hooks.if_(test, then, otherwise)

    if_exp = if_

    @staticmethod
    def and_(left: Any, right: Any) -> Any:
        return (left and _run_in_place(right)) if type(left) is bool else Hooks.and_(left, right)

    @staticmethod
    def or_(left: Any, right: Any) -> Any:
        return (left or _run_in_place(right)) if type(left) is bool else Hooks.or_(left, right)

    @staticmethod
    def collect(kind: str, items: object) -> Any:
        if kind != "list":
            return Hooks.collect(kind, items)
        made = SymList()
        current().for_each(in_place(items), lambda item: made.append(proxied(item)), None)
        return made
