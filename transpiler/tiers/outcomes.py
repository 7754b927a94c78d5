"""What has come of one recording: all that the tiers need of it, as data that can be stored."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING, Any

from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Array, Type, describes
from tostatic.runtime.boundary import MISS
from tostatic.runtime.cpu.glue import Glue
from tostatic.runtime.lazy import LazyModule
from ..calltime.generated import Args, Generated, Kwargs
from ..errors import ConversionError
from ..persistence.executables import Built
from ..persistence.later import Later
from ..rewrite.normal_form import Statement
from . import costs

if TYPE_CHECKING:
    from tostatic.program.program import Program
    from tostatic.runtime import reference
    from ..calltime.guards.guard_set import GuardSet
else:
    reference = LazyModule("tostatic.runtime.reference")


class Example(NamedTuple):
    """A number of the recorded call: an input, or else its length along an axis."""

    position: int
    axis: int | None
    number: Any

    def among(self, inputs: Sequence[Any]) -> Any:
        given = inputs[self.position]
        return given if self.axis is None else given.shape[self.axis]


class Comparison(NamedTuple):
    """A guard of the usual form: `compare(constant + the sum of factor * number, 0)`."""

    compare: Callable[[int, int], bool]
    constant: int
    terms: list[tuple[Example, int]]

    def holds(self, inputs: Sequence[Any]) -> bool:
        terms = (each.among(inputs) * factor for each, factor in self.terms)
        return self.compare(sum(terms, self.constant), 0)


@dataclass(eq=False)
class InputTest:
    """Stands for a program's entry region: it gives `MISS` for the inputs that this refuses.

    It seldom has to run that region, for which it would import the ops.
    """

    types: tuple[Type, ...]
    comparisons: list[Comparison]
    examples: list[Example] | None  # All that the other guards depend on, if that is only numbers.
    program: Later[Program]  # Without its body.

    def __call__(self, *inputs: Any) -> Any:
        pairs = zip(self.types, inputs)
        if not all(describes(each, given) for each, given in pairs if isinstance(each, Array)):
            return MISS
        if not all(each.holds(inputs) for each in self.comparisons):
            return MISS
        examples = self.examples
        if examples is not None and all(each.among(inputs) == each.number for each in examples):
            return None
        try:
            return MISS if reference.failed_guard(self.program.get(), inputs) else None
        except OverflowError:
            return MISS


class Reason(NamedTuple):
    """Why a call has needed another recording."""

    text: str
    at: Location | None = None

    def __str__(self) -> str:
        return f"{self.text}, for line {self.at.line}" if self.at else self.text


@dataclass(eq=False)
class Outcome:
    """Its estimates are in the units of `costs` and of `budget`."""

    entry: Generated  # See `GuardSet.generate`.
    assumptions: Generated | None
    input_test: InputTest
    guards: Later[GuardSet]
    exact: bool
    failure: ConversionError | None
    reasons: dict[Statement, ConversionError]  # These three are as in `Breaks`.
    too_large: dict[Statement, ConversionError]
    awaited: list[Statement]
    observed: list[Statement]  # Its graph breaks whose outputs had been seen.
    steps: int  # That it took to record,
    work: int  # and that it takes to compile.
    python_count: float  # How much of it is left to Python.
    estimate: Any  # What decides whether it pays: a `CallEstimate` or a `RegionEstimate`,
    sizes: list[Example]  # and the sizes that this has gone by.
    warnings: list[tuple[str, Location]]  # They are given when its program is first used.
    built: Built | None = None  # Its program, if that has been compiled and can be stored.
    need: Reason | None = None
    glue: Glue | None = None  # What `entry` does, for the support library; see `entry_glue`.

    def has_seen(self, observed: Container[Statement]) -> bool:
        """Whether it was made when just these of its graph breaks had shown their outputs."""
        is_outdated = any(each in observed for each in self.awaited)
        return not is_outdated and all(each in observed for each in self.observed)

    def admits(self, args: Args, kwargs: Kwargs) -> bool:
        """Whether the call would be recorded alike. Nothing is run."""
        if self.entry.function(run=self._test)(args, kwargs) is MISS:
            return False
        return not self.assumptions or bool(self.assumptions.function()(args, kwargs))

    def _test(self, *inputs: Any) -> Any:
        """The verdict that a program does not pay holds only for sizes like those it was for."""
        if self.input_test(*inputs) is MISS:
            return MISS
        sizes = [] if self.built else self.sizes
        grown = (each.among(inputs) > costs.SIMILAR * max(each.number, 1) for each in sizes)
        return MISS if any(grown) else None
