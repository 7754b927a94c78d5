"""The recording under way, the signals that end a part of it, and the tables of known callables."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ..errors import ConversionError

if TYPE_CHECKING:
    from .recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])

ACTIVE: ContextVar[Recorder] = ContextVar("recorder")
REMEDY = "move it out of the function, or into a helper marked `not_to_static`"

_TRUSTED = {__name__.partition(".")[0], "numpy", "cupy", "scipy", "cupyx", "math", "cmath"}
_TRUSTED |= set("builtins operator numbers itertools functools dataclasses copy".split())
_TRUSTED |= {"warnings", "typing", "collections"}

PRIMITIVES: dict[Any, Callable[..., Any]] = {}
"""Callables that the recorder implements itself, on symbolic values."""

POLYFILLS: dict[Any, Callable[..., Any]] = {}
"""Builtins that are recorded by inlining a Python function with the same meaning."""


def current() -> Recorder:
    return ACTIVE.get()


def is_trusted(module: str | None) -> bool:
    """Whether a module's functions and attributes are taken never to change."""
    return (module or "").partition(".")[0] in _TRUSTED


class Unsupported(BaseException):
    """The function cannot be recorded. A `BaseException`, so that no user code catches it."""

    def __init__(self, error: ConversionError) -> None:
        self.error = error


class Unreachable(BaseException):
    """The region being recorded ends here with an unconditional `raise` op."""


class Restart(BaseException):
    """Something learnt has been noted in the hints: record again from the start."""


def give_up(problem: str, hint: str = REMEDY) -> NoReturn:
    raise Unsupported(ConversionError(current().location(), problem, hint))


def _registering(
    table: dict[Any, Callable[..., Any]], targets: tuple[Any, ...]
) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(targets or (function,), function))
        return function

    return register


def primitive(*targets: Any) -> Callable[[F], F]:
    """Register the recording of `targets`; with none, let recorded code call the function as is.

    It may raise `NotImplementedError` to leave a call to the library or to NumPy.
    """
    return _registering(PRIMITIVES, targets)


def polyfill(*targets: Any) -> Callable[[F], F]:
    return _registering(POLYFILLS, targets)
