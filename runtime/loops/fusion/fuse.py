"""Loop fusion of kernels that run over the same points, with store-to-load forwarding."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ..access import prefers_inside
from ..dependence import DependenceGraph
from ..distances import crosses_points, is_stored_by, may_meet
from ..expressions import Expr, Load, replacing_loads
from ..ir import MAX_DEPTH, Block, Kernel, Mode, Step, lines

_REACH, _TRIES = 200, 6  # Fusion stays linear by trying only so many steps back, and partners.
_MAX_EXPRESSIONS = 800
_MAX_WRITES = 64


def fuse_kernels(block: Block, graph: DependenceGraph) -> None:
    steps: list[Step] = []
    for step in block.steps:
        steps.append(step)
        position: int | None = len(steps) - 1
        while position is not None:
            position = _fuse_backwards(steps, position, graph)
    block.steps = steps


def _fuse_backwards(steps: list[Step], position: int, graph: DependenceGraph) -> int | None:
    """Join a kernel to an earlier one, and give the position of the result.

    Of the steps between the two, those that the later kernel must follow go before the joined
    kernel, and the others after it.
    """
    kernel = steps[position]
    if not isinstance(kernel, Kernel) or not _may_fuse(kernel):
        return None
    window = range(position - 1, max(position - _REACH, 0) - 1, -1)
    partners = dict(islice(_related(kernel, steps, window, graph), _TRIES))
    before: list[Step] = []
    after: list[Step] = []
    for earlier in range(position - 1, min(partners, default=position) - 1, -1):
        step = steps[earlier]
        if any(graph.must_follow(needed, step) for needed in reversed(before)):
            before.append(step)
        elif earlier in partners and (joined := _joined(partners[earlier], kernel, graph)):
            steps[earlier : position + 1] = [*reversed(before), joined, *reversed(after)]
            return earlier + len(before)
        else:
            (before if graph.must_follow(kernel, step) else after).append(step)
    return None


def _may_fuse(kernel: Kernel) -> bool:
    """Writes that cannot be vectorised stay alone, so that they slow nothing else down."""
    return bool(kernel.loop_vars) and all(
        write.mode in (Mode.STORE, Mode.REDUCE) and not write.finds_position
        for write in kernel.writes
    )


def _related(
    kernel: Kernel, steps: list[Step], window: range, graph: DependenceGraph
) -> Iterator[tuple[int, Kernel]]:
    """The kernels at these positions that run over the same points and have memory in common."""
    touched = graph.of(kernel).reads | graph.of(kernel).writes
    for position in window:
        step = steps[position]
        if isinstance(step, Kernel) and step.loop_vars == kernel.loop_vars:
            other = graph.of(step)
            is_apart = touched.isdisjoint(other.reads) and touched.isdisjoint(other.writes)
            if not is_apart and _may_fuse(step):
                yield position, step


def _joined(first: Kernel, second: Kernel, graph: DependenceGraph) -> Kernel | None:
    if (
        not graph.of(first).defines.isdisjoint(graph.of(second).uses)
        or len(first.expressions) + len(second.expressions) > _MAX_EXPRESSIONS
        or len(first.writes) + len(second.writes) > _MAX_WRITES
        or {True, False} <= _directions(first) ^ _directions(second)
        or not _may_write_early(first, second, graph)
    ):
        return None
    forwarded = _forwarded(first, second, graph)
    if forwarded is None or forwarded.depth > MAX_DEPTH:
        return None
    overwritten = {(write.target, write.index) for write in second.stores}
    kept = [write for write in first.writes if (write.target, write.index) not in overwritten]
    notes = tuple(dict.fromkeys(first.notes + second.notes))
    return Kernel(first.loop_vars, (*kept, *forwarded.writes), lines(first, second), notes)


def _directions(kernel: Kernel) -> set[bool | None]:
    """Whether its reductions run down columns. `a @ x` and `y @ a` gain more from `block_rows`."""
    return {prefers_inside(kernel.loop_vars[-1], each) for each in kernel.reductions}


def _may_write_early(first: Kernel, second: Kernel, graph: DependenceGraph) -> bool:
    """Whether the second kernel's writes leave alone what the first does at other points."""
    return not any(
        crosses_points(graph, second, write, *access)
        for write in second.stores
        for access in first.accesses
    )


def _forwarded(first: Kernel, second: Kernel, graph: DependenceGraph) -> Kernel | None:
    """Forward the first kernel's stores to the second's loads; None if a load is in doubt."""
    unknown: list[Load] = []

    def stored_value(load: Load) -> Expr:
        for write in reversed(first.stores):
            if is_stored_by(write, load.array, load.index):
                return write.value
            if may_meet(graph, first, write, load.array, load.index):
                unknown.append(load)
                break
        return load

    written = {write.target for write in first.stores}
    affected = [array for array in second.arrays if any(graph.may_alias(array, w) for w in written)]
    result = second.rewritten(replacing_loads(affected, stored_value)) if affected else second
    return None if unknown else result
