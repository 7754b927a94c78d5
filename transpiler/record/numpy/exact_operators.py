"""Where an operator on NumPy's values rounds differently from its ufunc, in an exact recording.

Scalars have arithmetic of their own. `**` on an array calls other ufuncs for some exponents. And a
large array that nothing else refers to is overwritten with the result, even if that takes swapping
the operands, which changes the bits of a complex product and the layout of the result.
"""

from __future__ import annotations

import dis
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Operand
from tostatic.program.types import DType, Packing
from tostatic.program.values import is_array, same_shape
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.registry import primitive
from ..core.facts import Fact
from ..core.frames import Frame
from ..core.recorder import current
from ..values import exact_numbers
from ..values.array import SymArray
from ..values.casts import convert
from ..values.dispatch import binary, branch, call
from ..values.scalars import apply_operator, scalar
from .exact_layouts import OWNS_MEMORY

_ELIDED_BYTES = 256 * 1024
_COMMUTATIVE = (np.add, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ELIDING = (*_COMMUTATIVE, np.subtract, np.divide, np.floor_divide, np.left_shift, np.right_shift)
_BIRTH = Fact[dict[Frame, int]]()  # Of an array: the instruction that each open frame was at.


def note_births(results: Sequence[Operand]) -> None:
    for array in filter(is_array, results):
        _BIRTH.note(array, {frame: frame.running.f_lasti for frame in current().frames.stack})


@primitive(apply_operator)
def _apply_operator(ufunc: np.ufunc, *values: Any, **out: Any) -> Any:
    if not all(map(kind_of, values)):
        return _on_arrays(ufunc, *values, **out)
    result = _on_scalars(ufunc, values)
    return call(ufunc, *values) if result is None else scalar(result, False)


def _on_scalars(ufunc: np.ufunc, values: Sequence[Any]) -> Operand | None:
    """None where the ufunc gives the same. NumPy calls that if neither dtype holds the other."""
    kinds = [kind for each in values if (kind := kind_of(each))]
    dtype = np.result_type(*(kind.cls(0) for kind in kinds))
    own = {"f": (np.power,), "c": (np.multiply, np.absolute)}.get(dtype.kind, ())
    if ufunc not in own or (dtype, False) not in kinds:
        return None
    operands = [convert(each, dtype, checked=False) for each in values]
    if ufunc is np.absolute:
        return exact_numbers.magnitude(*operands)
    if ufunc is np.multiply:
        return exact_numbers.product(*operands, cls=dtype.type)
    rec, wide = current(), np.promote_types(dtype, np.float32)
    return rec.cast(rec.scalar("libm_power", wide, *(rec.cast(o, wide) for o in operands)), dtype)


def _on_arrays(ufunc: np.ufunc, a: Any, b: Any, **out: Any) -> Any:
    if ufunc is np.power and _is_plain_array(a) and a.dtype.kind in "fc":
        return _power(a, b, (2, 0.5, -1), out)
    if not out and ufunc in _ELIDING and _shows_elision(ufunc, a, b):
        if _is_temporary(a, b):
            return _if_elided(ufunc, a, b, (a, b))
        if ufunc in _COMMUTATIVE and _is_temporary(b, a) and _swaps_for(_class_of(a)):
            return _if_elided(ufunc, b, a, (a, b))
    return call(ufunc, a, b, **out)


def _is_plain_array(value: object) -> bool:
    return isinstance(value, SymArray)


def _class_of(value: object) -> type:
    return kind.cls if (kind := kind_of(value)) else np.ndarray


class _Spy(np.ndarray[Any, Any]):
    """An operator on it gives the ufunc that NumPy would call."""

    def __array_ufunc__(self, ufunc: np.ufunc, *args: Any, **kwargs: Any) -> np.ufunc:
        return ufunc


@cache
def _ufunc_of_power(dtype: DType, cls: type, exponent: float) -> Any:
    given = np.array(exponent) if cls is np.ndarray else cls(np.array(exponent).astype(cls))
    return np.ones(1, dtype).view(_Spy) ** given if given == exponent else np.power


def _power(a: Any, b: Any, special: Sequence[float], out: dict[str, Any]) -> Any:
    kind = kind_of(b)
    if not special or not (kind or (_is_plain_array(b) and not b.ndim)):
        return call(np.power, a, b, **out)
    ufunc = _ufunc_of_power(a.dtype, _class_of(b), special[0])
    if ufunc is np.power or np.result_type(a.dtype, kind.cls(0) if kind else b.dtype) != a.dtype:
        return _power(a, b, special[1:], out)
    return branch(
        binary("eq", b, special[0]),
        lambda: call(ufunc, a, **out),
        lambda: _power(a, b, special[1:], out),
    )


def _shows_elision(ufunc: np.ufunc, a: Any, b: Any) -> bool:
    if not all(kind_of(each) or _is_plain_array(each) for each in (a, b)):
        return False
    if ufunc is np.multiply and _dtype_of(a).kind == _dtype_of(b).kind == "c":
        return True
    return _may_differ_in_order(a, b)


def _may_differ_in_order(a: Any, b: Any) -> bool:
    if not (_is_plain_array(a) and _is_plain_array(b) and a.ndim == b.ndim > 1):
        return False
    return bool(a.type.order != b.type.order or not (a.type.certain and b.type.certain))


def _dtype_of(value: Any) -> DType:
    dtype: DType = (kind_of(value) or value).dtype
    return dtype


def _is_temporary(array: Any, other: Any) -> bool:
    """Whether NumPy may overwrite the array: it is new, owns its memory, and has no name.

    The shapes need only be equal as far as this call shows. `_if_elided` makes sure of that.
    """
    rec = current()
    if not (_is_plain_array(array) and array.ndim and rec.frames.stack):
        return False
    frame, operand = rec.frames.stack[-1], array.operand
    born = (_BIRTH.recall(operand) or {}).get(frame)
    if (is_new := OWNS_MEMORY.recall(operand)) is None:
        is_new = base_of(operand, possible=True) is operand and array.type.packing > Packing.STRIDED
    if born is None or not is_new or not np.can_cast(_dtype_of(other), array.dtype):
        return False
    since = frame.running.f_code.co_code[born : frame.running.f_lasti : 2]
    if any(dis.opname[code].startswith(("STORE_", "POP_TOP")) for code in since):
        return False
    if not getattr(other, "ndim", 0) or same_shape(array.shape, other.shape):
        return True
    gaps = (rec.example(m - n) for m, n in zip(array.shape, other.shape, strict=False))
    return other.ndim == array.ndim and not any(gaps)


@cache
def _swaps_for(cls: type) -> bool:
    """Whether a left operand of this class lets NumPy overwrite the right one, on this platform."""
    addresses = []

    def temporary() -> Any:
        array = np.zeros(_ELIDED_BYTES // 16, complex)
        addresses.append(array.__array_interface__["data"])
        return array

    left = np.array(0j) if cls is np.ndarray else cls(0)
    return bool((left * temporary()).__array_interface__["data"] == addresses[0])


def _if_elided(ufunc: np.ufunc, temporary: Any, other: Any, operands: Sequence[Any]) -> Any:
    rec, is_laid_out_alike = current(), not _may_differ_in_order(temporary, other)
    is_in_dtype = ufunc is not np.divide or temporary.dtype.kind in "fc"
    if (is_laid_out_alike and temporary is operands[0]) or not (
        is_in_dtype and _swaps_for(np.ndarray)
    ):
        return call(ufunc, *operands)
    count = integers.element_count(rec, temporary.shape)
    is_large = integers.at_least(rec, count, _ELIDED_BYTES // temporary.dtype.itemsize)
    lengths = zip(temporary.shape, getattr(other, "shape", ()), strict=False)
    is_elided = reduce(rec.both, (rec.equal(m, n) for m, n in lengths), is_large)
    if not rec.options.final:
        rec.specialize(is_large)
        rec.specialize(is_elided)
    out = {} if is_laid_out_alike else {"out": temporary}
    return rec.branch_on(
        is_elided, lambda: call(ufunc, temporary, other, **out), lambda: call(ufunc, *operands)
    )
