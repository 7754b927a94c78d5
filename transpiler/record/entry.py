"""The Python function that checks a call's guards and gathers the program's inputs.

No text of the user's is written into it: names and keys are passed as constants.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...runtime.boundary import MISS

WATCH = "watch"  # An input that reads all the outside state again when it is called.

Entry = Callable[[tuple[Any, ...], dict[str, Any]], Any]


class EntryCode:
    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.reads: list[str] = []  # The expressions that read outside state.
        self._lines: list[str] = []
        self._constants: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def constant(self, value: Any) -> str:
        name = self._names.setdefault(id(value), f"k{len(self._names)}")
        self._constants[name] = value
        return name

    def bind(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        self.reads.append(expression)
        self._lines.append(f"v{len(self.reads)} = {expression}")
        return f"v{len(self.reads)}"

    def scratch(self) -> str:
        """A list that is new and empty in every call."""
        self._lines.append(f"s{len(self._lines)} = []")
        return f"s{len(self._lines) - 1}"

    def guard(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return MISS")

    def compile(self, run: Callable[..., Any]) -> Entry:
        """`entry(args, kwargs)` gives `run(*inputs)`, or `MISS` if a guard fails."""
        checks = "".join(f"        {line}\n" for line in self._lines)
        if WATCH in self.inputs:
            checks += f"        {WATCH} = lambda: ({''.join(f'{read}, ' for read in self.reads)})\n"
        text = (
            f"def entry(args, kwargs):\n    try:\n{checks}"
            f"    except Exception: return MISS\n    return run({', '.join(self.inputs)})"
        )
        scope = {**self._constants, "MISS": MISS, "run": run}
        exec(text, scope)
        entry: Entry = scope["entry"]
        return entry
