"""Finds the work of a kernel that matters only where a mask is true, as in `x[m] = f(x[m])`.

Predication has made that work a `where` over all points, while NumPy does it for the selected ones
alone. With this analysis, an emitter can do the same wherever few points are selected.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce

from tostatic.program.ops.reductions import IDEMPOTENT, identity
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL
from tostatic.program.values import constant, dtype_of
from .expressions import (
    Apply,
    Expr,
    Leaf,
    Load,
    Piecewise,
    Reduction,
    Replacing,
    apply,
    constant_of,
)
from .ir import Kernel, Mode, Write

_COSTLY = 20  # In additions, as one call of libm is.
_MOST_MASKS, _MOST_LOADS = 16, 32

Assumed = Mapping[Expr, bool]  # The values that some tests are taken to have.


class MaskedWork(NamedTuple):
    selected: Expr  # Whether a point needs the work.
    inside: tuple[Write, ...]  # The kernel's writes, for a point that does.
    outside: tuple[Write, ...]  # For any point: right if it is not selected, and harmless if it is.
    saving: int  # What `outside` saves at a point, in additions.


def masked_work(kernel: Kernel) -> MaskedWork | None:
    """The kernel taken apart, if most of its work is saved at a point that no mask selects."""
    masks = dict(each for each in _masks(kernel) if kernel.loop_vars[-1] in each[0].free)
    if not 0 < len(masks) <= _MOST_MASKS or not _is_elementwise(kernel):
        return None
    total = _cost(kernel.roots, {})
    costly = {
        m: idle for m, idle in masks.items() if total - _cost(kernel.roots, {m: idle}) >= _COSTLY
    }
    assumed = costly or masks
    terms = [apply("logical_not", BOOL.dtype, m) if idle else m for m, idle in assumed.items()]
    selected = reduce(lambda a, b: apply("logical_or", BOOL.dtype, a, b), terms)
    outside = tuple(_elsewhere(_assuming(kernel, assumed), selected))
    left = _cost([selected, *(each for write in outside for each in write.expressions)], {})
    only_reads_masks = not outside and all(dtype_of(a).kind == "b" for a in selected.arrays)
    if not (only_reads_masks or (costly and 2 * left <= total)):
        return None
    opposite = {m: not idle for m, idle in assumed.items()} if len(assumed) == 1 else {}
    return MaskedWork(selected, _assuming(kernel, opposite), outside, total - left)


def _is_elementwise(kernel: Kernel) -> bool:
    return (
        len(kernel.loads) <= _MOST_LOADS
        and all(w.mode in (Mode.STORE, Mode.REDUCE) and not w.finds_position for w in kernel.writes)
        and not any(isinstance(expr, Reduction | Piecewise) for expr in kernel.expressions)
    )


def _is_where(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.function == "where"


def _masks(kernel: Kernel) -> Iterator[tuple[Expr, bool]]:
    """Each test that predication may have left, with its value at a point that is not selected.

    There it gives an operand the value 1, and makes a write change nothing.
    """
    for expr in filter(_is_where, kernel.expressions):
        for idle, arm in zip((True, False), expr.parts[1:], strict=True):
            writes = (write for write in kernel.writes if write.value is expr)
            is_fence = arm.dtype.kind in "fc" and constant_of(arm) == 1
            if is_fence or any(_changes_nothing(write, arm) for write in writes):
                yield expr.parts[0], idle


def _changes_nothing(write: Write, value: Expr) -> bool:
    if write.mode is Mode.STORE:
        return value is Load(write.target, write.index)
    if write.mode is not Mode.REDUCE or write.finds_position:
        return False
    is_initial = write.function in IDEMPOTENT and value is write.other
    return is_initial or value is _neutral(write)


def _neutral(write: Write) -> Expr:
    assert write.function is not None
    return Leaf(constant(identity(write.function, write.value.dtype), write.value.dtype))


def _cost(roots: Iterable[Expr], assumed: Assumed) -> int:
    """The work at one point, without the arms that the assumed tests do not choose."""
    seen: set[Expr] = set()
    pending = list(roots)
    while pending:
        expr = pending.pop()
        if _is_where(expr) and expr.parts[0] in assumed:
            pending.append(expr.parts[1 if assumed[expr.parts[0]] else 2])
        elif expr not in seen:
            seen.add(expr)
            pending += expr.parts
    return sum(expr.cost for expr in seen if expr.free)


def _assuming(kernel: Kernel, assumed: Assumed) -> tuple[Write, ...]:
    values: dict[Expr, Expr] = {
        m: Leaf(constant(value, BOOL.dtype)) for m, value in assumed.items()
    }
    return kernel.rewritten(Replacing(values)).writes


def _elsewhere(writes: Iterable[Write], selected: Expr) -> Iterator[Write]:
    """The writes that change something, with no term for a selected point in a reduction."""
    for write in writes:
        if _changes_nothing(write, write.value):
            continue
        if write.mode is Mode.REDUCE:
            term = apply("where", write.value.dtype, selected, _neutral(write), write.value)
            yield replace(write, value=term)
        else:
            yield write
