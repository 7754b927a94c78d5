"""Loops under a `try` that has to see more than the program's own errors, such as Ctrl-C.

Each check in such a loop is a way out of it, which spoils fusion and threads. So where Python can
run the `try`, it does, with the body compiled. Elsewhere the loop polls for the errors of signals.
"""

from __future__ import annotations

from tostatic.program import signals
from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import PythonCall, SetElement, VolatileElement
from tostatic.program.ops.control import FOREVER
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call
from tostatic.program.values import FALSE, TRUE
from tostatic.transpiler.calltime.guards.sources import Derived, Known
from ..core.facts import Fact
from ..core.recorder import current
from .branch import record_branch
from .handlers import Attempt, Entry, handlers, may_come_of_signal
from .loop import Step, record_loop

_SOURCE = Derived(signals.flags, (Known("signals"),))
_FLAGS = Fact[Operand]()


class CoversLoop(BaseException):
    """Goes back to a `try` that Python had better run itself."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


@dataclass(eq=False)
class _Polling(Entry):
    """A loop in which the errors of signals are deferred."""


def _expects_signal(attempt: Attempt) -> bool:
    """Whether it takes Ctrl-C, a timeout, or a class that a signal handler of the user's names."""
    is_usual = any(issubclass(cls, attempt.classes) for cls in (KeyboardInterrupt, TimeoutError))
    return is_usual or any(map(may_come_of_signal, attempt.classes))


def _covering() -> list[Attempt]:
    rec = current()
    return [] if rec.frames.in_library or rec.options.final else handlers().visible(Attempt)


def before_loop() -> None:
    """Leave to Python the outermost broad `try` around a loop, if Python can run it."""
    rec = current()
    for attempt in [] if rec.options.must_compile else reversed(_covering()):
        is_broad = _expects_signal(attempt) or issubclass(MemoryError, attempt.classes)
        if is_broad and not any(DIFFERENTIATING in s.memo for s in rec.scopes[: attempt.scopes]):
            raise CoversLoop(attempt)


def record_users_loop(count: Affine, step: Step, may_break: bool = False) -> None:
    rec, stack = current(), handlers()
    before_loop()
    innermost = next(filter(_expects_signal, _covering()), None)
    if innermost is None or rec.recall(DIFFERENTIATING) or rec.inputs.on_device:
        return record_loop(count, step, may_break)
    within = stack.stack[stack.stack.index(innermost) :]
    if count != FOREVER and any(isinstance(entry, _Polling) for entry in within):
        return record_loop(count, step, may_break)  # The loop around it polls soon enough.

    def poll_and_step(index: Affine) -> Operand:
        _poll()
        return step(index)

    if _FLAGS.recall(None) is None:
        _FLAGS.note(None, rec.wrap(signals.flags(""), _SOURCE, "signals").operand, everywhere=True)
    _set_deferring(TRUE)
    with stack.entered(_Polling()):
        record_loop(count, poll_and_step, may_break)
    stop_deferring()
    _poll()


def _poll() -> None:
    rec, flags = current(), _FLAGS.recall(None)
    assert flags is not None
    is_pending = rec.one(VolatileElement(), flags, Affine(signals.IS_PENDING))
    record_branch(is_pending, lambda: rec.emit(PythonCall(Call(signals.raise_pending))), tuple)


def _set_deferring(value: Operand) -> None:
    is_nested = any(isinstance(entry, _Polling) for entry in handlers().stack)
    if (flags := _FLAGS.recall(None)) and not is_nested:
        current().emit(SetElement(), flags, value, Affine(signals.IS_DEFERRING))


def stop_deferring() -> None:
    """After a loop has been left in any way, unless another one around it goes on polling."""
    _set_deferring(FALSE)
