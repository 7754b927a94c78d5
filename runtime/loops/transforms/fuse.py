"""Joins kernels that run over the same points, and passes values between them in registers."""

from __future__ import annotations

from ..dependence import Dependence, DependenceGraph, dependence
from ..expressions import ARG_FOLDS, Expr, Load, replacing_loads
from ..ir import MAX_DEPTH, Block, Kernel, Mode, Step, lines

_REACH, _TRIES = 200, 6  # How many steps back, and how many partners. They keep the pass linear.
_MAX_EXPRESSIONS = 800
_MAX_WRITES = 64


def merge_kernels(block: Block, order: DependenceGraph) -> None:
    steps: list[Step] = []
    for step in block.steps:
        steps.append(step)
        position: int | None = len(steps) - 1
        while position is not None:
            position = _merge_backwards(steps, position, order)
    block.steps = steps


def _merge_backwards(steps: list[Step], position: int, order: DependenceGraph) -> int | None:
    """Join a kernel to an earlier one, and give the position of the result.

    Of the steps between the two, those that the later kernel must follow go before the joined
    kernel, and the others after it.
    """
    kernel = steps[position]
    if not isinstance(kernel, Kernel) or not _may_merge(kernel):
        return None
    window = range(position - 1, max(position - _REACH, 0) - 1, -1)
    partners = [earlier for earlier in window if _are_related(steps[earlier], kernel, order)]
    before: list[Step] = []
    after: list[Step] = []
    for earlier in range(position - 1, min(partners[:_TRIES], default=position) - 1, -1):
        step = steps[earlier]
        if any(order.must_follow(needed, step) for needed in reversed(before)):
            before.append(step)
        elif (
            isinstance(step, Kernel)
            and earlier in partners
            and (joined := _joined(step, kernel, order))
        ):
            steps[earlier : position + 1] = [*reversed(before), joined, *reversed(after)]
            return earlier + len(before)
        else:
            (before if order.must_follow(kernel, step) else after).append(step)
    return None


def _may_merge(kernel: Kernel) -> bool:
    """Writes that cannot be vectorised stay alone, so that they slow nothing else down."""
    return bool(kernel.counters) and all(
        write.mode is Mode.STORE or (write.mode is Mode.REDUCE and write.function not in ARG_FOLDS)
        for write in kernel.writes
    )


def _are_related(first: Step, second: Kernel, order: DependenceGraph) -> bool:
    """Whether two steps run over the same points and have memory in common."""
    if not isinstance(first, Kernel) or first.counters != second.counters or not _may_merge(first):
        return False
    a, b = order.of(first), order.of(second)
    return not (a.reads | a.writes).isdisjoint(b.reads | b.writes)


def _joined(first: Kernel, second: Kernel, order: DependenceGraph) -> Kernel | None:
    if not order.of(first).defines.isdisjoint(order.of(second).uses):
        return None
    if (
        len(first.expressions) + len(second.expressions) > _MAX_EXPRESSIONS
        or len(first.writes) + len(second.writes) > _MAX_WRITES
        or not _may_write_early(first, second, order)
    ):
        return None
    forwarded = _forwarded(first, second, order)
    if forwarded is None or forwarded.depth > MAX_DEPTH:
        return None
    places = {(write.target, write.index) for write in second.stores}
    kept = [write for write in first.writes if (write.target, write.index) not in places]
    notes = tuple(dict.fromkeys(first.notes + second.notes))
    return Kernel(first.counters, (*kept, *forwarded.writes), lines(first, second), notes)


def _may_write_early(first: Kernel, second: Kernel, order: DependenceGraph) -> bool:
    """Whether the second kernel's writes leave alone what the first does at other points."""
    touched = [(load.array, load.index) for load in first.loads]
    touched += [(write.target, write.index) for write in first.stores]
    return not any(
        dependence(order, second, write, *access) is Dependence.ANYWHERE
        for write in second.stores
        for access in touched
    )


def _forwarded(first: Kernel, second: Kernel, order: DependenceGraph) -> Kernel | None:
    """The second kernel with the first one's values for its loads, if that covers all of them."""
    unknown: list[Load] = []

    def stored_value(load: Load) -> Expr:
        for write in reversed(first.stores):
            met = dependence(order, first, write, load.array, load.index)
            if met is Dependence.ALWAYS:
                return write.value
            if met is not Dependence.NEVER:
                unknown.append(load)
                break
        return load

    written = {write.target for write in first.stores}
    loaded = {load.array for load in second.loads}
    affected = [array for array in loaded if any(order.may_alias(array, w) for w in written)]
    result = second.rewritten(replacing_loads(affected, stored_value))
    return None if unknown else result
