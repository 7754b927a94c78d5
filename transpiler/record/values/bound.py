"""Callables with some of their arguments: bound methods, and `functools.partial`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from tostatic.program.ir import Operand
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.values import TRUE
from ..markers import UNBOUND
from .dispatch import call
from .protocol import Reconstructor, SymbolicValue


@dataclass(frozen=True, eq=False)
class Bound(SymbolicValue):
    what = "method"
    function: object
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()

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
        return into.call(functools.partial, (self.function, *self.args), dict(self.keywords))


def method_of(cls: type, name: str, owner: object) -> Any:
    """A method of a built-in class, bound to the value that stands for an instance."""
    return Bound(getattr(cls, name), (owner,)) if hasattr(cls, name) else UNBOUND
