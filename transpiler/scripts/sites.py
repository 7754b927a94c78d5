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

    def text_without_bounds(self) -> str:
        """Each number in a `for` loop's header becomes `(1)`, if the header has its line to itself.

        CPython has evaluated the header before a handover. So `range(2000)` can then use the
        program that was cached for `range(1000)`.
        """
        loop, (header, *rest) = self.parse(), self.text.split("\n")
        if type(loop) is not ast.For:
            return self.text
        if loop.iter.end_lineno != loop.lineno or loop.body[0].lineno == loop.lineno:
            return self.text
        constants = (each for each in ast.walk(loop.iter) if type(each) is ast.Constant)
        numbers = [each for each in constants if type(each.value) in (int, float)]
        line = header.encode()
        for each in sorted(numbers, key=lambda each: -each.col_offset):
            line = line[: each.col_offset] + b"(1)" + line[each.end_col_offset :]
        return "\n".join([line.decode(), *rest])

    def parse(self) -> Any:
        is_nested = self.text[0].isspace()
        with quietly():
            statement: Any = ast.parse("if 1:\n" * is_nested + self.text).body[0]
        return statement.body[0] if is_nested else statement
