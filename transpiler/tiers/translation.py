"""What the tiers ask of the compiler when the cache has nothing for a call. It is loaded then."""

from __future__ import annotations

import os
from collections.abc import Callable

from tostatic.runtime import progress
from ..calltime.break_policy import BreakPolicy
from ..calltime.generated import Args, Kwargs
from ..calltime.guards.glue import entry_glue
from ..calltime.guards.predicates import Equals
from ..calltime.guards.sources import ARGS, Item
from ..calltime.options import Lesson, Options, Profile
from ..errors import too_long
from ..persistence import store, writing
from ..persistence.locating import Unstorable
from ..pipeline import compile_recording
from ..record import Recording, record
from ..record.python.hooks import Hooks
from ..registry import primitive
from ..rewrite.regions import Region
from . import estimates
from .budget import Budget
from .frames import apply_region
from .misses import why_missed
from .outcomes import Outcome
from .savings import Savings
from .versions import Versions

__all__ = ["compile_recording", "estimates", "keep", "record_call", "summarise_call", "why_missed"]

_FIRST_INPUT = 2  # Among the arguments of `apply_region`.

primitive(apply_region)(lambda function, frame, /, *inputs: Hooks.call(function)(*inputs))


def record_call(
    function: Callable[..., object],
    call: tuple[Args, Kwargs],
    options: Options,
    profile: Profile,
    policy: BreakPolicy,
    latest: Outcome | None,
) -> Recording:
    """Beside graph breaks, a string that varies is often a file's name, and only passed on."""
    is_mixed = latest and (latest.reasons or policy.region)
    if latest and is_mixed and (texts := latest.guards.get().changed_text(*call)):
        lessons = {(Lesson.ANY_TEXT, source) for source in texts}
        profile.lessons |= lessons
        recording = record(function, *call, options, profile, policy)
        if estimates.count_python(recording) <= latest.python_count:
            return recording
        profile.lessons -= lessons
    return record(function, *call, options, profile, policy)


def ignore_unused_strings(args: Args, region: Region, recording: Recording) -> None:
    """Let those inputs of a region vary that only its statements after the exit would use."""
    for k in () if recording.failure else region.inputs_unused_before(recording.breaks.reasons):
        if type(args[position := _FIRST_INPUT + k]) is str:
            recording.guards.drop(Item(ARGS, position), Equals)


def summarise_call(
    recording: Recording, call: tuple[Args, Kwargs], budget: Budget | None, may_bypass: bool
) -> Outcome:
    """Under a `budget`, a program that is futile or too large counts as a failure."""
    savings, work = Savings(recording.examples, recording.of_library), 0
    if budget and not recording.failure:
        reason = next(iter(recording.breaks.reasons.values()), None)
        if reason and estimates.is_futile(recording, savings):
            recording.failure = reason
        elif not budget.can_pay(
            recording.steps, work := estimates.work_of_compiling(recording.program)
        ):
            recording.failure = too_long(recording.program.body.nodes[0].at)
    outcome = estimates.of_call(recording, savings, work, may_bypass, *call)
    outcome.glue = None if recording.failure else entry_glue(recording.guards)
    return outcome


def keep(versions: Versions, outcome: Outcome, name: str) -> bytes | None:
    """Store an outcome, if another process could use it."""
    guards = outcome.guards.get()
    steps = [*guards.steps, *guards.assumptions.guards]
    try:
        if not guards.assumptions.are_known:
            raise Unstorable("it depends on the state of this process")
        stored = writing.dump(outcome, steps, versions.roots, versions.call)
    except Exception as error:  # The user's objects can raise anything when they are looked at.
        progress.note("%s is not cached: %s", name, error)
        return None
    store.add(versions.key, stored)
    return stored


def expect_paths_to_vary(args: Args, profile: Profile) -> None:
    """A path, such as that of a temporary folder, is then an input from the start."""
    paths = (k for k, each in enumerate(args) if type(each) is str and os.sep in each)
    profile.lessons |= {(Lesson.ANY_TEXT, Item(ARGS, k)) for k in paths}
