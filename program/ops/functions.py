"""The elementwise functions, one row each. A row is named after its NumPy ufunc, if it has one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..values import INT64_RANGE


@dataclass(frozen=True)
class Function:
    """`c` maps dtype kinds of the first operand to a C expression; other kinds go to NumPy.

    In an expression `{0}` is the first operand, `{bits}` its width, and `{f}` the suffix of libm's
    names. float16 is computed as float and then rounded, unless it has an entry "e". No expression
    may trap. Names in `ts_` are defined in the native back end's `numbers.h`.
    """

    c: Mapping[str, str]
    kernel: Callable[..., Any] | None = None  # Takes the array module first. Default: the ufunc.
    cost: int = 1  # Roughly, in additions.

    @property
    def kinds(self) -> str:
        return "".join(self.c).replace("e", "")


def _row(kernel: Callable[..., Any] | None = None, cost: int = 1, **c: str) -> Function:
    return Function(c, kernel, cost)


def _libm(name: str, arity: int = 1, cost: int = 20, **others: str) -> Function:
    return _row(None, cost, f=f"{name}{{f}}({', '.join(['{0}', '{1}'][:arity])})", **others)


def _analytic(name: str, cost: int = 20) -> Function:
    return _libm(name, cost=cost, c=f"ts_c{name}{{f}}({{0}})")


def _overflows(operation: Callable[[int, int], int]) -> Function:
    """Whether exact arithmetic on two int64 scalars leaves 64 bits."""
    low, high = INT64_RANGE
    return _row(
        lambda xp, a, b: not low <= operation(int(a), int(b)) <= high,
        i=f"ts_{operation.__name__}_overflows({{0}}, {{1}})",
    )


def _complex(xp: Any, real: Any, imag: Any) -> Any:
    result = xp.array(real, xp.result_type(real, 1j))
    result.imag = imag
    return result


def _extreme(wins: str, nan: str) -> Function:
    return _row(
        biu=f"{{0}} {wins} {{1}} ? {{0}} : {{1}}",
        f=f"({{0}} {wins} {{1}}) | ({nan} != {nan}) ? {{0}} : {{1}}",
    )


FUNCTIONS: dict[str, Function] = {
    "cast": _row(lambda xp, a: a, biufc="{0}"),  # Unchecked; to the same dtype it is a copy.
    "where": _row(lambda xp, test, a, b: xp.where(test, a, b), b="{0} ? {1} : {2}"),
    "real": _row(lambda xp, a: a.real, c="{0}.re"),
    "imag": _row(lambda xp, a: a.imag, c="{0}.im"),
    "complex": _row(_complex, f="ts_make{f}({0}, {1})"),
    "add_overflows": _overflows(operator.add),
    "subtract_overflows": _overflows(operator.sub),
    "multiply_overflows": _overflows(operator.mul),
    "add": _row(b="{0} | {1}", iuf="{0} + {1}", c="ts_make{f}({0}.re + {1}.re, {0}.im + {1}.im)"),
    "subtract": _row(iuf="{0} - {1}", c="ts_make{f}({0}.re - {1}.re, {0}.im - {1}.im)"),
    "multiply": _row(b="{0} & {1}", iuf="{0} * {1}", c="ts_cmul{f}({0}, {1})"),
    "divide": _row(cost=5, f="{0} / {1}", c="ts_cdiv{f}({0}, {1})"),
    "negative": _row(iuf="-{0}", c="ts_make{f}(-{0}.re, -{0}.im)"),
    "positive": _row(iufc="{0}"),
    "conjugate": _row(iuf="{0}", c="ts_make{f}({0}.re, -{0}.im)"),
    "square": _row(iuf="{0} * {0}", c="ts_cmul{f}({0}, {0})"),
    "absolute": _row(bu="{0}", i="{0} < 0 ? -{0} : {0}", f="fabs{f}({0})", c="ts_cabs{f}({0})"),
    "sign": _row(
        iu="({0} > 0) - ({0} < 0)",
        f="{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}",
        c="ts_csign{f}({0})",
    ),
    "reciprocal": _row(
        cost=5,
        i="({0} == 1) - ({0} == -1)",
        u="{0} == 1",
        f="1 / {0}",
        c="ts_cdiv{f}(ts_make{f}(1, 0), {0})",
    ),
    "power": _libm("pow", 2, 40, iu="ts_power({0}, {1})", c="ts_cpow{f}({0}, {1})"),
    "floor_divide": _row(
        cost=20,
        i="ts_quotient({0}, {1})",
        u="{1} ? {0} / {1} : 0",
        f="ts_floor_divide{f}({0}, {1})",
    ),
    "remainder": _row(
        cost=20, i="ts_modulo({0}, {1})", u="{1} ? {0} % {1} : 0", f="ts_remainder{f}({0}, {1})"
    ),
    "fmod": _libm("fmod", 2, i="{1} && {1} != -1 ? {0} % {1} : 0", u="{1} ? {0} % {1} : 0"),
    "equal": _row(biuf="{0} == {1}", c="({0}.re == {1}.re) & ({0}.im == {1}.im)"),
    "not_equal": _row(biuf="{0} != {1}", c="({0}.re != {1}.re) | ({0}.im != {1}.im)"),
    "less": _row(biuf="{0} < {1}"),
    "less_equal": _row(biuf="{0} <= {1}"),
    "greater": _row(biuf="{0} > {1}"),
    "greater_equal": _row(biuf="{0} >= {1}"),
    "isnan": _row(biu="0", f="{0} != {0}", c="({0}.re != {0}.re) | ({0}.im != {0}.im)"),
    "isinf": _row(biu="0", f="ts_isinf{f}({0})", c="ts_isinf{f}({0}.re) | ts_isinf{f}({0}.im)"),
    "isfinite": _row(
        biu="1", f="ts_isfinite{f}({0})", c="ts_isfinite{f}({0}.re) & ts_isfinite{f}({0}.im)"
    ),
    "minimum": _extreme("<", nan="{0}"),
    "maximum": _extreme(">", nan="{0}"),
    "fmin": _extreme("<", nan="{1}"),
    "fmax": _extreme(">", nan="{1}"),
    "logical_and": _row(b="{0} & {1}"),
    "logical_or": _row(b="{0} | {1}"),
    "logical_xor": _row(b="{0} ^ {1}"),
    "logical_not": _row(b="!{0}"),
    "bitwise_and": _row(biu="{0} & {1}"),
    "bitwise_or": _row(biu="{0} | {1}"),
    "bitwise_xor": _row(biu="{0} ^ {1}"),
    "invert": _row(b="!{0}", iu="~{0}"),
    "left_shift": _row(iu="(uint64_t){1} < {bits} ? (uint64_t){0} << {1} : 0"),
    "right_shift": _row(
        i="{0} >> ((uint64_t){1} < {bits} ? {1} : {bits} - 1)", u="{1} < {bits} ? {0} >> {1} : 0"
    ),
    "gcd": _row(cost=40, i="ts_gcd(ts_magnitude({0}), ts_magnitude({1}))", u="ts_gcd({0}, {1})"),
    "lcm": _row(cost=40, i="ts_lcm(ts_magnitude({0}), ts_magnitude({1}))", u="ts_lcm({0}, {1})"),
    "bitwise_count": _row(i="ts_count_bits(ts_magnitude({0}))", u="ts_count_bits({0})"),
    "signbit": _row(f="copysign{f}(1, {0}) < 0"),
    "heaviside": _row(f="{0} > 0 ? 1 : {0} < 0 ? 0 : {0} == 0 ? {1} : {0}"),
    "ldexp": _row(cost=20, f="ldexp{f}({0}, {1} > 9999 ? 9999 : {1} < -9999 ? -9999 : {1})"),
    "deg2rad": _row(f="{0} * (3.141592653589793{f} / 180)"),
    "rad2deg": _row(f="{0} * (180 / 3.141592653589793{f})"),
    "nextafter": _libm("nextafter", 2, e="ts_next_half({0}, {1})"),
    "copysign": _libm("copysign", 2, cost=1),
    "arctan2": _libm("atan2", 2, cost=40),
    "hypot": _libm("hypot", 2),
    "sqrt": _analytic("sqrt", cost=8),
    **{name: _analytic(name) for name in ("exp", "log", "sin", "cos", "tan")},
    **{name: _analytic(name) for name in ("sinh", "cosh", "tanh")},
    **{name: _libm(name) for name in ("exp2", "expm1", "log2", "log10", "log1p", "cbrt")},
    **{f"arc{name}": _libm(f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: _libm(name, cost=1, biu="{0}") for name in ("floor", "ceil", "trunc")},
    **{name: _libm(name, cost=1) for name in ("fabs", "rint")},
    **{name: _libm(f"ts_{name}", 2, cost=40) for name in ("logaddexp", "logaddexp2")},
}
