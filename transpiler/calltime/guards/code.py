"""A guard, and the generated Python that reads sources and tests guards."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tostatic.program.quick_tuple import NamedTuple
from ..generated import FILE, Generated
from .predicates import Predicate
from .sources import Known, Source


class Guard(NamedTuple):
    source: Source
    predicate: Predicate

    def __str__(self) -> str:
        return self.predicate.test(str(self.source), _readable)


def _readable(value: object) -> str:
    value = value.value if isinstance(value, Known) else value
    return str(value if isinstance(value, Source) else getattr(value, "__name__", repr(value)))


class Code:
    """Names things in generated Python: a variable for each source read, a global for the rest."""

    def __init__(self, **scope: object) -> None:
        self.scope: dict[str, Any] = scope
        self.variables: dict[Source, str] = {}

    def name(self, thing: object) -> str:
        if isinstance(thing, Known) and type(thing.value) is int:  # It may be an operand of `is`.
            return self._global(thing.value)
        if isinstance(thing, Source):
            return self.variables.get(thing) or thing.expression(self.name)
        if type(thing) is int and thing.bit_length() < 64:
            return str(thing)
        return self._global(thing)

    def _global(self, thing: object) -> str:
        self.scope[f"k{len(self.scope)}"] = thing
        return f"k{len(self.scope) - 1}"

    def bind(self, source: Source) -> str:
        """The statement that reads a source into its variable; nothing if that has been done."""
        if source in self.variables:
            return ""
        expression, self.variables[source] = self.name(source), f"v{len(self.variables)}"
        return f"{self.variables[source]} = {expression}"

    def test(self, guard: Guard) -> str:
        return guard.predicate.test(self.name(guard.source), self.name)

    def define(self, checks: Iterable[str], result: str, otherwise: str = "None") -> Generated:
        """A function that runs the checks and gives `result`; or `otherwise` if a check raises."""
        body = "".join(f"        {line}\n" for line in checks if line) or "        pass\n"
        text = f"def entry(args, kwargs):\n    try:\n{body}    except Exception: return {otherwise}"
        module = compile(f"{text}\n    return {result}", FILE, "exec")
        return Generated(module.co_consts[0], dict(self.scope))
