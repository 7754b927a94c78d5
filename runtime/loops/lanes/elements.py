"""What code in lanes is made of: tests, selects, and variables with an element for each lane."""

from __future__ import annotations

from tostatic.program.ir import Affine, Const, Spec, define
from tostatic.program.types import BOOL, INT, Array, DType
from ..expressions import NOWHERE, Expr, Leaf, Load, LoopVar, Piecewise, apply, zero
from ..lane_ir import ALWAYS, Assignment
from ..schedules.measures import integer


class Unsuitable(Exception):
    """The loop cannot run in lanes."""


def both(a: Expr, b: Expr) -> Expr:
    return b if a is ALWAYS else a if b is ALWAYS else apply("logical_and", BOOL.dtype, a, b)


def negation(test: Expr) -> Expr:
    return apply("logical_not", BOOL.dtype, test)


def implies(guard: Expr, test: Expr) -> Expr:
    return test if guard is ALWAYS else apply("logical_or", BOOL.dtype, negation(guard), test)


def select(test: Expr, a: Expr, b: Expr) -> Expr:
    """A choice between booleans becomes logic, as gcc vectorises only that."""
    if a is b or test is ALWAYS:
        return a
    if a.dtype.kind != "b":
        return apply("where", a.dtype, test, a, b)
    arms = [(test, a), (negation(test), b)]
    terms = [both(*arm) for arm in arms if not _is_false(arm[1])]
    return apply("logical_or", a.dtype, *terms) if len(terms) == 2 else (*terms, a)[0]


def _is_false(test: Expr) -> bool:
    return isinstance(test, Leaf) and isinstance(test.operand, Const) and not test.operand.value


def guarded(load: Load, guard: Expr) -> Expr:
    """A load that is made only if the guard holds."""
    if guard is ALWAYS:
        return load
    test = apply("cast", INT.dtype, guard).as_index - 1
    found: Expr = Piecewise((test,), load, zero(load.dtype), False)
    return found


class Variables:
    """The lane variables of one loop. They keep booleans as wide integers, which suit vectors."""

    def __init__(self, lane: LoopVar) -> None:
        self.lane, self.made = lane, list[Load]()

    def new(self, dtype: DType) -> Expr:
        """Gives the expression that reads it."""
        type_ = Array(INT.dtype if dtype.kind == "b" else dtype, (0,))
        (array,) = define([Spec(type_, (self.lane.extent,))], NOWHERE)
        self.made.append(load := Load(array, (Affine.of(self.lane),)))
        return apply("not_equal", dtype, load, integer(0)) if dtype.kind == "b" else load

    @staticmethod
    def assign(variable: Expr, value: Expr) -> Assignment:
        if isinstance(variable, Load):
            return Assignment(variable, value)
        assert isinstance(variable.parts[0], Load)
        return Assignment(variable.parts[0], select(value, integer(1), integer(0)))
