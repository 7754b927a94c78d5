"""The optimiser: compiler passes that change a program in place, in the order in which they run."""

from collections.abc import Callable, Sequence

from tostatic.program.program import Program
from .carried_ranges import bound_carried_integers
from .dead_code import eliminate_dead_code
from .licm import hoist_invariants
from .list_moves import recognise_list_moves
from .predication import predicate_masks
from .ranges import propagate_ranges
from .slice_checks import hoist_slice_checks
from .traps import merge_traps
from .unroll import unroll_column_loops

PASSES: Sequence[Callable[[Program], object]] = (
    merge_traps,
    predicate_masks,
    eliminate_dead_code,
    unroll_column_loops,
    propagate_ranges,
    bound_carried_integers,
    hoist_slice_checks,
    hoist_invariants,
    recognise_list_moves,
)


def optimize(program: Program) -> Program:
    """Improve a recorded or differentiated program in place, for any back end."""
    for improve in PASSES:
        improve(program)
    return program
