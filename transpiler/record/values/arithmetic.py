"""The arithmetic of Python's own numbers, with its errors, on operands of the program.

An `int` is kept in 64 bits. The recorder speculates that it never outgrows them.
"""

from __future__ import annotations

import operator

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Operand, as_affine
from tostatic.program.recipes import Call, Literal, Slot, error_of
from tostatic.program.types import BOOL, FLOAT, INT, INT64_RANGE, DType
from tostatic.program.values import TRUE, constant, dtype_of, known
from ..core.errors import Unsupported
from ..core.recorder import current
from . import exact_numbers

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
TOO_BIG = "a Python int leaves 64 bits"


def test(function: str, *operands: Operand) -> Operand:
    return current().scalar(function, BOOL.dtype, *operands)


def nonzero(operand: Operand) -> Operand:
    if isinstance(operand, Affine):
        return current().negate(integers.equal(current(), operand, 0))
    return current().cast(operand, BOOL.dtype)


def require_like(holds: Operand, function: object, *numbers: Operand, weak: bool = True) -> None:
    """Unless `holds`, raise whatever `function` raises on these numbers."""
    slots = [Slot(k, None if weak else dtype_of(number)) for k, number in enumerate(numbers)]
    current().check_or_abort(holds, Call(error_of, (Literal(function), *slots)), *numbers)


def in_range(operand: Operand, dtype: DType) -> Operand:
    """Whether the number, cut to a whole one, lies in the range of an integer dtype."""
    rec, info, given = current(), np.iinfo(dtype), dtype_of(operand)
    if given.kind in "fc":
        whole = rec.scalar("trunc", FLOAT.dtype, rec.cast(operand, FLOAT.dtype))
        low, past = constant(info.min, FLOAT.dtype), constant(info.max + 1, FLOAT.dtype)
        return rec.both(test("greater_equal", whole, low), test("less", whole, past))
    if given == np.uint64:
        return test("less_equal", operand, constant(info.max, given))
    size, high = as_affine(rec.cast(operand, INT.dtype)), min(info.max, INT64_RANGE[1])
    return rec.both(
        integers.at_least(rec, size, info.min), integers.at_least(rec, Affine(high), size)
    )


def compare_integers(function: str, a: Affine, b: Affine) -> Operand:
    rec = current()
    if function in ("equal", "not_equal"):
        result = integers.equal(rec, a, b)
    else:
        first, second = (a, b) if function in ("less", "greater_equal") else (b, a)
        result = integers.at_least(rec, first, second)
    return rec.negate(result) if function in ("not_equal", "less", "greater") else result


def affine_arithmetic(function: str, *sizes: Affine) -> Operand | None:
    """int64 arithmetic in a form that proofs can follow, if it cannot wrap."""
    rec, a, b = current(), sizes[0], sizes[-1]
    if function in COMPARISONS:
        return compare_integers(function, a, b)
    if function in ("add", "subtract", "negative"):
        result = a + b if function == "add" else a - b if function == "subtract" else -a
        return result if bounds.fits(result) else None
    if function == "multiply":
        low, high = integers.product_limits(a, b)
        fits = INT64_RANGE[0] <= low and high <= INT64_RANGE[1]
        return integers.multiply(rec, a, b) if fits else None
    if function in ("floor_divide", "remainder", "minimum", "maximum"):
        bounded: Affine = getattr(integers, function)(rec, a, b)
        return bounded
    return None


def exact(function: str, a: Affine, b: Affine) -> Affine:
    """Python's sum, difference or product of two ints."""
    rec, result = current(), affine_arithmetic(function, a, b)
    if result is None:
        rec.speculate(rec.negate(test(f"{function}_overflows", a, b)), OverflowError, TOO_BIG)
        result = rec.scalar(function, INT.dtype, a, b)
    return as_affine(result)


