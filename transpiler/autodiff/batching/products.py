"""Turns sums of elementwise products into matrix products.

A matrix times a vector is recorded as a multiply and a sum, which fuse. Once the vector has lanes
it is a product of two matrices, at which BLAS is far quicker.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from tostatic.program import ops
from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import Editor, as_program, previous, regions_in
from tostatic.program.ir import Affine, Node, Operand, Region, Shape, Value
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Call, Slot
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.program.types import Array
from tostatic.program.values import dtype_of, is_array, known
from ..core.algebra import Arithmetic
from .library_calls import matrix_call

_PRODUCTS: dict[str, Callable[..., Any]] = {"multiply": np.matmul, "scale": scaled_matmul}
_SHORT_SUM = 8  # A fused loop is quicker for sums of up to this many terms,
_SMALL_PRODUCT = 12**3  # and for up to this many multiplications in all.


def recognise_products(builder: Editor, region: Region, identity: Operand | None = None) -> int:
    """Rewrite the region in place, and give the number of sums that have become products.

    `identity` is a free variable that holds the identity matrix, by which nothing is multiplied.
    """
    d, count = Arithmetic(builder), 0
    memory = AliasAnalysis(as_program(region))
    written = memory.written()
    units = _copies_of(identity, region, written)
    for home in list(regions_in(region)):
        for node in list(filter(_is_sum, home.nodes)):
            assert isinstance(node.op, ops.Reduce)
            terms = _terms(node.operands[0], home, written)
            splits = [_Split.of(term, node.op.axes) for term in terms]
            are_fixed = written.isdisjoint(memory.roots(*terms))
            if any(splits) and are_fixed and all(term.region is home for term in terms):
                _replace(d, home, node, terms, splits, units)
                count += 1
    return count


def _is_sum(node: Node) -> bool:
    is_plain = type(node.op) is ops.Reduce and node.op.function == "add"
    return is_plain and is_array(node.results[0]) and dtype_of(node.results[0]).char in "fdFD"


def _terms(array: Operand, home: Region, written: Collection[Value]) -> list[Value]:
    """The arrays that have been added up to this one, or copied to it, in its own region."""
    assert isinstance(array, Value)
    node = array.node
    if node and isinstance(node.op, ops.Map) and node.op.function in ("add", "cast"):
        are_alike = all(is_array(x) and dtype_of(x) == dtype_of(array) for x in node.operands)
        if array.region is home and are_alike and array not in written:
            return [term for each in node.operands for term in _terms(each, home, written)]
    return [array]


def _copies_of(
    array: Operand | None, region: Region, written: Collection[Value]
) -> set[Operand | None]:
    """The array, and those of its copies that are never written."""
    found = {array}
    for node in region.nodes:
        is_copy = isinstance(node.op, ops.Map) and node.op.function == "cast"
        if is_copy and _is_whole_view(node.operands[0], found) and node.results[0] not in written:
            found.add(node.results[0])
    return found


def _is_whole_view(array: Operand, squares: Collection[Operand | None]) -> bool:
    """Whether the array is one of these square matrices, or all of one, transposed or not."""
    shape = array.shape
    if len(shape) != 2 or not shape[0].same(shape[1]):
        return False
    axes = {0, 1}
    while array not in squares:
        node = array.node if isinstance(array, Value) else None
        if node is None or not isinstance(node.op, ops.View):
            return False
        array, *rest = node.operands
        _, steps, starts = node.op.window(rest)
        links = [link for link in node.op.links if link[0] in axes]
        is_plain = all(known(n) == 1 for n in steps) and all(known(n) == 0 for n in starts)
        if not is_plain or len(links) != 2 or {axis for axis, _ in links} != axes:
            return False
        axes = {to for _, to in links}
    return len(axes) == 2 and array.shape[0].same(shape[0])


def _repeated_axes(array: Operand) -> set[int]:
    """The axes along which an array is a broadcast."""
    node = array.node if isinstance(array, Value) else None
    if node is None or not isinstance(node.op, ops.View):
        return set()
    base, *rest = node.operands
    inherited, links = _repeated_axes(base), zip(node.op.links, node.op.window(rest).steps)
    moving = {axis for (axis, to), step in links if to not in inherited and known(step) != 0}
    return set(range(node.op.ndim)) - moving


class _Split(NamedTuple):
    """The axes of a product of two broadcast arrays, by their roles in a matrix product."""

    stack: list[int]
    rows: list[int]
    inner: list[int]
    columns: list[int]

    @staticmethod
    def of(term: Value, summed: Sequence[int]) -> "_Split | None":
        node = term.node
        if not (node and isinstance(node.op, ops.Map) and node.op.function in _PRODUCTS):
            return None
        if not all(map(is_array, node.operands)):
            return None
        left, right = map(_repeated_axes, node.operands)
        kept = [axis for axis in range(len(term.shape)) if axis not in summed]
        rows, columns = sorted(right - left), sorted(left - right)
        stack = [axis for axis in kept if axis not in rows + columns]
        if (left | right).intersection(summed):
            return None
        m, k, n = (_size(term, axes) for axes in (rows, summed, columns))
        pays = min(m, n) > 1 and k > _SHORT_SUM and m * k * n > _SMALL_PRODUCT
        return _Split(stack, rows, list(summed), columns) if pays else None


def _size(array: Operand, axes: Sequence[int]) -> float:
    lengths = [array.shape[axis].known for axis in axes]
    return math.prod(math.inf if n is None else max(n, 1) for n in lengths)


def _replace(
    d: Arithmetic,
    home: Region,
    node: Node,
    terms: Sequence[Value],
    splits: Sequence[_Split | None],
    units: Collection[Operand | None],
) -> None:
    """The sum becomes a copy of the total of its terms' own sums."""
    assert isinstance(node.op, ops.Reduce)
    (result,), axes, d.builder.at = node.results, node.op.axes, node.at
    products = {}
    for term, split in zip(terms, splits, strict=True):
        if split is not None:
            with d.builder.inserting(home, term.node):  # Its factors may be written later.
                products[term] = _product(d, term, split, units)
    with d.builder.inserting(home, previous(home, node)):
        sums = [products.get(term) or d.sum(term, axes) for term in terms]
        total = d.map("add", d.total(sums), node.operands[1])
    assert isinstance(result.type, Array)
    node.op, node.operands = ops.Map("cast", result.type), (total,)


