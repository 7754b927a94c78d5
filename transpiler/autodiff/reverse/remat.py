"""Rematerialisation: chooses what to tape and what to recompute, by a minimum cut."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from tostatic.program import ops
from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Affine, Node, Value
from tostatic.program.types import INT
from tostatic.program.values import same_shape
from tostatic.program.views import HALO, is_view
from ..analysis.timeline import ValueVersion
from .costs import CACHE_BYTES, Costs, fills_vectors

# What storing a byte and loading it again costs, in additions.
_BESIDE_SCALARS = 1  # An addition then treats one element, and not a vector.
_IN_CACHE, _IN_MEMORY = 2, 4
_OVER_BUDGET = 32  # Bytes beyond the budget have the whole loop run again.

_FEW_TERMS = 4  # A reduction of more would be a kernel of its own.

Graph = dict[Hashable, dict[Hashable, float]]


class RematPlan:
    """The cheapest set of versions to tape from which all the `wanted` ones can be recomputed.

    Each version is two vertices of a flow network, joined by an edge whose capacity is the cost of
    taping it. From the second, an edge to the source has the cost of recomputing it, and infinite
    ones lead to its operands. The versions on the sink's side of the cut are recomputed.

    The price of a byte depends on where the whole tape fits: in the cache, or in the `budget`.
    """

    def __init__(self, costs: Costs, wanted: Iterable[ValueVersion], budget: int) -> None:
        self.costs, self.timeline = costs, costs.timeline
        self._wanted = list(dict.fromkeys(wanted))
        self._bytes: dict[ValueVersion, int] = {}
        self._recipes: dict[ValueVersion, tuple[int, list[ValueVersion]]] = {}  # Work; sources.
        self._explore(self._wanted)
        self._explore([*self._bytes])  # By now a part may have its whole array at hand.
        self.recomputed = self._cheapest(budget)
        self._users = Counter(self._wanted)
        self._users.update(s for version in self.recomputed for s in self._recipes[version][1])

    def _explore(self, versions: Iterable[ValueVersion]) -> None:
        """Price the versions, and all from which they can be recomputed."""
        pending = list(versions)
        while pending:
            version = pending.pop()
            self._bytes[version] = self.costs.bytes(version)
            if version not in self._recipes and self._can_recompute(version):
                sources = [*self.sources(version).values()]
                self._recipes[version] = self.costs.additions(self.maker(version)), sources
                pending += [source for source in sources if source not in self._bytes]

    def _cheapest(self, budget: int) -> set[ValueVersion]:
        recomputed, taped = self._cut(_IN_CACHE)
        if sum(self._bytes[v] for v in taped if fills_vectors(v.value)) > CACHE_BYTES:
            recomputed, taped = self._cut(_IN_MEMORY)
        if self._bytes_in_loops(taped) > budget:
            more, fewer = self._cut(_OVER_BUDGET)
            if self._bytes_in_loops(fewer) <= budget:
                return more
        return recomputed

    def _bytes_in_loops(self, taped: Iterable[ValueVersion]) -> int:
        return sum(self._bytes[v] for v in taped if self.timeline.loops(v.region))

    def _cut(self, price: int) -> tuple[set[ValueVersion], list[ValueVersion]]:
        """The versions to recompute, and those to tape, if a byte of a large array costs `price`.

        Edges run against the data flow, so that of two equal cuts the later one is found.
        """
        graph: Graph = defaultdict(lambda: defaultdict(int))
        graph["sink"].update(dict.fromkeys(self._wanted, math.inf))
        for version, size in self._bytes.items():
            cost = size * (price if fills_vectors(version.value) else _BESIDE_SCALARS)
            graph[version][version, "made"] = math.inf if self._is_never_taped(version) else cost
            work, sources = self._recipes.get(version, (math.inf, []))
            graph[version, "made"].update(dict.fromkeys(sources, math.inf))
            graph[version, "made"]["source"] = work
        late = _side_of_cut(graph, "sink", "source")
        recomputed = {version for version in self._bytes if (version, "made") in late}
        return recomputed, [v for v in self._bytes if v in late and v not in recomputed]

    def recomputes(self, version: ValueVersion) -> bool:
        return version in self.recomputed or self._is_never_taped(version)

    def is_private(self, source: ValueVersion, user: ValueVersion) -> bool:
        """Whether the plan recomputes the source, into new memory, for that user alone."""
        is_new = source in self.recomputed and not is_view(self.maker(source))
        return is_new and self._users[source] == 1 and source.region is user.region

    def maker(self, version: ValueVersion) -> Node:
        """The node that gives a version its contents: that of its value, or else a store."""
        node = version.value.node
        node = node if node in self.timeline.home and is_view(node) else version.after
        assert node is not None
        return node

    def sources(self, version: ValueVersion) -> dict[Value, ValueVersion]:
        """The versions of the operands from which a version can be recomputed.

        A store into part of an array also needs the array as it was.
        """
        node = self.maker(version)
        time = self.timeline.time(version) if is_view(node) else self.timeline.start[node]
        operands = [*node.operands]
        if node.effects.writes:
            operands[:1] = [] if self.overwrites_all(node) else [version.value]
        values = [operand for operand in operands if isinstance(operand, Value)]
        return {value: self.timeline.version(value, version.region, time) for value in values}

    def overwrites_all(self, store: Node) -> bool:
        window = store.operands[0]
        assert isinstance(window, Value)
        is_plain = isinstance(store.op, ops.SetValue) and len(store.operands) == 2
        return is_plain and all(map(_is_whole, self.timeline.views(window)[1]))

    def _is_never_taped(self, version: ValueVersion) -> bool:
        """On a tape, an integer would lose its bounds, and a mask's indices could not fuse."""
        node = version.value.node
        if node not in self.timeline.home or version != self.timeline.born(version.value):
            return False
        integral = all(operand.type == INT for operand in node.operands)
        outermost = version.region is self.timeline.region
        is_wanted = isinstance(node.op, ops.Nonzero) or (integral and not outermost)
        return is_wanted and self._can_recompute(version)

    def _can_recompute(self, version: ValueVersion) -> bool:
        """Views, stores and whatever fuses qualify."""
        node = version.value.node
        if node in self.timeline.home and is_view(node):
            return _covers(node) or all(map(self._is_at_hand, self.sources(version).values()))
        if version != self.timeline.born(version.value):
            return self._is_stored(version)
        if node not in self.timeline.home:
            return False
        if isinstance(node.op, ops.Gather | ops.GetElement):
            array = node.operands[0]
            return isinstance(array, Value) and self._is_at_hand(self.sources(version)[array])
        if isinstance(node.op, ops.Reduce):
            lengths = [node.operands[0].shape[axis].known for axis in node.op.axes]
            return None not in lengths and math.prod(filter(None, lengths)) <= _FEW_TERMS
        return isinstance(node.op, ops.Map | ops.Iota | ops.Nonzero | ops.Empty)

    def _is_stored(self, version: ValueVersion) -> bool:
        """Whether the version comes of one store into the array, which can be made to a copy."""
        store = version.after
        if store is None or not isinstance(store.op, ops.SetValue | ops.SetElement):
            return False
        window = store.operands[0]
        assert isinstance(window, Value)
        base, views = self.timeline.views(window)
        if base is not version.value or not all(isinstance(v.op, ops.View) for v in views):
            return False
        if base in store.operands[1:]:
            return False
        covers = isinstance(store.op, ops.SetValue) and all(map(_covers, views))
        # A copy for the sake of a small store is not worth its code if the array can just be kept.
        stays = version.region is self.timeline.region and not self.timeline.changes(version)
        return covers or (not stays and self._is_cheap_to_copy(version))

    def _is_at_hand(self, version: ValueVersion) -> bool:
        """Whether the tape may keep all of an array for the sake of a few elements."""
        is_candidate = version in self._bytes
        return is_candidate or not self.timeline.changes(version) or self._is_cheap_to_copy(version)

    def _is_cheap_to_copy(self, version: ValueVersion) -> bool:
        """Whether a copy costs no more than a constant, or than the function paid for the array.

        Otherwise n accesses to single elements could come to cost n copies.
        """
        node = self.timeline.base(version.value).node
        is_new = node is not None and not (node.regions or node.effects.shares)
        is_here = node is not None and self.timeline.home.get(node) is version.region
        return (is_new and is_here) or not fills_vectors(version.value)


