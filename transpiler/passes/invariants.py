"""Does the array work that no pass of a loop changes in the first pass only.

Its results are carried from there. Nothing moves before the loop or past a check, so it needs
no proof that the loop runs at all, or that the work is safe.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...program.effects import Memory
from ...program.ir import Node, Program, Region, Spec, define
from ...program.ops import Empty, GetElement, Host, If, Loop, Map
from ...program.ops.functions import FUNCTIONS
from ...program.types import BOOL, Array, Scalar
from ...program.values import (
    Operand,
    Size,
    Value,
    as_operand,
    is_array,
    undefined,
    values_in,
)
from .editing import new_node, regions

_WORTH_KEEPING = 5  # In additions for each element. Less is as quick to compute as to load.


def hoist_invariants(program: Program) -> None:
    loops = [(r, node) for r in regions(program) for node in r.nodes if isinstance(node.op, Loop)]
    if not loops:
        return
    memory = Memory(program)
    kept = [array for node in program.walk() for array in node.effects.keeps]
    yielded = [result for node in program.walk() for r in node.regions for result in r.results]
    fixed = memory.written() | memory.reach(*kept, *yielded, *program.body.results)
    for region, loop in loops:
        if lifted := _lifted(loop, _invariants(loop, memory, fixed)):
            _restructure(loop, lifted)
            added = loop.regions[0].params[1 + len(loop.results) :]
            loop.results += define([Spec(value.type, value.shape) for value in added], region, loop)


def _uses(node: Node) -> Iterator[Value]:
    yield from node.uses()
    for region in node.regions:
        yield from _results(region)
        yield from (value for inner in region.nodes for value in _uses(inner))


def _results(region: Region) -> Iterator[Value]:
    return (value for result in region.results for value in values_in(result))


def _invariants(loop: Node, memory: Memory, fixed: frozenset[Value]) -> dict[Node, int]:
    """The nodes that give the same in every pass, with the work that leads up to each.

    An array in `fixed` is written or handed on, so each pass needs one of its own.
    """
    (body,), written = loop.regions, memory.writes(loop)
    if any(isinstance(node.op, Host) and node.op.outside for node in body.walk()):
        written |= memory.reach(*memory.program.inputs)
    costs: dict[Node, int] = {}
    for node in body.nodes:
        inside = {value.node for value in node.uses() if value.region is body}
        lengths = [v for result in node.results for n in result.shape for v in values_in(n)]
        if (
            all(isinstance(result.type, Scalar | Array) for result in node.results)
            and not (node.regions or node.effects.observable or isinstance(node.op, Empty))
            and inside.issubset(costs)
            and not any(length.region is body for length in lengths)
            and written.isdisjoint(memory.reads(node))
            and fixed.isdisjoint(node.results)
        ):
            costs[node] = _cost(node) + sum(costs[source] for source in inside if source)
    return costs


def _cost(node: Node) -> int:
    arrays = [operand for operand in (*node.effects.reads, *node.results) if is_array(operand)]
    if node.effects.shares or not any(n.known is None for array in arrays for n in array.shape):
        return 0
    if isinstance(node.op, Map):
        return FUNCTIONS[node.op.function].cost
    return _WORTH_KEEPING if node.effects.reads and not isinstance(node.op, GetElement) else 0


def _lifted(loop: Node, costs: dict[Node, int]) -> set[Node]:
    """The invariants that are worth keeping, and those that only they use."""
    (body,) = loop.regions
    users: dict[Node | None, set[Node]] = defaultdict(set)
    for value in _results(body):
        users[value.node].add(loop)
    lifted: set[Node] = set()
    for node in reversed(body.nodes):
        if node in costs and (
            users[node] <= lifted or (_cost(node) and costs[node] >= _WORTH_KEEPING)
        ):
            lifted.add(node)
        for value in _uses(node):
            users[value.node].add(node)
    return lifted if any(map(_cost, lifted)) else set()


def _restructure(loop: Node, lifted: set[Node]) -> None:
    """Gather the lifted nodes into as few branches as their uses allow, so that they fuse."""
    (body,) = loop.regions
    nodes, body.nodes = body.nodes, []
    last_use = {value: k for k, node in enumerate(nodes) for value in _uses(node)}
    last_use.update(dict.fromkeys(_results(body), len(nodes)))
    waiting: list[Node] = []

    def flush(position: int) -> None:
        results = [result for node in waiting for result in node.results]
        _first_pass_only(loop, waiting, [r for r in results if last_use.get(r, -1) >= position])
        waiting.clear()

    for position, node in enumerate(nodes):
        if node in lifted:
            waiting.append(node)
            continue
        if waiting and any(value.node in waiting for value in _uses(node)):
            flush(position)
        body.nodes.append(node)
    if waiting:
        flush(len(nodes))


def _first_pass_only(loop: Node, nodes: Sequence[Node], needed: Sequence[Value]) -> None:
    """Append a branch whose results are the `needed` values. The nodes get new ones."""
    (body,), at = loop.regions, nodes[0].at
    carried = define([Spec(value.type, value.shape) for value in needed], body)
    first, later = Region(), Region(results=tuple(map(as_operand, carried)))
    renamed: dict[Value, Value] = {}
    for node in nodes:
        operands = tuple(_renamed(operand, renamed) for operand in node.operands)
        copy = Node(node.op, operands, node.at)
        copy.results = define([Spec(r.type, r.shape) for r in node.results], first, copy)
        renamed.update(zip(node.results, copy.results, strict=True))
        first.nodes.append(copy)
    first.results = tuple(as_operand(renamed[value]) for value in needed)

    test = new_node(Map("equal", BOOL), [Size.of(body.params[0]), Size(0)], body, at)
    branch = Node(If(), test.results, at, (first, later), tuple(needed))
    for value in needed:
        value.node = branch
    body.nodes += [test, branch]
    body.params += carried
    body.results += tuple(map(as_operand, needed))
    loop.operands += tuple(undefined(value.type) for value in needed)


def _renamed(operand: Operand, renamed: dict[Value, Value]) -> Operand:
    if isinstance(operand, Size):
        return operand.substitute(renamed)
    return renamed.get(operand, operand) if isinstance(operand, Value) else operand
