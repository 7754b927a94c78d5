"""`try`: the body is recorded once, and a branch after it leads to the handlers or to `else`.

The body is first recorded in place, as if there were no `try`. That stands if nothing in it can
reach a handler, or if an error is certain. Otherwise it is recorded into a region, whose throws
are then lowered. The states at all the throws are joined, as those of two arms are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from tostatic.program.builder import Scope
from tostatic.program.editing import move_nodes
from tostatic.program.ir import Node, Operand, Region, values_in
from tostatic.program.quick_tuple import NamedTuple
from ..core.errors import Hopeless, Unreachable
from ..core.frames import Site
from ..core.journal import Box
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from ..stop_flags.watcher import Watcher
from ..values.carried import CarriedType
from ..values.dispatch import on_each, truth
from ..values.exceptions import Classes, is_instance, kind_of_error
from ..values.heap import moving_first
from ..values.join import TypeJoiner
from ..values.union import SymUnion
from .arms import Arm, continue_with, outlives, record_arm, set_watched_aside
from .branch import record_branch
from .handlers import Attempt, Handling, Thrown, handlers
from .interrupts import CoversLoop, stop_deferring
from .throws import CaughtInPlace, NeedsRegion, Throw, alternatives, raise_error
from .unwinding import Unwinder


class Clause(NamedTuple):
    classes: Classes
    handler: Callable[[Any], Any]  # It takes the exception.


class _UncertainSites(set[tuple[Site, Classes]]):
    """The statements that have needed a region. Nested ones would retry exponentially often."""


def record_finally(body: Thunk, final: Thunk) -> None:
    def clean_up_and_raise(error: object) -> None:
        final()
        raise_error(handlers().visible(Handling)[0].thrown)

    record_try(body, [Clause((BaseException,), clean_up_and_raise)], lambda _: final(), True)


def record_try(
    body: Thunk, clauses: Sequence[Clause], orelse: Callable[[Any], Any], is_cleanup: bool = False
) -> Any:
    """Gives what a handler gives, or else what `orelse` makes of the body's value."""
    rec, classes = current(), tuple(cls for clause in clauses for cls in clause.classes)
    site, uncertain = (rec.frames.site(), classes), rec.state(_UncertainSites)
    if site not in uncertain:
        transaction, attempt = Transaction(), Attempt(classes, is_cleanup, has_region=False)
        try:
            with _attempting(attempt):
                go_on = partial(orelse, body())
        except (CaughtInPlace, NeedsRegion) as signal:
            if signal.attempt is not attempt:
                raise
            if isinstance(signal, CaughtInPlace):
                go_on = partial(_handle, signal.thrown, clauses)
            else:
                uncertain.add(site)
                transaction.rollback()
                go_on = partial(record_try, body, clauses, orelse, is_cleanup)
        return go_on()
    return moving_first(lambda: _record_in_region(body, clauses, orelse, classes, is_cleanup))()


@contextmanager
def _attempting(attempt: Attempt) -> Iterator[None]:
    try:
        with handlers().entered(attempt):
            yield
    except CoversLoop as signal:
        if signal.attempt is not attempt:
            raise
        problem = "a clean-up, or a handler of any error, stands around a loop"
        raise Hopeless(problem, "catch only the errors that you expect") from None


def _handle(thrown: Thrown, clauses: Sequence[Clause]) -> Any:
    """Run the first of the clauses that takes the error, or raise it again."""
    if not clauses:
        raise_error(thrown)
    (classes, handler), error = clauses[0], thrown.error
    answers = {k: kind_of_error(one).is_a(classes) for k, one in alternatives(error).items()}

    def narrowed(ruled_out: bool) -> Thrown:
        kept = [k for k, answer in answers.items() if answer is not ruled_out]
        return thrown._replace(error=error.only(kept) if isinstance(error, SymUnion) else error)

    def taken() -> Any:
        with handlers().entered(Handling(narrowed(False))) as handling:
            return handler(handling.thrown.error)

    test = truth(on_each(error, lambda one: is_instance(one.held, classes)))
    return record_branch(test, taken, lambda: _handle(narrowed(True), clauses[1:]))


