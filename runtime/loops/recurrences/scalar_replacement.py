"""Scalar replacement: what one iteration stores reaches the next one in a register.

In `x[i] -= m * x[i - 1]` every iteration waits for the last, and the trip through memory would be
a large part of that wait. So the loop carries the stored element. The first is loaded before it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.ir import Affine, Node, Operand, Value
from tostatic.program.ops import If, Loop
from tostatic.program.types import Scalar
from tostatic.program.values import as_operand
from ..dependence import DependenceGraph
from ..distances import dependence
from ..expressions import NOWHERE, ExprRewriter, Leaf, Load, Replacing, load_if_valid
from ..ir import Action, Block, Kernel, Mode, Step, Write
from ..loop_info import LoopInfo
from ..program import LoopProgram


def replace_scalars(loops: LoopProgram) -> None:
    _replace_in(loops.body, loops.graph)


def _replace_in(block: Block, graph: DependenceGraph) -> None:
    steps, block.steps = block.steps, []
    for step in steps:
        if isinstance(step, Action):
            for inner in step.blocks:
                _replace_in(inner, graph)
            if isinstance(step.node.op, Loop):
                for stored, loaded in _recurrences(step):
                    if _is_last_writer(LoopInfo(step, graph), stored, loaded):
                        first, step = _carried(step, stored, loaded)
                        block.steps.append(first)
        block.steps.append(step)


def _at_iteration(element: Load, index: Value, iteration: Affine) -> Load:
    found: Load = Load(
        element.array, tuple(i.substitute({index: iteration}) for i in element.index)
    )
    return found


def _stored_by(step: Step) -> Load | None:
    """The one element that a step stores a scalar in. A branch must do so last in each arm."""
    if isinstance(step, Action):
        ends = {_stored_by(arm.steps[-1]) if arm.steps else None for arm in step.blocks}
        return ends.pop() if isinstance(step.node.op, If) and len(ends) == 1 else None
    (write, *others) = step.writes
    if others or step.loop_vars or write.mode is not Mode.STORE:
        return None
    element: Load = Load(write.target, write.index)
    return element if isinstance(write.value, Leaf) and not element.parts else None


def _scalar_kernels(block: Block) -> Iterator[Kernel]:
    """The kernels without loops, in the block and in its branches."""
    for step in block.steps:
        if isinstance(step, Kernel):
            yield from [] if step.loop_vars else [step]
        elif isinstance(step.node.op, If):
            for arm in step.blocks:
                yield from _scalar_kernels(arm)


def _recurrences(loop: Action) -> list[tuple[Load, Load]]:
    """Each element that the loop always stores, with the load of it in the next iteration."""
    (body,), index = loop.blocks, loop.node.body.index
    stored = dict.fromkeys(filter(None, map(_stored_by, body.steps)))
    loads = {load for kernel in _scalar_kernels(body) for load in kernel.loads} if stored else ()
    pairs = ((each, _at_iteration(each, index, Affine.of(index) - 1)) for each in stored)
    return [pair for pair in pairs if pair[1] in loads]


def _is_last_writer(loop: LoopInfo, stored: Load, loaded: Load) -> bool:
    """Whether nothing else may write the element between its store and its load."""
    graph, array = loop.graph, stored.array
    if not loop.own.isdisjoint(graph.needs([array, *stored.index]) - {loop.index}):
        return False
    for node in (action.node for action in loop.actions if not action.blocks):
        if node.effects.runs_python or graph.alias.writes(node) & graph.roots([array]):
            return False
    is_load = [not a.write and Load(a.array, a.index) is loaded for a in loop.accesses]
    if not any(is_load):
        return False
    last_load = max(k for k, found in enumerate(is_load) if found)
    until_stored = set(Block(NOWHERE, loop.body.steps[: _last_store(loop.body, stored) + 1]).walk())
    for position, other in enumerate(loop.accesses):
        # A write does harm in the iteration of the load if it comes first, and in the one before
        # if it comes last.
        distances = 0 if position < last_load else 1, 0 if other.kernel in until_stored else 1
        if other.write and distances != (1, 0):
            found = dependence(graph, other, loop.accesses[last_load], 1, loop.varying)
            if found and found.allows({0: distances}):
                return False
    return True


def _last_store(body: Block, stored: Load) -> int:
    return max(k for k, step in enumerate(body.steps) if _stored_by(step) is stored)


def _carried(loop: Action, stored: Load, loaded: Load) -> tuple[Kernel, Action]:
    """The load for the first iteration, and the loop with one more carried variable."""
    (body,), node = loop.blocks, loop.node
    first, param, result = (Value(Scalar(stored.dtype), NOWHERE) for _ in range(3))
    steps, last = [*body.steps], _last_store(body, stored)
    if isinstance(branch := steps[last], Action):
        steps[last : last + 1] = _store_after(branch, stored)
        last += 1
    update = _scalar_of(steps[last])
    body = _rewritten(replace(body, steps=steps), Replacing({loaded: Leaf(as_operand(param))}))
    body = _yielding(body, update)
    body.region.params += (param,)
    operands, results = (*node.operands, as_operand(first)), (*node.results, result)
    carrying = Node(node.op, operands, node.at, (body.region,), results)
    # If it is not valid, it is never used: the loop is empty, or a check fails first.
    value = load_if_valid(_at_iteration(loaded, node.body.index, Affine(0)))
    load = Kernel((), (Write(Mode.DEFINE, first, (), value),), (node.at,))
    return load, replace(loop, node=carrying, blocks=(body,))


def _scalar_of(store: Step) -> Operand:
    assert isinstance(store, Kernel) and isinstance(store.writes[0].value, Leaf)
    return store.writes[0].value.operand


def _yielding(block: Block, result: Operand) -> Block:
    """The block with one more result. The program's own region is left as it is."""
    return replace(block, region=replace(block.region, results=(*block.region.results, result)))


def _store_after(branch: Action, stored: Load) -> list[Step]:
    """A branch that gives the scalar which its arms stored, and then one store of that."""
    arms, node, merged = [], branch.node, Value(Scalar(stored.dtype), NOWHERE)
    for arm in branch.blocks:
        *steps, last = arm.steps
        if isinstance(last, Action):
            inner, last = _store_after(last, stored)
            steps.append(inner)
        arms.append(_yielding(replace(arm, steps=steps), _scalar_of(last)))
    regions = tuple(arm.region for arm in arms)
    node = Node(node.op, node.operands, node.at, regions, (*node.results, merged))
    write = Write(Mode.STORE, stored.array, stored.index, Leaf(as_operand(merged)))
    return [Action(node, tuple(arms)), Kernel((), (write,), (node.at,))]


def _rewritten(block: Block, rewriter: ExprRewriter) -> Block:
    """The block with the scalar kernels in it and in its branches rewritten."""
    steps: list[Step] = []
    for step in block.steps:
        if isinstance(step, Kernel):
            steps.append(step.rewritten(rewriter) if step.loads and not step.loop_vars else step)
        elif isinstance(step.node.op, If):
            steps.append(replace(step, blocks=tuple(_rewritten(b, rewriter) for b in step.blocks)))
        else:
            steps.append(step)
    return replace(block, steps=steps)
