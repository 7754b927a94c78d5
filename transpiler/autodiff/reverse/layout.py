"""Lays out the tape of scalars and small arrays, so that a step pays for no list and no allocation.

What a loop nest of known trip counts tapes goes into one array that the loop indices address. Where
that cannot be, the elements of a tiny array go on a stack of numbers.
"""

import math
from collections.abc import Sequence

from tostatic.program import integers, ops
from tostatic.program.builder import scalar_operands
from tostatic.program.editing import previous, regions_in
from tostatic.program.ir import (
    Affine,
    Node,
    Op,
    Operand,
    Region,
    Shape,
    Value,
    as_affine,
    values_in,
)
from tostatic.program.types import Array, Scalar
from tostatic.program.values import TRUE, array_type, dtype_of, is_array
from ..core.algebra import Arithmetic
from ..core.marks import dense
from .costs import CACHE_BYTES, Costs
from .tape import Passage, Tape, TapeList

_SMALL_BYTES = 1024  # A larger array costs more to copy than to keep in a block of its own.
_TINY = 16  # So many numbers are pushed as quickly as one array.


def lay_out(tape: Tape, loop: Node, is_checkpointed: bool) -> None:
    """Rewrite the pushes and pops of an outermost loop, after its reverse has been built."""
    assert tape.plan is not None
    _Layout(tape, tape.plan.costs, loop).rewrite(is_checkpointed)


