"""Counts how often the recorder passes a point of a program. The oracle cannot see the count."""

from contextlib import suppress
from contextvars import ContextVar

from tostatic import ConversionError, to_static
from tostatic.transpiler.registry import primitive

_COUNT = ContextVar("visits", default=0)


@primitive()
def visit():
    _COUNT.set(_COUNT.get() + 1)


def visits(function, *args):
    _COUNT.set(0)
    with suppress(ConversionError):
        to_static(function).program(*args)
    return _COUNT.get()
