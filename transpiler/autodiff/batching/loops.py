"""Batches the loop of a `vmap`, a chunk of iterations at a time, where that is quicker.

It is for two sorts of body. Scalar code gains vectors, and a shared matrix times each iteration's
vector becomes a product of matrices. The loop over the chunks can still be threaded.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from tostatic.program import integers, ops
from tostatic.program.editing import Cloner, ValueMap, captures, move_nodes, previous
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, Value, define, values_in
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Array, ListOf, Scalar
from tostatic.program.values import as_operand
from tostatic.program.views import base_of
from ..core.algebra import Arithmetic
from ..core.context import Context
from ..core.marks import Mark, dense
from .lanes import batch, with_lanes
from .products import recognise_products, transpose_factors
from .uniformity import Uniformity

Example: TypeAlias = Callable[[Operand], Any]

_VECTOR_CHUNK, _PRODUCT_CHUNK = 32, 128  # The iterations at a time, for each sort of body.
_FEW_NODES = 100
_SHORT = 32  # The elements of an array that is too small for vectors of its own.


class _Rows(NamedTuple):
    """What all the iterations read or write of an outer array: `node` does it for one of them."""

    node: Node
    axis: int

    def window(self, d: Arithmetic, start: Affine, lanes: Affine) -> Operand:
        """A view of the part of a chunk, with the iterations as the last axis."""
        op, (array, *rest) = self.node.op, self.node.operands
        if isinstance(op, ops.View):
            shape, steps, starts = op.window(rest)
            links = op.links
        else:
            shape, steps, starts, links = (), (), rest[isinstance(op, ops.SetElement) :], ()
        starts = [start if axis == self.axis else each for axis, each in enumerate(starts)]
        view = ops.View(len(shape) + 1, (*links, (len(shape), self.axis)))
        return d.one(view, array, *shape, lanes, *steps, Affine(1), *starts)


def batch_loop(
    d: Arithmetic, loop: Node, outputs: Collection[Operand], context: Context, is_wide: bool
) -> bool:
    """Emit a replacement for a loop that fills the new `outputs`, and say whether there is one.

    The sizes of the context's example only steer the choice. With `is_wide`, as on a GPU,
    batching always pays, and all the iterations make one chunk.
    """
    body = loop.body
    if loop.results or any(node.effects.has_side_effects for node in body.walk()):
        return False
    rows = {node: _rows_of(node, body) for node in body.nodes if body.index in node.uses()}
    if not all(rows.values()):
        return False
    reads = [each for each in rows.values() if each and each.node.operands[0] not in outputs]
    writes = [each for each in rows.values() if each and each.node.operands[0] in outputs]
    if any(isinstance(each.node.op, ops.SetElement) for each in reads):
        return False
    region, seeds = _one_iteration(d, body, reads, writes)
    found = Uniformity(region, seeds)
    if not _is_pure(found, body.index):
        return False
    if _copy_shared_sources(d, found):
        found = Uniformity(region, seeds)
    if not found.can_batch():
        return False
    example = context.speculation.example
    is_short = all(_is_short(value, example) for value in found.varying)
    if not (is_wide or _has_cheap_rules(found, is_short, example)):
        return False
    gains_vectors = is_short and (context.depth > 0 or not _can_be_absorbed(region))
    size, products = _VECTOR_CHUNK if is_short else _PRODUCT_CHUNK, len(found.matrices)

    def chunk(number: Affine) -> None:
        nonlocal products
        start = Affine(0) if is_wide else number * size
        left = loop.count - start
        lanes = left if is_wide else integers.minimum(d.builder, left, Affine(size))
        given = [_laid_out(d, each.window(d, start, lanes), x) for each, x in zip(reads, seeds)]
        results = batch(d.builder, found, given, lanes)
        products += recognise_products(d.builder, region)
        if products and not is_wide:
            for result in results:
                transpose_factors(d, region, result)
        move_nodes(d.builder.region, region)
        for each, result in zip(writes, results, strict=True):
            d.store(each.window(d, start, lanes), result)

    with d.builder.appending(batched := Region()):
        count = integers.floor_divide(d.builder, loop.count + size - 1, Affine(size))
        d.builder.repeat(integers.minimum(d.builder, count, Affine(1)) if is_wide else count, chunk)
    pays = is_wide or gains_vectors or products > 0
    if pays:
        move_nodes(d.builder.region, batched)
    return pays


def _rows_of(node: Node, body: Region) -> _Rows | None:
    """None unless the node takes an outer array at the loop's index, which it uses nowhere else."""
    op, index = node.op, Affine.of(body.index)
    if not isinstance(op, ops.View | ops.GetElement | ops.SetElement):
        return None
    array, *rest = node.operands
    starts = rest[len(rest) - len(array.shape) :]
    numbers = rest[isinstance(op, ops.SetElement) :]
    inner = [each for each in (array, *numbers) if any(v.region is body for v in values_in(each))]
    if inner != [index] or index not in starts:
        return None
    axis = starts.index(index)
    is_linked = isinstance(op, ops.View) and any(to == axis for _, to in op.links)
    return None if is_linked else _Rows(node, axis)


