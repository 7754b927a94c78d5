"""Access patterns: how a kernel moves through memory, and what its work costs."""

from __future__ import annotations

from tostatic.program.ir import Operand, Shape
from tostatic.program.ops.exact import IN_ORDER
from tostatic.program.types import Packing
from tostatic.program.values import array_type
from .expressions import Apply, Expr, Load, LoopVar, Reduction, constant_of, loop_vars_in, walk
from .ir import Kernel, Mode

_CLOSE = 8  # Elements that are further apart, as the rows of a reshaped vector are, share no line.


def collapse(kernel: Kernel) -> list[tuple[LoopVar, ...]]:
    """Loop collapsing: group adjacent loops that step through every array as a single loop would.

    The collapsed loop counts in the last variable of its group, and the others stay 0.
    """
    groups: list[tuple[LoopVar, ...]] = []
    for var in kernel.loop_vars:
        if groups and _continues(kernel, groups[-1][-1], var):
            groups[-1] += (var,)
        else:
            groups.append((var,))
    return groups


def _continues(kernel: Kernel, outer: LoopVar, inner: LoopVar) -> bool:
    pair = {outer, inner}
    if any(w.mode in (Mode.SCAN, Mode.PACK) for w in kernel.writes):
        return False
    if kernel.is_ordered(outer) != kernel.is_ordered(inner):
        return False
    if any(not isinstance(e, Load) and loop_vars_in(e.sizes) & pair for e in kernel.expressions):
        return False
    return all(_is_contiguous(array, index, outer, inner) for array, index in kernel.accesses)


def _is_contiguous(array: Operand, index: Shape, outer: LoopVar, inner: LoopVar) -> bool:
    type_ = array_type(array)
    axes = [axis for axis in type_.order if array.shape[axis].known != 1]
    steps = [
        (depth, value, factor)
        for depth, axis in enumerate(axes)
        for value, factor in index[axis].terms
        if value is outer or value is inner
    ]
    if len(steps) != 2:
        return not steps
    depth = steps[0][0]
    return (
        type_.packing == Packing.DENSE
        and steps == [(depth, outer, 1), (depth + 1, inner, 1)]
        and array.shape[axes[depth + 1]].same(inner.extent)
    )


def is_strided(load: Load, var: LoopVar) -> bool:
    """Whether the load moves with a loop, and not along a row."""
    moving = [a for a in array_type(load.array).order if load.array.shape[a].known != 1]
    along_row = bool(moving) and 0 < abs(load.index[moving[-1]].factor(var)) <= _CLOSE
    return var in load.free and not along_row


def steps_by_one(array: Operand, index: Shape, var: LoopVar) -> bool:
    type_ = array_type(array)
    steps = [index[axis].factor(var) for axis in type_.order]
    return type_.packing >= Packing.UNIT and steps[-1:] == [1] and not any(steps[:-1])


def is_row(load: Load, var: LoopVar) -> bool:
    """Whether a loop loads neighbouring elements, so that a pointer to the first stands for all."""
    is_plain = array_type(load.array).is_aligned and not load.parts
    return is_plain and steps_by_one(load.array, load.index, var)


def outer_reductions(kernel: Kernel) -> list[Reduction]:
    """The reductions that every point computes, and that vary with no other reduction's loops."""
    found = [expr for expr in walk(kernel.roots, arms=0) if isinstance(expr, Reduction)]
    return [each for each in found if each.free.issubset(kernel.loop_vars)]


def reduction_height(reduction: Reduction) -> int:
    """How deeply other reductions are nested in it."""
    inner = [each for each in walk(reduction.parts) if isinstance(each, Reduction)]
    return 1 + max(map(reduction_height, inner)) if inner else 0


def prefers_inside(var: LoopVar, reduction: Reduction) -> bool | None:
    """Whether `var` is the better inner loop for a reduction: fewer loads are strided along it.

    The answer is None if the loads are contiguous along both loops, as those of a convolution are,
    or if it counts over all pairs from two vectors, either of which may be short.
    """
    if reduction.function == IN_ORDER:
        return True  # Its own loop cannot be a vector loop.
    own = reduction.loop_vars[-1]
    loads = [e for e in walk([reduction.value]) if isinstance(e, Load) and own in e.free]
    across, along = (sum(is_strided(load, each) for load in loads) for each in (var, own))
    slides = not (across or along) and any(var in load.free for load in loads)
    counts_pairs = not (across or along) and reduction.value.dtype.kind == "i"
    return None if slides or counts_pairs else across < along


def run_time_exponent(expr: Expr) -> Expr | None:
    """The exponent of a power, if it is the same at every point but not a constant."""
    if not isinstance(expr, Apply) or expr.function != "power":
        return None
    exponent = expr.arguments[1]
    return None if exponent.free or constant_of(exponent) is not None else exponent


def is_compute_bound(kernel: Kernel) -> bool:
    """Whether the innermost loop has no loops inside it, and far more arithmetic than accesses."""
    work = costs(kernel)
    return bool(kernel.loop_vars) and len(work) == 1 and work[()] >= 6 * len({*kernel.accesses})


def costs(kernel: Kernel) -> dict[Shape, int]:
    """The work at one point, in additions, keyed by the extents of the reductions around it."""
    expressions = list(walk(kernel.roots, arms=1))
    own = {var for expr in expressions if isinstance(expr, Reduction) for var in expr.loop_vars}
    found: dict[Shape, int] = {(): len(kernel.writes)}
    work = [(expr.free, expr.cost) for expr in expressions]
    for each in (expr for expr in expressions if isinstance(expr, Reduction)):
        if not each.value.free.issuperset(each.loop_vars):  # Equal terms are added one by one.
            work.append((each.value.free.union(each.loop_vars), 1))
    for free, cost in work:
        extents = tuple(var.extent for var in sorted(free & own, key=lambda var: var.serial))
        found[extents] = found.get(extents, 0) + cost
    return found
