"""Equal eigenvalues and singular values, whose vectors LAPACK chooses freely."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...program.ir import Node, Region, regions_in
from ...program.ops import GetElement, Host, SetElement, View
from ...program.types import FLOAT, Array
from ...program.values import Operand, dtype_of, is_array
from ..record import calls
from ..record.symbols import numeric
from .activity import Activity
from .algebra import Algebra, is_inexact
from .rules import scale
from .tracing import Traced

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


def _doubt(a: Any, values: Any, singular: bool) -> Any:
    """A number whose slope is NaN by the matrices that have ties, and zero by the others."""
    values = values.reshape((*a.shape[:-2], values.shape[-1]))
    tied = np.any(_unresolved(values), -1)
    if singular:  # A zero is tied with the null space of the longer side.
        tied = tied | (values <= resolution(values)) & (a.shape[-1] != a.shape[-2])
    slopes = np.where(np.any(tied, -1, keepdims=True), np.nan, 0.0)
    return np.float64(np.sum(np.real(scale(a, slopes[..., None]))))


def doubt_tied_vectors(d: Algebra, active: Activity, region: Region) -> bool:
    """Where all vectors of a matrix are used and some are tied, make every derivative by it NaN.

    The rules' own NaN is not enough: in `(v * log(w)) @ v.T` at the identity, the factor zero hides
    it, although the vectors turn infinitely fast. Says whether the region has changed.
    """
    readers: dict[Operand, list[Node | None]] = defaultdict(list)
    for inner in regions_in(region):
        for result in inner.results if inner is not region else ():
            readers[result].append(None)
        for node in inner.nodes:
            for operand in node.operands if node.regions or active.involves(node) else ():
                readers[operand].append(node)

    def is_read_whole(vectors: Operand, axis: int) -> bool:
        return any(map(bool, wholes(vectors, axis % len(vectors.shape))))

    def wholes(vectors: Operand, axis: int) -> Iterator[bool]:
        for node in readers[vectors]:
            if node is None or not isinstance(node.op, View | GetElement):
                yield True
            elif isinstance(node.op, GetElement):
                yield bool(active.flow.loops(active.flow.home[node]))
            else:
                (view,) = node.results
                for k, base in node.op.links:
                    if base == axis and view.shape[k] == vectors.shape[axis]:
                        yield is_read_whole(view, k)

    doubtful = [
        node
        for node in region.walk()
        if isinstance(node.op, Host) and len(node.results) > 1 and active.involves(node)
        for _, axes in filter(None, [_DECOMPOSITIONS.get(node.op.call.function)])
        if any(is_read_whole(node.results[k], axis) for k, axis in axes.items())
    ]
    if not doubtful:
        return False
    with d.builder.inserting(region, None):
        total = d.new(Array(FLOAT.dtype, ()), ())
    for node in doubtful:
        d.builder.at = node.at
        with d.builder.inserting(active.flow.home[node], node):
            d.emit(
                SetElement(), total, d.map("add", d.one(GetElement(), total), _doubt_of(d, node))
            )
    with d.builder.appending(region):
        doubt = d.one(GetElement(), total)
        region.results = tuple(
            d.map("add", each, d.cast(doubt, dtype_of(each))) if is_inexact(each) else each
            for each in region.results
        )
    return True


def _doubt_of(d: Algebra, node: Node) -> Operand:
    assert isinstance(node.op, Host)
    function, traced = node.op.call.function, Traced()
    matrix = next(each for each in node.operands if is_array(each))
    values = node.results[_DECOMPOSITIONS[function][0]]
    args = [numeric(traced.stand_in(each)) for each in (matrix, values)]
    traced.record(lambda: [calls.inline(_doubt, *args, function is np.linalg.svd).operand])
    return traced.emit(d.builder, traced.sources, [])[0]
