"""Gives up unrolling a loop whose copies would take much of the recording's budget.

A loop over a short list is unrolled, as each iteration may have types and shapes of its own. But a
sweep such as `for size in sizes: simulate(size)` would record and compile the same long code again
for each item. If the items are plain data, that becomes a loop of the program. Should that fail,
Python runs the loop and the body is compiled on its own. A recording with no budget has no Python
to turn to, and always unrolls.

Loops over all pairs of a short list of objects would grow with the square of its length, so that
list goes into the heap.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.options import Lesson
from ..core.decisions import Decision
from ..core.journal import now
from ..core.recorder import Body, current
from ..core.transaction import Transaction
from ..values.folding import is_constant
from ..values.heap import heap
from ..values.numbers import is_number

# The steps of all iterations. The second is for constants, which gain more from unrolling.
_MOST_STEPS, _MOST_STEPS_FOR_CONSTANTS = 4_000, 10_000
_LONG_COMPREHENSION = 9  # The library runs its loop. A shorter one is often unpacked afterwards.
_MOST_COPIES = 64  # Of a body, in nested loops over containers from outside.


@dataclass(eq=False)
class _Allowance(BaseException):
    """It is raised once the work of the recording passes its `end`."""

    end: float


class _Allowances(list[_Allowance]):
    """Those of the iterations that are being recorded."""


class _ContainerLoops(list[int]):
    """The counts of the loops over containers from outside that are being unrolled."""


def check_allowances() -> None:
    """The library's own work does not count, as its short loops are mostly over axes."""
    rec = current()
    for allowance in () if rec.frames.in_library else rec.state(_Allowances):
        if rec.work > allowance.end:
            raise allowance


def unroll_if_affordable(count: int, body: Body, unroll: Callable[[Body], None]) -> bool:
    """`unroll(body)` records all iterations. Gives False, with nothing recorded, if it gives up."""
    rec = current()
    body = partial(_in_loop_over_containers, count, body)
    if count < 2 or rec.budget == math.inf:
        unroll(body)
        return True
    site, own, allowances = rec.frames.site(), list[_Allowance](), rec.state(_Allowances)
    if rec.profile.knows(Lesson.ROLLED, site):
        return False

    def watched(item: object) -> object:
        if own or not _is_plain(item):
            return body(item)
        most = _MOST_STEPS_FOR_CONSTANTS if is_constant(item) else _MOST_STEPS
        own.append(_Allowance(rec.work + most / count))
        allowances.append(own[0])
        began = now()
        try:
            result = body(item)
            check_allowances()
            calls_user = count >= _LONG_COMPREHENSION and rec.frames.users_call_at > began
            if calls_user and rec.work > own[0].end:
                raise own[0]
        finally:
            allowances.pop()
        return result

    is_chosen = (Decision.UNROLL, site) in rec.decisions.taken
    transaction = Transaction()
    try:
        unroll(body if is_chosen else watched)
        return True
    except _Allowance as spent:
        if spent not in own:
            raise
    transaction.rollback()
    rec.profile.lessons.add((Lesson.ROLLED, site))
    return False


def _in_loop_over_containers(count: int, body: Body, item: object) -> object:
    counts, parts = current().state(_ContainerLoops), item if isinstance(item, tuple) else (item,)
    container = next(filter(heap().may_take_list_of, parts), None)
    if container is None:
        return body(item)
    if count * math.prod(counts) > _MOST_COPIES:
        heap().take_list_of(container)
    counts.append(count)
    try:
        return body(item)
    finally:
        counts.pop()


def _is_plain(item: object) -> bool:
    if isinstance(item, tuple):
        return all(map(_is_plain, item))
    return is_number(item) or type(item) is str
