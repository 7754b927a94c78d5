"""Branches and loops that the recorder emits itself, on operands, with no journal and no rounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tostatic.program.builder import Scope
from tostatic.program.ir import Affine, Operand, Region, Spec
from tostatic.program.values import as_operand
from ..core.errors import Unreachable
from ..core.recorder import current


def when(
    test: Operand, then: Callable[[], Sequence[Operand]], *otherwise: Operand
) -> Sequence[Operand]:
    """`then() if test else otherwise`."""
    rec = current()
    if (truth := rec.decided(test)) is not None:
        return then() if truth else otherwise
    with rec.inside(Scope(Region(), memo={test: True})) as region:
        try:
            region.results = tuple(then())
        except Unreachable:  # Only this arm ends in a `raise`.
            region.results = otherwise
    return rec.branch(test, region, Region(results=otherwise))


def iterated(
    count: Affine, step: Callable[..., Sequence[Operand]], *initial: Operand
) -> Sequence[Operand]:
    """A loop over numbers. `step(index, *numbers)` gives whether to go on, and the next numbers."""
    rec = current()
    with rec.inside(rec.loop_scope(count, [Spec(each.type) for each in initial])) as body:
        body.results = tuple(step(*map(as_operand, body.params)))
    return rec.loop(count, initial, body)
