"""Chooses what to tape and what to compute again: a minimum cut, weighed in bytes."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Node
from tostatic.program.ops import Gather, GetElement, Iota, Map, Nonzero, Reduce, View
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import INT
from tostatic.program.values import Affine, Value, dtype_of, is_array
from ..analysis.timeline import Flow, Moment, is_view

_GUESS = 200  # For a length or a number of passes that is not known.
_CHEAP = 8  # Up to a square root, a function costs less than a trip through memory.

Graph = dict[Hashable, dict[Hashable, float]]


class Plan:
    def __init__(self, flow: Flow, wanted: Iterable[Moment]) -> None:
        self.flow = flow
        graph: Graph = defaultdict(lambda: defaultdict(float))
        pending = list(dict.fromkeys(wanted))
        for moment in pending:
            graph["sink"][moment] = math.inf
        self.considered = set(pending)
        while pending:  # Edges run against the data, so that the cut lies as late as it can.
            moment = pending.pop()
            graph[moment][moment, "made"] = (
                math.inf if self._is_free(moment) else self._cost(moment)
            )
            sources = self.sources(moment).values() if self._can_recompute(moment) else None
            for source in ["source"] if sources is None else sources:
                graph[moment, "made"][source] = math.inf
            new = [each for each in sources or () if each not in self.considered]
            self.considered.update(new)
            pending += new
        late = _side_of_cut(graph, "sink", "source")
        self.recomputed = {moment for moment in self.considered if (moment, "made") in late}

    def recomputes(self, moment: Moment) -> bool:
        return moment in self.recomputed or self._is_free(moment)

    def sources(self, moment: Moment) -> dict[Value, Moment]:
        """The operands of the node that made a value, as they must be to make it again."""
        node = moment.value.node
        assert node is not None
        time = self.flow.time(moment) if is_view(node) else self.flow.start[node]
        values = [operand for operand in node.operands if isinstance(operand, Value)]
        return {value: self.flow.moment(value, moment.region, time) for value in values}

    def _is_free(self, moment: Moment) -> bool:
        """Integer arithmetic, which keeps its facts, and the positions of a mask, which fuse."""
        node = moment.value.node
        if node is None or not self._can_recompute(moment):
            return False
        integral = all(operand.type == INT for operand in node.operands)
        outermost = moment.region is self.flow.region
        return isinstance(node.op, Nonzero) or (integral and not outermost)

    def _can_recompute(self, moment: Moment) -> bool:
        node = moment.value.node
        if node is None or node not in self.flow.home:
            return False
        if is_view(node):
            return _covers(node) or not any(map(self.flow.changes, self.sources(moment).values()))
        if moment != self.flow.born(moment.value):
            return False
        if isinstance(node.op, Gather | GetElement):
            array = node.operands[0]
            return isinstance(array, Value) and not self.flow.changes(self.sources(moment)[array])
        if isinstance(node.op, Map):
            return FUNCTIONS[node.op.function].cost <= _CHEAP or moment.value.type == INT
        if isinstance(node.op, Reduce):
            lengths = [node.operands[0].shape[axis].known for axis in node.op.axes]
            return math.prod(_GUESS if n is None else n for n in lengths) <= _CHEAP // 2
        return isinstance(node.op, Iota | Nonzero)

    def _cost(self, moment: Moment) -> float:
        value = moment.value
        outermost = moment.region is self.flow.region
        if outermost and value.node not in self.flow.home and not self.flow.changes(moment):
            return 0
        if outermost and not is_array(value):
            return 0
        count = math.prod(_GUESS if n.known is None else n.known for n in value.shape)
        size = dtype_of(value).itemsize * count + 64 * is_array(value)
        return float(size * _GUESS ** len(self.flow.loops(moment.region)))


def _covers(view: Node) -> bool:
    """Whether a view is about as large as its base, so that the base may be copied in its place."""
    if not isinstance(view.op, View):
        return True
    base, shape = view.operands[0], view.results[0].shape
    spans = {b: shape[a] for a, b in view.op.links}
    return all(nonnegative(spans.get(b, Affine(1)) + 16 - n) for b, n in enumerate(base.shape))


def _side_of_cut(graph: Graph, start: Hashable, goal: Hashable) -> set[Hashable]:
    """What `start` still reaches once the greatest flow to `goal` has used up the edges."""
    while True:
        before: dict[Hashable, Hashable] = {start: start}
        queue = deque([start])
        while queue and goal not in before:
            here = queue.popleft()
            for there, room in graph[here].items():
                if room > 0 and there not in before:
                    before[there] = here
                    queue.append(there)
        if goal not in before:
            return set(before)
        path, there = [], goal
        while there != start:
            path.append((before[there], there))
            there = before[there]
        amount = min(graph[a][b] for a, b in path)
        for a, b in path:
            graph[a][b] -= amount
            graph[b][a] += amount
