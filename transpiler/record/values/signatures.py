"""The exact types of immutable values: numbers, constants, and tuples of them.

A host call whose result has one of a few signatures hands it to the program as plain numbers.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Value
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, Scalar
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime.markers import UNSET
from tostatic.transpiler.calltime.numbers import exact_key, is_huge, kind_of
from ..core.errors import Unsupported
from .characters import Characters
from .numbers import is_fixed, is_number
from .protocol import describe, symbolic
from .scalars import scalar
from .text import is_text, text_of
from .union import SymUnion

_MOST = 16  # Signatures of one value.


class Signature:
    def types(self) -> list[Scalar]:
        """Those of its numbers."""
        return []

    def build(self, operands: Iterator[Operand]) -> Any:
        raise NotImplementedError

    def numbers_of(self, real: Any) -> list[Any] | None:
        """Those of a real object; None if it has another signature."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Number(Signature):
    cls: type

    def types(self) -> list[Scalar]:
        return [Scalar(np.dtype(self.cls))]

    def build(self, operands: Iterator[Operand]) -> Any:
        operand = next(operands)
        operand = as_operand(operand) if isinstance(operand, Value) else operand
        return scalar(operand, not issubclass(self.cls, np.generic))

    def numbers_of(self, real: Any) -> list[Any] | None:
        return [real] if type(real) is self.cls and not is_huge(real) else None


@dataclass(frozen=True)
class _Constant(Signature):
    key: Hashable
    value: object = field(compare=False)

    def build(self, operands: Iterator[Operand]) -> Any:
        return self.value

    def numbers_of(self, real: Any) -> list[Any] | None:
        return [] if is_fixed(real) and exact_key(real) == self.key else None


@dataclass(frozen=True)
class _Text(Signature):
    """Any string, as the argument of a trial. Its one number is its length."""

    def types(self) -> list[Scalar]:
        return [INT]

    def build(self, operands: Iterator[Operand]) -> Any:
        length = next(operands)
        assert isinstance(length, Value)
        return text_of(Characters.unknown(Affine.of(length)))


@dataclass(frozen=True)
class _Tuple(Signature):
    cls: type[tuple[Any, ...]]
    parts: tuple[Signature, ...]

    def types(self) -> list[Scalar]:
        return [each for part in self.parts for each in part.types()]

    def build(self, operands: Iterator[Operand]) -> Any:
        return tuple.__new__(self.cls, [part.build(operands) for part in self.parts])

    def numbers_of(self, real: Any) -> list[Any] | None:
        if type(real) is not self.cls or len(real) != len(self.parts):
            return None
        found = [part.numbers_of(item) for part, item in zip(self.parts, real)]
        return None if None in found else [number for each in found for number in each or ()]


def signatures_of(value: Any, any_text: bool = False) -> list[Signature]:
    """All that a value may have. An external object counts as a constant."""
    of = functools.partial(signatures_of, any_text=any_text)
    found: Iterator[Signature]
    if value is UNSET:
        return []
    if any_text and is_text(value):
        return [_Text()]
    if isinstance(value, SymUnion):
        found = (each for one in value.alternatives.values() for each in of(one))
    elif isinstance(value, tuple):
        rows = itertools.product(*map(of, value))
        found = (_Tuple(type(value), row) for row in itertools.islice(rows, _MOST + 1))
    elif is_number(value):
        found = map(_Number, sorted(symbolic(value).python_types(), key=str))
    elif is_fixed(value) or symbolic(value).source:
        return [_Constant(symbolic(value).source or exact_key(value), value)]
    else:
        raise Unsupported(f"{describe(value)} goes into, or comes out of, a cache of Python's")
    if len(signatures := list(dict.fromkeys(found))) > _MOST:
        raise Unsupported("a value has too many different types here")
    return signatures


def flattened(signatures: Sequence[Signature], real: object) -> list[Any]:
    """The position of the object's signature, or -1; and numbers for each of them."""
    tag, numbers = -1, []
    for position, signature in enumerate(signatures):
        found = signature.numbers_of(real)
        tag = tag if found is None else position
        numbers += found or [each.dtype.type(0) for each in signature.types()]
    return [tag, *numbers]


def is_immutable(value: Any) -> bool:
    if isinstance(value, SymUnion | tuple):
        parts = value if isinstance(value, tuple) else value.alternatives.values()
        return all(map(is_immutable, parts))
    is_plain = value is UNSET or is_number(value) or is_fixed(value)
    return is_plain or symbolic(value).python_types() == {str}


def number_kinds(value: object) -> Hashable:
    return tuple(map(number_kinds, value)) if isinstance(value, tuple) else kind_of(value)
