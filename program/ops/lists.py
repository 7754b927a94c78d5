"""Lists whose length or positions are known only at run time. They hold arrays by reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..ir import Effects, Op, Spec
from ..types import INT, Array, ListOf, Scalar, join
from ..values import Operand, Size, is_array


def item_type(items: Operand) -> Scalar | Array:
    assert isinstance(items.type, ListOf)
    return items.type.item


def _storing(items: Operand, item: Operand) -> Effects:
    return Effects(writes=[items], keeps=[item] if is_array(item) else [])


@dataclass(frozen=True)
class NewList(Op):
    name = "new_list"
    result: ListOf

    def infer(self) -> Sequence[Spec]:
        return [Spec(self.result)]

    def run(self, xp: Any) -> Sequence[Any]:
        return [[]]


@dataclass(frozen=True)
class ListLength(Op):
    name = "list_length"

    def infer(self, items: Operand) -> Sequence[Spec]:
        assert isinstance(items.type, ListOf)
        return [Spec(INT)]

    def effects(self, items: Operand) -> Effects:
        return Effects(reads=[items])

    def run(self, xp: Any, items: list[Any]) -> Sequence[Any]:
        return [len(items)]


@dataclass(frozen=True)
class ListAppend(Op):
    name = "list_append"

    def infer(self, items: Operand, item: Operand) -> Sequence[Spec]:
        assert join(item_type(items), item.type) == item_type(items)
        return []

    def effects(self, items: Operand, item: Operand) -> Effects:
        return _storing(items, item)

    def run(self, xp: Any, items: list[Any], item: Any) -> Sequence[Any]:
        items.append(item)
        return []


@dataclass(frozen=True)
class ListSet(Op):
    name = "list_set"

    def infer(self, items: Operand, index: Size, item: Operand) -> Sequence[Spec]:
        assert join(item_type(items), item.type) == item_type(items)
        return []

    def effects(self, items: Operand, index: Size, item: Operand) -> Effects:
        return _storing(items, item)

    def run(self, xp: Any, items: list[Any], index: int, item: Any) -> Sequence[Any]:
        items[index] = item
        return []


@dataclass(frozen=True)
class ListGet(Op):
    """`items[index]`. Further operands are the lengths that every item has along `fixed` axes."""

    name = "list_get"
    fixed: tuple[int, ...] = ()

    def infer(self, items: Operand, index: Size, *lengths: Size) -> Sequence[Spec]:
        kind, fixed = item_type(items), dict(zip(self.fixed, lengths, strict=True))
        ndim = kind.ndim if isinstance(kind, Array) else 0
        return [Spec(kind, tuple(fixed.get(axis) for axis in range(ndim)))]

    def effects(self, items: Operand, *sizes: Size) -> Effects:
        return Effects(reads=[items], shares=[items])

    def run(self, xp: Any, items: list[Any], index: int, *lengths: int) -> Sequence[Any]:
        return [items[index]]


@dataclass(frozen=True)
class ListPop(Op):
    """`del items[index]`."""

    name = "list_pop"

    def infer(self, items: Operand, index: Size) -> Sequence[Spec]:
        assert isinstance(items.type, ListOf)
        return []

    def effects(self, items: Operand, index: Size) -> Effects:
        return Effects(writes=[items])

    def run(self, xp: Any, items: list[Any], index: int) -> Sequence[Any]:
        del items[index]
        return []
