"""The functions that guards compile to. To run them takes none of `guards/`."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from tostatic.program.quick_dataclass import dataclass

Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]
Sizes: TypeAlias = tuple[float, ...]
Entry: TypeAlias = Callable[[Args, Kwargs], Any]

FILE = "<guards>"  # Of the generated code.
_REHEARSALS = 12


@dataclass(frozen=True, eq=False)
class Generated:
    """A function of `(args, kwargs)`, as data that can be stored."""

    code: CodeType
    scope: dict[str, Any]

    def function(self, **more: object) -> Entry:
        """With `more` globals."""
        more["__builtins__"] = vars(builtins)  # C code that imports finds `__import__` there.
        return FunctionType(self.code, self.scope | more)


@dataclass(frozen=True, eq=False)
class SizeReader:
    """Reads what a call's work depends on: its lengths and its numbers."""

    reader: Generated  # It gives those sizes, or None if the call fails a guard that it tests.
    test: Generated

    def tester(self, low: Sizes, high: Sizes, turns: int, *call: Any) -> Entry:
        """A function that is true of so many calls with sizes in this range.

        It often runs with cold caches, before a call of a microsecond. So it is a single frame, and
        is rehearsed on one `call`: bytecode that CPython has specialised reads far less memory.
        """
        ends = {f"low{k}": each for k, each in enumerate(low)}
        ends |= {f"high{k}": each for k, each in enumerate(high)}
        test = self.test.function(turns=itertools.repeat(True), **ends)
        for _ in range(_REHEARSALS):
            test(*call)
        test.__globals__["turns"] = itertools.repeat(True, turns)
        return test
