"""How a kernel moves through memory: what it costs, and which of its loops can be one."""

from __future__ import annotations

from collections.abc import Iterable

from tostatic.program.types import Packing
from tostatic.program.values import Operand, Shape, array_type
from .expressions import Expr, Load, LoopVar, Reduction, computed_in, counters_in, walk
from .ir import Kernel, Mode


def runs(kernel: Kernel) -> list[tuple[LoopVar, ...]]:
    """The counters, in groups that step through every array as a single loop would.

    Such a loop takes the place of the last counter of its group, with 0 for the others.
    """
    groups: list[tuple[LoopVar, ...]] = []
    for counter in kernel.counters:
        if groups and _continues(kernel, groups[-1][-1], counter):
            groups[-1] += (counter,)
        else:
            groups.append((counter,))
    return groups


def _continues(kernel: Kernel, outer: LoopVar, inner: LoopVar) -> bool:
    pair = {outer, inner}
    if any(w.mode in (Mode.SCAN, Mode.PACK) for w in kernel.writes):
        return False
    if kernel.is_ordered(outer) != kernel.is_ordered(inner):
        return False
    if any(not isinstance(e, Load) and counters_in(e.sizes) & pair for e in kernel.expressions):
        return False
    accesses = [(load.array, load.index) for load in kernel.loads]
    accesses += [(write.target, write.index) for write in kernel.stores]
    return all(_is_one_run(array, index, outer, inner) for array, index in accesses)


def _is_one_run(array: Operand, index: Shape, outer: LoopVar, inner: LoopVar) -> bool:
    kind = array_type(array)
    axes = [axis for axis in kind.order if array.shape[axis].known != 1]
    steps = [
        (place, value, factor)
        for place, axis in enumerate(axes)
        for value, factor in index[axis].terms
        if value is outer or value is inner
    ]
    if len(steps) != 2:
        return not steps
    place = steps[0][0]
    return (
        kind.packing == Packing.DENSE
        and steps == [(place, outer, 1), (place + 1, inner, 1)]
        and array.shape[axes[place + 1]].same(inner.extent)
    )


def _moves_along_rows(load: Load, counter: LoopVar) -> bool:
    moving = [a for a in array_type(load.array).order if load.array.shape[a].known != 1]
    return bool(moving) and counter in dict(load.index[moving[-1]].terms)


def copied_rows(kernel: Kernel) -> Load | None:
    """The load, if the innermost loop only copies neighbouring elements to neighbouring ones."""
    (write, *others), counter = kernel.writes, kernel.counters[-1]
    load = write.value
    if others or write.mode is not Mode.STORE or not isinstance(load, Load) or load.parts:
        return None

    def is_row(array: Operand, index: Shape) -> bool:
        kind = array_type(array)
        steps = [dict(index[axis].terms).get(counter, 0) for axis in kind.order]
        return kind.packing != Packing.STRIDED and steps[-1:] == [1] and not any(steps[:-1])

    rows = is_row(load.array, load.index) and is_row(write.target, write.index)
    return load if rows and not computed_in(write.index) else None


def prefers_inside(counter: LoopVar, fold: Reduction) -> bool | None:
    """Whether the loads of a fold lie closer together along `counter` than along its own loop.

    None if they lie side by side along both, as those of a convolution do.
    """
    own = fold.counters[-1]
    loads = [e for e in walk([fold.value]) if isinstance(e, Load) and own in e.free]
    across, along = _strided(loads, counter), _strided(loads, own)
    slides = not (across or along) and any(counter in load.free for load in loads)
    return None if slides else across < along


def _strided(loads: Iterable[Load], counter: LoopVar) -> int:
    return sum(counter in load.free and not _moves_along_rows(load, counter) for load in loads)


def narrow_gathers(kernel: Kernel) -> list[Expr]:
    """Gathers of elements narrower than their indices, if much work on them follows.

    A compiler that cannot vectorise such a load gives up on the whole loop.
    """
    roots = [expr for write in kernel.writes for expr in write.expressions]
    found: list[Expr] = [
        load
        for load in walk(roots, arms=0)
        if isinstance(load, Load)
        and load.dtype.itemsize < 8
        and load.free.issubset(kernel.counters)
        and any(index.arrays and kernel.counters[-1] in index.free for index in load.parts)
    ]
    work = sum(expr.cost for expr in set(walk(roots)).difference(walk(found)))
    return found if work >= 4 * len(found) + 4 else []


def costs(roots: Iterable[Expr]) -> dict[Shape, int]:
    """The work at one point, in additions, for each product of extents that repeats it."""
    expressions = list(walk(roots, arms=1))
    own = {c for expr in expressions if isinstance(expr, Reduction) for c in expr.counters}
    found: dict[Shape, int] = {(): 0}
    for expr in expressions:
        extents = tuple(c.extent for c in sorted(expr.free & own, key=lambda c: c.serial))
        found[extents] = found.get(extents, 0) + expr.cost
    return found
