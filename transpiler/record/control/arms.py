"""Recording a piece of code into a region of its own, to see what it changes."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Callable, Sequence
from dataclasses import field
from types import FunctionType
from typing import Any

from tostatic.program import undo
from tostatic.program.builder import Scope
from tostatic.program.editing import move_nodes
from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.markers import UNBOUND, UNSET
from ..core.errors import Unreachable
from ..core.frames import RecordedGlobals, recorded_traceback
from ..core.journal import Box, now
from ..core.recorder import Thunk, current
from ..stop_flags.watcher import Watcher
from ..values.array import SymArray
from ..values.protocol import present
from ..values.scalars import SymScalar


def run_code(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Run a rewritten function, or a body of one. Python's errors there become the program's."""
    rec, scope = current(), getattr(function, "__globals__", None)
    if isinstance(function, FunctionType) and isinstance(scope, RecordedGlobals) and scope.is_users:
        rec.state(Watcher).note_entered(function)
    try:
        return rec.frames.run(function, args, kwargs)
    except TypeError as error:
        if len([*traceback.walk_tb(error.__traceback__)]) > 2:
            raise
        rec.reraise(error)  # The function never started: the arguments do not fit.
    except ArithmeticError as error:  # Python itself does the arithmetic of constants.
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not isinstance(frame.f_globals, RecordedGlobals):
            raise
        rec.reraise(error)
    except NameError as error:
        cells = (code.co_freevars for code, _ in recorded_traceback(error)[-1:])
        if isinstance(error, UnboundLocalError) or any(error.name in names for names in cells):
            present(UNBOUND)
        raise


@dataclass
class Arm:
    """One arm of a branch, or one recording of a loop's body. Its changes have been undone."""

    scope: Scope
    changes: dict[Box, Any]  # What the older boxes that it has changed hold at its end.
    value: Any = UNSET
    raised: bool = False  # It always ends in a `raise`.
    readable: set[Box] = field(default_factory=set)  # The watched variables that it leaves in step.

    def final(self, box: Box) -> Any:
        return UNSET if self.raised else box.resolve(self.changes.get(box, box.held))


def record_arm(scope: Scope, run: Thunk) -> Arm:
    rec = current()
    watcher = rec.state(Watcher)
    with rec.inside(scope), rec.journal.undone() as changes:
        arm, scope.opened = Arm(scope, changes), now()
        try:
            arm.value = run()
            watcher.synchronize()
            arm.readable = {variable.box for variable in watcher.readable()}
        except Unreachable:
            arm.raised = True
    return arm


def set_watched_aside(arms: Sequence[Arm], carried: Sequence[Box] = ()) -> set[Box]:
    """Take watched variables out of what the arms change, to be read again afterwards.

    To carry them would keep threads from sharing a loop.
    """
    boxes = {
        variable.box
        for variable in current().state(Watcher).readable()
        if any(changed := [variable.box in arm.changes for arm in arms])
        and variable.box not in carried
        if all(variable.box in arm.readable for arm in itertools.compress(arms, changed))
    }
    for arm in arms:
        arm.changes = {box: held for box, held in arm.changes.items() if box not in boxes}
    return boxes


def outlives(box: Box) -> bool:
    """False for a closure's variable whose frame turns out to have begun inside the region."""
    held = box.held
    return not isinstance(held, SymArray | SymScalar) or current().sees(held.operand)


def continue_with(arm: Arm) -> Any:
    """Go on as if the arm had been recorded in place, and give its value."""
    rec = current()
    scope = rec.scopes[-1]
    move_nodes(scope.region, arm.scope.region)
    for key, fact in arm.scope.memo.items():
        undo.put(scope.memo, key, fact)
    for box, item in arm.changes.items():
        rec.journal.set(box, item)
    return arm.value
