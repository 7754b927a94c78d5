"""The guards of one recording, and the entry function that they compile to.

The entry function reads external state, tests the guards, and calls the program on its inputs.
Array types and relations between sizes are not tested here, but by the program's entry region.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tostatic.program import undo
from tostatic.runtime.boundary import MISS, Executable
from .predicates import Equals, Predicate
from .sources import REREAD, WATCH, Known, Member, Scratch, Source

Entry: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_HEAP_TYPE = 1 << 9
_MOST_COMPARED = 400  # To compare more values after each graph break costs as much as an exit.


class Guard(NamedTuple):
    source: Source
    predicate: Predicate

    def __str__(self) -> str:
        return self.predicate.test(str(self.source), _readable)


def _readable(value: object) -> str:
    value = value.value if isinstance(value, Known) else value
    return str(value if isinstance(value, Source) else getattr(value, "__name__", repr(value)))


@dataclass
class GuardSet:
    steps: list[Source | Guard] = field(default_factory=list)  # Each relies on the earlier ones.
    inputs: list[Source] = field(default_factory=list)  # One for each input of the program.
    containers: list[Source] = field(
        default_factory=list
    )  # Lists, sets and dicts' keys, to reread.
    written: dict[Source, None] = field(default_factory=dict)  # Variables that the program writes.
    volatile: frozenset[Source] = frozenset()  # The running program reads these again itself.
    loaded_items: int = (
        0  # What the heap loads in a call like the recorded one, for the cost model.
    )
    # These two limit what can be saved, as a saved program has no such guards.
    compares_arrays: bool = False  # A guard tests whether two arrays are one object.
    reads_layouts: bool = False  # A result may depend on the strides or the flags of an input.

    def read(self, source: Source) -> Source:
        """Note that the recording depends on the value at `source`."""
        if not isinstance(source, Known):
            undo.append(self.steps, source)
        return source

    def require(self, source: Source, predicate: Predicate) -> None:
        undo.append(self.steps, Guard(source, predicate))

    def compile(self, run: Executable) -> Entry:
        """`entry(args, kwargs)` gives `run(*inputs)`, or `MISS` if a guard fails."""
        code = _Code(MISS=MISS, run=run)
        lines = [
            f"if not ({code.test(step)}): return MISS"
            if isinstance(step, Guard)
            else code.bind(step)
            for step in self.steps
        ]
        if REREAD in self.inputs:  # It tells whether a callback has changed what was read on entry.
            known = {**code.variables, **self.written}
            reads = (s for s in known if s not in self.volatile and type(s) is not Scratch)
            parts = [source.expression(code.name) for source in reads]
            parts += [f"*{code.name(source)}" for source in self.containers]
            lines.append(f"{REREAD} = lambda: ({', '.join(parts)},)")
        if WATCH in self.inputs:
            lines += self._watching(code)
        checks = "".join(f"        {line}\n" for line in lines if line)
        exec(
            f"def entry(args, kwargs):\n    try:\n{checks}    except Exception: return MISS\n"
            f"    return run({', '.join(map(code.name, self.inputs))})",
            code.scope,
        )
        entry: Entry = code.scope["entry"]
        return entry

    def _watching(self, code: _Code) -> list[str]:
        """What the program stores is compared with a new snapshot, and the rest with the entry."""
        stored = [each.expression(code.name) for each in self.written if each not in self.volatile]
        stored += [f"*{code.name(source)}" for source in self.containers]
        fixed = ["True"] + [
            f"{source.expression(code.name)} is {variable}"
            for source, variable in code.variables.items()
            if isinstance(source, Member) and source.can_change
            if source not in self.volatile and source not in self.written
        ]
        for step in self.steps:  # An object's class and a function's code can be set too.
            is_settable = isinstance(step, Guard) and (
                getattr(step.source, "key", None) in ("__code__", "__defaults__")
                or getattr(getattr(step.predicate, "cls", None), "__flags__", 0) & _HEAP_TYPE
            )
            fixed += [code.test(step)] if isinstance(step, Guard) and is_settable else []
        lines = [f"same = lambda: {' and '.join(fixed)}"]
        if not stored:
            return [*lines, f"{WATCH} = lambda: same"]
        snapshot = f"lambda: ({', '.join(stored)},)"
        return [
            *lines,
            f"{WATCH} = {code.name(functools.partial)}({code.name(_watch)}, same, {snapshot})",
        ]

    def changed_text(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Source]:
        """The strings that differ in this call, up to the first guard that it fails otherwise."""
        code, changed = _Code(args=args, kwargs=kwargs), []
        with contextlib.suppress(Exception):
            for step in self.steps:
                if not isinstance(step, Guard):
                    exec(code.bind(step), code.scope)
                elif not eval(code.test(step), code.scope):
                    if not (
                        isinstance(step.predicate, Equals) and type(step.predicate.value) is str
                    ):
                        break
                    changed.append(step.source)
        return changed

    def item_counter(self) -> Callable[[tuple[Any, ...], dict[str, Any]], int]:
        """A function of a call that passes the guards: how many items its containers have."""
        code = _Code()
        total = " + ".join(
            [str(self.loaded_items), *(f"len({code.name(each)})" for each in self.containers)]
        )
        counter: Callable[..., int] = eval(f"lambda args, kwargs: {total}", code.scope)
        return counter

    def gather(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The inputs of a call, whatever the guards would say."""
        code = _Code(args=args, kwargs=kwargs, reread=None, watch=None)
        return [eval(code.name(source), code.scope) for source in self.inputs]

    def first_failure(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Source | None:
        """The first source that this call lacks, or whose guard it fails."""
        code = _Code(args=args, kwargs=kwargs)
        for step in self.steps:
            with contextlib.suppress(Exception):
                if not isinstance(step, Guard):
                    exec(code.bind(step), code.scope)
                if not isinstance(step, Guard) or eval(code.test(step), code.scope):
                    continue
            return step.source if isinstance(step, Guard) else step
        return None


def _watch(same: Callable[[], bool], snapshot: Callable[[], tuple[Any, ...]]) -> Callable[[], bool]:
    before = snapshot()

    def is_unchanged() -> bool:
        after = snapshot()
        is_short = len(before) == len(after) <= _MOST_COMPARED
        return is_short and same() and all(map(operator.is_, before, after))

    return is_unchanged


class _Code:
    """Names things in generated Python: a variable for each source read, a global for the rest."""

    def __init__(self, **scope: object) -> None:
        self.scope: dict[str, Any] = scope
        self.variables: dict[Source, str] = {}

    def name(self, thing: object) -> str:
        if isinstance(thing, Source):
            return self.variables.get(thing) or thing.expression(self.name)
        if type(thing) is int and thing.bit_length() < 64:
            return str(thing)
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
