"""The codec of each form of value that the heap holds."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable
from itertools import repeat
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Spec
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, Array, DType, Scalar
from .. import plain_views
from ..numbers import ScalarKind, exact_key, is_huge
from .codecs import Codec, Column, FieldCodec, Objects, require
from .reals import Keys
from .schemas import PoolSchema


@dataclass(frozen=True, eq=False)
class NumberCodec(Codec):
    cls: type
    kind: ScalarKind

    def specs(self) -> list[Spec]:
        return [Spec(Scalar(self.kind.dtype))]

    def accepts(self, real: Any) -> bool:
        return not is_huge(real)

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        return [reals if self.kind.weak else np.array(reals, self.kind.dtype).tolist()]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return columns[0] if self.kind.weak else list(np.array(columns[0], self.kind.dtype))


@dataclass(frozen=True, eq=False)
class ArrayCodec(Codec):
    array: Array
    shape: tuple[int | None, ...]  # The lengths that all the arrays have.
    cls: type = np.ndarray

    def specs(self) -> list[Spec]:
        return [Spec(self.array, tuple(None if n is None else Affine(n) for n in self.shape))]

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
class ConstantCodec(Codec):
    """None, a string, a member of an enum, a function: a field holds one of only a few."""

    cls: type
    value: Any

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


@dataclass(frozen=True, eq=False)
class SingleCodec(Codec):
    """An external object that all the containers share, such as a random generator."""

    cls: type
    key: Hashable
    is_container: bool
    is_made: bool = False  # It is a generator of the program's own, which is known by its holder.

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
class CodedCodec(Codec):
    """Any objects of one class, which stay in a table of the image."""

    cls: type

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        return [image.codes(reals)]

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        return list(map(image.table.__getitem__, columns[0]))


@dataclass(frozen=True, eq=False)
class ReferenceCodec(Codec):
    """For a pool of a polyfill class, `cls` is the class that it stands for."""

    cls: type
    target: PoolSchema

    @property
    def pool(self) -> Any:
        return self.target.find()

    def specs(self) -> list[Spec]:
        return [Spec(INT)]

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
class TupleCodec(Codec):
    """A tuple of one length, by value. So is text that a `function` makes of such a tuple."""

    cls: type
    parts: tuple[FieldCodec, ...]
    function: Callable[..., Any] | None = None

    def specs(self) -> list[Spec]:
        return [spec for part in self.parts for spec in part.specs]

    def targets(self) -> list[Any]:
        return [pool for part in self.parts for pool in part.targets]

    def _is_like(self, function: object, length: int) -> bool:
        return function is self.function and length == len(self.parts)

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


@dataclass(frozen=True, eq=False)
class ViewCastCodec(Codec):
    """The columns are those of the plain view. An array of a subclass has no attributes here."""

    cls: type
    dtype: DType
    plain: Codec

    @property
    def _is_element(self) -> bool:
        return issubclass(self.cls, np.generic)

    @property
    def _is_subclass(self) -> bool:
        return not self._is_element and self.cls not in (np.ndarray, np.recarray)

    @property
    def _is_date(self) -> bool:
        return isinstance(self.plain, NumberCodec)

    def specs(self) -> list[Spec]:
        return self.plain.specs()

    def accepts(self, real: Any) -> bool:
        return plain_views.is_same(real.dtype, self.dtype) and (
            self._is_date or self.plain.accepts(plain_view_of(real))
        )

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        require(all(plain_views.is_same(real.dtype, self.dtype) for real in reals))
        if self._is_date:
            return [np.array(reals, self.dtype).view(np.int64).tolist()]
        require(not (self._is_subclass and any(map(vars, reals))))
        return self.plain.load([*map(plain_view_of, reals)], image)

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        (column,) = columns
        if self._is_date:
            return list(np.array(column, np.int64).view(self.dtype))
        if self._is_subclass:
            return [plain_views.as_subclass(plain, self.cls, None) for plain in column]
        if self._is_element:
            return [plain_views.as_element(plain, self.dtype) for plain in column]
        return [
            plain_views.as_dtype(plain, self.dtype, self.cls is np.recarray) for plain in column
        ]


def plain_view_of(real: Any) -> Any:
    return plain_views.plain_view(real, plain_views.word_of(real.dtype))
