"""The driver of reverse mode: emits the forward sweep of a region, and then its reverse sweep."""

from collections.abc import Collection, Sequence

from tostatic.program import bounds
from tostatic.program.editing import Editor, captures, carry, move_nodes, values_like
from tostatic.program.ir import Affine, Node, NoDerivative, Operand, Region, Value, values_in
from tostatic.program.ops import Loop, Nonzero, phis
from tostatic.program.types import ListOf
from tostatic.program.values import TRUE, is_array
from ..analysis.activity import Activity
from ..core.context import Context
from ..core.shadows import ShadowBuilder
from ..prepare.normalize import prepare
from .backward import ForwardSweep, ReverseMode
from .costs import Costs
from .intervals import DEFAULT_BUDGET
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

    Each is one operand; for an input in `sparse` it is two, the row numbers and the rows.
    """
    reverse, gradients, _ = reverse_sweep(
        builder, region, inputs, cotangents, context, sparse, memory
    )
    for part in (region, reverse):
        move_nodes(builder.region, part)
    return gradients


def reverse_sweep(
    builder: Editor,
    region: Region,
    inputs: Sequence[Operand],
    cotangents: Sequence[Operand],
    context: Context,
    sparse: Collection[Operand] = (),
    memory: int | None = None,
) -> tuple[Region, list[tuple[Operand, ...]], list[Operand]]:
    """Make the region its forward sweep. Gives the reverse one, its gradients, and the shadows."""
    active = prepare(builder, region, inputs, context)
    forward = _augment(builder, active)
    tables = [table for table in sparse if active(table)]
    if any(isinstance(t, Value) and active.timeline.is_written(t, region) for t in tables):
        raise NoDerivative("a write to a table whose gradient is to be sparse")
    costs, budget = Costs(active.timeline, context.speculation.example), memory or DEFAULT_BUDGET

    def backward(plan: RematPlan | None) -> tuple[Region, Tape, list[tuple[Operand, ...]]]:
        nodes = Region()
        with builder.appending(nodes):
            tape = Tape(builder, active.timeline, plan)
            tape.enter(region)
            d = ReverseMode(forward, tape, context, budget, pull_back)
            d.sparse = {table: SparseCotangent(builder, table) for table in sparse}
            for result, cotangent in zip(region.results, cotangents, strict=True):
                d.add(result, cotangent)
            d.region(region)
            return nodes, tape, [d.gradient(operand) for operand in inputs]

    # A dry run shows which values the rules use, before any is taped or recomputed.
    nodes, tape, _ = backward(None)
    used = {value for node in nodes.walk() for value in node.uses()}
    needed = [version for value, version in tape.wanted.items() if value in used]
    nodes, _, gradients = backward(RematPlan(costs, needed, budget))
    return nodes, gradients, [*forward.shadows.values()]


def _augment(builder: Editor, active: Activity) -> ForwardSweep:
    """Have the forward sweep count its iterations, and allocate the shadows that it must."""
    timeline = active.timeline
    aliased_writes = timeline.aliased_writes()

    def has_shadow(operand: Operand) -> bool:
        is_aliased = not aliased_writes.isdisjoint(timeline.memory.roots(operand))
        return (is_aliased or isinstance(operand.type, ListOf)) and active(operand)

    shadows = ShadowBuilder(builder, has_shadow)
    for array in filter(has_shadow, filter(is_array, captures(timeline.region))):
        shadows.shadows[array] = shadows.zeros(array)
    shadows.region(timeline.region, ())
    loops = [node for node in timeline.home if isinstance(node.op, Loop)]
    for loop in loops:
        _bound_shrinking_lengths(loop)
    trip_counts = {loop: _trip_count(timeline.home[loop], loop) for loop in loops}
    return ForwardSweep(active, shadows.shadows, trip_counts, aliased_writes, {})


def _bound_shrinking_lengths(loop: Node) -> None:
    """Learn that an array that only shrinks, as by `x = x[mask]`, keeps within its first length."""
    for node in loop.body.nodes:
        if isinstance(node.op, Nonzero) and len(node.results) == 1:
            bounds.learn_nonnegative(node.operands[0].shape[0] - node.results[0].shape[0])
    for phi in phis(loop):
        for axis, bound in phi.param.binds:
            length, (first, following) = Affine.of(bound), (s.shape[axis] for s in phi.sources)
            is_older = all(value.serial < bound.serial for value in values_in(first.resolved()))
            if is_older and bounds.nonnegative(length - following):
                bounds.learn_nonnegative(first - length)


def _trip_count(region: Region, loop: Node) -> Affine:
    """The trip count of a loop in `region`. A loop that may end early gets a counter for it."""
    if loop.body.proceeds == TRUE:
        return loop.count
    (trips,) = values_like([loop.count], loop.body)
    carry(loop, region, {trips: Affine.of(loop.body.index) + 1})
    return Affine.of(loop.results[-1])
