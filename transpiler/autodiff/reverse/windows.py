"""The part of a holder that an array shows, and how to add to that part of a cotangent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tostatic.program import integers
from tostatic.program.bounds import nonnegative
from tostatic.program.builder import Builder
from tostatic.program.ir import Node, Op, Region
from tostatic.program.ops import View
from tostatic.program.overlap import never_equal
from tostatic.program.types import INT
from tostatic.program.values import (
    Affine,
    Operand,
    Shape,
    Value,
    array_type,
    as_affine,
    is_array,
    same_shape,
)
from ..core.algebra import Arithmetic


class Step(NamedTuple):
    """One op that views an array, with its other operands."""

    op: Op
    sizes: Shape


Window: TypeAlias = tuple[Step, ...]
WHOLE: Window = ()


class Axes(NamedTuple):
    """A `View`, taken apart."""

    shape: Shape
    steps: dict[tuple[int, int], Affine]  # By link.
    starts: Shape

    @staticmethod
    def of(step: Step) -> Axes:
        assert isinstance(step.op, View)
        shape, steps, starts = step.op.window(step.sizes)
        return Axes(tuple(shape), dict(zip(step.op.links, steps, strict=True)), tuple(starts))

    @staticmethod
    def whole(shape: Shape) -> Axes:
        return Axes(
            shape, {(k, k): Affine(1) for k in range(len(shape))}, (Affine(0),) * len(shape)
        )

    def step(self) -> Step:
        links = tuple(sorted(link for link, step in self.steps.items() if step.known != 0))
        steps = [self.steps[link] for link in links]
        return Step(View(len(self.shape), links), (*self.shape, *steps, *self.starts))

    def is_slice(self) -> bool:
        """Whether it only cuts the ends off the axes."""
        return len(self.shape) == len(self.starts) and self.steps == Axes.whole(self.shape).steps

    def repeating(self) -> int | None:
        """An axis whose elements may be the same in memory as others of the view."""
        longer = {link: n for link, n in self.steps.items() if not self.shape[link[0]].same(1)}
        for (axis, base), step in longer.items():
            shared = any(b == base and a < axis for a, b in longer)
            if shared or not (nonnegative(step - 1) or nonnegative(-step - 1)):
                return axis
        return None


def window_of(
    builder: Builder, shape: Shape, views: Sequence[Node], size: Callable[[Affine], Affine]
) -> Window:
    """The window that `views` open on a holder of `shape`, with neighbouring `View`s made one."""
    steps: list[Step] = []
    for node in views:
        step = Step(node.op, tuple(size(as_affine(operand)) for operand in node.operands[1:]))
        if isinstance(step.op, View):
            axes = Axes.of(step)
            if steps and isinstance(steps[-1].op, View):
                axes = _compose(builder, Axes.of(steps.pop()), axes)
            if not steps and axes.is_slice() and same_shape(axes.shape, shape):
                continue
            step = axes.step()
        steps.append(step)
    return tuple(steps)


def _compose(builder: Builder, first: Axes, then: Axes) -> Axes:
    starts, steps = list(first.starts), defaultdict[tuple[int, int], Affine](lambda: Affine(0))
    for (middle, base), outer in first.steps.items():
        starts[base] += integers.multiply(builder, outer, then.starts[middle])
        for (axis, linked), inner in then.steps.items():
            if linked == middle:
                steps[axis, base] += integers.multiply(builder, outer, inner)
    return Axes(then.shape, steps, tuple(starts))


def look(d: Arithmetic, array: Operand, window: Window) -> Operand:
    for op, sizes in window:
        array = d.one(op, array, *sizes)
    return array


def may_repeat(window: Window) -> bool:
    """Whether two elements of the window may be one element of the holder."""
    views = [Axes.of(step) for step in window if isinstance(step.op, View)]
    return any(axes.repeating() is not None or _repeats(axes) for axes in views)


def _repeats(axes: Axes) -> list[int]:
    linked = {axis for axis, _ in axes.steps}
    return [axis for axis, n in enumerate(axes.shape) if axis not in linked and not n.same(1)]


def are_apart(a: Window, b: Window) -> bool:
    """Whether two windows are known to have no element in common."""
    if not (a and b and isinstance(a[0].op, View) and isinstance(b[0].op, View)):
        return False
    extents: dict[Value, Affine] = {}
    first, second = (_subscripts(Axes.of(window[0]), extents) for window in (a, b))
    return any(never_equal(first[k], second[k], extents) for k in first.keys() & second.keys())


def _subscripts(axes: Axes, extents: dict[Value, Affine]) -> dict[int, Affine]:
    """The view's subscript along each base axis that it slices or indexes. It adds to `extents`."""
    found = {}
    for base, start in enumerate(axes.starts):
        links = [(axis, step) for (axis, linked), step in axes.steps.items() if linked == base]
        if not links or (len(links) == 1 and links[0][1].same(1)):
            position = Value(INT, Region())
            extents[position] = axes.shape[links[0][0]] if links else Affine(1)
            found[base] = start + Affine.of(position)
    return found


