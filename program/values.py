"""Constants, and questions that can be asked of any operand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .ir import Affine, Const, Operand, Shape, Value
from .types import BOOL, INT, Array, DType, Opaque, Scalar, Type

TRUE = Const(BOOL, np.True_)
FALSE = Const(BOOL, np.False_)


def constant(number: Any, dtype: DType) -> Operand:
    return Affine(int(number)) if dtype == INT.dtype else Const(Scalar(dtype), dtype.type(number))


def undefined(type_: Type) -> Operand:
    return Affine(0) if type_ == INT else Const(type_)


def is_undefined(operand: Operand) -> bool:
    return isinstance(operand, Const) and operand.value is None


def as_operand(value: Value) -> Operand:
    """An int64 scalar is always used as an `Affine`."""
    return Affine.of(value) if value.type == INT else value


def known(operand: Operand) -> Any:
    """The operand as a NumPy scalar if it is a constant, else None."""
    if isinstance(operand, Affine):
        number = operand.known
        return None if number is None else np.int64(wrapped(number))
    return operand.value if isinstance(operand, Const) else None


def wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def substitute(operand: Operand, mapped: Mapping[Value, Operand]) -> Operand:
    if isinstance(operand, Affine):
        return operand.substitute(mapped)
    return mapped.get(operand, operand) if isinstance(operand, Value) else operand


def is_array(operand: Operand) -> bool:
    return isinstance(operand.type, Array)


def array_type(operand: Operand) -> Array:
    assert isinstance(operand.type, Array), operand
    return operand.type


def dtype_of(operand: Operand) -> DType:
    type_ = operand.type
    if isinstance(type_, (Scalar, Array)):
        return type_.dtype
    assert not isinstance(type_, Opaque)
    return type_.item.dtype


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(Affine.same, a, b))
