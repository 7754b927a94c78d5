"""Flattens arguments and results, as JAX's pytrees do: tuples, lists, dicts and dataclasses."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tostatic.program.ir import Operand, as_affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.values import dtype_of, is_array
from tostatic.transpiler.record import current
from tostatic.transpiler.record.core.decisions import Decision
from tostatic.transpiler.record.core.errors import Unsupported
from tostatic.transpiler.record.numpy import arrays
from tostatic.transpiler.record.values.array import (
    SymArray,
    numeric,
    only_element,
    without_subclass,
)
from tostatic.transpiler.record.values.dicts import SymDict
from tostatic.transpiler.record.values.dispatch import call, get_attribute
from tostatic.transpiler.record.values.instance import Instance
from tostatic.transpiler.record.values.lists import SymList
from tostatic.transpiler.record.values.numbers import is_number, is_weak
from tostatic.transpiler.record.values.opaque import SymOpaque
from tostatic.transpiler.record.values.scalars import SymScalar, as_symbol, scalar
from tostatic.transpiler.record.values.union import SymUnion
from tostatic.transpiler.record.view_casts.base import ViewCast
from tostatic.transpiler.record.view_casts.records import SymRecords
from .nesting import Nesting


def children(value: object) -> tuple[type, dict[Any, Any]] | None:
    if isinstance(value, tuple):
        return type(value), dict(enumerate(value))
    if isinstance(value, SymList) and value.is_dynamic:
        value.prefer_items()
    elif isinstance(value, SymList):
        return list, dict(enumerate(value.items()))
    if isinstance(value, SymDict):
        return dict, value.entries()
    if isinstance(value, Instance) and dataclasses.is_dataclass(value.cls):
        names = [field.name for field in dataclasses.fields(value.cls)]
        return value.cls, {name: value.getattr(name) for name in names}
    return None


def container(cls: type, items: dict[Any, Any]) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items.values())
    if cls is list:
        return SymList(items.values())
    table = SymDict() if cls is dict else Instance(cls)
    for key, item in items.items():
        table.set(key, item)
    return table


def _has_common_type(value: object) -> bool:
    """Whether it is a union of numbers. Eigenvalues that are real must not come out complex."""
    if not arrays.is_number_union(value):
        return False
    kinds = {dtype.kind for dtype in arrays.possible_dtypes(value)}
    return "c" not in kinds or not current().decisions.open_offers(Decision.REAL)


@dataclass(frozen=True)
class Tree:
    """The structure of a value. It holds nothing of the recording that it was found in.

    A leaf that has a derivative has a `dtype`. A list of run-time length is one leaf, an array.
    """

    cls: type | None = None
    branches: dict[Any, Tree] = dataclasses.field(default_factory=dict)
    dtype: Any = None
    weak: bool = False
    label: str | None = None  # A string is kept as it is.

    @staticmethod
    def flatten(value: object) -> tuple[Tree, list[Operand]]:
        """The structure of a value, and its inexact operands."""
        leaves: list[Operand] = []
        return Tree._of(value, leaves), leaves

    @staticmethod
    def _of(value: Any, leaves: list[Operand]) -> Tree:
        if (found := children(value)) is not None:
            return Tree(found[0], {key: Tree._of(item, leaves) for key, item in found[1].items()})
        if _has_common_type(value):  # Its derivative has that type.
            value = call(np.result_type(*arrays.possible_dtypes(value)).type, value)
        if isinstance(value, SymUnion):
            problem = "the type of a differentiated value depends on the data"
            raise Unsupported(problem, "give it one type")
        if isinstance(value, SymRecords) and value.names:
            raise Unsupported("a structured array is differentiated", "pass its fields")
        value = without_subclass(value)
        listed = isinstance(value, SymList)
        weak = is_weak(value.representatives()[0] if listed else value)
        if listed or is_number(value):
            value = arrays.as_array(value) if listed else as_symbol(value)
        if isinstance(value, SymUnion) or (isinstance(value, SymOpaque) and value.problem):
            problem = "a differentiated value is not made of plain arrays"
            raise Unsupported(problem, "pass `np.asarray` of it")
        if not isinstance(value, SymArray | SymScalar) or value.dtype.kind not in "fc":
            return Tree(label=value if isinstance(value, str) else None)
        leaves.append(value.operand)
        return Tree(list if listed else None, dtype=value.dtype, weak=weak)

    def count(self) -> int:
        return (self.dtype is not None) + sum(tree.count() for tree in self.branches.values())

    def build(self, leaves: Iterator[Any], others: object = None) -> Any:
        """Unflatten new leaves. Where there is no derivative, the value has what `others` has."""
        if self.dtype is not None:
            leaf = self._leaf(next(leaves))
            return others.with_plain(leaf) if isinstance(others, ViewCast) else leaf
        if self.cls is None:
            return others if self.label is None else self.label
        given = (children(others) or (None, {}))[1]
        items = {key: tree.build(leaves, given.get(key)) for key, tree in self.branches.items()}
        return container(self.cls, items)

    def _leaf(self, leaf: object) -> Any:
        if not isinstance(leaf, Operand):
            return leaf
        if self.cls is not list:
            return numeric(leaf) if is_array(leaf) else scalar(leaf, self.weak)
        if self.weak:
            return call(get_attribute(SymArray(leaf), "tolist"))
        return call(list, SymArray(leaf))

    def match(self, value: object, what: str) -> Iterator[Operand | None]:
        """Flatten a user's derivative, and cast it to the leaves' dtypes. None means zeros."""
        if self.dtype is not None:
            yield None if value is None else self._given(value, what)
        elif self.cls is not None:
            found = (None, dict.fromkeys(self.branches)) if value is None else children(value)
            if found is None or found[1].keys() != self.branches.keys():
                current().raises(TypeError, f"{what} has the wrong structure")
            for key, tree in self.branches.items():
                yield from tree.match(found[1][key], what)

    def _given(self, value: object, what: str) -> Operand:
        if isinstance(value, tuple | SymDict | Instance):
            current().raises(TypeError, f"{what} has the wrong structure")
        value = without_subclass(value)
        operand = as_symbol(value).operand if is_number(value) else arrays.as_array(value).operand
        if not np.can_cast(dtype_of(operand), self.dtype, "same_kind"):
            current().raises(TypeError, f"{what} is {dtype_of(operand)}, not {self.dtype}")
        operand = operand if operand.shape or not is_array(operand) else only_element(operand)
        return arrays.cast(operand, self.dtype)


SYMBOLIC = Nesting(children, container)


def map_numbers(value: object, function: Callable[[Operand], Operand]) -> Any:
    """Map the operands in a value. A part in which none changes stays the object that it is."""
    if isinstance(value, SymArray | SymScalar):
        operand = function(value.operand)
        if isinstance(value, SymScalar) and value.others:
            flags = map(function, value.others.values())
            return SymScalar(operand, value.weak, zip(value.others, flags))
        if operand == value.operand:
            return value
        return SymArray(operand) if is_array(operand) else scalar(operand, value.weak)
    if isinstance(value, SymUnion) and arrays.is_number_union(value):
        mapped = {k: map_numbers(one, function) for k, one in value.alternatives.items()}
        return SymUnion(as_affine(function(value.tag)), mapped)
    if isinstance(value, ViewCast):
        plain = map_numbers(value.plain, function)
        return value if plain is value.plain else value.with_plain(plain)
    if (found := children(value)) is None:
        return value
    items = {key: map_numbers(item, function) for key, item in found[1].items()}
    same = all(items[key] is item for key, item in found[1].items())
    return value if same else container(found[0], items)
