"""Values as the words in which they cross the boundary and lie in lists, and as C variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tostatic.program.types import Array, ListOf, Scalar, Type
from tostatic.program.values import Operand, Value
from tostatic.runtime.codegen.names import CNames, Descriptor, pointer_type
from tostatic.runtime.codegen.scalars import c_type, convert

_HEAD = 3  # The words of an array before its shape: buffer, data and tag.


class Variable(NamedTuple):
    c_type: str
    name: str
    word: int  # Which of a value's words it holds.


def width(kind: Type) -> int:
    if isinstance(kind, Array):
        return _HEAD + 2 * kind.ndim
    return 2 if isinstance(kind, Scalar) and kind.dtype.kind == "c" else 1


def _members(kind: Type) -> str:
    """The member of the union that each word uses."""
    if isinstance(kind, Array):
        return "pp" + "i" * (width(kind) - 2)
    if isinstance(kind, Scalar):
        return "f" * width(kind) if kind.dtype.kind in "fc" else "i"
    return "p"


def parts(layout: CNames, operand: Operand) -> list[str]:
    """The expressions that a value consists of: for an array, one for each word."""
    if not isinstance(operand.type, Array):
        return [layout.scalar(operand)]
    array = layout.array(operand)
    return [array.buffer, array.data, array.tag, *layout.sizes(operand.shape), *array.strides]


def to_words(layout: CNames, operand: Operand) -> list[tuple[str, str]]:
    """The member and the expression for each word."""
    texts = parts(layout, operand)
    if len(texts) < width(operand.type):
        texts = [f"{texts[0]}.re", f"{texts[0]}.im"]
    return list(zip(_members(operand.type), texts, strict=True))


def word_array(layout: CNames, operands: Iterable[Operand]) -> str:
    words = [f"{{.{member} = {text}}}" for o in operands for member, text in to_words(layout, o)]
    return f"(ts_word[]){{{', '.join(words or ['{0}'])}}}"


def from_words(kind: Type, words: str, start: int = 0) -> list[str]:
    """What `parts` gave, read back from a C array of words."""
    texts = [f"{words}[{start + k}].{member}" for k, member in enumerate(_members(kind))]
    if not isinstance(kind, Scalar):
        return texts
    if kind.dtype.kind == "c":
        return [f"({c_type(kind.dtype)}){{{', '.join(texts)}}}"]
    return (
        [convert(texts[0], np.dtype(np.float64), kind.dtype)] if kind.dtype.kind == "f" else texts
    )


def name_variables(layout: CNames, values: Sequence[Value]) -> list[list[Variable]]:
    """Give each value the variables that it needs, and the sizes that it binds their names."""
    found = [[] if isinstance(v.type, Array) else [_plain(layout, v)] for v in values]
    for value, variables in zip(values, found, strict=True):
        for axis, length in value.binds:
            layout.names[length] = layout.fresh("n")
            variables.append(Variable("int64_t", layout.names[length], _HEAD + axis))
    for value, variables in zip(values, found, strict=True):
        if isinstance(value.type, Array):
            variables += _array(layout, value, value.type)
    return found


def _plain(layout: CNames, value: Value) -> Variable:
    name = layout.names[value] = layout.fresh("v")
    if isinstance(value.type, Scalar):
        return Variable(c_type(value.type.dtype), name, 0)
    return Variable("ts_buffer *" if isinstance(value.type, ListOf) else "void *", name, 0)


def _array(layout: CNames, value: Value, kind: Array) -> list[Variable]:
    name = layout.fresh("a")
    variables = [
        Variable("ts_buffer *", f"{name}_buffer", 0),
        Variable(pointer_type(value), name, 1),
        Variable("int64_t", f"{name}_tag", 2),
    ]
    strides = []
    for axis, implied in enumerate(layout.implied_strides(kind, value.shape)):
        strides.append(implied or f"{name}_stride{axis}")
        if not implied:
            variables.append(Variable("int64_t", strides[-1], _HEAD + kind.ndim + axis))
    layout.arrays[value] = Descriptor(f"{name}_buffer", name, f"{name}_tag", tuple(strides))
    return variables
