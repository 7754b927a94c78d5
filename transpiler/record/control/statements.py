"""`for` and `while`: each is unrolled, or becomes a loop, perhaps with one iteration peeled."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tostatic.program import integers
from tostatic.program.builder import Scope
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, Region
from tostatic.program.ops.control import FOREVER
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.iterables import SHORT_LOOP
from ..core.decisions import Decision
from ..core.frames import Site
from ..core.recorder import Body, Stop, Thunk, current
from ..core.transaction import Transaction
from ..values.dispatch import branch, truth
from ..values.items import Indexed, Producer
from ..values.lists import SymList
from ..values.protocol import symbolic
from ..values.scalars import as_bool, scalar
from ..values.union import SymUnion
from .arms import record_arm
from .branch import decide
from .interrupts import record_users_loop
from .unrolling import unroll_if_affordable


def record_for(iterable: object, body: Body, stop: Stop, eager: bool) -> None:
    rec = current()
    items = (
        iterable.each_in_turn() if isinstance(iterable, SymUnion) else symbolic(iterable).iterate()
    )
    if isinstance(items, Producer):
        return items.produce(body, stop)
    followed, site = rec.state(_ResizedInLoop), rec.frames.site()
    if items.length_now is None or site not in followed:
        transaction = Transaction()
        _record_counted(items, body, stop, eager)
        if items.length_now is None or not items.was_resized:
            return items.require_same_lengths()
        transaction.rollback()
        followed.add(site)
    _record_following(items, items.length_now, body, stop)


class _ResizedInLoop(set[Site]):
    """The loops whose list may change its length while they run."""


def _record_following(items: Indexed, length: Callable[[], Affine], body: Body, stop: Stop) -> None:
    """As in Python, the loop goes on for as long as the list has an item at its position."""
    rec = current()

    def step(index: Affine) -> Operand:
        def iteration() -> Any:
            body(items.item(scalar(index, True)))
            return as_bool(rec.negate(truth(stop()))) if stop else True

        return truth(rec.branch_on(integers.at_least(rec, length(), index + 1), iteration, bool))

    record_users_loop(Affine(AXIS_RANGE[1]), step, may_break=True)


def _record_counted(items: Indexed, body: Body, stop: Stop, eager: bool) -> None:
    rec = current()

    def iteration(position: object, body: Body = body) -> None:
        body(items.item(position))

    def unroll(count: int, body: Body) -> None:
        for k in range(count):
            branch(k and stop and stop(), lambda: None, partial(iteration, k, body))

    def loop_from(first: int) -> None:
        notes = [each.steady_length() for each in items.containers if isinstance(each, SymList)]

        def step(index: Affine) -> Operand:
            for note in notes:
                note()
            iteration(scalar(index + first, True))
            return rec.negate(truth(stop())) if stop else TRUE

        record_users_loop(items.length - first, step, may_break=stop is not None)

    if (count := _unrolled_count(items, eager)) is not None:
        if not unroll_if_affordable(count, body, partial(unroll, count)):
            loop_from(0)
    elif _is_peeled() and decide(integers.at_least(rec, items.length, 1)):
        iteration(0)
        branch(stop and stop(), lambda: None, partial(loop_from, 1))
    else:
        loop_from(0)


def _unrolled_count(items: Indexed, eager: bool) -> int | None:
    """The trip count of a loop that is to be unrolled."""
    rec, count = current(), items.length.known
    example = rec.example(items.length)
    is_short = example is not None and example <= SHORT_LOOP and not items.rolled
    if count is not None and (items.static or count <= 0):
        return count
    if count is not None and is_short and (eager or rec.frames.in_library):
        return count
    return (
        int(rec.specialize(items.length)) if is_short and rec.has_decided(Decision.UNROLL) else None
    )


def _is_peeled() -> bool:
    taken = current().decisions.taken
    return bool(taken) and (Decision.PEEL, current().frames.site()) in taken


def record_while(test: Thunk, body: Thunk) -> None:
    """Iterations are unrolled only for as long as the test can be decided while recording."""
    rec = current()
    unrolls = rec.frames.in_library or rec.has_decided(Decision.UNROLL)
    for _ in range(SHORT_LOOP if unrolls else _is_peeled()):
        probe = record_arm(Scope(Region()), lambda: decide(truth(test())))  # It changes nothing.
        if probe.raised or probe.value is None:
            break
        if not decide(truth(test())):
            return
        body()

    def iteration() -> bool:
        body()
        return True

    record_users_loop(FOREVER, lambda _: truth(branch(test(), iteration, lambda: False)))
