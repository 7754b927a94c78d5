"""Functions, classes and instances: how recorded code finds their attributes and makes them."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any

from . import calls, containers, control, iteration, manual, subclasses
from .context import current, give_up, primitive
from .state import UNBOUND
from .symbols import Bound, Poison, SymArray, Symbolic, SymUnion

_BUILT_IN_FIELDS = (GetSetDescriptorType, MemberDescriptorType)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class Function(Symbolic):
    """A function from outside. `rewritten()` makes its twin, and guards what that depends on."""

    what = "function"

    def __init__(
        self, real: FunctionType, source: str, rewritten: Callable[[], FunctionType]
    ) -> None:
        self.real, self.source, self.rewritten = real, source, functools.cache(rewritten)


class SymOpaque(Poison):
    """An outside object that the program can only pass on."""

    def __init__(self, real: Any, source: str, problem: str = "", hint: str = "") -> None:
        super().__init__(problem, hint)
        self.real, self.source = real, source
        self.what = f"`{type(real).__name__}`"
        self.always_true = not hasattr(real, "__bool__") and not hasattr(real, "__len__")


class MadeGenerator(SymOpaque):
    """A generator made by the program. `source` is a one-item list that each call brings anew."""


class Flat(Symbolic):
    what = "flat iterator"

    def __init__(self, array: SymArray) -> None:
        self.array, self.iterator = array, iteration.OneShot()


@dataclasses.dataclass(frozen=True, eq=False)
class Super:
    after: type
    instance: Any


def is_plain_class(cls: type) -> bool:
    """Whether instances keep all their state in attributes, which only Python code changes."""
    own = [base for base in cls.__mro__ if base not in (object, SimpleNamespace)]
    return all(
        base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
        and not {"__new__", "__getattribute__", "__del__"} & vars(base).keys()
        for base in own
    )


def class_of(value: Any) -> type:
    cls: type = value.cls if isinstance(value, containers.Instance) else type(value)
    return cls


def class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    """What the first class in the resolution order has under that name, unbound."""
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for base in bases:
        if base.__flags__ & _IMMUTABLE_TYPE:
            found = vars(base).get(name, UNBOUND)
        else:
            found = current().outside.places.namespace(base).get(name)
        if found is not UNBOUND:
            return found
    return UNBOUND


def bind(found: Any, instance: Any, cls: type) -> Any:
    """A class attribute as seen from an instance, or from the class if that is None."""
    wrap = current().outside.wrap_constant
    if isinstance(found, staticmethod):
        return wrap(found.__func__)
    if isinstance(found, classmethod):
        return Bound(wrap(found.__func__), (cls,))
    _refuse_descriptor(found)
    if instance is None:
        return found
    if isinstance(found, property):
        return calls.call(wrap(found.fget), instance)
    if isinstance(found, functools.cached_property):
        instance.set(found.attrname, calls.call(wrap(found.func), instance))
        return instance.get(found.attrname)
    if isinstance(found, Bound) and found.function is manual.call_manually:
        return Bound(found, (instance,))
    if isinstance(found, Function | FunctionType) or inspect.ismethoddescriptor(found):
        return Bound(found, (instance,))
    return found


def _refuse_descriptor(found: Any) -> None:
    """Also where the instance has an attribute of that name, as a descriptor may come first."""
    if isinstance(found, containers.Instance | SymOpaque):
        cls = found.cls if isinstance(found, containers.Instance) else type(found.real)
        if hasattr(cls, "__get__") or hasattr(cls, "__set__"):
            problem = "an attribute is computed by a custom descriptor"
            give_up(problem, "use a method or a `property`")


def attribute_of_class(cls: type, name: str) -> Any:
    """In Python's order: a property of the metaclass, the class and its bases, the metaclass."""
    outside, meta = current().outside, type(cls)
    of_meta = class_attribute(meta, name)
    if isinstance(of_meta, property):
        return bind(of_meta, cls, meta)
    if isinstance(inspect.getattr_static(meta, name, None), _BUILT_IN_FIELDS):  # As `__name__`.
        given = ", ".join(map(outside.code.constant, (cls, name, UNBOUND)))
        return outside.wrap(getattr(cls, name, UNBOUND), f"getattr({given})")
    _refuse_descriptor(of_meta)
    found = class_attribute(cls, name)
    return bind(of_meta, cls, meta) if found is UNBOUND else bind(found, None, cls)


def require_plain_store(cls: type, name: str) -> None:
    if subclasses.obstacle(cls) or isinstance(cls, enum.EnumType) or hasattr(type(cls), name):
        give_up(f"`{name}` of a class is set, which its metaclass has a say in")


