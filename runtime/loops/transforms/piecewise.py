"""Makes one kernel of those that fill an array in pieces: a large box, and a thin rim around it.

That is what `np.roll`, `np.pad` and "zeros, then write the interior" come to. As one kernel the
array can be inlined like any other, and the rim costs only as much as it is long.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tostatic.program.values import Affine, Operand
from tostatic.program.views import nearly_covers
from ..dependence import DependenceGraph, apart
from ..expressions import Expr, LoopVar, Reduction, Rewriter, choose, computed_in, counters_in, zero
from ..ir import Block, Kernel, Mode, Write, lines
from ..lowering import LoopVars

_MAX_PIECES = 7


@dataclass
class _Piece:
    position: int
    kernel: Kernel
    starts: list[Affine]
    lengths: list[Affine]

    @property
    def write(self) -> Write:
        return self.kernel.writes[0]

    def nearly_fills(self) -> bool:
        return nearly_covers(tuple(self.lengths), self.write.target.shape)

    def over(self, at: Sequence[Affine], otherwise: Expr, usual: bool) -> Expr:
        """The array's element at `at` once this piece has been written."""
        inside = [i - start for i, start in zip(at, self.starts, strict=True)]
        tests = [*inside, *(n - i - 1 for n, i in zip(self.lengths, inside, strict=True))]
        own = {c: i for index, i in zip(self.write.index, inside) for c in counters_in([index])}
        return choose(tests, Rewriter(own)(self.write.value), otherwise, usual)


def join_pieces(block: Block, order: DependenceGraph, counters: LoopVars) -> bool:
    """Gives whether it has changed anything."""
    pieces: dict[Operand, list[_Piece]] = defaultdict(list)
    closed: set[Operand] = set()
    for position, step in enumerate(block.steps):
        piece = _as_piece(position, step) if isinstance(step, Kernel) else None
        for array in order.of(step).uses & block.fresh:
            if piece and piece.write.target is array and array not in closed:
                pieces[array].append(piece)
            else:
                closed.add(array)
    dropped: set[int] = set()
    for found in pieces.values():
        if _can_move(found, block, order) and (joined := _joined(found, counters)):
            block.steps[found[-1].position] = joined
            dropped.update(piece.position for piece in found[:-1])
    block.steps = [step for position, step in enumerate(block.steps) if position not in dropped]
    return bool(dropped)


def _as_piece(position: int, kernel: Kernel) -> _Piece | None:
    write = kernel.writes[0]
    if write.mode is not Mode.STORE or computed_in(write.index):
        return None
    if any(isinstance(e, Reduction) or write.target in e.arrays for e in kernel.expressions):
        return None
    piece = _Piece(position, kernel, [], [])
    unused: set[LoopVar] = set(kernel.counters)
    for index in write.index:
        counter = next(iter(counters_in([index]) & unused), None)
        piece.starts.append(index - Affine.of(counter or 0))
        piece.lengths.append(counter.extent if counter else Affine(1))
        unused -= {counter}
    return None if unused or counters_in(piece.starts) else piece


def _can_move(pieces: Sequence[_Piece], block: Block, order: DependenceGraph) -> bool:
    """Whether each piece may be computed where the last one is."""
    end = pieces[-1].position + 1
    return 1 < len(pieces) <= _MAX_PIECES and not any(
        order.overwrites(step, piece.kernel)
        for piece in pieces
        for step in block.steps[piece.position : end]
    )


def _joined(pieces: Sequence[_Piece], counters: LoopVars) -> Kernel | None:
    main = next((piece for piece in reversed(pieces) if piece.nearly_fills()), None)
    if main is None:
        return None
    for later in pieces[pieces.index(main) + 1 :]:
        if not any(map(apart, main.write.index, later.write.index)):
            return None
    array = main.write.target
    nest = [counters[axis, length.resolved()] for axis, length in enumerate(array.shape)]
    at = tuple(Affine(0) if counter.extent == Affine(1) else Affine.of(counter) for counter in nest)
    value = zero(main.write.value.dtype)
    for piece in [*(piece for piece in pieces if piece is not main), main]:
        value = piece.over(at, value, usual=piece is main)
    opened = tuple(counter for counter in nest if counter.extent != Affine(1))
    return Kernel(
        opened, (Write(Mode.STORE, array, at, value),), lines(*(p.kernel for p in pieces))
    )
