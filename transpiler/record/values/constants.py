"""The adaptors that give constants the protocol. Their operations are folded where that is safe."""

from __future__ import annotations

import dataclasses
import enum
import operator
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand
from tostatic.program.recipes import Call, ObjectRecipe
from tostatic.program.values import FALSE, TRUE
from tostatic.runtime.patches import is_patch, replaced_by
from tostatic.transpiler.calltime.iterables import SHORT_LOOP
from tostatic.transpiler.calltime.markers import UNBOUND, Marker
from tostatic.transpiler.calltime.numbers import is_huge
from tostatic.transpiler.calltime.process import outline
from tostatic.transpiler.calltime.trust import PACKAGE, is_trusted
from tostatic.transpiler.registry import MEANINGS, Role
from ..core.errors import Unsupported
from ..core.recorder import current
from . import classes, subclasses
from .bound import Bound, method_of
from .carried import CarriedType, Parts
from .constant_set import ConstantSet, literal, rely_on_order
from .dispatch import call, holds_proxy, indexed, refuse_assignment, refuse_iteration
from .folding import fold
from .items import Indexed, Producer
from .numbers import is_fixed, is_number
from .protocol import DeepCopy, Reconstructor, SymbolicValue, adapts
from .scalars import as_symbol, numeric_binary, numpy_method

_OPEN_IN_FIELDS = ("default", "default_factory", "type", "metadata")  # No snapshot has these.


