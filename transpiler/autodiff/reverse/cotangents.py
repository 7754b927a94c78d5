"""Lazy accumulation of an array's cotangent.

Terms wait until a rule needs their sum. So most cotangents are plain expressions that fuse, and the
first terms for a buffer are stored into it, with no zeros written first.
"""

from tostatic.program.derivatives import zero
from tostatic.program.ir import Operand, Shape
from tostatic.program.ops import Bitcast, Reinterpret, View
from tostatic.program.types import Array, DType
from tostatic.program.values import is_array, same_shape
from tostatic.program.views import nearly_covers
from ..core.algebra import Arithmetic
from ..core.marks import dense
from .windows import WHOLE, Axes, Window, accumulate, are_apart, folded, view_of


class LazyCotangent:
    """The value `initial` (or zero), with the `cleared` windows zeroed, plus the `pending` terms.

    Terms are immutable. `initial` may be written only if it is the `buffer`.
    """

    def __init__(self, d: Arithmetic, type_: Array, shape: Shape) -> None:
        self.d, self.type, self.shape = d, type_, shape
        self.initial: Operand | None = None
        self.buffer: Operand | None = None
        self.cleared: dict[Window, Operand | None] = {}  # Each with a copy of what it held.
        self.pending: dict[Window, list[Operand]] = {}
        self.pins = 0  # Loops and branches that work on it, and so need it to stay in its buffer.

    def is_zero(self) -> bool:
        return self.initial is None and not self.pending

    def add(self, window: Window, term: Operand) -> None:
        window, term = folded(self.d, window, term)
        if _is_slice(window) and same_shape(Axes.of(window[0]).shape, self.shape):
            window = WHOLE
        self.pending.setdefault(window, []).append(term)

    def give(self, array: Operand) -> None:
        """Add an array that nothing else uses, which may therefore serve as the buffer."""
        if self.buffer is None and self.initial is None and array.type == dense(self.type):
            self.initial = self.buffer = array
        else:
            self.add(WHOLE, array)

    def total(self) -> Operand:
        """Emit the sum. It may be the buffer itself, or a scalar that fills the whole shape."""
        _pad_slices(self.d, self.type, self.shape, self.pending)
        if self.cleared or any(self.pending.keys() - {WHOLE}):
            return self.settle()
        return self._initial_plus(self.pending.get(WHOLE, []))

    def take(self, window: Window, wanted: bool, filling: bool) -> Operand:
        """Clear a window, and give what it held if that is `wanted`: the adjoint of a write.

        The zeros are only noted in `cleared`, since the next term often overwrites them. `filling`
        says that no term will follow, so the sum can be read as it stands, without a buffer.
        """
        found = zero(self._dtype(window))
        if window == WHOLE:
            copied = self.initial is self.buffer and not (self.pending or self.cleared)
            found = self.total() if wanted else found
            if found is self.buffer:
                found, self.buffer = (self.d.copy(found), found) if self.pins else (found, None)
            self.cleared = {WHOLE: found if wanted and copied else None} if self.buffer else {}
            self.initial, self.pending = self.buffer, {}
            return found
        if self.is_zero():
            return found
        plain = len(window) == 1 and isinstance(window[0].op, View)
        if filling and plain and not self.pins and not self.cleared:
            self.initial, self.buffer, self.pending = self.total(), None, {}
        if self.pending or (wanted and not all(are_apart(window, c) for c in self.cleared)):
            self.settle()
        if wanted and self.initial is not None:
            if self.initial is not self.buffer and not plain:
                self.settle()
            found = view_of(self.d, self.initial, window if is_array(self.initial) else WHOLE)
            found = self.d.copy(found) if self.initial is self.buffer else found
        self.cleared[window] = found if wanted and self.initial is self.buffer else None
        return found

    def settle(self) -> Operand:
        """Store the cleared windows and the pending terms into the buffer, and give the buffer.

        The window that was cleared last gets its terms by assignment. If its only term is what it
        held before, as in the adjoint of `+=`, nothing is stored.
        """
        d = self.d
        _pad_slices(d, self.type, self.shape, self.pending)
        if self.buffer is None:
            first = self.pending.pop(WHOLE, []) if not self.cleared else []
            self.buffer = d.new(self.type, self.shape, self._initial_plus(first))
        last = next(reversed(self.cleared), None)
        for window, before in self.cleared.items():
            terms = self.pending.pop(window, []) if window == last else []
            if len(self.cleared) > 1 or before is None or terms != [before]:
                d.store(view_of(d, self.buffer, window), self._sum(terms, window))
        for window, terms in self.pending.items():
            accumulate(d, self.buffer, window, self._sum(terms, window))
        self.initial, self.cleared, self.pending = self.buffer, {}, {}
        return self.buffer

    def _initial_plus(self, terms: list[Operand]) -> Operand:
        return self._sum([*filter(None, [self.initial]), *terms])

    def _sum(self, terms: list[Operand], window: Window = WHOLE) -> Operand:
        return self.d.total(terms) if terms else zero(self._dtype(window))

    def _dtype(self, window: Window) -> DType:
        parts = [op.dtype for op, _ in window if isinstance(op, Reinterpret | Bitcast)]
        return parts[-1] if parts else self.type.dtype


def _pad_slices(
    d: Arithmetic, type_: Array, shape: Shape, pending: dict[Window, list[Operand]]
) -> None:
    """Pad the terms for nearly whole slices with zeros, so that they become terms for the whole.

    The adjoint of a stencil is then a stencil: one sum of shifted arrays, not one sweep for each
    point. Fusion computes a padded array where it is used. A term for a slice that lies in the
    boundary replaces the zeros there, as the wrapped ends of `np.roll` do.
    """
    slices = [window for window in pending if _is_slice(window)]
    wide = [window for window in slices if nearly_covers(Axes.of(window[0]).shape, shape)]
    if len(wide) + (WHOLE in pending) < 2:
        return
    thin = [window for window in slices if window not in wide]
    for window in wide:
        boundaries = [other for other in thin if other in pending and are_apart(window, other)]
        padded = d.new(type_, shape)
        for part in [*boundaries[:1], window]:
            d.store(view_of(d, padded, part), d.total(pending.pop(part)))
        pending.setdefault(WHOLE, []).append(padded)


def _is_slice(window: Window) -> bool:
    return len(window) == 1 and isinstance(window[0].op, View) and Axes.of(window[0]).is_slice()
