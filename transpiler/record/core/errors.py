"""The signals that end a part of a recording.

Most are `BaseException`s, so that neither the user's code nor ours catches one by accident.
"""

from __future__ import annotations

from tostatic.program.location import Location
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.errors import ConversionError, LayoutInDoubt

REMEDY = "move it out of the function, or into a helper marked `not_to_static`"


class Unsupported(BaseException):
    """The code at hand cannot be recorded in this way. `error` is what the user would be told."""

    error_class = ConversionError

    def __init__(self, problem: str, hint: str = REMEDY, at: Location | None = None) -> None:
        self.error = self.error_class(at or ACTIVE.get().location(), problem, hint)


class Hopeless(Unsupported):
    """To specialise or to unroll would not help."""


class Foreign(Unsupported):
    """Only Python can run this. Specialising helps only where it removes the whole branch."""


class TooLarge(Hopeless):
    """A limit on the work of recording has been reached."""


class OverBudget(BaseException):
    """The recording has taken all the work that it may. It ends, and nothing is tried again."""


class Futile(BaseException):
    """Nobody would compile the program, whatever the rest of the recording found."""


class UnknownLayout(Unsupported):
    error_class = LayoutInDoubt


class PathDependentType(Unsupported):
    """A caller can mend this by recording the operation once for each possible type."""

    def __init__(self) -> None:
        problem = "what happens here depends on the type of a number, and that on the path taken"
        super().__init__(problem, "give the variable its final type where it is first assigned")


class Declined(Exception):
    """This meaning of a function does not cover the call, so the next one is to be tried."""


class Unreachable(BaseException):
    """The region being recorded has ended in an unconditional `raise`: what follows never runs."""
