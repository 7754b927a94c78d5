"""Decides which of a program's loops threads may share, and what must be saved before they do."""

from __future__ import annotations

from tostatic.program.bounds import limits
from tostatic.program.ops import Loop
from tostatic.program.types import Array, Packing, Scalar
from tostatic.program.values import Operand, array_type
from .. import Block, Kernel
from ..loop_info import LoopInfo

GRAIN = 256
"""Passes of scalars alone go together in such stretches, however they are shared.

A compiler may vectorise them, and the rounding of `exp` may then depend on where a stretch begins.
"""


def is_scalar(block: Block) -> bool:
    return all(
        step.is_tiny
        if isinstance(step, Kernel)
        else not isinstance(step.node.op, Loop) and all(map(is_scalar, step.blocks))
        for step in block.steps
    )


def _loaded(passes: LoopInfo) -> set[Operand]:
    return {load.array for kernel in passes.kernels for load in kernel.loads}


def _may_fail(passes: LoopInfo) -> bool:
    """Whether a pass has a check, or an array whose size it finds out, and which may not fit."""
    lengths = [length for array in passes.fresh for length in array.shape]
    loops = [a for a in (passes.loop, *passes.actions) if isinstance(a.node.op, Loop)]
    found_out = passes.varying - {loop.blocks[0].region.params[0] for loop in loops}
    return passes.may_fail or not found_out.isdisjoint(passes.order.needs(lengths))


def saved_arrays(passes: LoopInfo) -> list[Operand]:
    """The arrays to put back if a pass fails: Python can see them, or the passes read them."""
    loaded = _loaded(passes)
    written = dict.fromkeys(write.target for write in passes.stores if _may_fail(passes))
    return [array for array in written if array in loaded or passes.order.is_exposed(array)]


def can_rerun(passes: LoopInfo) -> bool:
    """Whether passes may run again after a failure: what they both read and write is saved."""
    return _may_fail(passes) or _loaded(passes).isdisjoint(write.target for write in passes.stores)


def unshared_because(passes: LoopInfo) -> str | None:
    """Why threads cannot share the passes of a loop, however long they take."""
    if not passes.are_independent:
        return "a pass may depend on those before it"
    if not all(isinstance(value.type, Scalar | Array) for value in passes.captured):
        return "it uses a list or an object"
    if limits(passes.count)[1] < 3 * (GRAIN if is_scalar(passes.body) else 1):
        return "it is short"
    if any(array_type(array).packing != Packing.DENSE for array in saved_arrays(passes)):
        return "a pass may fail after others have written to a strided array"
    return None
