"""Defers the error of a signal handler, such as Ctrl-C's, to where the program can catch it.

Python runs a handler wherever the program polls for signals, and its error would end the program
there. So a program that has to clean up sets a flag while it is in such a loop. The error is then
kept, and the program asks for it by a host call at the start of an iteration.
"""

from __future__ import annotations

import importlib
import signal
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

IS_DEFERRING, IS_PENDING = 0, 1  # The positions of the flags.

_SIGNALS = [int(number) for number in signal.Signals]
_raw = importlib.import_module("_signal")  # The public functions are slow, as they make enums.


class _State(threading.local):
    def __init__(self) -> None:
        self.flags = np.zeros(2, bool)
        self.errors: list[BaseException] = []


_state = _State()


def flags(name: str) -> Any:
    """The array that a program of this thread gets as an input. `name` is for a guard's text."""
    return _state.flags


def raise_pending() -> None:
    _state.flags[IS_PENDING] = False
    if _state.errors:
        raise _state.errors.pop()


def _python_handlers() -> dict[int, Any]:
    found = zip(_SIGNALS, map(_raw.getsignal, _SIGNALS), strict=True)
    return {number: handler for number, handler in found if callable(handler)}


def may_raise(cls: type[BaseException]) -> bool:
    """Whether a signal handler that is installed now names the class."""
    codes = (getattr(each, "__code__", None) for each in _python_handlers().values())
    names = {name for code in codes if code for name in (*code.co_names, *code.co_freevars)}
    return cls.__name__ in names or (cls is SystemExit and "exit" in names)


def _defer(handler: Callable[..., object], *given: object) -> None:
    """A second error is not kept, so that Ctrl-C twice ends an iteration that takes too long."""
    try:
        handler(*given)
    except BaseException as error:
        if _state.errors or not _state.flags[IS_DEFERRING]:
            _state.errors.clear()
            raise
        _state.errors.append(error)
        _state.flags[IS_PENDING] = True


def deferring(run: Callable[..., Any]) -> Callable[..., Any]:
    return partial(_run, run)


def _run(run: Callable[..., Any], /, *inputs: object) -> Any:
    if threading.current_thread() is not threading.main_thread():
        return run(*inputs)
    wrapped = {number: partial(_defer, own) for number, own in _python_handlers().items()}
    was_deferring, _state.flags[IS_DEFERRING] = _state.flags[IS_DEFERRING], False
    try:
        for number, handler in wrapped.items():
            _raw.signal(number, handler)
        return run(*inputs)
    finally:
        _state.flags[IS_DEFERRING] = was_deferring
        for number, handler in wrapped.items():
            if _raw.getsignal(number) is handler:  # A callback may have put in another.
                _raw.signal(number, handler.args[0])
        raise_pending()
