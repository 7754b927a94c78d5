"""The contents of a list: `Items` while its length is a constant, and `Columns` once it is not.

Columns are a struct of arrays: each operand of an item goes into a list of the program.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from tostatic.program import bounds, integers
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, Spec, Value, as_affine, define
from tostatic.program.ops import Empty
from tostatic.program.ops.indexing import GetElement, SetElement
from tostatic.program.ops.lists import ListAppend, ListGet, ListLength, ListSet, NewList
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Rows, make_list
from tostatic.program.types import BOOL, INT, Array, ListOf, Opaque, Scalar, Type
from tostatic.program.values import FALSE, as_operand
from tostatic.transpiler.calltime.makers import make_rows
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..core.writes import next_serial
from .carried import CarriedType, Joiner, Parts
from .constant_set import ConstantSet
from .constants import Constant
from .heap import escaping_together, heap
from .join import NOTHING, ConstantType, StructType, TypeJoiner
from .mutable import Mutable
from .numbers import is_number
from .protocol import Reconstructor, SymbolicValue, adapts
from .scalars import NumberType
from .union import UnionType

_LENGTH = Fact[tuple[Affine, int]]()  # Of a column, with the serial at which it was read.


class Items(tuple[Any, ...]):
    """The items as recorded code holds them."""


@adapts(Items)
class _ItemsAdaptor(Constant):
    def parts(self, since: int) -> Parts:
        return Parts(Items, self.value, Items)

    def carried_type(self, joiner: Joiner) -> CarriedType:
        return _ItemsType(Items, tuple(map(joiner.describe, self.value)), Items)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(make_list, self.value, {})


class _ItemsType(StructType):
    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        return super().unify(other, joiner) or _common_list(self, other)


@dataclass(frozen=True)
class ListType(CarriedType):
    """The contents of a run-time list; `packed` in arrays if it is itself an item of one."""

    item: CarriedType
    packed: bool = False

    def column_specs(self) -> list[Spec]:
        return self.item.specs() or [Spec(BOOL)]  # Something has to keep the length.

    def specs(self) -> list[Spec]:
        types = [spec.type for spec in self.column_specs()]
        items = [each for each in types if isinstance(each, Scalar | Array)]
        if self.packed and all(isinstance(item, Scalar) for item in items):
            return [Spec(Array(item.dtype, (0,)), (None,)) for item in items]
        if self.packed or len(items) < len(types):
            heap().ask_for(None)
            raise Unsupported(
                "run-time lists are nested too deeply", "use an array for the inner ones"
            )
        return [Spec(ListOf(item)) for item in items]

    def build(self, operands: Iterator[Operand]) -> Columns:
        return Columns(self, tuple(next(operands) for _ in self.column_specs()))

    def flatten(self, value: Any, joiner: Joiner) -> list[Operand]:
        rec, types = current(), [spec.type for spec in self.specs()]
        fits = isinstance(value, Columns) and [column.type for column in value.columns] == types
        if fits and _same_tags(self.item, value.type.item, joiner):
            return list(value.columns)
        length = value.count() if isinstance(value, Columns) else Affine(len(value))
        made = [
            rec.one(NewList(each)) if isinstance(each, ListOf) else _vector(each, length)
            for each in types
        ]
        target = Columns(self, tuple(made))
        store = target.set if self.packed else lambda _, item: target.append(item)
        if isinstance(value, Columns):
            rec.repeat(length, lambda k: store(k, value.get(k)))
        else:
            with escaping_together(value):
                for k, item in enumerate(value):
                    store(Affine(k), item)
        return made

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        return _common_list(self, other)

    def map(self, change: Callable[[CarriedType], CarriedType]) -> CarriedType:
        return replace(self, item=change(self.item))


@dataclass(frozen=True, eq=False)
class Columns(SymbolicValue):
    """A list of run-time length: one list of the program for each operand of an item."""

    type: ListType
    columns: tuple[Operand, ...]

    def count(self) -> Affine:
        rec, first = current(), self.columns[0]
        if self.type.packed:
            return first.shape[0]
        length, when = _LENGTH.recall_here(first) or (None, 0)
        if length is None or not (isinstance(first, Value) and rec.writes.unchanged(first, when)):
            length = bounds.learn_between(as_affine(rec.one(ListLength(), first)), *AXIS_RANGE)
            _LENGTH.note(first, (length, next_serial()))
        return length

    def get(self, at: Affine) -> Any:
        operands = []
        for column, spec in zip(self.columns, self.type.item.specs()):
            fixed = {axis: size for axis, size in enumerate(spec.shape) if isinstance(size, Affine)}
            op = GetElement() if self.type.packed else ListGet(tuple(fixed))
            operands.append(current().one(op, column, at, *fixed.values()))
        return self.type.item.build(iter(operands))

    def _operands(self, item: object) -> Iterator[tuple[Operand, Operand]]:
        return zip(
            self.columns,
            TypeJoiner(0).flatten(self.type.item, item) or [FALSE],
            strict=True,
        )

    def set(self, at: Affine, item: object) -> None:
        for column, operand in self._operands(item):
            if self.type.packed:
                current().emit(SetElement(), column, operand, at)
            else:
                current().emit(ListSet(), column, at, operand)

    def resizable(self) -> tuple[Operand, ...]:
        if self.type.packed:
            heap().ask_for(None)
            raise Unsupported(
                "a list inside a run-time list is resized", "use an array for the inner one"
            )
        return self.columns

    def append(self, item: object) -> None:
        self.resizable()
        for column, operand in self._operands(item):
            current().emit(ListAppend(), column, operand)

    def shift(self, start: Affine, count: Affine, by: Affine, rises: bool) -> None:
        shift_columns(self.resizable(), start, count, by, rises)

    def copy_from(
        self, source: Columns, start: Affine, step: Affine, count: Affine, to: Affine | None
    ) -> None:
        """Store items of the same type from `to` on, or append them, as `list_moves` recognises."""
        rec = current()

        def copy(target: Operand, column: Operand, k: Affine) -> None:
            item = rec.one(ListGet(), column, start + integers.multiply(rec, step, k))
            if to is None:
                rec.emit(ListAppend(), target, item)
            else:
                rec.emit(ListSet(), target, to + k, item)

        for pair in zip(self.columns, source.columns, strict=True):
            rec.repeat(count, partial(copy, *pair))

    def sample(self) -> Any:
        values = define(self.type.item.specs(), current().entry)
        return self.type.item.build(map(as_operand, values))

    def carried_type(self, joiner: Joiner) -> CarriedType:
        return self.type.detached()

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        values = [as_operand(v) for v in define(self.type.item.specs(), current().entry)]
        inner = _RowReconstructor(values, into)
        row = inner.pack(self.type.item.build(iter(values)))
        if not inner.shared:
            return Rows(tuple(map(into.index, self.columns)), row)
        columns, shared = ([*map(into.slot, each)] for each in (self.columns, inner.shared))
        return Call(make_rows, (Literal(row), Call(make_list, tuple(shared)), *columns))


def shift_columns(
    columns: Sequence[Operand], start: Affine, count: Affine, by: Affine, rises: bool
) -> None:
    """Copy so many items up or down within each list, by loops that `list_moves` recognises."""
    rec = current()
    by = as_affine(rec.scalar("maximum", INT.dtype, by, Affine(0)))  # It shows the pass the sign.

    def copy(column: Operand, k: Affine) -> None:
        at = start + count - 1 - k if rises else start + k
        rec.emit(ListSet(), column, at + by if rises else at - by, rec.one(ListGet(), column, at))

    for column in columns if count.known != 0 else ():
        rec.repeat(count, partial(copy, column))


def _same_tags(a: CarriedType, b: CarriedType, joiner: Joiner) -> bool:
    """Whether the unions in two types number their common alternatives alike."""
    if isinstance(a, UnionType) and isinstance(b, UnionType):
        pairs = zip(a.alternatives, b.alternatives)
        return all(joiner.unify(*pair) and _same_tags(*pair, joiner) for pair in pairs)
    if isinstance(a, StructType) and isinstance(b, StructType):
        return all(_same_tags(*pair, joiner) for pair in zip(a.children, b.children))
    return (
        _same_tags(a.item, b.item, joiner)
        if isinstance(a, ListType) and isinstance(b, ListType)
        else True
    )


def _vector(of_type: Type, length: Affine) -> Operand:
    assert isinstance(of_type, Array)
    return current().one(Empty(of_type), length)


class _RowReconstructor(Reconstructor):
    """Packs one item of a run-time list, whose operands have their slots already."""

    may_emit = False

    def __init__(self, row: list[Operand], outer: Reconstructor) -> None:
        super().__init__(outer.by_value)
        self._row = row
        self.shared: list[Operand] = []  # External objects, whose slots follow those of the row.

    def pack(self, value: object, may_be_unbound: bool = False) -> ObjectRecipe:
        return super().pack(value, True)  # No check may be emitted on the placeholders.

    def index(self, operand: Operand) -> int:
        if operand in self._row:
            return self._row.index(operand)
        if current().options.final or not isinstance(operand.type, Opaque):
            raise Unsupported("a run-time list of external objects is handed to Python")
        self.shared.append(operand)
        return (len(self._row) or 1) + len(self.shared) - 1


def _as_item(carried: CarriedType) -> CarriedType:
    """The type for a list's items. No item is a constant.

    Containers go in by value, or by reference if the heap is on.
    """
    if isinstance(carried, ConstantType) and isinstance(carried.value, ConstantSet):
        current().decisions.ask(Decision.HASH_TABLE, carried.value.site)  # Each may be a new one.
    elif isinstance(carried, ConstantType) and isinstance(carried.value, Mutable):
        if heap().is_on:
            heap().move_beforehand(carried.value)
        elif carried.value.born:
            carried = TypeJoiner(0).describe(carried.value)
    elif heap().is_on and isinstance(carried, StructType) and carried.container is not None:
        return heap().reference_type(carried.container)
    carried = carried.widened().map(_as_item)
    if isinstance(carried, UnionType):  # Containers that were distinct objects may now be alike.
        carried = reduce(TypeJoiner(0).join, carried.alternatives).map(_as_item)
    if isinstance(carried, StructType):
        return replace(carried, frozen=True)
    return replace(carried, packed=True) if isinstance(carried, ListType) else carried


def _item_types(contents: CarriedType) -> Sequence[CarriedType] | None:
    if isinstance(contents, ListType):
        return [contents.item]
    return contents.children if isinstance(contents, _ItemsType) else None


def _common_item(items: Sequence[CarriedType]) -> CarriedType:
    return _as_item(reduce(TypeJoiner(0).join, map(_as_item, items), NOTHING)).detached()


def _common_list(a: CarriedType, b: CarriedType) -> ListType | None:
    first, second = _item_types(a), _item_types(b)
    return None if first is None or second is None else ListType(_common_item([*first, *second]))


def _is_flat(item: CarriedType) -> bool:
    """Whether it holds only numbers and strings, so that `_as_item` never changes it again."""
    if isinstance(item, ConstantType):
        return item.value is None or type(item.value) is str
    if isinstance(item, StructType):
        return item.key is tuple and all(map(_is_flat, item.children))
    if isinstance(item, UnionType):
        return all(map(_is_flat, item.alternatives))
    return isinstance(item, NumberType)


def as_columns(contents: Items | Columns, *further: object) -> Columns:
    """The contents of a list as a run-time list that can take the `further` items too."""
    joiner = TypeJoiner(0)
    if isinstance(contents, Columns) and all(map(is_number, further)):
        own = contents.type.item
        if _is_flat(own) and all(joiner.join(own, joiner.describe(x)) == own for x in further):
            return contents
    items = [*(_item_types(joiner.describe(contents)) or ()), *map(joiner.describe, further)]
    wanted = ListType(_common_item(items), isinstance(contents, Columns) and contents.type.packed)
    if isinstance(contents, Columns) and contents.type == wanted:
        return contents
    return wanted.build(iter(wanted.flatten(contents, joiner)))
