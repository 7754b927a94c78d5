"""A loop that runs in lanes. A *strip* is a run of iterations, one in each lane.

A *lane variable* is an array with an element for each lane, and a *cell* an array without axes that
holds one of the variables which the loop carries. Both are private to a strip.
"""

from __future__ import annotations

from collections.abc import Iterator

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.values import TRUE
from .expressions import Expr, Leaf, Load, LoopVar

ALWAYS: Expr = Leaf(TRUE)


class Assignment(NamedTuple):
    target: Load
    value: Expr
    guard: Expr = ALWAYS


@dataclass(frozen=True)
class LaneStep:
    """Each lane in turn, `where` that holds, makes the checks, all loads, and then the assignments.

    A vector step runs in all lanes at once, even in unused ones. It touches only lane variables.
    """

    checks: tuple[Expr, ...]
    assignments: tuple[Assignment, ...]
    where: Expr = ALWAYS
    is_vector: bool = False
    is_logged: bool = False  # A check may yet fail, so that its stores have to be undone.

    @property
    def roots(self) -> list[Expr]:
        """The expressions that it computes, the computed indices of its targets included."""
        parts = (e for to, value, guard in self.assignments for e in (guard, value, *to.parts))
        return [self.where, *self.checks, *parts]


@dataclass(frozen=True)
class LaneLoop:
    """An inner loop. Each lane has `count` iterations, of which the first is at the time `first`.

    The steps run at each time at which any lane has an iteration. An exit lowers a lane's count.
    """

    time: LoopVar
    first: Expr
    count: Expr
    has_exit: bool
    steps: tuple[LaneStep, ...] = ()
    is_before_check: bool = False  # An endless lane must not hide the error of an earlier one.

    @property
    def may_refuse(self) -> bool:
        """Whether the lanes may start too far apart, which fails the strip as a check does."""
        return bool(self.first.free)


@dataclass(frozen=True)
class Lanes:
    """If a check fails, the strip is undone, and the loop goes on from there in order."""

    strip: LoopVar  # The iteration in the first lane.
    used: LoopVar  # The number of lanes that have an iteration.
    lane: LoopVar
    width: int  # The number of lanes.
    variables: tuple[Load, ...]
    cells: tuple[Load, ...]  # One for each carried variable.
    body: tuple[LaneStep | LaneLoop, ...]
    test: Expr  # Whether the inner loops are long enough, and the invariant checks pass.
    gain: float  # How many times quicker it is estimated to be, if all lanes are busy.

    @property
    def tolerance(self) -> int:
        """The strips end early if less than one lane in so many proves to be busy."""
        return max(round(self.gain), 3)

    @property
    def fewest(self) -> int:
        """The fewest iterations that are worth a strip."""
        return max(self.width // 4, 4)

    def steps(self) -> Iterator[LaneStep]:
        return (step for part in self.body for step in steps_of(part))


def steps_of(part: LaneStep | LaneLoop) -> tuple[LaneStep, ...]:
    return part.steps if isinstance(part, LaneLoop) else (part,)
