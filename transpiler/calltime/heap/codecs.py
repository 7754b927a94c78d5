"""Codecs: how the real values of one field become columns of numbers and arrays, and back."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from tostatic.program.ir import Spec
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, Array
from .polyfilled import Polyfilled
from .portable import Portable

Column: TypeAlias = list[Any]


class Mismatch(Exception):
    """A call brings objects that the program was not recorded for."""


def require(holds: object) -> None:
    if not holds:
        raise Mismatch


class Objects(Protocol):
    """What a codec needs of the `Image`."""

    singles: dict[Hashable, Any]
    table: list[Any]
    polyfilled: Polyfilled

    def rows(self, pool: Any, reals: list[Any]) -> list[int]: ...

    def objects(self, pool: Any, rows: list[int]) -> list[Any]: ...

    def codes(self, reals: list[Any]) -> list[int]: ...


class Codec(Portable):
    """That of one *form*: one sort of value that a field may hold."""

    cls: type  # What its values are to Python.

    @property
    def pool(self) -> Any:
        """The pool that its values refer to, if they do."""
        return None

    def specs(self) -> list[Spec]:
        """One for each column."""
        return []

    def targets(self) -> list[Any]:
        """For each column, the pool that it refers to, or None."""
        return [self.pool] * len(self.specs())

    def accepts(self, real: Any) -> bool:
        """Whether a real value of its class has this form."""
        return True

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        """The columns of real values of its class. Raises `Mismatch` for one of another form."""
        raise NotImplementedError

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        """The real values in columns of that length."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class FieldCodec(Portable):
    """A tag if there are several forms, and then the columns of each."""

    forms: tuple[Codec, ...] = ()

    @cached_property
    def specs(self) -> list[Spec]:
        tag = [Spec(INT)] * (len(self.forms) > 1)
        return tag + [spec for form in self.forms for spec in form.specs()]

    @property
    def targets(self) -> list[Any]:
        tag = [None] * (len(self.forms) > 1)
        return tag + [pool for form in self.forms for pool in form.targets()]

    @cached_property
    def _spans(self) -> list[slice]:
        widths = (len(form.specs()) for form in self.forms)
        ends = itertools.accumulate(widths, initial=int(len(self.forms) > 1))
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        if len(self.forms) == 1 and {*map(type, reals)} <= {self.forms[0].cls}:
            return self.forms[0].load(reals, image)
        tags = self._tags(reals)
        columns = [tags] * (len(self.forms) > 1)
        for number, form in enumerate(self.forms):
            if not (specs := form.specs()):
                form.load(list(itertools.compress(reals, map(number.__eq__, tags))), image)
                continue
            own = [k for k, tag in enumerate(tags) if tag == number]
            for spec, part in zip(specs, form.load([reals[k] for k in own], image), strict=True):
                columns.append(column := [placeholder(spec)] * len(reals))
                scatter(column, own, part)
        return columns

    def _tags(self, reals: list[Any]) -> list[int]:
        by_class: dict[type, list[int]] = {}
        for number, form in enumerate(self.forms):
            by_class.setdefault(form.cls, []).append(number)

        def tag(real: object) -> int:
            for number in by_class.get(type(real), ()):
                if self.forms[number].accepts(real):
                    return number
            raise Mismatch

        if all(len(by_class.get(cls, ())) == 1 for cls in {*map(type, reals)}):
            only = {cls: numbers[0] for cls, numbers in by_class.items()}
            return list(map(only.__getitem__, map(type, reals)))
        known = {key: tag(real) for key, real in dict(zip(map(id, reals), reals)).items()}
        return list(map(known.__getitem__, map(id, reals)))

    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        if len(self.forms) <= 1:
            return self.forms[0].dump(columns, count, image) if self.forms else []
        reals = [None] * count
        for number in set(columns[0]):
            own = [k for k, tag in enumerate(columns[0]) if tag == number]
            parts = [gather(column, own) for column in columns[self._spans[number]]]
            scatter(reals, own, self.forms[number].dump(parts, len(own), image))
        return reals


def placeholder(spec: Spec) -> Any:
    """What a column holds in the rows that have another form."""
    if not isinstance(spec.type, Array):
        return 0
    ndim, dtype = spec.type.ndim, spec.type.dtype
    array = np.ndarray((0,) * ndim, dtype, strides=(dtype.itemsize,) * ndim)
    array.setflags(write=spec.type.writable)
    return array


def gather(column: Column, rows: Iterable[int]) -> Column:
    if isinstance(rows, range):
        return column[rows.start : rows.stop]
    return list(map(column.__getitem__, rows))


def scatter(column: Column, rows: Iterable[int], values: Iterable[Any]) -> None:
    exhaust(map(column.__setitem__, rows, values))


def exhaust(calls: Iterator[None]) -> None:
    """Make the calls of a `map` at the speed of C."""
    any(calls)