@adapts(object)
class Constant(SymbolicValue):
    """A real object that stands for itself: None, a class, a module, a member of an enum."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def held(self) -> Any:
        return self.value

    @property
    def description(self) -> str:
        return f"a value of type `{type(self.value).__name__}`"

    def python_types(self) -> set[type]:
        return {type(self.value)}

    def getitem(self, key: object) -> Any:
        owner = self.value
        if isinstance(owner, enum.EnumType) or any(owner is o for o in (None, np.s_, np.index_exp)):
            return fold(operator.getitem, owner, key)
        method = getattr(type(owner), "__getitem__", None)
        return (
            call(method, owner, key)
            if method in MEANINGS[Role.DECOMPOSITION]
            else super().getitem(key)
        )

    def setitem(self, key: object, value: object) -> None:
        if self.value is None or isinstance(self.value, tuple | str | int | float | np.generic):
            refuse_assignment(self.value)
        super().setitem(key, value)

    def getattr(self, name: str) -> Any:
        owner, wrap = self.value, current().wrap
        cls = owner if isinstance(owner, type) else type(owner)
        if subclasses.is_users(cls) and not _never_changes(owner, cls, name):
            if owner is cls:
                return classes.attribute_of_class(cls, name)
            return classes.attribute_of_constant(owner, name)
        if type(owner) is dataclasses.Field and name in _OPEN_IN_FIELDS:
            return classes.attribute_of_field(owner, name)
        found, method = getattr(owner, name, UNBOUND), getattr(type(owner), name, None)
        if getattr(found, "__self__", None) is owner and callable(method) and owner is not cls:
            return Bound(wrap(method), (owner,))
        return found if found is UNBOUND else wrap(found)

    def setattr(self, name: str, value: object) -> None:
        if not isinstance(self.value, type) or is_trusted(self.value.__module__):
            super().setattr(name, value)
        classes.require_plain_store(self.value, name)
        current().namespace(self.value).set(name, value)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if type(self.value).__hash__ is not None:
            return current().call_real(self.value, args, kwargs)
        return super().call(args, kwargs)

    def iterate(self) -> Indexed | Producer:
        if isinstance(self.value, frozenset | enum.EnumType):
            rely_on_order(self.value)
            return indexed(tuple(self.value))
        return refuse_iteration(None) if self.value is None else super().iterate()

    def length(self) -> Any:
        return fold(len, self.value)

    def truth(self) -> Operand:
        return TRUE if self.value else FALSE

    def as_index(self) -> Affine | None:
        try:
            return Affine(max(-(2**63), min(operator.index(self.value), 2**63 - 1)))
        except TypeError:
            return None

    def specimen(self) -> object:
        return self.value

    def unary(self, name: str) -> Any:
        return fold(getattr(operator, name), self.value)

    def contains(self, item: object) -> Any:
        return (
            NotImplemented
            if holds_proxy(self.value, item)
            else fold(operator.contains, self.value, item)
        )

    def is_same_value(self, other: object) -> bool:
        is_plain = is_number(other) or isinstance(other, str | np.dtype)
        return is_plain and repr(self.value) == repr(other)

    def copy(self, deep: DeepCopy | None) -> Any:
        return self.value if is_fixed(self.value) else super().copy(deep)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return literal(self.value)


def _never_changes(owner: object, cls: type, name: str) -> bool:
    """The members of an enum, their names and values, and the fields of a named tuple."""
    if issubclass(cls, enum.Enum):
        is_own = owner is not cls and name in ("name", "value", "_name_", "_value_")
        return name in cls.__members__ or (is_own and not subclasses.own_attribute(cls, name))
    is_field = type(getattr(cls, name, None)).__name__ == "_tuplegetter"
    return issubclass(cls, tuple) and (is_field or name == "_fields")


@adapts(int, float, complex, np.generic)
class _Number(Constant):
    def getitem(self, key: object) -> Any:
        is_numpys = isinstance(self.value, np.generic)
        return (
            numpy_method(np.ndarray.__getitem__)(self.value, key)
            if is_numpys
            else super().getitem(key)
        )

    def getattr(self, name: str) -> Any:
        if isinstance(self.value, np.number | np.bool) and callable(
            getattr(np.ndarray, name, None)
        ):
            return method_of(np.ndarray, name, self.value) if hasattr(self.value, name) else UNBOUND
        return super().getattr(name)

    def iterate(self) -> Indexed | Producer:
        return refuse_iteration(self.value) if is_number(self.value) else super().iterate()

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if is_number(self.value) and holds_proxy(other):
            return numeric_binary(name, self.value, other, reflected)
        return NotImplemented

    def general_type(self) -> CarriedType | None:
        fits = is_number(self.value) and not is_huge(self.value)
        return as_symbol(self.value).general_type() if fits else None


@adapts(slice)
class _Slice(Constant):
    """Its ends may be run-time values."""

    value: slice
    has_identity = False

    def getattr(self, name: str) -> Any:
        return (
            getattr(self.value, name)
            if name in ("start", "stop", "step")
            else super().getattr(name)
        )

    def parts(self, since: int) -> Parts:
        key = self.value
        return Parts(slice, (key.start, key.stop, key.step), lambda ends: slice(*ends))

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.call(slice, self.parts(0).children, {})


@adapts(ModuleType)
class _Module(Constant):
    value: ModuleType

    def getattr(self, name: str) -> Any:
        if is_trusted(self.value.__name__):
            is_plain = type(self.value) is ModuleType and name in vars(self.value)
            return current().wrap(self._trusted(name)) if is_plain else super().getattr(name)
        if (found := current().namespace(self.value).get(name)) is UNBOUND:
            raise Unsupported(f"the module has no plain attribute `{name}`")
        return found

    def _trusted(self, name: str) -> object:
        """The user's code sees a patch. Our library does not, as NumPy's own code would not."""
        rec, module, found = current(), self.value.__name__, vars(self.value)[name]
        if rec.frames.in_library:
            if not is_patch(found) or module.startswith(PACKAGE):
                return found
            found = replaced_by(found, module, name)
        rec.guards.assumptions.ask(outline, self.value, name)
        return found

    def setattr(self, name: str, value: object) -> None:
        if is_trusted(self.value.__name__):
            super().setattr(name, value)
        current().namespace(self.value).set(name, value)


@adapts(ConstantSet)
class _Set(Constant):
    value: ConstantSet

    def python_types(self) -> set[type]:
        return {set}

    def contains(self, item: object) -> Any:
        if holds_proxy(item) and len(self.value) > SHORT_LOOP:
            self.value.become_hash_table()
        return super().contains(item)

    def getattr(self, name: str) -> Any:
        if not hasattr(frozenset, name):
            self.value.refuse_change()
        return set if name == "__class__" else method_of(set, name, self.value)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if self.value.source and not into.by_value:
            return into.external(self.value.source)
        return Call(set, (literal(self.value.recipe()),), identity=self.value.born)


@adapts(Marker)
class _Marker(Constant):
    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return SymbolicValue.call(self, args, kwargs)

    def truth(self) -> Operand:
        return SymbolicValue.truth(self)

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return (Constant if self.value is UNBOUND else SymbolicValue).reconstruct(self, into)
