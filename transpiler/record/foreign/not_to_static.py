"""Calls of functions that the user has marked `not_to_static`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.host_ops import PythonCall, leaves
from tostatic.program.ops import HostCall
from tostatic.program.program import Program
from tostatic.program.recipes import Call, make_tuple
from tostatic.program.types import Array, Packing, Scalar
from tostatic.transpiler.calltime.copy_watcher import CopyWatcher
from tostatic.transpiler.calltime.guards.predicates import Is
from tostatic.transpiler.calltime.guards.sources import REREAD, Attribute, Known, Source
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


class _Watchers(list[tuple[CopyWatcher, list[tuple[Mutable, int]]]]):
    """Those of one recording, each with the containers that it is handed, and when."""


def watch_copies(handed: Iterable[Mutable], *subject: object) -> CopyWatcher:
    """In a loop, what comes before the call comes after it too, in the next iteration."""
    rec, watcher = current(), CopyWatcher(*subject)
    regions = zip(reversed(rec.scopes), reversed(rec.journal.starts))
    loops = [start for scope, start in regions if scope.loop]
    moments = [(c, min([now(), *(at for at in loops if at > c.born)])) for c in handed]
    rec.state(_Watchers).append((watcher, moments))
    return watcher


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
    watcher = watch_copies(handed, f"`{name}` is marked not_to_static and has")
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
    for watcher, handed in current().state(_Watchers):
        for k, (container, moment) in enumerate(handed):
            if container.changed_at > moment:
                watcher.changed.append(k)
            if max(container.changed_at, container.read_at) > moment:
                watcher.used.append(k)
        handed.clear()
    for node in program.body.walk():
        if isinstance(node.op, HostCall) and isinstance(node.op.call.function, CopyWatcher):
            node.operands += tuple(inputs)
            arrays = [
                k
                for k, o in enumerate(node.operands)
                if isinstance(o.type, Array) and o.type.writable
            ]
            node.op = replace(node.op, writes=tuple(arrays))
