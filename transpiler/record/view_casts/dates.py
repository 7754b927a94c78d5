"""`datetime64` and `timedelta64`, arrays and scalars alike, and their arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand
from tostatic.program.types import DType
from tostatic.transpiler.calltime.numbers import is_huge
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values.array import SymArray, constant_array
from ..values.dispatch import (
    call,
    compare_unrelated,
    get_item,
    is_sequence,
    on_each,
    refuse_assignment,
    set_item,
    truth,
)
from ..values.folding import fold, is_constant
from ..values.numbers import is_number
from ..values.protocol import describe, symbolic
from ..values.scalars import UFUNCS, element_kind, may_be_promoted
from .date_units import NAT, converted, where
from .encoded import Encoded


class SymDates(Encoded):
    """`plain` has the ticks: an int64 array, or for a scalar an int64 number."""

    what = "date or duration"
    inner_axes = 0

    @staticmethod
    def of(ticks: Any, dtype: DType) -> SymDates:
        return SymDates(ticks, dtype, is_number(ticks))

    @staticmethod
    def constant(real: Any) -> SymDates:
        ticks = real.view(np.int64)
        if isinstance(real, np.ndarray):
            ticks = SymArray(constant_array(ticks.copy())).snapshot()
        return SymDates.of(ticks, real.dtype)

    def getitem(self, key: object) -> Any:
        item = SymDates.of(get_item(self.plain, key), self.dtype)
        return item if self.is_element else self.note_window(key, item)

    def setitem(self, key: object, value: object) -> None:
        if self.is_element:
            refuse_assignment(self)
        if not self.is_window(key, value):
            set_item(self.plain, key, ticks_of(value, self.dtype))

    def truth(self) -> Operand:
        return truth(self.plain) if self.dtype.kind == "m" else super().truth()

    def as_index(self) -> Affine | None:
        return None if self.dtype.kind == "M" else self.refuse("an index is")

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if other is None and self.is_element:
            return compare_unrelated(name, self, other)
        if not (is_number(other) or isinstance(other, SymArray | SymDates)):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        if name in ("eq", "ne") and _loop(UFUNCS[name], pair, may_fail=True) is None:
            return NotImplemented  # The operators answer where the ufuncs raise.
        return call(UFUNCS[name], *pair)

    def in_place(self, name: str, other: object) -> Any:
        return NotImplemented if self.is_element else call(UFUNCS[name], self, other, out=self)

    def unary(self, name: str) -> Any:
        return call(UFUNCS[name], self)


def refuse_clock(value: object) -> None:
    """NumPy reads the clock for these texts, so they are no constants."""
    if isinstance(value, str | bytes) and value.lower() in ("now", "today", b"now", b"today"):
        raise Unsupported("the current date is read", "pass it as an argument")


def parsed(value: object, dtype: DType) -> Any:
    refuse_clock(value)
    return fold(np.array, value, dtype)


def _scalar_type(cls: type, /, *args: Any) -> SymDates:
    """`np.datetime64(value, unit)` or `np.timedelta64(value, unit)`."""
    if is_constant(args):
        refuse_clock(*args[:1] or [None])
        return SymDates.constant(fold(cls, *args))
    value, *unit = args
    is_scalar = is_number(value) or (isinstance(value, SymDates) and value.is_element)
    if not is_scalar or not is_constant(tuple(unit)):
        raise Unsupported(f"{describe(value)} is converted to a `{cls.__name__}`")
    if isinstance(value, SymDates) and value.dtype.kind == "m" and cls is np.timedelta64:
        ticks_of(value, cls(0, *unit).dtype)  # It refuses the units that only NaT can go between.
    dtype = fold(cls, symbolic(value).specimen(), *unit).dtype
    return SymDates.of(ticks_of(value, dtype), dtype)


for _cls in (np.datetime64, np.timedelta64):
    primitive(_cls)(partial(_scalar_type, _cls))


def ticks_of(value: Any, dtype: DType) -> Any:
    """What an array of `dtype` holds once the value has been stored in it."""
    if isinstance(value, SymDates):
        return converted(value.plain, value.dtype, dtype)
    if is_sequence(value):
        return on_each(call(np.array, value, dtype), lambda array: array.held.plain)
    if value is None or isinstance(value, str):
        real = parsed(value, dtype)
        return converted(real.view(np.int64)[()], real.dtype, dtype)
    is_numeric = is_number(value) or isinstance(value, SymArray)
    if is_numeric and element_kind(value).dtype.kind == "i" and not may_be_promoted(value):
        fold(np.array, symbolic(value).specimen(), dtype)  # A date needs a unit.
        return value if isinstance(value, SymArray) else call(np.int64, value)
    raise Unsupported(f"{describe(value)} is converted to {dtype}")


def _loop(ufunc: np.ufunc, values: Any, may_fail: bool = False) -> tuple[DType, ...] | None:
    """The dtypes of the inner loop that NumPy picks, with that of the result last."""
    if any(map(may_be_promoted, values)) or any(map(is_huge, values)):
        raise Unsupported("a date meets a number whose type is not certain")
    given = [v.dtype if isinstance(v, SymDates) else element_kind(v).dtype for v in values]
    try:
        return tuple(ufunc.resolve_dtypes((*given, None)))
    except (TypeError, OverflowError) as error:
        return None if may_fail else current().reraise(error)


def _truncated(ticks: Any) -> Any:
    """Floats as ticks. Those that are not finite, or too large, are NaT."""
    return where(abs(ticks) < 2.0**63, call(np.ndarray.astype, ticks, np.int64), NAT)


def _divided(a: Any, b: Any) -> Any:
    """Towards zero, as in C."""
    return where(b == 0, NAT, (a - call(np.fmod, a, b)) // b)


def _as_float(ticks: Any) -> Any:
    return call(np.ndarray.astype, ticks, np.float64)


# By a ufunc and the kinds of its loop: the result if no operand is NaT, and that if one is.
_Rule = tuple[Callable[..., Any] | None, object]  # None stands for the ufunc itself.
_RULES: dict[tuple[str, str], _Rule] = {
    (name, kinds): rule
    for names, all_kinds, rule in [
        ("add subtract", "mm Mm mM MM", (None, NAT)),
        ("maximum minimum", "mm MM", (None, NAT)),
        ("negative positive absolute", "m", (None, NAT)),
        ("equal less less_equal greater greater_equal", "mm MM", (None, np.False_)),
        ("not_equal", "mm MM", (None, np.True_)),
        ("isnat isnan", "m M", (lambda a: a == NAT, np.True_)),
        ("multiply", "mi im", (None, NAT)),
        ("multiply", "mf", (lambda a, b: _truncated(_as_float(a) * b), NAT)),
        ("multiply", "fm", (lambda a, b: _truncated(a * _as_float(b)), NAT)),
        ("divide floor_divide", "mi", (_divided, NAT)),
        ("divide floor_divide", "mf", (lambda a, b: _truncated(_as_float(a) / b), NAT)),
        ("divide", "mm", (None, np.float64(np.nan))),
        ("floor_divide", "mm", (None, np.int64(0))),
        ("remainder", "mm", (lambda a, b: where(b == 0, NAT, a % b), NAT)),
    ]
    for name in names.split()
    for kinds in all_kinds.split()
}


def apply_ufunc(ufunc: np.ufunc, *values: Any, out: object = None) -> Any:
    """A ufunc with a date or a duration among its operands."""
    are_numeric = all(is_number(v) or isinstance(v, SymArray | SymDates) for v in values)
    if len(values) != ufunc.nin or ufunc.nout != 1 or not are_numeric:
        raise Declined
    *loop, dtype = _loop(ufunc, values) or ()
    rule = _RULES.get((ufunc.__name__, "".join(each.kind for each in loop)))
    fits = out is None or (
        isinstance(out, SymDates) and not out.is_element and out.dtype.kind == dtype.kind
    )
    if rule is None or not fits:
        raise Declined
    operands = [*map(_operand, values, loop)]
    result = rule[0](*operands) if rule[0] else call(ufunc, *operands)
    for operand, own in zip(operands, loop, strict=True):
        result = where(operand == NAT, rule[1], result) if own.kind in "mM" else result
    if isinstance(out, SymDates):
        call(np.positive, converted(result, dtype, out.dtype), out=out.plain)
        return out
    return SymDates.of(result, dtype) if dtype.kind in "mM" else result


def _operand(value: Any, dtype: DType) -> Any:
    """An operand in the dtype of the loop. A 0-d array is read as a scalar."""
    if isinstance(value, SymDates):
        value = converted(value.plain, value.dtype, dtype)
    else:
        value = call(np.float64 if dtype.kind == "f" else np.int64, value)
    return get_item(value, ()) if isinstance(value, SymArray) and not value.ndim else value
