"""What users see when a function cannot be recorded."""

from __future__ import annotations

from tostatic.program.location import Location


def _explain(at: Location, problem: str, hint: str) -> str:
    source = f"\n{at.line:5} | {at.source}" if at.source else ""
    return f"{at}: {problem}{source}\nhint: {hint}"


class ConversionError(Exception):
    """A function cannot be compiled, and running it as plain Python is no option."""

    def __init__(self, at: Location, problem: str, hint: str) -> None:
        super().__init__(at, problem, hint)
        self.at, self.problem, self.hint = at, problem, hint

    def __str__(self) -> str:
        return _explain(self.at, self.problem, self.hint)


class LayoutInDoubt(ConversionError):
    """A result depends on strides that NumPy may choose otherwise, for a compiled part too."""


class FallbackWarning(UserWarning):
    """A function, or a part of one, runs as plain Python."""
