"""Source locations, through which errors name the user's own line."""

from __future__ import annotations

import linecache
from dataclasses import dataclass
from typing import NoReturn


@dataclass(frozen=True)
class Location:
    file: str = "<program>"
    line: int = 1
    function: str = ""

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def throw(self, error: BaseException) -> NoReturn:
        """Raise `error` from a frame that a traceback shows as this line."""
        code = compile("\n" * (self.line - 1) + "raise error", self.file, "exec")
        exec(code.replace(co_name=self.function), {"error": error})
        raise AssertionError("unreachable")

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
