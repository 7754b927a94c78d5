"""Layouts: how the values of one field lie in columns, both in the program and for Python.

A layout is to the heap what a carried type is to a region. It names no value of a recording, so it
outlives the attempt that has found it.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Region, as_affine
from tostatic.program.types import Scalar
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.heap.codecs import Codec, FieldCodec
from tostatic.transpiler.calltime.markers import UNSET
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.numbers import is_number
from ..values.scalars import SymScalar, may_be_promoted
from ..values.union import SymUnion

MOST_CONSTANTS = 24  # Of one class. With more of them, a field holds numbers in a table of objects.
_MOST_FORMS = 40
_NO_ROW = Affine(-1)


class Form(Codec, abc.ABC):
    """One sort of value that a field may hold. Forms never change, and compare by identity."""

    def join(self, other: Form) -> Form | None:
        """One form for the values of two of the same class; itself if it holds the other's."""
        return None

    def generalised(self) -> Form | None:
        """The form to take once a layout has too many of this class."""
        return None

    @abc.abstractmethod
    def holds(self, value: Any) -> bool:
        """Whether a value of recorded code has this form. It is no union."""

    @abc.abstractmethod
    def build(self, operands: Iterator[Operand]) -> Any: ...

    def flatten(self, value: Any) -> Sequence[Operand | None]:
        """An operand for each column, or None where any will do."""
        return []


class Layout(FieldCodec):
    forms: tuple[Form, ...]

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
