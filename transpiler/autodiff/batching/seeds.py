"""A derivative for many seeds at once: batched, or where that cannot be, by a loop over them."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from tostatic.program import ops
from tostatic.program.editing import Cloner, ValueMap, move_nodes, regions_in, replace_uses
from tostatic.program.ir import (
    Affine,
    Node,
    NoDerivative,
    Operand,
    Region,
    Shape,
    Spec,
    define,
    values_in,
)
from tostatic.program.types import Array, Scalar, c_order
from tostatic.program.values import dtype_of
from ..core.algebra import Arithmetic
from ..core.templates import Operands
from ..prepare.isolate import Surroundings, isolate
from .lanes import batch, read_lane, write_lane
from .products import recognise_products
from .uniformity import Uniformity

Sweep: TypeAlias = Callable[[Arithmetic, Operands], Operands]
"""Emits a function with its derivative for one set of seeds, and gives the derivatives."""


def batched_derivative(
    d: Arithmetic,
    sweep: Sweep,
    function: Region,
    seeds: Operands,
    lanes: Affine,
    are_units: bool = False,
) -> list[Operand]:
    """Emit `sweep` for seeds whose last axis has `lanes` elements. The results have that axis too.

    `function` is the isolated region that `sweep` differentiates. Its effects happen once.
    With `are_units`, the lanes of the seeds are the unit vectors, in order.
    """
    own_values = [value for node in function.nodes for value in node.results]
    own_effects = _effects_of(function)
    placeholders = define([*map(_one_lane, seeds)], Region())
    with d.builder.appending(region := Region()):
        region.results = tuple(sweep(d, placeholders))
    found = Uniformity(region, placeholders)
    if (
        found.can_batch()
        and not found.varies(*own_values)
        and own_effects.isdisjoint(found.touched)
    ):
        given = [*map(d.in_c_order, seeds)]
        results = batch(d.builder, found, given, lanes)
        is_identity = are_units and [len(each.shape) for each in given] == [2]
        is_kept = is_identity and found.memory.written().isdisjoint(placeholders)
        recognise_products(d.builder, region, given[0] if is_kept else None)
        move_nodes(d.builder.region, region)
        return results
    region = _repeatable(d, region)
    outputs: list[Operand] = []

    def step(lane: Affine) -> None:
        pairs = zip(placeholders, seeds, strict=True)
        mapped = ValueMap({one: read_lane(d, seed, lane, one.type) for one, seed in pairs})
        terms = _replica(d, region, mapped, own_effects)
        for output, term, like in zip(outputs, terms, region.results, strict=True):
            write_lane(d, output, lane, d.resized(d.conformed(term, like, "a result"), like.shape))

    with d.builder.appending(loop := Region()):
        outputs += [d.empty((*like.shape, lanes), dtype_of(like)) for like in region.results]
        d.builder.repeat(lanes, step)
    replace_uses(region, {one: d.zeros_like(one, one.shape) for one in placeholders})
    for part in (region, loop):
        move_nodes(d.builder.region, part)
    return outputs


def result_shapes(d: Arithmetic, function: Region) -> list[Shape]:
    """The shapes of a region's results, before it runs. If it computes them, a replica tells."""
    shapes = [tuple(n.resolved() for n in each.shape) for each in function.results]
    inside = set(regions_in(function))
    if not any(value.region in inside for shape in shapes for value in values_in(*shape)):
        return shapes
    with d.builder.appending(replica := Region()):
        replica.results = tuple(_replica(d, function, ValueMap(), _effects_of(function)))
    replica = _repeatable(d, replica)
    move_nodes(d.builder.region, replica)
    return [each.shape for each in replica.results]


def _one_lane(seed: Operand) -> Spec:
    shape, dtype = seed.shape[:-1], dtype_of(seed)
    return Spec(Array(dtype, c_order(len(shape))) if shape else Scalar(dtype), shape)


def _effects_of(region: Region) -> set[Node]:
    return {node for node in region.walk() if node.effects.has_side_effects}


def _repeatable(d: Arithmetic, region: Region) -> Region:
    """A region that first copies the outer arrays that this one writes. None of those overlap."""
    with d.builder.appending(whole := Region()):
        isolate(d.builder, region, Surroundings(Region(), [], frozenset()))
    move_nodes(whole, region)
    whole.results = region.results
    return whole


def _replica(
    d: Arithmetic, region: Region, mapped: ValueMap, effects: Collection[Node]
) -> Sequence[Operand]:
    """Emit a copy of a region without the nodes in `effects`, and give its results."""
    for node in region.walk():
        is_needed = node.results or node.effects.writes
        if node in effects and is_needed and not isinstance(node.op, ops.StoreExternal):
            d.builder.at = node.at
            raise NoDerivative("in a Jacobian that has to run its function again, this side effect")
    return Cloner(d.builder, mapped, lambda node: node not in effects).inline(region)