def attribute_of_constant(owner: Any, name: str) -> Any:
    """Of an enum member, or of another object of a user's class that stands for itself."""
    cls, outside = type(owner), current().outside
    if name == "__class__":
        return cls
    found = class_attribute(cls, name)
    if isinstance(found, (functools.cached_property, *_BUILT_IN_FIELDS)):
        give_up(f"the attribute `{name}` of a `{cls.__name__}` is used", subclasses.HINT)
    _refuse_descriptor(found)
    if hasattr(owner, "__dict__") and not isinstance(owner, tuple):  # A tuple has been rebuilt.
        own = outside.places.namespace(vars(owner)).get(name)
        if own is not UNBOUND and not isinstance(found, property):
            return own
    return bind(found, owner, cls)


def defines(instance: containers.Instance, name: str) -> bool:
    found = class_attribute(instance.cls, name)
    return found is not UNBOUND and found is not vars(object).get(name, UNBOUND)


def call_special(instance: containers.Instance, name: str, *args: Any) -> Any:
    if not defines(instance, name):
        give_up(f"`{instance.cls.__name__}` has no `{name}`")
    return calls.call(bind(class_attribute(instance.cls, name), instance, instance.cls), *args)


def instance_attribute(instance: containers.Instance, name: str) -> Any:
    """The attribute; `UNBOUND`, or a `SymUnion` with it, if there may be none."""
    if name == "__class__":
        return instance.cls
    found = class_attribute(instance.cls, name)
    if isinstance(found, property):
        return bind(found, instance, instance.cls)
    if name == "__dict__":
        give_up("an object's `__dict__` is used", "read its attributes by name")

    def fall_back(own: Any) -> Any:
        if own is not UNBOUND:
            return own
        if found is not UNBOUND and not isinstance(found, MemberDescriptorType):
            return bind(found, instance, instance.cls)
        asks = defines(instance, "__getattr__")
        return call_special(instance, "__getattr__", name) if asks else UNBOUND

    own = instance.get(name)
    _refuse_descriptor(found)
    return (
        control.split(own, fall_back)
        if isinstance(own, SymUnion) and found is not UNBOUND
        else fall_back(own)
    )


def set_instance_attribute(instance: containers.Instance, name: str, value: Any) -> None:
    parameters = getattr(instance.cls, "__dataclass_params__", None)
    if parameters and parameters.frozen:
        current().raises(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
    if defines(instance, "__setattr__") and instance.cls is not SimpleNamespace:
        call_special(instance, "__setattr__", name, value)
    else:
        store_attribute(instance, name, value)


@primitive(object.__setattr__)
def store_attribute(instance: containers.Instance, name: str, value: Any) -> None:
    found = class_attribute(instance.cls, name)
    if isinstance(found, property) and found.fset:
        calls.call(current().outside.wrap_constant(found.fset), instance, value)
    elif isinstance(found, property) or not (
        instance.cls.__dictoffset__ or isinstance(found, MemberDescriptorType)
    ):
        current().raises(AttributeError, f"cannot set the attribute {name!r}")
    else:
        if name in ("__class__", "__dict__"):
            give_up(f"an object's `{name}` is set")
        _refuse_descriptor(found)
        instance.set(name, value)


@primitive(object.__init__)
def _initialise_nothing(instance: Any) -> None:
    pass


@primitive(super)
def _super(after: type, instance: Any, /) -> Super:
    return Super(after, instance)


def instantiate(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> containers.Instance:
    if inspect.isabstract(cls) or type(cls).__call__ is not type.__call__:
        give_up(f"`{cls.__name__}` is abstract or has a metaclass that makes its instances")
    instance = containers.Instance(cls)
    initialise = class_attribute(cls, "__init__")
    generated = (
        isinstance(initialise, Function) and initialise.real.__code__.co_filename == "<string>"
    )
    if cls is SimpleNamespace and not args:
        for name, value in kwargs.items():
            instance.set(name, value)
    elif generated and dataclasses.is_dataclass(cls):
        _initialise_fields(instance, inspect.signature(cls).bind(*args, **kwargs))
    else:
        calls.call(initialise, instance, *args, **kwargs)
    return instance


def _initialise_fields(instance: containers.Instance, bound: inspect.BoundArguments) -> None:
    """What the `__init__` of a dataclass does, which has no source to read."""
    wrap, given = current().outside.wrap_constant, bound.arguments
    only_for_init = dict(bound.signature.parameters)
    for field in dataclasses.fields(instance.cls):
        only_for_init.pop(field.name, None)
        if field.name in given:
            instance.set(field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            instance.set(field.name, calls.call(wrap(field.default_factory)))
        elif field.default is not dataclasses.MISSING:
            instance.set(field.name, wrap(field.default))
    if defines(instance, "__post_init__"):
        further = [given[n] if n in given else wrap(p.default) for n, p in only_for_init.items()]
        call_special(instance, "__post_init__", *further)


@primitive(dataclasses.replace)
def _replace(instance: containers.Instance, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(instance.cls) if field.init]
    kept = {name: instance_attribute(instance, name) for name in names if name not in changes}
    return instantiate(instance.cls, (), kept | changes)
