"""The numeric builtins, NumPy's scalar types, and the functions of `math`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand
from tostatic.program.types import FLOAT, INT, DType
from tostatic.program.values import constant
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..foreign import host_calls
from ..numpy import exact, shapes
from ..values import arithmetic, dispatch, indices
from ..values.array import SymArray, only_element, without_subclass
from ..values.casts import convert
from ..values.dispatch import get_item, integer
from ..values.folding import fold, is_constant
from ..values.numbers import is_number
from ..values.protocol import describe
from ..values.proxy import Proxy
from ..values.scalars import SymScalar, as_bool, as_symbol, may_be_promoted, scalar
from ..values.text import LazyCall
from . import strings

_COMPLEX = np.dtype(complex)


def _number(value: object) -> SymScalar:
    """The argument of `float` and its like. Declines constants, which Python converts itself."""
    value = without_subclass(value)
    if isinstance(value, SymArray) and not value.ndim:
        return SymScalar(only_element(value.operand), False)
    if isinstance(value, SymScalar):
        return value
    if isinstance(value, Proxy):
        raise Unsupported(f"{describe(value)} is converted to a number", "take an element of it")
    raise Declined


def _to_int(number: SymScalar) -> Affine:
    return arithmetic.to_int(number.operand, number.weak)


def _real(value: object) -> Operand:
    number = as_symbol(value) if is_number(value) else _number(value)
    if number.dtype.kind == "c":
        raise Unsupported("a complex number is used as a float", "take its `.real`")
    return current().cast(number.operand, FLOAT.dtype)


@primitive(bool, operator.truth)
def _bool(value: object = False, /) -> Any:
    return as_bool(dispatch.truth(value))


@primitive(math.trunc)
def _trunc(value: object, /) -> Any:
    return scalar(_to_int(_number(value)), True) if isinstance(value, Proxy) else fold(int, value)


@primitive(int)
def _int(value: object, /, *base: object) -> Any:
    if isinstance(value, LazyCall):
        return strings.parse_int(value, *base)
    if base:
        raise Declined
    return _trunc(value)


@primitive(float)
def _float(value: object, /) -> Any:
    if isinstance(value, LazyCall):
        return strings.parse_float(value)
    return scalar(_real(_number(value)), True)


@primitive(complex)
def _complex(real: object, imag: object = None, /) -> Any:
    rec = current()
    if imag is None:
        return scalar(rec.cast(_number(real).operand, _COMPLEX), True)
    return scalar(rec.scalar("complex", _COMPLEX, _real(real), _real(imag)), True)


def _rounding(function: str) -> Callable[..., Any]:
    def rounded(value: object, /) -> Any:
        number = _number(value)
        if number.dtype.kind == "f":
            number = SymScalar(current().scalar(function, FLOAT.dtype, _real(number)), True)
        return scalar(_to_int(number), True)

    return rounded


primitive(math.floor)(_rounding("floor"))
primitive(math.ceil)(_rounding("ceil"))


@primitive(round)
def _round(number: object, ndigits: object = None) -> Any:
    if ndigits is None and isinstance(number, Proxy):
        return _rounding("rint")(number)
    return host_calls.call_pure(round, (number, ndigits), {})


def _scalar_type(dtype: DType) -> Callable[..., Any]:
    def cast(value: object = 0, /) -> Any:
        if is_number(value):
            return scalar(convert(value, dtype, checked=False), False)
        array = shapes.asarray(value, dtype)
        return array if array.ndim else get_item(array, ())

    return cast


for _dtype in {np.dtype(code).type: np.dtype(code) for code in "?bhilqBHILQefdFD"}.values():
    primitive(_dtype.type)(_scalar_type(_dtype))


def _extreme(pick: Callable[[Affine, Affine], Affine]) -> Callable[..., Any]:
    def of_ints(first: object, second: object, /, *more: object) -> Any:
        """On Python ints the result keeps its bounds; the prelude has the general form."""
        values = (first, second, *more)
        if any(kind_of(n) != (INT.dtype, True) or may_be_promoted(n) for n in values):
            raise Declined
        sizes = [integer(as_symbol(value)) for value in values]
        return scalar(reduce(pick, sizes), True)

    return of_ints


primitive(min)(_extreme(indices.least))
primitive(max)(_extreme(indices.greatest))


def _succeeds(name: str, operands: Sequence[Operand], result: Operand) -> Operand:
    """`math` raises where the result is NaN or infinite, and no argument is as bad.

    The common functions have shorter tests.
    """
    rec, test = current(), arithmetic.test
    if name in ("sqrt", "log", "log2", "log10"):
        below = "less" if name == "sqrt" else "less_equal"
        return rec.negate(test(below, operands[0], constant(0, FLOAT.dtype)))
    if name in ("sin", "cos", "tan"):
        return rec.negate(test("isinf", *operands))
    if name == "exp":
        return rec.either(rec.negate(test("isinf", result)), test("isinf", *operands))
    nan, infinite = (rec.either(*(test(t, o) for o in operands)) for t in ("isnan", "isinf"))
    return rec.either(test("isfinite", result), nan, rec.both(infinite, test("isinf", result)))


def _math(function: Callable[..., float], name: str) -> Callable[..., Any]:
    def checked(*args: object) -> Any:
        if is_constant(args) or len(args) != getattr(np, name).nin:
            raise Declined
        is_rounded = exact.may_round_differently(name, FLOAT.dtype)
        if is_rounded and function is math.hypot:  # Python has an algorithm of its own.
            raise Declined
        rec, operands = current(), [_real(arg) for arg in args]
        if name.startswith("is"):
            return scalar(arithmetic.test(name, *operands), True)
        result = rec.scalar(f"libm_{name}" if is_rounded else name, FLOAT.dtype, *operands)
        if name not in _TOTAL:
            arithmetic.require_like(_succeeds(name, operands, result), function, *operands)
        return scalar(result, True)

    return checked


_TOTAL = ("fabs", "tanh", "arctan", "arctan2", "copysign", "hypot", "cbrt", "deg2rad", "rad2deg")
_NAMESAKES = """sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt fabs fmod
hypot copysign isnan isinf isfinite"""
_MATH = {name: name for name in _NAMESAKES.split()}
_MATH |= {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
_MATH |= {"pow": "power", "radians": "deg2rad", "degrees": "rad2deg"}
for _own, _name in _MATH.items():
    primitive(getattr(math, _own))(_math(getattr(math, _own), _name))


def _error_function(name: str) -> Callable[..., Any]:
    def unchecked(x: object, /) -> Any:
        if is_constant(x) or exact.may_round_differently(name, FLOAT.dtype):
            raise Declined
        return scalar(current().scalar(name, FLOAT.dtype, _real(x)), True)

    return unchecked


for _name in ("erf", "erfc"):
    primitive(getattr(math, _name))(_error_function(_name))


@primitive(pow)
def _pow(base: object, exp: object, mod: object = None) -> Any:
    return (
        dispatch.binary("pow", base, exp)
        if mod is None
        else host_calls.call_pure(pow, (base, exp, mod), {})
    )