def _widen(operand: Operand, dtype: DType, exactly: bool) -> Operand:
    """Python divides ints exactly, which a float can only follow up to 2**53."""
    rec = current()
    if exactly and isinstance(operand, Affine) and dtype.kind in "fc":
        rec.speculate(_suits_float(operand), OverflowError, "a Python int beyond 2**53 is divided")
    if operand.type == BOOL and dtype == INT.dtype:
        return rec.select(operand, Affine(1), Affine(0))  # Unlike a cast, it is known to be small.
    return rec.cast(operand, dtype)


def _suits_float(size: Affine) -> Operand:
    rec = current()
    return rec.both(
        integers.at_least(rec, size, -(2**53)), integers.at_least(rec, Affine(2**53), size)
    )


def _compare_exactly(function: str, a: Operand, b: Operand, dtype: DType) -> Operand:
    """An int with a float. Where rounding makes the two equal, they are compared as ints."""
    rec, x, y = current(), current().cast(a, dtype), current().cast(b, dtype)
    whole, other = (a, y) if isinstance(a, Affine) else (as_affine(b), x)
    rough, is_small = test(function, x, y), _suits_float(whole)
    value = known(other)
    if is_small == TRUE or (value is not None and not 2**53 <= abs(value) <= 2**63):
        return rough
    real, is_tie = rec.cast(other, FLOAT.dtype), test("equal", x, y)
    fits = rec.both(is_tie, test("less", real, constant(2**63, FLOAT.dtype)))
    cut = as_affine(rec.cast(rec.select(fits, real, constant(0, FLOAT.dtype)), INT.dtype))
    pair = as_affine(rec.select(fits, whole, Affine(-1))), cut  # An int is less than 2.0**63.
    return rec.select(is_tie, test(function, *(pair if whole is a else pair[::-1])), rough)


def _zero_division(function: str, a: Operand, b: Operand) -> Call:
    """Python's own error, whose text depends on the operator, the types and Python's version."""
    divide = {"divide": operator.truediv, "remainder": operator.mod}.get(
        function, operator.floordiv
    )
    error = error_of(divide, *(dtype_of(each).type(0).item() for each in (a, b)))
    return Call(ZeroDivisionError, (Literal(str(error)),))


def python_binary(function: str, a: Operand, b: Operand) -> Operand:
    """An operator between two Python numbers. `function` names the ufunc that is most like it."""
    rec, dtype = current(), np.result_type(dtype_of(a), dtype_of(b))
    if function in _BITWISE and dtype.kind == "b":
        return rec.scalar(function, dtype, a, b)
    negative_power = (
        function == "power" and isinstance(b, Affine) and not b.terms and b.constant < 0
    )
    dtype = np.result_type(dtype, float if function == "divide" or negative_power else int)
    exactly = function == "divide" and a.type == b.type
    x, y = _widen(a, dtype, exactly), _widen(b, dtype, exactly)
    unordered = dtype.kind == "c" and function in (*COMPARISONS[2:], "floor_divide", "remainder")
    if unordered or (dtype.kind != "i" and (function in _BITWISE or "shift" in function)):
        rec.raises(TypeError, f"unsupported operand type(s) for `{function}`")
    if function in ("divide", "floor_divide", "remainder"):
        rec.check_or_abort(nonzero(b), _zero_division(function, a, b))
    if isinstance(x, Affine) and isinstance(y, Affine):
        return _int_binary(function, x, y)
    if function in COMPARISONS and INT in (a.type, b.type):
        return _compare_exactly(function, a, b, dtype)
    if function == "power":
        return _float_power(x, y)
    if rec.exact and dtype.kind == "c" and function in ("multiply", "divide"):
        return (exact_numbers.product if function == "multiply" else exact_numbers.quotient)(x, y)
    return rec.scalar(function, BOOL.dtype if function in COMPARISONS else dtype, x, y)


