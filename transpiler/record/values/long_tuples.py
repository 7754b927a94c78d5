"""Tuples whose length depends on the data, as `zip(*rows)` gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.recipes import ObjectRecipe
from .carried import Parts
from .dispatch import get_item
from .items import Indexed
from .lists import SymList
from .protocol import DeepCopy, Reconstructor, symbolic
from .proxy import Proxy


class LongTuple(Proxy):
    """Its items are in a list that nothing else refers to."""

    what = "tuple"
    is_sequence, has_identity = True, False

    def __init__(self, items: SymList) -> None:
        self._items = items

    @property
    def is_dynamic(self) -> bool:
        return self._items.is_dynamic

    def representatives(self) -> Sequence[Any]:
        return self._items.representatives()

    def python_types(self) -> set[type]:
        return {tuple}

    def getitem(self, key: object) -> Any:
        found = get_item(self._items, key)
        return LongTuple(found) if isinstance(key, slice) else found

    def iterate(self) -> Indexed:
        return self._items.iterate()

    def truth(self) -> Operand:
        return self._items.truth()

    def specimen(self) -> object:
        return tuple(symbolic(item).specimen() for item in self.representatives())

    def parts(self, since: int) -> Parts:
        return Parts(LongTuple, [self._items], lambda parts: LongTuple(*parts))

    def snapshot(self) -> LongTuple:
        return LongTuple(self._items.snapshot())

    def copy(self, deep: DeepCopy | None) -> LongTuple:
        return LongTuple(deep(self._items)) if deep else self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(tuple, [self._items], {})
