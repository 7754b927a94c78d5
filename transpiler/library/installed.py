"""Library code that relies on the installed NumPy's or SciPy's own classes and formulas.

An object such as a spline is recorded as an instance of its real class, whose methods have
decompositions. These read and set the fields that the real methods do. So an object from outside
needs no conversion, and one that the program makes is a real one when Python gets it.
"""

import inspect
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType
from typing import Any, TypeAlias

from tostatic.transpiler.registry import Meaning, decomposition

Decorator: TypeAlias = Callable[[Meaning], Meaning]


def function_of(cls: type, name: str) -> Any:
    """The function behind a method, a class method or a property. None if the class has none."""
    found = inspect.getattr_static(cls, name, None)
    return found.fget if isinstance(found, property) else getattr(found, "__func__", found)


def record_as_written(*functions: Any) -> None:
    """Let these functions, which are plain Python over what we compile, be their own meanings."""
    for function in filter(None, functions):
        own = inspect.unwrap(function)
        twin = FunctionType(own.__code__, own.__globals__, None, own.__defaults__, own.__closure__)
        twin.__kwdefaults__, twin.__module__ = own.__kwdefaults__, __name__
        decomposition(function)(twin)


def has_fields(sample: object, names: str) -> bool:
    """Whether the object keeps its state in just these fields."""
    members = [each for base in type(sample).__mro__ for each in vars(base).items()]
    slots = {name for name, member in members if isinstance(member, MemberDescriptorType)}
    return {*slots, *getattr(sample, "__dict__", ())} == {*names.split()}


def methods_of(cls: type, is_familiar: bool = True) -> Callable[..., Decorator]:
    """A decorator like `decomposition`, which takes the names of methods.

    It registers nothing unless this release of the class is familiar, which leaves it to Python.
    """

    def method(*names: str, **fixed: object) -> Decorator:
        return decomposition(
            *[function_of(cls, n) if is_familiar else None for n in names], **fixed
        )

    return method
