"""What sort of number or constant a value is."""

from __future__ import annotations

import enum
from functools import cached_property
from types import (
    BuiltinFunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.versions import since
from . import subclasses

BY_IDENTITY = (
    *(type(None), bool, type(...), type(NotImplemented), type, ModuleType, enum.Enum, np.ufunc),
    *(BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType, MemberDescriptorType),
    *(property, cached_property, staticmethod, classmethod, type(np.sum), np.finfo, np.iinfo),
)
_PLAIN_ATOMS = frozenset((type(None), bool, int, float, str, np.ufunc, ModuleType, type(np.sum)))


def is_weak(value: object) -> bool:
    kind = kind_of(value)
    return kind is not None and kind.weak


def is_number(value: object) -> bool:
    return kind_of(value) is not None


def plain_number(value: object, strong: bool = False) -> Any:
    """A member of an `IntEnum` as an `int`; from 2.1 on, NumPy takes it for a `strong` one."""
    if not isinstance(value, enum.Enum) or not isinstance(value, int):
        return value
    return np.asarray(value)[()] if strong and since("2.1.0") else int(value)


def is_fixed(value: object) -> bool:
    """Whether a real object can stand for itself in a recording, as it never changes."""
    if type(value) in _PLAIN_ATOMS:
        return True
    if type(value) is tuple:
        return all(map(is_fixed, value))
    is_atom = isinstance(value, (*BY_IDENTITY, str, np.dtype)) or is_number(value)
    return is_atom and not subclasses.obstacle(value)
