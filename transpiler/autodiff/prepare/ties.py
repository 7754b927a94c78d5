"""Equal eigenvalues and singular values, whose vectors LAPACK chooses freely."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Node, Region, regions_in
from tostatic.program.ops import Gather, GetElement, HostCall, Map, Reshape, SetElement, View
from tostatic.program.types import FLOAT, Array
from tostatic.program.values import Operand, dtype_of, is_array
from tostatic.transpiler.record import calls
from tostatic.transpiler.record.symbols import numeric
from ..analysis.activity import Activity
from ..core.algebra import Arithmetic, is_inexact
from ..core.templates import RuleTemplate
from ..rules.common import scale

_DECOMPOSITIONS: dict[Any, tuple[int, dict[int, int]]] = {
    np.linalg.eigh: (0, {1: -1}),
    np.linalg.eig: (0, {1: -1}),
    np.linalg.svd: (1, {0: -1, 2: -2}),
}
"""Which result holds the values; and for each that holds vectors, the axis that numbers them."""


def _gaps(values: Any) -> Any:
    return values[..., None, :] - values[..., :, None]


def _largest(values: Any) -> Any:
    return np.max(np.abs(values), -1, keepdims=True, initial=0)


def _rounding(values: Any) -> Any:
    """How far apart LAPACK may find values that are equal."""
    return 16 * float(np.finfo(values.dtype).eps) * _largest(values)


def resolution(values: Any) -> Any:
    """The gap below which a quotient by it is mostly rounding error."""
    return float(np.finfo(values.dtype).eps) ** 0.75 * _largest(values)


def _unresolved(values: Any) -> Any:
    others = ~np.eye(values.shape[-1], dtype=bool)
    return others & (np.abs(_gaps(values)) <= resolution(values)[..., None])


def over_gaps(m: Any, values: Any) -> Any:
    """Divide by the differences of the values. Tied ones give NaN, unless `m` is zero there."""
    inverses = np.where(np.eye(m.shape[-1], dtype=bool), 0, 1 / _gaps(values))
    return scale(m, np.where(_unresolved(values), np.nan, inverses))


def shared(slopes: Any, values: Any) -> Any:
    """Tied values share their slopes equally. Only the sum of those is free of LAPACK's choice."""
    tied = np.abs(_gaps(values)) <= _rounding(values)[..., None]
    return np.sum(np.where(tied, slopes[..., None, :], 0), -1) / np.sum(tied, -1, slopes.dtype)


def symmetric(g: Any, values: Any) -> Any:
    """The cotangents of the values, with NaN where the result tells tied ones apart.

    A smooth function's cotangents differ by no more than its curvature times the rounding.
    """
    values = values.reshape(g.shape)
    root, gaps = float(np.finfo(values.dtype).eps) ** 0.5, np.abs(_gaps(values))
    differ = np.abs(_gaps(g)) > root * _largest(g)[..., None] + gaps / root
    return np.where(np.any(differ & (gaps <= _rounding(values)[..., None]), -1), np.nan, g)


def even(g: Any, values: Any) -> Any:
    """`symmetric` for singular values, each of which is tied with its negative at zero."""
    both = symmetric(np.concatenate([g, -g], -1), np.concatenate([values, -values], -1))
    return both[..., : g.shape[-1]]


def _doubts(vectors: Any, a: Any, values: Any, axis: int, singular: bool) -> Any:
    """Shaped like `vectors`, which `axis` numbers. In each tied one the slopes by `a` are NaN."""
    values = values.reshape((*a.shape[:-2], values.shape[-1]))
    found = np.zeros(vectors.shape)
    by_vector = np.swapaxes(found, axis, -1)
    tied = np.any(_unresolved(values), -1)
    if singular:  # A zero is tied with the null space of the longer side.
        tied = tied | (values <= resolution(values)) & (by_vector.shape[-2] > values.shape[-1])
    slopes = np.where(np.any(tied, -1, keepdims=True), np.nan, 0.0)
    doubts = np.where(tied, np.sum(np.real(scale(a, slopes[..., None])), (-2, -1))[..., None], 0)
    by_vector[..., : tied.shape[-1]] = doubts[..., None, :]
    return found


def _doubts_of(d: Arithmetic, node: Node, vectors: Operand, axis: int) -> Operand:
    assert isinstance(node.op, HostCall)
    function, template = node.op.call.function, RuleTemplate()
    matrix = next(each for each in node.operands if is_array(each))
    values = node.results[_DECOMPOSITIONS[function][0]]
    args = [numeric(template.placeholder(each)) for each in (vectors, matrix, values)]
    template.record(lambda: [calls.inline(_doubts, *args, axis, function is np.linalg.svd).operand])
    return template.emit(d.builder, template.sources, [])[0]


def _readers(active: Activity, region: Region) -> dict[Operand, list[Node | None]]:
    """The nodes that carry a derivative on from each operand; None for a loop's or arm's end."""
    readers: dict[Operand, list[Node | None]] = defaultdict(list)
    for inner in regions_in(region):
        for result in inner.results if inner is not region else ():
            readers[result].append(None)
        for node in inner.nodes:
            for operand in node.operands if node.regions or active.involves(node) else ():
                readers[operand].append(node)
    return readers


def doubt_tied_vectors(d: Arithmetic, active: Activity, region: Region) -> bool:
    """Where a tied vector of a matrix is used, make every derivative by that matrix NaN.

    The rules' own NaN is not enough: in `(v * log(w)) @ v.T` at the identity, the factor zero hides
    it, although the vectors turn infinitely fast. So an array of doubts is subscripted as the
    vectors are, and what is used of it is added to the results. Says whether the region changed.
    """
    readers = _readers(active, region)
    used = [
        (node, node.results[k], axis)
        for node in region.walk()
        if isinstance(node.op, HostCall) and len(node.results) > 1 and active.involves(node)
        for _, axes in filter(None, [_DECOMPOSITIONS.get(node.op.call.function)])
        for k, axis in axes.items()
        if readers[node.results[k]]
    ]
    if not used:
        return False
    with d.builder.inserting(region, None):
        total = d.new(Array(FLOAT.dtype, ()), ())

    def follow(node: Node, vectors: Operand, make: Callable[[], Operand]) -> None:
        """`node` has made `vectors`, and `make` emits their doubts."""
        moves = [each for each in readers[vectors] if each and _is_move(each)]
        d.builder.at = node.at
        with d.builder.inserting(active.timeline.home[node], node):
            doubts = make()
            if len(moves) < len(readers[vectors]):
                term = d.sum(doubts) if is_array(doubts) else doubts
                d.emit(SetElement(), total, d.map("add", d.one(GetElement(), total), term))
        for move in moves:
            follow(move, move.results[0], partial(_moved, d, move, doubts))

    for node, vectors, axis in used:
        follow(node, vectors, partial(_doubts_of, d, node, vectors, axis))
    with d.builder.appending(region):
        doubt = d.one(GetElement(), total)
        region.results = tuple(
            d.map("add", each, d.cast(doubt, dtype_of(each))) if is_inexact(each) else each
            for each in region.results
        )
    return True


def _is_move(node: Node) -> bool:
    """Whether the node only selects, arranges or copies the elements of its first operand."""
    is_copy = isinstance(node.op, Map) and node.op.function == "cast"
    return is_copy or isinstance(node.op, View | Reshape | Gather | GetElement)


def _moved(d: Arithmetic, move: Node, doubts: Operand) -> Operand:
    return doubts if isinstance(move.op, Map) else d.one(move.op, doubts, *move.operands[1:])
