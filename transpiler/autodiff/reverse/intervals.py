"""Decides whether a loop gets checkpoints, and how far apart they lie.

Checkpoints keep a tape within its budget. They also save time: a tape that outgrows the cache goes
to memory and back, which takes longer than running a light loop a second time.
"""

from collections.abc import Sequence

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Node, Operand, Region, Value, as_affine
from tostatic.program.ops import Loop
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT
from tostatic.program.values import TRUE, dtype_of
from ..core.algebra import Arithmetic
from ..core.context import Speculation
from .costs import CACHE_BYTES
from .tape import Tape, TapeList

DEFAULT_BUDGET = 256_000_000
_SEGMENT = 6_000_000  # A tape of this many bytes stays in the cache beside the loop's other arrays.
_SMALL_STATE = 2_000_000  # With larger checkpoints, no short interval pays for saving one.
_ADDITIONS_PER_BYTE = 6  # What is done in vectors while one byte goes to memory and back.
_CHECKPOINTS_PER_TAPE = 3  # The bytes of all checkpoints, over those of one interval's tape.


class Interval(NamedTuple):
    """A checkpoint is due after so many `iterations`, or else after so many `bytes` of tape."""

    budget: int
    bytes: int
    iterations: Affine | None = None


class IntervalChooser:
    """Treats one loop, whose tape is in `lists` and whose checkpoints would hold `state`."""

    def __init__(
        self,
        tape: Tape,
        loop: Node,
        lists: Sequence[TapeList],
        state: Sequence[Value],
        speculation: Speculation,
    ) -> None:
        self.timeline, self.loop, self.lists, self.state = tape.timeline, loop, lists, state
        assert tape.plan is not None
        self.d, self.costs = Arithmetic(tape.builder), tape.plan.costs
        self.entry, self.example, self.guard = speculation

    def choose(self, budget: int) -> Interval | None:
        """None if the whole tape is certain to fit.

        The tape's size is bounded in terms of the sizes on entry, and a guard sends larger calls
        to another recording. A loop that is likely to run twice anyway gets short intervals.
        """
        most = min(budget, 2**31)
        parts = [self._bound(entry, most) for entry in self.lists]
        if None in parts:
            return Interval(budget, budget)
        sizes = self._exact_sizes(most)
        if sizes and budget <= DEFAULT_BUDGET and self._is_light(*sizes):
            most = min(most, CACHE_BYTES)
        total = sum(filter(None, parts), Affine(0))
        fits = integers.at_least(self.entry, Affine(most), total)
        if self.example(fits):
            if self.guard is None:
                return None if self.entry.decided(fits) else Interval(budget, budget)
            self.guard(fits)
            return None
        if budget > 2**31:
            return Interval(budget, budget)
        return Interval(budget, CACHE_BYTES, self._iterations(*sizes, budget) if sizes else None)

    def _bound(self, entry: TapeList, most: int) -> Affine | None:
        """An upper bound on the bytes of one list, in the sizes on entry."""

        def upper_bound(size: Affine) -> Affine | None:
            candidates = bounds.lower_bounds_of(-size)
            return next((-n for n in candidates if self.example(n) is not None), None)

        factors = [*map(upper_bound, (*self._counts(entry.region), *entry.pushed.shape))]
        if entry.region not in self.timeline.nodes or None in factors:
            return None
        return self._bytes(entry.pushed, [*filter(None, factors)], most)

    def _counts(self, region: Region) -> list[Affine]:
        """The trip counts of the loops around a region. The last is that of the loop itself."""
        return [loop.count for loop in self.timeline.loops(region)]

    def _bytes(self, item: Operand, factors: Sequence[Affine], most: int) -> Affine:
        """The size of the item's dtype times the factors, or `most + 1` if that is less."""

        def capped(size: Affine) -> Affine:  # So that the product of two cannot overflow.
            size = integers.maximum(self.entry, size.resolved(), Affine(0))
            return integers.minimum(self.entry, size, Affine(most + 1))

        size = Affine(dtype_of(item).itemsize)
        for factor in factors:
            size = capped(integers.multiply(self.entry, size, capped(factor)))
        return size

    def _exact_sizes(self, most: int) -> tuple[Affine, Affine] | None:
        """The bytes of one iteration's tape and of one checkpoint, if these are known on entry.

        So must the trip count be, and no more than half of the tape may depend on a branch.
        """
        taped = [(*self._counts(each.region)[:-1], *each.pushed.shape) for each in self.lists]
        lengths = [n for shape in (*taped, *(v.shape for v in self.state)) for n in shape]
        if any(self.example(n.resolved()) is None for n in (self.loop.count, *lengths)):
            return None
        step = certain = Affine(0)
        for entry, factors in zip(self.lists, taped, strict=True):
            step += (size := self._bytes(entry.pushed, factors, most))
            certain += size * all(map(_runs_to_its_end, self._inside(entry.region)))
        if not _runs_to_its_end(self.loop) or 2 * self.example(certain) < self.example(step):
            return None
        return step, sum((self._bytes(v, v.shape, most) for v in self.state), Affine(0))

    def _inside(self, region: Region) -> list[Node]:
        """The loops and branches between the loop and a region in it."""
        around = [*self.timeline.around(region)]
        return around[: around.index(self.loop)]

    def _is_light(self, step: Affine, state: Affine) -> bool:
        """Whether an iteration runs again in less time than its tape takes to memory and back."""
        taped, saved = self.example(step), self.example(state)
        if saved > _SMALL_STATE or taped > _SEGMENT // 2:
            return False
        work = self.costs.second_run(self.loop) / self.costs.runs(self.loop.body)
        return bool(work <= _ADDITIONS_PER_BYTE * taped)

    def _iterations(self, step: Affine, state: Affine, budget: int) -> Affine:
        """As many as fill the cache; more if the checkpoints would then take too much memory."""
        d = self.d
        with d.builder.inserting(self.timeline.region, None):
            taped, saved, count = (
                d.cast(size.resolved(), np.dtype(float)) for size in (step, state, self.loop.count)
            )
            taped = d.map("maximum", taped, 1)
            product = d.map("multiply", d.map("multiply", taped, saved), d.map("maximum", count, 1))
            least = d.map("sqrt", d.map("divide", product, _CHECKPOINTS_PER_TAPE))
            room = d.map("maximum", least, min(_SEGMENT, budget // 4))
            iterations = d.map("minimum", d.map("divide", room, taped), 2**31)
            return integers.maximum(d.builder, as_affine(d.cast(iterations, INT.dtype)), Affine(1))


def _runs_to_its_end(node: Node) -> bool:
    return isinstance(node.op, Loop) and node.body.proceeds == TRUE
