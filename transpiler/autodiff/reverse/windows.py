"""Windows: the part of its base that a view shows, and how to add to that part of a cotangent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

from tostatic.program import integers
from tostatic.program.bounds import nonnegative
from tostatic.program.builder import Builder
from tostatic.program.ir import Affine, Node, Op, Operand, Region, Shape, Value, as_affine
from tostatic.program.ops import IndexPut, Iota, View
from tostatic.program.overlap import never_equal
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT
from tostatic.program.values import array_type, is_array, same_shape
from ..core.algebra import Arithmetic


class Step(NamedTuple):
    """One op in a chain of views, with the operands that follow the array."""

    op: Op
    sizes: Shape


Window: TypeAlias = tuple[Step, ...]
WHOLE: Window = ()


class Axes(NamedTuple):
    """A `View`, taken apart into an affine map from its positions to those of its base."""

    shape: Shape
    steps: dict[tuple[int, int], Affine]  # By an axis of the view and one of the base.
    starts: Shape

    @staticmethod
    def of(step: Step) -> Axes:
        assert isinstance(step.op, View)
        shape, steps, starts = step.op.window(step.sizes)
        return Axes(tuple(shape), dict(zip(step.op.links, steps, strict=True)), tuple(starts))

    @staticmethod
    def whole(shape: Shape) -> Axes:
        steps = {(k, k): Affine(1) for k in range(len(shape))}
        return Axes(shape, steps, (Affine(0),) * len(shape))

    def step(self) -> Step:
        links = tuple(sorted(link for link, step in self.steps.items() if step.known != 0))
        steps = [self.steps[link] for link in links]
        return Step(View(len(self.shape), links), (*self.shape, *steps, *self.starts))

    def is_slice(self) -> bool:
        """Whether it only cuts the ends off the axes."""
        return len(self.shape) == len(self.starts) and self.steps == Axes.whole(self.shape).steps

    def broadcasts(self) -> bool:
        """Whether an axis that may be longer than one steps along no axis of the base."""
        linked = {axis for axis, _ in self.steps}
        return any(axis not in linked and not n.same(1) for axis, n in enumerate(self.shape))

    def moving(self) -> dict[tuple[int, int], Affine]:
        """The steps of the axes that may be longer than one."""
        return {link: n for link, n in self.steps.items() if not self.shape[link[0]].same(1)}

    def slides(self) -> bool:
        """Whether two axes step along the same axis of the base, as in sliding windows."""
        return len({base for _, base in self.moving()}) < len(self.moving())

    def may_overlap_itself(self) -> bool:
        return self.slides() or not all(map(_is_nonzero, self.moving().values()))


def _is_nonzero(step: Affine) -> bool:
    return nonnegative(step - 1) or nonnegative(-step - 1)


def window_of(
    builder: Builder, shape: Shape, views: Sequence[Node], size: Callable[[Affine], Affine]
) -> Window:
    """The window that `views` open on a base of `shape`, with adjacent `View`s composed.

    `size` translates the views' operands from the forward sweep to the reverse sweep.
    """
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


def view_of(d: Arithmetic, array: Operand, window: Window) -> Operand:
    for op, sizes in window:
        array = d.one(op, array, *sizes)
    return array


def may_repeat(window: Window) -> bool:
    """Whether two elements of the window may be one element of the base."""
    views = [Axes.of(step) for step in window if isinstance(step.op, View)]
    return any(axes.may_overlap_itself() or axes.broadcasts() for axes in views)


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
    """Sum a term over the axes that the window broadcasts, and drop those from the window."""
    if not window or not isinstance(window[-1].op, View):
        return window, term
    axes = Axes.of(window[-1])
    kept = sorted({axis for axis, _ in axes.steps})
    dropped = [axis for axis in range(len(axes.shape)) if axis not in kept]
    if not dropped:
        return window, term
    steps = {(kept.index(axis), base): step for (axis, base), step in axes.steps.items()}
    narrow = Axes(tuple(axes.shape[axis] for axis in kept), steps, axes.starts)
    if is_array(term) or axes.broadcasts():
        term = d.sum(d.spread(term, axes.shape), dropped)
    return (*window[:-1], narrow.step()), term


def upright(d: Arithmetic, window: Window, term: Operand) -> tuple[Window, Operand]:
    """Transpose a window and its term, so that their axes are in the order of the base's."""
    if len(window) != 1 or not isinstance(window[0].op, View):
        return window, term
    axes = Axes.of(window[0])
    order = [axis for axis, _ in sorted(axes.steps, key=lambda link: link[1])]
    if order == sorted(order) or sorted(order) != [*range(len(axes.shape))]:
        return window, term
    steps = {(order.index(axis), base): step for (axis, base), step in axes.steps.items()}
    turned = Axes(tuple(axes.shape[axis] for axis in order), steps, axes.starts)
    return (turned.step(),), d.transposed(term, order) if is_array(term) else term


