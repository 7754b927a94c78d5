"""Runs the iterations of a scalar loop side by side, where that is legal and looks much quicker.

Then the chains of several iterations overlap, or fill the lanes of vectors. The loop stays as it
is too: it runs the last few iterations, and those from a strip in which a check has failed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeGuard

from tostatic.program.bounds import limits
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import Check, If, Loop
from tostatic.program.ops.exact import routine_row
from tostatic.program.types import Scalar
from tostatic.program.values import TRUE
from ..dependence import DependenceGraph
from ..expressions import Apply, Expr, Leaf, LoopVar, walk
from ..ir import MAX_DEPTH, Action, Block, Kernel, Mode, Step
from ..lane_ir import ALWAYS, LaneLoop, Lanes, LaneStep, steps_of
from ..lanes.costs import longest_chain, step_cost
from ..lanes.elements import Unsuitable, Variables, both
from ..lanes.flatten import Flattener, is_unrolled
from ..lanes.skew import Order, find_order
from ..lanes.steps import scalar_step, vector_steps
from ..loop_info import LoopInfo
from ..program import LoopProgram
from ..schedules.measures import at_most

# The number of lanes. In a wavefront, or with exits, more of a wide strip is idle.
_SCALAR_WIDTH, _UNEVEN_WIDTH, _EVEN_WIDTH = 8, 16, 32
_SHORTEST = 8  # The core itself overlaps inner loops with fewer iterations.
_TRIPS = 32  # What an inner loop is assumed to have.
_MOST_STEPS = 300
_LEAST_WORK = 13  # In additions, for a body with no loop in it.
_LEAST_GAIN = 1.5
_DIVERGENCE = 1.5  # How much longer a strip takes if its lanes end at different times.


def run_in_lanes(loops: LoopProgram) -> None:
    for loop, lanes in _plans(loops.body, loops.graph).items():
        loop.lanes = lanes
        if loop.parallel:
            loop.parallel = replace(loop.parallel, grain=max(loop.parallel.grain, lanes.width))


def _plans(block: Block, graph: DependenceGraph) -> dict[Action, Lanes]:
    """Of two loops in a nest, the inner gets the lanes unless the outer gains much more."""
    found: dict[Action, Lanes] = {}
    for step in (step for step in block.steps if isinstance(step, Action) and not block.is_cold):
        plans = {loop: p for inner in step.blocks for loop, p in _plans(inner, graph).items()}
        if isinstance(step.node.op, Loop) and _is_candidate(step):
            with contextlib.suppress(Unsuitable):
                own = _plan(LoopInfo(step, graph))
                if all(own.gain > _LEAST_GAIN * other.gain for other in plans.values()):
                    plans = {step: own}
        found |= plans
    return found


def _is_candidate(loop: Action) -> bool:
    """Whether the loop is counted, may be long, and does nothing but work on scalars."""
    (body,) = loop.blocks
    if body.region.proceeds != TRUE or limits(loop.node.count)[1] < _UNEVEN_WIDTH:
        return False
    for number, step in enumerate(Block(body.region, [loop]).walk()):
        is_scalar = _is_scalar_kernel(step) if isinstance(step, Kernel) else _is_control(step)
        if number > _MOST_STEPS or not is_scalar:
            return False
    return True


def _is_control(action: Action) -> bool:
    return (
        isinstance(action.node.op, Check | If | Loop)
        and all(isinstance(result.type, Scalar) for result in action.node.results)
        and not any(block.fresh for block in action.blocks)
    )


def _is_scalar_kernel(kernel: Kernel) -> bool:
    """An exact program's routines, which are called by pointer, gain nothing from lanes."""
    return (
        not (kernel.loop_vars or kernel.reductions)
        and all(write.mode in (Mode.DEFINE, Mode.STORE) for write in kernel.writes)
        and not any(e.dtype.char == "e" for e in kernel.expressions)
        and not any(routine_row(e.function) for e in kernel.expressions if isinstance(e, Apply))
    )


def _plan(loop: LoopInfo) -> Lanes:
    parts = _split(loop.body)
    inner = {k: s for k, part in enumerate(parts) for s in part.steps if _is_long_loop(s)}
    numbers = {s: k for k, part in enumerate(parts) for s in part.walk() if isinstance(s, Kernel)}
    if not _looks_promising(loop, [*inner.values()]):
        raise Unsuitable
    if (order := find_order(loop, numbers, inner)) is None:
        raise Unsuitable

    strip, lane = LoopVar(Affine(2**62)), LoopVar(Affine(_EVEN_WIDTH))
    flattener, used = Flattener(loop, strip, Variables(lane)), LoopVar(lane.extent + 1)
    for number, part in enumerate(parts):
        if number in inner:
            flattener.inner_loop(inner[number], order.lags[number])
        else:
            flattener.segments[-1].work = flattener.steps(part.steps)
    flattener.update_cells()
    _drop_dead_updates(flattener)
    in_use = at_most(Leaf(Affine.of(lane) + 1), Leaf(Affine.of(used)))
    body, gain = _choose_steps(flattener, order, in_use)

    assigned = {to for part in body for step in steps_of(part) for to, _, _ in step.assignments}
    variables = tuple(filter(assigned.__contains__, flattener.variables.made))
    logged = _with_logs(body, {store.target for each in loop.kernels for store in each.stores})
    test = reduce(both, dict.fromkeys(flattener.tests), _is_long_enough(loop, inner, order))
    return Lanes(
        strip, used, lane, _width(body), variables, (*flattener.cells,), logged, test, gain
    )


def _is_long_loop(step: Step) -> TypeGuard[Action]:
    return isinstance(step, Action) and isinstance(step.node.op, Loop) and not is_unrolled(step)


