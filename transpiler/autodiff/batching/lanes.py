"""Gives each varying value of a region a last axis for the lanes, in place.

That axis is the fastest in memory, as if each element were a short vector. So views, reshapes and
index arrays mean what they did, and even scalar code vectorises.
"""

from collections.abc import Sequence
from dataclasses import replace

from tostatic.program import ops
from tostatic.program.editing import Cloner, Editor, ValueMap, replace_everywhere
from tostatic.program.ir import Affine, Node, Op, Operand, Shape, Spec, Value, values_in
from tostatic.program.ops.control import phis
from tostatic.program.ops.elementwise import Elementwise
from tostatic.program.ops.lists import item_type
from tostatic.program.types import INT, Array, ListOf, Packing, Scalar, Type
from tostatic.program.values import is_array, is_undefined, undefined
from ..core.algebra import Arithmetic
from ..core.marks import dense
from .library_calls import batched_call
from .uniformity import POINTWISE, Uniformity


def with_lanes(type_: Type) -> Type:
    """The type of a varying value."""
    if isinstance(type_, ListOf):
        return ListOf(_array_with_lanes(type_.item))
    assert isinstance(type_, Scalar | Array)
    return _array_with_lanes(type_)


def _array_with_lanes(type_: Scalar | Array) -> Array:
    if isinstance(type_, Scalar):
        return Array(type_.dtype, (0,))
    packing = Packing.DENSE if type_.packing == Packing.DENSE else Packing.STRIDED
    return replace(type_, order=(*type_.order, type_.ndim), packing=packing)


def lane_of(d: Arithmetic, array: Operand, lane: Affine) -> Operand:
    """A view of one lane."""
    shape = array.shape[:-1]
    op = ops.View(len(shape), tuple((axis, axis) for axis in range(len(shape))))
    return d.one(op, array, *shape, *[Affine(1)] * len(shape), *[Affine(0)] * len(shape), lane)


def read_lane(d: Arithmetic, array: Operand, lane: Affine, plain: Type) -> Operand:
    """A copy of one lane, of the type that the value had without lanes."""
    if isinstance(plain, Array):
        return d.snapshot(lane_of(d, array, lane), plain)
    return d.one(ops.GetElement(), array, lane)


def write_lane(d: Arithmetic, array: Operand, lane: Affine, value: Operand) -> None:
    if len(array.shape) > 1 or is_array(value):
        d.store(lane_of(d, array, lane), value)
    else:
        d.emit(ops.SetElement(), array, value, lane)


def batch(
    builder: Editor, found: Uniformity, seeds: Sequence[Operand], count: Affine
) -> list[Operand]:
    """Rewrite the region for `count` lanes, which is at least one, and give its results with lanes.

    `seeds` replace those of the analysis, and have the types that `with_lanes` gives.
    """
    region, batcher = found.region, _Batcher(builder, found, count)
    shapes = [result.shape for result in region.results]
    with builder.inserting(region, None):
        for placeholder, seed in zip(found.seeds, seeds, strict=True):
            placeholder.region = builder.region
            batcher.define_as(placeholder, seed)
    builder.rebuild(region, batcher.visit)
    with builder.appending(region):
        results = [*map(batcher.whole, region.results, shapes)]
    region.results = ()
    numbers = {value for value, type_ in batcher.plain.items() if type_ == INT}
    if numbers:
        replace_everywhere(region, ValueMap(), numbers)
    return results


