"""Puts the forward and the backward pass of a region into the program that is being built."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tostatic.program.derivatives import NoDerivative
from tostatic.program.editing import Editor, captures, move_nodes
from tostatic.program.ir import Region
from tostatic.program.ops import Loop
from tostatic.program.types import ListOf
from tostatic.program.values import Operand, Value, is_array
from ..analysis.activity import Activity
from ..core.context import Context
from ..core.shadows import ShadowBuilder
from ..prepare.normalize import count_trips, prepare
from .backward import ForwardSweep, ReverseMode
from .remat import RematPlan
from .sparse import SparseCotangent
from .tape import Tape


def pull_back(
    builder: Editor,
    region: Region,
    inputs: Sequence[Operand],
    cotangents: Sequence[Operand],
    context: Context,
    sparse: Collection[Operand] = (),
    memory: int | None = None,
) -> list[tuple[Operand, ...]]:
    """Emit an isolated region, and then the cotangents of `inputs` for those of its results.

    Each is one operand, or for an input in `sparse` the numbers of some rows, and the rows.
    """
    active = prepare(builder, region, inputs, context)
    forward = _augment(builder, active)
    tables = [table for table in sparse if active(table)]
    if any(isinstance(t, Value) and active.timeline.is_written(t, region) for t in tables):
        raise NoDerivative("a write to a table whose gradient is to be sparse")

    def backward(plan: RematPlan | None) -> tuple[Region, Tape, list[tuple[Operand, ...]]]:
        nodes = Region()
        with builder.appending(nodes):
            tape = Tape(builder, active.timeline, plan)
            tape.enter(region)
            d = ReverseMode(forward, tape, context, memory, pull_back)
            d.sparse = {table: SparseCotangent(builder, table) for table in sparse}
            for result, cotangent in zip(region.results, cotangents, strict=True):
                d.add(result, cotangent)
            d.region(region)
            return nodes, tape, [d.gradient(operand) for operand in inputs]

    # A rehearsal shows which values the rules use, before any is taped or computed again.
    nodes, tape, _ = backward(None)
    used = {value for node in nodes.walk() for value in node.uses()}
    plan = RematPlan(
        active.timeline, [version for value, version in tape.wanted.items() if value in used]
    )
    nodes, _, gradients = backward(plan)
    for part in (region, nodes):
        move_nodes(builder.region, part)
    return gradients


def _augment(builder: Editor, active: Activity) -> ForwardSweep:
    """Have the forward pass count its trips, and make the cotangents that must share memory."""
    timeline = active.timeline
    aliased_writes = timeline.aliased_writes()

    def travels(operand: Operand) -> bool:
        shared = isinstance(operand.type, ListOf) or bool(
            timeline.memory.roots(operand) & aliased_writes
        )
        return shared and active(operand)

    shadows = ShadowBuilder(builder, travels)
    shadows.shadows.update(
        (v, shadows.zeros(v)) for v in captures(timeline.region) if is_array(v) and travels(v)
    )
    shadows.region(timeline.region, ())
    loops = [node for node in timeline.home if isinstance(node.op, Loop)]
    trip_counts = {loop: count_trips(timeline.home[loop], loop) for loop in loops}
    return ForwardSweep(active, shadows.shadows, trip_counts, aliased_writes)
