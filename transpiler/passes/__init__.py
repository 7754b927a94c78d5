"""Program-to-program passes, in the order in which they run."""

from collections.abc import Callable, Sequence

from tostatic.program.ir import Program
from .columns import unroll_column_loops
from .dead import drop_dead_ops
from .invariants import hoist_invariants
from .masks import predicate_masks
from .recurrences import carry_recurrences

PASSES: Sequence[Callable[[Program], object]] = (
    predicate_masks,
    drop_dead_ops,
    unroll_column_loops,
    hoist_invariants,
    carry_recurrences,
)


def optimize(program: Program) -> Program:
    """Improve a recorded or differentiated program in place, for any back end."""
    for improve in PASSES:
        improve(program)
    return program
