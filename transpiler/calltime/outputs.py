"""The types of what Python hands to a running program, as they have been seen before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import (
    DTYPES,
    INT64_RANGE,
    Array,
    Packing,
    Scalar,
    c_order,
    describes,
    type_of,
)
from .handles import HANDLE, handle_of
from .markers import UNBOUND
from .numbers import kind_of

_LONGEST_TUPLE = 8


class Output:
    """Any object at all, which the program holds by a handle. The subclasses are narrower."""

    @staticmethod
    def of(value: object) -> Output:
        if kind := kind_of(value):
            return NumberOutput(type(value), Scalar(kind.dtype))
        if type(value) is np.ndarray and value.dtype in DTYPES:
            found = type_of(value)
            loose = replace(found, packing=Packing.STRIDED, certain=False)
            return ArrayOutput(found if found.c_contiguous else loose)
        if type(value) is tuple and len(value) <= _LONGEST_TUPLE:
            return Several(tuple(map(Output.of, value)))
        return NoneOutput() if value is None else Output()

    @staticmethod
    def declared(example: object) -> Output:
        """What `not_to_static` was told. It does not tell Python's numbers from NumPy's."""
        if type(example) is tuple:
            return Several(tuple(map(Output.declared, example)))
        found = Output.of(example)
        if isinstance(found, ArrayOutput):
            order = c_order(found.type.ndim)
            return ArrayOutput(Array(found.type.dtype, order, Packing.STRIDED, certain=False))
        return replace(found, is_lenient=True) if isinstance(found, NumberOutput) else found

    @property
    def types(self) -> Sequence[Scalar | Array]:
        """Those of the host call's results that stand for it."""
        return [HANDLE]

    def admit(self, value: Any, results: list[Any]) -> bool:
        """Append the results for a value, and tell whether it is of this type."""
        results.append(handle_of(value))
        return value is not UNBOUND

    def placeholders(self) -> list[Any]:
        """Results for when the value is of another type. The program exits without using them."""
        return [*map(_placeholder, self.types)]


def _placeholder(of: Scalar | Array) -> Any:
    if isinstance(of, Scalar):
        return of.dtype.type(0).item()
    array = np.empty((0,) * of.ndim, of.dtype)
    array.flags.writeable = of.writable
    return array


@dataclass(frozen=True)
class NumberOutput(Output):
    cls: type
    type: Scalar
    is_lenient: bool = False

    @property
    def types(self) -> Sequence[Scalar]:
        return [self.type]

    def admit(self, value: Any, results: list[Any]) -> bool:
        if type(value) is self.cls and self.cls in (float, bool):
            results.append(value)
            return True
        results.append(value.item() if isinstance(value, np.generic) else value)
        if type(value) is int and not INT64_RANGE[0] <= value <= INT64_RANGE[1]:
            return False
        if type(value) is self.cls or not self.is_lenient:
            return type(value) is self.cls
        return (kind := kind_of(value)) is not None and kind.dtype == self.type.dtype


@dataclass(frozen=True)
class ArrayOutput(Output):
    type: Array

    @property
    def types(self) -> Sequence[Array]:
        return [self.type]

    def admit(self, value: Any, results: list[Any]) -> bool:
        results.append(value)
        if type(value) is not np.ndarray or not describes(self.type, value):
            return False
        return value.flags.aligned and not any(step % value.itemsize for step in value.strides)


class NoneOutput(Output):
    @property
    def types(self) -> Sequence[Array]:
        return []

    def admit(self, value: Any, results: list[Any]) -> bool:
        return value is None


@dataclass(frozen=True)
class Several(Output):
    """A tuple. The outputs of one statement are one too."""

    parts: tuple[Output, ...]

    @property
    def types(self) -> Sequence[Scalar | Array]:
        return [each for part in self.parts for each in part.types]

    def admit(self, value: Any, results: list[Any]) -> bool:
        if type(value) is not tuple or len(value) != len(self.parts):
            return False
        for part, item in zip(self.parts, value):  # noqa: SIM110 (`all` takes twice as long)
            if not part.admit(item, results):
                return False
        return True


class NextItem(Output):
    """Whether there is another item, and then that item."""

    def __init__(self, item: Output) -> None:
        self.item = item

    @property
    def types(self) -> Any:
        return [*Output.of(True).types, *self.item.types]

    def admit(self, value: Any, results: list[Any]) -> bool:
        results += [False, *self.item.placeholders()] if value is UNBOUND else [True]
        return value is UNBOUND or self.item.admit(value, results)
