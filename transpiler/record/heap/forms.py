"""The forms of the values that the heap holds, and the proxies of those it knows only by a code."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from tostatic.program import types
from tostatic.program.ir import Affine, Operand, Spec, as_affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, Array, Scalar
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import ScalarKind, exact_key, is_huge, kind_of
from ..core.recorder import current
from ..values.array import SymArray
from ..values.function import SymFunction
from ..values.mutable import Mutable
from ..values.protocol import symbolic
from ..values.scalars import as_symbol, scalar
from ..values.text import LazyCall
from .coded import Coded, coded
from .layouts import Column, Form, Layout, Objects, require
from .pools import Pool
from .reals import Keys
from .references import ReferenceType, class_of
from .storage import storage


@dataclass(frozen=True, eq=False)
class NumberForm(Form):
    cls: type
    kind: ScalarKind

    def specs(self) -> list[Spec]:
        return [Spec(Scalar(self.kind.dtype))]

    def join(self, other: Form) -> Form | None:
        return self if isinstance(other, NumberForm) else None

    def holds(self, value: Any) -> bool:
        return kind_of(value) == self.kind and not is_huge(value)

    def build(self, operands: Iterator[Operand]) -> Any:
        return scalar(next(operands), self.kind.weak)

    def flatten(self, value: Any) -> Sequence[Operand]:
        return [as_symbol(value).operand]

    def accepts(self, real: Any) -> bool:
        return not is_huge(real)

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        return [reals if self.kind.weak else np.array(reals, self.kind.dtype).tolist()]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return columns[0] if self.kind.weak else list(np.array(columns[0], self.kind.dtype))


@dataclass(frozen=True, eq=False)
class ArrayForm(Form):
    array: Array
    shape: tuple[int | None, ...]  # The lengths that all the arrays have.
    cls: type = np.ndarray

    def specs(self) -> list[Spec]:
        return [Spec(self.array, tuple(None if n is None else Affine(n) for n in self.shape))]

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

    def accepts(self, real: Any) -> bool:
        own = self.array
        return (real.dtype, real.ndim, real.flags.writeable) == (own.dtype, own.ndim, own.writable)

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        """The executor checks dtypes and layouts, as it does for any input."""
        for shape in {*map(operator.attrgetter("shape"), reals)}:
            require(all(m in (None, n) for m, n in zip(self.shape, shape, strict=True)))
        return [reals]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return columns[0]


@dataclass(frozen=True, eq=False)
class ConstantForm(Form):
    """None, a string, a member of an enum, a function: a field holds one of only a few."""

    cls: type
    value: Any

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

    def accepts(self, real: Any) -> bool:
        if self.cls is Keys:
            return exact_key(real) == exact_key(self.value)
        return real is self.value or (self.cls in (int, str) and real == self.value)

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        if self.cls is Keys:  # Keys that are no strings may be equal and yet of different types.
            is_text = all(type(key) is str for key in self.value)
            require(all(map(self.value.__eq__ if is_text else self.accepts, reals)))
        else:
            require(
                all(map(operator.is_, reals, repeat(self.value))) or all(map(self.accepts, reals))
            )
        return []

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return [self.value] * count


MISSING = ConstantForm(type(UNBOUND), UNBOUND)


@dataclass(frozen=True, eq=False)
class SingleForm(Form):
    """An external object that all the containers share, such as a random generator."""

    cls: type
    key: Hashable
    is_container: bool
    is_made: bool = False  # It is a generator of the program's own, which is known by its holder.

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

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        if reals:
            require(not self.is_made)
            require(
                all(map(operator.is_, reals, repeat(image.singles.setdefault(self.key, reals[0]))))
            )
        return []

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        single = image.singles[self.key]
        return [single[0] if self.is_made else single] * count


@dataclass(frozen=True, eq=False)
class CodedForm(Form):
    """Any objects of one class, which stay in a table of the image."""

    cls: type

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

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

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        return [image.codes(reals)]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return list(map(image.table.__getitem__, columns[0]))


@dataclass(frozen=True, eq=False)
class ReferenceForm(Form):
    """For a pool of a polyfill class, `cls` is the class that it stands for."""

    cls: type
    target: Pool

    @property
    def pool(self) -> Pool:
        return self.target.find()

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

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

    def accepts(self, real: Any) -> bool:
        return self.pool.is_loaded or self.pool.cls is self.cls

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        if self.pool.cls is not self.cls:
            require(self.pool.is_loaded or not reals)
            reals = list(map(image.polyfilled.instance, reals))
        return [image.rows(self.pool, reals)]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return image.objects(self.pool, columns[0])


@dataclass(frozen=True, eq=False)
class TupleForm(Form):
    """A tuple of one length, by value. So is text that a `function` makes of such a tuple."""

    cls: type
    parts: tuple[Layout, ...]
    function: Callable[..., Any] | None = None

    def specs(self) -> list[Spec]:
        return [spec for part in self.parts for spec in part.specs]

    def targets(self) -> list[Any]:
        return [pool for part in self.parts for pool in part.targets]

    def _is_like(self, function: object, length: int) -> bool:
        return function is self.function and length == len(self.parts)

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

    def accepts(self, real: Any) -> bool:
        return self._is_like(None, len(real))

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        require({*map(len, reals)} <= {len(self.parts)} and not (reals and self.function))
        items = (list(map(operator.itemgetter(k), reals)) for k in range(len(self.parts)))
        return [c for part, own in zip(self.parts, items) for c in part.load(own, image)]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        rest = iter(columns)
        items = [
            part.dump(list(itertools.islice(rest, len(part.specs))), count, image)
            for part in self.parts
        ]
        rows = list(zip(*items, strict=True)) if items else [()] * count
        if self.function:
            return list(itertools.starmap(self.function, rows))
        return rows if self.cls is tuple else list(map(tuple.__new__, repeat(self.cls), rows))
