"""What a kernel computes at one point. Expressions are hash-consed, so `is` compares them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from tostatic.program.bounds import limits, nonnegative
from tostatic.program.cached import cached
from tostatic.program.ir import Affine, Operand, Region, Shape, Value, values_in
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.overlap import greatest, least
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import INT, DType
from tostatic.program.values import constant, dtype_of, known

ARG_REDUCTIONS = ("argmin", "argmax")
_MOST_POWER = 8  # The largest exponent that becomes products, whose error grows with it.
_BY_BITS = {"remainder": "bitwise_and", "floor_divide": "right_shift"}
_NOTHING: frozenset[Any] = frozenset()
NOWHERE = Region()  # The region of the values that the loop IR adds to those of the program.


class LoopVar(Value):
    """The variable of a loop from 0 to `extent - 1`, which may be `part_of` a longer one."""

    def __init__(self, extent: Affine, part_of: Affine | None = None) -> None:
        super().__init__(INT, NOWHERE)
        self.extent, self.part_of = extent, part_of


class Computed(Value):
    """A computed index, as in a gather, named as a value so that every index is an `Affine`."""

    def __init__(self, element: Expr) -> None:
        super().__init__(INT, NOWHERE)
        self.element = element


class Clamped(Value):
    """`max(count, 0)`, as the extent of a loop. In any iteration it is `count` itself."""

    def __init__(self, count: Affine) -> None:
        super().__init__(INT, NOWHERE)
        self.count, self.limits = count, (0, max(limits(count)[1], 0))


def unclamped(extent: Affine) -> Affine:
    """A loop's extent, as it is wherever the loop's body runs."""
    own = (v for v in values_in(extent) if isinstance(v, Clamped) and Affine.of(v) == extent)
    return next((value.count for value in own), extent)


def trip_count(loop_vars: Iterable[LoopVar]) -> int | None:
    """How often the body of these loops runs, if that is a constant."""
    extents = [var.extent for var in loop_vars]
    return None if any(n.terms for n in extents) else math.prod(n.constant for n in extents)


def computed_in(sizes: Iterable[Affine]) -> tuple[Expr, ...]:
    return tuple([v.element for size in sizes for v, _ in size.terms if isinstance(v, Computed)])


def loop_vars_in(sizes: Iterable[Affine]) -> frozenset[LoopVar]:
    """The loop variables that are terms of the sizes, leaving out those in computed indices."""
    return frozenset([v for size in sizes for v, _ in size.terms if isinstance(v, LoopVar)])


def extents_in(*indices: Affine) -> dict[Value, Affine]:
    """The loop variables that are terms of the indices, each with its extent."""
    return {v: v.extent for v in values_in(*indices) if isinstance(v, LoopVar)}


class _Interned(type):
    _made: WeakValueDictionary[Any, Any] = WeakValueDictionary()

    def __call__(cls, *fields: Any) -> Any:
        key = cls, fields
        found = cls._made.get(key)
        if found is None:
            found = cls._made[key] = super().__call__(*fields)
        return found


class Expr(metaclass=_Interned):
    dtype: DType
    parts: tuple[Expr, ...]  # Its children, which include the computed indices in `sizes`.
    sizes: Shape  # The affine expressions that it holds: indices, extents or tests.
    free: frozenset[LoopVar]  # The loop variables that it varies with.
    arrays: frozenset[Operand]  # The arrays that it loads from, at any depth.
    values: frozenset[Value]  # The program's values that it names, at any depth.
    depth: int
    cost: int  # The cost of this operation without its parts, in additions.
    has_reduction: bool  # At any depth.
    has_pieces: bool

    def _derive(self, dtype: DType, parts: tuple[Expr, ...], sizes: Shape, cost: int) -> None:
        free: frozenset[LoopVar] = _NOTHING
        arrays: frozenset[Operand] = _NOTHING
        values: frozenset[Value] = _NOTHING
        depth, has_reduction, has_pieces = 0, False, False
        for size in sizes:
            for value, _ in size.terms:
                if isinstance(value, LoopVar):
                    free |= {value}
                elif isinstance(value, Computed):
                    parts += (value.element,)
                else:
                    values |= {value}
        for part in parts:
            free, arrays, values = free | part.free, arrays | part.arrays, values | part.values
            depth = part.depth if part.depth > depth else depth
            has_reduction |= part.has_reduction
            has_pieces |= part.has_pieces
        self.dtype, self.parts, self.sizes, self.cost = dtype, parts, sizes, cost
        self.free, self.arrays, self.values, self.depth = free, arrays, values, depth + 1
        self.has_reduction, self.has_pieces = has_reduction, has_pieces

    @cached
    def as_index(self) -> Affine:
        """This int64 element, for use in an index."""
        return self.sizes[0] if isinstance(self, Leaf) and self.sizes else Affine.of(Computed(self))


@dataclass(eq=False)
class Leaf(Expr):
    """A scalar of the program, a constant, or an integer that is affine in loop variables."""

    operand: Operand

    def __post_init__(self) -> None:
        sizes = (self.operand,) if isinstance(self.operand, Affine) else ()
        self._derive(dtype_of(self.operand), (), sizes, 0)
        if isinstance(self.operand, Value):
            self.values = frozenset([self.operand])


@dataclass(eq=False)
class Load(Expr):
    array: Operand
    index: Shape

    def __post_init__(self) -> None:
        self._derive(dtype_of(self.array), (), self.index, 1)
        self.arrays |= {self.array}
        if isinstance(self.array, Value):
            self.values |= {self.array}


@dataclass(eq=False)
class Apply(Expr):
    function: str
    result: DType
    arguments: tuple[Expr, ...]

    def __post_init__(self) -> None:
        weight = 4 if self.result.kind == "c" else 1
        is_hypot = self.function == "absolute" and self.arguments[0].dtype.kind == "c"
        cost = FUNCTIONS["hypot" if is_hypot else self.function].cost
        self._derive(self.result, self.arguments, (), cost * weight)


class PredictedQuotient(Apply):
    """A division whose result is guessed first. See `recurrences/divisions.py`."""


@dataclass(eq=False)
class Reduction(Expr):
    """A reduction of `value` over loops of its own, the innermost last."""

    function: str
    loop_vars: tuple[LoopVar, ...]
    value: Expr
    initial: Expr

    def __post_init__(self) -> None:
        extents = tuple(var.extent for var in self.loop_vars)
        self._derive(self.initial.dtype, (self.value, self.initial), extents, 8)
        self.free -= set(self.loop_vars)
        self.finds_position, self.has_reduction = self.function in ARG_REDUCTIONS, True


@dataclass(eq=False)
class Piecewise(Expr):
    """`inside` where no test is negative, else `outside`. Only the chosen one may be computed."""

    tests: Shape
    inside: Expr
    outside: Expr
    usual: bool  # Nearly all points are inside, so it pays to peel the others off the loop.

    def __post_init__(self) -> None:
        self._derive(self.inside.dtype, (self.inside, self.outside), self.tests, 0)
        self.has_pieces = True


def choose(tests: Sequence[Affine], inside: Expr, outside: Expr, usual: bool) -> Expr:
    extents = extents_in(*tests)
    open_tests = tuple(test for test in tests if not nonnegative(least(test, extents)))
    if any(limits(greatest(test, extents))[1] < 0 for test in open_tests):
        return outside
    return Piecewise(open_tests, inside, outside, usual) if open_tests else inside


def zero(dtype: DType) -> Expr:
    return Leaf(constant(0, dtype))


def load_if_valid(load: Load) -> Expr:
    """The element, or zero if it lies outside its array. So it may come before any check."""
    axes = zip(load.index, load.array.shape, strict=True)
    tests = [test.resolved() for i, length in axes for test in (i, length - i - 1)]
    return choose(tests, load, zero(load.dtype), usual=True)


def constant_of(expr: Expr) -> Any:
    return known(expr.operand) if isinstance(expr, Leaf) else None


def apply(function: str, dtype: DType, *arguments: Expr) -> Expr:
    """An `Apply`, after algebraic simplification and strength reduction."""
    first = arguments[0]
    if function == "cast" and first.dtype == dtype:
        return first
    if function == "cast" and first.dtype.kind == "b" and constant_of(first) is not None:
        return Leaf(constant(int(constant_of(first)), dtype))
    if function == "power" and (cheaper := _by_products(first, constant_of(arguments[1]))):
        return cheaper
    if function in _BY_BITS and dtype.kind in "iu":
        divisor = int(constant_of(arguments[1]) or 0)
        if divisor > 0 and divisor.bit_count() == 1:
            by = divisor - 1 if function == "remainder" else divisor.bit_length() - 1
            return Apply(_BY_BITS[function], dtype, (first, Leaf(constant(by, dtype))))
    if function == "where":
        if constant_of(first) is not None:
            return arguments[1 if constant_of(first) else 2]
        if isinstance(first, Apply) and first.function in ("logical_not", "invert"):
            return apply(function, dtype, first.arguments[0], arguments[2], arguments[1])
        arms = (_arm(arguments[k], first, k) for k in (1, 2))
        arguments = (first, *arms)
    return Apply(function, dtype, arguments)


def _by_products(base: Expr, exponent: Any) -> Expr | None:
    """A small constant power that is a multiple of 1/8, as a product of squares and roots."""
    dtype = base.dtype
    if exponent is None or dtype.char == "e" or not 0 < abs(exponent) <= _MOST_POWER:
        return None
    if exponent not in (2, 3, 4) and (dtype.kind != "f" or exponent * 8 % 1):
        return None
    whole, eighths = divmod(int(abs(exponent) * 8.0), 8)
    if eighths:  # Unlike a root, such a power of -0 and of -inf is positive.
        low, zero = (Leaf(constant(number, dtype)) for number in (-np.inf, 0))
        flips = Apply("equal", np.dtype(bool), (base, low))
        arms = Apply("negative", dtype, (base,)), Apply("add", dtype, (base, zero))
        base = Apply("where", dtype, (flips, *arms))
    factors: list[Expr] = []
    root = square = base
    for bit in (4, 2, 1):
        root = Apply("sqrt", dtype, (root,))
        factors += [root] * bool(eighths & bit)
    if exponent < 0:  # Each on its own, so that nothing overflows before the result does.
        square = Apply("reciprocal", dtype, (base,))
        factors = [Apply("reciprocal", dtype, (each,)) for each in factors]
    for bit in range(whole.bit_length()):
        factors += [square] * (whole >> bit & 1)
        square = Apply("square", dtype, (square,))
    return reduce(lambda a, b: Apply("multiply", dtype, (a, b)), factors)


def _arm(expr: Expr, test: Expr, side: int) -> Expr:
    """Simplify an arm of a `where` that is itself a `where` on the same `test`."""
    settled = isinstance(expr, Apply) and expr.function == "where" and expr.parts[0] is test
    return expr.parts[side] if settled else expr


def walk(roots: Iterable[Expr], arms: int = 2) -> Iterator[Expr]:
    """Every expression once, each before its parts.

    `arms` limits what is visited of a `Piecewise`: 1 is only `inside`, and 0 is nothing, which
    leaves the expressions that are computed unconditionally.
    """
    seen: set[Expr] = set()
    pending = list(roots)[::-1]
    while pending:
        expr = pending.pop()
        if expr not in seen:
            seen.add(expr)
            yield expr
            skips = arms < 2 and isinstance(expr, Piecewise)
            pending.extend(expr.parts[:arms] if skips else expr.parts[::-1])


def loads_from(array: Operand, roots: Iterable[Expr]) -> list[Load]:
    """The loads from one array, in no particular order. No other subtree is visited."""
    found = [root for root in dict.fromkeys(roots) if array in root.arrays]
    seen = set(found)
    for expr in found:
        for part in expr.parts:
            if array in part.arrays and part not in seen:
                seen.add(part)
                found.append(part)
    return [expr for expr in found if isinstance(expr, Load) and expr.array is array]


class ExprRewriter:
    """Rebuilds expressions bottom-up: it substitutes `loop_vars`, then applies `change` to each.

    It leaves alone any subtree for which `concerns` is false.
    """

    def __init__(
        self,
        loop_vars: Mapping[LoopVar, Affine] | None = None,
        change: Callable[[Expr], Expr] = lambda expr: expr,
        concerns: Callable[[Expr], bool] | None = None,
    ) -> None:
        self.loop_vars = {var: to for var, to in (loop_vars or {}).items() if to != Affine.of(var)}
        self.change = change
        self.concerns = concerns or (lambda expr: not expr.free.isdisjoint(self.loop_vars))
        self._done: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        found = self._done.get(expr)
        if found is None:
            found = self.change(self._rebuild(expr)) if self.concerns(expr) else expr
            self._done[expr] = found
        return found

    def size(self, size: Affine) -> Affine:
        replaced: dict[Value, Affine] = {}
        for value, _ in size.terms:
            if isinstance(value, Computed):
                replaced[value] = self(value.element).as_index
            elif isinstance(value, LoopVar) and value in self.loop_vars:
                replaced[value] = self.loop_vars[value]
        return size.substitute(replaced) if replaced else size

    def _rebuild(self, expr: Expr) -> Expr:
        if isinstance(expr, Apply):
            return apply(expr.function, expr.dtype, *map(self, expr.arguments))
        if isinstance(expr, Load):
            return Load(expr.array, tuple(map(self.size, expr.index)))
        if isinstance(expr, Reduction):
            return Reduction(expr.function, expr.loop_vars, self(expr.value), self(expr.initial))
        if isinstance(expr, Piecewise):
            tests = [*map(self.size, expr.tests)]
            return choose(tests, self(expr.inside), self(expr.outside), expr.usual)
        return Leaf(self.size(expr.sizes[0])) if expr.sizes else expr


class Replacing(ExprRewriter):
    """Puts other expressions in the place of some, wherever those occur."""

    def __init__(self, replacements: Mapping[Expr, Expr]) -> None:
        super().__init__(concerns=lambda expr: bool(replacements))
        self._done.update(replacements)


def replacing_loads(arrays: Iterable[Operand], replace: Callable[[Load], Expr]) -> ExprRewriter:
    wanted = frozenset(arrays)
    return ExprRewriter(
        change=lambda e: replace(e) if isinstance(e, Load) and e.array in wanted else e,
        concerns=lambda expr: not wanted.isdisjoint(expr.arrays),
    )
