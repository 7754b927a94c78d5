"""Objects that a graph break gives and that have no type in a program, such as a figure.

The program holds a *handle*: an empty array whose `base` has the object. So an object is carried
through branches, loops and lists like any array, and is let go when its last handle is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tostatic.program.ir import Operand, Spec
from tostatic.program.ops import PythonCall
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.program.types import BOOL, Array
from tostatic.transpiler.errors import ConversionError
from ..core.errors import Hopeless
from ..core.recorder import current
from ..values.carried import CarriedType, Joiner
from ..values.protocol import Reconstructor
from ..values.proxy import Proxy

HANDLE = Array(np.dtype(np.uint8), (0,))


class _Holder(bytearray):
    __slots__ = ("value",)
    value: object


def handle_of(value: object) -> Any:
    holder = _Holder(1)
    holder.value = value
    return np.ndarray(0, np.uint8, holder)


def _object_of(handle: Any) -> Any:
    return None if handle is None else handle.base.value


class SymObject(Proxy):
    """Any use of it is another graph break, for the `reason` of the one that has made it."""

    def __init__(self, operand: Operand, reason: ConversionError) -> None:
        self.operand, self.reason = operand, reason

    @property
    def description(self) -> NoReturn:
        self._refuse()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise Hopeless(self.reason.problem, self.reason.hint, self.reason.at)

    binary = identical = snapshot = _refuse

    def truth(self) -> Operand:
        into = Reconstructor()
        test = into.call(bool, (self,), {})
        return current().one(PythonCall(test, (BOOL,), ((),)), *into.operands)

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        return None if current().sees(self.operand) else self.general_type()

    def general_type(self) -> CarriedType:
        return _ObjectType(self.reason)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:
            self._refuse()
        return Call(_object_of, (into.slot(self.operand),))


@dataclass(frozen=True, eq=False)
class _ObjectType(CarriedType):
    reason: ConversionError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ObjectType)

    def specs(self) -> list[Spec]:
        return [Spec(HANDLE, (None,))]

    def build(self, operands: Iterator[Operand]) -> SymObject:
        return SymObject(next(operands), self.reason)

    def flatten(self, value: SymObject, joiner: Joiner) -> list[Operand]:
        return [value.operand]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        return self if self == other else None
