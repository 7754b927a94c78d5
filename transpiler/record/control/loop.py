"""Loops: the body is recorded again and again, to a fixed point of what the loop carries.

Each recording of the body is a *round*. The first assumes that nothing changes, and so discovers
which boxes do. Each later round carries those boxes, with the join of the types seen so far. The
round that finds no new box and no wider type is kept.

If inner loops went to their own fixed points in each outer round, a nest of depth d would record
its body 2**d times. So in an outer loop's first round, an inner one may stop after its own first,
and just give values of the widened types. That makes the outer round inexact, and it is not kept.
A loop that is met again begins with what it carried the last time: see `forecasts.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import field
from functools import partial
from typing import Any, Final, TypeAlias

from tostatic.program import exits, integers, undo
from tostatic.program.builder import Scope
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Affine, Operand, Region, Value
from tostatic.program.ops.control import FOREVER
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.values import FALSE, TRUE, as_operand
from tostatic.transpiler.calltime.markers import UNSET
from ..core.errors import Unsupported
from ..core.journal import Box, CellBox, now
from ..core.recorder import PROVISIONAL, Thunk, current
from ..core.transaction import Transaction
from ..stop_flags.search import FlagSearch, Outcome
from ..stop_flags.watcher import Watcher
from ..values import growing_text
from ..values.carried import CarriedType
from ..values.columns import Columns, Items
from ..values.folding import is_constant
from ..values.heap import moving_first
from ..values.join import NOTHING, StructType, TypeJoiner
from ..values.scalars import NumberType, SymScalar, as_symbol, may_be_promoted
from ..values.union import SymUnion, UnionType
from . import forecasts
from .arms import Arm, record_arm, set_watched_aside
from .unrolling import check_allowances

_MOST_ROUNDS = 16
_FEW_STEPS = 200
Step: TypeAlias = Callable[[Affine], Operand]  # Records an iteration, and tells whether to go on.


@dataclass
class _Round:
    is_first: bool
    began: int = field(default_factory=now)
    work: int = field(default_factory=lambda: current().work)  # That came before it.
    is_exact: bool = True
    has_inner_rounds: bool = False  # A loop inside it has not settled in its first round.
    given: dict[Box, Any] = field(default_factory=dict)  # What the carried boxes begin with.


_ROUND: Final = "round"  # The key, in the memo of a loop's scope, of the round that records it.
_IN_TRIAL: Final = "in trial"  # Likewise: the loops in here show nothing about the real ones.


class _WrongForecast(BaseException):
    pass


def record_loop(count: Affine, step: Step, may_break: bool = False) -> None:
    """With `may_break` the source has a way out of the loop, though the recording may have none."""
    name = forecasts.next_loop()

    def record() -> bool:
        transaction = Transaction()
        try:
            return _Loop(name, count, step, may_break).record(may_forecast=True)
        except _WrongForecast:
            transaction.rollback()
        return _Loop(name, count, step, may_break).record(may_forecast=False)

    while not moving_first(record):
        pass  # The loop has a newly watched variable, which it must read from its start.


class _Loop:
    def __init__(self, name: Hashable, count: Affine, step: Step, may_break: bool) -> None:
        self.rec, self.name, self.count, self.step = current(), name, count, step
        self.forecasts, self.began = self.rec.state(forecasts.Forecasts), now()
        self.flags = FlagSearch(may_break, is_endless=count == FOREVER)
        self.boxes: list[Box] = []  # Those that it carries,
        self.types: tuple[CarriedType, ...] = ()  # and their types.
        self._unsure_cells = -1

    def record(self, may_forecast: bool) -> bool:
        is_forecast = may_forecast and self._begin_with_forecast()
        for number in range(is_forecast, _MOST_ROUNDS):
            this, types, flags = _Round(number == 0), self.types, set(self.flags.boxes)
            is_guess = is_forecast and number == 1
            check_allowances()
            transaction = Transaction()
            try:
                arm = self._record_body(self.flags.read, self.step, this)
            except (Unsupported, Exception):
                if is_guess:  # The first round may offer a way out, and the failure be spurious.
                    self.forecasts.forget(self.name)
                    raise _WrongForecast from None
                if this.is_exact:
                    raise
                transaction.rollback()  # The guessed values may be to blame. The next round tells.
                continue
            if self.flags.has_new_variable():
                return False
            if is_guess and not all(_has_changed(arm, *pair) for pair in this.given.items()):
                raise _WrongForecast
            self.flags.boxes |= set_watched_aside([arm], self.boxes)
            self.flags.note_used()
            joiner = TypeJoiner(this.began)
            new, is_sure = self._newly_changed(arm, this.began)
            end_types = self._widen(arm, new, joiner, number)
            if not self.rec.recall(_IN_TRIAL):
                self.forecasts.note(self.name, self.began, self.boxes, self.types)
            if not (this.is_exact and is_sure and (self.types, self.flags.boxes) == (types, flags)):
                if (this.is_first or is_guess) and self._may_stop_early(this):
                    self._finish(self._empty_body(), end_types, joiner)
                    return True
                continue
            with self.rec.inside(arm.scope) as body:
                operands = joiner.flatten(_struct(self.types), tuple(map(arm.final, self.boxes)))
                body.results = (FALSE if arm.raised else arm.value, *operands)
            self.flags.search(body, self.boxes, this.began, partial(self._trial, arm))
            if self.flags.has_new_variable():
                return False
            if self.flags.boxes == flags:
                self._finish(body, end_types, joiner)
                self.flags.leave()
                return True
        hint = "give each variable its final dtype and rank before the loop"
        raise Unsupported("the types of the variables of this loop keep changing", hint)

    def _begin_with_forecast(self) -> bool:
        try:
            expected = self.forecasts.recall(self.name, TypeJoiner(now()))
        except Unsupported:
            raise _WrongForecast from None
        for variable in self.rec.state(Watcher).watched:  # It may be read again, and not carried.
            expected.pop(variable.box, None)
        self.boxes, self.types = list(expected), tuple(expected.values())
        return bool(expected)

    def _new_scope(self) -> Scope:
        return self.rec.loop_scope(self.count, _struct(self.types).specs())

    def _record_body(self, begin: Thunk, step: Step, this: _Round) -> Arm:
        rec, scope = self.rec, self._new_scope()
        scope.memo[_ROUND] = this
        forecasts.enter(scope, self.name)
        self.flags.enter(scope)

        def iteration() -> Operand:
            index, *carried = scope.region.params
            rec.writes.note(None)  # An earlier iteration may have written anything.
            for box, item in zip(self.boxes, _struct(self.types).build(map(as_operand, carried))):
                rec.journal.set(box, item)
                this.given[box] = item
            begin()
            return step(Affine.of(index))

        return record_arm(scope, iteration)

    def _trial(self, real: Arm, change: Callable[[], Sequence[Value]]) -> Outcome:
        """An iteration after a change to a variable, which gives the values that stand for it.

        If that spreads to other variables there is a second one, since a stop flag may take an
        iteration to reach the test: `done = self.stop`.
        """
        rec, this, spreads = self.rec, _Round(False), False

        def iterations(index: Affine) -> Operand:
            nonlocal spreads
            scope, page = rec.scopes[-1], rec.journal.depth - 1
            scope.memo[_IN_TRIAL] = True
            unknown = change()
            before = {box: box.held for box in rec.journal.changed_since(page)}
            goes_on = self.step(index)
            spreads = self._carries_on(unknown, real, this.began) or any(
                box not in self.boxes and _is_older(box, this.began)
                for box, held in (rec.journal.changed_since(page) | before).items()
                if box.held is not held
            )
            forecasts.enter(scope, self.name)
            return rec.both(goes_on, self.step(index)) if spreads else goes_on

        arm = self._record_body(lambda: None, iterations, this)
        arm.scope.region.results = (FALSE if arm.raised else arm.value,)
        return Outcome(arm.scope.region, spreads)

    def _carries_on(self, unknown: Sequence[Value], real: Arm, began: int) -> bool:
        """Whether a trial leaves a trace in the variables that the loop carries anyway."""
        joiner, carried = TypeJoiner(began), _struct(self.types)
        finals = tuple(box.get() for box in self.boxes)
        if joiner.join(carried, joiner.describe(finals)) != carried or any(
            is_constant(final) and final is not real.final(box)
            for box, final in zip(self.boxes, finals, strict=True)
        ):
            return True
        body = self.rec.scopes[-1].region
        return not exits.backward_slice(joiner.flatten(carried, finals), body).isdisjoint(unknown)

    def _newly_changed(self, arm: Arm, began: int) -> tuple[list[Box], bool]:
        """The boxes that the loop has to carry from now on, and whether that is certain.

        A closure's cell that is first met in this round may be older than the loop, or made anew
        by each iteration. Another round tells: an old cell is met again, and is then carried. If
        just as many unknown cells turn up once more, they are the iteration's own.
        """
        changed = [] if arm.raised else [box for box in arm.changes if box not in self.boxes]
        new = [box for box in changed if not isinstance(box, CellBox) or _is_older(box, began)]
        before, self._unsure_cells = self._unsure_cells, len(changed) - len(new)
        return new, self._unsure_cells in (0, before)

    def _widen(
        self, arm: Arm, new: list[Box], joiner: TypeJoiner, number: int
    ) -> Sequence[CarriedType]:
        """Widen the carried types by those at the end of the iteration. Returns the end types."""
        self.boxes += new
        finals = tuple(map(arm.final, self.boxes))
        self.types += _children(joiner.describe(tuple(box.get() for box in new)))
        if arm.raised:
            return self.types
        after = _children(joiner.describe(finals))
        self.types = tuple(
            growing_text.widened(own, joiner.join(own, end), number)
            for own, end in zip(self.types, after, strict=True)
        )
        return after

    def _may_stop_early(self, this: _Round) -> bool:
        """Whether to leave the fixed point to a later round of the enclosing loop.

        That costs nothing if this loop changes something older than the enclosing round, which is
        then discarded anyway. If this loop holds another that needed several rounds, an extra round
        of the enclosing loop is still cheaper than a product of fixed points. And if this loop is
        most of that round so far, an extra one costs little, while most loops need one anyway.
        """
        scopes = (
            s for s in reversed(self.rec.scopes) if _ROUND in s.memo or DIFFERENTIATING in s.memo
        )
        memo = next((scope.memo for scope in scopes), {})
        outer: _Round | None = memo.get(_ROUND)
        if outer is None or not outer.is_first:
            return False
        outer.has_inner_rounds = True
        is_most = self.rec.work - this.work > max(this.work - outer.work, _FEW_STEPS)
        if is_most or this.has_inner_rounds or any(box.born < outer.began for box in self.boxes):
            outer.is_exact = False
        if not outer.is_exact:
            undo.put(memo, PROVISIONAL, True)
        return not outer.is_exact

    def _empty_body(self) -> Region:
        body = self._new_scope().region
        body.results = (TRUE, *map(as_operand, body.params[1:]))
        return body

    def _finish(self, body: Region, end_types: Sequence[CarriedType], joiner: TypeJoiner) -> None:
        carried = _struct(self.types)
        initial = joiner.flatten(carried, tuple(box.get() for box in self.boxes))
        results = carried.build(iter(self.rec.loop(self.count, initial, body)))
        for box, item, own, end in zip(self.boxes, results, self.types, end_types, strict=True):
            if may_be_promoted(item) and isinstance(last := end.widened(), NumberType):
                item = self._with_plain_flags(item, box.get(), last)
            if isinstance(own, UnionType) and end != NOTHING:
                item = self._narrowed(item, own.holding(end, joiner))
            self.rec.journal.set(box, item)

    def _with_plain_flags(self, number: SymScalar, first: Any, last: NumberType) -> SymScalar:
        """A kind that no iteration gives is left only if the loop does not run."""
        rec, given = self.rec, {case.kind for case in last.cases()}
        is_skipped = rec.negate(integers.at_least(rec, self.count, 1))
        first = number if first is UNSET else as_symbol(first)
        others = [
            (case, flag if case.kind in given else rec.both(is_skipped, first.has_kind(case.kind)))
            for case, flag in number.others.items()
        ]
        return SymScalar(number.operand, number.weak, others)

    def _narrowed(self, union: SymUnion, possible: Sequence[int]) -> Any:
        """Drop what a union holds only before the first iteration, if there is sure to be one."""
        rec = self.rec
        if len(possible) == len(union.alternatives):
            return union
        runs = integers.at_least(rec, self.count, 1)
        is_sure = rec.decided(runs) or (
            rec.options.speculate and rec.example(runs) and rec.specialize(runs)
        )
        return union.only(possible) if is_sure else union


def _is_older(box: Box, moment: int) -> bool:
    return (box.first_seen if isinstance(box, CellBox) else box.born) < moment


def _has_changed(arm: Arm, box: Box, given: object) -> bool:
    """That cannot be told of a run-time list, which is changed in place, nor of a constant."""
    is_hidden = isinstance(given, Items | Columns) or is_constant(given)
    return not arm.raised and (is_hidden or arm.final(box) is not given)


def _struct(types: tuple[CarriedType, ...]) -> StructType:
    return StructType(tuple, types, tuple)


def _children(struct: CarriedType) -> tuple[CarriedType, ...]:
    assert isinstance(struct, StructType)
    return struct.children
