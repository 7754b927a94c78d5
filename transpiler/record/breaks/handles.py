"""The symbolic value of an object that a graph break gives. The program holds it by a handle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NoReturn

from tostatic.program.ir import Operand, Spec
from tostatic.program.ops import PythonCall
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.program.types import BOOL
from tostatic.transpiler.calltime.handles import HANDLE, object_of
from tostatic.transpiler.errors import ConversionError
from ..core.errors import Hopeless
from ..core.recorder import current
from ..values.carried import CarriedType, Joiner
from ..values.protocol import Reconstructor
from ..values.proxy import Proxy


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
        return Call(object_of, (into.slot(self.operand),))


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
