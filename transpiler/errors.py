"""What users see when a function cannot be recorded."""

from tostatic.program.location import Location

TOO_LARGE = "loop over arrays or ranges rather than over long lists, or split the function"

TOO_LARGE = "loop over arrays or ranges rather than over long lists, or split the function"


class ConversionError(Exception):
    """A function cannot be compiled, and running it as plain Python is no option."""

    def __init__(self, at: Location, problem: str, hint: str) -> None:
        super().__init__(at, problem, hint)
        self.at, self.problem, self.hint = at, problem, hint

    def __str__(self) -> str:
        return f"{self.at}: {self.details()}"

    def details(self) -> str:
        """The message after the position: the problem, the line's source, and the hint."""
        source = f"\n{self.at.line:5} | {self.at.source}" if self.at.source else ""
        return f"{self.problem}{source}\nhint: {self.hint}"


class LayoutInDoubt(ConversionError):
    """A result depends on strides that NumPy may choose otherwise, so no part may be compiled."""


class FallbackWarning(UserWarning):
    """A function, or a part of one, runs as plain Python."""


def too_long(at: Location) -> ConversionError:
    return ConversionError(at, "it would take too long to compile", TOO_LARGE)
