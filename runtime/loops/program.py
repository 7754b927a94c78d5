"""A scheduled program, and its text form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from tostatic.program.ir import Const, Operand, Shape, Value
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.text import affine_text
from tostatic.program.values import is_array
from tostatic.program.views import base_of, viewing_node
from .dependence import DependenceGraph
from .expressions import Apply, Computed, Expr, Leaf, Load, LoopVar, Piecewise, Reduction
from .ir import Block, Kernel, Mode


@dataclass(frozen=True)
class LoopProgram:
    """A program's two regions as blocks of steps. The steps refer to the program's values."""

    program: Program
    graph: DependenceGraph
    entry: Block
    body: Block

    def kernels(self) -> list[Kernel]:
        """The kernels that have loops, at every depth."""
        return [step for step in self.body.walk() if isinstance(step, Kernel) and step.loop_vars]

    def __str__(self) -> str:
        printer = _LoopPrinter()
        return "\n".join([*printer.block(self.entry, ""), *printer.block(self.body, "")])


class _LoopPrinter:
    """Prints values as `%0`, loop variables as `i0`, and expressions used twice as `e0`."""

    def __init__(self) -> None:
        self.values: dict[Value, str] = {}
        self.local: dict[LoopVar | Expr, str] = {}  # Numbered anew in each kernel.

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return str(operand.value)
        if isinstance(operand, Computed):
            return self.expr(operand.element)
        if isinstance(operand, LoopVar):
            return self.local.setdefault(operand, f"i{len(self.local)}")
        if viewing_node(operand):
            return f"view({self.operand(base_of(operand))})"
        if isinstance(operand, Value):
            return self.values.setdefault(operand, f"%{len(self.values)}")
        return affine_text([(self.operand(v), n) for v, n in operand.terms], operand.constant)

    def operands(self, operands: Iterable[Operand]) -> str:
        return ", ".join(map(self.operand, operands))

    def element(self, array: Operand, index: Shape) -> str:
        return self.operand(array) + (f"[{self.operands(index)}]" if is_array(array) else "")

    def ranges(self, loop_vars: Iterable[LoopVar]) -> str:
        return ", ".join(f"{self.operand(var)} < {self.operand(var.extent)}" for var in loop_vars)

    def expr(self, expr: Expr) -> str:
        if expr in self.local:
            return self.local[expr]
        if isinstance(expr, Load):
            return self.element(expr.array, expr.index)
        if isinstance(expr, Apply):
            return f"{expr.function}({', '.join(map(self.expr, expr.arguments))})"
        if isinstance(expr, Reduction):
            head = f"reduce {expr.function} for {self.ranges(expr.loop_vars)}"
            return f"({head}: {self.expr(expr.value)} from {self.expr(expr.initial)})"
        if isinstance(expr, Piecewise):
            tests = " and ".join(f"{self.operand(test)} >= 0" for test in expr.tests)
            return f"({self.expr(expr.inside)} if {tests} else {self.expr(expr.outside)})"
        assert isinstance(expr, Leaf)
        return self.operand(expr.operand)

    def kernel(self, kernel: Kernel, indent: str) -> Iterator[str]:
        self.local = {}
        if kernel.loop_vars:
            yield f"{indent}for {self.ranges(kernel.loop_vars)}"
            indent += "  "
        uses = Counter([*kernel.roots, *(part for e in kernel.expressions for part in e.parts)])
        for expr in sorted(kernel.expressions, key=lambda expr: expr.depth):
            if uses[expr] > 1 and expr.parts:
                text, self.local[expr] = self.expr(expr), f"e{len(self.local)}"
                yield f"{indent}{self.local[expr]} = {text}"
        for write in kernel.writes:
            target = self.element(write.target, write.index)
            values = ", ".join(map(self.expr, filter(None, [write.value, write.other])))
            mode = [] if write.mode in (Mode.STORE, Mode.DEFINE) else [write.mode.name.lower()]
            yield f"{indent}{target} = {' '.join(filter(None, [*mode, write.function, values]))}"

    def block(self, block: Block, indent: str) -> Iterator[str]:
        if params := block.region.params:
            yield f"{indent}with {', '.join(self.element(each, each.shape) for each in params)}"
        for step in block.steps:
            if isinstance(step, Kernel):
                yield from self.kernel(step, indent)
                continue
            node = step.node
            results = f"{self.operands(node.results)} = " if node.results else ""
            name = f"parallel {node.op.name}" if step.parallel else node.op.name
            yield f"{indent}{results}{name} {self.operands(node.operands)}".rstrip()
            for number, inner in enumerate(step.blocks):
                yield from [f"{indent}else"] if number else []
                yield from self.block(inner, indent + "  ")
        if block.region.results:
            yield f"{indent}yield {self.operands(block.region.results)}"
