"""What a probe knows of its statement. It is plain data, which the disk cache can keep."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from ..quiet import quietly

Source = int | tuple[int, tuple["Source", ...]]  # As `Statement.source`.


class Site(NamedTuple):
    line: int
    text: str  # Its lines, as they are in the file.
    source: Source = 0  # Of a `for` loop.
    may_stop: bool = False  # A loop has a `break` or a `return`, so its length is only a bound.
    has_comprehension: bool = False  # Of a function.

    def parse(self) -> Any:
        is_nested = self.text[0].isspace()
        with quietly():
            statement: Any = ast.parse("if 1:\n" * is_nested + self.text).body[0]
        return statement.body[0] if is_nested else statement
