"""The elementwise functions, one row each. A row is named after its NumPy ufunc, if it has one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..values import INT64_RANGE


@dataclass(frozen=True)
class Function:
    """`kinds` are the dtype kinds of first operand that it takes; others go to NumPy."""

    kinds: str
    kernel: Callable[..., Any] | None = None  # Takes the array module first. Default: the ufunc.


def _overflows(operation: Callable[[int, int], int]) -> Function:
    """Whether exact arithmetic on two int64 scalars leaves 64 bits."""
    low, high = INT64_RANGE
    return Function("i", lambda xp, a, b: not low <= operation(int(a), int(b)) <= high)


def _complex(xp: Any, real: Any, imag: Any) -> Any:
    result = xp.array(real, xp.result_type(real, 1j))
    result.imag = imag
    return result


def _rows(kinds: str, names: str) -> dict[str, Function]:
    return {name: Function(kinds) for name in names.split()}


FUNCTIONS: dict[str, Function] = {
    "cast": Function("biufc", lambda xp, a: a),  # Unchecked; to the same dtype it is a copy.
    "where": Function("b", lambda xp, test, a, b: xp.where(test, a, b)),
    "real": Function("c", lambda xp, a: a.real),
    "imag": Function("c", lambda xp, a: a.imag),
    "complex": Function("f", _complex),
    "add_overflows": _overflows(operator.add),
    "subtract_overflows": _overflows(operator.sub),
    "multiply_overflows": _overflows(operator.mul),
    **_rows("biufc", "add multiply absolute equal not_equal isnan isinf isfinite"),
    **_rows("iufc", "subtract negative positive square reciprocal power sign conjugate"),
    **_rows("biuf", "less less_equal greater greater_equal minimum maximum fmin fmax"),
    **_rows("biuf", "floor ceil trunc"),
    **_rows("b", "logical_and logical_or logical_xor logical_not"),
    **_rows("biu", "bitwise_and bitwise_or bitwise_xor invert"),
    **_rows("iu", "left_shift right_shift gcd lcm bitwise_count"),
    **_rows("iuf", "floor_divide remainder fmod"),
    **_rows("fc", "divide sqrt exp log sin cos tan sinh cosh tanh"),
    **_rows("f", "exp2 expm1 log2 log10 log1p arcsin arccos arctan arcsinh arccosh arctanh"),
    **_rows("f", "cbrt fabs rint signbit copysign nextafter ldexp arctan2 hypot heaviside"),
    **_rows("f", "logaddexp logaddexp2 deg2rad rad2deg"),
}
