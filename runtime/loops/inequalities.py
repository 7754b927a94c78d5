"""Systems of affine constraints on integers, solved by Fourier-Motzkin elimination.

Only the *unknowns* are eliminated. All other values are parameters, and the prover of
`program.bounds` judges the constraints that are left on them. The answers are conservative: a
system may be taken to have a solution that it lacks, but never the reverse.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Affine, Value

_MOST_ROWS = 64  # Any further inequalities are dropped, which can only add solutions.


def project(
    zeros: Iterable[Affine], nonnegatives: Iterable[Affine], unknowns: Collection[Value]
) -> list[Affine] | None:
    """What must be nonnegative for the unknowns to have a solution; None if they have none."""
    equations, rows = list(zeros), list(nonnegatives)
    while equations:
        equation = equations.pop()
        step = math.gcd(*(factor for _, factor in equation.terms))
        if equation.constant % step if step else equation.constant:
            return None
        equation = _tightened(equation)
        pivots = [(v, factor) for v, factor in equation.terms if v in unknowns and abs(factor) == 1]
        if pivots:
            value, sign = pivots[-1]
            equations = [each - equation * (each.factor(value) * sign) for each in equations]
            rows = [each - equation * (each.factor(value) * sign) for each in rows]
        else:
            rows += equation, -equation
    while (rows := _strongest(rows)) and all(row.terms for row in rows):
        left = {value for row in rows for value, _ in row.terms if value in unknowns}
        if not left:
            break
        rows = _without(max(left, key=lambda value: value.serial), rows)
    return None if any(nonnegative(-row - 1) for row in rows) else rows


def _tightened(row: Affine) -> Affine:
    """The row divided by the common divisor of its factors. Integers allow rounding down."""
    step = math.gcd(*(factor for _, factor in row.terms))
    if step < 2:
        return row
    return Affine(row.constant // step, tuple((v, factor // step) for v, factor in row.terms))


def _strongest(rows: Iterable[Affine]) -> list[Affine]:
    """The rows without those that another implies. A contradiction gives the one row -1."""
    least: dict[tuple[tuple[Value, int], ...], int] = {}
    for row in map(_tightened, rows):
        if row.terms or row.constant < 0:
            least[row.terms] = min(row.constant, least.get(row.terms, row.constant))
    found = [Affine(constant, terms) for terms, constant in least.items()]
    if () in least or any(row.constant + least.get((-row).terms, math.inf) < 0 for row in found):
        return [Affine(-1)]
    return found[:_MOST_ROWS]


def _without(value: Value, rows: Iterable[Affine]) -> list[Affine]:
    """Eliminate a value: each of its lower bounds is at most each of its upper bounds."""
    factors = [(row, row.factor(value)) for row in rows]
    lower = [(row, factor) for row, factor in factors if factor > 0]
    upper = [(row, -factor) for row, factor in factors if factor < 0]
    kept = [row for row, factor in factors if not factor]
    return kept + [low * n + high * m for low, m in lower for high, n in upper]
