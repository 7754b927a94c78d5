"""The stored outcomes of one piece of code, for one combination of argument types."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from tostatic.runtime import progress
from .. import fingerprints
from ..calltime.generated import Args, Kwargs
from ..calltime.wrappers import Wrapper
from ..persistence import reading, store
from ..rewrite.references import reference_to
from .outcomes import Outcome

_DEEPEST = 6  # Of the callables inside a callable that tell keys apart.


class Versions:
    def __init__(self, described: object, roots: Sequence[object], call: tuple[Args, Kwargs]):
        """`described` goes into the key. For the `roots`, see `writing.dump`."""
        self.roots, self.call = roots, call
        self.refusing: Outcome | None = None  # The newest whose guards the call has failed.
        given = [*map(identify, filter(_is_code, (*call[0], *call[1].values())))]
        style = np.get_printoptions()["legacy"]  # Of the texts that are made while recording.
        self.key = store.key_for(described, given, style)

    def admitting(self) -> Iterator[tuple[bytes, Outcome]]:
        """Those that are not stale, and whose guards the call passes."""
        for stored in store.versions(self.key):
            try:
                outcome: Outcome = reading.load(stored, self.roots, self.call)
                is_admitted = outcome.admits(*self.call)
            except Exception as error:  # A changed program can make a path raise anything.
                progress.detail("a stored version is out of date: %r", error)
                continue
            if is_admitted:
                yield stored, outcome
            else:
                self.refusing = outcome


def _is_code(value: object) -> bool:
    return isinstance(value, FunctionType | MethodType | functools.partial | Wrapper)


def identify(function: Any, depth: int = _DEEPEST) -> object:
    """What tells a callable from most others in any process. Guards and facts tell it from all."""
    if not depth:
        return None
    if isinstance(function, Wrapper):
        return identify(function.__wrapped__, depth - 1)
    if isinstance(function, MethodType):
        return identify(function.__func__, depth - 1)
    if isinstance(function, functools.partial):
        inner = filter(_is_code, (function.func, *function.args))
        documents = [each for each in function.args if type(each) is str and len(each) > 100]
        return [identify(each, depth - 1) for each in inner], documents
    if isinstance(function, FunctionType):
        return function.__qualname__, identify_code(function.__code__)
    call = getattr(type(function), "__call__", None)  # noqa: B004
    return type(function).__qualname__, isinstance(call, FunctionType) and identify(call)


def identify_code(code: CodeType) -> object:
    """A region's code, which the Python tier has derived, is told by its way from the user's."""
    original, way = reference_to(code) or (code, None)
    return fingerprints.of_code(original), way
