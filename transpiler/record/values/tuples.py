"""Tuples, named ones too. Recorded code holds a real tuple, whose items may be proxies."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from tostatic.program.ir import Affine
from tostatic.program.recipes import Call, Literal, ObjectRecipe, make_tuple
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.python import prelude
from ..core.decisions import Decision
from ..core.errors import Unsupported
from ..core.recorder import current
from . import constant_set, indices, subclasses
from .array import SymArray
from .bound import Bound
from .carried import Parts
from .classes import class_attribute
from .columns import Items, as_columns
from .constants import Constant
from .dispatch import (
    MIRRORED,
    binary,
    branch,
    call,
    compare_unrelated,
    get_attribute,
    get_item,
    holds_proxy,
    identical,
    inline,
    integer,
    on_each,
    specialized,
    truth,
)
from .folding import fold
from .items import Indexed
from .mutable import Mutable
from .numbers import is_fixed, is_number, is_weak
from .protocol import DeepCopy, Reconstructor, adapts, describe, symbolic
from .scalars import SymScalar, as_bool
from .union import SymUnion

LONGEST_CHAIN = 32  # Items that are picked by a run-time index through one branch each.
_ORDERINGS = ("lt", "le", "gt", "ge")
# In `(time, serial, job)`, the serial is there to keep the jobs from being compared. Their `==` can
# be long, and would only tell whether Python raises.
_RARE_TIES = 2


@adapts(tuple)
class _Tuple(Constant):
    value: tuple[Any, ...]
    is_sequence, has_identity, priority = True, False, 1

    def _like(self, items: Iterable[object]) -> Any:
        return tuple.__new__(type(self.value), items)

    def representatives(self) -> Sequence[Any]:
        return tuple(self.value)

    def getitem(self, key: object) -> Any:
        if type(key) is int and type(self.value) is tuple and 0 <= key < len(self.value):
            return constant_set.standing_for(self.value[key])
        if not isinstance(key, (SymScalar, SymArray)):
            return fold(operator.getitem, self.value, key)
        text = "tuple index out of range"
        return pick(self.value, indices.position(integer(key), Affine(len(self.value)), text))

    def getattr(self, name: str) -> Any:
        row = self.value
        if name in getattr(row, "_fields", ()):
            return getattr(row, name)
        method = prelude.NAMED_TUPLE_METHODS.get(name)
        if method and hasattr(row, name) and not subclasses.own_attribute(type(row), name):
            return Bound(current().wrap(method), (row,))
        return super().getattr(name)

    def iterate(self) -> Indexed:
        return Indexed(Affine(len(self.value)), partial(get_item, tuple(self.value)), static=True)

    def specimen(self) -> object:
        return tuple(symbolic(item).specimen() for item in self.value)

    def binary(self, name: str, other: Any, reflected: bool) -> Any:
        own = self.value
        a, b = (other, own) if reflected else (own, other)
        if reflected and is_number(a) and subclasses.own_attribute(type(b), f"__r{name}__"):
            if not is_weak(a):
                raise Unsupported(f"`{name}` is applied to {describe(a)} and {describe(b)}")
            return call(get_attribute(b, f"__r{name}__"), a)
        if not holds_proxy(a, b) or symbolic(other).is_array:
            return NotImplemented
        if name == "mul":
            return own * specialized(other, "the number of repeats")
        if isinstance(other, tuple):
            return a + b if name == "add" else compare_sequences(name, a, b)
        if name in ("eq", "ne") and is_weak(other):
            return name == "ne"
        return compare_unrelated(name, own, other)

    def parts(self, since: int) -> Parts:
        return Parts(type(self.value), self.value, self._like)

    def snapshot(self) -> Any:
        return self._like(symbolic(item).snapshot() for item in self.value)

    def copy(self, deep: DeepCopy | None) -> Any:
        return (
            self._like(map(deep, self.value)) if deep and not is_fixed(self.value) else self.value
        )

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        cls = type(self.value)
        if any(subclasses.own_attribute(cls, name) for name in ("__new__", "__init__")):
            # The user's constructor has run for this value, and must not run again.
            return Call(tuple.__new__, (Literal(cls), into.call(make_tuple, self.value, {})))
        return into.call(make_tuple if cls is tuple else cls, self.value, {})


def _compare_tuples(name: str, a: tuple[Any, ...], b: tuple[Any, ...], ties: int = 0) -> Any:
    """Lexicographically. A heap of tuples does this in many places, so no code is inlined.

    `ties` counts the items before these, which were all equal.
    """
    if not (a and b):
        return binary(name, len(a), len(b))
    rec, either = current(), [*_alternatives(a[0], b[0])]
    rest = partial(_compare_tuples, name, a[1:], b[1:], ties + 1)
    if all(_lacks(MIRRORED, each) for each in either):
        text = "items of these tuples have no order"
        rec.check_with_message(truth(identical(a[0], b[0])), TypeError, text)
        return rest()
    if ties >= _RARE_TIES and any(map(_is_unordered_and_deep, either)):
        if len(either) > 2:
            return _for_each_pair(
                lambda x, y: _compare_tuples(name, (x, *a[1:]), (y, *b[1:]), ties), a[0], b[0]
            )
        text = "the order of two tuples falls to objects that have none"
        rec.speculate(truth(identical(a[0], b[0])), TypeError, text)
        return rest()
    if len(a) == len(b) == 1:  # The last items need not be asked whether they are equal.
        if all(type(each) is tuple for each in either):
            return _for_each_pair(partial(_compare_tuples, name, ties=ties), a[0], b[0])
        is_plain = all(map(_is_real, either)) or all(type(each) is str for each in either)
        if is_plain and name in ("lt", "gt"):
            return binary(name, a[0], b[0])
    return branch(_are_equal(a[0], b[0]), rest, partial(binary, name, a[0], b[0]))


def _for_each_pair(use: Callable[[Any, Any], Any], a: object, b: object) -> Any:
    return on_each(a, lambda x: on_each(b, lambda y: use(x.held, y.held)))


def _is_real(value: object) -> bool:
    return (kind := kind_of(value)) is not None and kind.dtype.kind != "c"


def _alternatives(*values: object) -> Iterator[Any]:
    for value in values:
        yield from value.alternatives.values() if isinstance(value, SymUnion) else [value]


def _lacks(comparisons: Iterable[str], value: object) -> bool:
    """Whether it is None, or an object whose class defines none of these."""
    cls = symbolic(value).cls if isinstance(value, Mutable) else None
    methods = (f"__{name}__" for name in comparisons)
    return value is None or bool(
        cls and all(class_attribute(cls, m) is vars(object)[m] for m in methods)
    )


def _is_unordered_and_deep(value: object) -> bool:
    """Whether it is a dataclass with no order, whose `==` would look into other containers."""
    cls = value.cls if isinstance(value, Mutable) else None
    if not (cls and dataclasses.is_dataclass(cls) and _lacks(_ORDERINGS, value)):
        return False
    fields = (get_attribute(value, each.name) for each in dataclasses.fields(cls) if each.compare)
    return any(isinstance(each, Mutable) for each in _alternatives(*fields))


def _are_equal(a: object, b: object) -> Any:
    if all(type(each) is str for each in _alternatives(a, b)):
        return binary("eq", a, b)
    if not (is_number(a) and is_number(b)):
        return inline(prelude.is_same_or_equal, a, b)
    rec = current()
    are_nan = rec.both(*(truth(binary("ne", each, each)) for each in (a, b)))
    rec.speculate(rec.negate(are_nan), ValueError, prelude.NAN_GOES_BY_IDENTITY)
    return binary("eq", a, b)


def compare_sequences(name: str, a: object, b: object) -> Any:
    if isinstance(a, tuple) and isinstance(b, tuple) and name in _ORDERINGS:
        return _compare_tuples(name, tuple(a), tuple(b))
    if name in ("eq", "ne"):
        same = truth(inline(prelude.equal_items, a, b))
        return as_bool(same if name == "eq" else current().negate(same))
    return (
        inline(prelude.in_order, a, b, getattr(operator, name))
        if name in MIRRORED
        else NotImplemented
    )


def pick(items: tuple[Any, ...], at: Affine) -> Any:
    """The item at a position that is known to be valid."""
    rec = current()
    is_known_on_entry = at.known is None and rec.example(at.resolved()) is not None
    if is_known_on_entry and (rec.frames.in_library or rec.has_decided(Decision.SPECIALIZE)):
        rec.specialize(at)
    if at.known is not None:
        return items[at.known]
    if len(items) > LONGEST_CHAIN:
        return as_columns(Items(items)).get(at)
    return SymUnion(at, dict(enumerate(items))).split(lambda item: item)
