"""How a kernel walks the rows of its arrays, which is what a sweep needs to know of it.

An array's *row axis* is the slowest one that a kernel's outermost loop moves along. Subscripts
before it only select a part of the array. A kernel's *position* is the row that it is at. That
moves with its outermost loop, or else stays where it is, as for a boundary condition.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tostatic.program.ir import Affine, Operand, Shape, Value
from tostatic.program.ops import ListAppend, ListGet, ListLength, ListPop, StoreExternal
from tostatic.program.overlap import greatest, least
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import Packing
from tostatic.program.values import array_type
from .dependence import DependenceGraph
from .expressions import Expr, Load, LoopVar, Piecewise, computed_in, extents_in, loop_vars_in
from .ir import Action, Kernel, RowAccess, Stage, Step

_FEW_ROWS = 64  # A branch that is taken on no more rows may load from any one row.
_VECTOR = 16  # Rows of one element each are cut at multiples of this, so that vectors stay whole.

RowAxes = Mapping[Operand, int]  # Each is counted in the order of memory, from the slowest.


@dataclass(frozen=True)
class _Guarded:
    """An access, with the tests that are not negative wherever it is made."""

    array: Operand
    index: Shape
    tests: Shape = ()
    writes: bool = False


def row_axes(kernels: Sequence[Kernel]) -> RowAxes:
    """The row axis of each array that these kernels move down, rather than along one row."""
    slowest = _slowest_axes(kernels)
    return _slowest_axes(kernel for kernel in kernels if _moves(kernel, slowest))


def _slowest_axes(kernels: Iterable[Kernel]) -> RowAxes:
    found: dict[Operand, int] = {}
    for kernel in kernels:
        for array, depth in _moved_axes(kernel):
            found[array] = min(found.get(array, depth), depth)
    return found


def _moved_axes(kernel: Kernel) -> Iterator[tuple[Operand, int]]:
    """For each access, the slowest axis that the outermost loop moves along, if there is one."""
    for array, index in kernel.accesses if not kernel.is_tiny else ():
        factors = [index[axis].factor(kernel.loop_vars[0]) for axis in array_type(array).order]
        if any(factors):
            yield array, next(depth for depth, factor in enumerate(factors) if factor)


def _moves(kernel: Kernel, axes: RowAxes) -> bool:
    return not kernel.is_tiny and all(axes.get(a) == depth for a, depth in _moved_axes(kernel))


def stage_of(kernel: Kernel, axes: RowAxes) -> Stage | None:
    """The kernel as a stage; None if it has no position, or stores to rows far from that."""
    guarded = [_Guarded(w.target, w.index, writes=True) for w in kernel.stores]
    guarded += _loads(kernel)
    if kernel.is_tiny:  # In `u[:, 0] = u[:, 1]`, a short loop may select the parts of an array.
        guarded = [point for each in guarded for point in _at_each_part(each, axes)]
    rows = [(_row(each, axes), each.writes) for each in guarded if each.array in axes]
    if moves := _moves(kernel, axes):
        first, step = _walk(kernel.loop_vars[0], [row for row, is_stored in rows if is_stored])
        position = first + Affine.of(kernel.loop_vars[0]) * step
    elif known := [row for row, _ in rows if not computed_in([row])]:
        position = first = least(known[0], extents_in(known[0]))
        step = 0
    else:
        return None
    found = [(each.array, _row_access(each, axes, position)) for each in guarded]
    irregular = frozenset(array for array, access in found if access is None)
    if any(write.target in irregular for write in kernel.stores):
        return None
    accesses = _merged(access for array, access in found if access and array not in irregular)
    are_elements = moves and all(len(a.leading) + 1 == len(a.array.shape) for a in accesses)
    grain = _VECTOR if are_elements else 1
    return Stage(first, step, grain, accesses, irregular)


def must_wait(step: Step, stage: Kernel, graph: DependenceGraph) -> bool:
    """Whether a step may not run while a stage is queued, be that from an earlier iteration.

    An op on a list touches no element of the arrays in it. Nor does a store to outside state, which
    Python sees only after a drain.
    """
    by_reference = ListAppend | ListGet | ListLength | ListPop | StoreExternal
    if isinstance(step, Action) and isinstance(step.node.op, by_reference):
        return False
    own, its = graph.of(step), graph.of(stage)
    return not (its.writes.isdisjoint(own.reads) and own.writes.isdisjoint(its.reads | its.writes))


def _walk(var: LoopVar, stored_rows: Sequence[Affine]) -> tuple[Affine, int]:
    """The first position and the step of a loop, which follow its first store where they can."""
    for row in stored_rows[:1]:
        if row.factor(var) > 0 and _is_fixed(first := row.substitute({var: 0})):
            return first, row.factor(var)
    return Affine(0), 1


def _at_each_part(access: _Guarded, axes: RowAxes) -> Iterator[_Guarded]:
    """The access for each value of the loop variables in its leading subscripts."""
    order = array_type(access.array).order[: axes.get(access.array, 0)]
    loops = sorted(loop_vars_in(access.index[axis] for axis in order), key=lambda var: var.serial)
    for point in itertools.product(*(range(var.extent.constant) for var in loops)):
        at: dict[Value, int] = dict(zip(loops, point, strict=True))
        yield replace(access, index=tuple(i.substitute(at) for i in access.index))


def _row(access: _Guarded, axes: RowAxes) -> Affine:
    return access.index[array_type(access.array).order[axes[access.array]]]


def _is_fixed(index: Affine) -> bool:
    return not loop_vars_in([index]) and not computed_in([index])


def _loads(kernel: Kernel) -> Iterator[_Guarded]:
    if not any(root.has_pieces for root in kernel.roots):
        yield from (_Guarded(load.array, load.index) for load in kernel.loads)
        return
    pending: list[tuple[Expr, Shape]] = [(root, ()) for root in kernel.roots]
    seen = set()
    while pending:
        expr, tests = found = pending.pop()
        if found in seen or not expr.arrays:
            continue
        seen.add(found)
        if isinstance(expr, Load):
            yield _Guarded(expr.array, expr.index, tests)
        if isinstance(expr, Piecewise):
            own = [t for t in expr.tests if _is_bound(t, kernel.loop_vars[:1])]
            failed = [-t - 1 for t in own if len(expr.tests) == 1]
            pending += [(expr.inside, (*tests, *own)), (expr.outside, (*tests, *failed))]
            pending += [(part, tests) for part in expr.parts[2:]]
        else:
            pending += [(part, tests) for part in expr.parts]


def _is_bound(test: Affine, outermost: Sequence[LoopVar]) -> bool:
    """Whether the test is a lower or an upper bound of the outermost loop's variable."""
    return any(
        abs(k := test.factor(v)) == 1 and _is_fixed(test - Affine.of(v) * k) for v in outermost
    )


