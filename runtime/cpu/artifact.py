"""A compiled program as plain data: C text, and the tables that the executor needs beside it.

An artifact refers to no node or value of its program. It pickles if its recipes do.
"""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING

from tostatic.program.quick_tuple import NamedTuple

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tostatic.program.host_ops import HostCall
    from tostatic.program.location import Location
    from tostatic.program.recipes import ObjectRecipe
    from tostatic.program.types import Type
    from .routines import Routine


class KernelText(NamedTuple):
    name: str
    declaration: str
    definition: str
    context: str = ""  # What its code depends on in the head of its program's text.

    def __str__(self) -> str:
        return f"{self.declaration}\n{self.definition}"


class SiteKind(IntEnum):
    RETURN = 0
    RAISE = 1
    PURE_CALL = 2
    PYTHON_CALL = 3  # Pending external stores are made before it.
    EXIT = 4
    APPEND = 5  # A call of `list.append` that the support library makes itself,
    APPEND_TUPLE = 6  # and one whose item is a tuple.
    STORE_EXTERNAL = 7
    STORE_AT_EXIT = 8  # No call of Python's has it made earlier.


class Site(NamedTuple):
    """A point where the C code calls the host, which it names by its position in the table."""

    kind: SiteKind
    action: ObjectRecipe | HostCall  # The recipe for the result, error or store; or the call.
    operands: tuple[Type, ...]
    at: Location
    may_follow_effect: bool = True  # If so, it is too late to run the plain function instead.
    store_slot: int = 0  # Of an external store. The slots are numbered from 0.


class Tables(NamedTuple):
    """All that the executor needs beside the library."""

    inputs: tuple[Type, ...]
    disjoint: tuple[tuple[int, int], ...]  # See `disjoint_inputs`.
    sites: Sequence[Site]  # The last is the return.
    routines: tuple[Routine, ...]
    reader: int | None  # The input that gives the present values of the `watched` ones.
    watched: tuple[tuple[int, int], ...]  # For each such input, its position and its ABI slot.


class CText(NamedTuple):
    head: str  # What every translation unit begins with.
    kernels: tuple[KernelText, ...]
    entry: str

    def __str__(self) -> str:
        return "\n\n".join([self.head, *map(str, self.kernels), self.entry]) + "\n"


class Artifact(NamedTuple):
    text: CText
    tables: Tables

    def __str__(self) -> str:
        return str(self.text)
