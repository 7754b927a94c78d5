"""Does the array work that no pass of a loop changes only the first time that it is reached.

Its results are carried from there. Nothing moves before the loop or past a check, so it needs
no proof that the work is ever reached, or that it is safe.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tostatic.program import exits
from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Program, Region
from tostatic.program.ops import Empty, GetElement, HostCall, If, Map
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import BOOL, Array, Scalar
from tostatic.program.values import TRUE, Operand, Value, as_operand, is_array, values_in
from .editing import carry, like, loops, recall, uses, yielded

_WORTH_KEEPING = 5  # In additions for each element. Less is as quick to compute as to load.


def hoist_invariants(program: Program) -> None:
    if found := loops(program):
        memory = AliasAnalysis(program)
        kept = [array for node in program.walk() for array in node.effects.keeps]
        given = [result for node in program.walk() for r in node.regions for result in r.results]
        unique = memory.written() | memory.reach(*kept, *given, *program.body.results)
        for loop, holder in found:
            hoister = _Hoister(loop, memory, unique)
            carried = hoister.hoist(loop.regions[0])
            carry(loop, holder, list(carried), list(carried.values()))


def _cost(node: Node) -> int:
    arrays = [operand for operand in (*node.effects.reads, *node.results) if is_array(operand)]
    if node.effects.shares or not any(n.known is None for array in arrays for n in array.shape):
        return 0
    if isinstance(node.op, Map):
        return FUNCTIONS[node.op.function].cost
    return _WORTH_KEEPING if node.effects.reads and not isinstance(node.op, GetElement) else 0


class _Hoister:
    """For one loop. An array in `unique` is written or handed on, so each pass needs its own."""

    def __init__(self, loop: Node, memory: AliasAnalysis, unique: frozenset[Value]) -> None:
        (self.body,), self.memory, self.unique = loop.regions, memory, unique
        self.written = memory.writes(loop)
        if any(node.effects.runs_python for node in self.body.walk()):
            self.written |= memory.reach(*memory.program.inputs)
        # Another thread may set a flag in an array, so the tests for leaving are made each time.
        self.tests = {value for value in exits.deciding(self.body) if value.type == BOOL}
        self.inside: set[Region] = set()
        self.costs: dict[Node | None, int] = {}  # Of the invariants: the work up to each.

    def hoist(self, region: Region) -> dict[Value, Operand]:
        """Gives the new parameters of the loop, each with its value at the end of `region`."""
        self.inside.add(region)
        carried: dict[Value, Operand] = {}
        for node in region.nodes:
            if isinstance(node.op, If):
                carried |= self._through_branch(node, region)
            else:
                self._weigh(node)
        if lifted := self._lifted(region):
            carried |= self._restructure(region, lifted)
        return carried

    def _through_branch(self, branch: Node, region: Region) -> dict[Value, Operand]:
        arms = [self.hoist(arm) for arm in branch.regions]
        params = [param for carried in arms for param in carried]
        for arm, carried in zip(branch.regions, arms, strict=True):
            arm.results += tuple(carried.get(param, as_operand(param)) for param in params)
        results = like(params, region, branch)
        branch.results += results
        return dict(zip(params, map(as_operand, results), strict=True))

    def _weigh(self, node: Node) -> None:
        sources = {value.node for value in node.uses() if value.region in self.inside}
        lengths = [v for result in node.results for n in result.shape for v in values_in(n)]
        if (
            sources.issubset(self.costs)
            and all(isinstance(result.type, Scalar | Array) for result in node.results)
            and not (node.regions or node.effects.observable or isinstance(node.op, Empty))
            and not node.effects.volatile
            and self.tests.isdisjoint(node.results)
            and not any(length.region in self.inside for length in lengths)
            and self.written.isdisjoint(self.memory.reads(node))
            and self.unique.isdisjoint(node.results)
        ):
            self.costs[node] = _cost(node) + sum(self.costs[source] for source in sources)

    def _lifted(self, region: Region) -> set[Node]:
        """The invariants that are worth keeping, and those that only they use."""
        if not any(node in self.costs and _cost(node) for node in region.nodes):
            return set()
        users: dict[Node | None, set[Node | None]] = defaultdict(set)
        for value in yielded(region):
            users[value.node].add(None)
        lifted: set[Node] = set()
        for node in reversed(region.nodes):
            stored_anyway = any(user and isinstance(user.op, HostCall) for user in users[node])
            pays = stored_anyway or self.costs.get(node, 0) >= _WORTH_KEEPING
            if node in self.costs and (users[node].issubset(lifted) or (pays and _cost(node))):
                lifted.add(node)
            for value in uses(node):
                users[value.node].add(node)
        return lifted

    def _restructure(self, region: Region, lifted: set[Node]) -> dict[Value, Operand]:
        """Gather the lifted nodes into as few branches as their uses allow, so that they fuse."""
        nodes, region.nodes = region.nodes, []
        last_use = {value: k for k, node in enumerate(nodes) for value in uses(node)}
        last_use.update(dict.fromkeys(yielded(region), len(nodes)))
        carried: dict[Value, Operand] = {}
        waiting: list[Node] = []
        for position, node in enumerate([*nodes, None]):
            if node in lifted:
                waiting.append(node)
                continue
            if waiting and (node is None or any(value.node in waiting for value in uses(node))):
                results = [result for each in waiting for result in each.results]
                needed = [result for result in results if last_use.get(result, -1) >= position]
                carried |= self._once(waiting, needed, region)
                waiting = []
            region.nodes += [node] if node else []
        return carried

    def _once(
        self, nodes: Sequence[Node], needed: Sequence[Value], region: Region
    ) -> dict[Value, Operand]:
        done, *kept = params = like([TRUE, *needed], self.body)
        region.nodes.append(recall(done, [*map(as_operand, kept)], nodes, needed))
        return dict(zip(params, [TRUE, *map(as_operand, needed)], strict=True))
