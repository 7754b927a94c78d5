"""Lists. One is unrolled into its items for as long as its length and its indices are constants."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import ListPop
from tostatic.program.recipes import Call, call_method
from tostatic.transpiler.calltime.guards.sources import Known
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.library.python import prelude
from tostatic.transpiler.registry import primitive
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.journal import Box, now
from ..core.recorder import current
from . import indices
from .bound import method_of
from .carried import Parts
from .columns import Columns, Items, as_columns
from .dispatch import (
    as_index,
    call,
    compare_unrelated,
    holds_proxy,
    inline,
    integer,
    items_of,
    specialized,
    truth,
)
from .folding import fold
from .heap import heap
from .items import Indexed, Producer
from .iterator import mapped
from .join import NOTHING, TypeJoiner
from .mutable import Mutable, frozen_proxy
from .numbers import is_fixed, is_number, is_weak
from .protocol import DeepCopy, Reconstructor, SymbolicValue, adapts, symbolic
from .scalars import scalar
from .text import LazyCall
from .tuples import LONGEST_CHAIN, compare_sequences, pick
from .union import SymUnion

_STEADY_LENGTH = Fact[tuple[Affine, int]]()  # With the time at which it was read.


class SymList(Mutable):
    what = "list"
    is_sequence = True
    is_in_heap = False  # Then it has no `contents` of its own.

    def __init__(self, items: Iterable[object] | Columns = ()) -> None:
        super().__init__()
        contents = items if isinstance(items, Columns) else Items(items)
        self.box = Box(contents, self.born, label=list)
        self.is_filled = False  # A caller has branched on that, and unsets it afterwards.
        self.listed: tuple[Any, int] | None = None  # The array that it was made from, and when.

    @property
    def contents(self) -> Items | Columns:
        contents: Items | Columns = self.box.get()
        return contents

    @property
    def read_at(self) -> int:
        return self.box.read_at

    @property
    def is_dynamic(self) -> bool:
        return isinstance(self.contents, Columns)

    def prefer_items(self) -> None:
        """Tell a dynamic list that its items are wanted one by one. It may raise `Restart`."""

    def items(self) -> tuple[Any, ...]:
        """All the items, which needs a length that is a constant or can be specialised."""
        if isinstance(contents := self.contents, Items):
            return tuple(contents)
        self.prefer_items()
        count = specialized(self.length(), "the length of this list")
        return tuple(contents.get(Affine(k)) for k in range(count))

    def representatives(self) -> Sequence[Any]:
        return [contents.sample()] if isinstance(contents := self.contents, Columns) else contents

    def length(self) -> Any:
        contents = self.contents
        if isinstance(contents, Items):
            return len(contents)
        count, since = _STEADY_LENGTH.recall(Known(self)) or (None, 0)
        return scalar(contents.count() if count is None or self.resized_at > since else count, True)

    def steady_length(self) -> Callable[[], None]:
        """For a loop whose recording is discarded if this list is resized in it.

        Gives a function that tells the loop's body the length that the list has now.
        """
        if self.is_in_heap or not self.is_dynamic or current().frames.opaque_depth:
            return lambda: None
        return partial(_STEADY_LENGTH.note, Known(self), (integer(self.length()), now()))

    def replace(self, contents: Items | Columns, resized: bool = True) -> None:
        current().journal.set(self.box, contents)
        if resized:
            undo.assign(self, resized_at=now())
        self.note_change()

    def _columns(self, *further: object) -> Columns:
        columns = as_columns(self.contents, *further)
        current().journal.set(self.box, columns)
        return columns

    def _position(self, index: object, text: str) -> Affine:
        at = as_index(index)
        if at is None:
            current().raises(TypeError, "list indices must be integers or slices")
        return indices.position(at, integer(self.length()), text)

    def getitem(self, key: object) -> Any:
        if isinstance(key, slice):
            if self.is_dynamic or holds_proxy(key.start, key.stop, key.step):
                return inline(prelude.sliced, self, key)
            return SymList(self.items()[key])
        contents = self.contents
        if type(key) is int and isinstance(contents, Items) and 0 <= key < len(contents):
            return contents[key]
        at, contents = self._position(key, "list index out of range"), self.contents
        if not contents if isinstance(contents, Items) else contents.type.item == NOTHING:
            current().raises(IndexError, "list index out of range")
        if isinstance(contents, Items) and (
            at.known is not None or not _suit_columns(contents, at)
        ):
            return pick(contents, at)
        return self._columns().get(at)

    def item_at(self, position: Affine) -> Any:
        """The item at a position that is known to be valid. The list keeps its form."""
        contents = self.contents
        is_alone = isinstance(contents, Items) and len(contents) == 1
        return self.items()[0] if is_alone else as_columns(contents).get(position)

    def setitem(self, key: object, value: object) -> Any:
        if isinstance(key, slice):
            is_dynamic = (
                self.is_dynamic or symbolic(value).is_dynamic or isinstance(value, Producer)
            )
            if is_dynamic or holds_proxy(key.start, key.stop, key.step):
                return inline(prelude.store_slice, self, key, value)
            items = list(self.items())
            fold(operator.setitem, items, key, items_of(value))
            return self.replace(Items(items), resized=len(items) != self.length())
        at, contents = self._position(key, "list assignment index out of range"), self.contents
        if isinstance(contents, Items) and not all(map(is_number, (*contents, value))):
            current().specialize(at)
        if isinstance(contents, Items) and at.known is not None:
            contents = Items([*contents[: at.known], value, *contents[at.known + 1 :]])
        elif isinstance(contents, Items) and _stays_unrolled(contents):
            contents = Items(inline(prelude.with_item, tuple(contents), scalar(at, True), value))
        else:
            contents = self._columns(value)
            contents.set(at, value)
        self.replace(contents, resized=False)

    def delitem(self, key: object) -> None:
        if isinstance(key, slice):
            inline(prelude.delete_slice, self, key)
        else:
            call(list.pop, self, key)

    def append(self, item: object) -> None:
        if isinstance(contents := self.contents, Items):
            return self.replace(Items((*contents, item)))
        columns = self._columns(item)
        columns.append(item)
        self.replace(columns)

    def pop(self, index: object = -1) -> Any:
        at, contents = self._position(index, "pop index out of range"), self.contents
        if isinstance(contents, Items) and at.known is not None:
            self.replace(Items([*contents[: at.known], *contents[at.known + 1 :]]))
            return contents[at.known]
        columns = self._columns()
        item = columns.get(at)
        for column in columns.resizable():
            current().emit(ListPop(), column, at)
        self.replace(columns)
        return item

    def shift(self, start: Affine, count: Affine, by: Affine, rises: bool) -> None:
        """As `prelude.shift`."""
        if not isinstance(self.contents, Items) or self.contents:
            (columns := self._columns()).shift(start, count, by, rises)
            self.replace(columns, resized=False)

    def copy_from(self, source: SymList, key: slice, at: Affine | None) -> bool:
        """As `prelude.copy_in_bulk`."""
        given, own = source.contents, self.contents
        if not isinstance(given, Columns) or given.type.packed or given.type.item == NOTHING:
            return False
        is_empty = not own if isinstance(own, Items) else own.type.item == NOTHING
        fits = isinstance(own, Columns) and own.type == given.type
        if not (fits or (is_empty and at is None)) or not _is_flat(given.sample()):
            return False
        start, step, count = indices.span(key, given.count())
        if not (fits and isinstance(own, Columns)):
            own = given.type.build(iter(given.type.flatten(Items(), TypeJoiner(0))))
        own.copy_from(given, start, step, count, at)
        self.replace(own, resized=at is None)
        return True

    def python_types(self) -> set[type]:
        return {list}

    def getattr(self, name: str) -> Any:
        return method_of(list, name, self)

    def iterate(self) -> Indexed:
        def length() -> Affine:
            return integer(self.length())

        return Indexed(length(), self.getitem, not self.is_dynamic, [self], length_now=length)

    def truth(self) -> Operand:
        return truth(self.length())

    def specimen(self) -> object:
        return [symbolic(item).specimen() for item in self.representatives()]

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if symbolic(other).is_array:
            return NotImplemented
        if name == "mul":
            return inline(prelude.repeated, self, other)
        if not isinstance(other, SymList):
            return compare_unrelated(name, self, other)
        return (
            inline(prelude.concatenated, self, other)
            if name == "add"
            else compare_sequences(name, self, other)
        )

    def in_place(self, name: str, other: object) -> Any:
        if name == "add" and (
            symbolic(other).is_array or (is_number(other) and not is_weak(other))
        ):
            return NotImplemented  # Python tries NumPy's `__radd__` before it extends a list.
        if name == "mul" and is_number(other) and is_weak(other):
            return inline(prelude.repeat_in_place, self, other)
        if name != "add":
            raise Unsupported(f"a list is changed by `{name}`")
        call(list.extend, self, other)
        return self

    def parts(self, since: int) -> Parts | None:
        if self.born <= since:
            return None
        return Parts(SymList, [self.contents], lambda contents: SymList(*contents))

    def snapshot(self) -> Any:
        return call(list, mapped(lambda item: symbolic(item).snapshot(), self))

    def copy(self, deep: DeepCopy | None) -> Any:
        if deep is None:
            return call(list, self)
        is_flat = self.is_dynamic and all(map(_is_atom, self.representatives()))
        if self.is_dynamic and not is_flat:
            heap().ask_for(self)
        made = deep.copies[id(self)] = call(list, self) if is_flat else SymList()
        for item in () if is_flat else self.items():
            made.append(deep(item))
        return made

    def recipe(self, into: Reconstructor) -> Call:
        if self.listed and not into.by_value and self._still_equals(*self.listed):
            return into.call(call_method, (self.listed[0], "tolist"), {})
        return Call(list, (into.pack(self.contents),))

    def _still_equals(self, array: Any, made_at: int) -> bool:
        """An inner list can only have been changed by code that has read this one."""
        rec, touched_at = current(), max(self.changed_at, self.read_at * (array.ndim > 1))
        return touched_at < made_at and not rec.in_loop_since(made_at) and rec.sees(array.operand)


def _is_atom(value: object) -> bool:
    return is_number(value) or is_fixed(value) or isinstance(value, LazyCall)


def _is_flat(value: object) -> bool:
    return all(map(_is_flat, value)) if isinstance(value, tuple) else _is_atom(value)


def _suit_columns(items: Items, at: Affine) -> bool:
    """Whether to pick one of these items from a run-time list, and not by a chain of branches."""
    if any(isinstance(item, Mutable) for item in items):
        return current().example(at.resolved()) is None and heap().suits(items)
    return all(map(is_number, items)) or len(items) > LONGEST_CHAIN


def _stays_unrolled(items: Items) -> bool:
    """Whether a store at a run-time index is a choice for each item, which keeps the length."""
    return len(items) <= LONGEST_CHAIN and current().has_decided(Decision.UNROLL)


@adapts(list)
def _made_by_python(real: list[Any]) -> SymbolicValue:
    return frozen_proxy(real, SymList)


@primitive(list.append)
def _append(items: SymList | SymUnion, item: object, /) -> None:
    items.split(lambda one: one.append(item))


@primitive(list.pop)
def _pop(items: SymList, index: object = -1, /) -> Any:
    is_filled = current().at_least(integer(items.length()), 1)
    current().check_with_message(is_filled, IndexError, "pop from empty list")
    return items.pop(index)


@primitive(prelude.shift)
def _shift(items: SymList | SymUnion, start: object, stop: object, by: object, rises: bool) -> None:
    first = integer(start)
    items.split(lambda one: one.shift(first, integer(stop) - first, integer(by), rises))


@primitive(prelude.copy_in_bulk)
def _copy_in_bulk(items: object, source: object, key: Any = None, at: object = None) -> bool:
    if type(items) is not SymList or not isinstance(source, SymList) or source.is_in_heap:
        return False
    return items.copy_from(source, key or slice(None), None if at is None else integer(at))


@primitive(intrinsics.listed_from)
def _listed_from(array: Any, items: Any) -> Any:
    """A program that is saved, differentiated or run on a GPU keeps to the items."""
    if type(items) is SymList and items.is_dynamic and array.python_types() == {np.ndarray}:
        items.listed = (array, now()) if current().is_ordinary else None
    return items


primitive(list.clear)(lambda items: items.replace(Items()))