def _int_binary(function: str, a: Affine, b: Affine) -> Operand:
    rec = current()
    if function in ("add", "subtract", "multiply"):
        return exact(function, a, b)
    if function == "power":
        return _int_power(a, b)
    if "shift" in function:
        rec.check_with_message(integers.at_least(rec, b, 0), ValueError, "negative shift count")
    if (
        function == "remainder"
        and a.known is not None
        and rec.prove_or_guard_nonnegative(b - abs(a.known) - 1)
    ):
        return a if a.known >= 0 else a + b
    if function == "floor_divide" and not bounds.nonnegative(b):
        wraps = rec.both(integers.equal(rec, a, INT64_RANGE[0]), integers.equal(rec, b, -1))
        rec.speculate(rec.negate(wraps), OverflowError, TOO_BIG)
    result = affine_arithmetic(function, a, b) or rec.scalar(function, INT.dtype, a, b)
    if function == "left_shift":
        back = rec.scalar("right_shift", INT.dtype, result, b)
        rec.speculate(integers.equal(rec, as_affine(back), a), OverflowError, TOO_BIG)
    return result


def _int_power(a: Affine, b: Affine) -> Operand:
    rec = current()
    if b.known is not None and b.known <= 4:
        result = Affine(1)
        for _ in range(b.known):
            result = exact("multiply", result, a)
        return result
    rec.speculate(integers.at_least(rec, b, 0), ValueError, "an int to a negative power is a float")
    rough = rec.scalar("power", FLOAT.dtype, rec.cast(a, FLOAT.dtype), rec.cast(b, FLOAT.dtype))
    bound = constant(2.0**63 - 2.0**20, FLOAT.dtype)
    fits = test("less", rec.scalar("absolute", FLOAT.dtype, rough), bound)
    rec.speculate(fits, OverflowError, TOO_BIG)
    return rec.scalar("power", INT.dtype, a, b)


def _float_power(x: Operand, y: Operand) -> Operand:
    rec, dtype, exponent = current(), dtype_of(x), known(y)
    if rec.exact:
        result = exact_numbers.power(x, y)
    elif exponent == 2:
        result = rec.scalar("square", dtype, x)
    else:
        result = rec.scalar("power", dtype, x, y)
    unbounded = rec.negate(rec.both(test("isfinite", x), test("isfinite", y)))
    if dtype.kind == "f" and (exponent is None or not float(exponent).is_integer()):
        real = rec.either(rec.negate(test("isnan", result)), unbounded)
        rec.speculate(real, ValueError, "a negative float to a fractional power is complex")
    require_like(rec.either(test("isfinite", result), unbounded), operator.pow, x, y)
    return result


def python_unary(function: str, number: Operand) -> Operand:
    rec = current()
    operand = rec.cast(number, np.result_type(dtype_of(number), int))
    if isinstance(operand, Affine):
        if function == "invert":
            return rec.scalar("invert", INT.dtype, operand)
        negated = operand if function == "positive" else exact("subtract", Affine(0), operand)
        return integers.maximum(rec, operand, negated) if function == "absolute" else negated
    if function == "invert":
        rec.raises(TypeError, "bad operand type for unary ~")
    if rec.exact and function == "absolute" and dtype_of(operand).kind == "c":
        return exact_numbers.magnitude(operand)
    return rec.scalar(
        function, FLOAT.dtype if function == "absolute" else dtype_of(number), operand
    )


def to_int(number: Operand, weak: bool) -> Affine:
    """`int(number)`."""
    rec, dtype = current(), dtype_of(number)
    if dtype.kind == "c":
        raise Unsupported("a complex number is converted to an int")
    if dtype.kind == "f":
        require_like(test("isfinite", number), int, number, weak=weak)
    fits = TRUE if np.can_cast(dtype, INT.dtype) else in_range(number, INT.dtype)
    rec.speculate(fits, OverflowError, TOO_BIG)
    return as_affine(rec.cast(number, INT.dtype))
