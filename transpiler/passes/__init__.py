"""Program-to-program passes, in the order in which they run."""

from ...program.ir import Program
from .columns import unroll_column_loops
from .dead import drop_dead_ops
from .invariants import hoist_invariants
from .masks import predicate_masks
from .recurrences import carry_recurrences


def optimize(program: Program) -> Program:
    """Improve a recorded or differentiated program in place, for any back end."""
    predicate_masks(program)
    drop_dead_ops(program)
    unroll_column_loops(program)
    hoist_invariants(program)
    carry_recurrences(program)
    return program