def in_slab(window: Window, shape: Shape) -> tuple[Window, Window] | None:
    """Split a window like `u[k, 1:-1]` into the slab `u[k]` and the slice `[1:-1]` of that."""
    if len(window) != 1 or not isinstance(window[0].op, View):
        return None
    axes = Axes.of(window[0])
    kept = sorted({base for _, base in axes.steps})
    is_sliced = axes.steps == {link: Affine(1) for link in enumerate(kept)}
    if not is_sliced or not 0 < len(kept) == len(axes.shape) < len(shape):
        return None
    corner = tuple(Affine(0) if base in kept else n for base, n in enumerate(axes.starts))
    slab = Axes(tuple(shape[base] for base in kept), axes.steps, corner)
    part = Axes.whole(axes.shape)._replace(starts=tuple(axes.starts[base] for base in kept))
    return (slab.step(),), (part.step(),)


def accumulate(d: Arithmetic, buffer: Operand, window: Window, term: Operand) -> None:
    """Emit `window += term`, where an element that the window shows twice gets both terms."""
    window, term = folded(d, window, term)
    if not may_repeat(window):
        d.accumulate(view_of(d, buffer, window), term)
    elif may_repeat(window[:-1]):
        base = view_of(d, buffer, window[:-1])
        spare = d.new(array_type(base), base.shape)
        accumulate(d, spare, window[-1:], term)
        accumulate(d, buffer, window[:-1], spare)
    else:
        axes = Axes.of(window[-1])
        add = _overlap_add if axes.slides() else _in_layers
        add(d, view_of(d, buffer, window[:-1]), axes, term)


def _overlap_add(d: Arithmetic, base: Operand, axes: Axes, term: Operand) -> None:
    """Add to sliding windows by one scatter, into which the term fuses, so it is never stored.

    An axis that steps by one through the base's rows goes innermost, where it is vectorised. The
    first such axis numbers the windows, which are usually many more than their elements.
    """
    ndim, row = len(axes.shape), array_type(base).order[-1]
    units = [a for (a, b), n in sorted(axes.moving().items()) if b == row and n.known in (1, -1)]
    order = sorted(range(ndim), key=lambda axis: axis in units[:1])
    shape = tuple(axes.shape[axis] for axis in order)

    def reordered(array: Operand, steps: dict[tuple[int, int], Affine], starts: Shape) -> Operand:
        moved = {(order.index(axis), linked): n for (axis, linked), n in steps.items()}
        return view_of(d, array, (Axes(shape, moved, starts).step(),))

    indices = []
    for k, (length, start) in enumerate(zip(base.shape, axes.starts, strict=True)):
        steps = {(axis, 0): n for (axis, linked), n in axes.steps.items() if linked == k}
        indices.append(reordered(d.one(Iota(), length), steps, (start,)))
    if is_array(term):
        term = reordered(term, *Axes.whole(axes.shape)[1:])
    d.emit(IndexPut("add"), base, term, *indices)


def _in_layers(d: Arithmetic, base: Operand, axes: Axes, term: Operand) -> None:
    """Add to a view whose steps may be zero, by a loop over each such axis.

    An axis whose step turns out at run time not to be zero is added whole, in one iteration.
    """
    counts, lengths = [Affine(1)] * len(axes.shape), list(axes.shape)
    for (axis, _), step in axes.moving().items():
        if not _is_nonzero(step) and counts[axis].same(1):
            stuck = integers.equal(d.builder, step, 0)
            counts[axis] = as_affine(d.builder.select(stuck, axes.shape[axis], Affine(1)))
            lengths[axis] = as_affine(d.builder.select(stuck, Affine(1), axes.shape[axis]))
    looped = [axis for axis, count in enumerate(counts) if not count.same(1)]
    target = view_of(d, base, (axes.step(),))

    def layer(*at: Affine) -> None:
        where = dict(zip(looped, at, strict=True))
        starts = tuple(where.get(axis, Affine(0)) for axis in range(len(lengths)))
        part = d.window(term, tuple(lengths), starts) if is_array(term) else term
        d.accumulate(d.window(target, tuple(lengths), starts), part)

    d.repeat(tuple(counts[axis] for axis in looped), layer)
