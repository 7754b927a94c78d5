"""The elementwise functions, one row each. A row is named after its NumPy ufunc, if it has one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..quick_dataclass import dataclass
from ..special import polygamma, scipy_kernel
from ..types import INT64_RANGE

_LN2 = 0.6931471805599453


@dataclass(frozen=True)
class FunctionRow:
    """`c` maps dtype kinds of the first operand to a C expression; other kinds go to NumPy.

    In an expression `{0}` is the first operand, `{bits}` its width, and `{f}` the suffix of libm's
    names. float16 is computed as float and then rounded, unless it has an entry "e". The entries
    "v", "w" and "x" serve signed integers, unsigned ones and floats in a vectorised loop. No
    expression may trap. Names in `ts_` are defined in `runtime/codegen/csrc/`.

    `partials` are the derivatives by each operand, as formulas in the operands `a`, `b`, `c` and
    the result `y`; a boolean one selects. A formula that names `t` is the product of the slope and
    the incoming derivative `t`, which may be in range where the slope alone is not. Where complex
    numbers need other formulas, `wirtinger` has the derivatives by `a` and by its conjugate.
    """

    c: Mapping[str, str]
    kernel: Callable[..., Any] | None = None  # Takes the array module first. Default: the ufunc.
    cost: int = 1  # Roughly, in additions.
    partials: str = ""
    wirtinger: str = ""
    formula: str = ""  # The value of a row of `SLOPES`.
    vectorizes: bool = True  # False if it takes floats one at a time, even in a vectorised loop.

    @cached_property
    def kinds(self) -> str:
        return "".join(kinds for kinds in self.c if kinds not in ("e", "v", "w", "x"))


def _row(
    kernel: Callable[..., Any] | None = None,
    cost: int = 1,
    d: str = "",
    dz: str = "",
    vectorizes: bool = True,
    **c: str,
) -> FunctionRow:
    """`d` is `partials`, `dz` is `wirtinger`, and the other keywords are the entries of `c`."""
    return FunctionRow(c, kernel, cost, d, dz, vectorizes=vectorizes)


def _libm(name: str, arity: int = 1, cost: int = 20, **others: Any) -> FunctionRow:
    return _row(None, cost, f=f"{name}{{f}}({', '.join(['{0}', '{1}'][:arity])})", **others)


def _analytic(name: str, d: str, cost: int = 20, dz: str = "") -> FunctionRow:
    return _libm(name, cost=cost, d=d, dz=dz, c=f"ts_c{name}{{f}}({{0}})")


def _special(name: str, c: str, d: str, cost: int = 20) -> FunctionRow:
    return _row(scipy_kernel(name), cost, d, f=c)


def _overflows(operation: Callable[[int, int], int]) -> FunctionRow:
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


def _power(xp: Any, a: Any, b: Any) -> Any:
    """Never raises, as it may run ahead of its check. NumPy's scalars take no short cut for 0.5."""
    b = xp.maximum(b, 0) if b.dtype.kind == "i" else b
    return xp.power(a, b) if a.ndim or b.ndim else a**b


def _extreme(wins: str, nan: str) -> FunctionRow:
    """Operands that tie share the derivative equally."""
    tests = (f"a {wins} b", f"b {wins} a") if nan == "{0}" else ("a == y", "b == y")
    return _row(
        d=", ".join(f"where(a == b, 0.5 * t, where({test}, t, 0))" for test in tests),
        b="{0} & {1}" if wins == "<" else "{0} | {1}",
        iu=f"{{0}} {wins} {{1}} ? {{0}} : {{1}}",
        f=f"{nan} != {nan} ? {{0}} : {{0}} {wins} {{1}} ? {{0}} : {{1}}",
    )


