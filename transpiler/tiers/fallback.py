"""The fallback policy: a call that cannot be compiled is an error, or a warning given once."""

import warnings
from collections.abc import Callable
from typing import Any

from tostatic.program.location import Location
from tostatic.runtime.boundary import Stats
from ..calltime.wrappers import location_of
from ..errors import ConversionError, FallbackWarning


class Fallback:
    """The policy of one compiled function. Its regions share it, and so its counts."""

    def __init__(self, function: Callable[..., Any], is_error: bool) -> None:
        self.function, self.is_error = function, is_error
        self.stats = Stats()
        self.uses_cache = True  # Stored versions come without their programs, to be looked at.
        self._warned: set[str] = set()

    def count(self, error: ConversionError) -> None:
        """Raise `error`, or note that Python runs a call because of it."""
        if self.is_error:
            raise error.with_traceback(None)
        self.stats.fallbacks += 1

    def before_handler(self) -> None:
        """The Python tier is about to run one of the user's `except` blocks."""

    def warn_of(self, error: ConversionError, what: str = "") -> None:
        """Say that the function, or else `what`, runs as Python because of `error`."""
        if str(error.args) not in self._warned:  # Formatting the warning reads the source file.
            self._warned.add(str(error.args))
            what = what or f"`{location_of(self.function).function}`"
            self.warn(f"{error}\n{what} runs as plain Python", error.at)

    def warn(
        self, text: str, at: Location | None = None, category: type[Warning] = FallbackWarning
    ) -> None:
        if text not in self._warned:
            self._warned.add(text)
            at = at or location_of(self.function)
            warnings.warn_explicit(text, category, at.file, at.line)
