"""The fallback policy: a call that cannot be compiled is an error, or a warning given once."""

import warnings
from collections.abc import Callable
from typing import Any

from tostatic.program.location import Location
from tostatic.runtime.boundary import Stats
from ..errors import ConversionError, FallbackWarning
from ..record.recording import location_of


class Fallback:
    """The policy of one compiled function. Its compiled parts share it, and so its counts."""

    def __init__(self, function: Callable[..., Any], is_error: bool) -> None:
        self.function, self.is_error = function, is_error
        self.stats = Stats()
        self._warned: set[str] = set()

    def report(self, error: ConversionError, in_parts: bool) -> None:
        """Raise `error`, or say that the function is about to run as Python because of it."""
        if self.is_error:
            raise error.with_traceback(None)
        self.stats.fallbacks += 1
        if str(error.args) not in self._warned:  # Formatting the warning reads the source file.
            self._warned.add(str(error.args))
            how = "; its other loops and callees are compiled where they can be" * in_parts
            name = location_of(self.function).function
            self.warn(f"{error}\n`{name}` runs as plain Python{how}", error.at)

    def warn(self, text: str, at: Location | None = None) -> None:
        if text not in self._warned:
            self._warned.add(text)
            at = at or location_of(self.function)
            warnings.warn_explicit(text, FallbackWarning, at.file, at.line)
