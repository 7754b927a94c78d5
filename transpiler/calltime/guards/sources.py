"""Sources: access paths from a call's arguments, or from a known object, to an external value.

A source prints as the user would write it, and compiles to a Python expression that reads it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import ClassVar, TypeAlias

from tostatic.program.quick_dataclass import dataclass
from ..markers import UNBOUND

Namer: TypeAlias = Callable[[object], str]
"""Gives the code for a source, or the name of any other object. So no user's text becomes code."""


class Source:
    def expression(self, name: Namer) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Parameter(Source):
    """A variable of the entry function itself."""

    variable: str

    def expression(self, name: Namer) -> str:
        return self.variable

    def __str__(self) -> str:
        return self.variable


ARGS, KWARGS = Parameter("args"), Parameter("kwargs")
REREAD = Parameter("reread")  # A function that reads all the sources again, into a tuple.
WATCH = Parameter("watch")  # It gives a function that tells whether they are unchanged since.


@dataclass(frozen=True, eq=False)
class Known(Source):
    """An object that the guards hold on to, and so the same one in every call."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)

    def expression(self, name: Namer) -> str:
        return name(self.value)

    def __str__(self) -> str:
        return "_"


@dataclass(frozen=True, eq=False)
class Scratch(Source):
    """A list that is new and empty in every call."""

    def expression(self, name: Namer) -> str:
        return "[]"


@dataclass(frozen=True)
class Member(Source):
    """A part of what another source gives."""

    owner: Source
    key: Hashable
    can_change: ClassVar[bool] = True  # While its owner stays the same object.

    def __str__(self) -> str:
        return f"{self.owner}.{self.key}"


class Item(Member):
    can_change = False  # The items of a list are compared as a whole.

    def expression(self, name: Namer) -> str:
        return f"{name(self.owner)}[{name(self.key)}]"

    def __str__(self) -> str:
        return str(self.key) if self.owner == KWARGS else f"{self.owner}[{self.key!r}]"


class DictEntry(Item):
    """It gives `UNBOUND` for a missing key, as `Global`, `InstanceAttribute` and `Field` do."""

    can_change = True

    def expression(self, name: Namer) -> str:
        return f"{name(self.owner)}.get({name(self.key)}, {name(UNBOUND)})"


class Global(Member):
    """A name in a `Known` class, or in the `Known` dict of a module."""

    def expression(self, name: Namer) -> str:
        assert isinstance(self.owner, Known)
        space = self.owner.value
        held = vars(space) if isinstance(space, type) else space
        return DictEntry(Known(held), self.key).expression(name)

    def __str__(self) -> str:
        return str(self.key)


class Attribute(Member):
    """An attribute of a built-in type, such as `__code__`. The recorder chooses the name."""

    can_change = False

    def expression(self, name: Namer) -> str:
        assert isinstance(self.key, str) and self.key.isidentifier()
        return f"{name(self.owner)}.{self.key}"

    def __str__(self) -> str:
        return str(self.owner) if self.key == "__wrapped__" else super().__str__()


class InstanceAttribute(Member):
    """An entry of an object's `__dict__`."""

    def expression(self, name: Namer) -> str:
        return DictEntry(Attribute(self.owner, "__dict__"), self.key).expression(name)


class Computed(Member):
    """State that only a function of ours, the key, can read from its owner."""

    def expression(self, name: Namer) -> str:
        return f"{name(self.key)}({name(self.owner)})"

    def __str__(self) -> str:
        return str(self.owner)


class Field(Member):
    """A slot of an object, or the contents of a cell."""

    def expression(self, name: Namer) -> str:
        return f"{name(read_field)}({name(self.owner)}, {name(self.key)})"

    def __str__(self) -> str:
        return str(self.owner) if isinstance(self.owner, Cell) else super().__str__()


def read_field(owner: object, name: str) -> object:
    try:
        return object.__getattribute__(owner, name)
    except (AttributeError, ValueError):
        return UNBOUND


@dataclass(frozen=True)
class Cell(Member):
    """The closure cell at a position of a function."""

    variable: str
    can_change = False

    def expression(self, name: Namer) -> str:
        return f"{name(self.owner)}.__closure__[{name(self.key)}]"

    def __str__(self) -> str:
        return self.variable


@dataclass(frozen=True)
class PythonNumber(Source):
    """A NumPy scalar as the Python number in which it enters a program."""

    scalar: Source

    def expression(self, name: Namer) -> str:
        return f"{name(self.scalar)}.item()"

    def __str__(self) -> str:
        return str(self.scalar)


@dataclass(frozen=True)
class Derived(Source):
    """What one of our functions makes of other sources. It prints as the first of them."""

    function: Callable[..., object]
    operands: tuple[Source, ...]

    def expression(self, name: Namer) -> str:
        return f"{name(self.function)}({', '.join(map(name, self.operands))})"

    def __str__(self) -> str:
        return str(self.operands[0])


KEYWORDS = Derived(tuple, (KWARGS,))
