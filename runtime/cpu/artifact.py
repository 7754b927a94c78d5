"""A compiled program as plain data: C text, and the tables that the executor needs beside it.

An artifact refers to no node or value of its program. It pickles if its recipes do.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tostatic.program.location import Location
from tostatic.program.ops import HostCall
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.types import Type
from .compiler import Unit
from .routines import Routine

_SHARED = '#define TS_KERNEL __attribute__((visibility("hidden"))) void'
_WORTH_A_PROCESS = 5000  # Characters.


class KernelText(NamedTuple):
    declaration: str
    definition: str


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
    store_slot: int = 0  # Of an external store. The slots are numbered without gaps.


@dataclass(frozen=True)
class Artifact:
    head: str  # What every translation unit begins with.
    kernels: tuple[KernelText, ...]
    entry: str
    inputs: tuple[Type, ...]
    disjoint: tuple[tuple[int, int], ...]  # See `disjoint_inputs`.
    sites: tuple[Site, ...]  # The last is the return.
    routines: tuple[Routine, ...]
    reader: int | None  # The input that gives the present values of the `watched` ones.
    watched: tuple[tuple[int, int], ...]  # For each such input, its position and its ABI slot.

    def __str__(self) -> str:
        return _joined(self.head, *map("\n".join, self.kernels), self.entry)

    def units(self, processes: int) -> list[Unit]:
        """Split the text into translation units, for up to so many compiler processes at once.

        Kernels compile faster, and vectorise better, with other flags than the entry function.
        Which flags a function gets does not depend on `processes`, and so no result does.
        """
        size = sum(len(kernel.definition) for kernel in self.kernels)
        selects = any(kernel.definition.count("?") > 1 for kernel in self.kernels)
        if size < _WORTH_A_PROCESS and not selects:
            return [Unit(str(self))]
        count = min(processes, 1 + size // _WORTH_A_PROCESS, len(self.kernels))
        groups: list[list[str]] = [[] for _ in range(count)]
        for kernel in sorted(self.kernels, key=lambda kernel: -len(kernel.definition)):
            min(groups, key=lambda group: sum(map(len, group))).extend(kernel)
        declarations = (kernel.declaration for kernel in self.kernels)
        return [
            Unit(_joined(_SHARED, self.head, *declarations, self.entry)),
            *(Unit(_joined(_SHARED, self.head, *group), quick=True) for group in groups),
        ]


def _joined(*texts: str) -> str:
    return "\n\n".join(texts) + "\n"
