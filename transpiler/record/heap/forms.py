"""The forms of the values that the heap holds, and the proxies of those it knows only by a code."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tostatic.program import types
from tostatic.program.ir import Operand, as_affine
from tostatic.program.types import Array
from tostatic.transpiler.calltime.heap.forms import (
    ArrayCodec,
    CodedCodec,
    ConstantCodec,
    NumberCodec,
    ReferenceCodec,
    SingleCodec,
    TupleCodec,
)
from tostatic.transpiler.calltime.heap.reals import Keys
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import is_huge, kind_of
from ..core.recorder import current
from ..values.array import SymArray
from ..values.function import SymFunction
from ..values.mutable import Mutable
from ..values.protocol import symbolic
from ..values.scalars import as_symbol, scalar
from ..values.text import LazyCall
from .coded import Coded, coded
from .layouts import Form, Layout
from .pools import Pool
from .references import ReferenceType, class_of
from .storage import storage


class NumberForm(NumberCodec, Form):
    def join(self, other: Form) -> Form | None:
        return self if isinstance(other, NumberForm) else None

    def holds(self, value: Any) -> bool:
        return kind_of(value) == self.kind and not is_huge(value)

    def build(self, operands: Iterator[Operand]) -> Any:
        return scalar(next(operands), self.kind.weak)

    def flatten(self, value: Any) -> Sequence[Operand]:
        return [as_symbol(value).operand]


class ArrayForm(ArrayCodec, Form):
    def join(self, other: Form) -> Form | None:
        if not isinstance(other, ArrayForm):
            return None
        if not isinstance(common := types.join(self.array, other.array), Array):
            return None
        shape = tuple(m if m == n else None for m, n in zip(self.shape, other.shape, strict=True))
        is_same = (common, shape) == (self.array, self.shape)
        return self if is_same else ArrayForm(common, shape)

    def holds(self, value: Any) -> bool:
        return isinstance(value, SymArray) and types.join(self.array, value.type) is not None

    def build(self, operands: Iterator[Operand]) -> SymArray:
        return SymArray(next(operands))

    def flatten(self, value: SymArray) -> Sequence[Operand]:
        return [value.operand]


class ConstantForm(ConstantCodec, Form):
    def join(self, other: Form) -> Form | None:
        return self if isinstance(other, ConstantForm) and self.accepts(other.value) else None

    def generalised(self) -> Form | None:
        return None if self.cls is Keys else CodedForm(self.cls)

    def holds(self, value: Any) -> bool:
        real = value.real if isinstance(value, SymFunction) else value
        return type(real) is self.cls and self.accepts(real)

    def build(self, operands: Iterator[Operand]) -> Any:
        stands_for_itself = self.value is UNBOUND or self.cls in (Keys, int, str)
        return self.value if stands_for_itself else current().wrap(self.value)


MISSING = ConstantForm(type(UNBOUND), UNBOUND)


class SingleForm(SingleCodec, Form):
    def join(self, other: Form) -> Form | None:
        if isinstance(other, SingleForm) and other.key == self.key:
            return self
        if self.is_container:
            storage().adopt(self.key)
        return CodedForm(self.cls)

    def holds(self, value: Any) -> bool:
        return bool(storage().key_of(value) == self.key)

    def build(self, operands: Iterator[Operand]) -> Any:
        return storage().single(self.key)


class CodedForm(CodedCodec, Form):
    def join(self, other: Form) -> Form | None:
        return self if isinstance(other, CodedForm | ConstantForm | SingleForm) else None

    def holds(self, value: Any) -> bool:
        is_made = isinstance(value, LazyCall) and not isinstance(value, Coded)
        is_plain = kind_of(value) and not is_huge(value)
        if is_made or is_plain or isinstance(value, SymArray | tuple):
            return False
        return value is not UNBOUND and symbolic(value).python_types() == {self.cls}

    def build(self, operands: Iterator[Operand]) -> Any:
        return coded(self.cls, as_affine(next(operands)))

    def flatten(self, value: Any) -> Sequence[Operand]:
        return [storage().code_of(value)]


class ReferenceForm(ReferenceCodec, Form):
    target: Pool

    def join(self, other: Form) -> Form | None:
        if not isinstance(other, ReferenceForm) or other.pool.cls is not self.pool.cls:
            return None
        storage().merge(self.pool, other.pool)
        return self

    def holds(self, value: Any) -> bool:
        return isinstance(value, Mutable) and class_of(value) is self.pool.cls

    def build(self, operands: Iterator[Operand]) -> Any:
        return ReferenceType(self.pool).build(operands)

    def flatten(self, value: Any) -> Sequence[Operand]:
        return [storage().row_in(self.pool, value)]


class TupleForm(TupleCodec, Form):
    parts: tuple[Layout, ...]

    def join(self, other: Form) -> Form | None:
        if not (isinstance(other, TupleForm) and self._is_like(other.function, len(other.parts))):
            return None
        parts = tuple(a.join(b.forms) for a, b in zip(self.parts, other.parts, strict=True))
        return self if all(map(operator.is_, parts, self.parts)) else replace(self, parts=parts)

    def holds(self, value: Any) -> bool:
        if isinstance(value, LazyCall) and not isinstance(value, Coded):
            return self._is_like(value.function, len(value.args))
        return isinstance(value, tuple) and type(value) is self.cls and self.accepts(value)

    def build(self, operands: Iterator[Operand]) -> Any:
        items = tuple(part.build(operands) for part in self.parts)
        return LazyCall(self.function, items) if self.function else tuple.__new__(self.cls, items)

    def flatten(self, value: Any) -> Sequence[Operand | None]:
        items = value.args if self.function else value
        return [each for part, item in zip(self.parts, items) for each in part.flatten(item)]
