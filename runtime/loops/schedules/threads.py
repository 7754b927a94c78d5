"""Whether threads may share a kernel's outermost loop, and where it may be cut for them."""

from __future__ import annotations

from collections.abc import Sequence

from ..access import costs, prefers_inside
from ..expressions import Expr
from ..ir import Kernel
from ..reducers import reducers_of
from .held_reductions import JAMMED, is_jammed, strip_reductions
from .measures import Collapsed, at_most, formula, integer, whole_length
from .reductions import FEW, is_light
from .shared_scatters import is_shared_scatter
from .tree import STRIP

_GRAIN = 64  # A vectorised loop is cut between threads only at multiples of this.
_FEW_BLOCKS = 4


def serial_because(kernel: Kernel) -> str | None:
    """Why a kernel runs on one thread however large it is, or None if it is parallel."""
    if kernel.is_tiny and not strip_reductions(kernel):
        return "it is tiny"
    if (
        kernel.loop_vars
        and kernel.is_ordered(kernel.loop_vars[0])
        and not is_shared_scatter(kernel)
    ):
        return "its writes must be made in order"
    if any(reducer.keeps_order for reducer in reducers_of(kernel)):
        return "a product is taken in order"
    return None


def grain_of(kernel: Kernel, loops: Sequence[Collapsed]) -> Expr:
    if not loops or serial_because(kernel):
        return integer(0)
    if len(loops) > 1:
        return integer(1)
    grain = _GRAIN if len(costs(kernel)) == 1 else 1
    trip_count, var = whole_length(loops[0]), loops[0][-1]
    reductions = strip_reductions(kernel)
    by_rows = [prefers_inside(var, each) for each in reductions]
    if any(by_rows) and is_light(each.value for each in reductions):
        # Memory bounds this, and it delivers the short pieces of many rows far more slowly.
        grains = formula("floor_divide", trip_count, _FEW_BLOCKS * _GRAIN)
        grains = formula("maximum", 1, formula("minimum", grains, STRIP // _GRAIN))
        return formula("multiply", grains, _GRAIN)
    if any(each is not False for each in by_rows):
        return integer(grain * _GRAIN)
    if any(is_jammed(var, [each]) for each in reductions):
        return formula("where", at_most(FEW, trip_count), JAMMED, 1)
    return integer(grain)
