"""Joins the kernels that fill an array piecewise, so that it can be inlined like any other.

The pieces are a large interior and a thin boundary, as from `np.pad` or "zeros, then write the
interior". Or they are copies from different places of one array, as from `np.roll` by any shift.
`schedules/boundaries.py` keeps the branches of either kind out of the vector loop.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.views import nearly_covers
from ..dependence import DependenceGraph
from ..distances import apart
from ..expressions import Expr, LoopVar, choose, computed_in, loop_vars_in, zero
from ..ir import Block, Kernel, Mode, Write, lines
from ..lowering import LoopVars
from ..offsets import ArmMerger

_MAX_PIECES = 8


class _Box(NamedTuple):
    """A part of an array, and its element at the position of the joined kernel's loops."""

    starts: Shape
    lengths: Shape
    value: Expr


@dataclass
class _Piece:
    """A kernel that stores to a box of an array, with its position in the block."""

    position: int
    kernel: Kernel
    starts: list[Affine]
    lengths: list[Affine]

    @property
    def write(self) -> Write:
        return self.kernel.writes[0]

    def box(self, at: Sequence[Affine]) -> _Box:
        inside = [i - start for i, start in zip(at, self.starts, strict=True)]
        return _Box(tuple(self.starts), tuple(self.lengths), self.write.value_at(inside))

    def over(self, at: Sequence[Affine], otherwise: Expr, usual: bool) -> Expr:
        """The array's element at `at` once this piece has been written."""
        inside = [i - start for i, start in zip(at, self.starts, strict=True)]
        tests = [*inside, *(n - i - 1 for n, i in zip(self.lengths, inside, strict=True))]
        return choose(tests, self.write.value_at(inside), otherwise, usual)


def join_piecewise_fills(block: Block, graph: DependenceGraph, loop_vars: LoopVars) -> bool:
    """Join the stores that fill each new array before its first read. Tell whether any did."""
    pieces: dict[Operand, list[_Piece]] = defaultdict(list)
    closed: set[Operand] = set()
    stores = Counter(w.target for s in block.steps if isinstance(s, Kernel) for w in s.stores)
    candidates = {array for array in block.fresh if stores[array] > 1}
    for position, step in enumerate(block.steps if candidates else ()):
        for array in graph.of(step).uses & candidates:
            piece = _as_piece(position, step) if isinstance(step, Kernel) else None
            if piece and piece.write.target is array and array not in closed:
                pieces[array].append(piece)
            else:
                closed.add(array)
    dropped: set[int] = set()
    for found in pieces.values():
        if _can_move(found, block, graph) and (joined := _joined(found, loop_vars)):
            block.steps[found[-1].position] = joined
            dropped.update(piece.position for piece in found[:-1])
    block.steps = [step for position, step in enumerate(block.steps) if position not in dropped]
    return bool(dropped)


def _as_piece(position: int, kernel: Kernel) -> _Piece | None:
    write = kernel.writes[0]
    if write.mode is not Mode.STORE or computed_in(write.index):
        return None
    if kernel.reductions or write.target in kernel.arrays:
        return None
    piece = _Piece(position, kernel, [], [])
    unused: set[LoopVar] = set(kernel.loop_vars)
    for index in write.index:
        var = next(iter(loop_vars_in([index]) & unused), None)
        piece.starts.append(index - Affine.of(var or 0))
        piece.lengths.append(var.extent if var else Affine(1))
        unused -= {var}
    return None if unused or loop_vars_in(piece.starts) else piece


def _can_move(pieces: Sequence[_Piece], block: Block, graph: DependenceGraph) -> bool:
    """Whether each piece may be computed where the last one is."""
    end = pieces[-1].position + 1
    return 1 < len(pieces) <= _MAX_PIECES and not any(
        graph.overwrites(step, piece.kernel)
        for piece in pieces
        for step in block.steps[piece.position : end]
    )


def _joined(pieces: Sequence[_Piece], loop_vars: LoopVars) -> Kernel | None:
    array = pieces[0].write.target
    nest = [loop_vars[axis, length.resolved()] for axis, length in enumerate(array.shape)]
    at = tuple(Affine(0) if var.extent == Affine(1) else Affine.of(var) for var in nest)
    value = _side_by_side(pieces, at) or _layered(pieces, at)
    if value is None:
        return None
    opened = tuple(var for var in nest if var.extent != Affine(1))
    write = Write(Mode.STORE, array, at, value)
    return Kernel(opened, (write,), lines(*(piece.kernel for piece in pieces)))


def _side_by_side(pieces: Sequence[_Piece], at: Shape) -> Expr | None:
    """The element, if neighbouring pieces can be put together until they are the whole array."""
    boxes = [piece.box(at) for piece in pieces]
    while len(boxes) > 1:
        for axis, (j, k) in itertools.product(
            reversed(range(len(at))), itertools.permutations(range(len(boxes)), 2)
        ):
            if both := _concatenated(boxes[j], boxes[k], axis, at):
                boxes[j] = both
                del boxes[k]
                break
        else:
            return None
    (whole,) = boxes
    is_whole = all(map(Affine.same, whole.lengths, pieces[0].write.target.shape))
    return whole.value if is_whole else None


def _concatenated(first: _Box, second: _Box, axis: int, at: Shape) -> _Box | None:
    """Two boxes as one, if they meet along the axis, and one is thin or their values are alike."""
    seam, total = second.starts[axis], first.lengths[axis] + second.lengths[axis]
    others = (k for k in range(len(at)) if k != axis)
    if not seam.same(first.starts[axis] + first.lengths[axis]) or not all(
        first.starts[k].same(second.starts[k]) and first.lengths[k].same(second.lengths[k])
        for k in others
    ):
        return None
    beyond = at[axis] - seam
    if nearly_covers((second.lengths[axis],), (total,)):
        value = choose([beyond], second.value, first.value, usual=True)
    elif nearly_covers((first.lengths[axis],), (total,)):
        value = choose([-beyond - 1], first.value, second.value, usual=True)
    elif total.known is None and ArmMerger((beyond,), loop_vars_in(at))(second.value, first.value):
        value = choose([beyond], second.value, first.value, usual=False)
    else:
        return None
    return _Box(first.starts, (*first.lengths[:axis], total, *first.lengths[axis + 1 :]), value)


def _layered(pieces: Sequence[_Piece], at: Shape) -> Expr | None:
    """The element, if one piece is nearly the whole array, and no later one overlaps it."""
    shape = pieces[0].write.target.shape
    main = next((p for p in reversed(pieces) if nearly_covers(tuple(p.lengths), shape)), None)
    if main is None:
        return None
    for later in pieces[pieces.index(main) + 1 :]:
        if not any(map(apart, main.write.index, later.write.index)):
            return None
    value = zero(main.write.value.dtype)
    for piece in [*(piece for piece in pieces if piece is not main), main]:
        value = piece.over(at, value, usual=piece is main)
    return value