def folded(d: Arithmetic, window: Window, term: Operand) -> tuple[Window, Operand]:
    """The same contribution, summed over the axes along which the window only repeats itself."""
    if not window or not isinstance(window[-1].op, View):
        return window, term
    axes = Axes.of(window[-1])
    kept = sorted({axis for axis, _ in axes.steps})
    dropped = [axis for axis in range(len(axes.shape)) if axis not in kept]
    if not dropped:
        return window, term
    steps = {(kept.index(axis), base): step for (axis, base), step in axes.steps.items()}
    narrow = Axes(tuple(axes.shape[axis] for axis in kept), steps, axes.starts)
    if is_array(term) or _repeats(axes):
        term = d.sum(d.spread(term, axes.shape), dropped)
    return (*window[:-1], narrow.step()), term


def accumulate(d: Arithmetic, buffer: Operand, window: Window, term: Operand) -> None:
    """`window += term`, where an element that the window shows twice gets both terms."""
    window, term = folded(d, window, term)
    if not may_repeat(window):
        d.accumulate(look(d, buffer, window), term)
    elif may_repeat(window[:-1]):
        base = look(d, buffer, window[:-1])
        spare = d.new(array_type(base), base.shape)
        accumulate(d, spare, window[-1:], term)
        accumulate(d, buffer, window[:-1], spare)
    else:
        _in_layers(d, look(d, buffer, window[:-1]), Axes.of(window[-1]), term)


def _in_layers(d: Arithmetic, base: Operand, axes: Axes, term: Operand) -> None:
    """Loop over each axis that may repeat; one whose step proves not to be zero takes one pass."""
    counts, lengths = [Affine(1)] * len(axes.shape), list(axes.shape)
    for (axis, linked), step in axes.steps.items():
        if any(b == linked and a < axis for a, b in axes.steps):
            counts[axis], lengths[axis] = axes.shape[axis], Affine(1)
        elif not (nonnegative(step - 1) or nonnegative(-step - 1)) and counts[axis].same(1):
            stuck = integers.equal(d.builder, step, 0)
            counts[axis] = as_affine(d.builder.select(stuck, axes.shape[axis], Affine(1)))
            lengths[axis] = as_affine(d.builder.select(stuck, Affine(1), axes.shape[axis]))
    looped = [axis for axis, count in enumerate(counts) if not count.same(1)]
    target = look(d, base, (axes.step(),))

    def layer(*at: Affine) -> None:
        where = dict(zip(looped, at, strict=True))
        starts = tuple(where.get(axis, Affine(0)) for axis in range(len(lengths)))
        part = d.window(term, tuple(lengths), starts) if is_array(term) else term
        d.accumulate(d.window(target, tuple(lengths), starts), part)

    d.repeat(tuple(counts[axis] for axis in looped), layer)
