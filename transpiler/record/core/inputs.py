"""The inputs of the program being recorded, each with the source that a call takes it from."""

from __future__ import annotations

import itertools
import sys
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.builder import Builder
from tostatic.program.ir import Operand, Value
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Opaque, Type, is_cupy, may_overlap
from tostatic.transpiler.calltime.guards.guard_set import GuardSet
from tostatic.transpiler.calltime.guards.predicates import Is
from tostatic.transpiler.calltime.guards.sources import Source


class ArrayInput(NamedTuple):
    source: Source
    real: Any  # The NumPy or CuPy array of this call.


class Inputs:
    def __init__(self, builder: Builder, guards: GuardSet) -> None:
        self._builder, self._guards = builder, guards
        self._objects: dict[Source, Value] = {}
        self.arrays: dict[Operand, ArrayInput] = {}
        self.identities_matter = False  # The program relies on external objects being distinct.
        self.names_cupy = False  # The code calls a function of CuPy's.

    def add(self, source: Source, type: Type, ndim: int = 0, label: str = "") -> Value:
        undo.append(self._guards.inputs, source)
        return self._builder.add_input(type, ndim, label if label.isidentifier() else "")

    def object_at(self, source: Source) -> Value:
        """The external object itself, for Python to use at run time."""
        if source not in self._objects:
            undo.put(self._objects, source, self.add(source, Opaque()))
        return self._objects[source]

    def source_of(self, value: Value) -> Source:
        return self._guards.inputs[self._builder.entry.params.index(value)]

    def are_one_array(self, a: Value, b: Value) -> bool:
        (first, one), (second, other) = self.arrays[a], self.arrays[b]
        self._guards.compares_arrays = True
        self._guards.require(first, Is(second, one is other))
        return one is other

    def overlapping(self) -> frozenset[tuple[int, int]]:
        """The positions of the pairs of arrays that may share memory in this call."""
        params = enumerate(self._builder.entry.params)
        arrays = [(k, self.arrays[value].real) for k, value in params if value in self.arrays]
        pairs = itertools.combinations(arrays, 2)
        return frozenset((i, j) for (i, a), (j, b) in pairs if may_overlap(a, b))

    @property
    def on_device(self) -> bool:
        return self.names_cupy or any(is_cupy(real) for _, real in self.arrays.values())

    def array_module(self, *arrays: Operand) -> ModuleType:
        """NumPy or CuPy: the module of these arrays, as the user's code would find them."""
        found = (
            is_cupy(self.arrays[a].real) if a in self.arrays else self.on_device for a in arrays
        )
        return sys.modules["cupy"] if any(found) else np
