"""Rough times of scalar code, in cycles of a core that overlaps whatever is independent."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from ..expressions import Apply, Expr, Load, walk
from ..lane_ir import Assignment, LaneStep

_ISSUE, _LONG_ISSUE = 0.3, 0.75  # For one addition; for each addition that a long operation costs.
_IN_VECTORS = 6  # How many times less either takes for each lane of a vector.
_FLOAT_LATENCY, _LOAD_LATENCY = 3, 5
_TURN = 1.5  # For going from lane to lane.


def scalar_cost(expressions: Iterable[Expr]) -> float:
    return sum(e.cost * (_LONG_ISSUE if e.cost > 4 else _ISSUE) for e in expressions)


def step_cost(step: LaneStep) -> float:
    """The time for one lane."""
    work = scalar_cost(walk(step.roots)) + len(step.assignments) / 2
    return work / _IN_VECTORS if step.is_vector else work + _TURN


def longest_chain(updates: Sequence[Assignment], predicted: Container[Expr]) -> float:
    """The latency from a variable to its own next value, which bounds a loop that runs in order.

    The `predicted` selects are branches in that loop, and may always take the quicker arm.
    """
    longest = 0.0
    for variable, update, _ in updates:
        ready: dict[Expr, float] = {variable: 0}
        for expr in sorted(walk([update]), key=lambda expr: expr.depth):
            if expr is variable or variable.array not in expr.arrays:
                continue
            if expr in predicted and isinstance(expr, Apply) and expr.function == "where":
                ready[expr] = min(ready.get(arm, 0) for arm in expr.parts[1:])
            else:
                ready[expr] = max(ready.get(part, 0) for part in expr.parts) + _latency(expr)
        longest = max(longest, ready.get(update, 0))
    return longest


def _latency(expr: Expr) -> float:
    if isinstance(expr, Load):
        return _LOAD_LATENCY
    is_float = any(part.dtype.kind in "fc" for part in expr.parts)
    is_product = isinstance(expr, Apply) and expr.function == "multiply"
    return expr.cost * (_FLOAT_LATENCY if is_float or is_product else 1)
