"""Speculative parallelisation of the loops that have not been absorbed into kernels.

If an iteration fails, later ones may have run already. So the arrays that they write are saved
first, and after a failure the loop runs again in order, up to the error.
"""

from __future__ import annotations

from tostatic.program.bounds import limits
from tostatic.program.ops import Check, Loop
from tostatic.program.types import Array, Packing, Scalar
from tostatic.program.values import array_type
from ..access import costs
from ..dependence import DependenceGraph
from ..ir import Action, Block, ParallelLoop
from ..loop_info import LoopInfo
from ..program import LoopProgram

# A C compiler may vectorise a loop of scalar work, and the rounding of `exp` may then depend on
# where a chunk begins. So such a loop is always cut into chunks of this many iterations.
_GRAIN = 256
_COLUMNS = 32  # So many fill several cache lines, which threads must not both write.
_LIGHT = 40  # In additions for each element.


def parallelise(loops: LoopProgram) -> None:
    """Mark each loop as parallel, or with the reason why not. Only the outermost can be."""
    _mark(loops.body, loops.graph, in_parallel=False)


def _mark(block: Block, graph: DependenceGraph, in_parallel: bool) -> None:
    for step in block.steps:
        if isinstance(step, Action):
            if isinstance(step.node.op, Loop):
                found = "a loop around it is threaded" if in_parallel else _decide(step, graph)
                found = "it runs only if a check may fail" if block.is_cold else found
                if isinstance(found, str):
                    step.serial_because = found
                else:
                    step.parallel = found
            for inner in step.blocks:
                _mark(inner, graph, in_parallel or step.parallel is not None)


def _decide(action: Action, graph: DependenceGraph) -> ParallelLoop | str:
    if action.node.results or not (loop := LoopInfo(action, graph, True)).is_independent:
        return "an iteration may depend on those before it"
    captured = sorted(graph.of(action).uses - loop.own, key=lambda value: value.serial)
    merged = (result for each in loop.actions for result in each.node.results)
    if not all(isinstance(value.type, Scalar | Array) for value in merged):
        return "it uses a list or an object"  # Any other use of one is in a check that fails.
    grain = _GRAIN if loop.body.is_scalar else _COLUMNS if _sweeps_columns(loop) else 1
    if limits(loop.count)[1] < 3 * grain:
        return "it is short"
    loaded = {load.array for kernel in loop.kernels for load in kernel.loads}
    written = dict.fromkeys(write.target for write in loop.stores)
    if not _may_fail(loop):
        return ParallelLoop(captured, grain, [], can_rerun=loaded.isdisjoint(written))
    saved = [
        array for array in written if array in loaded or loop.has_exit or graph.is_exposed(array)
    ]
    if any(array_type(array).packing != Packing.DENSE for array in saved):
        return "an iteration may fail after others have written to a strided array"
    return ParallelLoop(captured, grain, saved, can_rerun=True)


def _sweeps_columns(loop: LoopInfo) -> bool:
    """Whether an iteration does little but store a column, in the same lines as its neighbours."""
    kernels = [kernel for kernel in loop.kernels if not kernel.is_tiny]
    stores = (write for kernel in kernels for write in kernel.stores if write.index)
    fastest = (write.index[array_type(write.target).order[-1]] for write in stores)
    return (
        any(abs(position.factor(loop.index)) == 1 for position in fastest)
        and all(isinstance(each.node.op, Check) for each in loop.actions)
        and not any(kernel.reductions for kernel in kernels)
        and sum(costs(kernel)[()] for kernel in kernels) <= _LIGHT
    )


def _may_fail(loop: LoopInfo) -> bool:
    """Whether an iteration has a check, or allocates an array of a size that it computes."""
    lengths = [length for array in loop.fresh for length in array.shape]
    loops = [a for a in (loop.action, *loop.actions) if isinstance(a.node.op, Loop)]
    computed = loop.varying - {each.node.body.index for each in loops}
    return loop.may_fail or not computed.isdisjoint(loop.graph.needs(lengths))
