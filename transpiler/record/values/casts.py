"""A number on its way into an array, with NumPy's range checks."""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program.ir import Operand
from tostatic.program.recipes import Call, Literal, ObjectRecipe, Slot, error_of, store_in
from tostatic.program.types import FLOAT, DType
from tostatic.program.values import FALSE, constant
from ..core.recorder import current
from .arithmetic import in_range
from .cases import Case
from .scalars import SymScalar, as_symbol, for_each_kind, scalar


def convert(
    value: Any, dtype: DType, checked: bool = True, refusal: ObjectRecipe | None = None
) -> Operand:
    """A number as NumPy stores it in an array of `dtype`.

    Python numbers must fit. NumPy scalars must fit a signed integer, if `checked`. A `refusal`
    takes the place of the error for one that does not.
    """
    if type(value) is float and dtype.char == "d":
        return constant(value, dtype)
    if type(value) is SymScalar and not value.others and value.dtype == dtype:
        return value.operand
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
    if any(_is_converted_otherwise(case, number, dtype) for case in number.others):

        def converted(one: object) -> Any:
            return scalar(convert(one, dtype, checked, refusal), False)

        return as_symbol(for_each_kind(converted, lambda kind: kind.weak, [number])).operand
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


def _is_converted_otherwise(case: Case, number: SymScalar, dtype: DType) -> bool:
    """Whether it matters that a promoted number is Python's in one case, and NumPy's in another."""
    if case.kind.weak == number.weak or np.can_cast(number.dtype, dtype):
        return False
    if number.dtype.kind == "c":
        return dtype.kind not in "bc"
    is_harmless = case.constant is not None and 0 <= case.value <= 127
    return not is_harmless and (dtype.kind in "iu" or number.dtype.kind == "i")


def _drops_imag(value: object, dtype: DType) -> bool:
    return isinstance(value, np.generic) and dtype.kind not in "bc"