def _is_whole(view: Node) -> bool:
    """Whether a view shows each element of its base in its own place."""
    base, (result,) = view.operands[0], view.results
    if view.op != ops.View.slicing(len(base.shape)) or not same_shape(base.shape, result.shape):
        return False
    _, steps, starts = ops.View.slicing(len(base.shape)).window(view.operands[1:])
    return all(step == Affine(1) for step in steps) and all(n == Affine(0) for n in starts)


def _covers(view: Node) -> bool:
    """Whether a view is about as large as its base, so that the base may be copied in its place."""
    if not isinstance(view.op, ops.View):
        return True  # The other views show all of their base.
    base, shape = view.operands[0], view.results[0].shape
    spans = {b: shape[a] for a, b in view.op.links}
    return all(nonnegative(spans.get(b, Affine(1)) + HALO - n) for b, n in enumerate(base.shape))


def _side_of_cut(graph: Graph, start: Hashable, goal: Hashable) -> set[Hashable]:
    """Find a maximum flow, and give what `start` reaches in the residual graph.

    Each breadth-first search gives a tree, and the flow grows along all of its paths to `goal`.
    """
    while True:
        before: dict[Hashable, Hashable] = {start: start}
        reached, ends = [start], []
        for here in reached:
            for there, room in graph[here].items():
                if room > 0 and there == goal:
                    ends.append(here)
                elif room > 0 and there not in before:
                    before[there] = here
                    reached.append(there)
        if not ends:
            return set(before)
        for here in ends:
            path = [(here, goal)]
            while here != start:
                path.append((before[here], here))
                here = before[here]
            amount = min(graph[a][b] for a, b in path)
            for a, b in path:
                graph[a][b] -= amount
                graph[b][a] += amount
