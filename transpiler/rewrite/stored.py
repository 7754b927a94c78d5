"""What has been derived from each function's code, in memory and in the disk cache.

A function has one file, whose key is the content of its code object and not its place. Each thing
is appended to the file as soon as it is made, so a later process finds it however this one ends.
The functions of one of tostatic's own modules share a file.
"""

from __future__ import annotations

import contextlib
import functools
import marshal
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from tostatic.program.quick_tuple import NamedTuple
from tostatic.runtime import cache
from .. import fingerprints
from .code_objects import Linker, deep_stack, is_own
from .errors import TooLong, Unsuitable

Name = tuple[Any, ...]
"""Tells apart the things that are derived from one function. It holds only plain data."""

_REFUSALS = {each.__name__: each for each in (Unsuitable, TooLong)}


class Derivation(NamedTuple):
    """Where a code object comes from."""

    original: CodeType
    name: Name
    position: int  # In its list in `Store.linked`.


DERIVATIONS: dict[int, Derivation] = {}
"""By the `id` of each derived code object. Its store keeps it alive."""


@functools.cache
def _entry(subject: bytes | str) -> tuple[str, dict[Name, bytes]]:
    """The key of a file and its records. Of those that racing processes have added, the first."""
    key = cache.key_for((fingerprints.of_tostatic(), subject))
    return key, dict(map(marshal.loads, reversed(cache.records(key))))


class Store:
    """The things that are derived from one function. Each is made once, under `deep_stack`."""

    def __init__(self, original: CodeType) -> None:
        self._original, self._linker = original, Linker(original)
        self._digest = fingerprints.of_code(original)
        self._key, self._records = _entry(
            original.co_filename if is_own(original) else self._digest
        )
        self.linked: dict[Name, list[CodeType]] = {}  # See `Linker.link`.

    def value(self, name: Name, make: Callable[[], Any]) -> Any:
        """The plain data that `make` gives. If it raises `Unsuitable`, that is stored too."""
        name = self._digest, *name
        if name in self._records:
            refusal, value = marshal.loads(self._records[name])
        else:
            try:
                refusal, value = None, make()
            except Unsuitable as error:
                refusal, value = type(error).__name__, str(error)
            with contextlib.suppress(ValueError):  # It is nested too deeply for `marshal`.
                self._records[name] = marshal.dumps((refusal, value))
                cache.append(self._key, marshal.dumps((name, self._records[name])))
        if refusal:
            raise _REFUSALS[refusal](value)
        return value

    def code(
        self, name: Name, make: Callable[[], CodeType], statements: Sequence[object] = ()
    ) -> CodeType:
        """The code that `make` compiles, linked to the function and its `statements`."""
        if name not in self.linked:
            with deep_stack():
                if name not in self.linked:
                    code, line = self.value(name, lambda: (make(), self._original.co_firstlineno))
                    linked = self._linker.link(code, line, statements)
                    for position, each in enumerate(linked):
                        DERIVATIONS[id(each)] = Derivation(self._original, name, position)
                    self.linked[name] = linked
        return self.linked[name][-1]


_stores: dict[tuple[bytes, str, int], Store] = {}


def store_of(code: CodeType) -> Store:
    key = fingerprints.of_code(code), code.co_filename, code.co_firstlineno
    return _stores.get(key) or _stores.setdefault(key, Store(code))
