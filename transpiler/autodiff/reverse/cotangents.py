"""Lazy accumulation of an array's cotangent.

Terms wait until a rule needs their sum. So most cotangents are plain expressions that fuse, and the
first terms for a buffer are stored into it, with no zeros written first.
"""

from functools import partial

from tostatic.program.derivatives import zero
from tostatic.program.ir import Operand, Shape
from tostatic.program.ops import Bitcast, Reinterpret, Reshape, View
from tostatic.program.types import Array, DType
from tostatic.program.values import is_array, same_shape
from ..core.marks import dense
from .masks import add_term
from .stencils import Pending, Stencils, fill, is_slice, is_wide
from .windows import (
    WHOLE,
    Axes,
    Window,
    accumulate,
    are_apart,
    folded,
    may_repeat,
    upright,
    view_of,
)


class LazyCotangent:
    """The value `initial` (or zero), with the `cleared` windows zeroed, plus the `pending` terms.

    Terms are immutable. `initial` may be written only if it is the `buffer`.
    """

    def __init__(self, stencils: Stencils, type_: Array, shape: Shape) -> None:
        self.d, self.factors, self.stencils = stencils.d, stencils.factors, stencils
        self.type, self.shape = type_, shape
        self.initial: Operand | None = None
        self.buffer: Operand | None = None
        self.cleared: dict[Window, Operand | None] = {}  # Each with a copy of what it held.
        self.pending: Pending = {}
        self.pins = 0  # Loops and branches that work on it, and so need it to have a buffer.
        self.is_shadow = False  # Other names share its buffer, so no other one may replace that.

    def is_zero(self) -> bool:
        return self.initial is None and not self.pending

    def add(self, window: Window, term: Operand) -> None:
        window, term = folded(self.d, window, term)
        if next(reversed(self.cleared.items()), None) == (window, term):
            del self.cleared[window]  # It gets back what it held, as in the adjoint of `+=`.
            return
        if window not in self.cleared:
            array, coefficient = self.factors.split(term)
            window, turned = upright(self.d, window, array)
            term = term if turned is array else self.factors.times(turned, coefficient)
        if is_slice(window) and same_shape(Axes.of(window[0]).shape, self.shape):
            window = WHOLE
        add_term(self.pending.setdefault(window, []), term)

    def give(self, array: Operand) -> None:
        """Add an array that nothing else uses, which may therefore serve as the buffer."""
        if self.buffer is None and self.initial is None and array.type == dense(self.type):
            self.initial = self.buffer = array
        else:
            self.add(WHOLE, array)

    def move_to(self, buffer: Operand) -> None:
        """Take an array that holds the whole sum as the buffer."""
        self.initial = self.buffer = buffer
        self.cleared, self.pending = {}, {}

    def total(self) -> Operand:
        """Emit the sum. It may be the buffer itself, or a scalar that fills the whole shape."""
        self._gather()
        if self.cleared.keys() - {WHOLE} or self.pending.keys() - {WHOLE}:
            return self.settle()
        return self._whole()

    def take(self, window: Window, wanted: bool, filling: bool) -> Operand:
        """Clear a window, and give what it held if that is `wanted`: the adjoint of a write.

        The zeros are only noted in `cleared`, since the next term often overwrites them. `filling`
        says that no term will follow, so the sum can be read as it stands, without a buffer.
        """
        found = zero(self._dtype(window))
        if window == WHOLE:
            found = self.total() if wanted else found
            copied = found is self.buffer and self.pins
            if found is self.buffer:
                found, self.buffer = (self.d.copy(found), found) if self.pins else (found, None)
            self.cleared = {WHOLE: found if copied else None} if self.buffer else {}
            self.initial, self.pending = self.buffer, {}
            return found
        if self.is_zero():
            return found
        plain = len(window) == 1 and isinstance(window[0].op, View)
        if filling and plain and not self.pins and not self.cleared:
            self.initial, self.buffer, self.pending = self.total(), None, {}
        # Thin windows are zeroed before a wide one is read, so that the read can be put off.
        hurried = bool(self.cleared) and self.initial is self.buffer and is_wide(window, self.shape)
        meets = not all(are_apart(window, other) for other in self.cleared)
        if self.pending or (wanted and (meets or hurried)):
            self.settle()
        if wanted and self.initial is not None:
            if self.initial is not self.buffer and not plain:
                self.settle()
            part = partial(view_of, self.d, window=window if is_array(self.initial) else WHOLE)
            found = self.factors.through(part, self.initial)
            found = self.d.copy(found) if self.initial is self.buffer else found
        self.cleared.pop(window, None)
        self.cleared[window] = found if wanted and not may_repeat(window) else None
        return found

    def settle(self) -> Operand:
        """Store the cleared windows and the pending terms into the buffer, and give the buffer.

        A window that is known to hold zeros gets its terms by assignment.
        """
        d = self.d
        self._gather()
        if self.buffer is not None and self._should_move():
            self.initial, self.buffer, self.cleared = self._whole(), None, {}
            del self.pending[WHOLE]
        if self.buffer is None:
            self._allocate()
        assert self.buffer is not None
        # These go first, so that they can still read what a cleared window held.
        early = [w for w in self.pending if all(are_apart(w, other) for other in self.cleared)]
        for window in early:
            accumulate(d, self.buffer, window, self._sum(self.pending.pop(window), window))
        last = next(reversed(self.cleared), None)
        for window in self.cleared:
            terms = self.pending.pop(window, []) if window == last else []
            d.store(view_of(d, self.buffer, window), self._sum(terms, window))
        for window, terms in self.pending.items():
            accumulate(d, self.buffer, window, self._sum(terms, window))
        self.move_to(self.buffer)
        return self.buffer

    def _allocate(self) -> None:
        """Make the buffer, and store in it as many of the terms as need not be added to others."""
        d = self.d
        if self.initial is not None or WHOLE in self.pending:
            terms = [] if self.cleared else self.pending.pop(WHOLE, [])
            self.buffer = d.new(self.type, self.shape, self._initial_plus(terms))
            return
        apart: list[Window] = []
        for window in self.pending:
            if not may_repeat(window) and all(are_apart(window, other) for other in apart):
                apart.append(window)
        is_reshape = any(all(isinstance(op, Reshape) for op, _ in window) for window in apart)
        allocate = d.blank if is_reshape or fill(apart, self.shape) else d.new
        self.buffer = allocate(self.type, self.shape)
        for window in apart:
            d.store(view_of(d, self.buffer, window), self._sum(self.pending.pop(window), window))

    def _should_move(self) -> bool:
        """Whether the sum is a stencil of the buffer, and so is best stored in a new one."""
        if self.is_shadow or self.cleared.keys() - {WHOLE} or self.buffer is None:
            return False
        return self.stencils.shifts(self.buffer, self.pending.get(WHOLE, []))

    def _gather(self) -> None:
        """Turn the terms for nearly whole slices into terms for the whole, if that saves sweeps.

        So goes a wide window that was cleared: what remains around it is one more term.
        """
        self.stencils.gather_slabs(self.type, self.shape, self.pending)
        wide = [window for window in self.pending if is_wide(window, self.shape)]
        holes = [window for window in self.cleared if is_wide(window, self.shape)]
        if len({*wide, *holes}) + (WHOLE in self.pending or WHOLE in self.cleared) < 2:
            return
        terms = self.pending.setdefault(WHOLE, [])
        if len(self.cleared) == len(holes) == 1 and self.initial is not None:
            (hole,) = holes
            inside = self._sum(self.pending.pop(hole, []))
            terms.append(self.stencils.patched(self.type, self.shape, self.initial, hole, inside))
            self.initial, self.cleared = self.buffer, {WHOLE: None} if self.buffer else {}
        terms += self.stencils.padded(self.type, self.shape, self.pending)
        if not terms:
            del self.pending[WHOLE]

    def _whole(self) -> Operand:
        """The sum of `initial`, unless all of that is cleared, and the terms for the whole."""
        terms = self.pending.get(WHOLE, [])
        return self._sum(terms) if WHOLE in self.cleared else self._initial_plus(terms)

    def _initial_plus(self, terms: list[Operand]) -> Operand:
        return self._sum([*filter(None, [self.initial]), *terms])

    def _sum(self, terms: list[Operand], window: Window = WHOLE) -> Operand:
        return self.factors.total(terms) if terms else zero(self._dtype(window))

    def _dtype(self, window: Window) -> DType:
        parts = [op.dtype for op, _ in window if isinstance(op, Reinterpret | Bitcast)]
        return parts[-1] if parts else self.type.dtype
