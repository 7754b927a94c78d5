"""Loop skewing: how far each lane must lag the one before it, so that no dependence is broken.

A strip runs the *segments* of the body in turn, each in all lanes: the inner loops, and the code
between them. Where `D[i, j]` needs `D[i - 1, j]`, each lane is one column behind, as a wavefront.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tostatic.program.ir import AXIS_RANGE, Affine, Operand
from tostatic.program.quick_tuple import NamedTuple
from ..distances import Access, Dependence, dependence
from ..expressions import Computed, LoopVar
from ..ir import Action, Kernel
from ..loop_info import LoopInfo

_MOST_SKEW = 4
_FAR = AXIS_RANGE[1]  # A loop variable is never negative, so columns are counted from this far off.


class Lag(NamedTuple):
    """Iteration `j` of an inner loop runs at the time `j + start + skew * lane`."""

    start: Affine = Affine(0)
    skew: int = 0


class Order(NamedTuple):
    """What keeps a strip's accesses in the order of the program."""

    lags: Mapping[int, Lag]  # By segment.
    serial: frozenset[
        tuple[int, Operand]
    ]  # Segments, each with an array that is read lane by lane.


def find_order(
    loop: LoopInfo, segments: Mapping[Kernel, int], inner: Mapping[int, Action]
) -> Order | None:
    """`inner` has the segments that are loops. Gives None if the loop cannot run in lanes."""
    serial, within = set(), {number: list[Dependence]() for number in inner}
    for found in loop.dependences():
        a, b = segments[found.first.kernel], segments[found.second.kernel]
        if a != b:
            if found.allows({0: (1, None) if a > b else (None, -1)}):
                return None
        elif found.is_carried_by(0):
            if a in inner:
                within[a].append(found)
            elif not found.second.write:
                serial.add((a, found.second.array))
    lags = {}
    for number, carried in within.items():
        if (lag := _least_lag(loop, inner[number], carried)) is None:
            return None
        lags[number] = lag
    return Order(lags, frozenset(serial))


def _least_lag(loop: LoopInfo, inner: Action, carried: Sequence[Dependence]) -> Lag | None:
    if not carried:
        return Lag()
    index, start = inner.node.body.index, _start(loop, inner, carried[0].first)
    column = LoopVar(Affine(4 * _FAR))
    by_column = {index: Affine.of(column) - start}

    def in_columns(access: Access) -> Access:
        loops = (access.loops[0], (column, column.extent), *access.loops[2:])
        subscripts = tuple(i.substitute(by_column) for i in access.index)
        return Access(access.array, subscripts, loops, access.kernel, access.write)

    pairs = [(in_columns(each.first), in_columns(each.second)) for each in carried]
    found = [dependence(loop.graph, a, b, 2, loop.varying) for a, b in pairs]
    for skew in range(_MOST_SKEW + 1):
        too_early = [{0: (1, None), 1: (None, -skew)}, {0: (None, -1), 1: (skew, None)}]
        if not any(each and each.allows(ranges) for each in found for ranges in too_early):
            return Lag(start, skew)
    return None


def _start(loop: LoopInfo, inner: Action, store: Access) -> Affine:
    """The column of the first iteration, which moves from row to row in a band or a triangle."""
    index, own = inner.node.body.index, LoopInfo(inner, loop.graph).own
    for subscript in store.index:
        others = tuple((v, n) for v, n in subscript.terms if v in loop.varying and v is not index)
        is_plain = not any(
            v in own or isinstance(v, Computed) for v, _ in subscript.terms if v is not index
        )
        if abs(subscript.factor(index)) == 1 and is_plain:
            return Affine(0, others) * subscript.factor(index) + _FAR
    return Affine(_FAR)
