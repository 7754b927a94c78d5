"""The Python function that checks a call's guards and gathers the program's inputs.

No text of the user's is written into it: names and keys are passed as constants.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import Any

from tostatic.runtime.boundary import MISS

WATCH = "watch"  # An input that reads all the outside state again when it is called.

Entry = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_SPELLINGS = (
    (r"\.__dict__\.get\('(\w+)', _\)", r".\1"),
    (r"^_\.get\('(\w+)', _\)|^kwargs\['(\w+)'\]", r"\1\2"),
    (r"\.get\((.*), _\)$", r"[\1]"),
    (r"^_\((.*), '(\w+)'\)$", r"\1.\2"),
    (r"\.item\(\)$|\.__wrapped__$|\.cell_contents$", ""),
)


class GuardSet:
    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.reads: list[str] = []  # The expressions that read outside state.
        self.compares_arrays = False  # A guard tests whether two arrays are one object.
        self.reads_layouts = False  # A result may depend on the strides or the flags of an input.
        self.labels: dict[str, str] = {}  # The user's names for closure cells, for messages.
        self._watched: list[str] = []  # Containers whose items, or keys, the program relies on.
        self.volatile: set[str] = set()  # What the program reads again by itself, as spelt.
        self._lines: list[str] = []
        self._constants: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def constant(self, value: Any) -> str:
        name = self._names.setdefault(id(value), f"k{len(self._names)}")
        self._constants[name] = value
        return name

    def is_constant(self, source: str) -> bool:
        return source in self._constants

    def bind(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        self.reads.append(expression)
        self._lines.append(f"v{len(self.reads)} = {expression}")
        return f"v{len(self.reads)}"

    def watch_items(self, source: str) -> None:
        self._watched.append(f"*{source}")

    def scratch(self) -> str:
        """A list that is new and empty in every call."""
        self._lines.append(f"s{len(self._lines)} = []")
        return f"s{len(self._lines) - 1}"

    def guard(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return MISS")

    def gather(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The inputs, whatever the guards would say. `watch` is None."""
        scope = {**self._constants, "args": args, "kwargs": kwargs, WATCH: None}
        exec("\n".join(line for line in self._lines if not line.startswith("if ")), scope)
        return [eval(expression, scope) for expression in self.inputs]

    def obstacle(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        """What the first guard that this call fails is about, as `spell` gives it."""
        scope = {**self._constants, "args": args, "kwargs": kwargs}
        for line in self._lines:
            test = line.removeprefix("if not ").removesuffix(": return MISS")
            with contextlib.suppress(Exception):
                if test == line:
                    exec(line, scope)
                if test == line or eval(test, scope):
                    continue
            return self.spell(next(iter(re.findall(r"\bv\d+\b", test)), "args"))
        return None

    def spell(self, expression: str) -> str:
        """An expression as a user would write it, such as `args[0].mass` or a global's name."""

        def spelt(match: re.Match[str]) -> str:
            if match[1] == "v":
                return self.labels.get(match[0]) or self.spell(self.reads[int(match[2]) - 1])
            value = self._constants[match[0]]
            return repr(value) if isinstance(value, str | int) else "_"

        text = re.sub(r"\b([kv])(\d+)\b", spelt, expression)
        for pattern, replacement in _SPELLINGS:
            text = re.sub(pattern, replacement, text)
        return text

    def compile(self, run: Callable[..., Any]) -> Entry:
        """`entry(args, kwargs)` gives `run(*inputs)`, or `MISS` if a guard fails."""
        checks = "".join(f"        {line}\n" for line in self._lines)
        if WATCH in self.inputs:
            names = (self.spell(f"v{k + 1}") for k in range(len(self.reads)))
            fixed = [read for read, name in zip(self.reads, names) if name not in self.volatile]
            reads = "".join(f"{read}, " for read in (*fixed, *self._watched))
            checks += f"        {WATCH} = lambda: ({reads})\n"
        text = (
            f"def entry(args, kwargs):\n    try:\n{checks}"
            f"    except Exception: return MISS\n    return run({', '.join(self.inputs)})"
        )
        scope = {**self._constants, "MISS": MISS, "run": run}
        exec(text, scope)
        entry: Entry = scope["entry"]
        return entry
