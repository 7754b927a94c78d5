"""Follows how far each statement of the user's has come, so that its state can be captured."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from tostatic.program.ir import Region
from tostatic.transpiler.calltime.break_policy import Mode
from tostatic.transpiler.calltime.markers import UNBOUND
from ..core.frames import Checkpoint, Progress, RecordedGlobals
from ..core.journal import now
from ..core.recorder import current
from ..core.writes import next_serial
from ..foreign.not_to_static import SymCallback
from ..values.bound import Bound
from ..values.function import SymFunction
from .activations import this_activation
from .policy import breaks

T = TypeVar("T")


def this_statement() -> Progress | None:
    """That of the user's code that is running, if exits are possible at all."""
    return current().frames.progress() if breaks().policy.mode is Mode.EXIT else None


def _checkpoint(progress: Progress, call: int | None = None, value: object = None) -> Checkpoint:
    rec, names = current(), progress.statement.rebinds_early
    values = this_activation().variables() if names else {}
    kept = {name: values.get(name, UNBOUND) for name in names}
    return Checkpoint(next_serial(), now(), len(rec.undo_log), rec.scopes[-1], kept, call, value)


def restart_clock(progress: Progress) -> None:
    """Python could begin the statement from here."""
    progress.checkpoints = [_checkpoint(progress)]


def keep(number: int, operand: T) -> T:
    if progress := this_statement():
        progress.operands[number] = operand
    return operand


def show_cells(closure: FunctionType) -> None:
    cells = dict(zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True))
    current().frames.stack[-1].cells = cells


def runs_one_frame(function: object) -> bool:
    """Whether a call gives just what a function that is written in Python returns."""
    if isinstance(function, Bound):
        return runs_one_frame(function.function)
    if isinstance(function, FunctionType):
        return isinstance(function.__globals__, RecordedGlobals)
    return isinstance(function, SymFunction | SymCallback)


def call_resumably(
    number: int, is_one_frame: bool, record: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Record the call with this number in its statement.

    Python can go on from inside it, if it `is_one_frame`; and from its return, if it has had an
    effect that must not happen twice.
    """
    if not (progress := this_statement()):
        return record(*args, **kwargs)
    rec = current()
    first = len(nodes := rec.scopes[-1].region.nodes)
    progress.call = (number, len(rec.frames.stack)) if is_one_frame else None
    try:
        value = record(*args, **kwargs)
    finally:
        progress.call = None
    effects = (node.effects for node in Region(nodes=nodes[first:]).walk())
    if any(each.writes or each.irrevocable for each in effects):
        progress.checkpoints.append(_checkpoint(progress, number, value))
    return value


def afresh(test: Callable[[], Any]) -> Callable[[], Any]:
    """Each test of a `while` loop is a point at which Python could begin the statement."""
    progress = this_statement()

    def restart_and_test() -> Any:
        if progress:
            restart_clock(progress)
        return test()

    return restart_and_test
