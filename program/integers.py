"""Non-affine integer arithmetic. Each function folds what is provable and bounds its result."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from .bounds import fits, learn_between, learn_nonnegative, limits, nonnegative
from .builder import Builder, scalar_operands
from .ir import AXIS_RANGE, Affine, Operand, as_affine
from .types import BOOL, INT
from .values import FALSE, TRUE


def _apply(builder: Builder, function: str, a: Affine, b: Affine) -> Affine:
    return as_affine(builder.scalar(function, INT.dtype, a, b))


def at_least(builder: Builder, a: Affine, b: Affine | int) -> Operand:
    """The test `a >= b`."""
    if nonnegative(a - b):
        return TRUE
    if nonnegative(-a + b - 1):
        return FALSE
    return builder.scalar("greater_equal", BOOL.dtype, a, Affine.of(b))


def equal(builder: Builder, a: Affine, b: Affine | int) -> Operand:
    difference = a - b
    if (number := difference.known) is not None:
        return FALSE if number else TRUE
    if nonnegative(difference - 1) or nonnegative(-difference - 1):
        return FALSE
    if len(difference.terms) == 1 and (choice := scalar_operands(difference.terms[0][0], "where")):
        # It is often the tag of a union, chosen between two constants.
        (test, *options), ((value, _),) = choice, difference.terms
        first, second = (difference.substitute({value: each}).known for each in options)
        if first is not None and second is not None and (first == 0) != (second == 0):
            return test if first == 0 else builder.negate(test)
    return builder.scalar("equal", BOOL.dtype, a, Affine.of(b))


def maximum(builder: Builder, a: Affine, b: Affine) -> Affine:
    if nonnegative(a - b):
        return a
    if nonnegative(b - a):
        return b
    result = learn_between(_apply(builder, "maximum", a, b), a, max(limits(a)[1], limits(b)[1]))
    learn_nonnegative(result - b)
    return result


def minimum(builder: Builder, a: Affine, b: Affine) -> Affine:
    if nonnegative(b - a):
        return a
    if nonnegative(a - b):
        return b
    result = learn_between(_apply(builder, "minimum", a, b), min(limits(a)[0], limits(b)[0]), a)
    learn_nonnegative(b - result)
    return result


def product_limits(a: Affine, b: Affine) -> tuple[int, int]:
    """The least and the greatest exact product, which may lie beyond 64 bits."""
    corners = [m * n for m in limits(a) for n in limits(b)]
    return min(corners), max(corners)


def multiply(builder: Builder, a: Affine, b: Affine) -> Affine:
    """`a * b`, which the caller knows to fit in 64 bits."""
    if a.known is not None:
        return b * a.known
    if b.known is not None:
        return a * b.known
    a, b = sorted((a.resolved(), b.resolved()), key=lambda size: size.terms[-1][0].serial)
    return learn_between(_apply(builder, "multiply", a, b), *product_limits(a, b))


def element_count(builder: Builder, shape: Iterable[Affine]) -> Affine:
    """The number of elements of an existing array."""
    count = reduce(lambda a, b: multiply(builder, a, b), shape, Affine(1))
    if len(count.terms) == 1 and count.terms[0][0].length_of is None:
        learn_nonnegative(Affine(AXIS_RANGE[1] * 2**12) - Affine.of(count.terms[0][0]))
    return count


def floor_divide(builder: Builder, a: Affine, b: Affine) -> Affine:
    """`a // b`; zero where `b` is."""
    a, divisor = a.resolved(), b.known
    if divisor is None or divisor <= 0:
        result = _apply(builder, "floor_divide", a, b)
        return learn_between(result, 0, a) if nonnegative(a) and nonnegative(b) else result
    # Whole multiples come out, so that `(n + 1) // 2` and `(n - 1) // 2` differ by a constant.
    multiples = tuple((v, n // divisor) for v, n in a.terms if not n % divisor)
    whole = Affine(a.constant // divisor, multiples)
    rest = a - whole * divisor
    if not rest.terms:
        return whole
    if not fits(rest):
        return _apply(builder, "floor_divide", a, b)
    (low, high), result = limits(rest), _apply(builder, "floor_divide", rest, b)
    learn_between(result, low // divisor, high // divisor)
    if low >= 0:
        learn_nonnegative(rest - result)
    return whole + result


def remainder(builder: Builder, a: Affine, b: Affine) -> Affine:
    """`a % b`; zero where `b` is."""
    if nonnegative(a) and nonnegative(b - a - 1):
        return a
    result = _apply(builder, "remainder", a, b)
    if nonnegative(b):
        return learn_between(result, 0, b - 1 if nonnegative(b - 1) else b)
    return result
