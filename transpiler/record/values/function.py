"""Functions that are written in Python. A call inlines them."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

from tostatic.program.ir import Operand
from tostatic.program.recipes import Call, Literal, ObjectRecipe
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.guards.sources import Attribute, Source
from ..core.errors import Unsupported
from ..core.frames import RecordedGlobals
from ..core.journal import Lazy
from ..core.recorder import current
from .constants import Constant
from .dispatch import compare_unrelated
from .mutable import Table
from .protocol import DeepCopy, Reconstructor, SymbolicValue, adapts
from .proxy import Proxy

ATTRIBUTES = (
    "recorded attributes"  # Their key in the `__dict__` of a function of the recorded code.
)


class SymFunction(Proxy):
    """An external function. `recorded` has its code, with globals and cells that are recorded."""

    what = "function"
    binds_as_method = True
    source: Source

    def __init__(
        self, real: FunctionType, source: Source, make: Callable[[], FunctionType]
    ) -> None:
        self.real, self.source, self.recorded = real, source, Lazy(make)

    def python_types(self) -> set[type]:
        return {FunctionType}

    def getattr(self, name: str) -> Any:
        if name in ("__name__", "__qualname__", "__doc__"):
            return current().wrap(getattr(self.real, name), Attribute(self.source, name))
        return super().getattr(name) if hasattr(FunctionType, name) else self._own().get(name)

    def setattr(self, name: str, value: object) -> None:
        if hasattr(FunctionType, name):
            super().setattr(name, value)
        self._own().set(name, value)

    def _own(self) -> Table:
        """The attributes that have been set on it."""
        table: Table = current().wrap(vars(self.real), Attribute(self.source, "__dict__"))
        return table

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return current().call_real(self.recorded.get(), args, kwargs)

    def truth(self) -> Operand:
        return TRUE

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return compare_unrelated(name, self, other)

    def copy(self, deep: DeepCopy | None) -> SymFunction:
        return self


@adapts(FunctionType)
class _RealFunction(Constant):
    """One that the recorded code has defined, or one of a trusted module."""

    binds_as_method = True

    def getattr(self, name: str) -> Any:
        own = self._own(name)
        return own.get(name) if own is not None else SymbolicValue.getattr(self, name)

    def setattr(self, name: str, value: object) -> None:
        own = self._own(name)
        return own.set(name, value) if own is not None else super().setattr(name, value)

    def _own(self, name: str) -> Table | None:
        """The table for this attribute, if recorded code has defined the function."""
        if hasattr(FunctionType, name) or not isinstance(self.value.__globals__, RecordedGlobals):
            return None
        if (table := vars(self.value).get(ATTRIBUTES)) is None:
            table = vars(self.value)[ATTRIBUTES] = Table()
            table.born = 1  # The function may be older than any open region.
        return cast(Table, table)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        """One that holds nothing, such as the factory of a `defaultdict`, can be a result."""
        function, scope = self.value, self.value.__globals__
        if not isinstance(scope, RecordedGlobals):
            return super().reconstruct(into)
        held = function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)
        if any(held) or not (into.is_final and scope.is_users):
            raise Unsupported("a function that was defined while recording is handed to Python")
        parts = Literal(function.__code__), Literal(scope.real)
        return Call(FunctionType, parts, identity=-id(function))
