"""The guards of one recording, and the entry function that they compile to.

The entry function reads external state, tests the guards, and calls the program on its inputs.
Array types and relations between sizes are not tested here, but by the program's entry region.
"""

from __future__ import annotations

import contextlib
from dataclasses import field
from types import CodeType
from typing import Any

from tostatic.program import undo
from tostatic.program.quick_dataclass import dataclass
from tostatic.runtime.boundary import MISS, Executable
from ..generated import Args, Entry, Generated, Kwargs
from .assumptions import Assumptions
from .code import Code, Guard
from .predicates import Equals, Is, Predicate
from .sources import REREAD, WATCH, Known, Scratch, Source
from .watching import define_watch

_NOTHING = Known(0)


@dataclass
class GuardSet:
    steps: list[Source | Guard] = field(default_factory=list)  # Each relies on the earlier ones.
    inputs: list[Source] = field(default_factory=list)  # One for each input of the program.
    containers: list[Source] = field(default_factory=list)  # Lists, sets and dicts, to reread.
    written: dict[Source, None] = field(default_factory=dict)  # Variables that the program writes.
    volatile: frozenset[Source] = frozenset()  # The running program reads these again itself.
    loaded_values: Source = _NOTHING  # How many the heap has, once all the steps are taken.
    assumptions: Assumptions = field(default_factory=Assumptions)
    # These two limit what can be saved, as a saved program has no such guards.
    compares_arrays: bool = False  # A guard tests whether two arrays are one object.
    reads_layouts: bool = False  # A result may depend on the strides or the flags of an input.

    def read(self, source: Source) -> Source:
        """Note that the recording depends on the value at `source`."""
        if not isinstance(source, Known):
            undo.append(self.steps, source)
        return source

    def drop(self, source: Source, kind: type[Predicate]) -> None:
        """Remove the guards of one kind on a value that the program has not used after all."""
        self.steps = [
            step
            for step in self.steps
            if not (isinstance(step, Guard) and step.source == source)
            or not isinstance(step.predicate, kind)
        ]

    def require(self, source: Source, predicate: Predicate) -> None:
        undo.append(self.steps, guard := Guard(source, predicate))
        self.assumptions.tried.append(guard)

    def codes(self) -> tuple[CodeType, ...]:
        """Of the user's functions that have been recorded so far."""
        tests = (step.predicate for step in self.steps if isinstance(step, Guard))
        fixed = (test.other for test in tests if isinstance(test, Is))
        values = (each.value for each in fixed if isinstance(each, Known))
        return tuple(each for each in values if isinstance(each, CodeType))

    def compile(self, run: Executable) -> Entry:
        """`entry(args, kwargs)` gives `run(*inputs)`, or `MISS` if a guard fails."""
        return self.generate().function(run=run)

    def generate(self) -> Generated:
        """The entry function, which still lacks the global `run`."""
        code = Code(MISS=MISS)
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
            lines += define_watch(code, self.steps, self.written, self.containers, self.volatile)
        return code.define(lines, f"run({', '.join(map(code.name, self.inputs))})", "MISS")

    def changed_text(self, args: Args, kwargs: Kwargs) -> list[Source]:
        """The strings that differ in this call, up to the first guard that it fails otherwise."""
        code, changed = Code(args=args, kwargs=kwargs), []
        with contextlib.suppress(Exception):
            for step in self.steps:
                if not isinstance(step, Guard):
                    exec(code.bind(step), code.scope)
                elif not eval(code.test(step), code.scope):
                    test = step.predicate
                    if not (isinstance(test, Equals) and type(test.value) is str):
                        break
                    changed.append(step.source)
        return changed

    def loaded_reader(self) -> Generated | None:
        """It gives how many values a call's heap has, and then each of its other containers."""
        if self.loaded_values is _NOTHING and not self.containers:
            return None
        code = Code()
        reads = [code.bind(step) for step in self.steps if not isinstance(step, Guard)]
        loaded = ", ".join(map(code.name, (self.loaded_values, *self.containers)))
        return code.define([*reads, f"return {loaded},"], "None")

    def gather(self, args: Args, kwargs: Kwargs) -> list[Any]:
        """The inputs of a call, whatever the guards would say."""
        code = Code(args=args, kwargs=kwargs, reread=None, watch=None)
        return [eval(code.name(source), code.scope) for source in self.inputs]

    def first_failure(self, args: Args, kwargs: Kwargs) -> Source | None:
        """The first source that this call lacks, or whose guard it fails."""
        code = Code(args=args, kwargs=kwargs)
        for step in self.steps:
            with contextlib.suppress(Exception):
                if not isinstance(step, Guard):
                    exec(code.bind(step), code.scope)
                if not isinstance(step, Guard) or eval(code.test(step), code.scope):
                    continue
            return step.source if isinstance(step, Guard) else step
        return None
