"""Loops that a clean-up or a broad handler covers, which has to see a `KeyboardInterrupt` too."""

from __future__ import annotations

from tostatic.program.derivatives import DIFFERENTIATING
from ..core.recorder import current
from .handlers import Attempt, handlers


class CoversLoop(BaseException):
    """Goes back to a `try` that Python had better run itself, with its body compiled."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def before_loop() -> None:
    """Each check in a covered loop would be a way out of it, which spoils fusion and threads."""
    rec = current()
    if rec.frames.in_library or rec.options.must_compile or rec.options.final:
        return
    for attempt in reversed(handlers().visible(Attempt)):
        is_broad = any(issubclass(cls, attempt.classes) for cls in (KeyboardInterrupt, MemoryError))
        if is_broad and not any(DIFFERENTIATING in s.memo for s in rec.scopes[: attempt.scopes]):
            raise CoversLoop(attempt)


def after_unwinding() -> None:
    pass
