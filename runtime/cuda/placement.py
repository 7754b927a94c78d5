"""Placement: which steps the device runs, which the host does, and how long each array lives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tostatic.program.ir import Region, Value, values_in
from tostatic.program.ops import Loop
from tostatic.program.program import Program
from tostatic.program.values import is_array
from tostatic.program.views import base_of
from ..loops import Action, Block, Kernel, LoopProgram, Step, fuse
from ..loops.expressions import Apply, Leaf
from ..loops.ir import Mode
from ..loops.loop_info import LoopInfo
from .launches import Launch, launch_for
from .source import write_module
from .whole_loops import loop_launch


def cuda_source(program: Program) -> str:
    """The CUDA text of a program. It takes neither CuPy nor a GPU."""
    placement = Placement(fuse(program))
    return placement.add(placement.loops.body)[0]


def is_arithmetic(step: Step) -> bool:
    """Whether the step only computes a scalar from scalars, which the host can do as well."""
    if not isinstance(step, Kernel) or step.writes[0].mode is not Mode.DEFINE:
        return False
    exprs = step.expressions
    return all(isinstance(e, Apply) or (isinstance(e, Leaf) and not e.parts) for e in exprs)


class Placement:
    def __init__(self, loops: LoopProgram) -> None:
        self.loops = loops
        self.resident: set[Value] = set()  # The scalars that may be on the device.
        self.invariant: dict[Step, set[Value]] = {}  # The invariant scalars of each loop.
        self.launches: dict[Step, Launch] = {}
        self.blocks: dict[Region, tuple[Block, dict[int, list[Value]]]] = {}

    def add(self, block: Block) -> tuple[str, dict[Launch, list[str]]]:
        """Have the host drive a block. Gives the module of what it launches, and its functions."""
        launches = dict(self._launches(block))
        self.launches.update(launches)
        return write_module(launches.values(), self.resident)

    def _launches(self, block: Block) -> Iterator[tuple[Step, Launch]]:
        graph, wanted = self.loops.graph, self._wanted_on_host(block)
        self.blocks[block.region] = block, self._expiries(block)
        self.resident.update(block.region.carried)
        for step in block.steps:
            uses, defines = graph.of(step).uses, graph.of(step).defines
            launch: Launch | None = None
            if isinstance(step, Action):
                if isinstance(step.node.op, Loop):
                    loop = LoopInfo(step, graph)
                    launch, self.invariant[step] = loop_launch(loop), self._invariants(loop)
                for inner in () if launch else step.blocks:
                    yield from self._launches(inner)
                self.resident.update(step.node.results if step.blocks else ())
            elif not is_arithmetic(step) or (uses & self.resident and not defines <= wanted):
                launch = launch_for(step)
                self.resident.update(defines)
            if launch:
                yield step, launch

    def _invariants(self, loop: LoopInfo) -> set[Value]:
        """The scalars to compute in one iteration only. Each costs a launch and often a wait."""
        written = loop.graph.of(loop.action).writes
        found: set[Value] = set()
        for step in loop.body.steps:
            footprint = loop.graph.of(step)
            if isinstance(step, Kernel) and not step.stores and footprint.uses & loop.own <= found:
                found |= footprint.defines if footprint.reads.isdisjoint(written) else set()
        return found

    def _wanted_on_host(self, block: Block) -> set[Value]:
        """The scalars that checks, tests and host calls need: they are worked out on the host."""
        wanted = {*values_in(block.region.proceeds)} if block.region.params else set()
        for step in reversed(block.steps):
            if isinstance(step, Action):
                wanted.update(values_in(*step.node.operands[: 1 if step.blocks else None]))
            elif is_arithmetic(step) and self.loops.graph.of(step).defines <= wanted:
                wanted |= self.loops.graph.of(step).uses
        return wanted

    def _expiries(self, block: Block) -> dict[int, list[Value]]:
        """The block's arrays by the step that uses them last, after which CuPy's pool has them."""
        graph, end = self.loops.graph, len(block.steps)
        made = [value for node in block.region.nodes for value in node.results]
        own = {*block.fresh, *filter(is_array, [*block.region.params, *made])}
        last = graph.last_uses(block, graph.live_out(block))
        expiries = defaultdict(list)
        for array in own:
            expiries[last.get(base_of(array), end)].append(array)
        return dict(expiries)
