"""Mutable Python objects as recorded code sees them. The real ones are never touched."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Protocol

from tostatic.program import undo
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.recipes import Call, ObjectRecipe, make_tuple
from tostatic.transpiler.calltime.guards.sources import Member, Source
from tostatic.transpiler.calltime.makers import make_dict
from tostatic.transpiler.calltime.markers import UNBOUND, UNLOADED
from tostatic.transpiler.calltime.numbers import exact_key
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.journal import Box, Lazy, now, observe, observe_change
from ..core.recorder import current
from .carried import CarriedType, Joiner, Parts
from .dispatch import identical, refuse_identity
from .heap import heap
from .protocol import DeepCopy, Reconstructor
from .proxy import Proxy


class Mutable(Proxy):
    """Where a container crosses a merge by value, or goes into a run-time list, the program holds
    a copy of its contents. It is then *frozen*, as a later change would reach only one of the two.
    Such a change turns the heap on, in which containers go by reference.
    """

    stores_unions = True
    is_pythons = False  # Recorded code holds a real list or dict in its place.

    def __init__(self, source: Source | None = None) -> None:
        self.source = source
        self.born = now() if source is None else 0
        self.changed_at = self._resized_at = 0
        self.origin = current().frames.site() if heap().is_on else None  # It decides its pool.
        self.frozen = False
        self.is_copy = False  # It has come out of such a copy, and may stand for any object.
        self._is_kept = False
        self.homes: dict[Hashable, Callable[[], None]] = {}  # Each stores it externally again.

    @property
    def resized_at(self) -> int:
        return self._resized_at

    @resized_at.setter
    def resized_at(self, moment: int) -> None:
        self._resized_at = moment

    @property
    def read_at(self) -> int:
        """When recorded code last read its contents."""
        raise NotImplementedError

    def freeze(self) -> None:
        if any(self.born < start < self.changed_at for start in current().journal.starts):
            self._refuse_change()
        undo.assign(self, frozen=True)

    def _refuse_change(self) -> NoReturn:
        heap().ask_for(self)
        problem = f"this {self.what} is changed after it has been put in a run-time list or shared"
        raise Unsupported(problem, "use an array, or finish it before it is stored")

    def note_change(self) -> None:
        if self.frozen:
            self._refuse_change()
        observe_change(self.born)
        undo.assign(self, changed_at=now())
        for store in list(self.homes.values()):
            store()

    def identical(self, other: Any) -> Any:
        is_alike = isinstance(other, Mutable) and (type(self), self.cls) == (type(other), other.cls)
        if is_alike and not (self.source or other.source) and (self.is_copy or other.is_copy):
            heap().ask_for(self)
            refuse_identity()
        return NotImplemented

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        """Where it would be frozen, it goes by reference if the heap is on."""
        is_copied = self.born > joiner.since and (self.frozen or not joiner.since)
        return heap().reference_type(self) if is_copied and heap().is_on else None

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if self.source and not into.by_value:
            return into.external(self.source)
        is_own = not (self.source or into.by_value or current().recall(DIFFERENTIATING))
        if is_own and into.keeps and heap().is_on:
            heap().move(self)
            return self.reconstruct(into)
        if self.is_copy and not (into.by_value or current().options.final):
            heap().ask_for(self)
            refuse_identity()
        if is_own and (into.keeps or into.is_final):
            self._note_handed_over(into)
        into.containers.append(self)
        if into.home and not self.source:
            undo.put(self.homes, *into.home)
        return replace(self.recipe(into), identity=self.born or None)

    def _note_handed_over(self, into: Reconstructor) -> None:
        """Only recipes that are filled together make one object between them."""
        rec, slot = current(), into.home[0] if into.home else None
        if self._is_kept or any(other != slot for other in self.homes):
            undo.append(rec.state(HandedTwice), self)
        if into.keeps and not into.home:  # By a host call, which a loop may make again.
            undo.assign(self, _is_kept=True)
            if rec.in_loop_since(self.born):
                undo.append(rec.state(HandedTwice), self)

    def recipe(self, into: Reconstructor) -> Call:
        """The call that makes a real object with these contents."""
        raise NotImplementedError


@primitive(prelude.is_same_container)
def _is_same_container(a: object, b: object) -> Any:
    is_known = all(isinstance(each, Mutable) and not each.is_copy for each in (a, b))
    return is_known and identical(a, b)


class Table(Mutable):
    """Values by constant keys: a namespace, and the base of dicts and of objects."""

    def __init__(self, external: External | None = None) -> None:
        super().__init__(external.source if external else None)
        self.external = external
        self.boxes: dict[Hashable, Box] = {}
        if external:
            undo.append(current().state(ExternalTables), self)

    @property
    def read_at(self) -> int:
        return max((box.read_at for box in self.boxes.values()), default=0)

    def _box(self, key: Hashable) -> Box:
        if key not in self.boxes:
            load = partial(self.external.load, key) if self.external else None
            undo.put(self.boxes, key, Box(UNLOADED if load else UNBOUND, self.born, load, key))
        return self.boxes[key]

    def _is_followed(self, key: Hashable) -> bool:
        """Whether a later key may have a value."""
        later = itertools.takewhile(
            lambda box: box is not self.boxes[key], reversed(self.boxes.values())
        )
        return any(box.held is not UNBOUND for box in later)

    def _without(self, key: Hashable) -> dict[Hashable, Box]:
        return {other: box for other, box in self.boxes.items() if box is not self.boxes[key]}

    def get(self, key: Hashable) -> Any:
        """The value; `UNBOUND`, or a union with it, if the key may be missing."""
        if self.external or key in self.boxes:
            return self._box(key).get()
        observe(self.born, lambda: key in self.boxes, False)
        return UNBOUND

    def peek(self, key: Hashable) -> Any:
        """As `Box.peek`."""
        return self._box(key).peek() if self.external else self.get(key)

    def set(self, key: Hashable, value: object) -> None:
        box = self._box(key)
        if box.held is UNBOUND and self._is_followed(key):  # A key that comes back goes last.
            undo.assign(self, boxes=self._without(key) | {key: box})
        current().journal.set(box, value)
        self.note_change()
        if self.external:
            self.external.store(key, box)

    def entries(self) -> dict[Any, Any]:
        observe(self.born, lambda: self.changed_at, self.changed_at)
        keys = (*(self.external.keys.get() if self.external else ()), *self.boxes)
        found = {key: self.get(key) for key in keys}
        return {key: value for key, value in found.items() if value is not UNBOUND}

    def empty_like(self) -> Table:
        raise NotImplementedError

    def parts(self, since: int) -> Parts | None:
        if self.born <= since:
            return None
        entries = Table.entries(self)  # A key that may be missing is carried as a union.

        def make(values: list[Any]) -> Table:
            table = self.empty_like()
            for key, value in zip(entries, values, strict=True):
                table.set(key, value)
            return table

        return Parts((type(self), self.cls, exact_key(tuple(entries))), [*entries.values()], make)

    def copy(self, deep: DeepCopy | None) -> Table:
        made = self.empty_like()
        if deep:
            deep.copies[id(self)] = made
        for key, value in self.entries().items():
            made.set(key, deep(value) if deep else value)
        return made

    def recipe(self, into: Reconstructor) -> Call:
        entries = self.entries() if self.source else Table.entries(self)
        pairs = [Call(make_tuple, (into.pack(k), into.pack(v, True))) for k, v in entries.items()]
        return Call(make_dict, tuple(pairs))


class HandedTwice(list[Mutable]):
    """Those that Python would have two copies of, if it is called before the program ends."""


class ExternalTables(list[Table]):
    """All those of one recording."""


class External(Protocol):
    """The real object behind a table."""

    source: Source
    keys: Lazy[tuple[Any, ...]]

    def source_of(self, key: Hashable) -> Member: ...

    def load(self, key: Hashable) -> object: ...

    def store(self, key: Hashable, box: Box) -> None: ...


class _MadeByPython(dict[int, tuple[object, Mutable]]):
    """The proxies of real lists and dicts, by their `id`, with the real ones to keep that valid."""


def frozen_proxy(real: object, make: Callable[[Any], Mutable]) -> Mutable:
    """Python itself makes the list of `*rest` and the dict of `**named`. It would miss a change."""
    proxies = current().state(_MadeByPython)
    if id(real) not in proxies:
        made = undo.put(proxies, id(real), (real, make(real)))[1]
        made.frozen = made.is_pythons = True
    return proxies[id(real)][1]
