"""Dependence analysis of accesses: how many iterations apart can two of them touch one element?

It treats the program's loops and those of kernels alike. Each runs from 0 to an extent that is
affine in the loops around it. The GCD, range and strong SIV tests answer most questions, and the
rest go to Fourier-Motzkin elimination.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from tostatic.program.bounds import limits
from tostatic.program.cached import cached
from tostatic.program.ir import Affine, Operand, Shape, Value, values_in
from tostatic.program.overlap import never_equal
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT, INT64_RANGE
from .dependence import DependenceGraph
from .expressions import NOWHERE, Computed, LoopVar, extents_in, unclamped
from .inequalities import project
from .ir import Kernel, Mode, Write

Loops: TypeAlias = tuple[tuple[Value, Affine], ...]  # Variables and extents, the outermost first.
Range: TypeAlias = tuple[int | None, int | None]  # Both ends are included. None is no end.


@dataclass(frozen=True, eq=False)
class Access:
    """A load or a store. `loops` leaves out those of the reductions around it."""

    array: Operand
    index: Shape
    loops: Loops
    kernel: Kernel
    write: Write | None = None


def loops_of(kernel: Kernel) -> Loops:
    return tuple([(var, var.extent) for var in kernel.loop_vars])


def accesses_of(kernel: Kernel, around: Loops = ()) -> list[Access]:
    """The loads and then the stores of a kernel that lies in the loops `around`."""
    loops = around + loops_of(kernel)
    loads = [Access(load.array, load.index, loops, kernel) for load in kernel.loads]
    return loads + [Access(w.target, w.index, loops, kernel, w) for w in kernel.stores]


class Distance(NamedTuple):
    """Bounds on the second access's iteration of one loop minus the first's. None is no bound."""

    low: Affine | None = None
    high: Affine | None = None

    @property
    def known(self) -> int | None:
        """The distance, if it is one constant."""
        return self.low.known if self.low is not None and self.low == self.high else None


class Dependence:
    """The pairs of iterations in which two accesses may touch one element.

    Their first `depth` loops are paired, and a *level* is a position among those. The loops that
    neither access lists are held still. `axes` has the pairs of subscripts that must be equal.
    """

    def __init__(
        self,
        first: Access,
        second: Access,
        depth: int,
        axes: Sequence[tuple[Affine, Affine]],
        varying: Container[Value],
    ) -> None:
        self.first, self.second, self.depth, self._axes = first, second, depth, axes
        self._varies = _Varying(varying, first, second)

    @property
    def vector(self) -> tuple[Distance, ...]:
        return tuple(map(self.distance, range(self.depth)))

    def distance(self, level: int) -> Distance:
        if level in self._exact:
            return Distance(self._exact[level], self._exact[level])
        zeros, rows, unknowns, distances = self._system
        own = distances[level]
        lows, highs = [], []
        for row in project(zeros, rows, unknowns - {own}) or ():
            if row.factor(own) == 1:
                lows.append(Affine.of(own) - row)
            elif row.factor(own) == -1:
                highs.append(row + Affine.of(own))
        low = max(lows, key=lambda bound: limits(bound)[0], default=None)
        return Distance(low, min(highs, key=lambda bound: limits(bound)[1], default=None))

    def allows(self, ranges: Mapping[int, Range]) -> bool:
        """Whether the distances at these levels may lie in these ranges, all at once."""
        known = {level: self._exact[level].known for level in ranges if level in self._exact}
        for level, distance in known.items():
            low, high = ranges[level]
            if distance is not None and distance != _clamped(distance, low, high):
                return False
        if len(known) == len(ranges) and None not in known.values():
            return True
        zeros, rows, unknowns, distances = self._system
        for level, (low, high) in ranges.items():
            own = Affine.of(distances[level])
            rows = [*rows, own - low] if low is not None else rows
            rows = [*rows, -own + high] if high is not None else rows
        return project(zeros, rows, unknowns) is not None

    @property
    def is_possible(self) -> bool:
        """Whether they meet at all, by more than the cheap tests."""
        zeros, rows, unknowns, _ = self._system
        return project(zeros, rows, unknowns) is not None

    def is_carried_by(self, level: int) -> bool:
        """Whether they may meet in different iterations of this loop, and of none around it."""
        around: dict[int, Range] = dict.fromkeys(range(level), (0, 0))
        return self.allows(around | {level: (1, None)}) or self.allows(around | {level: (None, -1)})

    @property
    def is_carried(self) -> bool:
        return any(map(self.is_carried_by, range(self.depth)))

    def _is_ruled_out(self) -> bool:
        """The GCD test and the range test, on each axis by itself."""
        different = [(m, n) for m, n in self._axes if m != n]
        if any(not (m.terms or n.terms) for m, n in different):
            return True
        innermost_first = sorted(self._varies.loops.items(), key=lambda loop: -loop[0].serial)
        loops = dict(innermost_first)
        return any(never_equal(m, n, extents_in(m, n) | loops, self._varies) for m, n in different)

    @cached
    def _exact(self) -> dict[int, Affine]:
        """The strong SIV test: the distances that an axis with one loop's variable fixes."""
        found = {}
        pairs = [
            (a, b) for (a, _), (b, _) in zip(self.first.loops[: self.depth], self.second.loops)
        ]
        for m, n in self._axes:
            ours, theirs = ([term for term in i.terms if term[0] in self._varies] for i in (m, n))
            if len(ours) == len(theirs) == 1 and (pair := (ours[0][0], theirs[0][0])) in pairs:
                step = ours[0][1]
                gap = ((m - Affine(0, (*ours,))) - (n - Affine(0, (*theirs,)))).resolved()
                if step == theirs[0][1] and abs(step) == 1:
                    found[pairs.index(pair)] = gap * step
                elif step == theirs[0][1] and not gap.terms and not gap.constant % step:
                    found[pairs.index(pair)] = Affine(gap.constant // step)
        return found

    @cached
    def _system(self) -> tuple[list[Affine], list[Affine], set[Value], list[Value]]:
        """What must be zero, what must be nonnegative, all the unknowns, and the distances."""
        distances = [Value(INT, NOWHERE) for _ in range(self.depth)]
        ours, theirs = (_Iteration(each.loops, self._varies) for each in (self.first, self.second))
        zeros = [ours.at(m) - theirs.at(n) for m, n in self._axes]
        for distance, (a, _), (b, _) in zip(distances, self.first.loops, self.second.loops):
            zeros.append(theirs.at(Affine.of(b)) - ours.at(Affine.of(a)) - Affine.of(distance))
        for iteration, access in ((ours, self.first), (theirs, self.second)):
            if access.kernel and access.kernel.domain is not None:
                iteration.rows.append(iteration.at(access.kernel.domain))
        unknowns = {*distances, *ours.unknowns.values(), *theirs.unknowns.values()}
        return zeros, ours.rows + theirs.rows, unknowns, distances


def _clamped(number: int, low: int | None, high: int | None) -> int:
    number = number if low is None else max(number, low)
    return number if high is None else min(number, high)


class _Varying:
    """The values that may differ between two accesses."""

    def __init__(self, given: Container[Value], first: Access, second: Access) -> None:
        self.given, self.loops = given, dict(first.loops + second.loops)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, (LoopVar, Computed)) or value in self.loops or value in self.given


