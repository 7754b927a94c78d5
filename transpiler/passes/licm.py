"""Loop-invariant code motion for array work, done lazily.

Invariant work stays where it is, under a flag: it runs the first time that it is reached, and the
loop carries its results from there on. Nothing moves before the loop or past a check, so the pass
needs no proof that the work is ever reached, or that it is safe.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tostatic.program import exits
from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import (
    ValueMap,
    add_result,
    carry,
    loops_in,
    nested_uses,
    reuse_or_compute,
    values_like,
)
from tostatic.program.ir import Node, Region, Spec, Value, values_in
from tostatic.program.ops import Empty, GetElement, HostCall, If, Map
from tostatic.program.program import Program
from tostatic.program.types import BOOL, Array, Scalar
from tostatic.program.values import TRUE, as_operand, is_array

_WORTH_KEEPING = 5  # In additions for each element. Less is as quick to compute as to load.


def hoist_invariants(program: Program) -> None:
    loops = loops_in(program.body)
    if found := [(loop, region) for loop, region in loops if any(map(_cost, loop.body.walk()))]:
        aliases = AliasAnalysis(program)
        kept = [array for node in program.walk() for array in node.effects.keeps]
        given = [result for node in program.walk() for r in node.regions for result in r.results]
        unique = aliases.written() | aliases.reach(*kept, *given, *program.body.results)
        for loop, region in found:
            carry(loop, region, _Hoister(loop, aliases, unique).hoist(loop.body))


def _cost(node: Node) -> int:
    """The additions for each element. Views, and arrays of a fixed size, count as free."""
    if node.regions or not (node.effects.reads or isinstance(node.op, Map)):
        return 0
    arrays = [operand for operand in (*node.effects.reads, *node.results) if is_array(operand)]
    if node.effects.shares or not any(n.known is None for array in arrays for n in array.shape):
        return 0
    if isinstance(node.op, Map):
        return node.op.row.cost
    return 0 if isinstance(node.op, GetElement) else _WORTH_KEEPING


class _Hoister:
    """Treats one loop. An array in `unique` is written or escapes, so no iterations share it."""

    def __init__(self, loop: Node, aliases: AliasAnalysis, unique: frozenset[Value]) -> None:
        self.body, self.aliases, self.unique = loop.body, aliases, unique
        self.written = aliases.writes(loop)
        if any(node.effects.runs_python for node in self.body.walk()):
            self.written |= aliases.reach(*aliases.program.inputs)
        # Another thread may set a flag in an array, so the tests for leaving are made each time.
        self.tests = {value for value in exits.deciding(self.body) if value.type == BOOL}
        self.inside: set[Region] = set()
        self.costs: dict[Node | None, int] = {}  # Of each invariant node, with its sources.

    def hoist(self, region: Region) -> ValueMap:
        """Give the new parameters of the loop, each with its value at the end of `region`."""
        self.inside.add(region)
        carried: ValueMap = {}
        for node in region.nodes:
            if isinstance(node.op, If):
                carried |= self._through_branch(node, region)
            else:
                self._weigh(node)
        if chosen := self._chosen(region):
            carried |= self._restructure(region, chosen)
        return carried

    def _through_branch(self, branch: Node, region: Region) -> ValueMap:
        """Hoist in both arms. What one arm computes, the other yields unchanged."""
        arms = [self.hoist(arm) for arm in branch.regions]
        params = [param for carried in arms for param in carried]
        for arm, carried in zip(branch.regions, arms, strict=True):
            arm.results += tuple(carried.get(param, as_operand(param)) for param in params)
        return {p: as_operand(add_result(branch, Spec(p.type, p.shape), region)) for p in params}

    def _weigh(self, node: Node) -> None:
        """If the node is invariant and its results may be shared, enter it in `costs`."""
        sources = {value.node for value in node.uses() if value.region in self.inside}
        lengths = [v for result in node.results for v in values_in(*result.shape)]
        if (
            sources.issubset(self.costs)
            and all(isinstance(result.type, Scalar | Array) for result in node.results)
            and not (node.regions or node.effects.observable or isinstance(node.op, Empty))
            and not node.effects.volatile
            and self.tests.isdisjoint(node.results)
            and not any(length.region in self.inside for length in lengths)
            and self.written.isdisjoint(self.aliases.reads(node))
            and self.unique.isdisjoint(node.results)
        ):
            self.costs[node] = _cost(node) + sum(self.costs[source] for source in sources)

    def _chosen(self, region: Region) -> set[Node]:
        """The invariant nodes that are worth keeping, and those that only they use."""
        if not any(node in self.costs and _cost(node) for node in region.nodes):
            return set()
        users: dict[Node | None, set[Node | None]] = defaultdict(set)
        for value in values_in(*region.results):
            users[value.node].add(None)
        chosen: set[Node] = set()
        for node in reversed(region.nodes):
            stored_anyway = any(user and isinstance(user.op, HostCall) for user in users[node])
            pays = stored_anyway or self.costs.get(node, 0) >= _WORTH_KEEPING
            if node in self.costs and (users[node].issubset(chosen) or (pays and _cost(node))):
                chosen.add(node)
            for value in nested_uses(node):
                users[value.node].add(node)
        return chosen

    def _restructure(self, region: Region, chosen: set[Node]) -> ValueMap:
        """Gather the chosen nodes into as few branches as their uses allow, so that they fuse."""
        nodes, region.nodes = region.nodes, []
        last_use = {value: k for k, node in enumerate(nodes) for value in nested_uses(node)}
        last_use.update(dict.fromkeys(values_in(*region.results), len(nodes)))
        carried: ValueMap = {}
        waiting: list[Node] = []
        for position, node in enumerate([*nodes, None]):
            if node in chosen:
                waiting.append(node)
                continue
            if waiting and (node is None or any(v.node in waiting for v in nested_uses(node))):
                results = [result for each in waiting for result in each.results]
                needed = [result for result in results if last_use.get(result, -1) >= position]
                carried |= self._once(waiting, needed, region)
                waiting = []
            region.nodes += [node] if node else []
        return carried

    def _once(self, nodes: Sequence[Node], needed: Sequence[Value], region: Region) -> ValueMap:
        """Append a branch that runs `nodes` only once, and give the phis that it needs."""
        done, *kept = params = values_like([TRUE, *needed], self.body)
        copied = self._with_sources(nodes, region)
        region.nodes.append(reuse_or_compute(done, kept, copied, needed))
        return dict(zip(params, [TRUE, *map(as_operand, needed)], strict=True))

    def _with_sources(self, nodes: Sequence[Node], region: Region) -> list[Node]:
        """The nodes, after the cheap array work of the region that they use.

        With copies of that, the branch needs no array from a kernel, and so splits none in two.
        """
        found, used = list(nodes), {value for node in nodes for value in node.uses()}
        for node in reversed(region.nodes):
            is_cheap = self.costs.get(node, _WORTH_KEEPING) < _WORTH_KEEPING
            if is_cheap and any(is_array(result) and result in used for result in node.results):
                found.insert(0, node)
                used.update(node.uses())
        return found
