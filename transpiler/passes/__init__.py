"""Program-to-program passes, in the order in which they run."""

from ...program.ir import Program
from .dead import drop_dead_ops


def optimize(program: Program) -> Program:
    """Improve a recorded or differentiated program in place, for any back end."""
    drop_dead_ops(program)
    return program
