"""In a strip with few selected points, masked work is done for those alone."""

from __future__ import annotations

from collections.abc import Sequence

from ..expressions import Apply, Expr
from ..ir import Kernel
from ..masks import masked_work
from .measures import Collapsed
from .tree import STRIP, Body, Sparse

_ONE_BY_ONE, _IN_A_STREAM = 16, 4  # The cost of an access to memory, in additions.


def skip_unselected(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    work = masked_work(kernel)
    if work is None:
        return body
    inputs = _inputs([write.value for write in work.inside], loop)
    accesses = len(inputs) + len(work.inside)
    saving = work.saving + _IN_A_STREAM * accesses * (not work.outside)
    most = STRIP * saving // (2 * (saving + _ONE_BY_ONE * (accesses + 2)))
    return (Sparse(loop, work, inputs, most, body),)


def _inputs(roots: Sequence[Expr], loop: Collapsed) -> tuple[Expr, ...]:
    """The loads and positions that the expressions are computed from, and that vary in the loop."""
    seen: dict[Expr, None] = {}
    pending = list(roots)
    while pending:
        expr = pending.pop()
        if expr not in seen and not expr.free.isdisjoint(loop):
            seen[expr] = None
            pending += expr.arguments if isinstance(expr, Apply) else ()
    return tuple(expr for expr in seen if not isinstance(expr, Apply))
