"""Prints a kernel's expressions as C, eliminating common subexpressions and hoisting invariants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import field

from tostatic.program.ir import Affine, Operand, Shape, Value
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.values import array_type, dtype_of
from ..loops.expressions import Apply, Computed, Expr, Leaf, Load, LoopVar, Piecewise
from ..loops.ir import Mode, Write
from .accumulators import Accumulator
from .names import CNames, pointer_type, product, total
from .scalars import c_type, call, element_type, from_element, integer, to_element
from .syntax import braced, counting, declare

_ON_SIGN_BIT = {"negative": "^ 0x8000", "absolute": "& 0x7fff"}


@dataclass(eq=False)
class CScope:
    loop_vars: Mapping[LoopVar, str]
    is_branch: bool = False  # What is computed in it may be unsafe outside it.
    is_vector: bool = False
    lines: list[str] = field(default_factory=list)
    known: dict[Expr, str] = field(default_factory=dict)


class LoopRange(NamedTuple):
    """A range of one collapsed loop: the last variable counts, and the others are 0."""

    loop_vars: Sequence[LoopVar]
    start: str
    stop: str

    @property
    def length(self) -> str:
        return self.stop if self.start == "0" else f"{self.stop} - {self.start}"

    def at(self, position: str) -> dict[LoopVar, str]:
        return {**dict.fromkeys(self.loop_vars, "0"), self.loop_vars[-1]: position}


class ExprEmitter:
    """Prints the body of one kernel. The caller opens the loops; `statements.py` adds reductions.

    An `outlined` body is a function of its own, which gets what it uses as `parameters`.
    """

    def __init__(self, names: CNames, outlined: bool = False) -> None:
        self.names, self.outlined = names, outlined
        self.fresh = (CNames(first=0) if outlined else names).fresh  # Equal kernels get equal text.
        self.parameters: dict[tuple[str, str], str] = {}  # By C type and the caller's expression.
        self.scopes = [CScope({})]
        self.settled: set[Affine] = set()  # Tests that hold in the open loops.
        self.unrounded: dict[str, str] = {}  # For a float16, the float that it was rounded from.

    @property
    def lines(self) -> list[str]:
        return self.scopes[-1].lines

    def capture(self, ctype: str, text: str) -> str:
        """How the body refers to an expression of the function that runs the kernel."""
        if not self.outlined:
            return text
        return self.parameters.setdefault((ctype, text), f"p{len(self.parameters)}")

    def temporary(self, ctype: str, text: str) -> str:
        name = self.fresh("t")
        self.lines.append(declare(ctype, name, text))
        return name

    @contextmanager
    def inside(
        self, *head: str, binds: Mapping[LoopVar, str] = {}, is_branch: bool = False
    ) -> Iterator[None]:
        """Open a C block that `binds` loop variables. `head` is any pragma, then its first line."""
        self.scopes.append(CScope(binds, is_branch, is_vector=len(head) > 1))
        yield
        body = self.scopes.pop().lines
        self.lines.extend([*head[:-1], *braced(head[-1], body)])

    @contextmanager
    def loop_over(self, span: LoopRange, hint: Sequence[str] = ()) -> Iterator[str]:
        name = self.fresh("i")
        with self.inside(*hint, counting(name, span.start, span.stop), binds=span.at(name)):
            yield name

    @contextmanager
    def strips(self, span: LoopRange, length: int | str) -> Iterator[LoopRange]:
        name = self.fresh("j")
        head = f"for (int64_t {name} = {span.start}; {name} < {span.stop}; {name} += {length})"
        with self.inside(head):
            stop = self.temporary("int64_t", f"ts_min({span.stop}, {name} + {length})")
            yield LoopRange(span.loop_vars, name, stop)

    def outer(self, text: str) -> str:
        """Capture an integer. A constant stays in the text."""
        return text if text.strip("(-)").isdigit() else self.capture("int64_t", text)

    def extent(self, var: LoopVar) -> str:
        return self.outer(self.names.size(var.extent))

    def size(self, size: Affine) -> str:
        terms, fixed = [], []
        for value, factor in size.terms:
            if isinstance(value, (LoopVar, Computed)):
                terms.append(product(self._variable(value), integer(factor)))
            else:
                fixed.append((value, factor))
        outer = self.outer(self.names.size(Affine(0, tuple(fixed)))) if fixed else "0"
        return total([outer, *sorted(terms)], size.constant)

    def _variable(self, value: Value) -> str:
        if isinstance(value, Computed):
            return self.value(value.element)
        assert isinstance(value, LoopVar)
        return next(s.loop_vars[value] for s in reversed(self.scopes) if value in s.loop_vars)

    def pointer(self, array: Operand) -> str:
        return self.capture(pointer_type(array), self.names.array(array).data)

    def stride(self, array: Operand, subscript: Affine, text: str) -> str:
        return self.outer(text)

    def element(self, array: Operand, index: Shape) -> str:
        offsets = [
            product(position, self.stride(array, i, stride))
            for i, stride in zip(index, self.names.array(array).strides, strict=True)
            if (position := self.size(i)) != "0"  # So kernels of all ranks may collapse to one.
        ]
        pointer, offset = self.pointer(array), " + ".join(offsets) or "0"
        if array_type(array).is_aligned:
            return f"{pointer}[{offset}]"
        return f"TS_UNALIGNED({element_type(dtype_of(array))}, {pointer} + ({offset}))"

    def value(self, expr: Expr) -> str:
        """Emit an expression, unless an open scope has it already, and give its name or literal.

        It goes in the innermost scope whose variables it uses, but is never hoisted out of a
        branch.
        """
        branch = 0
        for depth in reversed(range(len(self.scopes))):
            scope = self.scopes[depth]
            if expr in scope.known:
                return scope.known[expr]
            branch = branch or depth * scope.is_branch
            if not expr.free.isdisjoint(scope.loop_vars):
                break
        depth = max(depth, branch)
        if depth == len(self.scopes) - 1:
            text = self.scopes[depth].known[expr] = self._compute(expr)
            return text
        self.scopes, inner = self.scopes[: depth + 1], self.scopes[depth + 1 :]
        text = self.scopes[depth].known[expr] = self._compute(expr)
        self.scopes += inner
        return text

    def _compute(self, expr: Expr) -> str:
        if isinstance(expr, Leaf):
            return self._leaf(expr)
        if isinstance(expr, Piecewise):
            return self._piecewise(expr)
        if isinstance(expr, Load):
            text = from_element(expr.dtype, self.element(expr.array, expr.index))
        else:
            assert isinstance(expr, Apply)
            dtypes = [argument.dtype for argument in expr.arguments]
            operands = [*map(self.value, expr.arguments)]
            text = call(expr.function, expr.dtype, dtypes, operands, self.scopes[-1].is_vector)
            if text.startswith("ts_halff("):
                wide = self.temporary("float", text.removeprefix("ts_halff"))
                text = self.temporary("float", f"ts_halff({wide})")
                self.unrounded[text] = wide
                return text
        return self.temporary(c_type(expr.dtype), text)

    def _piecewise(self, expr: Piecewise) -> str:
        tests = [f"{self.size(test)} >= 0" for test in expr.tests if test not in self.settled]
        if not tests:
            return self.value(expr.inside)
        name = self.fresh("t")
        self.lines.append(declare(c_type(expr.dtype), name))
        for head, arm in ((f"if ({' && '.join(tests)})", expr.inside), ("else", expr.outside)):
            with self.inside(head, is_branch=True):
                value = self.value(arm)
                self.lines.append(f"{name} = {value};")
        return name

    def _leaf(self, leaf: Leaf) -> str:
        operand = leaf.operand
        if isinstance(operand, Affine) and operand.terms:
            text = self.size(operand)
            return text if text.isidentifier() else self.temporary("int64_t", text)
        text = self.names.scalar(operand)
        if isinstance(operand, Value):
            return self.capture(c_type(leaf.dtype), text)
        # A struct that is made in one arm of a choice may keep gcc from vectorising the loop.
        is_struct = leaf.dtype.kind == "c" and self.outlined
        return self.temporary(c_type(leaf.dtype), text) if is_struct else text

    def other(self, write: Write) -> str:
        """The initial value of a reduction, or the mask of a pack."""
        assert write.other is not None
        return self.value(write.other)

    def declare_state(self, acc: Accumulator, initial: str | None = None) -> list[str]:
        return [*map(self.temporary, acc.c_types, acc.start(initial))]

    def add(self, acc: Accumulator, state: Sequence[str], value: Expr, position: str) -> None:
        self.lines.append(acc.update(state, acc.state_of(self.value(value), position)))

    @contextmanager
    def nest(self, loop_vars: Sequence[LoopVar]) -> Iterator[None]:
        """Open whole loops, one inside the other."""
        with ExitStack() as loops:
            for var in loop_vars:
                loops.enter_context(self.loop_over(LoopRange([var], "0", self.extent(var))))
            yield

    def store(self, writes: Sequence[Write]) -> None:
        """Make the stores and scatters of one point, after all of its loads."""
        elements = [(self.element(w.target, w.index), self.to_store(w)) for w in writes]
        for write, (element, value) in zip(writes, elements, strict=True):
            if write.mode is Mode.SCATTER and write.function:
                dtype = dtype_of(write.target)
                value = to_element(dtype, self.combined(write, from_element(dtype, element), value))
            self.lines.append(f"{element} = {value};")

    def to_store(self, write: Write) -> str:
        """The value of a write, as an element unless it has yet to be combined with another."""
        if write.mode is Mode.SCATTER and write.function:
            return self.value(write.value)
        if write.value.dtype.char == "e":
            return self.temporary("uint16_t", self._half_bits(write.value))
        return self.value(write.value)

    def _half_bits(self, expr: Expr) -> str:
        """A float16 as an element. One that is only moved, or given another sign, stays bits."""
        if isinstance(expr, Load):
            return self.element(expr.array, expr.index)
        if isinstance(expr, Apply) and expr.function in _ON_SIGN_BIT:
            return f"({self._half_bits(expr.parts[0])} {_ON_SIGN_BIT[expr.function]})"
        # The conversion rounds, so a result that is only stored needs no rounding of its own.
        return to_element(expr.dtype, self.unrounded.get(text := self.value(expr), text))

    def combined(self, write: Write, old: str, value: str) -> str:
        assert write.function is not None
        dtype = dtype_of(write.target)
        operands = [self.temporary(c_type(dtype), old), value]
        return self.temporary(c_type(dtype), call(write.function, dtype, [dtype] * 2, operands))
