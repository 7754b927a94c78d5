"""What a value costs to tape or to compute again, by the sizes of the call being recorded."""

import math
from collections.abc import Callable
from typing import Any

from tostatic.program.ir import Affine, Node, Operand, Region, Shape, Value
from tostatic.program.ops import Gather, Map, Reduce, SetElement, SetValue
from tostatic.program.ops.control import phis
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.values import TRUE, dtype_of, is_array, known
from ..analysis.timeline import MemoryTimeline, ValueVersion

CACHE_BYTES = 24_000_000  # A larger tape does not stay in the processor's cache.
_GUESS = 200  # For a length or a trip count that is not known.
_FEW_ELEMENTS = 64  # Up to here a constant shape is worked on one element at a time.
_GATHER = 4  # Additions for each element.
_CALL = 20  # From this cost on a function is a call, around which a kernel spills its vectors.
_COMPLEX = 4  # How much more a complex function costs than a real one.
_ALONE = 16  # How much more an operation costs if it is not done in vectors.
# A constant power is made of products and square roots, by the eighths in its exponent.
_POWERS: dict[float, int] = {0: 2, 4: 10, 2: 18, 6: 18, 1: 26, 3: 26, 5: 26, 7: 26}
_ARRAY_OVERHEAD = 64  # Bytes.
_LEAST_BYTES = 2  # Outside vectors even a boolean takes a store and a load.


class Costs:
    """Estimates for all the runs of a region together. They never affect a value."""

    def __init__(self, timeline: MemoryTimeline, example: Callable[[Operand], Any]) -> None:
        self.timeline, self.example = timeline, example
        self._estimates: dict[Value, int | None] = {}

    def elements(self, shape: Shape) -> int:
        return math.prod(_GUESS if (n := self.estimate(size)) is None else n for size in shape)

    def runs(self, region: Region) -> int:
        """How often the region runs, if every branch on the way to it is taken."""
        return math.prod(map(self._trips, self.timeline.loops(region)))

    def _trips(self, loop: Node) -> int:
        most = self.elements((loop.count,))
        return most if loop.body.proceeds == TRUE else min(most, _GUESS)

    def bytes(self, version: ValueVersion) -> int:
        """What taping takes. Outside loops and branches, only arrays take anything."""
        value = version.value
        if version.region is self.timeline.region:
            is_outer = value.node not in self.timeline.home
            if not is_array(value) or (is_outer and not self.timeline.changes(version)):
                return 0
        size, is_large = dtype_of(value).itemsize, fills_vectors(value)
        size = (size if is_large else max(size, _LEAST_BYTES)) * self.elements(value.shape)
        return (size + _ARRAY_OVERHEAD * is_large) * self.runs(version.region)

    def additions(self, node: Node) -> int:
        """The work of running a node once more, each time that it has run."""
        each, shape = _work(node)
        return each * self.elements(shape) * self.runs(self.timeline.home[node])

    def estimate(self, size: Affine) -> int | None:
        """A typical value of a length or a trip count, which is at least 1; None if unknown."""
        size = size.resolved()
        total = size.constant
        for value, factor in size.terms:
            if value not in self._estimates:
                self._estimates[value] = None  # The lengths of phis may name each other.
                self._estimates[value] = self._estimate(value)
            if (number := self._estimates[value]) is None:
                return None
            total += number * factor
        return max(total, 1)

    def _estimate(self, value: Value) -> int | None:
        if (number := self.example(Affine.of(value))) is not None:
            return int(number)
        if value.region in self.timeline.owner and value.region.params[:1] == (value,):
            return self._trips(self.timeline.owner[value.region]) // 2
        bounds = [*_sources_of_length(value, self.timeline), *value.upper_bounds]
        return next(filter(None, map(self.estimate, bounds)), None)


def fills_vectors(value: Operand) -> bool:
    """Whether it is an array, and not one of a small constant shape."""
    lengths = [n.known for n in value.shape]
    return None in lengths or math.prod(filter(None, lengths)) > _FEW_ELEMENTS


def _work(node: Node) -> tuple[int, Shape]:
    """The additions for each element of a shape. Views and copies vanish in a fused kernel."""
    op = node.op
    if isinstance(op, Map) and op.function != "cast":
        cost, is_complex = FUNCTIONS[op.function].cost, dtype_of(node.operands[0]).kind == "c"
        cost *= 2 if cost >= _CALL else 1
        if op.function == "power" and (exponent := known(node.operands[1])) is not None:
            cost = _POWERS.get(float(abs(exponent)) % 1 * 8, cost)
        is_dearer = is_complex and (cost > 1 or op.function == "multiply")
        return cost * _COMPLEX if is_dearer else cost, node.results[0].shape
    if isinstance(op, Gather):
        return _GATHER, node.results[0].shape
    if isinstance(op, SetElement):
        return _ALONE if fills_vectors(node.operands[0]) else 1, ()
    is_masked = isinstance(op, SetValue) and len(node.operands) > 2
    return (1, node.operands[0].shape) if is_masked or isinstance(op, Reduce) else (0, ())


def _sources_of_length(length: Value, timeline: MemoryTimeline) -> list[Affine]:
    """If a phi binds the length, the lengths of what flows into that phi."""
    array = length.length_of
    node = None if array is None else array.node or timeline.owner.get(array.region)
    if array is None or node is None or not node.regions:
        return []
    axis = array.shape.index(Affine.of(length))
    owners = (phi for phi in phis(node) if array in (phi.result, phi.param))
    return [source.shape[axis] for phi in owners for source in phi.sources]
