"""What sort of number or constant a value is."""

from __future__ import annotations

import enum
import operator
from collections.abc import Collection, Hashable
from functools import cached_property
from types import (
    BuiltinFunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np

from tostatic.program.ir import INT64_RANGE
from tostatic.program.types import DTYPES, DType
from tostatic.transpiler.library.versions import since
from . import subclasses


class ScalarKind(NamedTuple):
    dtype: DType
    weak: bool  # It is a Python number, which adapts to the other operand, as in NEP 50.

    @property
    def cls(self) -> type:
        return PYTHON_TYPES[self.dtype.kind] if self.weak else self.dtype.type


class HasScalarKind:
    """The base of a proxy that stands for a number."""

    kind: ScalarKind


PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}
BY_IDENTITY = (
    *(type(None), bool, type(...), type(NotImplemented), type, ModuleType, enum.Enum, np.ufunc),
    *(BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType, MemberDescriptorType),
    *(property, cached_property, staticmethod, classmethod, type(np.sum), np.finfo, np.iinfo),
)


_PYTHON_KINDS = {cls: ScalarKind(np.dtype(cls), True) for cls in PYTHON_TYPES.values()}


def kind_of(value: object) -> ScalarKind | None:
    """The kind of a number, constant or not; None for anything else."""
    if isinstance(value, HasScalarKind):
        return value.kind
    if isinstance(value, np.generic) and value.dtype in DTYPES:
        return ScalarKind(value.dtype, False)
    return _PYTHON_KINDS.get(type(value))


def is_weak(value: object) -> bool:
    kind = kind_of(value)
    return kind is not None and kind.weak


def is_number(value: object) -> bool:
    return kind_of(value) is not None


def is_huge(value: object) -> bool:
    return type(value) is int and not INT64_RANGE[0] <= value <= INT64_RANGE[1]


def plain_number(value: object, strong: bool = False) -> Any:
    """A member of an `IntEnum` as an `int`; from 2.1 on, NumPy takes it for a `strong` one."""
    if not isinstance(value, enum.Enum) or not isinstance(value, int):
        return value
    return np.asarray(value)[()] if strong and since("2.1.0") else int(value)


def is_fixed(value: object) -> bool:
    """Whether a real object can stand for itself in a recording, as it never changes."""
    if type(value) is tuple:
        return all(map(is_fixed, value))
    is_atom = isinstance(value, (*BY_IDENTITY, str, np.dtype)) or is_number(value)
    return is_atom and not subclasses.obstacle(value)


def exact_key(value: Any) -> Hashable:
    """Tells apart the constants that are equal but behave differently: 1, 1.0, True; 0.0, -0.0."""
    if isinstance(value, tuple):
        return type(value), *map(exact_key, value)
    spelling: Hashable = repr(value) if isinstance(value, float | complex | np.inexact) else value
    return value.__class__, spelling


def same_constants(found: Collection[Any], known: tuple[Any, ...]) -> bool:
    """Whether a dict's keys or a set's items are exactly these, in this order."""
    if len(found) == len(known) and all(map(operator.is_, found, known)):
        return True
    if {*map(type, found), *map(type, known)} in ({str}, {int}):
        return tuple(found) == known
    return exact_key(tuple(found)) == exact_key(known)
