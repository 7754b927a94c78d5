"""Predicates: what a guard demands of the value at its source."""

from __future__ import annotations

from collections.abc import Callable

from tostatic.program.quick_dataclass import dataclass
from .sources import Namer, Source


class Predicate:
    def test(self, subject: str, name: Namer) -> str:
        """A Python expression that is true if the predicate holds of the expression `subject`."""
        raise NotImplementedError


@dataclass(frozen=True)
class HasType(Predicate):
    cls: type

    def test(self, subject: str, name: Namer) -> str:
        return f"type({subject}) is {name(self.cls)}"


@dataclass(frozen=True)
class Is(Predicate):
    other: Source
    expected: bool = True

    def test(self, subject: str, name: Namer) -> str:
        return f"{subject} {'is' if self.expected else 'is not'} {name(self.other)}"


@dataclass(frozen=True)
class Equals(Predicate):
    value: object

    def test(self, subject: str, name: Namer) -> str:
        return f"{subject} == {name(self.value)}"


@dataclass(frozen=True)
class Between(Predicate):
    low: int
    high: int

    def test(self, subject: str, name: Namer) -> str:
        return f"{self.low} <= {subject} <= {self.high}"


@dataclass(frozen=True)
class HasLength(Predicate):
    length: int

    def test(self, subject: str, name: Namer) -> str:
        return f"len({subject}) == {self.length}"


@dataclass(frozen=True)
class CountDistinct(Predicate):
    """The value and the `others` are this many different objects between them."""

    others: tuple[Source, ...]
    count: int

    def test(self, subject: str, name: Namer) -> str:
        ids = ", ".join(f"id({each})" for each in (subject, *map(name, self.others)))
        return f"len({{{ids}}}) == {self.count}"


@dataclass(frozen=True)
class Satisfies(Predicate):
    """`function(value, *operands)` has the `expected` truth. An operand may be a source."""

    function: Callable[..., object]
    operands: tuple[object, ...] = ()
    expected: bool = True

    def test(self, subject: str, name: Namer) -> str:
        call = f"{name(self.function)}({', '.join([subject, *map(name, self.operands)])})"
        return call if self.expected else f"not {call}"
