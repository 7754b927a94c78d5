"""Prints the statements of a schedule that C and CUDA share: loops, branches and reductions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tostatic.program.quick_tuple import NamedTuple
from ..loops.expressions import Apply, Expr, LoopVar, Reduction, constant_of, walk
from ..loops.reducers import RUN_OF_TERMS
from ..loops.schedules import tree
from ..loops.schedules.measures import Collapsed, Length, Stride
from ..loops.schedules.reductions import FIRST_STRIP, schedule_reductions
from .accumulators import Accumulator, accumulator_of
from .expressions import ExprEmitter, LoopRange
from .names import CNames, product
from .scalars import c_type, call

_LONGEST_STRIP = 8192  # Of a reduction that may stop early.


class Running(NamedTuple):
    """A reduction that is under way."""

    acc: Accumulator
    state: Sequence[str]


class Carry(NamedTuple):
    """The state of compensated summation in a long sum. See `ts_carry`."""

    terms: str  # The variable that counts the terms since the last compensation.
    lines: Sequence[str]  # The statements that compensate.


class StatementEmitter(ExprEmitter):
    """Prints what a schedule says, and decides nothing. Subclasses print further statements."""

    def __init__(self, names: CNames, outlined: bool = False) -> None:
        super().__init__(names, outlined)
        self.totals: dict[tree.Total, Running] = {}
        self.carries: list[Carry] = []  # Of the open `Compensated` statements.
        self._ranges: dict[LoopVar, LoopRange] = {}  # The open ones, by the variable that counts.
        self.forms: Mapping[Expr, Expr] = {}  # Those of the open version.

    def emit(self, body: tree.Body) -> None:
        for statement in body:
            self.statement(statement)

    def statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.For(loop, body, is_vector):
                with self.loop_over(self.range_of(loop), self.hint_for(body) if is_vector else ()):
                    self.emit(body)
            case tree.Accumulate(terms):
                for total, value, position in terms:
                    self.add(*self.running(total), value, self.size(position))
            case tree.Strips(loop, length, body):
                with self.strips(self.range_of(loop), self._width(length)) as strip:
                    self.emit_over([strip], body)
            case tree.Unrolled():
                self._unrolled(statement)
            case tree.Versions():
                self._versions(statement)
            case tree.Compensated():
                self._compensated(statement)
            case tree.CountTerms(loop):
                carry, span = self.carries[-1], self.range_of(loop)
                with self.inside(f"if (({carry.terms} += {span.length}) >= {RUN_OF_TERMS})"):
                    self.lines.extend([*carry.lines, f"{carry.terms} = 0;"])
            case tree.UntilSettled():
                self._until_settled(statement)
            case tree.BreakIfSettled(totals):
                self.lines.append(f"if ({self.all_settled(totals)}) break;")
            case _:
                raise TypeError(f"this target has no form for {type(statement).__name__}")

    def whole(self, loop: Collapsed) -> LoopRange:
        return LoopRange(loop, "0", self.outer(product(*self.names.sizes(v.extent for v in loop))))

    def range_of(self, loop: Collapsed) -> LoopRange:
        return self._ranges.get(loop[-1]) or self.whole(loop)

    def emit_over(self, spans: Iterable[LoopRange], body: tree.Body) -> None:
        """Emit a body with these as the open ranges of their loops."""
        before = self._ranges
        self._ranges = before | {span.loop_vars[-1]: span for span in spans}
        self.emit(body)
        self._ranges = before

    def running(self, total: tree.Total) -> Running:
        return self.totals[total]

    def all_settled(self, totals: Iterable[tree.Total]) -> str:
        return " && ".join(acc.is_settled(state) for acc, state in map(self.running, totals))

    def vector_hint(self, clauses: Iterable[str] = ()) -> list[str]:
        """The pragma for a vector loop. A kernel that is written inline gets none."""
        return [f"#pragma omp simd{''.join(clauses)}"] if self.outlined else []

    def hint_for(self, body: tree.Body) -> list[str]:
        """The pragma for a vector loop around this body, with the variables that it reduces to."""
        terms = (term for each in body if isinstance(each, tree.Accumulate) for term in each.terms)
        totals = filter(None, map(self.totals.get, dict.fromkeys(term.total for term in terms)))
        return self.vector_hint(acc.clause(state) for acc, state in totals)

    def formula(self, expr: Expr) -> str:
        """An expression that may measure open ranges, and so is computed where it stands."""
        if isinstance(expr, Length):
            return f"({(self.whole if expr.is_whole else self.range_of)(expr.loop).length})"
        if isinstance(expr, Stride):
            axes = zip(expr.load.index, self.names.array(expr.load.array).strides, strict=True)
            return next(self.outer(text) for i, text in axes if i.factor(expr.var))
        if isinstance(expr, Apply) and any(isinstance(e, Length | Stride) for e in walk([expr])):
            dtypes, operands = [e.dtype for e in expr.parts], [*map(self.formula, expr.parts)]
            return f"({call(expr.function, expr.dtype, dtypes, operands)})"
        is_count = expr.dtype.kind == "i" and constant_of(expr) is not None
        return str(constant_of(expr)) if is_count else self.value(expr)

    def _width(self, length: Expr) -> str:
        text = self.formula(length)
        return text if text.isdigit() else self.temporary("int64_t", text)

    def _compute(self, expr: Expr) -> str:
        if expr in self.forms:
            return self.value(self.forms[expr])
        if not isinstance(expr, Reduction):
            return super()._compute(expr)
        (state,) = self.reduce([expr], schedule_reductions([expr], in_vectors=self.outlined))
        return self.temporary(c_type(expr.dtype), accumulator_of(expr).result(state))

    def reduce(self, reductions: Sequence[Reduction], body: tree.Body) -> list[list[str]]:
        """Run reductions from start to end by the loops in `body`, and give their states."""
        accs = [*map(accumulator_of, reductions)]
        states = [self.declare_state(a, self.value(r.initial)) for a, r in zip(accs, reductions)]
        self.totals.update(zip(reductions, map(Running, accs, states), strict=True))
        self.emit_over([self.whole(reductions[0].loop_vars[-1:])], body)
        for reduction in reductions:
            del self.totals[reduction]
        return states

    def _unrolled(self, loop: tree.Unrolled) -> None:
        span = self.range_of(loop.loop)
        name = self.temporary("int64_t", span.start)
        for step, body in zip((loop.factor, 1), loop.bodies, strict=False):
            head = f"for (; {name} + {step} <= {span.stop}; {name} += {step})"
            with self.inside(head, binds=span.at(name)):
                self.emit(body)

    def _versions(self, versions: tree.Versions) -> None:
        """What is computed by a cheaper form must not be hoisted out of its version."""
        forms = versions.forms or {}
        test = self.formula(versions.test)
        with self.inside(f"if ({test})", is_branch=bool(forms)), self.using(forms):
            self.emit(versions.then)
        with self.inside("else", is_branch=bool(forms)):
            self.emit(versions.otherwise)

    @contextmanager
    def using(self, forms: Mapping[Expr, Expr]) -> Iterator[None]:
        before, self.forms = self.forms, {**self.forms, **forms}
        yield
        self.forms = before

    @contextmanager
    def carrying(self, carry: Carry) -> Iterator[None]:
        self.carries.append(carry)
        yield
        self.carries.pop()

    def _compensated(self, statement: tree.Compensated) -> None:
        sums = [part for total in statement.sums for part in self.running(total).state]
        pairs = [(self.temporary("double", "-0.0"), recent) for recent in sums]
        lines = [f"ts_carry(&{earlier}, &{recent});" for earlier, recent in pairs]
        with self.carrying(Carry(self.temporary("int64_t", "0"), lines)):
            self.emit(statement.body)
        self.lines.extend(f"{recent} += {earlier};" for earlier, recent in pairs)

    def _until_settled(self, statement: tree.UntilSettled) -> None:
        """Each strip is about as long as all before it, up to a limit, as a test is slow."""
        span, start, stop = self.range_of(statement.loop), self.fresh("j"), self.fresh("j")
        goes_on = f"{start} < {span.stop} && !({self.all_settled(statement.totals)})"
        head = f"for (int64_t {start} = {span.start}, {stop}; {goes_on}; {start} = {stop})"
        with self.inside(head):
            length = f"{FIRST_STRIP} + ts_min({start} - {span.start}, {_LONGEST_STRIP})"
            self.lines.append(f"{stop} = ts_min({span.stop}, {start} + {length});")
            self.emit_over([LoopRange(span.loop_vars, start, stop)], statement.body)
