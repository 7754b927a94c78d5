"""The side effects that a program may have: printing, logging, warnings, clocks, file writes."""

from __future__ import annotations

import io
import sys
import time
import warnings
from functools import partial
from typing import Any

from tostatic.program.ops import PythonCall
from tostatic.program.recipes import Call, call_method
from tostatic.transpiler.registry import primitive
from ..core.errors import Foreign
from ..core.recorder import current
from ..values.dispatch import call, get_attribute
from ..values.opaque import Poison, SymOpaque
from ..values.protocol import describe
from . import randomness
from .host_calls import call_for_effect, call_pure, emit

_LOGGING = ("debug", "info", "warning", "error", "log")


def is_effectful(value: object) -> bool:
    """Whether all methods of the object are known effects."""
    return isinstance(value, (*randomness.GENERATORS, io.IOBase)) or _is_logger(value)


def _is_logger(value: object) -> bool:
    """A program that has not imported `logging` has none."""
    return isinstance(value, getattr(sys.modules.get("logging"), "Logger", ()))


@primitive(print)
def _print(*args: object, **kwargs: object) -> None:
    call_for_effect(print, args, kwargs)


@primitive(warnings.warn)
def _warn(message: object, category: object = UserWarning, stacklevel: object = 1) -> None:
    call_for_effect(current().location().warn, (message, category), {})


@primitive()
def call_by_name(owner: object, name: str, /, *args: object, **kwargs: object) -> Any:
    return call(get_attribute(owner, name), *args, **kwargs)


@primitive(call_method)
def _call_method(owner: object, name: str, /, *args: object, **kwargs: object) -> Any:
    if not isinstance(owner, SymOpaque):
        return call_pure(call_method, (owner, name, *args), kwargs)
    if isinstance(owner.real, randomness.GENERATORS):
        return randomness.draw(owner, name, args, kwargs)
    logs = _is_logger(owner.real) and name in _LOGGING
    if not logs and not (isinstance(owner.real, io.IOBase) and name in ("write", "flush")):
        raise Foreign(f"the method `{name}` of {describe(owner)} is called")
    caller = current().location().call_method if logs else call_method  # A record names its line.
    call_for_effect(caller, (owner, name, *args), kwargs)
    return None if name != "write" else Poison("the result of `write` is used", "do not use it")


for _clock in (time.time, time.perf_counter, time.monotonic, time.process_time):
    primitive(_clock)(partial(emit, Call(_clock), Call(float), [], None, PythonCall))