def _one_iteration(
    d: Arithmetic, body: Region, reads: list[_Rows], writes: list[_Rows]
) -> tuple[Region, tuple[Value, ...]]:
    """Copy the body as a function from the rows that it reads to those that it stores."""
    items = [each.node.results[0] for each in reads]
    seeds = define([Spec(item.type, item.shape) for item in items], Region())
    stores = [_store_of(each.node, body) for each in writes]
    skipped = {*(each.node for each in (*reads, *writes)), *stores}
    mapped = ValueMap(zip(items, map(as_operand, seeds), strict=True))
    cloner = Cloner(d.builder, mapped, lambda node: node not in skipped)
    with d.builder.appending(region := Region()):
        cloner.inline(body)
    region.results = tuple(cloner.operand(store.operands[1]) for store in stores)
    return region, seeds


def _store_of(node: Node, body: Region) -> Node:
    if not node.results:
        return node
    return next(each for each in body.nodes if node.results[0] in each.effects.writes)


def _is_pure(found: Uniformity, index: Value) -> bool:
    """Whether the iteration writes nothing from outside, and has no other use for the index."""
    outer = captures(found.region)
    return index not in outer and found.memory.written().isdisjoint(outer)


def _copy_shared_sources(d: Arithmetic, found: Uniformity) -> bool:
    """Give each lane a copy of an outer array that flows into a varying phi. Was there any?"""
    shared = found.varying.intersection(captures(found.region)).difference(found.seeds)

    def own(operands: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple(
            d.snapshot(each) if base_of(each, within=found.timeline.home) in shared else each
            for each in operands
        )

    for node, home in found.timeline.home.items() if shared else ():
        if node.regions:
            with d.builder.inserting(home, previous(home, node)):
                node.operands = own(node.operands)
        for region in node.regions:
            with d.builder.appending(region):
                region.results = own(region.results)
    return bool(shared)


def _is_short(value: Value, example: Example) -> bool:
    if isinstance(value.type, ListOf):
        return isinstance(value.type.item, Scalar)
    lengths = [example(n.resolved()) for n in value.shape]
    return None not in lengths and math.prod(lengths) <= _SHORT


def _can_be_absorbed(body: Region) -> bool:
    """Whether the scheduler is likely to make one kernel of the loop, which needs no chunks."""
    return len(body.nodes) <= _FEW_NODES and not any(
        node.regions or node.effects.observable for node in body.nodes
    )


def _has_cheap_rules(found: Uniformity, is_short: bool, example: Example) -> bool:
    """Only single steps may run lane by lane. They copy their arrays, so not long ones in loops.

    A product of matrices only gains if each lane's own has few rows or columns.
    """
    for a, b in found.matrices.values():
        width = example((a.shape[-2] if a in found.varying else b.shape[-1]).resolved())
        if width is None or width > _SHORT:
            return False
    return not any(
        node.regions
        or isinstance(node.op, ops.HostCall | Mark)
        or (not is_short and found.timeline.loops(found.timeline.home[node]))
        for node in found.by_lane
    )


def _laid_out(d: Arithmetic, rows: Operand, item: Value) -> Operand:
    type_ = with_lanes(item.type)
    assert isinstance(type_, Array)
    return d.new(dense(type_), rows.shape, rows)
