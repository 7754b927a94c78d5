"""Takes the buffers of cotangents across the ends of regions, so that none has to be copied."""

from tostatic.program.editing import Editor, add_param, add_result, replace_uses
from tostatic.program.ir import Operand, Region, Spec, Value
from tostatic.program.ops import Loop
from tostatic.program.ops.elementwise import Elementwise
from tostatic.program.values import same_shape
from ..core.marks import dense
from .cotangents import LazyCotangent


class Buffers:
    def __init__(self, builder: Editor) -> None:
        self.builder = builder
        self.seen: set[Operand | None] = set()  # The arrays that have held one cotangent each.
        self._adopted: set[Operand] = set()

    def adopt_sum(self, lazy: LazyCotangent) -> None:
        """At the end of a region, make a cotangent's sum its buffer, unless another has it."""
        term = lazy.total() if lazy.buffer is None else None
        if lazy.buffer is not None or not isinstance(term, Value) or term in self._adopted:
            return
        is_new = term.node is not None and isinstance(term.node.op, Elementwise)
        fits = term.type == dense(lazy.type) and same_shape(term.shape, lazy.shape)
        if fits and term.region is self.builder.region and (is_new or term in self.seen):
            lazy.move_to(term)
            self._adopted.add(term)

    def joined(self, start: Operand, ends: dict[Region, Operand]) -> Operand:
        """The buffer after the loop or the branch of these regions: a phi, if it has moved."""
        if all(end is start for end in ends.values()):
            return start
        home = self.builder.region
        node = next(node for node in reversed(home.nodes) if node.regions == tuple(ends))
        spec = Spec(start.type, start.shape)
        if isinstance(node.op, Loop):
            assert isinstance(start, Value)
            replace_uses(node.body, {start: add_param(node.body, spec)})
            node.operands += (start,)
        for region, end in ends.items():
            region.results += (end,)
        return add_result(node, spec, home)
