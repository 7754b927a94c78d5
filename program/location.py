"""Source locations, through which errors name the user's own line."""

from __future__ import annotations

import functools
import linecache
import os
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn

from .quick_dataclass import dataclass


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

    def call_method(self, owner: object, name: str, /, *args: object, **kwargs: object) -> Any:
        """Make the call from a frame that is shown as this line."""
        return _caller(self)(owner, name, *args, **kwargs)

    def warn(self, message: Any, category: Any) -> None:
        warnings.warn_explicit(message, category, self.file, self.line)

    def label(self) -> str:
        return f"{self.function} ({os.path.basename(self.file)}:{self.line})"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@functools.lru_cache(maxsize=1024)
def _caller(at: Location) -> Callable[..., Any]:
    text = "lambda owner, name, /, *args, **kwargs: getattr(owner, name)(*args, **kwargs)"
    made: FunctionType = eval(compile("\n" * (at.line - 1) + text, at.file, "eval"), {})
    made.__code__ = made.__code__.replace(co_name=at.function)
    return made
