"""Lists whose length or positions are known only at run time. They hold arrays by reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..derivatives import Linear, Shadows, zero
from ..ir import Affine, Effects, Op, Operand, Spec, as_affine
from ..types import INT, Array, ListOf, Scalar, join
from ..values import dtype_of, is_array
from .indexing import SetValue


def item_type(items: Operand) -> Scalar | Array:
    assert isinstance(items.type, ListOf)
    return items.type.item


def _storing(items: Operand, item: Operand) -> Effects:
    return Effects(writes=[items], keeps=[item] if is_array(item) else [])


class NewList(Linear):
    name = "new_list"
    result: ListOf

    def infer(self) -> Sequence[Spec]:
        return [Spec(self.result)]

    def run(self, xp: Any) -> Sequence[Any]:
        return [[]]

    def adjoint(self, d: Shadows) -> None:
        """Nothing was read."""


class ListLength(Op):
    name = "list_length"

    def infer(self, items: Operand) -> Sequence[Spec]:
        assert isinstance(items.type, ListOf)
        return [Spec(INT)]

    def effects(self, items: Operand) -> Effects:
        return Effects(reads=[items])

    def run(self, xp: Any, items: list[Any] | None) -> Sequence[Any]:
        return [len(items or ())]  # An undefined list is empty.


class ListAppend(Linear):
    name = "list_append"

    def infer(self, items: Operand, item: Operand) -> Sequence[Spec]:
        assert join(item_type(items), item.type) == item_type(items)
        return []

    def effects(self, items: Operand, item: Operand) -> Effects:
        return _storing(items, item)

    def run(self, xp: Any, items: list[Any], item: Any) -> Sequence[Any]:
        items.append(item)
        return []

    def adjoint(self, d: Shadows, items: Operand, item: Operand) -> None:
        if (cells := d.cells(items)) is not None:
            last = as_affine(d.one(ListLength(), cells)) - 1
            d.add(item, d.one(ListGet(), cells, last))
            d.emit(ListPop(), cells, last)


class ListSet(Linear):
    name = "list_set"

    def infer(self, items: Operand, index: Affine, item: Operand) -> Sequence[Spec]:
        assert join(item_type(items), item.type) == item_type(items)
        return []

    def effects(self, items: Operand, index: Affine, item: Operand) -> Effects:
        return _storing(items, item)

    def run(self, xp: Any, items: list[Any], index: int, item: Any) -> Sequence[Any]:
        items[index] = item
        return []

    def adjoint(self, d: Shadows, items: Operand, index: Affine, item: Operand) -> None:
        if (cells := d.cells(items)) is not None:
            d.add(item, d.one(ListGet(), cells, d.size(index)))
            d.emit(self, cells, d.size(index), zero(dtype_of(items)))


class ListGet(Linear):
    """`items[index]`. Further operands are the lengths that every item has along `fixed` axes."""

    name = "list_get"
    fixed: tuple[int, ...] = ()

    def infer(self, items: Operand, index: Affine, *lengths: Affine) -> Sequence[Spec]:
        type_, fixed = item_type(items), dict(zip(self.fixed, lengths, strict=True))
        ndim = type_.ndim if isinstance(type_, Array) else 0
        return [Spec(type_, tuple(fixed.get(axis) for axis in range(ndim)))]

    def effects(self, items: Operand, *sizes: Affine) -> Effects:
        return Effects(reads=[items], shares=[items])

    def run(self, xp: Any, items: list[Any], index: int, *lengths: int) -> Sequence[Any]:
        return [items[index]]

    def adjoint(self, d: Shadows, items: Operand, index: Affine, *lengths: Affine) -> None:
        if (cells := d.cells(items)) is not None:
            cell = d.one(self, cells, *map(d.size, (index, *lengths)))
            total = d.map("add", cell, d.cotangent(d.results[0]))
            if is_array(cell):
                d.emit(SetValue(), cell, total)
            else:
                d.emit(ListSet(), cells, d.size(index), total)


class ListMove(Op):
    """Copy `count` items of a list from `start` on, to `to` on. The count may be negative.

    Only the optimiser makes it, so it has no derivative and is never saved.
    """

    name = "list_move"

    def infer(self, items: Operand, to: Affine, start: Affine, count: Affine) -> Sequence[Spec]:
        assert isinstance(items.type, ListOf)
        return []

    def effects(self, items: Operand, *positions: Affine) -> Effects:
        return Effects(reads=[items], writes=[items])

    def run(self, xp: Any, items: list[Any], to: int, start: int, count: int) -> Sequence[Any]:
        if count > 0:
            items[to : to + count] = items[start : start + count]
        return []


class ListCopy(Op):
    """Copy `count` numbers of another list, from `start` on, to `to` on. The count may be negative.

    The target grows if it must. As `ListMove`, it has no derivative and is never saved.
    """

    name = "list_copy"
    step: int = 1  # Between the positions that it reads.

    def infer(self, items: Operand, source: Operand, *positions: Affine) -> Sequence[Spec]:
        assert items.type == source.type and isinstance(item_type(items), Scalar)
        return []

    def effects(self, items: Operand, source: Operand, *positions: Affine) -> Effects:
        return Effects(reads=[source], writes=[items])

    def run(
        self, xp: Any, items: list[Any], source: list[Any], to: int, start: int, count: int
    ) -> Sequence[Any]:
        if count > 0:
            items[to : to + count] = [source[start + self.step * k] for k in range(count)]
        return []


class ListPop(Linear):
    """`del items[index]`."""

    name = "list_pop"

    def infer(self, items: Operand, index: Affine) -> Sequence[Spec]:
        assert isinstance(items.type, ListOf)
        return []

    def effects(self, items: Operand, index: Affine) -> Effects:
        return Effects(writes=[items])

    def run(self, xp: Any, items: list[Any], index: int) -> Sequence[Any]:
        del items[index]
        return []

    def adjoint(self, d: Shadows, items: Operand, index: Affine) -> None:
        """Insert a zero. A list of arrays that loses items has no cells."""
        if (cells := d.cells(items)) is None:
            return
        end, nothing = as_affine(d.one(ListLength(), cells)), zero(dtype_of(items))
        d.emit(ListAppend(), cells, nothing)

        def move_up(k: Affine) -> None:
            d.emit(ListSet(), cells, end - k, d.one(ListGet(), cells, end - k - 1))

        d.repeat((end - d.size(index),), move_up)
        d.emit(ListSet(), cells, d.size(index), nothing)
