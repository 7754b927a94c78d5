"""Objects of classes that are written in Python. Their methods are inlined."""

from __future__ import annotations

import builtins
import dataclasses
import inspect
import sys
from collections import deque
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, cast

from tostatic.program.ir import Affine, Operand
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import Call, Literal, make_instance
from tostatic.program.values import TRUE
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.origins import is_generated
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.registry import primitive
from ..core.errors import Hopeless, Unsupported
from ..core.recorder import current
from .array import SymArray
from .classes import attribute_of_field, bind, class_attribute, is_plain_class, refuse_descriptor
from .dispatch import (
    BINARY,
    MIRRORED,
    binary,
    branch,
    call,
    get_attribute,
    identical,
    is_union,
    items_of,
    refuse_formatting,
    truth,
)
from .function import SymFunction
from .heap import heap
from .items import Indexed, Producer
from .mutable import External, Table
from .numbers import is_weak
from .protocol import DeepCopy, Reconstructor, SymbolicValue, describe, symbolic
from .scalars import UFUNCS, as_bool
from .text import is_text

_COPY_PROTOCOL = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")
_MISSING = type(dataclasses.MISSING)  # A class that `cloudpickle` has sent has its own instance.


class Instance(Table):
    """The table holds its attributes."""

    what = "object"
    priority = 2
    cls: type

    def __init__(self, cls: type, external: External | None = None) -> None:
        super().__init__(external)
        self.cls = cls

    def empty_like(self) -> Instance:
        return Instance(self.cls)

    def defines(self, name: str) -> bool:
        found = class_attribute(self.cls, name)
        return found is not UNBOUND and found is not vars(object).get(name, UNBOUND)

    def call_special(self, name: str, *args: object) -> Any:
        if not self.defines(name):
            raise Unsupported(f"`{self.cls.__name__}` has no `{name}`")
        method = class_attribute(self.cls, name)
        if name.strip("_") in MIRRORED and _is_generated(method):
            return self._compare_fields(name.strip("_"), *args)
        return call(bind(method, self, self.cls), *args)

    def _compare_fields(self, name: str, other: object) -> Any:
        """What the comparisons of a dataclass do, which have no source to read."""
        owner = next(base for base in self.cls.__mro__ if f"__{name}__" in vars(base))
        if not dataclasses.is_dataclass(owner):
            raise Unsupported(f"`__{name}__` of `{owner.__name__}` cannot be read")
        if not isinstance(other, Instance) or other.cls is not self.cls:
            return NotImplemented
        names = [field.name for field in dataclasses.fields(owner) if field.compare]
        a, b = (tuple(get_attribute(each, key) for key in names) for each in (self, other))
        if name != "eq" or sys.version_info < (3, 13):
            return binary(name, a, b)

        def equal_from(k: int) -> Any:
            same = binary("eq", a[k], b[k]) if names else True
            return branch(same, lambda: equal_from(k + 1), lambda: same) if names[k + 1 :] else same

        return branch(identical(self, other), lambda: True, lambda: equal_from(0))

    def python_types(self) -> builtins.set[type]:
        cls = self.cls
        return {cls.real, *cls.or_real} if issubclass(cls, PolyfillClass) else {cls}

    def getitem(self, key: object) -> Any:
        return self.call_special("__getitem__", key)

    def setitem(self, key: object, value: object) -> None:
        self.call_special("__setitem__", key, value)

    def delitem(self, key: object) -> None:
        self.call_special("__delitem__", key)

    def getattr(self, name: str) -> Any:
        """In Python's order: a property, the object's own, the class's, and `__getattr__`."""
        if name == "__class__":
            return self.cls if _is_users(self) or current().frames.in_library else call(type, self)
        if name == "real" and issubclass(self.cls, PolyfillClass) and self.defines("real_part"):
            name = "real_part"  # A polyfill's `real` is the class that it stands for.
        found = class_attribute(self.cls, name, is_used=False)
        if isinstance(found, property):
            return bind(found, self, self.cls)
        if name == "__dict__":
            raise Unsupported("an object's `__dict__` is used", "read its attributes by name")

        def fall_back(own: object) -> Any:
            if own is not UNBOUND:
                return own
            if found is not UNBOUND and not isinstance(found, MemberDescriptorType):
                return bind(class_attribute(self.cls, name), self, self.cls)
            return (
                self.call_special("__getattr__", name) if self.defines("__getattr__") else UNBOUND
            )

        own = self.get(name)
        refuse_descriptor(found)
        return own.split(fall_back) if is_union(own) and found is not UNBOUND else fall_back(own)

    def setattr(self, name: str, value: object) -> None:
        parameters = getattr(self.cls, "__dataclass_params__", None)
        if parameters and parameters.frozen:
            current().raises(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
        if issubclass(self.cls, PolyfillClass) and not current().frames.in_library:
            found = class_attribute(self.cls, name, is_used=False)
            is_settable = found.fset if isinstance(found, property) else self.cls.may_be_probed
            if not is_settable:
                raise Unsupported(f"`{name}` of a `{self.cls.real.__name__}` is set")
        if self.defines("__setattr__") and self.cls is not SimpleNamespace:
            self.call_special("__setattr__", name, value)
        else:
            _store_attribute(self, name, value)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call(self.getattr("__call__"), *args, **kwargs)

    def iterate(self) -> Indexed | Producer:
        return symbolic(self.call_special("__iter__")).iterate()

    def keys(self) -> Any:
        """No unrolling would tell how many keys a hash table has, so none is tried for `**`."""
        try:
            return items_of(super().keys())
        except Unsupported as failure:
            if not issubclass(self.cls, PolyfillClass) or not heap().is_on:
                raise
            raise Hopeless(failure.error.problem, failure.error.hint) from None

    def as_index(self) -> Affine | None:
        """An object with none of these methods is no index, not even for NumPy."""
        methods = ("__index__", "__getitem__", "__getattr__", "__array__", "__array_interface__")
        return super().as_index() if any(map(self.defines, methods)) else None

    def length(self) -> Any:
        return self.call_special("__len__")

    def truth(self) -> Operand:
        methods = [name for name in ("__bool__", "__len__") if self.defines(name)]
        return truth(self.call_special(methods[0])) if methods else TRUE

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        a, b = (other, self) if reflected else (self, other)
        if name == "mod" and is_text(a):
            return NotImplemented
        if isinstance(a, SymArray) and name in BINARY and self._outranks_arrays():
            return self.call_special(f"__r{name}__", a)
        if isinstance(a, SymArray) and name in BINARY and self.defines("__array_ufunc__"):
            return call(UFUNCS[name], a, b)
        is_subclass = isinstance(other, Instance) and self.cls in other.cls.__mro__[1:]
        if isinstance(a, SymArray) or is_subclass:
            raise Unsupported(f"`{name}` is applied to {describe(a)} and {describe(b)}")
        mirrored = MIRRORED.get(name, f"r{name}")
        for owner, operand, method in ((a, b, f"__{name}__"), (b, a, f"__{mirrored}__")):
            if isinstance(owner, Instance) and owner.defines(method):
                result = owner.call_special(method, operand)
                if result is not NotImplemented:
                    return result
        if name == "ne":
            return as_bool(current().negate(truth(binary("eq", a, b))))
        if name == "eq":
            return identical(a, b)
        if name in MIRRORED and all(
            each is None or _is_users(each) or is_weak(each) for each in (a, b)
        ):
            current().raises(TypeError, f"`{self.cls.__name__}` objects have no order")
        raise Unsupported(f"no method gives `{name}` of these objects")

    def _outranks_arrays(self) -> bool:
        return issubclass(self.cls, PolyfillClass) and self.defines("__array_priority__")

    def in_place(self, name: str, other: object) -> Any:
        method = f"__i{name}__"
        return self.call_special(method, other) if self.defines(method) else NotImplemented

    def unary(self, name: str) -> Any:
        return self.call_special(f"__{name}__")

    def contains(self, item: object) -> Any:
        return as_bool(truth(self.call_special("__contains__", item)))

    def snapshot(self) -> Instance:
        """Only of a deque or a kind of dict. A set's text would show its order."""
        if not (issubclass(self.cls, PolyfillClass) and issubclass(self.cls.real, dict | deque)):
            refuse_formatting(self)
        made = self.empty_like()
        for name, value in self.entries().items():
            made.set(name, symbolic(value).snapshot())
        return made

    def copy(self, deep: DeepCopy | None) -> Table:
        methods = ("__deepcopy__" if deep else "__copy__", *_COPY_PROTOCOL)
        if issubclass(self.cls, PolyfillClass) and deep and self.defines("__deepcopy__"):
            return cast(Table, deep.copies.setdefault(id(self), self.call_special("__deepcopy__")))
        if issubclass(self.cls, PolyfillClass) and not deep:
            if self.defines("__copy__"):
                return cast(Table, self.call_special("__copy__"))
            return cast(Table, self.call_special("copy"))
        if issubclass(self.cls, PolyfillClass) or any(map(self.defines, methods)):
            raise Unsupported(f"{self.description} is copied")
        return super().copy(deep)

    def recipe(self, into: Reconstructor) -> Call:
        if into.by_value and not (issubclass(self.cls, PolyfillClass) and self.cls.may_be_probed):
            raise Unsupported("an object is passed to NumPy")
        made = Call(make_instance, (Literal(self.cls), super().recipe(into)))
        return Call(self.cls.realised, (made,)) if issubclass(self.cls, PolyfillClass) else made


@dataclass(frozen=True, eq=False)
class _Super(SymbolicValue):
    what = "`super` object"
    after: type
    instance: Any

    def getattr(self, name: str) -> Any:
        own = self.instance
        cls = own if isinstance(own, type) else symbolic(own).cls or type(own)
        return bind(class_attribute(cls, name, self.after), None if own is cls else own, cls)


@primitive(object.__setattr__)
def _store_attribute(instance: Instance, name: str, value: object) -> None:
    found = class_attribute(instance.cls, name, is_used=False)
    if isinstance(found, property) and found.fset:
        call(current().wrap(found.fset), instance, value)
    elif isinstance(found, property) or not (
        instance.cls.__dictoffset__ or isinstance(found, MemberDescriptorType)
    ):
        current().raises(AttributeError, f"cannot set the attribute {name!r}")
    else:
        if name in ("__class__", "__dict__"):
            raise Unsupported(f"an object's `{name}` is set")
        refuse_descriptor(found)
        instance.set(name, value)


@primitive(object.__new__)
def _blank(cls: type, /) -> Instance:
    if not isinstance(cls, type) or not is_plain_class(cls) or inspect.isabstract(cls):
        raise Unsupported("`object.__new__` is given something other than a plain class")
    return Instance(cls)


@primitive(object.__init__)
def _initialise_nothing(instance: object) -> None:
    pass


@primitive(super)
def _super(after: type, instance: object, /) -> _Super:
    return _Super(after, instance)


def _is_users(value: object) -> bool:
    return isinstance(value, Instance) and not issubclass(value.cls, PolyfillClass)


def _is_generated(method: object) -> bool:
    return isinstance(method, SymFunction) and is_generated(method.real.__code__)


def instantiate(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Instance:
    if inspect.isabstract(cls) or type(cls).__call__ is not type.__call__:
        raise Unsupported(
            f"`{cls.__name__}` is abstract or has a metaclass that makes its instances"
        )
    return initialised(Instance(cls), args, kwargs)


def initialised(instance: Instance, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Instance:
    cls = instance.cls
    initialise = class_attribute(cls, "__init__")
    if cls is SimpleNamespace and not args:
        for name, value in kwargs.items():
            instance.set(name, value)
    elif _is_generated(initialise) and dataclasses.is_dataclass(cls):
        _initialise_fields(instance, inspect.signature(cls).bind(*args, **kwargs))
    else:
        call(initialise, instance, *args, **kwargs)
    return instance


def _initialise_fields(instance: Instance, bound: inspect.BoundArguments) -> None:
    """What the `__init__` of a dataclass does, which has no source to read."""
    given, declared = bound.arguments, instance.cls.__dataclass_fields__  # type: ignore[attr-defined]
    only_for_init = dict(bound.signature.parameters)
    for field in dataclasses.fields(instance.cls):
        only_for_init.pop(field.name, None)
        if field.name in given:
            instance.set(field.name, given[field.name])
        elif not isinstance(field.default_factory, _MISSING):
            instance.set(field.name, call(attribute_of_field(field, "default_factory")))
        elif not isinstance(field.default, _MISSING):
            instance.set(field.name, attribute_of_field(field, "default"))
    if instance.defines("__post_init__"):
        further = [
            given[name] if name in given else attribute_of_field(declared[name], "default")
            for name in only_for_init
        ]
        instance.call_special("__post_init__", *further)


@primitive(dataclasses.replace)
def _replace(instance: Instance, /, **changes: object) -> Any:
    names = [field.name for field in dataclasses.fields(instance.cls) if field.init]
    kept = {name: instance.getattr(name) for name in names if name not in changes}
    return instantiate(instance.cls, (), kept | changes)