def _record_in_region(
    body: Thunk,
    clauses: Sequence[Clause],
    orelse: Callable[[Any], Any],
    classes: Classes,
    is_cleanup: bool,
) -> Thunk:
    """Record the body, and give the function that records what follows it."""
    rec = current()
    rec.state(Watcher).synchronize()
    with _attempting(attempt := Attempt(classes, is_cleanup, has_region=True)):
        arm = record_arm(Scope(Region()), body)
    region = arm.scope.region
    throws = {node: _as_arm(node) for node in region.walk() if _is_throw(node, attempt)}
    if not throws:
        continue_with(arm)
        if arm.raised:
            raise Unreachable
        return partial(orelse, arm.value)
    watched = set_watched_aside([arm, *throws.values()])
    succeeded, failed = _Join([arm], attempt.since), _Join([*throws.values()], attempt.since)
    succeeded.flatten(arm, ())
    for node, each in throws.items():
        failed.flatten(each, node.operands)
    exits = {node: each.scope.region for node, each in throws.items()}
    Unwinder(exits, failed.type.specs()).lower(region, specs := succeeded.type.specs())
    move_nodes(rec.scopes[-1].region, region)
    has_thrown, *state = region.results[len(specs) :]

    def handle() -> Any:
        stop_deferring()
        return _handle(failed.restore(state, watched), clauses)

    def succeed() -> Any:
        return orelse(succeeded.restore(region.results, watched))

    return handle if arm.raised else partial(record_branch, has_thrown, handle, succeed)


def _is_throw(node: Node, attempt: Attempt) -> bool:
    return isinstance(node.op, Throw) and node.op.target is attempt


def _as_arm(throw: Node) -> Arm:
    """The path that ends in a throw, as an arm with a region for any conversions of its state."""
    op = throw.op
    assert isinstance(op, Throw)
    thrown, *held = op.state.build(iter(throw.operands[1:]))
    scope = Scope(Region(), opened=op.target.since)
    return Arm(scope, dict(zip(op.boxes, held)), thrown, readable=set(op.in_step))


class _Join:
    """The state in which some arms end: their value, and the boxes that any of them changes."""

    def __init__(self, arms: Sequence[Arm], since: int) -> None:
        self.joiner = TypeJoiner(since)
        changed = {box: None for arm in arms if not arm.raised for box in arm.changes}
        self.boxes: list[Box] = [*filter(outlives, changed)]
        types = [self.joiner.describe(self._state(arm)) for arm in arms]
        # Even a single type is joined, which frees it from the lengths that its arm has defined.
        self.type: CarriedType = reduce(self.joiner.join, types, types[0])

    def _state(self, arm: Arm) -> tuple[Any, ...]:
        return (arm.value, *map(arm.final, self.boxes))

    def flatten(self, arm: Arm, operands: Sequence[Operand]) -> None:
        """Make the state the results of the arm, which is to see these operands."""
        with current().inside(arm.scope) as region, _lent(operands, region):
            region.results = tuple(self.joiner.flatten(self.type, self._state(arm)))

    def restore(self, operands: Sequence[Operand], watched: set[Box]) -> Any:
        rec, (value, *held) = current(), self.type.build(iter(operands))
        for box, item in zip(self.boxes, held, strict=True):
            rec.journal.set(box, item)
        rec.state(Watcher).synchronize(watched)
        return value


@contextmanager
def _lent(operands: Sequence[Operand], region: Region) -> Iterator[None]:
    """Count the values of finished regions as those of a region that will stand inside them.

    So the builder sees them there, and hoists nothing to the end of a finished region.
    """
    values = (value for each in operands for value in values_in(each, *each.shape))
    homes = {value: value.region for value in values if not current().sees(value)}
    for value in homes:
        value.region = region
    try:
        yield
    finally:
        for value, home in homes.items():
            value.region = home
