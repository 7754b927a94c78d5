"""A scheduled program: the whole loop tree, from the program's loops down to a kernel's points."""

from __future__ import annotations

from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from .dependence import DependenceGraph
from .ir import Block, Kernel
from .schedules.tree import Schedule
from .text import LoopPrinter


@dataclass(frozen=True)
class LoopProgram:
    """A program's two regions as blocks of steps. The steps refer to the program's values."""

    program: Program
    graph: DependenceGraph
    entry: Block
    body: Block
    schedules: dict[Kernel, Schedule]  # Each is made when it is first asked for.

    def kernels(self) -> list[Kernel]:
        """The kernels that have loops, at every depth."""
        return [step for step in self.body.walk() if isinstance(step, Kernel) and step.loop_vars]

    def __str__(self) -> str:
        return self._text(LoopPrinter(self.schedules))

    def outline(self) -> str:
        """The text with each kernel as a plain nest of loops, without its schedule."""
        return self._text(LoopPrinter())

    def _text(self, printer: LoopPrinter) -> str:
        return "\n".join([*printer.block(self.entry, ""), *printer.block(self.body, "")])
