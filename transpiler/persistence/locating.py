"""Finds a path to each of the user's objects that a stored value refers to."""

from __future__ import annotations

import enum
import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..calltime.guards import sources
from ..calltime.guards.code import Guard
from ..calltime.guards.predicates import HasType, Is
from ..calltime.guards.sources import Known, Member, Source
from ..calltime.markers import Marker
from ..rewrite.references import reference_to
from . import names, paths
from .paths import Path, Step
from .snapshot import Snapshot

_KEYS = (int, str, bool, float, bytes, type(None))  # Those that a path can hold.
_FIRST_ITEMS, _MOST_SEARCHED = 20, 2000  # Of one container, and of all.


class Unstorable(Exception):
    """A value refers to something that another process could not find."""


class Locator:
    def __init__(self, roots: Sequence[object], call: object) -> None:
        self.snapshot, self._call = Snapshot(), call
        self.routes: list[tuple[Path, int]] = []  # Each with the number of facts before it.
        self._read: list[Source] = []
        for root in roots:
            self.snapshot.add(root)

    def follow_guards(self, steps: Iterable[Source | Guard]) -> None:
        """The best path to an object is that by which a guard compares it."""
        for step in steps:
            self._locate_namespace(step.source if isinstance(step, Guard) else step)
            if not isinstance(step, Guard):
                self._read.append(step)
            elif isinstance(test := step.predicate, HasType):
                self._reach(test.cls, step.source, [("class", None)])
            elif isinstance(test, Is) and test.expected and isinstance(test.other, Known):
                self._reach(test.other.value, step.source, [])

    def _locate_namespace(self, source: Source) -> None:
        """No copy could stand for the globals or the class that a source starts at."""
        while isinstance(source, Member):
            if isinstance(source, sources.Global) and isinstance(source.owner, Known):
                self.number_of(source.owner.value)
            source = source.owner

    def number_of(self, value: object) -> int:
        """Its number in the snapshot, to which it is added if need be."""
        if isinstance(value, enum.Enum):
            self.number_of(type(value))
        if not self._can_name(value) and (path := self._by_search(value)):
            self._add(path, value)
        if id(value) not in self.snapshot.numbers:
            name = getattr(value, "__qualname__", None) or getattr(value, "co_qualname", None)
            name = name or f"a `{type(value).__name__}`"
            raise Unstorable(f"no path leads to {name}")
        return self.snapshot.numbers[id(value)]

    def _can_name(self, value: object) -> bool:
        if id(value) not in self.snapshot.numbers and (path := self._by_name(value)):
            self._add(path, value)
        return id(value) in self.snapshot.numbers

    def _add(self, path: Path, value: object) -> None:
        self.routes.append((path, len(self.snapshot.facts)))
        self.snapshot.add(value)

    def _reach(self, value: object, source: Source, further: list[tuple[str, Any]]) -> None:
        if id(value) in self.snapshot.numbers or _needs_no_path(value) or reference_to(value):
            return
        found = self._by_source(source, further)
        if found and found[1] is value:
            self._add(found[0], value)

    def _by_source(
        self, source: Source, further: Sequence[tuple[str, Any]] = ()
    ) -> tuple[Path, object] | None:
        """The path that a source takes, if it can be one, and what lies at its end."""
        hops = [*further]
        while isinstance(source, Member):
            if type(source) not in _HOPS or type(source.key) not in _KEYS:
                return None
            hops, source = [*_HOPS[type(source)](source.key), *hops], source.owner
        start: int | str
        if source in (sources.ARGS, sources.KWARGS):
            start, found = paths.CALL, self._call
            hops.insert(0, ("item", int(source == sources.KWARGS)))
        elif isinstance(source, Known) and self._can_name(source.value):
            start, found = self.snapshot.numbers[id(source.value)], source.value
            if hops[:1] and hops[0][0] == "variable" and type(found) is dict:
                hops[0] = "entry", hops[0][1]
        else:
            return None
        return _walk(start, found, hops)

    def _by_name(self, value: Any) -> Path | None:
        name = names.name_of(value)
        if name is None and isinstance(value, FunctionType):
            name = value.__module__, value.__qualname__
        if name is None or name[0] not in sys.modules:
            return None
        keys = filter(None, name[1].split("."))
        hops = [("attribute" if key == "__dict__" else "variable", key) for key in keys]
        found = _walk((name[0],), sys.modules[name[0]], hops)
        return found[0] if found and found[1] is value else None

    def _by_search(self, value: object) -> Path | None:
        """The containers in the heap have no sources for what they hold, such as instances."""
        waiting = deque(filter(None, map(self._by_source, self._read)))
        for _ in range(_MOST_SEARCHED):
            if not waiting:
                break
            (start, steps), found = waiting.popleft()
            if found is value:
                return start, steps
            if type(found) is value:
                return start, [*steps, paths.take("class", found, None)[1]]
            waiting += (((start, [*steps, step]), part) for part, step in _parts(found))
        return None


_HOPS: dict[type, Any] = {
    sources.Item: lambda key: [("item", key)],
    sources.DictEntry: lambda key: [("entry", key)],
    sources.Global: lambda key: [("variable", key)],
    sources.InstanceAttribute: lambda key: [("variable", key)],
    sources.Attribute: lambda key: [("attribute", key)],
    sources.Field: lambda key: [("attribute", key)],
    sources.Cell: lambda key: [("attribute", "__closure__"), ("item", key)],
}


def _walk(start: Any, found: object, hops: Iterable[tuple[str, Any]]) -> tuple[Path, object] | None:
    steps = []
    for how, key in hops:
        try:
            found, step = paths.take(how, found, key)
        except (LookupError, AttributeError, TypeError, ValueError):
            return None
        steps.append(step)
    return (start, steps), found


def _needs_no_path(value: object) -> bool:
    if value is None or isinstance(value, bool | Marker):
        return True
    name = names.name_of(value)
    return name is not None and names.is_library(name[0]) and type(value) is not dict


def _parts(value: Any) -> Iterator[tuple[Any, Step]]:
    keys: Iterable[object] = ()
    if type(value) in (list, tuple, deque):
        how, keys = "item", range(len(value))
    elif isinstance(value, dict) and "__name__" not in value:
        how, keys = "entry", value
    elif not isinstance(value, type | ModuleType | FunctionType | CodeType):
        how, keys = "variable", getattr(value, "__dict__", ())
        if isinstance(value, str | bytes | int) and type(keys) is dict:  # Guards start at this.
            yield paths.take("attribute", value, "__dict__")
    for key in itertools.islice(keys, _FIRST_ITEMS):
        if type(key) in _KEYS:
            yield paths.take(how, value, key)
