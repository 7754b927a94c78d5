"""Access patterns: how a kernel moves through memory, and what its work costs."""

from __future__ import annotations

from collections.abc import Iterable

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.types import Packing
from tostatic.program.values import array_type
from .expressions import (
    Apply,
    Expr,
    Load,
    LoopVar,
    Piecewise,
    Reduction,
    computed_in,
    constant_of,
    loop_vars_in,
    walk,
)
from .ir import Kernel, Mode, Write

_CLOSE = 8  # Elements that are further apart, as the rows of a reshaped vector are, share no line.
_LONG_BODY = 64  # In words of 4 bytes, of all the values that one point computes.
_MOST_FLAGS = 16  # Each takes an array on the stack.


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


def _moves_along_rows(load: Load, var: LoopVar) -> bool:
    moving = [a for a in array_type(load.array).order if load.array.shape[a].known != 1]
    return bool(moving) and 0 < abs(load.index[moving[-1]].factor(var)) <= _CLOSE


def _steps_by_one(array: Operand, index: Shape, var: LoopVar) -> bool:
    type_ = array_type(array)
    steps = [index[axis].factor(var) for axis in type_.order]
    return type_.packing >= Packing.UNIT and steps[-1:] == [1] and not any(steps[:-1])


def is_row(load: Load, var: LoopVar) -> bool:
    """Whether a loop loads neighbouring elements, so that a pointer to the first stands for all."""
    is_plain = array_type(load.array).is_aligned and not load.parts
    return is_plain and _steps_by_one(load.array, load.index, var)


def copied_rows(kernel: Kernel) -> Load | None:
    """The load, if the innermost loop only copies neighbouring elements to neighbouring ones."""
    (write, *others), var = kernel.writes, kernel.loop_vars[-1]
    load = write.value
    if others or write.mode is not Mode.STORE or not isinstance(load, Load):
        return None
    rows = is_row(load, var) and _steps_by_one(write.target, write.index, var)
    return load if rows and not computed_in(write.index) else None


def transposed_load(kernel: Kernel, outer: LoopVar, inner: LoopVar) -> Load | None:
    """A load that steps across rows in the inner loop, and also moves with the outer one."""
    if kernel.reductions or any(write.mode is not Mode.STORE for write in kernel.writes):
        return None
    for load in kernel.loads:
        is_across = _strided([load], inner) and any(i.factor(inner) for i in load.index)
        if is_across and outer in load.free and array_type(load.array).is_aligned:
            return load
    return None


def counted_flag(kernel: Kernel) -> Expr | None:
    """The boolean, if the kernel only counts where it is true, and loads nothing wide."""
    write, *others = kernel.writes
    value, is_sum = write.value, write.mode is Mode.REDUCE and write.function == "add"
    if others or not (is_sum and isinstance(value, Apply) and value.function == "cast"):
        return None
    (flag,) = value.arguments
    is_narrow = all(load.dtype.itemsize <= 2 for load in kernel.loads)
    return flag if flag.dtype.kind == "b" and value.dtype.kind in "iu" and is_narrow else None


def outer_reductions(kernel: Kernel) -> list[Reduction]:
    """The reductions that every point computes, and that vary with no other reduction's loops."""
    found = [expr for expr in walk(kernel.roots, arms=0) if isinstance(expr, Reduction)]
    return [each for each in found if each.free.issubset(kernel.loop_vars)]


def prefers_inside(var: LoopVar, reduction: Reduction) -> bool | None:
    """Whether `var` is the better inner loop for a reduction: fewer loads are strided along it.

    The answer is None if the loads are contiguous along both loops, as those of a convolution are,
    or if it counts over all pairs from two vectors, either of which may be short.
    """
    own = reduction.loop_vars[-1]
    loads = [e for e in walk([reduction.value]) if isinstance(e, Load) and own in e.free]
    across, along = _strided(loads, var), _strided(loads, own)
    slides = not (across or along) and any(var in load.free for load in loads)
    counts_pairs = not (across or along) and reduction.value.dtype.kind == "i"
    return None if slides or counts_pairs else across < along


def _strided(loads: Iterable[Load], var: LoopVar) -> int:
    return sum(var in load.free and not _moves_along_rows(load, var) for load in loads)


def narrow_gathers(kernel: Kernel) -> list[Expr]:
    """Gathers of elements narrower than their indices, if much work on them follows.

    A compiler that cannot vectorise such a load gives up on the whole loop.
    """
    found: list[Expr] = [
        load
        for load in walk(kernel.roots, arms=0)
        if isinstance(load, Load)
        and load.dtype.itemsize < 8
        and load.free.issubset(kernel.loop_vars)
        and any(index.arrays and kernel.loop_vars[-1] in index.free for index in load.parts)
    ]
    work = sum(expr.cost for expr in set(kernel.expressions).difference(walk(found)))
    return found if work >= 4 * len(found) + 4 else []


def flags_to_widen(kernel: Kernel) -> tuple[list[Expr], list[Write]]:
    """The loads and stores of booleans in a long body that otherwise works on wide numbers.

    A compiler fills a whole vector with the narrowest type, so for one of bytes it writes the work
    on doubles eight times. That takes it long, and leaves too few registers.
    """
    arrays = [*kernel.arrays, *(write.target for write in kernel.stores)]
    if not any(array_type(array).dtype.kind == "b" for array in arrays):
        return [], []
    var, nest = kernel.loop_vars[-1], kernel.loop_vars
    varying = [e for e in walk(kernel.roots, arms=0) if var in e.free and e.free.issubset(nest)]
    words = sum(expr.dtype.itemsize // 4 for expr in varying)
    if words < _LONG_BODY or any(w.mode not in (Mode.STORE, Mode.REDUCE) for w in kernel.writes):
        return [], []
    loads: list[Expr] = [e for e in varying if isinstance(e, Load) and e.dtype.kind == "b"]
    stores = [write for write in kernel.stores if write.value.dtype.kind == "b"]
    return (loads, stores) if len(loads) + len(stores) <= _MOST_FLAGS else ([], [])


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


def usual_tests(kernel: Kernel) -> list[Affine]:
    """The tests that hold at nearly all points, and that can become bounds of the inner loop."""
    usual = walk(kernel.roots, arms=1)
    tests = [t for expr in usual if isinstance(expr, Piecewise) and expr.usual for t in expr.tests]
    return [
        test
        for test in dict.fromkeys(tests)
        if not computed_in([test])
        and loop_vars_in([test]).issubset(kernel.loop_vars)
        and abs(test.factor(kernel.loop_vars[-1])) <= 1
    ]


def costs(kernel: Kernel) -> dict[Shape, int]:
    """The work at one point, in additions, keyed by the extents of the reductions around it."""
    expressions = list(walk(kernel.roots, arms=1))
    own = {var for expr in expressions if isinstance(expr, Reduction) for var in expr.loop_vars}
    found: dict[Shape, int] = {(): len(kernel.writes)}
    for expr in expressions:
        extents = tuple(var.extent for var in sorted(expr.free & own, key=lambda var: var.serial))
        found[extents] = found.get(extents, 0) + expr.cost
    return found
