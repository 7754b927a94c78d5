"""Attribute lookup in classes: the resolution order and the descriptor protocol, under guards."""

from __future__ import annotations

import abc
import enum
import functools
import inspect
from types import GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any, get_args

from tostatic.transpiler.calltime.guards.predicates import Equals, HasType, Is
from tostatic.transpiler.calltime.guards.sources import Attribute, Derived, Known
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.origins import HEAP_TYPE
from ..core.errors import Unsupported
from ..core.recorder import current
from . import subclasses
from .bound import Bound
from .dispatch import call
from .protocol import symbolic

_BUILT_IN_FIELDS = (GetSetDescriptorType, MemberDescriptorType)
_OUR_LIBRARY = "tostatic.transpiler.library."
_IMMUTABLE_TYPE = 1 << 8


def is_plain_class(cls: type) -> bool:
    """Whether instances keep all their state in attributes, which only Python code changes."""
    own = [base for base in cls.__mro__ if base not in (object, SimpleNamespace)]
    return all(
        base.__flags__ & (HEAP_TYPE | _IMMUTABLE_TYPE) == HEAP_TYPE
        and not {"__getattribute__", "__del__"} & vars(base).keys()
        and ("__new__" not in vars(base) or (base is not cls and _has_harmless_new(base)))
        for base in own
    )


def _has_harmless_new(base: type) -> bool:
    """For a subclass, SciPy's `LinearOperator` makes an ordinary instance."""
    return base.__name__ == "LinearOperator" and base.__module__.startswith("scipy.sparse.")


def is_subclass(cls: type, classes: Any) -> bool:
    """`issubclass`. In another process, other classes may be registered with an abstract base."""
    found = issubclass(cls, classes)
    if isinstance(classes, abc.ABCMeta):
        is_open = subclasses.is_users(cls) or subclasses.is_users(classes)
        if is_open and classes not in cls.__mro__:
            current().guards.assumptions.ask(issubclass, cls, classes)
    elif not isinstance(classes, type):
        for each in classes if isinstance(classes, tuple) else get_args(classes):
            is_subclass(cls, each)
    return found


def attribute_of_field(field: object, name: str) -> Any:
    """Of a field of a dataclass. By the guard, an edit costs only the programs that read it."""
    rec, found, source = current(), getattr(field, name), Attribute(Known(field), name)
    if type(found) is int:  # A guard spells it out, and so loses its identity.
        rec.guards.require(source, HasType(int))
        rec.guards.require(source, Equals(found))
    else:
        rec.guards.require(source, Is(Known(found)))
    return rec.wrap(found)


def class_attribute(cls: type, name: str, after: type | None = None, is_used: bool = True) -> Any:
    """What the first class in the resolution order has under that name, unbound.

    Unless it `is_used`, it is only looked at in case it is a descriptor, and can be no stop flag.
    """
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for base in bases:
        if base.__flags__ & _IMMUTABLE_TYPE:
            found = vars(base).get(name, UNBOUND)
        elif base.__module__.startswith(_OUR_LIBRARY):  # Nobody changes it, so it has no guards.
            found = current().wrap(vars(base)[name]) if name in vars(base) else UNBOUND
        else:
            space = current().namespace(base)
            found = space.get(name) if is_used else space.peek(name)
        if found is not UNBOUND:
            return found
    return UNBOUND


def bind(found: Any, instance: Any, cls: type) -> Any:
    """A class attribute as seen from an instance, or from the class if that is None."""
    wrap = current().wrap
    if isinstance(found, staticmethod):
        return wrap(found.__func__)
    if isinstance(found, classmethod):
        return Bound(wrap(found.__func__), (cls,))
    refuse_descriptor(found)
    if instance is None:
        return found
    if isinstance(found, property):
        return call(wrap(found.fget), instance)
    if isinstance(found, functools.cached_property):
        instance.set(found.attrname, call(wrap(found.func), instance))
        return instance.get(found.attrname)
    if symbolic(found).binds_as_method or inspect.ismethoddescriptor(found):
        return Bound(found, (instance,))
    return found


def refuse_descriptor(found: object) -> None:
    """Also where the instance has an attribute of that name, as a descriptor may come first."""
    cls = symbolic(found).cls
    if hasattr(cls, "__get__") or hasattr(cls, "__set__"):
        problem = "an attribute is computed by a custom descriptor"
        raise Unsupported(problem, "use a method or a `property`")


def attribute_of_class(cls: type, name: str) -> Any:
    """In Python's order: a property of the metaclass, the class and its bases, the metaclass."""
    meta = type(cls)
    of_meta = class_attribute(meta, name)
    if isinstance(of_meta, property):
        return bind(of_meta, cls, meta)
    if isinstance(inspect.getattr_static(meta, name, None), _BUILT_IN_FIELDS):  # As `__name__`.
        source = Derived(getattr, (Known(cls), Known(name), Known(UNBOUND)))
        return current().wrap(getattr(cls, name, UNBOUND), source)
    refuse_descriptor(of_meta)
    found = class_attribute(cls, name)
    return bind(of_meta, cls, meta) if found is UNBOUND else bind(found, None, cls)


def require_plain_store(cls: type, name: str) -> None:
    if subclasses.obstacle(cls) or isinstance(cls, enum.EnumType) or hasattr(type(cls), name):
        raise Unsupported(f"`{name}` of a class is set, which its metaclass has a say in")


def attribute_of_constant(owner: object, name: str) -> Any:
    """Of an enum member, or of another object of a user's class that stands for itself."""
    cls = type(owner)
    if name == "__class__":
        return cls
    found = class_attribute(cls, name)
    if isinstance(found, (functools.cached_property, *_BUILT_IN_FIELDS)):
        raise Unsupported(f"the attribute `{name}` of a `{cls.__name__}` is used", subclasses.HINT)
    refuse_descriptor(found)
    if hasattr(owner, "__dict__") and not isinstance(owner, tuple):  # A tuple has been rebuilt.
        own = current().namespace(vars(owner)).get(name)
        if own is not UNBOUND and not isinstance(found, property):
            return own
    return bind(found, owner, cls)
