"""Decides which statement is a graph break, and how Python is to run it.

The innermost statement that has failed is tried first. If it can become neither a host call nor an
exit, it fails again, and the blame goes to the statement around it.
"""

from __future__ import annotations

import os
from typing import Any, NoReturn

from tostatic.program.errors import SpeculationFailed
from tostatic.program.recipes import Call, Literal, message
from tostatic.program.values import FALSE
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.origins import is_installed
from tostatic.transpiler.errors import ConversionError, too_long
from tostatic.transpiler.frame_state import Phase
from tostatic.transpiler.rewrite.normal_form import Statement
from ..control.handlers import Handling, handlers
from ..core.decisions import Decision
from ..core.errors import Futile, Hopeless, OverBudget, TooLarge, UnknownLayout, Unsupported
from ..core.frames import Progress, statements_left, work_at_starts
from ..core.recorder import current
from ..core.transaction import Transaction, is_for_python
from . import call_outs, spills
from .activations import Activation, resumable
from .exits import exit_here
from .policy import breaks, mode
from .progress import restart_clock


def begin(statement: Statement) -> bool:
    """Start on a statement. False if Python runs it instead, and gives its `outputs`."""
    rec = current()
    handled = tuple(each.thrown.error for each in handlers().visible(Handling))
    progress = Progress(statement, len(rec.scopes), handled, rec.work)
    rec.frames.stack[-1].progress = progress
    restart_clock(progress)
    if reason := breaks().policy.too_large.get(statement):
        breaks().reasons[statement] = reason
    if reason := breaks().reasons.get(statement):
        progress.outputs = _leave_to_python(statement, reason)
        return False
    if statement.refusal:
        raise Hopeless(f"{statement.refusal} cannot be recorded")
    if statement.is_loop or statement.must_survive_interrupt:
        spills.spill()
    return True


class Try:
    """Around a statement: if only Python can run it, this takes it back and ends the failure."""

    def __init__(self, statement: Statement) -> None:
        self.statement, self.transaction = statement, Transaction()

    def __enter__(self) -> None:
        pass

    def __exit__(self, cls: object, failure: BaseException | None, traceback: object) -> bool:
        if not isinstance(failure, Unsupported):
            return False
        frames, left = current().frames, statements_left(failure)
        if any(each not in breaks().reasons for _, each in left):
            return False
        left.insert(0, (len(frames.stack), self.statement))
        is_blamed = is_for_python(failure) and blame_at_once(failure)
        del left[0]
        if is_blamed:
            self.transaction.rollback()
            frames.stack[-1].progress = None
        return is_blamed


def is_retried(statement: Statement) -> bool:
    """Whether `Try` has taken the statement back. Python then runs it."""
    return current().frames.stack[-1].progress is None and not begin(statement)


def outputs(statement: Statement) -> tuple[Any, ...]:
    progress = current().frames.stack[-1].progress
    assert progress is not None and progress.statement is statement
    return progress.outputs


def leave(last: Statement) -> NoReturn:
    """End a region after its last statement."""
    exit_here(resumable(), Phase.AFTER)


def _leave_to_python(statement: Statement, reason: ConversionError) -> tuple[Any, ...]:
    rec, region = current(), breaks().policy.region
    if region and region.leads_up_to_loop_with(statement):
        raise Futile
    if mode() is Mode.RAISE and statement.leads_to_raise and len(rec.scopes) > 2:
        line = f"{os.path.basename(reason.at.file)}:{reason.at.line}"
        rec.guards.assumptions.ask(str, reason.at)  # The text cannot follow a line that moves.
        text = f"the error path at {line} has been taken, and needs Python: {reason.problem}"
        rec.check_or_abort(FALSE, message(RuntimeError, text))
    is_avoidable = mode() is Mode.CALL_OUT and _is_arm_of_branch()
    if is_avoidable and breaks().is_fatal.setdefault(statement, False):
        error = Call(ConversionError, tuple(map(Literal, reason.args)))
        rec.check_or_abort(FALSE, Call(SpeculationFailed, (error,)))
    if mode() is Mode.SURVEY:
        return call_outs.for_survey(statement, reason)
    activations = resumable() if mode() is Mode.EXIT else []
    can_exit = bool(activations) and activations[-1].frames[-1] is rec.frames.stack[-1]
    transaction = Transaction()
    try:
        if mode() is Mode.CALL_OUT:
            return call_outs.without_exit(statement, reason)
        if can_exit and call_outs.suits(statement):
            return call_outs.with_exit(statement, reason, activations)
    except (Unsupported, RecursionError):
        transaction.rollback()
    try:
        if can_exit and _is_worth_an_exit(activations):
            exit_here(activations, Phase.BEFORE)
    except (Unsupported, RecursionError):
        pass
    raise Hopeless(reason.problem, reason.hint, reason.at)