def _looks_promising(loop: LoopInfo, inner: Sequence[Action]) -> bool:
    """Tests that cost little, and spare most loops the dependence analysis."""
    has_loops = any(isinstance(action.node.op, Loop) for action in loop.actions)
    return (
        (has_loops or _independent_work(loop) >= _LEAST_WORK)
        and sum(map(_is_long_loop, loop.actions)) == len(inner)
        and loop.own.isdisjoint(loop.graph.needs(a for k in loop.kernels for a, _ in k.accesses))
    )


def _independent_work(loop: LoopInfo) -> int:
    """The cost of the long operations that wait for no carried variable."""
    waiting, work = set(loop.body.region.carried), 0
    for step in loop.body.walk():
        footprint = loop.graph.of(step)
        if not waiting.isdisjoint(footprint.uses):
            waiting |= footprint.defines
        elif isinstance(step, Kernel):
            work += sum(expr.cost for expr in step.expressions if expr.cost > 1)
    return work


def _is_long_enough(loop: LoopInfo, inner: Mapping[int, Action], order: Order) -> Expr:
    """The test of the trip counts that are known before the loop."""
    test = ALWAYS
    for number, action in inner.items():
        if loop.own.isdisjoint(loop.graph.needs([action.node.count])):
            least = _SHORTEST * max(order.lags[number].skew, 1)
            test = both(test, at_most(least, Leaf(action.node.count)))
    return test


def _width(body: Sequence[LaneStep | LaneLoop]) -> int:
    steps = [step for part in body for step in steps_of(part)]
    if not any(step.is_vector for step in steps):
        return _SCALAR_WIDTH
    is_even = all(
        not (part.first.free or part.count.free) for part in body if isinstance(part, LaneLoop)
    )
    return _EVEN_WIDTH if is_even else _UNEVEN_WIDTH


def _split(body: Block) -> list[Block]:
    """The segments. Those with odd numbers are one inner loop each."""
    parts = [Block(body.region)]
    for step in body.steps:
        if _is_long_loop(step):
            parts += Block(body.region, [step]), Block(body.region)
        else:
            parts[-1].steps.append(step)
    return parts


def _drop_dead_updates(flattener: Flattener) -> None:
    """Also refuses a loop that reads a cell before the lanes before have updated it."""
    cells = {cell.array for cell in flattener.cells}
    live: set[Operand] = set(cells)
    for segment in reversed(flattener.segments):
        every, segment.updates, count = segment.updates, [], -1
        bounds = [segment.loop.first, segment.loop.count] if segment.loop else []
        while count < len(segment.updates):
            count = len(segment.updates)
            roots = [*scalar_step(segment).roots, *bounds]
            read = frozenset[Operand]().union(*(root.arrays for root in roots))
            live |= read
            segment.updates = [each for each in every if each.target.array in live]
        if not read & cells <= {each.target.array for each in segment.updates}:
            raise Unsuitable
        if any(expr.depth > MAX_DEPTH or _is_general_power(expr) for expr in walk(roots)):
            raise Unsuitable


def _is_general_power(expr: Expr) -> bool:
    """The loop itself takes short cuts for some exponents, which lanes can only take together."""
    return (
        isinstance(expr, Apply)
        and expr.function == "power"
        and bool(expr.parts[1].free or expr.parts[1].arrays)
    )


def _choose_steps(
    flattener: Flattener, order: Order, in_use: Expr
) -> tuple[list[LaneStep | LaneLoop], float]:
    """The cheaper form of each segment, and how many times quicker that makes the loop."""
    body: list[LaneStep | LaneLoop] = []
    before, after, cells = 0.0, 0.0, {cell.array for cell in flattener.cells}
    for number, segment in enumerate(flattener.segments):
        if not (segment.loop or segment.checks or segment.stores or segment.updates):
            continue
        chain = longest_chain(segment.updates, flattener.merges)
        trips = _TRIPS if segment.loop else 1
        serial = cells | {array for at, array in order.serial if at == number}
        in_vectors = vector_steps(segment, flattener.variables, in_use, serial)
        steps = _cheapest([[scalar_step(segment)], *([in_vectors] if in_vectors else [])])
        cost = sum(map(step_cost, steps))
        if segment.loop:
            body.append(replace(segment.loop, steps=tuple(steps)))
            cost *= _DIVERGENCE if segment.loop.has_exit else 1
        else:
            body += steps
            cost = max(cost, chain)  # Those of cells, which no lane can shorten.
        before, after = before + trips * max(segment.work, chain), after + trips * cost
    if before <= _LEAST_GAIN * after:
        raise Unsuitable
    return body, before / after


def _cheapest(forms: Sequence[list[LaneStep]]) -> list[LaneStep]:
    return min(forms, key=lambda steps: sum(map(step_cost, steps)))


def _with_logs(
    body: Sequence[LaneStep | LaneLoop], arrays: set[Operand]
) -> tuple[LaneStep | LaneLoop, ...]:
    """Mark the steps whose stores to the arrays a failure may follow, in any lane."""

    def logged(step: LaneStep) -> LaneStep:
        stored = [to for to, _, _ in step.assignments if to.array in arrays]
        if any(target.dtype.itemsize > 8 for target in stored):
            raise Unsuitable
        return replace(step, is_logged=bool(stored))

    marked, check_follows, may_fail = list[LaneStep | LaneLoop](), False, False
    for part in reversed(body):
        has_check = any(step.checks for step in steps_of(part))
        may_fail |= has_check
        if isinstance(part, LaneLoop):
            steps = tuple(map(logged, part.steps)) if may_fail else part.steps
            marked.append(replace(part, steps=steps, is_before_check=check_follows))
            may_fail |= part.may_refuse
        else:
            marked.append(logged(part) if may_fail else part)
        check_follows |= has_check
    return tuple(reversed(marked))
