"""Source locations, through which errors name the user's own line."""

from __future__ import annotations

import linecache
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

    def caller(self) -> Callable[..., Any]:
        """A function `(owner, name, *args)` that calls a method from a frame shown as this line."""
        text = "lambda owner, name, /, *args, **kwargs: getattr(owner, name)(*args, **kwargs)"
        made: FunctionType = eval(compile("\n" * (self.line - 1) + text, self.file, "eval"), {})
        made.__code__ = made.__code__.replace(co_name=self.function)
        made.__name__ = "call_method"
        return made

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
