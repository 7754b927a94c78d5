"""The adjoint of a stencil is a stencil: one sum of shifted views, not one pass for each point."""

from __future__ import annotations

from collections import defaultdict
from functools import partial, reduce

from ...program import integers
from ...program.bounds import nonnegative
from ...program.ops import Map, SetValue, View
from ...program.values import Operand, Shape, Value, array_type, is_array, known
from .algebra import Algebra
from .windows import WHOLE, Axes, Window

_POINTS = 3  # With fewer, the padded copy costs more than it saves.
_REACH = 16  # How much shorter than the holder a window may be.

Pending = dict[Window, list[Operand]]


def gather_stencils(d: Algebra, shape: Shape, pending: Pending) -> None:
    """Where multiples of one array go to several slices, make them a term for the whole."""
    groups: dict[Operand, list[tuple[Window, Operand]]] = defaultdict(list)
    for window, terms in pending.items():
        if _is_wide_slice(window, shape):
            for term in filter(is_array, terms):
                groups[_source(term)].append((window, term))
    for source, points in groups.items():
        if len(points) >= _POINTS:
            for window, term in points:
                pending[window].remove(term)
            pending.setdefault(WHOLE, []).extend(_shifted(d, shape, source, points))


def _is_wide_slice(window: Window, shape: Shape) -> bool:
    if len(window) != 1 or not isinstance(window[0].op, View):
        return False
    axes = Axes.of(window[0])
    return axes.is_slice() and all(
        nonnegative(length + _REACH - whole) and nonnegative(start) and nonnegative(-start + _REACH)
        for length, whole, start in zip(axes.shape, shape, axes.starts, strict=True)
    )


def _multiple_of(term: Operand) -> Operand | None:
    """The array that `term` is a multiple of. Such a multiple of zero is always zero."""
    node = term.node if isinstance(term, Value) else None
    if node is None or not isinstance(node.op, Map) or any(map(is_array, node.operands[1:])):
        return None
    finite = node.op.function == "multiply" and known(node.operands[1]) is not None
    return node.operands[0] if finite or node.op.function == "scale" else None


def _source(term: Operand) -> Operand:
    inner = _multiple_of(term)
    return term if inner is None else _source(inner)


def _like(d: Algebra, term: Operand, source: Operand) -> Operand:
    """The same multiple as `term`, of another source."""
    inner = _multiple_of(term)
    if inner is None:
        return source
    assert isinstance(term, Value) and term.node is not None and isinstance(term.node.op, Map)
    return d.map(term.node.op.function, _like(d, inner, source), term.node.operands[1])


def _shifted(
    d: Algebra, shape: Shape, source: Operand, points: list[tuple[Window, Operand]]
) -> list[Operand]:
    starts = [Axes.of(window[0]).starts for window, _ in points]
    along = list(zip(*starts, strict=True))
    low = [reduce(partial(integers.minimum, d.builder), each) for each in along]
    high = tuple(reduce(partial(integers.maximum, d.builder), each) for each in along)
    wider = tuple(n + last - first for n, first, last in zip(shape, low, high, strict=True))
    padded = d.new(array_type(source), wider)
    d.emit(SetValue(), d.window(padded, source.shape, high), source)
    views: dict[Operand, list[Operand]] = defaultdict(list)
    for (_, term), start in zip(points, starts, strict=True):
        corner = tuple(last - first for first, last in zip(start, high, strict=True))
        views[term].append(d.window(padded, shape, corner))
    return [_like(d, term, reduce(partial(d.map, "add"), same)) for term, same in views.items()]