def _is_arm_of_branch() -> bool:
    """Whether the innermost statement stands directly under an `if` that the data decide."""
    *outer, _ = (frame.progress for frame in current().frames.stack if frame.progress)
    return bool(outer) and outer[-1].statement.is_if and outer[-1].depth < len(current().scopes)


def make_fatal(error: ConversionError) -> bool:
    """A derivative needs what a break gives. If a call may pass that by, let it fail only there."""
    found = breaks()
    spared = (each for each, is_fatal in found.is_fatal.items() if not is_fatal)
    culprit = next(
        (s for s in spared if s in found.reasons and found.reasons[s].at == error.at), None
    )
    if culprit:
        found.is_fatal[culprit] = True  # The other breaks may only have followed from it.
        found.reasons = {s: why for s, why in found.reasons.items() if found.is_fatal.get(s)}
    return culprit is not None


def _is_worth_an_exit(activations: list[Activation]) -> bool:
    """It is if the program may pass it by, or if it ends the program's first function.

    An exit that every iteration or every call takes would only make Python begin them too late.
    """
    scopes = current().scopes
    around = [frame.progress for frame in current().frames.stack if frame.progress]
    opener = next((each for each in reversed(around) if each.depth < len(scopes)), None)
    if opener is None:
        return len(activations) == 1 and not any(each.statement.is_loop for each in around[:-1])
    return not (opener.statement.is_loop or scopes[-1].loop)


def take_blame(failure: BaseException, error: ConversionError, beyond: int = 0) -> bool:
    """Make a graph break of the innermost statement that has failed and is none yet.

    Only those in the frames from number `beyond` on are considered. Tells whether there was one.
    """
    found = breaks()
    left = [] if found.policy.mode is Mode.REFUSE else statements_left(failure)
    for depth, statement in reversed(left):
        if depth >= beyond and statement not in found.reasons:
            found.reasons[statement] = at_users_line(error, failure)
            return True
    return False


def blame_at_once(failure: Unsupported) -> bool:
    """`take_blame` inside the running statement, unless a guard may yet rule the failure out."""
    rec = current()
    sites = rec.frames.enclosing_sites()
    is_avoidable = any(rec.is_on_offer(Decision.SPECIALIZE, at) for at in sites)
    if mode() not in (Mode.EXIT, Mode.SURVEY) or isinstance(failure, TooLarge):
        return False
    is_avoidable = (
        is_avoidable and rec.options.speculate and (rec.in_loop() or not breaks().policy.region)
    )
    is_due = isinstance(failure, Hopeless) or not is_avoidable
    return is_due and take_blame(failure, failure.error, len(rec.frames.stack))


def blame_at_last(failure: BaseException, error: ConversionError) -> bool:
    """`take_blame`, once nothing else has helped. What is too large is cut off at the outermost."""
    if isinstance(failure, TooLarge):
        del statements_left(failure)[1:]
    return not isinstance(failure, UnknownLayout) and take_blame(failure, error)


def blame_for_size(failure: OverBudget) -> ConversionError:
    """Note the statements under way that have taken most of the budget: they fit no later one."""
    rec, found = current(), breaks()
    for statement, start in work_at_starts(failure).items():
        if rec.work - start > rec.budget / 2 and not is_installed(statement.location.file):
            found.too_large[statement] = found.reasons[statement] = too_long(statement.location)
    return next(iter(found.too_large.values()), too_long(rec.at))


def at_users_line(error: ConversionError, failure: BaseException) -> ConversionError:
    """An error inside an installed package is reported at the user's call of it."""
    lines = (statement.location for _, statement in reversed(statements_left(failure)))
    at = next((each for each in lines if not is_installed(each.file)), None)
    if at is None or not is_installed(error.at.file):
        return error
    return type(error)(at, f"{error.problem}, in `{error.at.function}` at {error.at}", error.hint)
