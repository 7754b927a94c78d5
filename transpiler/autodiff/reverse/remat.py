"""Rematerialisation: chooses what to tape and what to recompute, by a minimum cut in bytes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Affine, Node, Value
from tostatic.program.ops import Gather, GetElement, Iota, Map, Nonzero, Reduce, View
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import INT
from tostatic.program.values import dtype_of, is_array
from tostatic.program.views import HALO, is_view
from ..analysis.timeline import MemoryTimeline, ValueVersion

_GUESS = 200  # For a length or a trip count that is not known.
_CHEAP = 8  # A function up to the cost of a square root is cheaper than a store and a load.
_FEW_ELEMENTS = 4  # So is a reduction of at most this many.
_ARRAY_OVERHEAD = 64  # Bytes.

Graph = dict[Hashable, dict[Hashable, float]]


class RematPlan:
    """The cheapest set of versions to tape from which all the `wanted` ones can be recomputed.

    Each version is two vertices of a flow network, joined by an edge whose capacity is the cost of
    taping it. Infinite edges lead on to its operands, or to the source if it cannot be recomputed.
    The versions on the cut are taped, and those on the sink's side of it are recomputed.
    """

    def __init__(self, timeline: MemoryTimeline, wanted: Iterable[ValueVersion]) -> None:
        self.timeline = timeline
        graph: Graph = defaultdict(lambda: defaultdict(float))
        pending = list(dict.fromkeys(wanted))
        for version in pending:
            graph["sink"][version] = math.inf
        considered = set(pending)
        while pending:  # Edges run against the data flow, so that the cut lies as late as it can.
            version = pending.pop()
            cost = math.inf if self._is_never_taped(version) else self._cost(version)
            graph[version][version, "operands"] = cost
            sources = self.sources(version).values() if self._can_recompute(version) else None
            for source in ["source"] if sources is None else sources:
                graph[version, "operands"][source] = math.inf
            new = [each for each in sources or () if each not in considered]
            considered.update(new)
            pending += new
        late = _side_of_cut(graph, "sink", "source")
        self.recomputed = {version for version in considered if (version, "operands") in late}

    def recomputes(self, version: ValueVersion) -> bool:
        return version in self.recomputed or self._is_never_taped(version)

    def sources(self, version: ValueVersion) -> dict[Value, ValueVersion]:
        """The versions of the operands from which a version can be recomputed."""
        node = version.value.node
        assert node is not None
        time = self.timeline.time(version) if is_view(node) else self.timeline.start[node]
        values = [operand for operand in node.operands if isinstance(operand, Value)]
        return {value: self.timeline.version(value, version.region, time) for value in values}

    def _is_never_taped(self, version: ValueVersion) -> bool:
        """On a tape, an integer would lose its bounds, and a mask's indices could not fuse."""
        node = version.value.node
        if node is None or not self._can_recompute(version):
            return False
        integral = all(operand.type == INT for operand in node.operands)
        outermost = version.region is self.timeline.region
        return isinstance(node.op, Nonzero) or (integral and not outermost)

    def _can_recompute(self, version: ValueVersion) -> bool:
        """Only views and cheap ops qualify. A read by index must not force a copy of its array."""
        node, changes = version.value.node, self.timeline.changes
        if node is None or node not in self.timeline.home:
            return False
        if is_view(node):
            return _covers(node) or not any(map(changes, self.sources(version).values()))
        if version != self.timeline.born(version.value):
            return False
        if isinstance(node.op, Gather | GetElement):
            array = node.operands[0]
            return isinstance(array, Value) and not changes(self.sources(version)[array])
        if isinstance(node.op, Map):
            return FUNCTIONS[node.op.function].cost <= _CHEAP or version.value.type == INT
        if isinstance(node.op, Reduce):
            lengths = [node.operands[0].shape[axis].known for axis in node.op.axes]
            return math.prod(_GUESS if n is None else n for n in lengths) <= _FEW_ELEMENTS
        return isinstance(node.op, Iota | Nonzero)

    def _cost(self, version: ValueVersion) -> float:
        """Estimate the bytes taped. Outside loops and branches, only arrays cost anything."""
        value = version.value
        if version.region is self.timeline.region:
            is_outer = value.node not in self.timeline.home
            if not is_array(value) or (is_outer and not self.timeline.changes(version)):
                return 0
        count = math.prod(_GUESS if n.known is None else n.known for n in value.shape)
        size = dtype_of(value).itemsize * count + _ARRAY_OVERHEAD * is_array(value)
        return float(size * _GUESS ** len(self.timeline.loops(version.region)))


def _covers(view: Node) -> bool:
    """Whether a view is about as large as its base, so that the base may be copied in its place."""
    if not isinstance(view.op, View):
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
