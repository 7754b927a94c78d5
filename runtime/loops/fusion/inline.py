"""Producer-consumer fusion: a temporary array's elements are computed where they are loaded."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Set

from tostatic.program.cached import Memo
from tostatic.program.ir import Operand, Value
from tostatic.program.ops.exact import PAIRWISE
from tostatic.program.values import array_type
from tostatic.program.views import base_of
from ..dependence import DependenceGraph
from ..expressions import (
    Expr,
    Load,
    Reduction,
    computed_in,
    loads_from,
    loop_vars_in,
    replacing_loads,
    walk,
)
from ..ir import MAX_DEPTH, Action, Block, Kernel, lines

CHEAP = 4  # Computing this much again costs no more than a store and a load.
_CHEAP_SHIFTS = 8  # The same, for all the points of a stencil together.
_CHEAP_ALONE = 16  # The same, if it is computed one element at a time.


def inline_temporaries(block: Block, graph: DependenceGraph, only: Set[Operand] = set()) -> None:
    """With `only`, it gives those arrays a second try, after the kernels have been fused."""
    inliner = _TemporaryInliner(block, graph, only)
    kept = [position for position in range(len(block.steps)) if not inliner.inline(position)]
    block.steps = [block.steps[position] for position in kept]


class _TemporaryInliner:
    def __init__(self, block: Block, graph: DependenceGraph, only: Set[Operand]) -> None:
        self.block, self.steps, self.graph, self.only = block, block.steps, graph, only
        self.results = graph.live_out(block)
        self.bases: Memo[Operand, Operand] = Memo(base_of)
        self.users: dict[Operand, list[int]] = defaultdict(list)
        self.writers: dict[Value, list[int]] = defaultdict(list)  # By root.
        for position, step in enumerate(self.steps):
            footprint = graph.of(step)
            for array in footprint.uses & block.fresh:
                self.users[array].append(position)
            for root in footprint.writes:
                self.writers[root].append(position)

    def inline(self, position: int) -> bool:
        """Move the work of one step into its readers, if that is legal and profitable."""
        producer = self.steps[position]
        if isinstance(producer, Action) or len(producer.writes) != 1:
            return False
        (write,) = producer.writes
        if write.target not in self.block.fresh or not producer.covers(write):
            return False
        if self.only and (write.target not in self.only or producer.reductions):
            return False
        readers = self._readers(write.target, position)
        if readers is None:
            return False
        if self.only and any(self.graph.overwrites(each, producer) for each in readers.values()):
            return False  # It is too late for `insert_temporaries` to part them.
        if obstacle := self._obstacle(producer, position, readers):
            self.steps[position] = producer if self.only else producer.noting(obstacle)
            return False
        rewriter = replacing_loads([write.target], lambda load: write.value_at(load.index))
        for later, reader in readers.items():
            self.steps[later] = reader.rewritten(rewriter, lines(producer, reader))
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
            bases = step.arrays.union([write.target for write in step.stores])
            if array in map(self.bases.__getitem__, bases - {array}):
                return None
            if array in step.arrays:
                readers[other] = step
            if stores := [write for write in step.stores if write.target is array]:
                return readers if step.covers(stores[0]) else None
        return None if array in self.results else readers

    def _obstacle(self, producer: Kernel, position: int, readers: dict[int, Kernel]) -> str | None:
        array, value = producer.writes[0].target, producer.writes[0].value
        loads = [(r, load) for r in readers.values() for load in loads_from(array, r.roots)]
        cost = _cost(value)
        if cost > CHEAP:
            repeats = [_rereads(r, load) for r, load in loads if r.loop_vars or load.free]
            if any(repeats):
                return "its elements are each read many times"
            if len(repeats) > 1:
                return "it is read in several places"
        if value.has_pieces and (cost - 1) * _shifts(load for _, load in loads) >= _CHEAP_SHIFTS:
            return "it is padded, and is read at many offsets"
        if _is_transposing_copy(producer) and any(_rereads(*each) for each in loads):
            return "it is a transposed copy, whose rows are each read many times"
        if len(loads) > 1 and any(map(_is_sum_of_floats, producer.reductions)):
            return "it is a sum, which could round differently in each place that reads it"
        if cost > _CHEAP_ALONE and any(map(_is_pairwise_total, readers.values())):
            return "it is computed on all threads, and then summed in NumPy's order on one"
        serial = [reader for reader in readers.values() if not reader.is_vectorised]
        if serial and cost > _CHEAP_ALONE:
            return "it is computed in vectors, which its reader cannot use"
        if len(readers) > (1 if serial else 2) and _shrinks(producer):
            return "it is read in several places, and is smaller than what it is made from"
        if value.has_pieces and (serial or not all(walks_along(*each) for each in loads)):
            return "it is made of pieces, and is not read in their order"
        if any(producer.depth + reader.depth > MAX_DEPTH for reader in readers.values()):
            return "the fused expression would be too deep"
        if self._is_overwritten(producer, range(position + 1, max(readers, default=0))):
            return "what it is made from changes before it is read"
        return None

    def _is_overwritten(self, producer: Kernel, between: range) -> bool:
        """Whether a step at one of these positions may write what the producer reads."""
        roots = self.graph.roots(producer.arrays) if between else ()
        writers = {k for root in roots for k in self.writers[root] if k in between}
        return any(self.graph.overwrites(self.steps[k], producer) for k in writers)


def _cost(value: Expr) -> int:
    """The work for one element, in additions. The count ends once that is no longer cheap."""
    total = 0
    for expr in walk([value], arms=1):
        total += expr.cost
        if total > _CHEAP_ALONE:
            break
    return total


def _shifts(loads: Iterable[Load]) -> int:
    """The most loads that differ from another one only in their offsets along loops."""
    alike = Counter(tuple(i.terms or i.constant for i in load.index) for load in set(loads))
    return max(alike.values(), default=1) - 1


def _is_transposing_copy(producer: Kernel) -> bool:
    """Whether it stores along rows what it loads across them."""
    (write,) = producer.writes
    if not isinstance(write.value, Load) or len(write.index) < 2 or producer.is_tiny:
        return False
    stored, loaded = (
        loop_vars_in([index[array_type(array).order[-1]]]) if index else ()
        for array, index in ((write.target, write.index), (write.value.array, write.value.index))
    )
    return bool(stored and loaded) and set(stored).isdisjoint(loaded)


def _is_sum_of_floats(reduction: Reduction) -> bool:
    return reduction.function == "add" and reduction.dtype.kind in "fc"


def _is_pairwise_total(kernel: Kernel) -> bool:
    return not kernel.loop_vars and any(each.function == PAIRWISE for each in kernel.reductions)


def _shrinks(producer: Kernel) -> bool:
    """Whether the kernel streams in far more bytes than it stores, as for a mask of floats."""
    streams = [load for load in producer.loads if load.free.issuperset(producer.loop_vars)]
    loaded = sum(load.dtype.itemsize for load in streams)
    return not producer.is_tiny and loaded >= 4 * producer.writes[0].value.dtype.itemsize


def _rereads(reader: Kernel, load: Load) -> bool:
    """Whether a load in a loop may read an element more than once."""
    around = [r for r in reader.reductions if load in loads_from(load.array, [r.value])]
    loop_vars = [*reader.loop_vars, *(var for each in around for var in each.loop_vars)]
    gathers = any(element.arrays for element in load.parts)
    distinct = all(len(loop_vars_in([i])) <= 1 for i in load.index)
    return gathers or not distinct or not load.free.issuperset(loop_vars)


def walks_along(reader: Kernel, load: Load) -> bool:
    """Whether each index of the load is at most one of the kernel's loops, plus an offset."""
    return not computed_in(load.index) and all(
        len(loop_vars_in([i])) <= 1
        and all(v in reader.loop_vars and abs(i.factor(v)) == 1 for v in loop_vars_in([i]))
        for i in load.index
    )
