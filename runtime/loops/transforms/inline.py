"""Producer-consumer fusion: a temporary array's elements are computed where they are loaded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.ir import Operand
from tostatic.program.ops.exact import PAIRWISE
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..expressions import Piecewise, computed_in, loop_vars_in, replacing_loads, walk
from ..ir import MAX_DEPTH, Action, Block, Kernel, lines

_CHEAP = 4  # Computing this much again costs no more than a store and a load.
_CHEAP_ALONE = 16  # The same, if it is computed one element at a time.


def inline_temporaries(block: Block, graph: DependenceGraph) -> None:
    inliner = _TemporaryInliner(block, graph)
    kept = [position for position in range(len(block.steps)) if not inliner.inline(position)]
    block.steps = [block.steps[position] for position in kept]


class _TemporaryInliner:
    def __init__(self, block: Block, graph: DependenceGraph) -> None:
        self.block, self.steps, self.graph = block, block.steps, graph
        self.results = graph.live_out(block)
        self.users: dict[Operand, list[int]] = defaultdict(list)
        for position, step in enumerate(self.steps):
            for array in graph.of(step).uses & block.fresh:
                self.users[array].append(position)

    def inline(self, position: int) -> bool:
        """Move the work of one step into its readers, if that is legal and profitable."""
        producer = self.steps[position]
        if isinstance(producer, Action) or len(producer.writes) != 1:
            return False
        (write,) = producer.writes
        if write.target not in self.block.fresh or not producer.covers(write):
            return False
        readers = self._readers(write.target, position)
        if readers is None:
            return False
        if obstacle := self._obstacle(producer, position, readers):
            self.steps[position] = producer.noting(obstacle)
            return False
        rewriter = replacing_loads([write.target], lambda load: write.value_at(load.index))
        for later, reader in readers.items():
            self.steps[later] = replace(reader.rewritten(rewriter), at=lines(producer, reader))
        return True

    def _readers(self, array: Operand, position: int) -> dict[int, Kernel] | None:
        """The kernels that load what was stored at `position`; None if anything else needs it."""
        readers = {}
        for other in self.users[array]:
            step = self.steps[other]
            if isinstance(step, Action):
                return None
            if other <= position:
                continue
            bases = {load.array for load in step.loads} | {write.target for write in step.stores}
            if any(base is not array and base_of(base) is array for base in bases):
                return None
            if any(load.array is array for load in step.loads):
                readers[other] = step
            if stores := [write for write in step.stores if write.target is array]:
                return readers if step.covers(stores[0]) else None
        return None if array in self.results else readers

    def _obstacle(self, producer: Kernel, position: int, readers: dict[int, Kernel]) -> str | None:
        array = producer.writes[0].target
        cost = sum(expr.cost for expr in walk([producer.writes[0].value], arms=1))
        if cost > _CHEAP:
            repeats = [r for reader in readers.values() for r in _rereads(reader, array)]
            if any(repeats):
                return "its elements are each read many times"
            if len(repeats) > 1:
                return "it is read in several places"
        loads = [load for each in readers.values() for load in each.loads if load.array is array]
        rounds = any(r.function == "add" and r.dtype.kind in "fc" for r in producer.reductions)
        if len(loads) > 1 and rounds:
            return "it is a sum, which could round differently in each place that reads it"
        if cost > _CHEAP_ALONE and any(map(_is_pairwise_total, readers.values())):
            return "it is computed on all threads, and then summed in NumPy's order on one"
        serial = [reader for reader in readers.values() if not reader.is_vectorised]
        if serial and cost > _CHEAP_ALONE:
            return "it is computed in vectors, which its reader cannot use"
        if len(readers) > (1 if serial else 2) and _shrinks(producer):
            return "it is read in several places, and is smaller than what it is made from"
        if any(isinstance(expr, Piecewise) for expr in producer.expressions) and (
            serial or not all(_walks_along(reader, array) for reader in readers.values())
        ):
            return "it is made of pieces, and is not read in their order"
        if any(producer.depth + reader.depth > MAX_DEPTH for reader in readers.values()):
            return "the fused expression would be too deep"
        between = self.steps[position + 1 : max(readers, default=0)]
        if any(self.graph.overwrites(step, producer) for step in between):
            return "what it is made from changes before it is read"
        return None


def _is_pairwise_total(kernel: Kernel) -> bool:
    return not kernel.loop_vars and any(each.function == PAIRWISE for each in kernel.reductions)


def _shrinks(producer: Kernel) -> bool:
    """Whether the kernel streams in far more bytes than it stores, as for a mask of floats."""
    streams = [load for load in producer.loads if load.free.issuperset(producer.loop_vars)]
    loaded = sum(load.dtype.itemsize for load in streams)
    return not producer.is_tiny and loaded >= 4 * producer.writes[0].value.dtype.itemsize


def _rereads(reader: Kernel, array: Operand) -> Iterator[bool]:
    """For each load of `array` in a loop, whether it may read an element more than once."""
    for load in reader.loads:
        if load.array is array and (reader.loop_vars or load.free):
            inner = [v for r in reader.reductions if load in walk([r.value]) for v in r.loop_vars]
            gathers = any(element.arrays for element in load.parts)
            distinct = all(len(loop_vars_in([i])) <= 1 for i in load.index)
            yield gathers or not distinct or not load.free.issuperset([*reader.loop_vars, *inner])


def _walks_along(reader: Kernel, array: Operand) -> bool:
    """Whether each index into `array` is at most one of the kernel's loops, plus an offset."""
    indices = [i for load in reader.loads if load.array is array for i in load.index]
    return not computed_in(indices) and all(
        len(loop_vars_in([i])) <= 1
        and all(v in reader.loop_vars and abs(i.factor(v)) == 1 for v in loop_vars_in([i]))
        for i in indices
    )
