"""Which values depend on the differentiated arguments and matter to the result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tostatic.program.ir import Node
from tostatic.program.ops.control import phis
from tostatic.program.types import Scalar
from tostatic.program.values import Operand, Value
from ..core.algebra import is_inexact
from ..core.marks import Mark
from .timeline import MemoryTimeline

Edges = dict[Value, set[Value]]


class Activity:
    """A scalar is active on its own; an array or a list is active at all times, by its roots."""

    def __init__(
        self, timeline: MemoryTimeline, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        self.timeline = timeline
        onward: Edges = defaultdict(set)
        back: Edges = defaultdict(set)
        for node in timeline.home:
            for sources, targets in self._dependencies(node):
                for source in self._cells(sources):
                    for target in self._cells(targets):
                        onward[source].add(target)
                        back[target].add(source)
        self.varied = _reachable(self._cells(inputs), onward)
        self.cells = timeline.closed(self.varied & _reachable(self._cells(outputs), back))

    def __call__(self, operand: Operand) -> bool:
        return not self.cells.isdisjoint(self._cells([operand]))

    def involves(self, node: Node) -> bool:
        """Whether a node that has no regions makes or writes anything active."""
        return any(map(self, (*node.results, *node.effects.writes)))

    def _cells(self, operands: Iterable[Operand]) -> set[Value]:
        cells: set[Value] = set()
        for operand in operands:
            if isinstance(operand, Value) and isinstance(operand.type, Scalar):
                cells.add(operand)
            else:
                cells |= self.timeline.memory.reach(operand)
        return set(filter(is_inexact, cells))

    def _dependencies(self, node: Node) -> Iterator[tuple[Sequence[Operand], Sequence[Operand]]]:
        if isinstance(node.op, Mark):
            yield node.op.differentiated(*node.operands), node.results
        elif not node.regions:
            yield node.operands, (*node.results, *node.effects.writes)
        for phi in phis(node):
            if isinstance(phi.result.type, Scalar):  # An array's roots are those of its sources.
                yield phi.sources, [phi.param]
                yield [phi.param], [phi.result]


def _reachable(start: set[Value], edges: Edges) -> set[Value]:
    found, pending = set(start), list(start)
    while pending:
        new = edges[pending.pop()] - found
        found |= new
        pending += new
    return found
