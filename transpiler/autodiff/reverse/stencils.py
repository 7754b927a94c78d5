"""Adjoint stencils in gather form: one sum of shifted arrays, not one sweep for each point.

A term for a slice that is nearly the whole array is padded with zeros. Fusion computes a padded
array where it is used, so the padding costs only a boundary of the loop.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from tostatic.program.ir import Affine, Operand, Shape, Value
from tostatic.program.ops import View
from tostatic.program.ops.elementwise import Elementwise
from tostatic.program.types import Array
from tostatic.program.values import is_array
from tostatic.program.views import nearly_covers
from ..core.algebra import Arithmetic
from .factors import Factors
from .windows import Axes, Window, are_apart, in_slab, view_of

Pending = dict[Window, list[Operand]]  # The terms to add to each window of a cotangent.

_MANY_POINTS = 4  # Of a stencil.


def is_slice(window: Window) -> bool:
    return len(window) == 1 and isinstance(window[0].op, View) and Axes.of(window[0]).is_slice()


def is_wide(window: Window, shape: Shape) -> bool:
    """Whether the window is a slice that lacks only a halo of an array of this shape."""
    return is_slice(window) and nearly_covers(Axes.of(window[0]).shape, shape)


def _starts(slice_: Window) -> Shape:
    return tuple(start.resolved() for start in Axes.of(slice_[0]).starts)


def fill(slices: list[Window], shape: Shape) -> bool:
    """Whether windows that are apart are slices, and have all of an array between them."""
    if not all(map(is_slice, slices)):
        return False
    lengths = zip(shape, *(Axes.of(window[0]).shape for window in slices), strict=True)
    cut = [(whole, parts) for whole, *parts in lengths if not all(map(whole.same, parts))]
    return len(cut) == 1 and cut[0][0].same(sum(cut[0][1], Affine(0)))


class Stencils:
    """Builds arrays piece by piece, and remembers what the pieces were."""

    def __init__(self, d: Arithmetic, factors: Factors) -> None:
        self.d, self.factors = d, factors
        self._pieces: dict[Operand, list[Operand]] = {}
        self._padded: set[Operand] = set()

    def padded(self, type_: Array, shape: Shape, pending: Pending) -> Iterator[Operand]:
        """Take the terms for wide slices out of `pending`, and give them as terms for the whole.

        A term for a slice that lies in the boundary replaces the zeros there, as the wrapped ends
        of `np.roll` do.
        """
        wide = [window for window in pending if is_wide(window, shape)]
        thin = [window for window in pending if is_slice(window) and window not in wide]
        alone = [window for window in wide if not any(are_apart(window, t) for t in thin)]
        yield from self._from_halos(type_, shape, {window: pending[window] for window in alone})
        for window in wide:
            if not pending[window]:
                del pending[window]
                continue
            boundaries = [other for other in thin if other in pending and are_apart(window, other)]
            windows = [*boundaries[:1], window]
            terms = [self.factors.total(pending.pop(each)) for each in windows]
            yield self.factors.through(partial(self._pad, type_, shape, windows), *terms)

    def gather_slabs(self, type_: Array, shape: Shape, pending: Pending) -> None:
        """Turn the terms for wide slices of a slab, such as `u[k]`, into terms for all of it."""
        slabs: dict[Window, dict[Window, Window]] = defaultdict(dict)  # The slices of each.
        for window in pending:
            if (found := in_slab(window, shape)) and is_wide(found[1], Axes.of(found[0][0]).shape):
                slabs[found[0]][window] = found[1]
        for slab, parts in slabs.items():
            if len(parts) > 1:
                axes = Axes.of(slab[0])
                kept = sorted(base for _, base in axes.steps)
                order = tuple(kept.index(base) for base in type_.order if base in kept)
                own = {
                    part: pending.pop(window) for window, part in parts.items() if window != slab
                }
                terms = self.padded(Array(type_.dtype, order), axes.shape, own)
                pending.setdefault(slab, []).extend(terms)

    def _from_halos(self, type_: Array, shape: Shape, pending: Pending) -> Iterator[Operand]:
        """Take out the multiples of an array that goes to many slices, and pad that array once.

        With a halo of zeros, each term is a view of it. So it can be computed once for all points
        of the stencil, whose own loop then has no boundary.
        """
        uses: dict[Operand, list[tuple[Window, Operand]]] = defaultdict(list)
        for window, terms in pending.items():
            if all(start.known is not None for start in _starts(window)):
                for term in filter(is_array, terms):
                    uses[self.factors.split(term)[0]].append((window, term))
        for array, found in uses.items():
            windows = {window for window, _ in found}
            if len(windows) < _MANY_POINTS:
                continue
            offsets = [[start.constant for start in each] for each in zip(*map(_starts, windows))]
            corner = tuple(Affine(max(each)) for each in offsets)
            larger = tuple(n + (max(each) - min(each)) for n, each in zip(shape, offsets))
            inside = Axes.whole(Axes.of(found[0][0][0]).shape)._replace(starts=corner)
            halo = self._pad(type_, larger, [(inside.step(),)], array)
            for window, term in found:
                pending[window].remove(term)
                starts = tuple(at - start for at, start in zip(corner, _starts(window)))
                shifted = self.d.window(halo, shape, starts)
                yield self.factors.times(shifted, self.factors.split(term)[1])

    def _pad(self, type_: Array, shape: Shape, windows: list[Window], *terms: Operand) -> Operand:
        array = (self.d.blank if fill(windows, shape) else self.d.new)(type_, shape)
        for window, term in zip(windows, terms, strict=True):
            self.d.store(view_of(self.d, array, window), term)
        self._pieces[array] = [*terms]
        self._padded.add(array)
        return array

    def patched(
        self, type_: Array, shape: Shape, outside: Operand, window: Window, inside: Operand
    ) -> Operand:
        """A new array that holds `inside` in the window, and `outside` around it."""
        array = self.d.new(type_, shape, outside)
        self.d.store(view_of(self.d, array, window), inside)
        self._pieces[array] = [outside, inside]
        return array

    def shifts(self, buffer: Operand, terms: Iterable[Operand]) -> bool:
        """Whether any of the terms is computed from the buffer by way of a padded array."""
        reached = [(term, False) for term in terms]
        seen = set(reached)
        for array, is_shifted in reached:
            if array is buffer and is_shifted:
                return True
            is_shifted |= array in self._padded
            found = {(source, is_shifted) for source in self._sources(array)} - seen
            seen |= found
            reached += found
        return False

    def _sources(self, array: Operand) -> Iterable[Operand]:
        """The arrays whose elements fusion may read in the place of this one's."""
        if array in self._pieces:
            return filter(is_array, self._pieces[array])
        node = array.node if isinstance(array, Value) else None
        is_expression = node is not None and isinstance(node.op, Elementwise | View)
        return filter(is_array, node.operands) if node and is_expression else ()
