"""Finds the inputs on which a region's results depend through comparisons alone.

The derivative by such an input is zero, although the results vary with it, as in a bisection.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tostatic.program.ir import Node, Operand, Region, Value, values_in, with_binds
from tostatic.program.ops import ArgReduce, HostCall, Loop, Map, phis
from tostatic.program.views import base_of
from ..core.algebra import is_inexact
from ..core.marks import Mark
from .activity import Activity, Edges, reachable
from .timeline import MemoryTimeline

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_SEARCHES = ("sort", "search", "partition", "digitize", "histogram")  # In a host call's name.


def only_compared(region: Region, inputs: Sequence[Operand]) -> dict[int, Node]:
    """The positions of those inputs, each with the first comparison that leads to a result."""
    comparisons = [*filter(_compares, region.walk())]
    if not comparisons:
        return {}
    sources: Edges = defaultdict(set)
    uses: Edges = defaultdict(set)  # Those through which a derivative may flow.
    for node in region.walk():
        for given, targets in _dependencies(node):
            found = _holders(given) if targets else set()
            for target in values_in(*targets):
                sources[target] |= found
                for source in found if is_inexact(target) else ():
                    uses[source].add(target)
    results = _holders(region.results)
    needed, suspects = reachable(results, sources), dict[int, Node]()
    for position, operand in enumerate(inputs):
        varied = reachable(_holders([operand]), uses)
        for node in comparisons if varied.isdisjoint(results) else ():
            if not (varied.isdisjoint(_holders(node.operands)) or needed.isdisjoint(node.results)):
                suspects.setdefault(position, node)
    if not suspects:
        return {}
    active = Activity(MemoryTimeline(region), inputs, region.results)  # It knows of aliases too.
    return {position: node for position, node in suspects.items() if not active(inputs[position])}


def _compares(node: Node) -> bool:
    if not any(map(is_inexact, node.operands)):
        return False
    if isinstance(node.op, HostCall):
        name = getattr(node.op.call.function, "__name__", "")
        return any(word in name for word in _SEARCHES)
    return isinstance(node.op, ArgReduce) or (
        isinstance(node.op, Map) and node.op.function in _COMPARISONS
    )


def _holders(operands: Sequence[Operand]) -> set[Value]:
    """The values, and for a view also the array whose memory it shows."""
    return {v for each in operands for v in values_in(each, base_of(each, possible=True))}


def _dependencies(node: Node) -> Iterator[tuple[Sequence[Operand], Sequence[Operand]]]:
    """Pairs of sources and targets, by data and by control. A mark may cut them."""
    made = with_binds(node.results)
    if not node.regions:
        given = node.operands
        yield node.op.differentiated(*given) if isinstance(node.op, Mark) else given, made
        yield node.operands, [base_of(each, possible=True) for each in node.effects.writes]
        return
    tests = [node.count, node.body.proceeds] if isinstance(node.op, Loop) else [node.test]
    inside = (each for region in node.regions for n in region.walk() for each in n.effects.writes)
    yield tests, [*made, *(base_of(each, possible=True) for each in inside)]
    for phi in phis(node):
        yield phi.sources, [phi.param, phi.result]
