"""The kinds of numbers, and exact comparisons of constants."""

from __future__ import annotations

import operator
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DTYPES, INT64_RANGE, DType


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
_PYTHON_KINDS = {cls: ScalarKind(np.dtype(cls), True) for cls in PYTHON_TYPES.values()}


def kind_of(value: object) -> ScalarKind | None:
    """The kind of a number, constant or not; None for anything else."""
    if isinstance(value, HasScalarKind):
        return value.kind
    if isinstance(value, np.generic) and value.dtype in DTYPES:
        return ScalarKind(value.dtype, False)
    return _PYTHON_KINDS.get(type(value))


def is_huge(value: object) -> bool:
    return type(value) is int and not INT64_RANGE[0] <= value <= INT64_RANGE[1]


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


MODERATE = 2**40  # Ints below this are guarded to stay so, which spares most overflow checks.


def same_members(found: Collection[Any], known: tuple[Any, ...]) -> bool:
    """Whether a set's items are exactly these, in any order."""
    if len(found) == len(known) and all(map(operator.is_, found, known)):
        return True
    if {*map(type, found), *map(type, known)} in ({str}, {int}):
        return found == set(known)
    return {*map(exact_key, found)} == {*map(exact_key, known)} and len(found) == len(known)
