"""Activity analysis: which values both vary with the inputs and are useful to the outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tostatic.program.cached import Memo
from tostatic.program.ir import Node, Operand, Value, values_in
from tostatic.program.ops.control import phis
from tostatic.program.types import Scalar
from ..core.algebra import is_inexact
from ..core.marks import Mark
from .timeline import MemoryTimeline

Edges = dict[Value, set[Value]]


class Activity:
    """A flow-insensitive analysis, by reachability in a graph of data dependences.

    Each inexact scalar is a vertex of its own. An array or a list is represented by the roots of
    its memory, so it is active either at all times or never.
    """

    def __init__(
        self, timeline: MemoryTimeline, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        self.timeline = timeline
        self._locations_of = Memo(self._find_locations)
        forward: Edges = defaultdict(set)
        backward: Edges = defaultdict(set)
        for node in timeline.home:
            for sources, targets in self._dependencies(node):
                if ends := self._locations(targets):
                    starts = self._locations(sources)
                    for source in starts:
                        forward[source] |= ends
                    for target in ends:
                        backward[target] |= starts
        varied = reachable(self._locations(inputs), forward)
        self.locations = timeline.closed(varied & reachable(self._locations(outputs), backward))

    def __call__(self, operand: Operand) -> bool:
        return not self.locations.isdisjoint(self._locations_of[operand])

    def involves(self, node: Node) -> bool:
        """Whether a node that has no regions defines or writes anything active."""
        return any(map(self, (*node.results, *node.effects.writes)))

    def _locations(self, operands: Iterable[Operand]) -> set[Value]:
        return set().union(*map(self._locations_of.__getitem__, operands))

    def _find_locations(self, operand: Operand) -> list[Value]:
        is_scalar = isinstance(operand.type, Scalar)
        found = values_in(operand) if is_scalar else self.timeline.memory.reach(operand)
        return [*filter(is_inexact, found)]

    def _dependencies(self, node: Node) -> Iterator[tuple[Sequence[Operand], Sequence[Operand]]]:
        """Pairs of sources and targets, where each target may depend on each source."""
        if isinstance(node.op, Mark):
            yield node.op.differentiated(*node.operands), node.results
        elif not node.regions:
            yield node.operands, (*node.results, *node.effects.writes)
        for phi in phis(node):
            if isinstance(phi.result.type, Scalar):  # An array's roots are those of its sources.
                yield phi.sources, [phi.param]
                yield [phi.param], [phi.result]


def reachable(start: set[Value], edges: Edges) -> set[Value]:
    found, pending = set(start), list(start)
    while pending:
        new = edges[pending.pop()] - found
        found |= new
        pending += new
    return found
