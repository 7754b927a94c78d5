"""How a Python value crosses the edge of a region: as a form, and a flat list of operands.

The form of a variable after a merge is the join of its forms on each path.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.builder import Scope
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, Region, Spec, as_affine, define
from tostatic.program.ops import (
    GetElement,
    ListAppend,
    ListGet,
    ListLength,
    ListSet,
    NewList,
    SetElement,
)
from tostatic.program.types import BOOL, INT, Array, DType, ListOf, Scalar
from tostatic.program.values import FALSE, TRUE, as_operand
from . import arrays, containers, merging, mixed, numbers
from .context import current, give_up
from .state import UNSET
from .symbols import ScalarKind, SymArray, SymScalar, SymUnion, as_symbol, is_number, scalar


class Items(tuple[Any, ...]):
    """The contents of a list of constant length."""


class CarriedType:
    def specs(self) -> list[Spec]:
        return []

    def build(self, operands: Iterator[Operand]) -> Any:
        raise NotImplementedError

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        return []


@dataclass(frozen=True, eq=False)
class Constant(CarriedType):
    """One value on every path."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and _identical(self.value, other.value)

    def build(self, operands: Iterator[Operand]) -> Any:
        return self.value


NOTHING: CarriedType = Constant(UNSET)


def _identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, SymArray | SymScalar):
        return (a.operand, a.weak) == (b.operand, b.weak) and not (
            a.possible_types or b.possible_types
        )
    return (is_number(a) or isinstance(a, str | np.dtype)) and repr(a) == repr(b)


@dataclass(frozen=True)
class Number(CarriedType):
    dtype: DType
    weak: bool
    possible_types: frozenset[ScalarKind] = frozenset()

    def specs(self) -> list[Spec]:
        return [Spec(Scalar(self.dtype)), *[Spec(BOOL)] * bool(self.possible_types)]

    def build(self, operands: Iterator[Operand]) -> Any:
        operand = next(operands)
        if not self.possible_types:
            return scalar(operand, self.weak)
        return SymScalar(operand, self.weak, self.possible_types, next(operands))

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        rec, number = current(), as_symbol(value)
        if number.weak and number.dtype.kind == "i" and self.dtype.kind in "iu":
            text = f"a Python int does not fit the {self.dtype} that it is merged with"
            rec.speculate(numbers.in_range(number.operand, self.dtype), OverflowError, text)
        promoted = number.was_promoted if mixed.kind(number) == (self.dtype, self.weak) else TRUE
        return [rec.cast(number.operand, self.dtype), *[promoted] * bool(self.possible_types)]


@dataclass(frozen=True)
class ArrayType(CarriedType):
    type: Array
    shape: tuple[Affine | Hashable, ...]

    def specs(self) -> list[Spec]:
        return [Spec(self.type, self.shape)]

    def build(self, operands: Iterator[Operand]) -> Any:
        return SymArray(next(operands))

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        return [value.operand]


@dataclass(frozen=True)
class StructType(CarriedType):
    """A tuple or a slice; or a list, dict or object that was made in the region, by value."""

    key: Hashable
    children: tuple[CarriedType, ...]
    make: Callable[[list[Any]], Any] = field(compare=False)
    frozen: bool = False

    def specs(self) -> list[Spec]:
        return [spec for child in self.children for spec in child.specs()]

    def build(self, operands: Iterator[Operand]) -> Any:
        value = self.make([child.build(operands) for child in self.children])
        if isinstance(value, containers.Mutable):
            value.frozen = value.is_copy = self.frozen
        return value

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        parts = merger.parts(value)
        assert parts is not None
        if isinstance(value, containers.Mutable) and not merger.since:
            value.freeze()
        return [o for c, part in zip(self.children, parts[1]) for o in merger.flatten(c, part)]


