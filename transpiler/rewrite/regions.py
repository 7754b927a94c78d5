"""The parts of a function that can be recorded, and the code that the recorder runs for them."""

from __future__ import annotations

from collections.abc import Container
from functools import cache
from types import CodeType
from typing import TYPE_CHECKING

from tostatic.program.location import Location
from .normal_form import Names, NormalForm, Statement

if TYPE_CHECKING:
    from .normal_tree import NormalTree


@cache
def whole_function(form: NormalForm) -> CodeType:
    def make(tree: NormalTree) -> CodeType:
        from .region_code import compile_function

        return compile_function(tree)

    return form.derived(("whole function",), make)


class Region:
    """A loop from some iteration on; or else the statements from one to the end of its block."""

    def __init__(self, first: Statement, is_loop: bool) -> None:
        form = first.form
        self.is_loop = is_loop
        self.statements = [first] if is_loop else first.block[first.index :]
        self.writes = Names().union(*(each.writes for each in self.statements))
        used = self.writes.union(*(each.reads for each in self.statements))
        self.inputs = tuple(sorted(used & first.live_before - form.cells - {form.result}))
        self._code: CodeType | None = None

    @property
    def location(self) -> Location:
        return self.statements[0].location

    def leads_up_to_loop_with(self, graph_break: Statement) -> bool:
        """That loop needs a program of its own, to be entered again after each exit."""
        loop = next((each for each in self.statements if each.repeats), None)
        if self.is_loop or not (loop and loop.is_loop) or loop.calls_in_header:
            return False
        return loop in graph_break.path and not graph_break.leads_to_raise

    def inputs_unused_before(self, graph_breaks: Container[Statement]) -> list[int]:
        """The positions of those that its program never touches, as it exits at the first break."""
        used = set(self.writes)
        for statement in self.statements:
            if statement in graph_breaks:
                break
            used |= statement.reads
        return [k for k, name in enumerate(self.inputs) if name not in used]

    @property
    def code(self) -> CodeType:
        """It takes the `inputs`; and for a `for` loop, the iterations done and its operands.

        It shares the variables that are `code.co_freevars`, and always ends in an exit.
        """
        if self._code is None:
            first = self.statements[0]
            self._code = first.form.derived(("region", first.number, self.is_loop), self._compile)
        return self._code

    def _compile(self, tree: NormalTree) -> CodeType:
        from .region_code import compile_region

        steps = [tree.steps[each.number] for each in self.statements]
        return compile_region(tree, steps, self.is_loop, self.inputs)


_regions: dict[tuple[Statement, bool], Region] = {}


def region_at(first: Statement, is_loop: bool) -> Region:
    key = first, is_loop
    return _regions.get(key) or _regions.setdefault(key, Region(first, is_loop))
