"""Uniformity analysis: which values vary between lanes, and which nodes must run lane by lane."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from tostatic.program import ops
from tostatic.program.editing import captures, nested_uses, regions_in
from tostatic.program.ir import Affine, Node, Operand, Region, Value, values_in
from tostatic.program.ops.control import phis
from tostatic.program.ops.elementwise import Elementwise
from tostatic.program.types import ListOf, Packing, Scalar
from tostatic.program.values import array_type, dtype_of, is_array, is_undefined
from ..analysis.activity import Edges, reachable
from ..analysis.timeline import MemoryTimeline
from ..core.marks import Detach, Surrogate
from .library_calls import matrices_of

POINTWISE = Elementwise, Surrogate, Detach
_LIST_OPS = ops.NewList, ops.ListAppend, ops.ListSet, ops.ListGet, ops.ListPop, ops.ListLength
_AT_UNIFORM_POSITIONS = (
    *(ops.Empty, ops.View, ops.Reshape, ops.Reinterpret),
    *(ops.GetElement, ops.SetElement, ops.SetValue, ops.Scan, *_LIST_OPS),
)


class Uniformity:
    """A flow-insensitive analysis, by reachability from the `seeds`, which are free variables.

    As in `Activity`, an array or a list is represented by the roots of its memory.
    """

    def __init__(self, region: Region, seeds: Sequence[Value]) -> None:
        self.region, self.seeds = region, seeds
        self.timeline = MemoryTimeline(region)
        self.memory = self.timeline.memory
        edges: Edges = defaultdict(set)
        for sources, targets in self._dependencies():
            ends = self._locations(targets)
            for source in self._locations(sources):
                edges[source] |= ends
        found = reachable(self._locations(seeds), edges)
        values = [*self.timeline.values(), *captures(region)]
        self.varying = {v for v in values if not found.isdisjoint(self._locations([v]))}
        self.varying.update(seeds)
        self.touched: set[Node] = set()  # The nodes that use or define something varying.
        self.by_lane: dict[Node, list[Value]] = {}  # Each with the outer arrays that it writes.
        self.matrices: dict[Node, tuple[Operand, Operand]] = {}  # Of the library calls with rules.
        self._classify(region)

    def varies(self, *operands: Operand) -> bool:
        return not self.varying.isdisjoint(values_in(*operands))

    def _locations(self, operands: Iterable[Operand]) -> set[Value]:
        found: set[Value] = set()
        for each in operands:
            is_scalar = isinstance(each.type, Scalar)
            found.update(values_in(each) if is_scalar else self.memory.reach(each))
        return found

    def _dependencies(self) -> Iterator[tuple[Sequence[Operand], Sequence[Operand]]]:
        """Pairs of sources and targets, where each target varies if any source does."""
        for value in self.timeline.values():
            yield [value], [value]  # Its roots all have the axis of the lanes, or none has.
        for node in self.timeline.home:
            if node.regions:
                yield _deciding(node), [*node.results, *_writes(node)]
            elif not isinstance(node.op, ops.ListLength):
                yield node.operands, [*node.results, *node.effects.writes]
            for phi in phis(node):
                yield [*phi.sources, phi.result], [phi.param]
                yield [phi.param], [phi.result]

    def _classify(self, region: Region) -> bool:
        for node in region.nodes:
            is_touched = self.varies(*node.operands, *node.results, *_deciding(node))
            if is_touched and (pair := matrices_of(node, self.varying)):
                self.matrices[node] = pair
            elif is_touched and not self._has_rule(node):
                written = self.memory.roots(*_writes(node))
                outer = self.varying_inputs(node)
                self.by_lane[node] = [v for v in outer if written & self.memory.roots(v)]
            elif node.regions:
                for inner in node.regions:
                    is_touched |= self._classify(inner)
            if is_touched:
                self.touched.add(node)
        return not self.touched.isdisjoint(region.nodes)

    def _has_rule(self, node: Node) -> bool:
        """Whether one node can do the work of all lanes."""
        op, operands = node.op, node.operands
        if node.regions:
            return not self.varies(*_deciding(node))
        if isinstance(op, POINTWISE):  # Only the tests for overflow take nothing but scalars.
            return not (isinstance(op, ops.Map) and op.function.endswith("_overflows"))
        if isinstance(op, ops.Gather | ops.Reduce):
            return not self.varies(*operands[1:])
        if isinstance(op, ops.IndexPut):
            return not self.varies(*operands[2:])
        integers = [each for each in operands if isinstance(each, Affine)]
        return isinstance(op, _AT_UNIFORM_POSITIONS) and not self.varies(*integers)

    def varying_inputs(self, node: Node) -> list[Value]:
        """The varying values from outside a node that it or its regions use."""
        inside = set(regions_in(*node.regions))
        used = dict.fromkeys(nested_uses(node))
        return [v for v in used if v in self.varying and v.region not in inside]

    def can_batch(self) -> bool:
        """Whether the lanes agree in their shapes and their aliasing, and share no outer array."""
        outer = set(captures(self.region)).difference(self.seeds)
        return (
            self.varying.isdisjoint(outer)
            and all(map(self._keeps_its_layout, self.touched))
            and all(map(self._can_run_on_copies, self.by_lane))
            and not (self.by_lane and self._may_be_undefined())
        )

    def _may_be_undefined(self) -> bool:
        """Whether a value that may have to be copied lane by lane is unbound on some path."""
        inside = {each for node in self.by_lane for each in _within(node)}
        return any(
            any(map(is_undefined, phi.sources)) and (node in inside or is_array(phi.result))
            for node in self.timeline.home
            for phi in phis(node)
            if phi.result in self.varying
        )

    def _keeps_its_layout(self, node: Node) -> bool:
        """Lanes lie side by side. They have gaps in a part of a complex array, dense or not."""
        for array in filter(is_array, node.results):
            packing = array_type(array).packing
            is_part = any(dtype_of(root) != dtype_of(array) for root in self.memory.roots(array))
            if self.varies(*array.shape) or packing == Packing.UNALIGNED:
                return False
            if is_part and packing == Packing.DENSE and array in self.varying:
                return False
        return True

    def _can_run_on_copies(self, node: Node) -> bool:
        """Whether a lane may get copies of the node's inputs, and give copies of its results."""
        inputs, written = self.varying_inputs(node), self.by_lane[node]
        has_own_lengths = any(result.binds for result in node.results)
        if (
            node.effects.shares
            or any(isinstance(value.type, ListOf) for value in (*inputs, *node.results))
            or any(isinstance(each.op, ops.StoreExternal) for each in _within(node))
            or (has_own_lengths and not isinstance(node.op, ops.HostCall))
        ):
            return False
        pairs = (pair for pair in combinations(inputs, 2) if set(pair).intersection(written))
        return not (any(self.memory.may_alias(*pair) for pair in pairs) or self._needs_alias(node))

    def _needs_alias(self, node: Node) -> bool:
        """Whether a result may share memory with another array, and that is written afterwards."""
        timeline, inside = self.timeline, set(regions_in(*node.regions))
        since = min([timeline.end[node], *map(timeline.start.__getitem__, self._loops(node))])
        for result in filter(is_array, node.results if node.regions else ()):
            roots = self.memory.roots(result)
            others = self.memory.roots(*(each for each in node.results if each is not result))
            if roots & others or any(root.region not in inside for root in roots):
                writers = timeline.writers(result, since, timeline.end[self.region])
                later = [each for each in writers if timeline.home[each] not in inside]
                if any(timeline.start[each] > timeline.end[node] for each in later):
                    return True
                if later and any(root.region not in inside | {result.region} for root in roots):
                    return True
        return False

    def _loops(self, node: Node) -> list[Node]:
        return self.timeline.loops(self.timeline.home[node])


def _deciding(node: Node) -> Sequence[Operand]:
    """The operands that steer a loop or a branch."""
    if isinstance(node.op, ops.Loop):
        return node.count, node.body.proceeds
    return node.operands if node.regions else ()


def _within(node: Node) -> Iterator[Node]:
    return Region(nodes=[node]).walk()


def _writes(node: Node) -> list[Operand]:
    return [window for each in _within(node) for window in each.effects.writes]