@dataclass(frozen=True)
class UnionType(CarriedType):
    alternatives: tuple[CarriedType, ...]

    def specs(self) -> list[Spec]:
        return [Spec(INT), *(spec for form in self.alternatives for spec in form.specs())]

    def build(self, operands: Iterator[Operand]) -> Any:
        tag = as_affine(next(operands))
        return SymUnion(tag, {k: form.build(operands) for k, form in enumerate(self.alternatives)})

    def holding(self, form: CarriedType, merger: merging.TypeJoiner) -> set[int]:
        """The alternatives that values of that form may go into."""
        given = form.alternatives if isinstance(form, UnionType) else [form]
        return {
            k for k, own in enumerate(self.alternatives) if any(merger.unify(own, f) for f in given)
        }

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        rec = current()
        choice = value if isinstance(value, SymUnion) else SymUnion(Affine(0), {0: value})
        parts = [merger.flatten(form, UNSET) for form in self.alternatives]
        renumbered: dict[int, int] = {}
        for old, alternative in choice.alternatives.items():
            form = merger.describe(alternative)
            new = next(k for k, own in enumerate(self.alternatives) if merger.unify(own, form))
            with rec.inside(Scope(Region())) as region:  # Any other alternative is a placeholder.
                region.results = tuple(merger.flatten(self.alternatives[new], alternative))
            if region.nodes or new in renumbered.values():
                test = integers.equal(rec, choice.tag, old)
                parts[new] = list(rec.branch(test, region, Region(results=tuple(parts[new]))))
            else:
                parts[new] = list(region.results)
            renumbered[old] = new
        tag: Operand = choice.tag
        for old, new in renumbered.items():
            if old != new:
                tag = rec.select(integers.equal(rec, choice.tag, old), Affine(new), tag)
        return [tag, *(operand for part in parts for operand in part)]


@dataclass(frozen=True)
class ListType(CarriedType):
    """The contents of a run-time list; `packed` in arrays if it is itself an item of one."""

    item: CarriedType
    packed: bool = False

    def column_specs(self) -> list[Spec]:
        return self.item.specs() or [Spec(BOOL)]  # Something has to keep the length.

    def specs(self) -> list[Spec]:
        kinds = [spec.type for spec in self.column_specs()]
        items = [kind for kind in kinds if isinstance(kind, Scalar | Array)]
        if self.packed and all(isinstance(item, Scalar) for item in items):
            return [Spec(Array(item.dtype, (0,)), (None,)) for item in items]
        if self.packed or len(items) < len(kinds):
            give_up("run-time lists are nested too deeply", "use an array for the inner ones")
        return [Spec(ListOf(item)) for item in items]

    def build(self, operands: Iterator[Operand]) -> Columns:
        return Columns(self, tuple(next(operands) for _ in self.column_specs()))

    def flatten(self, value: Any, merger: merging.TypeJoiner) -> list[Operand]:
        rec, kinds = current(), [spec.type for spec in self.specs()]
        if isinstance(value, Columns) and [column.type for column in value.columns] == kinds:
            return list(value.columns)
        length = value.length() if isinstance(value, Columns) else Affine(len(value))
        made = [
            rec.one(NewList(kind))
            if isinstance(kind, ListOf)
            else arrays.empty(kind.dtype, [length])  # type: ignore[union-attr]
            for kind in kinds
        ]
        target = Columns(self, tuple(made))
        store = target.set if self.packed else lambda _, item: target.append(item)
        if isinstance(value, Columns):
            rec.repeat(length, lambda k: store(k, value.get(k)))
        else:
            for k, item in enumerate(value):
                store(Affine(k), item)
        return made


@dataclass(frozen=True, eq=False)
class Columns:
    """A list of run-time length: one list of the program for each operand of an item."""

    form: ListType
    columns: tuple[Operand, ...]

    def length(self) -> Affine:
        rec, first = current(), self.columns[0]
        if self.form.packed:
            return first.shape[0]
        length = as_affine(rec.one(ListLength(), first))
        bounds.learn_nonnegative(length)
        bounds.learn_nonnegative(Affine(AXIS_RANGE[1]) - length)
        return length

    def get(self, at: Affine) -> Any:
        operands = []
        for column, spec in zip(self.columns, self.form.item.specs()):
            fixed = {axis: size for axis, size in enumerate(spec.shape) if isinstance(size, Affine)}
            op = GetElement() if self.form.packed else ListGet(tuple(fixed))
            operands.append(current().one(op, column, at, *fixed.values()))
        return self.form.item.build(iter(operands))

    def _operands(self, item: Any) -> Iterator[tuple[Operand, Operand]]:
        return zip(
            self.columns,
            merging.TypeJoiner(0).flatten(self.form.item, item) or [FALSE],
            strict=True,
        )

    def set(self, at: Affine, item: Any) -> None:
        for column, operand in self._operands(item):
            if self.form.packed:
                current().emit(SetElement(), column, operand, at)
            else:
                current().emit(ListSet(), column, at, operand)

    def resizable(self) -> tuple[Operand, ...]:
        if self.form.packed:
            give_up("a list inside a run-time list is resized", "use an array for the inner one")
        return self.columns

    def append(self, item: Any) -> None:
        self.resizable()
        for column, operand in self._operands(item):
            current().emit(ListAppend(), column, operand)

    def sample(self) -> Any:
        values = define(self.form.item.specs(), current().entry)
        return self.form.item.build(map(as_operand, values))
