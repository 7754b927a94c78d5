"""Loop fission of a segment: gather its operands lane by lane, compute in vectors, and finish.

The last step makes the stores, and whatever has to wait for the lane before, such as a running sum.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import reduce

from tostatic.program.ir import Affine, Operand
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import BOOL, FLOAT
from tostatic.program.values import constant
from ..expressions import Apply, Expr, ExprRewriter, Leaf, Load, LoopVar, Piecewise, apply, walk
from ..lane_ir import Assignment, LaneStep
from ..schedules.measures import at_most, formula, integer
from .elements import Variables, both, implies, select
from .flatten import Segment

_LIBRARY_CALL = 20  # The least that a function of libm costs.
_SCALAR_ON_INTEGERS = ("power", "gcd", "lcm", "bitwise_count", "fmod")


def scalar_step(segment: Segment) -> LaneStep:
    return LaneStep((*segment.checks,), (*segment.stores, *segment.updates), segment.active)


def vector_steps(
    segment: Segment, variables: Variables, in_use: Expr, serial: Collection[Operand]
) -> list[LaneStep] | None:
    """`serial` has the cells, and the arrays in which a lane may load what another one stores."""

    def waits(expr: Expr) -> bool:
        return not expr.arrays.isdisjoint(serial)

    guarding = [check for k, check in enumerate(segment.checks) if _may_guard(segment, k)]
    if any(map(waits, guarding)):
        return None
    own, live = {each.array for each in variables.made}, both(in_use, segment.active)
    in_order = [each for each in segment.updates if waits(each.value) or waits(each.target)]
    later = [check for check in segment.checks if check not in guarding]

    computed = _Outsourced(variables, lambda e: not waits(e) and bool(e.arrays or e.cost))
    ends = (*segment.stores, *in_order)
    finish = LaneStep(
        tuple(computed(check) for check in later if waits(check)),
        tuple(Assignment(computed.target(to), computed(v), computed(if_)) for to, v, if_ in ends),
        segment.active,
    )
    gathered = _Outsourced(
        variables, lambda e: _is_scalar(e, own), lambda e: _for_vectors(e, variables.lane, live)
    )
    checks = [gathered(check) for check in later if not waits(check)]
    results = [Assignment(to, gathered(value)) for to, value, _ in computed.assignments]
    results += [  # Nothing has been gathered for an idle lane, which keeps its variables.
        Assignment(each.target, select(segment.active, gathered(each.value), each.target))
        for each in segment.updates
        if each not in in_order
    ]
    compute = LaneStep(
        (implies(live, reduce(both, checks)),) if checks else (), (*results,), is_vector=True
    )
    gather = LaneStep((*guarding,), (*gathered.assignments,), segment.active)
    return [step for step in (gather, compute, finish) if step.checks or step.assignments]


class _Outsourced(ExprRewriter):
    """Replaces the largest expressions that an earlier step is to compute by new lane variables."""

    def __init__(
        self,
        variables: Variables,
        moves: Callable[[Expr], bool],
        change: Callable[[Expr], Expr] = lambda expr: expr,
    ) -> None:
        super().__init__(change=change, concerns=lambda expr: True)
        self.variables, self.moves, self.assignments = variables, moves, list[Assignment]()

    def _rebuild(self, expr: Expr) -> Expr:
        if not self.moves(expr):  # A guarded load stays with its guard.
            return expr if isinstance(expr, Piecewise) else super()._rebuild(expr)
        variable = self.variables.new(expr.dtype)
        self.assignments.append(self.variables.assign(variable, expr))
        return variable

    def target(self, target: Load) -> Load:
        found: Load = Load(target.array, tuple(map(self.size, target.index)))
        return found


def _is_scalar(expr: Expr, own: Collection[Operand]) -> bool:
    """Whether the operation has no place in a vector step."""
    if isinstance(expr, Piecewise) or (isinstance(expr, Load) and expr.array not in own):
        return True
    if not isinstance(expr, Apply):
        return False
    dtypes = [each.dtype for each in (expr, *expr.arguments)]
    if any(dtype.itemsize < 4 and dtype.kind != "b" for dtype in dtypes):
        return True
    if dtypes[1].kind in "iu":
        return expr.function in _SCALAR_ON_INTEGERS
    return not FUNCTIONS[expr.function].vectorizes


def _for_vectors(expr: Expr, lane: LoopVar, live: Expr) -> Expr:
    """The same operation, in a form that a C compiler can vectorise."""
    if not isinstance(expr, Apply) or not expr.free:
        return expr
    first, *others = (_in_each_lane(each, lane) for each in expr.arguments)
    if expr.function.endswith("_overflows"):
        return _overflows(expr.function.removesuffix("_overflows"), first, *others)
    if expr.cost >= _LIBRARY_CALL and expr.dtype.kind == "f":
        # An idle lane may hold a NaN or an infinity, which would slow the call down for all.
        first = select(live, first, Leaf(constant(1, first.dtype)))
    return apply(expr.function, expr.dtype, first, *others)


def _in_each_lane(expr: Expr, lane: LoopVar) -> Expr:
    """A test from outside the vector loop becomes a comparison in it, which gives a mask."""
    if expr.dtype.kind != "b" or expr.free:
        return expr
    return at_most(select(expr, integer(0), Leaf(lane.extent)), Leaf(Affine.of(lane)))


def _overflows(function: str, a: Expr, b: Expr) -> Expr:
    """By the signs of a sum. A product that wraps is nearly 2^64 from the product of floats."""
    wrapped, real = formula(function, a, b), FLOAT.dtype
    if function == "multiply":
        x, y, z = (apply("cast", real, each) for each in (a, b, wrapped))
        gap = apply("absolute", real, apply("subtract", real, apply("multiply", real, x, y), z))
        return apply("greater", BOOL.dtype, gap, Leaf(constant(2.0**62, real)))
    other = formula("bitwise_xor", b, wrapped if function == "add" else a)
    return at_most(formula("bitwise_and", formula("bitwise_xor", a, wrapped), other), -1)


def _may_guard(segment: Segment, check: int) -> bool:
    """Whether a later load may rely on the check. One of floats alone says nothing of integers."""
    later = [load for load, checks in segment.loads if checks > check]
    if not later:
        return False
    in_indices = walk(part for load in later for part in load.parts)
    return any(e.dtype.kind in "fc" for e in in_indices) or _tests_integers(segment.checks[check])


def _tests_integers(test: Expr) -> bool:
    """Whether it is more than logic over tests of floats."""
    tests = [test]
    for each in tests:
        if not isinstance(each, Apply) or any(part.dtype.kind in "iu" for part in each.parts):
            return True
        tests += [part for part in each.parts if part.dtype.kind == "b" and part not in tests]
    return False
