"""Finds the forms of values, and the form that several have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tostatic.program.ir import Affine, Operand
from tostatic.program.types import Array, join
from tostatic.program.values import undefined
from . import containers, forms, iteration, mixed
from .context import current, give_up
from .state import UNSET
from .symbols import (
    PYTHON_TYPES,
    LazyCall,
    SymArray,
    SymScalar,
    SymUnion,
    as_symbol,
    exact_key,
    is_huge,
    is_number,
)

_MOST_ALTERNATIVES = 40


class Parts(NamedTuple):
    key: Hashable  # Values with equal keys merge child by child.
    children: Sequence[Any]
    make: Callable[[list[Any]], Any]


def _table(table: containers.Table, names: Sequence[Any], values: Sequence[Any]) -> Any:
    for name, value in zip(names, values, strict=True):
        table.set(name, value)
    return table


class TypeJoiner:
    """Containers made after the time `since` go by value; older ones keep their identity."""

    def __init__(self, since: int) -> None:
        self.since = since
        self._labels: dict[Hashable, int] = {}

    def parts(self, value: Any) -> Parts | None:
        cls: Any = type(value)
        if isinstance(value, tuple):
            return Parts(cls, value, lambda items: tuple.__new__(cls, items))
        if isinstance(value, slice | iteration.Range):
            return Parts(cls, (value.start, value.stop, value.step), lambda ends: cls(*ends))
        if isinstance(value, LazyCall):
            return Parts(
                value.function, value.args, lambda args: LazyCall(value.function, tuple(args))
            )
        if not isinstance(value, containers.Mutable) or value.born <= self.since:
            return None
        if isinstance(value, containers.SymList):
            return Parts(cls, [value.contents], lambda contents: containers.SymList(contents[0]))
        entries = containers.Table.entries(value)  # type: ignore[arg-type]
        owner = [value.cls] if isinstance(value, containers.Instance) else []
        names = tuple(entries)
        return Parts(
            (cls, *owner, exact_key(names)),
            [*entries.values()],
            lambda v: _table(cls(*owner), names, v),
        )

    def describe(self, value: Any) -> forms.CarriedType:
        self._freeze_shared(value, set())
        return self._describe(value)

    def _freeze_shared(self, value: Any, seen: set[int]) -> None:
        """Copies by value of a container that is reached twice would drift apart."""
        parts = self.parts(value)
        if parts is not None and isinstance(value, containers.Mutable):
            if id(value) in seen or value.homes:
                value.frozen = True
            seen.add(id(value))
        for child in parts.children if parts else ():
            self._freeze_shared(child, seen)
        for alternative in value.alternatives.values() if isinstance(value, SymUnion) else ():
            self._freeze_shared(alternative, seen)

    def _describe(self, value: Any) -> forms.CarriedType:
        if mixed.is_mixed(value) or (
            isinstance(value, SymArray | SymScalar) and not current().sees(value.operand)
        ):
            return _widened(forms.Constant(value))
        if isinstance(value, SymUnion):
            return reduce(self.join, map(self._describe, value.alternatives.values()))
        if isinstance(value, forms.Columns):
            return replace(value.form, item=_private(value.form.item))
        parts = self.parts(value)
        if parts is None:
            return forms.Constant(value)
        frozen = isinstance(value, containers.Mutable) and (value.frozen or not self.since)
        return forms.StructType(
            parts.key, tuple(map(self._describe, parts.children)), parts.make, frozen
        )

    def flatten(self, form: forms.CarriedType, value: Any) -> list[Operand]:
        if value is UNSET:
            return [undefined(spec.type) for spec in form.specs()]
        return form.flatten(value, self)

    def join(self, a: forms.CarriedType, b: forms.CarriedType) -> forms.CarriedType:
        if a == forms.NOTHING or b == forms.NOTHING:
            return _private(b if a == forms.NOTHING else a)
        common = (
            None
            if isinstance(a, forms.UnionType) or isinstance(b, forms.UnionType)
            else self.unify(a, b)
        )
        if common is not None:
            return common
        alternatives = list(a.alternatives if isinstance(a, forms.UnionType) else [a])
        for form in b.alternatives if isinstance(b, forms.UnionType) else [b]:
            for k, own in enumerate(alternatives):
                if common := self.unify(own, form):
                    alternatives[k] = common
                    break
            else:
                alternatives.append(form)
        if len(alternatives) > _MOST_ALTERNATIVES:
            give_up("a variable has too many different types here")
        return forms.UnionType(tuple(map(_private, alternatives)))

    def unify(self, a: forms.CarriedType, b: forms.CarriedType) -> forms.CarriedType | None:
        """One form that is no `UnionType` for the values of both, if there is one."""
        if isinstance(a, forms.Constant) and a == b:
            return a
        a, b = _widened(a), _widened(b)
        if isinstance(a, forms.Number) and isinstance(b, forms.Number):
            return _common_number(a, b)
        if isinstance(a, forms.ArrayType) and isinstance(b, forms.ArrayType):
            kind = join(a.type, b.type)
            return (
                forms.ArrayType(kind, tuple(map(self._length, a.shape, b.shape)))
                if isinstance(kind, Array)
                else None
            )
        if (
            isinstance(a, forms.StructType)
            and isinstance(b, forms.StructType)
            and (a.key, len(a.children)) == (b.key, len(b.children))
        ):
            children = tuple(map(self.join, a.children, b.children))
            return replace(a, children=children, frozen=a.frozen or b.frozen)
        first, second = _item_forms(a), _item_forms(b)
        if first is None or second is None:
            return None
        return list_form([*first, *second])

    def _length(self, a: Affine | Hashable, b: Affine | Hashable) -> Affine | Hashable:
        """Axes that are equally long on every path share a label, and so stay equal."""
        if a is None or b is None:
            return None
        a, b = (n.resolved() if isinstance(n, Affine) else n for n in (a, b))
        if (
            isinstance(a, Affine)
            and isinstance(b, Affine)
            and current().sees(a, b)
            and current().prove_or_guard_equal(a, b)
        ):
            return a.resolved()
        return self._labels.setdefault((a, b), len(self._labels))


def _widened(form: forms.CarriedType) -> forms.CarriedType:
    value = form.value if isinstance(form, forms.Constant) else None
    if isinstance(value, SymArray):
        return forms.ArrayType(value.type, value.shape)
    if is_number(value) and not is_huge(value):
        number = as_symbol(value)
        return forms.Number(number.dtype, number.weak, number.possible_types)
    return form


def _common_number(a: forms.Number, b: forms.Number) -> forms.Number | None:
    dtype = np.result_type(*(PYTHON_TYPES[n.dtype.kind]() if n.weak else n.dtype for n in (a, b)))
    kinds = {a.dtype.kind, b.dtype.kind}
    if ("b" in kinds and len(kinds) > 1) or (kinds <= set("iu") and dtype.kind == "f"):
        return None
    possible_types = frozenset().union(*(n.possible_types or {(n.dtype, n.weak)} for n in (a, b)))
    return forms.Number(
        dtype, a.weak and b.weak, possible_types if len(possible_types) > 1 else frozenset()
    )


def _rebuilt(
    form: forms.CarriedType, change: Callable[[forms.CarriedType], forms.CarriedType]
) -> forms.CarriedType:
    if isinstance(form, forms.StructType):
        return replace(form, children=tuple(map(change, form.children)))
    if isinstance(form, forms.UnionType):
        return forms.UnionType(tuple(map(change, form.alternatives)))
    return replace(form, item=change(form.item)) if isinstance(form, forms.ListType) else form


def _private(form: forms.CarriedType) -> forms.CarriedType:
    """The form with no length that other arrays rely on, as its array may be a placeholder."""
    if not isinstance(form, forms.ArrayType):
        return _rebuilt(form, _private)
    kept = [
        n.resolved() if isinstance(n, Affine) and current().sees(n) else None for n in form.shape
    ]
    return replace(form, shape=tuple(kept))


def _as_item(form: forms.CarriedType) -> forms.CarriedType:
    """The form as that of a list's items, which are values of their own."""
    if (
        isinstance(form, forms.Constant)
        and isinstance(form.value, containers.Mutable)
        and form.value.born
    ):
        form = TypeJoiner(0).describe(form.value)
    form = _rebuilt(_widened(form), _as_item)
    if isinstance(form, forms.StructType):
        return replace(form, frozen=True)
    return replace(form, packed=True) if isinstance(form, forms.ListType) else form


def _item_forms(form: forms.CarriedType) -> Sequence[forms.CarriedType] | None:
    if isinstance(form, forms.ListType):
        return [form.item]
    return form.children if isinstance(form, forms.StructType) and form.key is forms.Items else None


def list_form(items: Sequence[forms.CarriedType]) -> forms.ListType:
    return forms.ListType(
        _private(_as_item(reduce(TypeJoiner(0).join, map(_as_item, items), forms.NOTHING)))
    )


def as_columns(contents: forms.Items | forms.Columns, *further: Any) -> forms.Columns:
    """The contents of a list as a run-time list that can take the `further` items too."""
    merger = TypeJoiner(0)
    known = _item_forms(merger.describe(contents)) or ()
    form = list_form([*known, *map(merger.describe, further)])
    form = forms.ListType(form.item, isinstance(contents, forms.Columns) and contents.form.packed)
    if isinstance(contents, forms.Columns) and contents.form == form:
        return contents
    return form.build(iter(form.flatten(contents, merger)))
