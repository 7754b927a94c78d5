"""Decides which of a program's loops threads may share, and what must be saved before they do."""

from __future__ import annotations

from tostatic.program.bounds import limits
from tostatic.program.ops import Loop
from tostatic.program.types import Array, Packing, Scalar
from tostatic.program.values import Operand, array_type
from ..loop_info import LoopInfo

GRAIN = 256
"""Iterations of scalars alone go together in such chunks, however they are shared.

A compiler may vectorise them, and the rounding of `exp` may then depend on where a chunk begins.
"""


def _loaded(loop: LoopInfo) -> set[Operand]:
    return {load.array for kernel in loop.kernels for load in kernel.loads}


def _may_fail(loop: LoopInfo) -> bool:
    """Whether an iteration has a check, or allocates an array of a size that it computes."""
    lengths = [length for array in loop.fresh for length in array.shape]
    loops = [a for a in (loop.action, *loop.actions) if isinstance(a.node.op, Loop)]
    found_out = loop.varying - {each.blocks[0].region.params[0] for each in loops}
    return loop.may_fail or not found_out.isdisjoint(loop.graph.needs(lengths))


def saved_arrays(loop: LoopInfo) -> list[Operand]:
    """The arrays to restore if an iteration fails: Python can see them, or the loop reads them."""
    loaded = _loaded(loop)
    written = dict.fromkeys(write.target for write in loop.stores if _may_fail(loop))
    return [array for array in written if array in loaded or loop.graph.is_exposed(array)]


def can_rerun(loop: LoopInfo) -> bool:
    """Whether iterations may run again after a failure: what they both read and write is saved."""
    return _may_fail(loop) or _loaded(loop).isdisjoint(write.target for write in loop.stores)


def unshared_because(loop: LoopInfo) -> str | None:
    """Why threads cannot share the iterations of a loop, however long they take."""
    if not loop.is_independent:
        return "a pass may depend on those before it"
    if not all(isinstance(value.type, Scalar | Array) for value in loop.captured):
        return "it uses a list or an object"
    if limits(loop.count)[1] < 3 * (GRAIN if loop.body.is_scalar else 1):
        return "it is short"
    if any(array_type(array).packing != Packing.DENSE for array in saved_arrays(loop)):
        return "a pass may fail after others have written to a strided array"
    return None
