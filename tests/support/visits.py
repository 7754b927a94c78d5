"""Counts how often the recorder passes a point of a program. The oracle cannot see the count."""

from contextlib import contextmanager, suppress
from contextvars import ContextVar

from tostatic import ConversionError, to_static
from tostatic.transpiler.registry import primitive

_COUNT = ContextVar("visits", default=0)


@primitive()
def visit():
    _COUNT.set(_COUNT.get() + 1)


@contextmanager
def counting():
    _COUNT.set(0)
    yield _COUNT.get


def visits(function, *args):
    with counting() as count, suppress(ConversionError):
        to_static(function).program(*args)
    return count()
