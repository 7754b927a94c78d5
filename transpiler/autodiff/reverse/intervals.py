"""Decides whether a loop gets checkpoints, and how far apart they lie."""

import itertools
from collections.abc import Iterable, Sequence
from functools import partial, reduce

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Node, Operand, Shape, Value, as_affine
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
_CHECKPOINTS_PER_TAPE = 2  # The bytes of all checkpoints, over those of one interval's tape.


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
        self.timeline, self.loop, self.lists = tape.timeline, loop, lists
        self.saved = [*map(_bytes_of, state)]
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
        fits = integers.at_least(self.entry, Affine(most), sum(filter(None, parts), Affine(0)))
        if self.example(fits):
            if self.guard is None:
                return None if self.entry.decided(fits) else Interval(budget, budget)
            self.guard(fits)
            return None
        if budget > 2**31:
            return Interval(budget, budget)
        return Interval(budget, CACHE_BYTES, self._iterations(budget) if self._is_known() else None)

    def _bound(self, entry: TapeList, most: int) -> Affine | None:
        """An upper bound on the bytes of one list, in the sizes on entry; at most `most + 1`."""

        def upper_bound(size: Affine) -> Affine | None:
            candidates = bounds.lower_bounds_of(-size)
            return next((-n for n in candidates if self.example(n) is not None), None)

        def capped(size: Affine) -> Affine:  # So that the product of two cannot overflow.
            size = integers.maximum(self.entry, size, Affine(0))
            return integers.minimum(self.entry, size, Affine(most + 1))

        if entry.region not in self.timeline.nodes:
            return None
        size, *lengths = self._taped(entry)
        factors = [*map(upper_bound, (self.loop.count, *lengths))]
        if None in factors:
            return None
        for factor in filter(None, factors):
            size = capped(integers.multiply(self.entry, size, capped(factor)))
        return size

    def _taped(self, entry: TapeList) -> Shape:
        """The factors of the bytes that one iteration adds to a list."""
        counts = [node.count for node in self._inside(entry) if isinstance(node.op, Loop)]
        return (*_bytes_of(entry.pushed), *counts)

    def _inside(self, entry: TapeList) -> list[Node]:
        """The loops and branches between the loop and a push."""
        around = [*self.timeline.around(entry.region)]
        return around[: around.index(self.loop)]

    def _typical(self, sizes: Iterable[Shape]) -> int:
        return sum(map(self.costs.elements, sizes))

    def _is_known(self) -> bool:
        """Whether the trip count and the bytes of a checkpoint and of an iteration's tape are.

        They must be known on entry, and no more than half of that tape may depend on a branch.
        """
        taped = [*map(self._taped, self.lists)]
        sizes = itertools.chain([self.loop.count], *taped, *self.saved)
        if not _runs_to_its_end(self.loop) or None in (self.example(n.resolved()) for n in sizes):
            return False
        certain = [each for each in self.lists if all(map(_runs_to_its_end, self._inside(each)))]
        return 2 * self._typical(map(self._taped, certain)) >= self._typical(taped)

    def _iterations(self, budget: int) -> Affine:
        """As many as fill the cache; more if the checkpoints would then take too much memory."""
        d = self.d

        def total(*sizes: Shape) -> Operand:  # In floats, which do not overflow.
            factors = ([d.cast(n.resolved(), np.dtype(float)) for n in size] for size in sizes)
            products = [reduce(partial(d.map, "multiply"), each) for each in factors]
            return d.map("maximum", d.total(products), 1)

        with d.builder.inserting(self.timeline.region, None):
            taped = total(*map(self._taped, self.lists))
            whole = d.map("multiply", taped, total((self.loop.count,)))
            product = d.map("multiply", whole, total(*self.saved))
            least = d.map("sqrt", d.map("divide", product, _CHECKPOINTS_PER_TAPE))
            room = d.map("maximum", least, min(_SEGMENT, budget // (1 + _CHECKPOINTS_PER_TAPE)))
            iterations = d.map("minimum", d.map("divide", room, taped), 2**31)
            return integers.maximum(d.builder, as_affine(d.cast(iterations, INT.dtype)), Affine(1))


def _bytes_of(value: Operand) -> Shape:
    """The factors of a value's size in bytes."""
    return (Affine(dtype_of(value).itemsize), *value.shape)


def _runs_to_its_end(node: Node) -> bool:
    return isinstance(node.op, Loop) and node.body.proceeds == TRUE
