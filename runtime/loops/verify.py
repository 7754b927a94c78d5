"""The verifier of the loop tree. Tests run it after every transform."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from tostatic.program.ir import Value, with_binds
from tostatic.program.ops import If
from tostatic.program.values import dtype_of
from .dependence import DependenceGraph
from .distances import crosses_points
from .expressions import Apply, LoopVar, loop_vars_in
from .ir import Action, Block, Kernel, Mode, Step, Sweep
from .lane_ir import LaneLoop, Lanes, steps_of
from .program import LoopProgram
from .schedules import tree
from .stages import must_wait


class InvalidLoops(Exception):
    pass


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InvalidLoops(problem)


def verify(loops: LoopProgram) -> None:
    """Raise unless a finished tree is well formed."""
    defined = set(with_binds(loops.program.inputs))
    for block in (loops.entry, loops.body):
        defined = _verify_order(block, loops.graph, defined)
        verify_steps(block)
        for lanes in (s.lanes for s in block.walk() if isinstance(s, Action) and s.lanes):
            _verify_lanes(lanes)
        for kernel in (step for step in block.walk() if isinstance(step, Kernel)):
            _verify_independence(kernel, loops.graph)
            body = loops.schedules[kernel].body
            _verify_nesting(body, kernel, frozenset())
            if kernel.domain is not None:
                _require(_keeps_to_domain(body), "a store may lie outside its kernel's domain")
            done = _written(body)
            wanted = {w.target for w in kernel.writes if w.mode is not Mode.DEFINE}
            _require(wanted <= done, "a schedule leaves out one of its kernel's writes")


def verify_steps(block: Block) -> None:
    """What holds between any two transforms: each kernel is well formed by itself."""
    for kernel in (step for step in block.walk() if isinstance(step, Kernel)):
        used = frozenset().union(*(root.free for root in kernel.roots))
        used |= loop_vars_in(i for write in kernel.writes for i in write.index)
        _require(used.issubset(kernel.loop_vars), "a kernel uses a loop variable that it lacks")
        _require(len({*kernel.loop_vars}) == len(kernel.loop_vars), "two loops share a variable")
        for write in kernel.stores:
            is_whole = write.mode is Mode.PACK or len(write.index) == len(write.target.shape)
            _require(is_whole, "a store's index has another rank than its array")
            _require(write.value.dtype == dtype_of(write.target), "a store has the wrong dtype")
        for load in kernel.loads:
            is_whole = len(load.index) == len(load.array.shape)
            _require(is_whole, "a load's index has another rank than its array")


def _verify_order(block: Block, graph: DependenceGraph, outer: Collection[Value]) -> set[Value]:
    """Each value is defined before it is used. Gives those that are defined at the end."""
    defined = {*outer, *block.fresh, *with_binds(block.region.params)}
    for sweep in block.sweeps:
        _verify_sweep(block, sweep, graph)
    for step in block.steps:
        footprint = graph.of(step)
        if isinstance(step, Action):
            needs = graph.needs(step.node.operands)
            for inner in step.blocks:
                _verify_order(inner, graph, defined)
        else:
            needs = footprint.uses
        _require(needs - footprint.defines <= defined, "a step uses a value before its definition")
        defined |= footprint.defines
    _require(graph.live_out(block) <= defined, "a block gives a value that it has not defined")
    return defined


def _verify_sweep(block: Block, sweep: Sweep, graph: DependenceGraph) -> None:
    """No step overtakes a stage that it depends on, and only stages use a rolling temporary."""
    queued: list[Kernel] = []
    steps = [*_unless_waiting(block, sweep)]
    for step in steps * (2 if sweep.spans_iterations else 1):
        if isinstance(step, Kernel) and step in sweep.stages:
            described = {access.array for access in sweep.stages[step].accesses}
            _require(described >= {w.target for w in step.stores}, "a stage hides a store")
            queued = [] if step in block.drained_after() else [*queued, step]
        else:
            _require(sweep.rolling.isdisjoint(graph.of(step).uses), "a rolling array is used whole")
            waits = any(must_wait(step, stage, graph) for stage in queued)
            _require(not waits, "a step overtakes a stage that it depends on")


def _unless_waiting(block: Block, sweep: Sweep) -> Iterator[Step]:
    """The block's steps, with each branch as the steps of those arms that drain nothing."""
    for step in block.steps:
        if isinstance(step, Action) and isinstance(step.node.op, If):
            for arm in step.blocks:
                yield from () if arm in sweep.waiting else _unless_waiting(arm, sweep)
        else:
            yield step


