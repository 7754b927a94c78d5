"""Sparse cotangents: only the rows of a table that were read, so its height costs nothing."""

from collections.abc import Sequence

from tostatic.program.editing import Editor
from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.ops import IndexPut, ListAppend, NewList, Reshape, View
from tostatic.program.types import INT, Array, ListOf, c_order
from tostatic.program.values import dtype_of, is_array
from ..core.algebra import Arithmetic
from .windows import Axes, Window, accumulate, folded, may_repeat, view_of


class SparseCotangent(Arithmetic):
    """Two run-time lists: blocks of rows, and the row numbers of each block."""

    def __init__(self, builder: Editor, table: Operand) -> None:
        super().__init__(builder)
        self.shape, self.type = table.shape, Array(dtype_of(table), c_order(len(table.shape)))
        self.numbers = self.one(NewList(ListOf(Array(INT.dtype, (0,)))))
        self.blocks = self.one(NewList(ListOf(self.type)))

    def add(self, window: Window, term: Operand) -> None:
        """Append a block for the rows that a window touches, and add the term to it."""
        window, term = folded(self, window, term)
        axes, along = self._first_view(window)
        if axes is None or len(along) > 1:
            accumulate(self, self._block(self.numbered(self.shape[:1])), window, term)
            return
        positions = self.numbered((axes.shape[along[0]] if along else Affine(1),))
        block, narrow = self._rows_at(axes, along, positions)
        accumulate(self, block, (*narrow, *window[1:]), term)

    def scatter(self, window: Window, shape: Shape, term: Operand, at: Sequence[Operand]) -> None:
        """Add at one position of the window, or at those of index arrays."""
        at = [each if is_array(each) else self.spread(each, ()) for each in at]
        axes, along = self._first_view(window)
        by_row = len(along) == 1 and along[0] < len(at) and len(window) < 2
        if axes is None or not by_row or may_repeat(window):
            spare = self.new(Array(self.type.dtype, c_order(len(shape))), shape)
            self.emit(IndexPut("add"), spare, term, *at) if at else self.accumulate(spare, term)
            self.add(window, spare)
            return
        index, at[along[0]] = at[along[0]], self.numbered(at[0].shape)
        count = self.count(index.shape)
        block, narrow = self._rows_at(axes, along, self.one(Reshape(ravel=True), index, count))
        self.emit(IndexPut("add"), view_of(self, block, narrow), term, *at)

    def _first_view(self, window: Window) -> tuple[Axes | None, list[int]]:
        """The window's first step if it is a `View`, and which of its axes run along the rows."""
        if window and not isinstance(window[0].op, View):
            return None, []
        axes = Axes.of(window[0]) if window else Axes.whole(self.shape)
        return axes, [axis for axis, base in axes.steps if base == 0]

    def _rows_at(self, axes: Axes, along: list[int], positions: Operand) -> tuple[Operand, Window]:
        """Append a block for the rows at some positions of a view. Give it, and that view of it."""
        step = axes.steps[along[0], 0] if along else Affine(0)
        block = self._block(self.map("add", self.map("multiply", positions, step), axes.starts[0]))
        shape = tuple(block.shape[0] if k in along else n for k, n in enumerate(axes.shape))
        steps = axes.steps | {(axis, 0): Affine(1) for axis in along}
        return block, (Axes(shape, steps, (Affine(0), *axes.starts[1:])).step(),)

    def _block(self, numbers: Operand) -> Operand:
        block = self.new(self.type, (numbers.shape[0], *self.shape[1:]))
        self.emit(ListAppend(), self.numbers, self.copy(numbers))
        self.emit(ListAppend(), self.blocks, block)
        return block

    def joined(self) -> tuple[Operand, Operand]:
        """Concatenate the blocks, and give all the row numbers and all the rows."""
        return self.concatenate(self.numbers, ()), self.concatenate(self.blocks, self.shape[1:])
