"""Python's own numbers: their arithmetic, their errors, and their conversion to NumPy's dtypes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import INT64_RANGE, Affine, Operand, as_affine
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, error_of, store_in
from tostatic.program.types import BOOL, FLOAT, INT, DType
from tostatic.program.values import FALSE, TRUE, constant, dtype_of, known
from .context import current, give_up
from .symbols import SymScalar, as_symbol, is_huge, scalar

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_TOO_BIG = "a Python int leaves 64 bits"


def test(function: str, *operands: Operand) -> Operand:
    return current().scalar(function, BOOL.dtype, *operands)


def nonzero(operand: Operand) -> Operand:
    if isinstance(operand, Affine):
        return current().negate(integers.equal(current(), operand, 0))
    return current().cast(operand, BOOL.dtype)


def require_like(holds: Operand, function: Any, *numbers: SymScalar) -> None:
    """Unless `holds`, raise whatever `function` raises on these numbers."""
    slots = [Slot(k, None if number.weak else number.dtype) for k, number in enumerate(numbers)]
    error = Call(error_of, (Literal(function), *slots))
    current().check_or_abort(holds, error, *(number.operand for number in numbers))


def convert(
    value: Any, dtype: DType, checked: bool = True, refusal: ObjectRecipe | None = None
) -> Operand:
    """A number as NumPy stores it in an array of `dtype`.

    Python numbers must fit. NumPy scalars must fit a signed integer, if `checked`. A `refusal`
    takes the place of the error for one that does not.
    """
    rec = current()
    if not isinstance(value, SymScalar) and (checked or not isinstance(value, np.generic)):
        try:
            element = np.empty(1, dtype)
            element[0] = (
                value.real if np.iscomplexobj(value) and _drops_imag(value, dtype) else value
            )
        except (OverflowError, ValueError, TypeError) as error:
            if refusal:
                rec.check_or_abort(FALSE, refusal)
            rec.reraise(error)
        return constant(element[0], dtype)
    number = as_symbol(value)
    if number.weak and number.dtype.kind == "c" and dtype.kind not in "bc":
        rec.raises(TypeError, f"a Python complex cannot be stored as {dtype}")
    if dtype.kind in ("iu" if number.weak else "i" * checked) and not np.can_cast(
        number.dtype, dtype
    ):
        slot = Slot(0, None if number.weak else number.dtype)
        refusal = refusal or Call(error_of, (Literal(store_in), Literal(dtype.name), slot))
        rec.check_or_abort(in_range(number.operand, dtype), refusal, number.operand)
    if number.weak and number.dtype.kind == "i" and dtype.kind in "fc":
        return rec.cast(rec.cast(number.operand, FLOAT.dtype), dtype)
    return rec.cast(number.operand, dtype)


def _drops_imag(value: Any, dtype: DType) -> bool:
    return isinstance(value, np.generic) and dtype.kind not in "bc"


def in_range(operand: Operand, dtype: DType) -> Operand:
    """Whether the number, cut to a whole one, lies in the range of an integer dtype."""
    rec, info, kind = current(), np.iinfo(dtype), dtype_of(operand)
    if kind.kind in "fc":
        whole = rec.scalar("trunc", FLOAT.dtype, rec.cast(operand, FLOAT.dtype))
        low, past = constant(info.min, FLOAT.dtype), constant(info.max + 1, FLOAT.dtype)
        return rec.both(test("greater_equal", whole, low), test("less", whole, past))
    if kind == np.uint64:
        return test("less_equal", operand, constant(info.max, kind))
    size, high = as_affine(rec.cast(operand, INT.dtype)), min(info.max, INT64_RANGE[1])
    return rec.both(
        integers.at_least(rec, size, info.min), integers.at_least(rec, Affine(high), size)
    )


def compare_sizes(function: str, a: Affine, b: Affine) -> Operand:
    rec = current()
    if function in ("equal", "not_equal"):
        result = integers.equal(rec, a, b)
    else:
        first, second = (a, b) if function in ("less", "greater_equal") else (b, a)
        result = integers.at_least(rec, first, second)
    return rec.negate(result) if function in ("not_equal", "less", "greater") else result


def size_arithmetic(function: str, *sizes: Affine) -> Operand | None:
    """int64 arithmetic in a form that proofs can follow, if it cannot wrap."""
    rec, a, b = current(), sizes[0], sizes[-1]
    if function in COMPARISONS:
        return compare_sizes(function, a, b)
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


def _exact(function: str, a: Affine, b: Affine) -> Affine:
    """Python's sum, difference or product of two ints."""
    rec, result = current(), size_arithmetic(function, a, b)
    if result is None:
        rec.speculate(rec.negate(test(f"{function}_overflows", a, b)), OverflowError, _TOO_BIG)
        result = rec.scalar(function, INT.dtype, a, b)
    return as_affine(result)


def _widen(number: SymScalar, dtype: DType, exactly: bool) -> Operand:
    """Python compares and divides ints exactly, which a float can only follow up to 2**53."""
    rec, operand = current(), number.operand
    if exactly and isinstance(operand, Affine) and dtype.kind in "fc":
        small = [
            integers.at_least(rec, operand, -(2**53)),
            integers.at_least(rec, Affine(2**53), operand),
        ]
        rec.speculate(rec.both(*small), OverflowError, "a Python int beyond 2**53 meets a float")
    return rec.cast(operand, dtype)