FUNCTIONS: dict[str, FunctionRow] = {
    "cast": _row(lambda xp, a: a, biufc="{0}", d="1"),  # Unchecked; to the same dtype it is a copy.
    "where": _row(lambda xp, test, a, b: xp.where(test, a, b), b="{0} ? {1} : {2}", d="0, a, ~a"),
    "real": _row(lambda xp, a: a.real, c="{0}.re", d="1"),
    "imag": _row(lambda xp, a: a.imag, c="{0}.im", d="-1j"),
    "complex": _row(_complex, f="ts_make{f}({0}, {1})", d="1, 1j"),
    "add_overflows": _overflows(operator.add),
    "subtract_overflows": _overflows(operator.sub),
    "multiply_overflows": _overflows(operator.mul),
    "add": _row(
        b="{0} | {1}", iuf="{0} + {1}", c="ts_make{f}({0}.re + {1}.re, {0}.im + {1}.im)", d="1, 1"
    ),
    "subtract": _row(iuf="{0} - {1}", c="ts_make{f}({0}.re - {1}.re, {0}.im - {1}.im)", d="1, -1"),
    "multiply": _row(
        b="{0} & {1}", iu="{0} * {1}", f="TS_ROUNDED({0} * {1})", c="ts_cmul{f}({0}, {1})", d="b, a"
    ),
    "divide": _row(cost=5, f="{0} / {1}", c="ts_cdiv{f}({0}, {1})", d="1 / b, quotient(t, -y, b)"),
    "negative": _row(iuf="-{0}", c="ts_make{f}(-{0}.re, -{0}.im)", d="-1"),
    "positive": _row(iufc="{0}", d="1"),
    "conjugate": _row(iuf="{0}", c="ts_make{f}({0}.re, -{0}.im)", d="1", dz="0, 1"),
    "square": _row(iu="{0} * {0}", f="TS_ROUNDED({0} * {0})", c="ts_cmul{f}({0}, {0})", d="2 * a"),
    "absolute": _row(
        bu="{0}",
        i="{0} < 0 ? -{0} : {0}",
        f="fabs{f}({0})",
        c="ts_cabs{f}({0})",
        d="conjugate(sign(a))",
    ),
    "sign": _row(
        iu="({0} > 0) - ({0} < 0)",
        f="{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}",
        c="ts_csign{f}({0})",
        d="0",
        dz="0.5 / absolute(a), -0.5 * y * y / absolute(a)",
    ),
    "reciprocal": _row(
        cost=5,
        i="({0} == 1) - ({0} == -1)",
        u="{0} == 1",
        f="1 / {0}",
        c="ts_cdiv{f}(ts_make{f}(1, 0), {0})",
        d="quotient(t, -y, a)",
    ),
    "power": _row(
        _power,
        40,
        f="pow{f}({0}, {1})",
        iu="ts_power({0}, {1})",
        c="ts_cpow{f}({0}, {1})",
        d="scale(b, a ** (b - 1)), power_slope(a, b, y)",
    ),
    "floor_divide": _row(
        cost=20,
        vectorizes=False,
        i="ts_quotient({0}, {1})",
        v="TS_QUOTIENT_IN_LANES({0}, {1})",
        u="{1} ? {0} / {1} : 0",
        w="TS_UNSIGNED_IN_LANES({bits}, {0}, {1})",
        f="ts_floor_divide{f}(ts_fmod{f}({0}, {1}), {0}, {1})",
        x="ts_floor_divide{f}(ts_lane_fmod{f}({0}, {1}), {0}, {1})",
        d="0, 0",
    ),
    "remainder": _row(
        cost=20,
        vectorizes=False,
        i="ts_modulo({0}, {1})",
        v="{1} ? {0} - TS_QUOTIENT_IN_LANES({0}, {1}) * {1} : 0",
        u="{1} ? {0} % {1} : 0",
        w="{1} ? {0} - TS_UNSIGNED_IN_LANES({bits}, {0}, {1}) * {1} : 0",
        f="ts_remainder{f}(ts_fmod{f}({0}, {1}), {1})",
        x="ts_remainder{f}(ts_lane_fmod{f}({0}, {1}), {1})",
        d="1, -floor_divide(a, b)",
    ),
    "fmod": _libm(
        "ts_fmod",
        2,
        vectorizes=False,
        x="ts_lane_fmod{f}({0}, {1})",
        i="{1} && {1} != -1 ? {0} % {1} : 0",
        u="{1} ? {0} % {1} : 0",
        d="1, rint((y - a) / b)",
    ),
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
    "heaviside": _row(f="{0} > 0 ? 1 : {0} < 0 ? 0 : {0} == 0 ? {1} : {0}", d="0, a == 0"),
    "ldexp": _row(cost=20, f="ts_ldexp{f}({0}, {1})", d="2.0**b, 0"),
    "deg2rad": _row(f="TS_ROUNDED({0} * (3.141592653589793{f} / 180))", d="0.017453292519943295"),
    "rad2deg": _row(f="TS_ROUNDED({0} * (180 / 3.141592653589793{f}))", d="57.29577951308232"),
    "nextafter": _libm("nextafter", 2, e="ts_next_half({0}, {1})", d="1, 0"),
    "copysign": _libm("copysign", 2, cost=1, d="sign(a) * sign(y), 0"),
    "arctan2": _libm("atan2", 2, cost=40, d="arctan2_slope(a, b), -arctan2_slope(b, a)"),
    "hypot": _libm("hypot", 2, d="hypot_slope(a, b, y), hypot_slope(b, a, y)"),
    "sqrt": _analytic("sqrt", "0.5 / y", cost=8),
    "exp": _analytic("exp", "y"),
    "log": _analytic("log", "1 / a"),
    "sin": _analytic("sin", "cos(a)"),
    "cos": _analytic("cos", "-sin(a)"),
    "tan": _analytic("tan", "1 + y * y", dz="sech_squared(1j * a), 0"),
    "sinh": _analytic("sinh", "cosh(a)"),
    "cosh": _analytic("cosh", "sinh(a)"),
    "tanh": _analytic("tanh", "sech_squared(a)"),
    "exp2": _libm("exp2", d=f"{_LN2} * y"),
    "expm1": _libm("expm1", d="exp(a)"),
    "log2": _libm("log2", d="1.4426950408889634 / a"),
    "log10": _libm("log10", d="0.4342944819032518 / a"),
    "log1p": _libm("log1p", d="1 / (1 + a)"),
    "cbrt": _libm("ts_cbrt", d="1 / (3 * y * y)"),
    "arcsin": _libm("asin", d="1 / sqrt(one_minus_square(a))"),
    "arccos": _libm("acos", d="-1 / sqrt(one_minus_square(a))"),
    "arctan": _libm("atan", d="arctan_slope(a)"),
    "arcsinh": _libm("asinh", d="1 / hypot(a, 1)"),
    "arccosh": _libm("acosh", d="1 / (sqrt(a - 1) * sqrt(a + 1))"),
    "arctanh": _libm("atanh", d="1 / one_minus_square(a)"),
    "fabs": _libm("fabs", cost=1, d="sign(a)"),
    "rint": _libm("rint", cost=1, d="0"),
    **{name: _libm(name, cost=1, biu="{0}", d="0") for name in ("floor", "ceil", "trunc")},
    "logaddexp": _libm("ts_logaddexp", 2, cost=40, d="logistic(a - b), logistic(b - a)"),
    "logaddexp2": _libm(
        "ts_logaddexp2", 2, cost=40, d=f"logistic({_LN2} * (a - b)), logistic({_LN2} * (b - a))"
    ),
    "expit": _special("expit", "1 / (1 + exp{f}(-{0}))", "0.25 * sech_squared(0.5 * a)"),
    "erf": _special("erf", "erf{f}({0})", "1.1283791670955126 * exp(-a * a)"),
    "erfc": _special("erfc", "erfc{f}({0})", "-1.1283791670955126 * exp(-a * a)"),
    "gammaln": _special("gammaln", "ts_gammaln({0})", "digamma(a)", cost=80),
    "digamma": _special("digamma", "ts_digamma({0})", "polygamma(1.0, a)", cost=80),
    "polygamma": _row(
        polygamma, 300, "0, polygamma(a + 1, b)", vectorizes=False, f="ts_polygamma({0}, {1})"
    ),
    # The product of the chain rule: zero where a factor is, even against a NaN.
    "scale": _row(
        lambda xp, a, b: xp.where(b == 0, b, a) * xp.where(a == 0, a, b),
        f="ts_scale{f}({0}, {1})",
        x="({0} != 0) & ({1} != 0) ? {0} * {1} : 0",
        c="ts_cscale{f}({0}, {1})",
        d="b, a",
    ),
}


