"""Callables with some of their arguments: bound methods, and `functools.partial`."""

from __future__ import annotations

import functools
from dataclasses import field, replace
from types import MethodType
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, ObjectRecipe, call_method
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.trust import PACKAGE
from ..core.journal import now
from .dispatch import call
from .protocol import Reconstructor, SymbolicValue, symbolic


@dataclass(frozen=True, eq=False)
class Bound(SymbolicValue):
    """A method, whose first argument is its owner; or a function of ours with some arguments."""

    what = "method"
    function: object
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()
    source: Source | None = None
    born: int = field(default_factory=now)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call(self.function, *self.args, *args, **dict(self.keywords) | kwargs)

    def truth(self) -> Operand:
        return TRUE

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name in ("eq", "ne") and (self is other or not isinstance(other, SymbolicValue)):
            return (self is other) == (name == "eq")
        return NotImplemented

    def specimen(self) -> object:
        return self.call

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if into.by_value:  # The function shows in a partial, where the allow list can judge it.
            return self._as_partial(into)
        if self.source:
            return into.external(self.source)
        return replace(self._recipe(into), identity=self.born)

    def _as_partial(self, into: Reconstructor) -> Call:
        return into.call(functools.partial, (self.function, *self.args), dict(self.keywords))

    def _recipe(self, into: Reconstructor) -> Call:
        real = getattr(self.function, "real", self.function)
        if real is call_method:
            return into.call(getattr, self.args, {})
        is_ours = (getattr(real, "__module__", None) or "").startswith(PACKAGE)
        if len(self.args) != 1 or self.keywords:
            return self._as_partial(into)
        if not is_ours and not hasattr(real, "__objclass__"):
            return into.call(MethodType, (self.function, *self.args), {})
        name = getattr(real, "__name__", "")
        if not all(hasattr(cls, name) for cls in symbolic(self.args[0]).python_types()):
            SymbolicValue.reconstruct(self, into)
        return into.call(getattr, (*self.args, name), {})


class Partial(Bound):
    what = "`partial`"

    def python_types(self) -> set[type]:
        return {functools.partial}

    def getattr(self, name: str) -> Any:
        parts = {"func": self.function, "args": self.args}
        return parts[name] if name in parts else super().getattr(name)

    def _recipe(self, into: Reconstructor) -> Call:
        return self._as_partial(into)


def method_of(cls: type, name: str, owner: object) -> Any:
    """A method of a built-in class, bound to the value that stands for an instance."""
    return Bound(getattr(cls, name), (owner,)) if hasattr(cls, name) else UNBOUND