def python_binary(function: str, left: Any, right: Any) -> Any:
    """An operator between two Python numbers. `function` names the ufunc that is most like it."""
    rec = current()
    if is_huge(left) or is_huge(right):
        give_up(_TOO_BIG, "use floats or NumPy's integers")
    a, b = as_symbol(left), as_symbol(right)
    dtype = np.result_type(a.dtype, b.dtype)
    if function in _BITWISE and dtype.kind == "b":
        return scalar(rec.scalar(function, dtype, a.operand, b.operand), True)
    negative_power = function == "power" and type(right) is int and right < 0
    dtype = np.result_type(dtype, float if function == "divide" or negative_power else int)
    exactly = function in COMPARISONS or (function == "divide" and a.dtype == b.dtype)
    x, y = _widen(a, dtype, exactly), _widen(b, dtype, exactly)
    unordered = dtype.kind == "c" and function in (*COMPARISONS[2:], "floor_divide", "remainder")
    if unordered or (dtype.kind != "i" and (function in _BITWISE or "shift" in function)):
        rec.raises(TypeError, f"unsupported operand type(s) for `{function}`")
    if function in ("divide", "floor_divide", "remainder"):
        rec.check_with_message(nonzero(b.operand), ZeroDivisionError, "division by zero")
    if isinstance(x, Affine) and isinstance(y, Affine):
        return scalar(_int_binary(function, x, y), True)
    if function == "power":
        return scalar(_float_power(SymScalar(x, True), SymScalar(y, True)), True)
    return scalar(
        rec.scalar(function, BOOL.dtype if function in COMPARISONS else dtype, x, y), True
    )


def _int_binary(function: str, a: Affine, b: Affine) -> Operand:
    rec = current()
    if function in ("add", "subtract", "multiply"):
        return _exact(function, a, b)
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
        rec.speculate(rec.negate(wraps), OverflowError, _TOO_BIG)
    result = size_arithmetic(function, a, b) or rec.scalar(function, INT.dtype, a, b)
    if function == "left_shift":
        back = rec.scalar("right_shift", INT.dtype, result, b)
        rec.speculate(integers.equal(rec, as_affine(back), a), OverflowError, _TOO_BIG)
    return result


def _int_power(a: Affine, b: Affine) -> Operand:
    rec = current()
    if b.known is not None and b.known <= 4:
        result = Affine(1)
        for _ in range(b.known):
            result = _exact("multiply", result, a)
        return result
    rec.speculate(integers.at_least(rec, b, 0), ValueError, "an int to a negative power is a float")
    rough = rec.scalar("power", FLOAT.dtype, rec.cast(a, FLOAT.dtype), rec.cast(b, FLOAT.dtype))
    bound = constant(2.0**63 - 2.0**20, FLOAT.dtype)
    fits = test("less", rec.scalar("absolute", FLOAT.dtype, rough), bound)
    rec.speculate(fits, OverflowError, _TOO_BIG)
    return rec.scalar("power", INT.dtype, a, b)


def _float_power(a: SymScalar, b: SymScalar) -> Operand:
    rec, x, y = current(), a.operand, b.operand
    exponent = known(y)
    result = (
        rec.scalar("square", a.dtype, x) if exponent == 2 else rec.scalar("power", a.dtype, x, y)
    )
    unbounded = rec.negate(rec.both(test("isfinite", x), test("isfinite", y)))
    if a.dtype.kind == "f" and (exponent is None or not float(exponent).is_integer()):
        real = rec.either(rec.negate(test("isnan", result)), unbounded)
        rec.speculate(real, ValueError, "a negative float to a fractional power is complex")
    require_like(rec.either(test("isfinite", result), unbounded), operator.pow, a, b)
    return result


def python_unary(function: str, number: SymScalar) -> Any:
    rec = current()
    operand = rec.cast(number.operand, np.result_type(number.dtype, int))
    if isinstance(operand, Affine):
        if function == "invert":
            return scalar(rec.scalar("invert", INT.dtype, operand), True)
        negated = operand if function == "positive" else _exact("subtract", Affine(0), operand)
        return scalar(
            integers.maximum(rec, operand, negated) if function == "absolute" else negated, True
        )
    if function == "invert":
        rec.raises(TypeError, "bad operand type for unary ~")
    return scalar(
        rec.scalar(function, FLOAT.dtype if function == "absolute" else number.dtype, operand), True
    )


def to_int(number: SymScalar) -> Affine:
    """`int(number)`."""
    rec, operand = current(), number.operand
    if number.dtype.kind == "c":
        give_up("a complex number is converted to an int")
    if number.dtype.kind == "f":
        require_like(test("isfinite", operand), int, number)
    fits = TRUE if np.can_cast(number.dtype, INT.dtype) else in_range(operand, INT.dtype)
    rec.speculate(fits, OverflowError, _TOO_BIG)
    return as_affine(rec.cast(operand, INT.dtype))