class _Batcher(Arithmetic):
    def __init__(self, builder: Editor, found: Uniformity, count: Affine) -> None:
        super().__init__(builder)
        self.found, self.lanes = found, count
        self.plain: dict[Value, Type] = {}  # The types that the widened values had.

    def widen(self, value: Value) -> None:
        if value in self.found.varying:
            self.plain[value] = value.type
            value.type = with_lanes(value.type)
            value.shape += (self.lanes,) * is_array(value)

    def put(self, node: Node, op: Op, *operands: Operand) -> None:
        """Append the node with another op and other operands. Its results gain the lanes."""
        node.op, node.operands = op, operands
        for result in node.results:
            self.widen(result)
        self.builder.region.nodes.append(node)

    def define_as(self, value: Value, array: Operand) -> None:
        """Define a varying value anew, as a view of all of an array."""
        self.widen(value)
        self.alias(array, Spec(value.type, value.shape))
        value.node = self.builder.region.nodes[-1]
        value.node.results = (value,)

    def term(self, operand: Operand, shape: Shape) -> Operand:
        """An operand for an op over `shape` and the lanes. A uniform scalar stays one."""
        if isinstance(operand, Affine) and self.found.varies(operand):
            terms = [
                self.map("multiply", each if each in self.plain else Affine.of(each), factor)
                for each, factor in operand.terms
            ]
            operand = self.map("add", self.total(terms), operand.constant)
        elif not self.found.varies(operand):
            is_scalar = not is_array(operand)
            return (
                operand if is_scalar else self.spread(operand, (*shape, self.lanes), [len(shape)])
            )
        missing = len(shape) + 1 - len(operand.shape)
        return self.spread(operand, (*shape, self.lanes), range(missing))

    def whole(self, operand: Operand, shape: Shape) -> Operand:
        """Like `term`, but always an array."""
        return self.spread(self.term(operand, shape), (*shape, self.lanes))

    def shape_of(self, operand: Operand) -> Shape:
        """The shape without the lanes."""
        return operand.shape[:-1] if operand in self.plain else operand.shape

    def flowing(self, operand: Operand, target: Type) -> Operand:
        """A source of a varying phi, or an item for a varying list, whose new type is `target`."""
        if not isinstance(operand.type, Scalar):
            return undefined(target) if is_undefined(operand) else operand
        assert isinstance(target, Array)
        contents = None if is_undefined(operand) else self.term(operand, ())
        return self.new(target, (self.lanes,), contents)

    def visit(self, node: Node) -> None:
        if node not in self.found.touched:
            self.builder.region.nodes.append(node)
        elif node in self.found.by_lane:
            self._by_lane(node)
        elif node in self.found.matrices:
            a, b = self.found.matrices[node]
            self.define_as(node.results[0], batched_call(self, node, a, b, a in self.plain))
        elif node.regions:
            self._control(node)
        else:
            self._plain_op(node)

    def _control(self, node: Node) -> None:
        """Uniform control flow stays as it is, around varying work and phis."""
        before = phis(node)
        targets = [
            with_lanes(phi.result.type) if phi.result in self.found.varying else None
            for phi in before
        ]

        def converted(operands: Sequence[Operand]) -> tuple[Operand, ...]:
            skipped = len(operands) - len(targets)
            pairs = zip(operands[skipped:], targets, strict=True)
            phi_sources = (each if to is None else self.flowing(each, to) for each, to in pairs)
            return (*operands[:skipped], *phi_sources)

        is_loop = isinstance(node.op, ops.Loop)
        operands = converted(node.operands) if is_loop else node.operands
        for region in node.regions:
            for param in region.params:
                self.widen(param)
            self.builder.rebuild(region, self.visit)
            with self.builder.appending(region):
                region.results = converted(region.results)
        self.put(node, node.op, *operands)

    def _plain_op(self, node: Node) -> None:
        op, lanes, result = node.op, self.lanes, next(iter(node.results), None)
        first, *rest = node.operands or (lanes,)
        new = with_lanes(result.type) if result is not None else None
        if isinstance(op, Elementwise):
            assert result is not None and isinstance(new, Array)
            terms = [self.term(each, result.shape) for each in node.operands]
            self.put(node, replace(op, result=new), *terms)
        elif isinstance(op, POINTWISE):
            assert result is not None
            self.put(node, op, *(self.whole(each, result.shape) for each in node.operands))
        elif isinstance(op, ops.Empty):
            self.put(node, ops.Empty(_array_with_lanes(op.result)), *node.operands, lanes)
        elif isinstance(op, ops.View):
            shape, steps, starts = op.window(rest)
            op = ops.View(op.ndim + 1, (*op.links, (op.ndim, len(starts))), op.read_only)
            self.put(node, op, first, *shape, lanes, *steps, Affine(1), *starts, Affine(0))
        elif isinstance(op, ops.Reshape):
            self.put(node, op, *node.operands, lanes)
        elif isinstance(op, ops.GetElement):
            assert isinstance(new, Array)
            self.put(node, ops.Map("cast", new), self._element(first, rest))
        elif isinstance(op, ops.SetElement):
            self.put(node, ops.SetValue(), self._element(first, rest[1:]), self.term(rest[0], ()))
        elif isinstance(op, ops.SetValue):
            self.put(node, op, first, *(self.term(each, first.shape[:-1]) for each in rest))
        elif isinstance(op, ops.IndexPut):
            value, *indices = rest
            picked = indices[0].shape + first.shape[len(indices) : -1]
            self.put(node, op, first, self.term(value, picked), *indices)
        elif isinstance(op, ops.Gather | ops.Reduce | ops.Scan):
            assert isinstance(new, Array)
            op = op if isinstance(op, ops.Gather) else replace(op, order=new.order)
            self.put(node, op, self.whole(first, self.shape_of(first)), *rest)
        elif isinstance(op, ops.NewList):
            assert isinstance(new, ListOf)
            self.put(node, ops.NewList(new))
        elif isinstance(op, ops.ListAppend | ops.ListSet):
            self.put(node, op, *node.operands[:-1], self.flowing(rest[-1], item_type(first)))
        elif isinstance(op, ops.ListGet):
            assert result is not None
            self.put(node, ops.ListGet((*op.fixed, len(result.shape))), *node.operands, lanes)
        else:
            self.put(node, op, *node.operands)

    def _element(self, array: Operand, at: Sequence[Operand]) -> Operand:
        """A view of all lanes of one element."""
        return self.one(ops.View(1, ((0, len(at)),)), array, self.lanes, Affine(1), *at, Affine(0))

    def _by_lane(self, node: Node) -> None:
        """Run a node that has no rule in a loop, on copies of one lane at a time."""
        has_own_lengths = any(result.binds for result in node.results)
        stores = [self._store_for(result, has_own_lengths) for result in node.results]

        def step(lane: Affine) -> None:
            inputs = self.found.varying_inputs(node)
            mapped = ValueMap({v: read_lane(self, v, lane, self.plain[v]) for v in inputs})
            Cloner(self.builder, mapped).node(node)
            for array in self.found.by_lane[node]:
                write_lane(self, array, lane, mapped[array])
            for store, result in zip(stores, node.results, strict=True):
                if has_own_lengths:
                    self.emit(ops.ListAppend(), store, mapped[result])
                else:
                    write_lane(self, store, lane, mapped[result])

        self.builder.repeat(self.lanes, step)
        for store, result in zip(stores, node.results, strict=True):
            self.define_as(result, self._stacked(store, result) if has_own_lengths else store)

    def _store_for(self, result: Value, as_list: bool) -> Operand:
        assert isinstance(result.type, Scalar | Array)
        if as_list:
            return self.one(ops.NewList(ListOf(result.type)))
        return self.one(ops.Empty(dense(_array_with_lanes(result.type))), *result.shape, self.lanes)

    def _stacked(self, items: Operand, result: Value) -> Operand:
        """Join the lanes of a host call's result. The first lane's defines its lengths."""
        (first,) = values_in(self.one(ops.ListGet(), items, Affine(0)))
        first.binds, first.shape, result.binds = result.binds, result.shape, ()
        for _, length in first.binds:
            length.node, length.length_of = first.node, first
        store = self._store_for(result, as_list=False)

        def step(lane: Affine) -> None:
            item = self.conformed(self.one(ops.ListGet(), items, lane), first, "a derivative")
            write_lane(self, store, lane, self.resized(item, first.shape))

        self.builder.repeat(self.lanes, step)
        return store
