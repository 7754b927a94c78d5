"""A light reduction along a row keeps one total for each lane of a vector.

A compiler would do that too, but it finishes the row with scalar code and then combines the lanes
one after another, which takes longer than a row of a hundred terms.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..access import is_row
from ..expressions import Apply, Leaf, Load, Reduction, walk
from ..reducers import reducer_of

_VECTOR = 64  # In bytes. A processor with shorter vectors takes several for each step.
_LIGHT = 24  # In additions.


def lanes_for(reductions: Sequence[Reduction]) -> int | None:
    """How many lanes suit reductions over the same loops, if their work fills whole vectors."""
    var = reductions[0].loop_vars[-1]
    varying = [expr for expr in walk(each.value for each in reductions) if var in expr.free]
    numbers = [e for e in varying if isinstance(e, Load) or e.dtype.kind != "b"]
    if (
        all(reducer_of(each).is_vectorised and each.dtype.kind in "iuf" for each in reductions)
        and all(isinstance(expr, Apply | Leaf | Load) for expr in varying)
        and all(is_row(expr, var) for expr in varying if isinstance(expr, Load))
        and all(expr.dtype.kind in "iuf" and expr.dtype.itemsize >= 4 for expr in numbers)
        and 0 < sum(expr.cost for expr in varying) <= _LIGHT
    ):
        return _VECTOR // min(expr.dtype.itemsize for expr in numbers)
    return None
