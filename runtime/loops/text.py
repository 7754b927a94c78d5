"""The text form of the loop tree: the program's loops and branches, and each kernel's schedule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tostatic.program.ir import Const, Operand, Shape, Value
from tostatic.program.text import affine_text
from tostatic.program.values import is_array
from tostatic.program.views import base_of, viewing_node
from .expressions import (
    Apply,
    Computed,
    Expr,
    Leaf,
    Load,
    LoopVar,
    Piecewise,
    PredictedQuotient,
    Reduction,
    walk,
)
from .ir import Action, Block, Kernel, Mode, Stage, Sweep, Write
from .lane_ir import ALWAYS, Lanes, LaneStep
from .schedules import tree
from .schedules.measures import Collapsed, Length, Stride


class LoopPrinter:
    """Prints values as `%0`, loop variables as `i0`, and expressions used twice as `e0`."""

    def __init__(self, schedules: Mapping[Kernel, tree.Schedule] | None = None) -> None:
        self.schedules = schedules
        self.values: dict[Value, str] = {}
        self.loop_vars: dict[LoopVar, str] = {}  # Numbered anew in each kernel.
        self.named: dict[Expr, str] = {}  # In the statement that is being printed.
        self.waiting: set[Block] = set()  # The blocks that begin by draining a sweep.

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return str(operand.value)
        if isinstance(operand, Computed):
            return self.expr(operand.element)
        if isinstance(operand, LoopVar):
            return self.loop_vars.setdefault(operand, f"i{len(self.loop_vars)}")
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
        if expr in self.named:
            return self.named[expr]
        if isinstance(expr, Load):
            return self.element(expr.array, expr.index)
        if isinstance(expr, Apply):
            name = "predicted_" * isinstance(expr, PredictedQuotient) + expr.function
            return f"{name}({', '.join(map(self.expr, expr.arguments))})"
        if isinstance(expr, Reduction):
            head = f"reduce {expr.function} for {self.ranges(expr.loop_vars)}"
            return f"({head}: {self.expr(expr.value)} from {self.expr(expr.initial)})"
        if isinstance(expr, Piecewise):
            tests = " and ".join(f"{self.operand(test)} >= 0" for test in expr.tests)
            return f"({self.expr(expr.inside)} if {tests} else {self.expr(expr.outside)})"
        if isinstance(expr, Length):
            return f"{'extent' if expr.is_whole else 'length'}({self.operands(expr.loop)})"
        if isinstance(expr, Stride):
            return f"stride({self.operand(expr.load.array)}, {self.operand(expr.var)})"
        assert isinstance(expr, Leaf)
        return self.operand(expr.operand)

    def exprs(self, exprs: Iterable[Expr]) -> str:
        return ", ".join(map(self.expr, exprs))

    def shared(self, roots: Sequence[Expr]) -> Iterator[str]:
        """Name each expression that the roots use twice."""
        expressions = list(walk(roots))
        uses = Counter([*roots, *(part for expr in expressions for part in expr.parts)])
        for expr in sorted(expressions, key=lambda expr: expr.depth):
            if uses[expr] > 1 and expr.parts:
                text, self.named[expr] = self.expr(expr), f"e{len(self.named)}"
                yield f"{self.named[expr]} = {text}"

    def write(self, write: Write) -> str:
        target = self.element(write.target, write.index)
        values = self.exprs(filter(None, [write.value, write.other]))
        mode = [] if write.mode in (Mode.STORE, Mode.DEFINE) else [write.mode.name.lower()]
        return f"{target} = {' '.join(filter(None, [*mode, write.function, values]))}"

    def total(self, total: tree.Total) -> str:
        if isinstance(total, Reduction):
            return f"total({self.operands(total.loop_vars)})"
        return self.operand(total)

    def work(self, statement: tree.Store | tree.Accumulate) -> Iterator[str]:
        if isinstance(statement, tree.Store):
            yield from self.shared([expr for w in statement.writes for expr in w.expressions])
            yield from map(self.write, statement.writes)
        else:
            yield from self.shared([term.value for term in statement.terms])
            for total, value, _ in statement.terms:
                yield f"{self.total(total)} takes {self.expr(value)}"
        self.named = {}

    def head(self, statement: tree.Statement) -> str:
        """A statement's first line: its kind in words, its loop, and what else it needs."""
        match statement:
            case tree.For(loop, _, is_vector):
                return f"{'vector ' * is_vector}for {self.ranges(loop)}"
            case tree.InCaller(_, most):
                return f"in the caller, for 1 to {most} points"
            case tree.Versions(test):
                return f"if {self.expr(test)}"
            case tree.Strips(loop, length):
                return f"strips of {self.expr(length)} in {self.operands(loop)}"
            case tree.InDomain(loop, test):
                return f"{self.operands(loop)} where {self.operand(test)} >= 0"
            case tree.HoldTile(rows, columns, sums):
                return f"hold tile over {self.operands(rows + columns)}: {self.exprs(sums)}"
            case tree.Unrolled(loop, factor):
                return f"for {self.ranges(loop)} by {factor}"
            case tree.Peeled(loop, tests, _, masked, _, overlaps):
                peeled = "aligned and " * bool(overlaps) + (
                    "peeled" if masked is None else "masked"
                )
                return f"vector for {self.ranges(loop)}, {peeled} where {self.operands(tests)} < 0"
            case tree.Fission(loop, inputs, _, parts):
                counts = ", ".join(str(len(each.results)) for each in parts)
                return f"fission over {self.operands(loop)}, holding {len(inputs)}, {counts}"
            case tree.Segments(loop, cuts):
                return f"segments of {self.operands(loop)} from {self.operands(cuts)}"
        words = "".join(c if c.islower() else f" {c.lower()}" for c in type(statement).__name__)
        over: Collapsed = getattr(statement, "loop", ())
        return words[1:] + f" over {self.operands(over)}" * bool(over)

    def body(self, body: tree.Body, indent: str) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, tree.Store | tree.Accumulate):
                yield from (indent + line for line in self.work(statement))
                continue
            yield indent + self.head(statement)
            for number, inner in enumerate(statement.bodies):
                yield from [f"{indent}else"] if number else []
                yield from self.body(inner, indent + "  ")
            if isinstance(statement, tree.Writing):
                yield from (f"{indent}  {self.write(write)}" for write in statement.writes)
            else:
                yield from (f"{indent}  {self.expr(expr)}" for expr in statement.expressions)

    def kernel(self, kernel: Kernel, indent: str) -> Iterator[str]:
        """Its plain nest; or its schedule, and then each scalar that it reduces to."""
        self.loop_vars = {}
        self.operands(kernel.loop_vars)  # They are numbered from the outermost.
        if self.schedules is None or not kernel.loop_vars:
            point: tree.Body = (tree.Store(kernel.writes),)
            if kernel.domain is not None:
                point = (tree.InDomain(kernel.loop_vars[-1:], kernel.domain, point),)
            yield from self.body(
                (tree.For(kernel.loop_vars, point),) if kernel.loop_vars else point, indent
            )
            return
        yield from self.body(self.schedules[kernel].body, indent)
        for write in kernel.writes:
            if write.mode is Mode.REDUCE:
                assert write.other is not None
                initial = self.expr(write.other)
                yield f"{indent}{self.operand(write.target)} = {write.function} from {initial}"

    def stage(self, sweep: Sweep, stage: Stage) -> str:
        """Its positions, and the offsets of the rows that it touches."""
        words = [f"stage {'from' if stage.step else 'at'} {self.operand(stage.first)}"]
        words[0] += f" by {stage.step}" * (stage.step > 1)
        for each in stage.accesses:
            rows = ["..".join(map(self.operand, dict.fromkeys(each.offsets or ()))) or ":"]
            verb = ("writes" if each.writes else "reads") + " rolling" * (
                each.array in sweep.rolling
            )
            subscripts = ", ".join([*map(self.operand, each.leading), *rows])
            words.append(f"{verb} {self.operand(each.array)}[{subscripts}]")
        return ", ".join(words)

    def action(self, action: Action, indent: str) -> Iterator[str]:
        node = action.node
        results = f"{self.operands(node.results)} = " if node.results else ""
        name = f"parallel {node.op.name}" if action.parallel else node.op.name
        yield f"{indent}{results}{name} {self.operands(node.operands)}".rstrip()
        yield from self.lanes(action.lanes, indent + "  ") if action.lanes else ()
        for number, inner in enumerate(action.blocks):
            yield from [f"{indent}else"] if number else []
            yield from self.block(inner, indent + "  ")

    def lanes(self, lanes: Lanes, indent: str) -> Iterator[str]:
        self.loop_vars = {lanes.strip: "strip", lanes.used: "used", lanes.lane: "lane"}
        yield f"{indent}in {lanes.width} lanes if {self.expr(lanes.test)}"
        for part in lanes.body:
            if isinstance(part, LaneStep):
                yield from self.lane_step(part, indent + "  ")
                continue
            first, count = self.expr(part.first), self.expr(part.count)
            yield f"{indent}  for {count} times {self.operand(part.time)} from {first}"
            for step in part.steps:
                yield from self.lane_step(step, indent + "    ")

    def lane_step(self, step: LaneStep, indent: str) -> Iterator[str]:
        def condition(test: Expr) -> str:
            return "" if test is ALWAYS else f" if {self.expr(test)}"

        kind = "vector" if step.is_vector else "logged" if step.is_logged else "scalar"
        yield f"{indent}{kind} step{condition(step.where)}"
        yield from (f"{indent}  {line}" for line in self.shared(step.roots[1:]))
        yield from (f"{indent}  check {self.expr(check)}" for check in step.checks)
        for target, value, guard in step.assignments:
            place = self.element(target.array, target.index)
            yield f"{indent}  {place} = {self.expr(value)}{condition(guard)}"
        self.named = {}

    def block(self, block: Block, indent: str) -> Iterator[str]:
        if params := block.region.params:
            yield f"{indent}with {', '.join(self.element(each, each.shape) for each in params)}"
        yield from [f"{indent}drain"] if block in self.waiting else []
        self.waiting.update(arm for sweep in block.sweeps for arm in sweep.waiting)
        drains = block.drained_after()
        for step in block.steps:
            if isinstance(step, Action):
                yield from self.action(step, indent)
            elif sweep := block.sweep_of(step):
                yield indent + self.stage(sweep, sweep.stages[step])
                yield from self.kernel(step, indent + "  ")
            else:
                yield from self.kernel(step, indent)
            yield from [f"{indent}drain"] if step in drains else []
        if block.region.results:
            yield f"{indent}yield {self.operands(block.region.results)}"
