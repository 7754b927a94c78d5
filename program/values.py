"""What an op takes: an SSA value, a constant, or an integer that is affine in SSA values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .types import INT, Array, DType, Opaque, Scalar, Type

if TYPE_CHECKING:
    from .ir import Node, Region

INT64_RANGE = (-(2**63), 2**63 - 1)
AXIS_RANGE = (0, 2**48)

_serials = itertools.count()


class Value:
    """A result of a node, a parameter of a region, or the length of one axis of either.

    Defining an array also defines the sizes in `binds`. An integer carries what is known of it:
    `limits` is a constant range, `lower_bounds` and `upper_bounds` name older values, and `equal`
    is what an entry guard has proved it to be.
    """

    def __init__(self, type_: Type, region: Region, node: Node | None = None) -> None:
        self.type = type_
        self.region = region
        self.node = node
        self.serial = next(_serials)
        self.name = ""
        self.shape: tuple[Affine, ...] = ()
        self.binds: tuple[tuple[int, Value], ...] = ()
        self.length_of: Value | None = None
        self.limits = INT64_RANGE
        self.lower_bounds: tuple[Affine, ...] = ()
        self.upper_bounds: tuple[Affine, ...] = ()
        self.equal: Affine | None = None

    def __repr__(self) -> str:
        return f"%{self.name or self.serial}"


class Affine:
    """An int64 operand: `constant + sum(factor * value)`, exact in 64 bits."""

    __slots__ = ("constant", "terms")
    type = INT
    shape: tuple[Affine, ...] = ()

    def __init__(self, constant: int, terms: tuple[tuple[Value, int], ...] = ()) -> None:
        self.constant = constant
        self.terms = terms  # Oldest value first; no factor is zero.

    @staticmethod
    def of(number: Affine | Value | int) -> Affine:
        if isinstance(number, Affine):
            return number
        return Affine(0, ((number, 1),)) if isinstance(number, Value) else Affine(int(number))

    @property
    def known(self) -> int | None:
        """The number, if it is a constant or guards have made it one."""
        size = self.resolved()
        return None if size.terms else size.constant

    def resolved(self) -> Affine:
        """The same number, without the values that guards have proved equal to something else."""
        for value, _ in self.terms:  # This is the recorder's most frequent call.
            if value.equal is not None:
                break
        else:
            return self
        total = Affine(self.constant)
        for value, factor in self.terms:
            total += (Affine.of(value) if value.equal is None else value.equal.resolved()) * factor
        return total

    def same(self, other: Affine | int) -> bool:
        """Whether both are equal given the guards. `==` compares only the expressions."""
        return self is other or (self - other).known == 0

    def substitute(self, replacements: Mapping[Value, Any]) -> Affine:
        total = Affine(self.constant)
        for value, factor in self.terms:
            total += Affine.of(replacements.get(value, value)) * factor
        return total

    def __add__(self, other: Affine | int) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.constant + other, self.terms)
        if not (self.terms and other.terms):
            return Affine(self.constant + other.constant, self.terms or other.terms)
        factors = dict(self.terms)
        for value, factor in other.terms:
            factors[value] = factors.get(value, 0) + factor
        terms = sorted((term for term in factors.items() if term[1]), key=lambda t: t[0].serial)
        return Affine(self.constant + other.constant, tuple(terms))

    def __mul__(self, factor: int) -> Affine:
        if factor == 1:
            return self
        terms = tuple((value, old * factor) for value, old in self.terms) if factor else ()
        return Affine(self.constant * factor, terms)

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        return self + -other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Affine) and (self.constant, self.terms) == (
            other.constant,
            other.terms,
        )

    def __hash__(self) -> int:
        return hash((self.constant, self.terms))

    def __repr__(self) -> str:
        return " + ".join([*(f"{n}*{value}" for value, n in self.terms), str(self.constant)])


@dataclass(frozen=True, eq=False)
class Const:
    """A NumPy scalar; or, with no value, `undef`: a phi's source on a path that never reads it."""

    type: Type
    value: Any = None

    @property
    def shape(self) -> tuple[Affine, ...]:
        return (Affine(0),) * self.type.ndim if isinstance(self.type, Array) else ()

    def _bits(self) -> tuple[Type, bytes | None]:
        return self.type, None if self.value is None else self.value.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._bits() == other._bits()

    def __hash__(self) -> int:
        return hash(self._bits())


Operand: TypeAlias = Value | Affine | Const
Shape: TypeAlias = tuple[Affine, ...]

TRUE = Const(Scalar(np.dtype(np.bool_)), np.True_)
FALSE = Const(Scalar(np.dtype(np.bool_)), np.False_)


def constant(number: Any, dtype: DType) -> Operand:
    return Affine(int(number)) if dtype == INT.dtype else Const(Scalar(dtype), dtype.type(number))


def undefined(type_: Type) -> Operand:
    return Affine(0) if type_ == INT else Const(type_)


def is_undefined(operand: Operand) -> bool:
    return isinstance(operand, Const) and operand.value is None


def as_operand(value: Value) -> Operand:
    """An int64 scalar is always used as an `Affine`."""
    return Affine.of(value) if value.type == INT else value


def as_affine(operand: Operand) -> Affine:
    assert isinstance(operand, Affine), operand
    return operand


def known(operand: Operand) -> Any:
    """The operand as a NumPy scalar if it is a constant, else None."""
    if isinstance(operand, Affine):
        return None if operand.known is None else np.int64(wrapped(operand.known))
    return operand.value if isinstance(operand, Const) else None


def wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def substitute(operand: Operand, mapped: Mapping[Value, Operand]) -> Operand:
    if isinstance(operand, Affine):
        return operand.substitute(mapped)
    return mapped.get(operand, operand) if isinstance(operand, Value) else operand


def values_in(*operands: Operand) -> Iterator[Value]:
    for operand in operands:
        if isinstance(operand, Affine):
            for value, _ in operand.terms:
                yield value
        elif isinstance(operand, Value):
            yield operand


def is_array(operand: Operand) -> bool:
    return isinstance(operand.type, Array)


def array_type(operand: Operand) -> Array:
    assert isinstance(operand.type, Array), operand
    return operand.type


def dtype_of(operand: Operand) -> DType:
    type_ = operand.type
    assert not isinstance(type_, Opaque)
    return type_.dtype if isinstance(type_, Scalar | Array) else type_.item.dtype


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(m.same(n) for m, n in zip(a, b, strict=True))
