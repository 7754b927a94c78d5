"""The values that rewritten code sees in place of run-time ones. Constants stay what they are.

Their operators are installed by `operators`, and their attributes answered by `access`.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from types import (
    BuiltinFunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from tostatic.program.ir import INT64_RANGE, Affine, Operand, Shape
from tostatic.program.types import DTYPES, Array, DType
from tostatic.program.values import FALSE, array_type, constant, dtype_of, known
from ..library.registry import since
from . import subclasses
from .context import ACTIVE, give_up

ScalarKind: TypeAlias = tuple[DType, bool]
"""A scalar's dtype, and whether it is a Python number: weak, as in NEP 50."""

PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}
_PYTHON_DTYPES = {cls: np.dtype(cls) for cls in PYTHON_TYPES.values()}
BY_IDENTITY = (
    *(type(None), bool, type(...), type(NotImplemented), type, ModuleType, enum.Enum, np.ufunc),
    *(BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType, MemberDescriptorType),
    *(property, cached_property, staticmethod, classmethod, type(np.sum), np.finfo, np.iinfo),
)


class Symbolic:
    """Something whose contents are known only at run time. Python must never look into it."""

    __array_ufunc__ = None  # NumPy scalars leave mixed arithmetic to us.
    what = "value"

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        give_up(f"Python needs the contents of a run-time {self.what} here")

    __array__ = __float__ = __complex__ = __format__ = __str__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return self._refuse() if ACTIVE.get(None) else f"<run-time {self.what}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class SymScalar(Symbolic):
    """A Python number if `weak`, else a NumPy scalar.

    If numbers of several types met at a merge, plain Python would hold one of `possible_types`.
    `was_promoted` then tells at run time whether that is another type than this one.
    """

    what = "number"
    shape: Shape = ()
    ndim = 0

    def __init__(
        self,
        operand: Operand,
        weak: bool,
        possible_types: frozenset[ScalarKind] = frozenset(),
        promoted: Operand = FALSE,
    ) -> None:
        self.operand, self.weak, self.possible_types, self.was_promoted = (
            operand,
            weak,
            possible_types,
            promoted,
        )
        self.dtype = dtype_of(operand)

    @property
    def other_kinds(self) -> list[ScalarKind]:
        """What it may be in plain Python when `promoted` is true."""
        return [kind for kind in self.possible_types if kind != (self.dtype, self.weak)]


class SymArray(Symbolic):
    what = "array"
    weak = False
    possible_types: frozenset[ScalarKind] = frozenset()

    def __init__(self, operand: Operand) -> None:
        self.operand = operand
        self.type: Array = array_type(operand)
        self.dtype, self.ndim = self.type.dtype, self.type.ndim
        self.temporary = False  # Read for an augmented assignment: nobody else can see it.
        if rec := ACTIVE.get(None):
            rec.arrays.append(self)

    @property
    def shape(self) -> Shape:
        return tuple(size.resolved() for size in self.operand.shape)


Numeric: TypeAlias = SymScalar | SymArray


class SymUnion(Symbolic):
    """One of several values with no common type, such as None or an array: number `tag`."""

    def __init__(self, tag: Affine, alternatives: dict[int, Any]) -> None:
        self.tag, self.alternatives = tag, alternatives


class Poison(Symbolic):
    """A value that cannot be recorded. Only using it ends the recording."""

    def __init__(self, problem: str, hint: str) -> None:
        self.problem, self.hint = problem, hint


class LazyCall(Symbolic):
    """`function(*args)`, a string or an exception, which Python makes when it is needed."""

    what = "string"

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args


@dataclass(frozen=True, eq=False)
class Bound:
    """A method, or a `functools.partial`."""

    function: Any
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()


def scalar(operand: Operand, weak: bool) -> Any:
    """The operand as recorded code sees it: a real number if it is a constant."""
    value = known(operand)
    if value is None:
        return SymScalar(operand, weak)
    return value.item() if weak else value


def numeric(operand: Operand) -> Any:
    """An array, or a NumPy scalar."""
    return SymArray(operand) if isinstance(operand.type, Array) else scalar(operand, False)


def integers_of(sizes: Iterable[Affine]) -> tuple[Any, ...]:
    return tuple(scalar(size, True) for size in sizes)


def kind_of(value: Any) -> ScalarKind | None:
    """The kind of a number, constant or not; None for anything else."""
    if isinstance(value, SymScalar):
        return value.dtype, value.weak
    if type(value) in _PYTHON_DTYPES:
        return _PYTHON_DTYPES[type(value)], True
    if isinstance(value, np.generic) and value.dtype in DTYPES:
        return value.dtype, False
    return None


def is_number(value: Any) -> bool:
    return kind_of(value) is not None


def plain_number(value: Any, strong: bool = False) -> Any:
    """A member of an `IntEnum` as an `int`; from 2.1 on, NumPy takes it for a `strong` one."""
    if not isinstance(value, enum.Enum) or not isinstance(value, int):
        return value
    return np.asarray(value)[()] if strong and since("2.1.0") else int(value)


def is_fixed(value: Any) -> bool:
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
    return exact_key(tuple(found)) == exact_key(known)


def is_huge(value: Any) -> bool:
    return type(value) is int and not INT64_RANGE[0] <= value <= INT64_RANGE[1]


def as_symbol(value: Any) -> SymScalar:
    """A number as a `SymScalar`, even if it is a constant."""
    if isinstance(value, SymScalar):
        return value
    kind = kind_of(value)
    if kind is None or is_huge(value):
        give_up(f"{describe(value)} stands where a number of at most 64 bits is needed")
    return SymScalar(constant(value, kind[0]), kind[1])


def describe(value: Any) -> str:
    """The value in the message of a refusal. One that has a refusal of its own gives that."""
    if isinstance(value, Poison) and value.problem:
        give_up(value.problem, value.hint)
    if isinstance(value, Symbolic):
        return f"a run-time {value.what}"
    return f"a value of type `{type(value).__name__}`"
