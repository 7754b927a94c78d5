"""Layouts: how the values of one field lie in columns, both in the program and for Python.

A layout is to the heap what a carried type is to a region. It names no value of a recording, so it
outlives the attempt that has found it.
"""

from __future__ import annotations

import abc
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Region, Spec, as_affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, Array, Scalar
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.markers import UNSET
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.numbers import is_number
from ..values.scalars import SymScalar, may_be_promoted
from ..values.union import SymUnion
from .polyfilled import Polyfilled

Column: TypeAlias = list[Any]
MOST_CONSTANTS = 24  # Of one class. With more of them, a field holds numbers in a table of objects.
_MOST_FORMS = 40
_NO_ROW = Affine(-1)


class Mismatch(Exception):
    """A call brings objects that the program was not recorded for."""


def require(holds: object) -> None:
    if not holds:
        raise Mismatch


class Objects(Protocol):
    """What a form needs of the `Image`."""

    singles: dict[Hashable, Any]
    table: list[Any]
    polyfilled: Polyfilled

    def rows(self, pool: Any, reals: list[Any]) -> list[int]: ...

    def objects(self, pool: Any, rows: list[int]) -> list[Any]: ...

    def codes(self, reals: list[Any]) -> list[int]: ...


class Form(abc.ABC):
    """One sort of value that a field may hold. Forms never change, and compare by identity."""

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

    def join(self, other: Form) -> Form | None:
        """One form for the values of two of the same class; itself if it holds the other's."""
        return None

    def generalised(self) -> Form | None:
        """The form to take once a layout has too many of this class."""
        return None

    # In the program.

    @abc.abstractmethod
    def holds(self, value: Any) -> bool:
        """Whether a value of recorded code has this form. It is no union."""

    @abc.abstractmethod
    def build(self, operands: Iterator[Operand]) -> Any: ...

    def flatten(self, value: Any) -> Sequence[Operand | None]:
        """An operand for each column, or None where any will do."""
        return []

    # In Python.

    def accepts(self, real: Any) -> bool:
        """Whether a real value of its class has this form."""
        return True

    @abc.abstractmethod
    def load(self, reals: list[Any], image: Objects) -> list[Column]:
        """The columns of real values of its class. Raises `Mismatch` for one of another form."""

    @abc.abstractmethod
    def dump(self, columns: list[Column], count: int, image: Objects) -> list[Any]:
        """The real values in columns of that length."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A tag if there are several forms, and then the columns of each."""

    forms: tuple[Form, ...] = ()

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

    def join(self, others: Iterable[Form]) -> Layout:
        """The layout that holds these forms too. That is this very object if it does already."""
        forms = list(self.forms)
        for new in others:
            forms = _with(forms, new)
            if sum(own.cls is new.cls for own in forms) > MOST_CONSTANTS:
                forms = _with(forms, new.generalised() or new)
            if len(forms) > 2 * _MOST_FORMS:  # Each further one would be held against them all.
                break
        if len(forms) > _MOST_FORMS:
            raise Unsupported("a field or a list holds too many different types")
        is_same = len(forms) == len(self.forms) and all(map(operator.is_, forms, self.forms))
        return self if is_same else Layout(tuple(forms))

    def build(self, operands: Iterator[Operand]) -> Any:
        if len(self.forms) <= 1:
            return self.forms[0].build(operands) if self.forms else UNSET
        tag = as_affine(next(operands))
        return SymUnion(tag, {k: form.build(operands) for k, form in enumerate(self.forms)})

    def flatten(self, value: object) -> list[Operand | None]:
        operands: list[Operand | None] = [None] * len(self.specs)
        for test, plain in cases(value):
            number = next(k for k, form in enumerate(self.forms) if form.holds(plain))
            span, parts = self._spans[number], self.forms[number].flatten(plain)
            operands[span] = [_chosen(test, *pair) for pair in zip(parts, operands[span])]
            if len(self.forms) > 1:
                operands[0] = _chosen(test, Affine(number), operands[0])
        # A reference that is left in a column would keep its container from being collected.
        return [_NO_ROW if o is None and pool else o for o, pool in zip(operands, self.targets)]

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


def _with(forms: list[Form], new: Form) -> list[Form]:
    """The new form takes the place of the first one that it joins, and swallows the others."""
    kept: list[Form] = []
    place = None
    for own in forms:
        if own.cls is new.cls and (both := own.join(new) or new.join(own)):
            new, place = both, len(kept) if place is None else place
        else:
            kept.append(own)
    kept.insert(len(kept) if place is None else place, new)
    return kept


def cases(value: object) -> Iterator[tuple[Operand, Any]]:
    """What a value may be in plain Python, each with its test. The last true one holds."""
    rec = current()
    if isinstance(value, SymUnion):
        for number, alternative in value.alternatives.items():
            test = integers.equal(rec, value.tag, number)
            if rec.decided(test) is not False:
                yield from ((rec.both(test, inner), plain) for inner, plain in cases(alternative))
    elif isinstance(value, SymScalar) and may_be_promoted(value):
        yield TRUE, SymScalar(value.operand, value.weak)
        yield from ((flag, value.in_case(case)) for case, flag in value.others.items())
    elif value is not UNSET:
        yield TRUE, value


def merged(value: Any, merge: Callable[[SymUnion], Any] = lambda u: u.split(lambda n: n)) -> Any:
    """The value with each union of numbers in it as that would be after a merge of paths."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [merged(item, merge) for item in value])
    is_numeric = isinstance(value, SymUnion) and all(map(is_number, value.alternatives.values()))
    return merge(value) if is_numeric else value


def _chosen(test: Operand, new: Operand | None, old: Operand | None) -> Operand | None:
    if new is None or old is None:
        return old if new is None else new
    if isinstance(new.type, Scalar):
        return current().select(test, new, old)
    return current().branch(test, Region(results=(new,)), Region(results=(old,)))[0]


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