class _Layout(Arithmetic):
    def __init__(self, tape: Tape, costs: Costs, loop: Node) -> None:
        super().__init__(tape.builder)
        self.tape, self.timeline, self.costs, self.loop = tape, tape.timeline, costs, loop
        self._boxes: dict[tuple[Node, ...], list[Affine]] = {}

    def rewrite(self, is_checkpointed: bool) -> None:
        """A checkpointed loop drops its tape now and then, so its own index addresses nothing."""
        inside = set(regions_in(self.loop.body))
        for entry in [entry for entry in self.tape.lists if entry.region in inside]:
            item, passage = entry.pushed, entry.passage
            if passage is None or self._bytes(item, item.shape) > _SMALL_BYTES:
                continue
            if is_array(item) and self._is_from_python(item):
                continue
            if nest := self._nest(entry, is_checkpointed):
                self._index(entry, passage, nest)
            elif is_array(item) and _is_tiny(item.shape):
                self._flatten(entry, passage)

    def _is_from_python(self, array: Operand) -> bool:
        """Such an array is kept and not copied, as its memory may own more, like sparse factors."""
        makers = (root.node for root in self.timeline.memory.roots(array))
        return any(node and type(node.op) is ops.PureCall for node in makers)

    def _bytes(self, like: Operand, shape: Shape) -> int:
        return self.costs.elements(shape) * dtype_of(like).itemsize

    def _nest(self, entry: TapeList, is_checkpointed: bool) -> list[Node]:
        """The loops around a push, outermost first, whose iterations fit a box. It may be empty.

        A branch may hardly ever be taken, so only a small table has rows for its iterations. Nor is
        one made again and again for just a few elements.
        """
        nest: list[Node] = []
        sizes, in_branch = entry.pushed.shape, False
        for node in self.timeline.around(entry.region):
            if not isinstance(node.op, ops.Loop):
                if nest:
                    break
                in_branch = True
                continue
            varying = set(regions_in(node.body))
            is_box = not any(_varying(n, varying) for n in entry.pushed.shape)
            is_box &= all(self._has_maximum(loop.count, varying) for loop in nest)
            if not is_box or node.body.proceeds != TRUE or (is_checkpointed and node is self.loop):
                break
            if in_branch and self._bytes(entry.pushed, (node.count, *sizes)) > CACHE_BYTES:
                break
            nest, sizes = [node, *nest], (node.count, *sizes)
        if self.loop in nest:
            return nest
        is_known = None not in map(self.costs.estimate, sizes)
        return nest if is_known and self.costs.elements(sizes) > 2 * _TINY else []

    def _index(self, entry: TapeList, passage: Passage, nest: Sequence[Node]) -> None:
        item, home = entry.pushed, self.timeline.home[nest[0]]
        order = (len(nest) + axis for axis in (array_type(item).order if is_array(item) else ()))
        type_ = Array(dtype_of(item), (*range(len(nest)), *order))
        with self.builder.inserting(home, previous(home, nest[0])):
            lengths = (*self._box(nest), *(n.resolved() for n in item.shape))
            table = self.one(ops.Empty(type_), *lengths)
        with self.builder.inserting(entry.region, passage.push):
            at = [Affine.of(loop.body.index) for loop in nest]
            if is_array(item):
                op, operands = _row(table, at, item.shape)
                self.store(self.one(op, *operands), item)
            else:
                self.emit(ops.SetElement(), table, item, *at)
        self._remove(entry, passage)
        if home is not self.timeline.region:
            items = self.tape.push(table, home, nest[0])
            with self.builder.inserting(self.tape.reverses[home], None):
                table = self.tape.pop(
                    items, [n if n.known is not None else None for n in table.shape]
                )
        at = [self.tape.size(Affine.of(loop.body.index)) for loop in nest]
        get = passage.get
        if is_array(item):
            get.op, get.operands = _row(table, at, get.results[0].shape)
        else:
            get.op, get.operands = ops.GetElement(), (table, *at)

    def _box(self, nest: Sequence[Node]) -> list[Affine]:
        """Emit the most iterations of each loop, once for all the tables of a nest."""
        if (key := tuple(nest)) not in self._boxes:
            varying = set(regions_in(nest[0].body))
            counts = [self._maximum(loop.count, varying) for loop in nest]
            self._boxes[key] = [integers.maximum(self.builder, n, Affine(0)) for n in counts]
        return self._boxes[key]

    def _maximum(self, size: Affine, varying: set[Region]) -> Affine:
        """Emit a bound, which holds in all iterations, on a size that `_has_maximum`."""
        if not (found := _varying(size, varying)):
            return size.resolved()
        size, value = size.resolved(), found[-1]
        bounds = [self._maximum(size.substitute({value: n}), varying) for n in self._ends(value)]
        is_least = bool(scalar_operands(value, "minimum" if size.factor(value) > 0 else "maximum"))
        return (integers.minimum if is_least else integers.maximum)(self.builder, *bounds)

    def _has_maximum(self, size: Affine, varying: set[Region]) -> bool:
        """Whether a size changes only with loop indices, as in a triangle or a band."""
        ends = [*map(self._ends, _varying(size, varying))]
        return all(pair and all(self._has_maximum(n, varying) for n in pair) for pair in ends)

    def _ends(self, value: Value) -> list[Affine]:
        """The first and the last value of a loop index, or the operands of a `min` or a `max`."""
        loop = self.timeline.owner.get(value.region)
        if loop is not None and value.region.params[:1] == (value,):
            return [Affine(0), loop.count - 1]
        options = scalar_operands(value, "minimum") or scalar_operands(value, "maximum")
        return [*map(as_affine, options)]

    def _flatten(self, entry: TapeList, passage: Passage) -> None:
        item, get = entry.pushed, passage.get
        numbers, reverse = self.tape.new_list(Scalar(dtype_of(item))), get.results[0].region
        shape = get.results[0].shape

        def push(*at: Affine) -> None:
            number = self.one(ops.GetElement(), item, *at)
            self.emit(ops.ListAppend(), numbers, number)
            self.tape.lists.append(TapeList(numbers, entry.region, number))

        def pop(*at: Affine) -> None:
            backwards = [n - 1 - i for n, i in zip(shape, at, strict=True)]
            self.emit(ops.SetElement(), array, self.tape.pop(numbers, ()), *backwards)

        with self.builder.inserting(entry.region, passage.push):
            self.repeat(item.shape, push)
        with self.builder.inserting(reverse, previous(reverse, get)):
            array = self.one(ops.Empty(dense(array_type(item))), *shape)
            self.repeat(shape, pop)
        self._remove(entry, passage)
        get.op, get.operands = _row(array, [], shape)

    def _remove(self, entry: TapeList, passage: Passage) -> None:
        self.tape.lists.remove(entry)
        entry.region.nodes.remove(passage.push)
        passage.get.results[0].region.nodes.remove(passage.pop)


def _varying(size: Affine, regions: set[Region]) -> list[Value]:
    """The values in a size that these regions define, oldest first."""
    return [value for value in values_in(size.resolved()) if value.region in regions]


def _is_tiny(shape: Shape) -> bool:
    lengths = [n.known for n in shape]
    return None not in lengths and math.prod(filter(None, lengths)) <= _TINY


def _row(table: Operand, at: Sequence[Affine], shape: Shape) -> tuple[Op, tuple[Operand, ...]]:
    """The op and the operands of the view `table[at]`, which has the given shape."""
    ndim = len(shape)
    op = ops.View(ndim, tuple((axis, len(at) + axis) for axis in range(ndim)))
    return op, (table, *shape, *[Affine(1)] * ndim, *at, *[Affine(0)] * ndim)
