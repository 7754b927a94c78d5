"""Gives up unrolling a loop whose copies would take much of the recording's budget.

A loop over a short list is unrolled, as each iteration may have types and shapes of its own. But a
sweep such as `for size in sizes: simulate(size)` would record and compile the same long code again
for each item. If the items are plain data, that becomes a loop of the program.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..core.decisions import Decision, Lesson
from ..core.recorder import Body, current
from ..core.transaction import Transaction
from ..values.numbers import is_fixed, is_number

# Of the budget, for all iterations. The second is for constants, which gain more from unrolling.
_SHARE, _SHARE_FOR_CONSTANTS = 1 / 3, 2 / 3


@dataclass(eq=False)
class _Allowance(BaseException):
    """It is raised once the work of the recording passes its `end`."""

    end: float


class _Allowances(list[_Allowance]):
    """Those of the iterations that are being recorded."""


def check_allowances() -> None:
    rec = current()
    for allowance in rec.state(_Allowances):
        if rec.work > allowance.end:
            raise allowance


def unroll_if_affordable(count: int, body: Body, unroll: Callable[[Body], None]) -> bool:
    """`unroll(body)` records all iterations. Gives False, with nothing recorded, if it gives up."""
    rec = current()
    site, own, allowances = rec.frames.site(), list[_Allowance](), rec.state(_Allowances)
    is_rolled = rec.profile.knows(Lesson.ROLLED, site)
    if is_rolled and not rec.has_decided(Decision.UNROLL):
        return False

    def watched(item: object) -> object:
        if own or not _is_plain(item):
            return body(item)
        share = _SHARE_FOR_CONSTANTS if is_fixed(item) else _SHARE
        own.append(_Allowance(rec.work + share * rec.budget / count))
        allowances.append(own[0])
        try:
            result = body(item)
            check_allowances()
        finally:
            allowances.pop()
        return result

    is_settled = is_rolled or count < 2 or (Decision.UNROLL, site) in rec.decisions.taken
    transaction = Transaction()
    try:
        unroll(body if is_settled else watched)
        return True
    except _Allowance as spent:
        if spent not in own:
            raise
    transaction.rollback()
    rec.profile.lessons.add((Lesson.ROLLED, site))
    rec.has_decided(Decision.UNROLL)  # It is on offer, in case the loop cannot be recorded.
    return False


def _is_plain(item: object) -> bool:
    if isinstance(item, tuple):
        return all(map(_is_plain, item))
    return is_number(item) or type(item) is str