# A power of two float64 scalars takes long, and needs to be called only once.
SCALAR_POWER = replace(
    FUNCTIONS["power"], partials="scale(b, lower_power(a, b, y)), power_slope(a, b, y)"
)


def _slope(formula: str, d: str) -> FunctionRow:
    return FunctionRow({}, partials=d, formula=formula)


# Formulas above may use these. Each has derivatives of its own, because those of its formula would
# cancel or overflow. No back end knows them: in the end each is replaced by its formula.
SLOPES: dict[str, FunctionRow] = {
    "one_minus_square": _slope("(1 - a) * (1 + a)", d="-2 * a"),
    "sech_squared": _slope(
        "4 * (e := exp(2 * where(real(a) < 0, a, -a))) / (1 + e) ** 2", d="-2 * tanh(a) * y"
    ),
    "logistic": _slope("1 / (1 + exp(-a))", d="0.25 * sech_squared(0.5 * a)"),
    "arctan_slope": _slope("1 / (1 + a * a)", d="-2 * scale(a, y) * y"),
    "arctan2_slope": _slope(
        "1 / (b + a * (a / b))",
        d="-2 * scale(y, arctan2_slope(b, a)), ((q := arctan2_slope(b, a)) - y) * (q + y)",
    ),
    # `a * b / c`, which is zero where a factor is.
    "quotient": _slope(
        "where((a == 0) | (b == 0), 0, a * b * (1 / c))",
        d="quotient(t, b, c), quotient(t, a, c), quotient(t, -y, c)",
    ),
    # The third operand is the function's result, which the derivatives by the others account for.
    "power_slope": _slope(
        "scale(c, log(a))", d="scale(a ** (b - 1), 1 + scale(b, log(a))), scale(y, log(a)), 0"
    ),
    # `a ** (b - 1)` from `c = a ** b`. Where the quotient serves, libm returns at once.
    "lower_power": _slope(
        "where(q := ((m := absolute(c)) > 1e-290) & (m < 1e290), c / a, a ** where(q, 0, b - 1))",
        d="scale(b - 1, a ** (b - 2)), power_slope(a, b - 1, y), 0",
    ),
    "hypot_slope": _slope("where(c == 0, 0, a / c)", d="b / c * (b / c / c), -y * (b / c / c), 0"),
}
