"""Numbers in C: types, literals, conversions and functions. Operands are names or literals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import DType
from tostatic.program.values import wrapped

_HALF = np.dtype(np.float16)
_IN_VECTORS = {"i": "v", "u": "w", "f": "x"}  # The entry of a function for each dtype kind.
_MIXED_SIGNS = {np.dtype(np.int64), np.dtype(np.uint64)}


def libm_suffix(dtype: DType) -> str:
    return "f" if dtype.char in "efF" else ""


@cache
def c_type(dtype: DType) -> str:
    """The type of a value in registers."""
    if dtype.kind in "iu":
        return f"{dtype.name}_t"
    if dtype.kind == "f":
        return "float" if libm_suffix(dtype) else "double"
    return "bool" if dtype.kind == "b" else f"ts_complex{libm_suffix(dtype)}"


@cache
def element_type(dtype: DType) -> str:
    """The type of a value in an array. A boolean is a byte, which need not be 0 or 1."""
    return "uint8_t" if dtype.kind == "b" else "uint16_t" if dtype == _HALF else c_type(dtype)


def from_element(dtype: DType, text: str) -> str:
    return f"ts_half_value({text})" if dtype == _HALF else text


def to_element(dtype: DType, text: str) -> str:
    return f"ts_half_bits({text})" if dtype == _HALF else text


def integer(number: int) -> str:
    if 0 <= number < 2**31:
        return str(number)
    number = wrapped(number)
    if abs(number) < 2**31:
        return str(number) if number >= 0 else f"({number})"
    return "INT64_MIN" if number == -(2**63) else f"INT64_C({number})"


def literal(dtype: DType, value: Any) -> str:
    """A constant of the C type of `dtype`."""
    if dtype.kind == "c":
        parts = [literal(np.finfo(dtype).dtype, part) for part in (value.real, value.imag)]
        return f"ts_make{libm_suffix(dtype)}({', '.join(parts)})"
    if dtype.kind == "b":
        return "true" if value else "false"
    if dtype.kind in "iu":
        return f"(({c_type(dtype)}){integer(int(value))})"
    size, negative = abs(float(value)), math.copysign(1, value) < 0
    if math.isfinite(size):
        text = repr(size) + libm_suffix(dtype)
    else:
        text = f"(({c_type(dtype)}){'INFINITY' if math.isinf(size) else 'NAN'})"
    return f"(-{text})" if negative else text


def convert(text: str, source: DType, target: DType) -> str:
    """NumPy's unchecked cast."""
    if source == target:
        return text
    if source.kind == "b" and target.kind in "fc":  # gcc vectorises no plain cast of a comparison.
        real = np.finfo(target).dtype
        return convert(f"({text} ? {literal(real, 1)} : {literal(real, 0)})", real, target)
    if target.kind == "c":
        parts = f"{text}.re, {text}.im" if source.kind == "c" else f"{text}, 0"
        return f"ts_make{libm_suffix(target)}({parts})"
    if source.kind == "c":
        if target.kind == "b":
            return f"({text}.re != 0) | ({text}.im != 0)"
        return convert(f"{text}.re", np.finfo(source).dtype, target)
    if target == _HALF and source.kind != "f":  # What a float rounds is too large for float16.
        return f"ts_halff({convert(text, source, np.dtype(np.float32))})"
    if target == _HALF:
        return f"ts_half{libm_suffix(source)}({text})"
    if source.kind == "f" and target.kind in "iu" and target.name not in ("int32", "int64"):
        # A value that is out of range wraps, as it does in NumPy's loops.
        signed = f"({c_type(target)})(int{32 if target.itemsize < 4 else 64}_t){text}"
        return f"{text} < 0 ? {signed} : (uint64_t){text}" if target.itemsize == 8 else signed
    return f"({c_type(target)}){text}"


def call(
    function: str,
    result: DType,
    dtypes: Sequence[DType],
    operands: Sequence[str],
    in_vectors: bool = False,
) -> str:
    """The C for an elementwise function. It is exact once assigned to the type of `result`."""
    first = dtypes[0]
    if function == "cast":
        return convert(operands[0], first, result)
    if function == "where" and result.kind == "c":  # A choice between structs is not vectorised.
        parts = ("{0} ? {1}.{part} : {2}.{part}".format(*operands, part=p) for p in ("re", "im"))
        return f"ts_make{libm_suffix(result)}({', '.join(parts)})"
    if result.kind == "b" and set(dtypes) == _MIXED_SIGNS:
        operands = [f"((__int128){operand})" for operand in operands]
    text = _form(function, first, in_vectors)(*operands)
    return f"ts_halff({text})" if result == _HALF else text


@cache
def _form(function: str, first: DType, in_vectors: bool) -> Callable[..., str]:
    """What prints a function from its operands, of which the first has this dtype."""
    forms = FUNCTIONS[function].c
    form = next(form for kinds, form in forms.items() if first.kind in kinds)
    if first == _HALF:
        form = forms.get("e", form)
    elif in_vectors and first.kind in _IN_VECTORS:
        form = forms.get(_IN_VECTORS[first.kind], form)
    return partial(form.format, f=libm_suffix(first), bits=8 * first.itemsize)