def _row_access(access: _Guarded, axes: RowAxes, position: Affine) -> RowAccess | None:
    type_ = array_type(access.array)
    if (
        not isinstance(access.array, Value)
        or type_.packing != Packing.DENSE
        or not type_.is_aligned
    ):
        return None
    subscripts = [access.index[axis] for axis in type_.order]
    depth = axes.get(access.array)
    if depth is None:  # No loop moves along it, so what the kernel touches is like one row.
        if not _is_fixed(position):
            return None
        depth = next((k for k, i in enumerate(subscripts) if not _is_fixed(i)), len(subscripts))
        return RowAccess(access.array, tuple(subscripts[:depth]), None, access.writes)
    leading, offset = tuple(subscripts[:depth]), subscripts[depth] - position
    if not all(map(_is_fixed, leading)) or computed_in([offset]):
        return None
    offsets = _range_of(offset, access.tests, loop_vars_in([position]))
    return offsets and RowAccess(access.array, leading, offsets, access.writes)


def _range_of(
    offset: Affine, tests: Shape, outermost: frozenset[LoopVar]
) -> tuple[Affine, Affine] | None:
    """The least and the greatest value of an offset, if they are known to be close."""
    for var in outermost & loop_vars_in([offset]):
        at = Affine.of(var)
        lows = [Affine(0), *(at - test for test in tests if test.factor(var) > 0)]
        highs = [var.extent - 1, *(at + test for test in tests if test.factor(var) < 0)]
        spans = ((low, (high - low).known) for low in lows for high in highs)
        few = [(low, span) for low, span in spans if span is not None and span < _FEW_ROWS]
        if not few:
            return None
        low, span = min(few, key=lambda each: each[1])
        offset = offset.substitute({var: low + Affine.of(LoopVar(Affine(max(span, 0) + 1)))})
    extents = extents_in(offset)
    low, high = least(offset, extents).resolved(), greatest(offset, extents).resolved()
    width = (high - low).known
    return (low, high) if width is not None and 0 <= width < _FEW_ROWS else None


def _merged(accesses: Iterable[RowAccess]) -> tuple[RowAccess, ...]:
    """Join the accesses whose offsets differ by constants."""
    found: dict[object, RowAccess] = {}
    for access in accesses:
        key = (
            access.array,
            access.leading,
            access.writes,
            access.offsets and access.offsets[0].terms,
        )
        if (earlier := found.get(key)) and earlier.offsets and access.offsets:
            ends = sorted([*earlier.offsets, *access.offsets], key=lambda end: end.constant)
            access = replace(access, offsets=(ends[0], ends[-1]))
        found[key] = access
    return tuple(found.values())
