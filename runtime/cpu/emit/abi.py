"""The ABI: values as the 8-byte slots in which they cross to the host and lie in lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tostatic.program.ir import Operand, Value
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import FLOAT, Array, ListOf, Scalar, Type
from tostatic.runtime.codegen.names import CNames, Descriptor, pointer_type
from tostatic.runtime.codegen.scalars import c_type, convert
from tostatic.runtime.codegen.syntax import declare

_HEAD = 3  # The slots of an array before its shape: buffer, data and tag.


class CVariable(NamedTuple):
    c_type: str
    name: str
    slot: int  # Which of a value's slots it holds.


def width(type_: Type) -> int:
    """The number of slots that a value takes."""
    if isinstance(type_, Array):
        return _HEAD + 2 * type_.ndim
    return 2 if isinstance(type_, Scalar) and type_.dtype.kind == "c" else 1


def first_slot(values: Sequence[Value], position: int) -> int:
    """Where the value at `position` begins among the slots of all the values."""
    return sum(width(value.type) for value in values[:position])


def _members(type_: Type) -> str:
    """The member of the union that each slot uses."""
    if isinstance(type_, Array):
        return "pp" + "i" * (width(type_) - 2)
    if isinstance(type_, Scalar):
        return "f" * width(type_) if type_.dtype.kind in "fc" else "i"
    return "p"


def parts(names: CNames, operand: Operand, held_as: Type) -> list[str]:
    """The expressions of a value, `held_as` its own type or a wider one. An array's fill slots."""
    if not isinstance(operand.type, Array):
        return [names.scalar(operand)]
    is_unaligned = isinstance(held_as, Array) and not held_as.is_aligned
    array = names.in_bytes(operand) if is_unaligned else names.array(operand)
    return [array.buffer, array.data, array.tag, *names.sizes(operand.shape), *array.strides]


def to_slots(names: CNames, operand: Operand, held_as: Type) -> list[tuple[str, str]]:
    """The member and the expression for each slot."""
    texts = parts(names, operand, held_as)
    if len(texts) < width(operand.type):
        texts = [f"{texts[0]}.re", f"{texts[0]}.im"]
    return list(zip(_members(operand.type), texts, strict=True))


def slot_array(names: CNames, operands: Iterable[Operand]) -> str:
    pairs = (pair for operand in operands for pair in to_slots(names, operand, operand.type))
    slots = [f"{{.{member} = {text}}}" for member, text in pairs]
    return f"(ts_slot[]){{{', '.join(slots or ['{0}'])}}}"


def from_slots(type_: Type, slots: str, start: int = 0) -> list[str]:
    """What `parts` gave, read back from a C array of slots."""
    texts = [f"{slots}[{start + k}].{member}" for k, member in enumerate(_members(type_))]
    if not isinstance(type_, Scalar):
        return texts
    if type_.dtype.kind == "c":
        return [f"({c_type(type_.dtype)}){{{', '.join(texts)}}}"]
    return [convert(texts[0], FLOAT.dtype, type_.dtype)] if type_.dtype.kind == "f" else texts


def name_variables(names: CNames, values: Sequence[Value]) -> list[list[CVariable]]:
    """Choose the C variables that hold each value, and those for the sizes that it binds."""
    found = [[] if isinstance(v.type, Array) else [_plain(names, v)] for v in values]
    for value, variables in zip(values, found, strict=True):
        for axis, length in value.binds:
            names.scalars[length] = names.fresh("n")
            variables.append(CVariable("int64_t", names.scalars[length], _HEAD + axis))
    for value, variables in zip(values, found, strict=True):
        if isinstance(value.type, Array):
            variables += _array(names, value, value.type)
    return found


def unpack(names: CNames, values: Sequence[Value], slots: str) -> list[str]:
    """Lines that declare the variables of the values, and fill them from a C array of slots."""
    lines, start = [], 0
    for value, variables in zip(values, name_variables(names, values), strict=True):
        texts = from_slots(value.type, slots, start)
        lines += [declare(ctype, name, texts[slot]) for ctype, name, slot in variables]
        start += width(value.type)
    return lines


def _plain(names: CNames, value: Value) -> CVariable:
    name = names.scalars[value] = names.fresh("v")
    if isinstance(value.type, Scalar):
        return CVariable(c_type(value.type.dtype), name, 0)
    return CVariable("ts_buffer *" if isinstance(value.type, ListOf) else "void *", name, 0)


def _array(names: CNames, value: Value, type_: Array) -> list[CVariable]:
    name = names.fresh("a")
    variables = [
        CVariable("ts_buffer *", f"{name}_buffer", 0),
        CVariable(pointer_type(value), name, 1),
        CVariable("int64_t", f"{name}_tag", 2),
    ]
    strides = []
    for axis, implied in enumerate(names.implied_strides(type_, value.shape)):
        strides.append(implied or f"{name}_stride{axis}")
        if not implied:
            variables.append(CVariable("int64_t", strides[-1], _HEAD + type_.ndim + axis))
    names.arrays[value] = Descriptor(f"{name}_buffer", name, f"{name}_tag", tuple(strides))
    return variables
