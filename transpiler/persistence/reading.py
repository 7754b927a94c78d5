"""Makes a stored value again, for today's objects, unless one of them differs."""

from __future__ import annotations

import io
import marshal
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

from tostatic.program.location import Location
from tostatic.runtime.forks import NO_FORK
from ..rewrite.references import Reference, resolve
from . import names, paths
from .later import Later, Need
from .snapshot import Snapshot

READER = -1  # The persistent id of the `Reader` itself. The others are numbers in the snapshot.


class Stale(Exception):
    """Something that the stored value relies on has changed."""


def load(stored: bytes, roots: Sequence[object], call: object) -> Any:
    """`roots` and `call` correspond to those that `writing.dump` was given.

    Raises `Stale`, or whatever else a changed program makes a path or an import raise.
    """
    routes, facts, versions, pickled = marshal.loads(stored)
    snapshot = Snapshot()
    for root in roots:
        snapshot.add(root)
    for path, count in routes:
        if snapshot.facts != facts[:count]:
            raise Stale
        snapshot.add(paths.follow(path, snapshot.objects, call))
    if snapshot.facts != facts:
        raise Stale
    value = Reader(pickled, snapshot.objects).part(0)
    if any(versions.get(name, found) != found for name, found in names.versions().items()):
        raise Stale
    return value


class Reader:
    """The pickles of one value: itself, and then its later parts, for each `Need` in turn."""

    def __init__(self, pickled: bytes, objects: list[Any]) -> None:
        self.objects, self._pickled, self._parts = objects, pickled, list[Any]()
        self._unpickler: _Unpickler | None = None  # None too if Ctrl-C has left it in mid-pickle.

    def part(self, number: int) -> Any:
        if number >= len(self._parts):
            with NO_FORK:
                unpickler, self._unpickler = self._unpickler or self._past_known_parts(), None
                while number >= len(self._parts):
                    self._parts.append(unpickler.load())
                self._unpickler = unpickler
        return self._parts[number]

    def _past_known_parts(self) -> _Unpickler:
        unpickler = _Unpickler(io.BytesIO(self._pickled))
        unpickler.reader = self
        for _ in self._parts:
            unpickler.load()
        return unpickler


class _Unpickler(pickle.Unpickler):
    reader: Reader

    def persistent_load(self, number: int) -> Any:
        return self.reader if number == READER else self.reader.objects[number]

    def find_class(self, module: str, name: str) -> Any:
        """A rare error's recipe names the recorder, whose import needs the usual precautions."""
        return names.find(module, name)


# The pickles call the rest.


def numbered(reader: Reader, number: int) -> Any:
    return reader.objects[number]


def later(reader: Reader, need: Need, position: int) -> Later[Any]:
    return Later.loaded_by(partial(_later_part, reader, need, position), need)


def _later_part(reader: Reader, need: Need, position: int) -> Any:
    return reader.part(1 + need)[position]


def located(code: CodeType, offset: int, function: str) -> Location:
    """A line is stored as its distance from the start of its function, which may have moved."""
    return Location(code.co_filename, code.co_firstlineno + offset, function)


def derived(reader: Reader, code: CodeType, reference: Reference) -> Any:
    """A module's globals help to find its source, should what is derived from it be lost."""
    modules = (each for each in reader.objects if type(each) is dict)
    scope = next((each for each in modules if each.get("__file__") == code.co_filename), {})
    return resolve(code, scope, reference)


def cell(contents: object) -> CellType:
    return CellType(contents)


def function(code: CodeType, scope: dict[str, Any], closure: Any) -> Callable[..., Any]:
    return FunctionType(code, scope, None, None, closure)
