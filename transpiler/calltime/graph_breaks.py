"""What a running program does at a graph break, and where it may have to exit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tostatic.program.catching import placeholder
from tostatic.program.errors import LostTrack, SpeculationFailed
from tostatic.program.host_ops import PureCall, PythonCall
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Made, ObjectRecipe, Slot
from ..error_state import error_state
from .copy_watcher import CopyWatcher
from .outputs import Output


class PythonStatement(PythonCall):
    """A graph break. Its function gives the results in the program's types, so none is checked."""

    name = "python_statement"

    def conformed(self, returned: Any, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(returned)


def run_checked(
    output: Output, watch: Any, kept: list[Any], run: Callable[..., Any], /, *inputs: Any
) -> tuple[Any, ...]:
    """Gives whether the program may go on, and then the results. If not, the value is `kept`."""
    is_unchanged, settings = watch and watch(), error_state()
    value, results = run(*inputs), [True]
    is_valid = not watch or (is_unchanged() and error_state() is settings)
    if is_valid and output.admit(value, results):
        return tuple(results)
    kept[:] = [value]
    return False, *output.placeholders()


class WatchedStatement:
    __name__ = "python"

    def __init__(self, watcher: CopyWatcher, output: Output) -> None:
        self.watcher, self.output = watcher, output

    def __call__(self, reread: Any, copies: Any, call: tuple[Any, ...]) -> tuple[Any, ...]:
        results = [True]
        if not self.output.admit(self.watcher(reread, copies, *call), results):
            raise LostTrack(f"{self.watcher.subject} given a variable no value, or another type")
        return tuple(results)


@dataclass(frozen=True, eq=False)
class Spill(ObjectRecipe):
    """It leaves the variables with the frame, which makes them only if an error follows."""

    frame: Slot
    names: tuple[str, ...]
    variables: ObjectRecipe

    def fill(self, values: Sequence[Any], made: Made) -> None:
        make = partial(self.variables.fill, values, made)
        self.frame.fill(values, made).spilled = self.names, make

    def parts(self) -> Sequence[ObjectRecipe]:
        return self.frame, self.variables

    def __str__(self) -> str:
        return f"spill({', '.join(self.names)})"


def spill_and_raise(spill: None, throw: Callable[[Any], None], error: BaseException) -> None:
    throw(error)


class TentativeCall(PureCall):
    """It gives the results of the `certain` call, and whether they are as recorded."""

    name = "tentative_call"
    verdict = (True,)
    certain: Any = None

    def conformed(self, returned: Any, values: Sequence[Any]) -> tuple[Any, ...]:
        try:
            return *self.certain.conformed(returned, values), True
        except SpeculationFailed:
            results = zip(self.certain.results, self.certain.shapes, strict=True)
            return *(placeholder(*result, values) for result in results), False
