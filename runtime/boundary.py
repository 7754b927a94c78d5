"""What every executor does where a program meets Python: misses, exits and errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final, NoReturn, Protocol

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Program
from tostatic.program.ops import SpeculationFailed

MISS: Final = object()


class Executable(Protocol):
    def __call__(self, *inputs: Any) -> Any:
        """The function's result; or `MISS`, with nothing done, if the inputs fail a guard.

        Scalars come as Python numbers, and a list input as a list of them, which is not changed.
        """


@dataclass
class Stats:
    """Running counts of one compiled function."""

    recordings: int = 0
    fallbacks: int = 0
    host_calls: int = 0


class Deoptimize(Exception):
    """The program has met a `SpeculationFailed` before any visible effect."""

    def __init__(self, node: Node, error: Exception) -> None:
        super().__init__(error)
        self.at, self.error = node.at, error


def fail(program: Program, node: Node, error: BaseException) -> NoReturn:
    """Raise the error of a failed check or host call, from the user's line."""
    if isinstance(error, SpeculationFailed):
        if not AliasAnalysis(program).may_follow_effect(node):
            raise Deoptimize(node, error.error)
        error = error.error
    node.at.throw(error)
