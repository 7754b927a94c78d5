"""Joins the kernels that fill an array piecewise: a large interior, and a thin boundary.

That is what `np.roll`, `np.pad` and "zeros, then write the interior" come to. As one kernel the
array can be inlined like any other, and the emitter peels the boundary off its loop.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from tostatic.program.ir import Affine, Operand
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.views import nearly_covers
from ..dependence import DependenceGraph
from ..distances import apart
from ..expressions import Expr, LoopVar, choose, computed_in, loop_vars_in, zero
from ..ir import Block, Kernel, Mode, Write, lines
from ..lowering import LoopVars

_MAX_PIECES = 7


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
    main = next((p for p in reversed(pieces) if nearly_covers(tuple(p.lengths), array.shape)), None)
    if main is None:
        return None
    for later in pieces[pieces.index(main) + 1 :]:
        if not any(map(apart, main.write.index, later.write.index)):
            return None
    nest = [loop_vars[axis, length.resolved()] for axis, length in enumerate(array.shape)]
    at = tuple(Affine(0) if var.extent == Affine(1) else Affine.of(var) for var in nest)
    value = zero(main.write.value.dtype)
    for piece in [*(piece for piece in pieces if piece is not main), main]:
        value = piece.over(at, value, usual=piece is main)
    opened = tuple(var for var in nest if var.extent != Affine(1))
    write = Write(Mode.STORE, array, at, value)
    return Kernel(opened, (write,), lines(*(piece.kernel for piece in pieces)))
