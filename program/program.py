"""A whole program: its inputs, its two regions, and the recipe for its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field

from .ir import Node, Region, Value, with_binds
from .quick_dataclass import dataclass
from .quick_tuple import NamedTuple
from .recipes import Literal, ObjectRecipe
from .text import Printer


class Watch(NamedTuple):
    """Inputs that are read again while the program runs, given by their positions.

    An executor calls the input at `reader` at least every 50 ms or so, and after each host call
    with outside effects. That gives a tuple with the present value of each of the `numbers`.
    """

    reader: int
    numbers: tuple[int, ...]


@dataclass(eq=False)
class Program:
    """`entry` takes the inputs and holds the guards; `body` sees its values and does the work."""

    name: str
    entry: Region
    body: Region
    result: ObjectRecipe = field(default_factory=lambda: Literal(None))  # Of `body.results`.
    overlapping: frozenset[tuple[int, int]] = frozenset()  # Inputs i < j that may share memory.
    watch: Watch | None = None
    exact: bool = False  # A back end must make each host call with NumPy's own rounding.
    apart: frozenset[int] = frozenset()  # Input lists whose arrays overlap none that is written.

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.entry.params

    def walk(self) -> Iterator[Node]:
        yield from self.entry.walk()
        yield from self.body.walk()

    def _facts(self, printer: Printer) -> Iterator[str]:
        """The lines that say what holds once the guards have passed."""
        computed = [value for node in self.entry.nodes for value in node.results]
        for value in with_binds([*self.inputs, *computed]):
            if value.equal is not None:
                yield f"  known {printer.name(value)} == {printer.operand(value.equal)}"
        for pair in sorted(self.overlapping):
            yield printer.operands((self.inputs[k] for k in pair), "  overlapping ")
        if self.apart:
            yield printer.operands((self.inputs[k] for k in sorted(self.apart)), "  apart ")
        if self.watch:
            reader, numbers = self.watch
            yield printer.operands((self.inputs[k] for k in (reader, *numbers)), "  watch ")
        if self.exact:
            yield "  exact"

    def __str__(self) -> str:
        printer = Printer()
        lines = [f"program {self.name}({printer.definitions(self.inputs)})"]
        if entry := [*printer.lines(self.entry), *self._facts(printer)]:
            lines += [*entry, "body"]
        lines += printer.lines(self.body)
        results = printer.operands(self.body.results, " of ")
        return "\n".join([*lines, f"  return {printer.recipe(self.result)}{results}"])
