"""Calls of functions that the user has marked `not_to_static`."""

from __future__ import annotations

import functools
import gc
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from types import CellType
from typing import Any

import numpy as np

from tostatic.program.errors import LostTrack
from tostatic.program.ops import HostCall
from tostatic.program.ops.host import PythonCall, leaves
from tostatic.program.program import Program
from tostatic.program.recipes import Call, make_tuple
from tostatic.program.types import Array, Packing, Scalar
from tostatic.transpiler.calltime.guards.predicates import Is
from tostatic.transpiler.calltime.guards.sources import REREAD, Attribute, Known, Source, read_field
from tostatic.transpiler.calltime.wrappers import NotToStatic
from ..core.journal import now
from ..core.recorder import current
from ..numpy import arrays
from ..values.array import SymArray
from ..values.dispatch import distribute
from ..values.mutable import ExternalTables, Mutable
from ..values.opaque import Poison, SymOpaque
from ..values.protocol import Reconstructor, wraps
from . import host_calls


def _contents(value: object) -> Iterator[Any]:
    """Everything in nested containers, to tell by identity whether a call has changed them."""
    yield value
    if type(value) is CellType:
        yield read_field(value, "cell_contents")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _contents(item)


class CopyWatcher:
    """Calls a function of Python's, and raises if it does what the program cannot follow.

    The program has read the external state at entry, and hands over copies of its own containers.
    """

    __name__ = "not_to_static"  # For the text of a program.

    def __init__(self, subject: str, handed: Iterable[Mutable]) -> None:
        """In a loop, what comes before the call comes after it too, in the next iteration."""
        rec, self.subject = current(), subject  # The start of an error's text.
        regions = zip(reversed(rec.scopes), reversed(rec.journal.starts))
        loops = [start for scope, start in regions if scope.loop]
        self.handed = [(c, min([now(), *(at for at in loops if at > c.born)])) for c in handed]
        rec.state(_Watchers).append(self)
        self.caught: tuple[type[BaseException], ...] = ()  # What a handler of the program takes.
        self.used: list[int] = []  # The positions of those that the program uses after the call,
        self.changed: list[int] = []  # and of those that it changes.

    def complete(self) -> None:
        for k, (container, moment) in enumerate(self.handed):
            if container.changed_at > moment:
                self.changed.append(k)
            if max(container.changed_at, container.read_at) > moment:
                self.used.append(k)
        self.handed = []

    def __call__(
        self, reread: Any, copies: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        kept = reread.__dict__.setdefault("kept", {})  # There is one `reread` for each run.
        state = functools.partial(_state, reread, copies, kept) if copies or kept else reread
        before, counts = state(), self._references(copies) if self.used else {}
        try:
            result = function(*args, **kwargs)
        except self.caught:  # The program will go on, in a handler.
            self._require_same(before, state())
            raise
        self._require_same(before, state())
        if self.used:
            kept.update({(self, k): copies[k] for k in self._taken(copies, counts, result)})
        return result

    def _references(self, copies: Any, result: object = None) -> dict[int, int]:
        """To each copy whose original is still in use, but for those from the result."""
        returned = list(map(id, _contents(result)))
        return {k: sys.getrefcount(copies[k]) - returned.count(id(copies[k])) for k in self.used}

    def _taken(self, copies: Any, counts: dict[int, int], result: object) -> list[int]:
        """The positions of the copies that the call has kept."""
        if any(self._references(copies, result)[k] > counts[k] for k in self.changed):
            gc.collect()  # Garbage keeps nothing.
        taken = [k for k, count in self._references(copies, result).items() if count > counts[k]]
        if any(k in self.changed for k in taken):
            raise LostTrack(
                f"{self.subject} kept a container that the compiled function goes on to "
                "change; keep a copy instead"
            )
        return taken

    def _require_same(self, before: Sequence[Any], after: Sequence[Any]) -> None:
        if len(before) != len(after) or any(map(operator.is_not, before, after)):
            raise LostTrack(
                f"{self.subject} rebound a value, or changed a container, that the compiled "
                "function uses; return the new value instead"
            )


def _state(reread: Any, copies: Any, kept: dict[Any, Any]) -> list[Any]:
    held = (_contents(getattr(each, "__dict__", each)) for each in (*copies, *kept.values()))
    return [*reread(), *itertools.chain(*held)]


class _Watchers(list[CopyWatcher]):
    """Those of one recording."""


class SymCallback(SymOpaque):
    binds_as_method = True

    def __init__(self, real: NotToStatic, source: Source, label: str) -> None:
        super().__init__(real, source)
        self.cls = None  # Its `__get__` does what a function's does.
        current().guards.require(Attribute(source, "example"), Is(Known(real.example)))

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = current().call_marked(self, args, kwargs)
        return distribute(_call_back, self, *args, **kwargs) if result is NotImplemented else result


wraps(NotToStatic)(SymCallback)


def _call_back(marked: SymOpaque, /, *args: object, **kwargs: object) -> Any:
    rec, into, example = current(), Reconstructor(), marked.real.example
    call = into.call(print, (marked, *args), kwargs)
    handed = list(into.containers)
    copies = Call(make_tuple, tuple(map(into.pack, handed)))
    name = getattr(marked.real, "__name__", "a function")
    watcher = CopyWatcher(f"`{name}` is marked not_to_static and has", handed)
    reread = into.external(REREAD)
    call = replace(call, function=watcher, args=(reread, copies, *call.args))
    examples = [] if example is ... else list(leaves(example))
    types = tuple(_result_type(leaf) for leaf in examples)
    shapes = tuple((None,) * np.ndim(leaf) for leaf in examples)
    stored = [box.held for table in rec.state(ExternalTables) for box in table.boxes.values()]
    reachable = [value.operand for value in stored if isinstance(value, SymArray)]
    results = rec.emit(PythonCall(call, types, shapes, views=True), *into.operands, *reachable)
    rec.writes.note(None)
    if example is ...:
        hint = "say what it gives, as in `not_to_static(fn, returns=float)`"
        return Poison("the result of a `not_to_static` function is used", hint)
    return host_calls.rebuilt(example, map(host_calls.as_symbolic, results, examples))


def _result_type(example: object) -> Scalar | Array:
    dtype = arrays.supported(np.asarray(example).dtype)
    if isinstance(example, np.ndarray):
        return Array(dtype, tuple(range(example.ndim)), Packing.STRIDED, certain=False)
    return Scalar(dtype)


def complete_calls(program: Program) -> None:
    """A marked function may touch any external array, also one that is first met after its call."""
    inputs = [value for value in program.inputs if isinstance(value.type, Array)]
    for watcher in current().state(_Watchers):
        watcher.complete()
    for node in program.body.walk():
        if isinstance(node.op, HostCall) and isinstance(node.op.call.function, CopyWatcher):
            node.operands += tuple(inputs)
            arrays = [
                k
                for k, o in enumerate(node.operands)
                if isinstance(o.type, Array) and o.type.writable
            ]
            node.op = replace(node.op, writes=tuple(arrays))