class _Iteration:
    """One execution of an access: an unknown for each value that varies, and bounds on those."""

    def __init__(self, loops: Loops, varying: Container[Value]) -> None:
        self.extents, self.varying = dict(loops), varying
        self.unknowns: dict[Value, Value] = {}
        self.rows: list[Affine] = []
        for variable in self.extents:
            self.at(Affine.of(variable))

    def at(self, size: Affine) -> Affine:
        """The size in terms of the unknowns."""
        size = size.resolved()
        for value in values_in(size):
            if value in self.varying and value not in self.unknowns:
                self.unknowns[value] = Value(INT, NOWHERE)
                for row in self._bounds(value):
                    self.rows.append(self.at(row))
        return size.substitute(self.unknowns)

    def _bounds(self, value: Value) -> list[Affine]:
        own = Affine.of(value)
        extent = value.extent if isinstance(value, LoopVar) else self.extents.get(value)
        if extent is not None:
            return [own, unclamped(extent) - own - 1]
        low, high = value.limits
        lows = [*value.lower_bounds, *[Affine(low)] * (low > INT64_RANGE[0])]
        highs = [*value.upper_bounds, *[Affine(high)] * (high < INT64_RANGE[1])]
        return [own - bound for bound in lows] + [bound - own for bound in highs]


def dependence(
    graph: DependenceGraph,
    first: Access,
    second: Access,
    depth: int,
    varying: Container[Value] = (),
) -> Dependence | None:
    """How two accesses may meet, or None if a cheap test shows that they never do.

    `varying` has the program's values that may change in the loops, arrays included.
    """
    a, b = first.array, second.array
    # An array that the loops define is another one in each iteration, as swapped buffers are.
    moves = bool(varying) and any(value in varying for value in graph.needs([a, b]))
    if a is b and not moves:
        found = Dependence(first, second, depth, [*zip(first.index, second.index)], varying)
        return None if found._is_ruled_out() else found
    if graph.may_alias(a, b) or (moves and not graph.roots([a]).isdisjoint(graph.roots([b]))):
        return Dependence(first, second, depth, (), varying)
    return None


def dependences(
    graph: DependenceGraph,
    firsts: Iterable[Access],
    seconds: Sequence[Access],
    depth: int,
    varying: Container[Value] = (),
) -> Iterator[Dependence]:
    """The dependences between two sets of accesses. Two loads make none."""
    stores = [access for access in seconds if access.write]
    for first in firsts:
        for second in seconds if first.write else stores:
            if found := dependence(graph, first, second, depth, varying):
                yield found


def _with_write(
    graph: DependenceGraph, kernel: Kernel, write: Write, array: Operand, index: Shape
) -> Dependence | None:
    if array is not write.target and not graph.may_alias(array, write.target):
        return None
    loops = loops_of(kernel)
    store = Access(write.target, write.index, loops, kernel, write)
    return dependence(graph, store, Access(array, index, loops, kernel), len(loops))


def is_stored_by(write: Write, array: Operand, index: Shape) -> bool:
    """Whether an access in the write's loops is of the very element that each point stores."""
    return array is write.target and write.mode is Mode.STORE and index == write.index


def may_meet(
    graph: DependenceGraph, kernel: Kernel, write: Write, array: Operand, index: Shape
) -> bool:
    """Whether a kernel's write and another access in the same loops may touch one element."""
    return _with_write(graph, kernel, write, array, index) is not None


def crosses_points(
    graph: DependenceGraph, kernel: Kernel, write: Write, array: Operand, index: Shape
) -> bool:
    """Whether they may touch it at different points of the kernel."""
    if is_stored_by(write, array, index):
        return False
    found = _with_write(graph, kernel, write, array, index)
    if found is None:
        return False
    return array is not write.target or write.mode is not Mode.STORE or found.is_carried


def apart(m: Affine, n: Affine) -> bool:
    """Whether two subscripts in a kernel differ at any two of its points."""
    computed = {value for value in values_in(m, n) if isinstance(value, Computed)}
    return never_equal(m, n, extents_in(m, n), computed)
