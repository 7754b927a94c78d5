"""Puts the forward and the backward pass of a region into the program that is being built."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tostatic.program.derivatives import NoDerivative
from tostatic.program.ir import Region
from tostatic.program.ops import Loop
from tostatic.program.types import ListOf
from tostatic.program.values import Operand, Value, is_array
from ..analysis.activity import Activity
from ..core.shadows import Twins
from ..editing import Editor, Mapped, adopt, captures
from ..prepare.normalize import count_trips, prepare
from .backward import Backward, Forward
from .remat import Plan
from .sparse import Rows
from .tape import Tape


def pull_back(
    builder: Editor,
    region: Region,
    inputs: Sequence[Operand],
    cotangents: Sequence[Operand],
    sparse: Collection[Operand] = (),
    memory: int | None = None,
) -> list[tuple[Operand, ...]]:
    """Emit an isolated region, and then the cotangents of `inputs` for those of its results.

    Each is one operand, or for an input in `sparse` the numbers of some rows, and the rows.
    """
    active = prepare(builder, region, inputs)
    forward = _augment(builder, active)
    tables = [table for table in sparse if active(table)]
    if any(isinstance(t, Value) and active.flow.is_written(t, region) for t in tables):
        raise NoDerivative("a write to a table whose gradient is to be sparse")

    def backward(plan: Plan | None) -> tuple[Region, Tape, list[tuple[Operand, ...]]]:
        nodes = Region()
        with builder.appending(nodes):
            tape = Tape(builder, active.flow, plan)
            tape.enter(region)
            d = Backward(forward, tape, memory, pull_back)
            d.sparse = {table: Rows(builder, table) for table in sparse}
            for result, cotangent in zip(region.results, cotangents, strict=True):
                d.add(result, cotangent)
            d.region(region)
            return nodes, tape, [d.gradient(operand) for operand in inputs]

    # A rehearsal shows which values the rules use, before any is taped or computed again.
    nodes, tape, _ = backward(None)
    used = {value for node in nodes.walk() for value in node.uses()}
    plan = Plan(active.flow, [moment for value, moment in tape.wanted.items() if value in used])
    nodes, _, gradients = backward(plan)
    for part in (region, nodes):
        adopt(builder.region, part)
    return gradients


def _augment(builder: Editor, active: Activity) -> Forward:
    """Have the forward pass count its trips, and make the cotangents that must share memory."""
    flow = active.flow
    tangled = flow.tangled()

    def travels(operand: Operand) -> bool:
        shared = isinstance(operand.type, ListOf) or bool(flow.memory.roots(operand) & tangled)
        return shared and active(operand)

    twins = Twins(builder, travels, Mapped())
    twins.twins.update(
        (v, twins.zeros(v)) for v in captures(flow.region) if is_array(v) and travels(v)
    )
    twins.region(flow.region, ())
    loops = [node for node in flow.home if isinstance(node.op, Loop)]
    trips = {loop: count_trips(flow.home[loop], loop) for loop in loops}
    return Forward(active, twins.twins, trips, tangled)
