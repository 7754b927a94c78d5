"""The cotangent of one holder, kept as a recipe for as long as possible.

Terms wait until somebody needs their sum. So most cotangents are plain expressions that fuse, and
the first terms for a buffer are stored into it, with no zeros written first.
"""

from __future__ import annotations

from tostatic.program.derivatives import zero
from tostatic.program.ops import Reinterpret, SetValue, View
from tostatic.program.types import Array, DType
from tostatic.program.values import Operand, Shape, is_array, same_shape
from ..core.algebra import Arithmetic, dense
from .stencils import Pending, pad_slices
from .windows import WHOLE, Axes, Window, accumulate, are_apart, folded, look


class LazyCotangent:
    """It is `base` (or zero), with the `cleared` windows set to zero, plus the `pending` terms.

    Terms never change. The base may be written only if it is the `buffer`.
    """

    def __init__(self, d: Arithmetic, type_: Array, shape: Shape) -> None:
        self.d, self.type, self.shape = d, type_, shape
        self.base: Operand | None = None
        self.buffer: Operand | None = None
        self.cleared: dict[Window, Operand | None] = {}  # With a copy of what was there.
        self.pending: Pending = {}
        self.pins = 0  # While a loop or a branch works on it, it has to stay in its buffer.

    def is_zero(self) -> bool:
        return self.base is None and not self.pending

    def add(self, window: Window, term: Operand) -> None:
        window, term = folded(self.d, window, term)
        if len(window) == 1 and self._is_whole(window):
            window = WHOLE
        self.pending.setdefault(window, []).append(term)

    def _is_whole(self, window: Window) -> bool:
        if not isinstance(window[0].op, View):
            return False
        axes = Axes.of(window[0])
        return axes.is_slice() and same_shape(axes.shape, self.shape)

    def give(self, array: Operand) -> None:
        """Add an array that nobody else has, which may therefore serve as the buffer."""
        if self.buffer is None and self.base is None and array.type == dense(self.type):
            self.base = self.buffer = array
        else:
            self.add(WHOLE, array)

    def total(self) -> Operand:
        """The sum. It may be the buffer itself, and a scalar stands for an array full of it."""
        pad_slices(self.d, self.type, self.shape, self.pending)
        if self.cleared or any(self.pending.keys() - {WHOLE}):
            return self.settle()
        return self._sum([*filter(None, [self.base]), *self.pending.get(WHOLE, [])])

    def take(self, window: Window, wanted: bool, filling: bool) -> Operand:
        """Clear a window, and give what it held. `filling` says that no term will follow."""
        found = zero(self._dtype(window))
        if window == WHOLE:
            copied = self.base is self.buffer and not (self.pending or self.cleared)
            found = self.total() if wanted else found
            if found is self.buffer:
                found, self.buffer = (self.d.copy(found), found) if self.pins else (found, None)
            self.cleared = {WHOLE: found if wanted and copied else None} if self.buffer else {}
            self.base, self.pending = self.buffer, {}
            return found
        if self.is_zero():
            return found
        plain = len(window) == 1 and isinstance(window[0].op, View)
        if filling and plain and not self.pins and not self.cleared:
            self.base, self.buffer, self.pending = self.total(), None, {}
        if self.pending or (wanted and not all(are_apart(window, c) for c in self.cleared)):
            self.settle()
        if wanted and self.base is not None:
            if self.base is not self.buffer and not plain:
                self.settle()
            found = look(self.d, self.base, window) if is_array(self.base) else self.base
            found = self.d.copy(found) if self.base is self.buffer else found
        self.cleared[window] = found if wanted and self.base is self.buffer else None
        return found

    def settle(self) -> Operand:
        """Bring the buffer up to date, and give it."""
        d = self.d
        pad_slices(d, self.type, self.shape, self.pending)
        if self.buffer is None:
            first = self.pending.pop(WHOLE, []) if not self.cleared else []
            self.buffer = d.new(
                self.type, self.shape, self._sum([*filter(None, [self.base]), *first])
            )
        last = next(reversed(self.cleared), None)
        for window, before in self.cleared.items():
            terms = self.pending.pop(window, []) if window == last else []
            if len(self.cleared) > 1 or before is None or terms != [before]:
                d.emit(SetValue(), look(d, self.buffer, window), self._sum(terms, window))
        for window, terms in self.pending.items():
            accumulate(d, self.buffer, window, self._sum(terms, window))
        self.base, self.cleared, self.pending = self.buffer, {}, {}
        return self.buffer

    def _sum(self, terms: list[Operand], window: Window = WHOLE) -> Operand:
        return self.d.total(terms) if terms else zero(self._dtype(window))

    def _dtype(self, window: Window) -> DType:
        parts = [op.dtype for op, _ in window if isinstance(op, Reinterpret)]
        return parts[-1] if parts else self.type.dtype
