"""What every executor does where a program meets Python: misses, exits and errors."""

from __future__ import annotations

import _thread
from collections.abc import Iterable, Sequence
from typing import Any, Final, NoReturn, Protocol

from tostatic.program.errors import SpeculationFailed
from tostatic.program.float_errors import add_location
from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import may_overlap, overlaps_itself

BACKENDS = ("auto", "native", "reference")


class _Miss:
    """The class lets the cache find its one instance again."""


MISS: Final = _Miss()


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


class _Nesting(_thread._local):
    depth = 0  # The calls of compiled functions that are under way in a Python tier.
    outermost_calls = 0  # How many have begun at a depth of 0.


NESTING = _Nesting()


class Deoptimize(Exception):
    """The program has met a `SpeculationFailed` before any visible effect."""

    def __init__(self, at: Location, error: Exception) -> None:
        super().__init__(error)
        self.at, self.error = at, error


def fail(error: BaseException, at: Location, may_follow_effect: bool) -> NoReturn:
    """Raise the error of a failed check or host call, from the user's line."""
    if isinstance(error, SpeculationFailed):
        if not may_follow_effect:
            raise Deoptimize(at, error.error)
        error = error.error
    add_location(error, at)
    at.throw(error)


def any_overlap(inputs: Sequence[Any], pairs: Iterable[tuple[int, int]]) -> bool:
    """Whether the inputs of a call break one of the conditions that `disjoint_inputs` gives."""
    return any(
        overlaps_itself(inputs[i]) if i == j else may_overlap(inputs[i], inputs[j])
        for i, j in pairs
    )