def _product(
    d: Arithmetic, term: Value, split: _Split, units: Collection[Operand | None]
) -> Operand:
    assert term.node is not None and isinstance(term.node.op, ops.Map)
    stack, rows, inner, columns = split

    def lengths(axes: Sequence[int]) -> Shape:
        return tuple(term.shape[axis] for axis in axes)

    def matrices(array: Operand, first: list[int], second: list[int]) -> Operand:
        part = _without_repeats(d, array, [*stack, *first, *second])
        if len(first) == len(second) == 1:
            return part
        sizes = d.count(lengths(first)), d.count(lengths(second))
        return d.one(ops.Reshape(), d.in_c_order(part), *lengths(stack), *sizes)

    factors = term.node.operands
    if rows[-1] > columns[-1]:  # Then the product needs no transpose.
        factors, rows, columns = factors[::-1], columns, rows
    a, b = map(matrices, factors, (rows, inner), (inner, columns))
    call = Call(_PRODUCTS[term.node.op.function], (Slot(0), Slot(1)))
    shape = (*a.shape[:-1], b.shape[-1])
    is_unit = [not stack and _is_whole_view(each, units) for each in (a, b)]
    found = d.resized(b if is_unit[0] else a, shape) if any(is_unit) else None
    found = matrix_call(d, call, a, b, shape) if found is None else d.copy(found)
    axes = [*stack, *rows, *columns]
    if len(axes) > len(found.shape):
        found = d.one(ops.Reshape(), d.in_c_order(found), *lengths(axes))
    return d.transposed(found, [axes.index(axis) for axis in sorted(axes)])


def transpose_factors(d: Arithmetic, region: Region, result: Operand) -> None:
    """Lay out the factors of the outer products in `result` with the lanes as their slowest axis.

    A `vmap` stores its results in that order. The factors are small, and are then read along rows.
    """
    for term in _terms(result, region, ()):
        node = term.node
        if node is not None and term.region is region and isinstance(node.op, ops.Map):
            with d.builder.inserting(region, previous(region, node)):
                node.operands = tuple(_with_lanes_apart(d, each) for each in node.operands)


def _with_lanes_apart(d: Arithmetic, factor: Operand) -> Operand:
    shape, repeated = factor.shape, _repeated_axes(factor)
    axes = [axis for axis in range(len(shape)) if axis not in repeated]
    if not repeated or len(axes) < 2 or axes[-1] != len(shape) - 1:
        return factor
    compact = _without_repeats(d, factor, axes)
    lanes_first = Array(dtype_of(factor), (len(axes) - 1, *range(len(axes) - 1)))
    return d.spread(d.new(lanes_first, compact.shape, compact), shape, sorted(repeated))


def _without_repeats(d: Arithmetic, array: Operand, axes: Sequence[int]) -> Operand:
    """A view with these axes of an array, which is a broadcast along the others."""
    op, starts = ops.View(len(axes), tuple(enumerate(axes))), [Affine(0)] * len(array.shape)
    return d.one(op, array, *(array.shape[k] for k in axes), *[Affine(1)] * len(axes), *starts)
