"""Transactions: a failed piece of a recording is rolled back, and recorded in another way."""

from __future__ import annotations

import math
from typing import Any, TypeGuard

from .decisions import Decision, Offer
from .errors import Declined, Foreign, Hopeless, UnknownLayout, Unsupported
from .frames import statements_left
from .recorder import PROVISIONAL, Thunk, current

_MOST_IN_VAIN = 2  # Statements that retry for one failure, before it is left to the outermost.


class Transaction:
    """It begins when it is made, and needs no commit.

    A rollback takes back nodes, facts, guards, inputs, and the changes to variables and objects.
    A builder only ever adds to its open scopes, so those are cut back to their earlier lengths.
    All else is changed through `program.undo`.
    """

    def __init__(self) -> None:
        self._rec = rec = current()
        self._logged, self._inputs = len(rec.undo_log), rec.entry.params
        self._scopes = [(s, len(s.region.nodes), len(s.memo)) for s in rec.scopes]

    def rollback(self) -> None:
        log = self._rec.undo_log
        while len(log) > self._logged:
            log.pop()()
        self._rec.entry.params = self._inputs
        for scope, nodes, facts in self._scopes:
            del scope.region.nodes[nodes:]
            while len(scope.memo) > facts:
                scope.memo.popitem()


def recover(statement: Thunk, is_outermost: bool = False) -> Any:
    """Record a statement. If that fails, take up the offers that were made in it, and retry.

    Statements nest, so the innermost one around a failure has the first try, and the sites outside
    it stay general. Specialising comes before unrolling. If no offer helps, the decisions are
    withdrawn and marked futile, and the statement is recorded a last time, to fail with its first
    error and guards. Then the enclosing statement has its turn. The retries are bounded: none
    begins unless some offer is not yet futile, and none is made once too much has been rolled back.
    A failure that no offer can mend becomes a graph break at once, if there may be any.
    """
    rec = current()
    decisions, steps = rec.decisions, rec.steps
    transaction, first, taken = Transaction(), len(decisions.offered), set[Offer]()
    failures: list[BaseException] = []
    while True:
        try:
            result = statement()
        except Declined:  # No failure: the caller goes on to the function's next meaning.
            raise
        except (Unsupported, Exception) as failure:  # Python's own errors may be ours to mend too.
            if is_for_python(failure) and rec.make_graph_break(failure):
                transaction.rollback()
                rec.wasted_steps, rec.steps = rec.wasted_steps + rec.steps - steps, steps
                continue
            failures.append(failure)
            has_turn = is_outermost or taken or len(decisions.futile) < _MOST_IN_VAIN
            may_retry = has_turn and not (isinstance(failure, Hopeless) or rec.recall(PROVISIONAL))
            offers = _next_offers(first, bool(taken)) if may_retry else set()
            if not offers:
                decisions.taken -= taken
                decisions.futile += [taken] if taken else []
                if not taken or isinstance(failure, UnknownLayout):
                    raise  # The latter forbids compiling parts after the fallback, so it is kept.
        else:
            if taken:
                decisions.futile.clear()  # They were futile against a failure that is now gone.
            return result
        transaction.rollback()
        rec.wasted_steps, rec.steps = rec.wasted_steps + rec.steps - steps, steps
        if not (offers or is_outermost) and rec.budget < math.inf:
            raise failures[0]  # A graph break needs none of the guards.
        if not offers:
            return statement()  # It raises.
        taken |= offers
        decisions.taken |= offers


def is_for_python(failure: BaseException) -> TypeGuard[Unsupported]:
    """Whether no retry would help; or be worth it, on the way to a `raise`."""
    is_on_error_path = any(each.leads_to_raise for _, each in statements_left(failure)[-1:])
    return isinstance(failure, Unsupported if is_on_error_path else Hopeless | Foreign)


def _next_offers(since: int, has_begun: bool) -> set[Offer]:
    rec, decisions = current(), current().decisions
    tests, loops = (
        decisions.open_offers(d, since=since) for d in (Decision.SPECIALIZE, Decision.UNROLL)
    )
    is_worthwhile = has_begun or not (tests | loops) <= set().union(*decisions.futile)
    can_afford = rec.wasted_steps < rec.max_steps and rec.work < rec.budget / 2
    return tests or loops if is_worthwhile and can_afford else set()
