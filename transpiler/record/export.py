"""Turns symbolic values into templates, from which Python gets the real thing at run time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from types import FunctionType
from typing import Any

from tostatic.program.ir import Operand, define
from tostatic.program.recipes import (
    Call,
    Literal,
    ObjectRecipe,
    Pick,
    Rows,
    Slot,
    make_instance,
    make_list,
    make_tuple,
)
from tostatic.program.values import as_operand
from . import containers, control, forms, hooks, iteration, objects, sets, subclasses
from .context import current, give_up
from .state import UNBOUND, Marker
from .substitutes import PolyfillClass
from .symbols import (
    PYTHON_TYPES,
    Bound,
    LazyCall,
    SymArray,
    Symbolic,
    SymScalar,
    SymUnion,
    describe,
)


def make_dict(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in pairs if value is not UNBOUND}


def _has_constructor(cls: type) -> bool:
    """Whether calling the class would run the user's code, which has run for this value before."""
    return any(subclasses.own_attribute(cls, name) for name in ("__new__", "__init__"))


class Reconstructor:
    """Collects the operands of the templates that it makes.

    With `by_value`, outside lists and dicts are rebuilt from what they hold now. `home` is called
    when a container that was packed changes later.
    """

    def __init__(
        self, by_value: bool = False, home: tuple[Hashable, Callable[[], None]] | None = None
    ) -> None:
        self.operands: list[Operand] = []
        self.containers: list[containers.Mutable] = []
        self._by_value, self._home = by_value, home

    def index(self, operand: Operand) -> int:
        self.operands.append(operand)
        return len(self.operands) - 1

    def slot(self, operand: Operand) -> Slot:
        return Slot(self.index(operand))

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Call:
        packed = tuple(self.pack(arg) for arg in args)
        return Call(function, packed, tuple((key, self.pack(arg)) for key, arg in kwargs.items()))

    def pack(self, value: Any, may_be_unbound: bool = False) -> ObjectRecipe:
        if not may_be_unbound:
            value = control.present(value)
        if isinstance(value, SymArray):
            return self.slot(value.operand)
        if isinstance(value, SymScalar):
            return self._number(value)
        if isinstance(value, SymUnion):
            last = max(value.alternatives)
            options = [self.pack(value.alternatives.get(k), True) for k in range(last + 1)]
            return Pick(self.index(value.tag), tuple(options))
        if isinstance(value, forms.Columns):
            return self._rows(value)
        if isinstance(value, tuple) and _has_constructor(type(value)):
            return Call(tuple.__new__, (Literal(type(value)), self.call(make_tuple, value, {})))
        if isinstance(value, tuple):
            make = {tuple: make_tuple, forms.Items: make_list}.get(type(value), type(value))
            return self.call(make, value, {})
        if isinstance(value, slice | iteration.Range):
            ends = (value.start, value.stop, value.step)
            return self.call(slice if isinstance(value, slice) else range, ends, {})
        if isinstance(value, LazyCall):
            return self.call(value.function, value.args, {})
        if isinstance(value, Bound):
            return self.call(functools.partial, (value.function, *value.args), dict(value.keywords))
        if isinstance(value, sets.ConstantSet):
            if value.source and not self._by_value:
                return self.slot(current().outside.as_input(value.source))
            return Call(set, (Literal(value.recipe()),), identity=value.born)
        if isinstance(value, list | dict):
            return self.pack(
                containers.SymList(value)
                if isinstance(value, list)
                else containers.SymDict.of(value.items())
            )
        if isinstance(value, containers.Mutable) and (value.source is None or self._by_value):
            return self._container(value)
        if (
            isinstance(value, containers.Mutable | objects.Function | objects.SymOpaque)
            and value.source
            and not isinstance(value, objects.MadeGenerator)
        ):
            if self._by_value:
                give_up(f"{describe(value)} is passed to NumPy")
            return self.slot(current().outside.as_input(value.source))
        if isinstance(value, FunctionType) and isinstance(value.__globals__, hooks.Globals):
            give_up("a function that was defined while recording is handed to Python")
        if isinstance(value, Symbolic | objects.Super) or (
            isinstance(value, Marker) and value is not UNBOUND
        ):
            give_up(f"{describe(value)} is handed to Python")
        return Literal(value)

    def _number(self, number: SymScalar) -> ObjectRecipe:
        slot = Slot(self.index(number.operand), None if number.weak else number.dtype)
        if len(number.other_kinds) != 1 or number.dtype.kind == "c":
            return slot
        ((dtype, weak),) = number.other_kinds
        unpromoted = Call(PYTHON_TYPES[dtype.kind] if weak else dtype.type, (slot,))
        return Pick(self.index(number.was_promoted), (slot, unpromoted))

    def _rows(self, contents: forms.Columns) -> ObjectRecipe:
        values = [as_operand(v) for v in define(contents.form.item.specs(), current().entry)]
        row = _RowReconstructor(values).pack(contents.form.item.build(iter(values)), True)
        return Rows(tuple(map(self.index, contents.columns)), row)

    def _container(self, value: containers.Mutable) -> ObjectRecipe:
        self.containers.append(value)
        if self._home and value.source is None:
            value.homes[self._home[0]] = self._home[1]
        if isinstance(value, containers.SymList):
            return Call(list, (self.pack(value.contents),), identity=value.born or None)
        assert isinstance(value, containers.Table)
        substitute = issubclass(objects.class_of(value), PolyfillClass)
        if isinstance(value, containers.Instance) and self._by_value and not substitute:
            give_up("an object is passed to NumPy")
        entries = value.entries() if value.source else containers.Table.entries(value)
        pairs = [Call(make_tuple, (self.pack(k), self.pack(v, True))) for k, v in entries.items()]
        if isinstance(value, containers.Instance):
            made = Call(make_instance, (Literal(value.cls), Call(make_dict, tuple(pairs))))
            made = Call(value.cls.realised, (made,)) if substitute else made  # type: ignore[attr-defined]
            return replace(made, identity=value.born)
        return Call(make_dict, tuple(pairs), identity=value.born or None)


class _RowReconstructor(Reconstructor):
    """Packs one item of a run-time list, whose operands have their places already."""

    def __init__(self, row: list[Operand]) -> None:
        super().__init__()
        self._row = row

    def index(self, operand: Operand) -> int:
        if operand not in self._row:
            give_up("a run-time list of outside objects is handed to Python")
        return self._row.index(operand)