def _verify_independence(kernel: Kernel, graph: DependenceGraph) -> None:
    """No point loads what another point stores, so the points may run in any order."""
    for write in kernel.stores if kernel.loop_vars else ():
        found = (crosses_points(graph, kernel, write, e.array, e.index) for e in kernel.loads)
        _require(not any(found), "a kernel may load what another point stores")


def _verify_lanes(lanes: Lanes) -> None:
    """Each step names only open loops, and a vector step touches only lane variables."""
    private = {variable.array for variable in lanes.variables}
    for part in lanes.body:
        bound = {
            lanes.strip,
            lanes.used,
            lanes.lane,
            *([part.time] if isinstance(part, LaneLoop) else []),
        }
        for step in steps_of(part):
            used = [*step.roots, *(target for target, _, _ in step.assignments)]
            _require(all(e.free <= bound for e in used), "a lane uses a time outside its loop")
            is_private = all(e.arrays <= private for e in used)
            _require(is_private or not step.is_vector, "a vector step of lanes touches memory")


def _verify_nesting(body: tree.Body, kernel: Kernel, bound: frozenset[LoopVar]) -> None:
    """Each expression lies inside the loops that it varies with, and each loop is opened once."""
    for statement in body:
        own = frozenset(statement.runs_through)
        _require(own.isdisjoint(bound), "a loop lies inside itself")
        for expr in statement.expressions:
            _require(expr.free <= bound | own, "an expression lies outside one of its loops")
        is_vector = isinstance(statement, tree.For) and statement.is_vector
        if is_vector and any(isinstance(each, tree.Store) for each in statement.bodies[0]):
            _require(not kernel.is_innermost_ordered, "ordered writes lie in a vector loop")
        if isinstance(statement, tree.Fission):
            _verify_fission(statement)
        for inner in statement.bodies:
            _verify_nesting(inner, kernel, bound | own)


def _keeps_to_domain(body: tree.Body) -> bool:
    """Whether each store lies directly in a loop whose range has been narrowed for its row."""
    return all(
        (isinstance(each, tree.InDomain) and isinstance(each.body[0], tree.For))
        or (not isinstance(each, tree.Store) and all(map(_keeps_to_domain, each.bodies)))
        for each in body
    )


def _verify_fission(fission: tree.Fission) -> None:
    """A part runs beyond the last point, so it must find all that it needs on the stack."""
    held, var = set(fission.inputs), fission.loop[-1]
    for part in fission.parts:
        _require(held.issuperset(part.operands), "a part takes a value that is not held yet")
        pending, seen = [*part.results], set(part.operands)
        while pending:
            if var in (expr := pending.pop()).free and expr not in seen:
                _require(isinstance(expr, Apply), "a part does more than arithmetic")
                seen.add(expr)
                pending += expr.parts
        held.update(part.results)
    _require(held.issuperset(fission.results), "no part computes a result")


def _written(body: tree.Body) -> set[tree.Total]:
    """The arrays and totals that the body writes, in whichever version runs."""
    found: set[tree.Total] = set()
    for statement in body:
        found.update(statement.targets)
        if statement.bodies:
            found |= set.intersection(*map(_written, statement.bodies))
    return found
