"""How much a loop may tape between checkpoints, judged by the sizes on entry."""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program import bounds, integers
from tostatic.program.values import Affine, as_affine, dtype_of
from tostatic.transpiler.record import Hints, current
from ..analysis.timeline import MemoryTimeline
from .tape import TapeList

DEFAULT_BUDGET = 256_000_000
_CACHED = 24_000_000


class FinalHints(Hints):
    """For a program that leaves the process, where no other recording can take the larger calls."""


def checkpoint_interval(
    timeline: MemoryTimeline, lists: Sequence[TapeList], budget: int
) -> int | None:
    """The bytes to tape between checkpoints; None if the whole tape is certain to fit.

    A guard then sends larger calls to another recording. A loop that is likely to run twice anyway
    gets short stretches, whose tape stays in the cache.
    """
    rec, total, most = current(), Affine(0), min(budget, 2**31)
    for entry in lists:
        counts = [loop.operands[0] for loop in timeline.loops(entry.region)]
        factors = [_ceiling(as_affine(factor)) for factor in (*counts, *entry.pushed.shape)]
        if entry.region not in timeline.nodes or any(factor is None for factor in factors):
            return budget
        size = Affine(dtype_of(entry.pushed).itemsize)
        for factor in filter(None, factors):
            size = _capped(integers.multiply(rec, size, _capped(factor, most)), most)
        total += size
    if not rec.example(holds := integers.at_least(rec, Affine(most), total)):
        return _CACHED if budget == most else budget
    if isinstance(rec.hints, FinalHints) and not rec.decided(holds):
        return budget
    rec.guard(holds)
    return None


def _capped(size: Affine, budget: int) -> Affine:
    """Small enough that the product of two cannot overflow."""
    rec = current()
    return integers.minimum(rec, integers.maximum(rec, size, Affine(0)), Affine(budget + 1))


def _ceiling(size: Affine) -> Affine | None:
    """A number that is known on entry and that `size` never exceeds."""
    return next(
        (-n for n in bounds.lower_bounds_of(-size) if current().example(n) is not None), None
    )
