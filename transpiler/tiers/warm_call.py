"""Moves the usual course of `InlineCache.__call__` into the support library."""

from __future__ import annotations

from typing import Any

from tostatic.runtime.cpu.glue import FIRST, Assembler, Glue, Op, dispatch_method
from ..error_state import error_state
from .inline_cache import InlineCache, in_exact_call

_settled: set[type] = set()  # The classes whose `__call__` stays as it is.


def dispatch_in_c(cls: type[InlineCache[..., Any]]) -> None:
    if cls not in _settled:
        _settled.add(cls)
        method = dispatch_method(cls, _usual_entries(), cls._dispatch, cls._deoptimize)
        cls.__call__ = method  # type: ignore[method-assign]


def dispatch_in_python(cls: type[InlineCache[..., Any]]) -> None:
    """For a profiler, which tells compiled code by the frame of `_dispatch`."""
    _settled.add(cls)
    cls.__call__ = InlineCache.__call__  # type: ignore[method-assign]


def _usual_entries() -> Glue:
    """It gives `MISS` unless `_dispatch` would go straight to `self._entries`."""
    glue = Assembler()
    usual = glue.attribute(FIRST, "_usual")
    glue.test(Op.IS, glue.call(in_exact_call), glue.item(usual, 0), number=True)
    glue.test(Op.IS, glue.call(error_state), glue.item(usual, 1), number=True)
    return glue.finish(glue.item(usual, 2))
