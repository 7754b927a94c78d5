"""A `dataclass` decorator that compiles each method when it is first used.

The standard one compiles up to six methods as a class is defined, which takes about 0.5 ms, and
tostatic has some two hundred such classes. These classes behave alike, and `field`, `fields` and
`replace` work on them. A frozen class cannot derive from one that the other decorator has made.
"""

import dataclasses
import reprlib
from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, fields
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def dataclass(cls: type[T], /) -> type[T]: ...
@overload
def dataclass(
    *, frozen: bool = ..., eq: bool = ..., kw_only: bool = ...
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(field_specifiers=(dataclasses.field,))
def dataclass(
    cls: Any = None, /, *, frozen: bool = False, eq: bool = True, kw_only: bool = False
) -> Any:
    def decorate(cls: type) -> type:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or else one is made from its signature.
        dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        methods: dict[str, object] = {"__repr__": _repr}
        methods["__init__"] = _Deferred(cls, "__init__", _frozen_init if frozen else _init)
        if eq:
            methods["__eq__"] = _Deferred(cls, "__eq__", _eq)
            methods["__hash__"] = _Deferred(cls, "__hash__", _hash) if frozen else None
        if frozen:
            methods["__setattr__"] = methods["__delattr__"] = _refusal(cls)
        for name, method in methods.items():
            if vars(cls).get(name) is None:
                setattr(cls, name, method)
        return cls

    return decorate if cls is None else decorate(cls)


class _Deferred:
    """Stands for a method until it is looked up. Two threads may both compile it, harmlessly."""

    def __init__(self, cls: type, name: str, write: Callable[[Any], str]) -> None:
        self._cls, self._name, self._write = cls, name, write

    def __get__(self, instance: object, owner: type) -> Any:
        cls = self._cls
        scope: dict[str, Any] = {"__name__": cls.__module__, "_set": object.__setattr__}
        scope |= {"_MISSING": MISSING, "_fields": {each.name: each for each in fields(cls)}}
        exec(f"def {self._name}{self._write(cls)}", scope)
        method = scope[self._name]
        method.__qualname__ = f"{cls.__qualname__}.{self._name}"
        setattr(cls, self._name, method)
        return method.__get__(instance, owner)


# Each of the next four functions gives the text of a method, from its parameters on.


def _init(cls: Any, assignment: str = "self.{0} = {1}") -> str:
    positional, by_keyword, lines = ["self"], ["*"], []
    for each in fields(cls):
        assert each.init
        parameter = value = name = each.name
        if each.default is not MISSING or each.default_factory is not MISSING:
            parameter = f"{name}=_fields[{name!r}].default"
        if each.default_factory is not MISSING:
            value = f"_fields[{name!r}].default_factory() if {name} is _MISSING else {name}"
        (by_keyword if each.kw_only else positional).append(parameter)
        lines.append(assignment.format(name, value))
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    parameters = positional + by_keyword if by_keyword[1:] else positional
    return f"({', '.join(parameters)}): {'; '.join(lines) or 'pass'}"


def _frozen_init(cls: Any) -> str:
    return _init(cls, "_set(self, {0!r}, {1})")


def _eq(cls: Any) -> str:
    are_equal = f"{_compared(cls, 'self')} == {_compared(cls, 'other')}"
    is_comparable = "other.__class__ is self.__class__"
    return f"(self, other): return {are_equal} if {is_comparable} else NotImplemented"


def _hash(cls: Any) -> str:
    return f"(self): return hash({_compared(cls, 'self')})"


def _compared(cls: Any, instance: str) -> str:
    return f"({''.join(f'{instance}.{each.name}, ' for each in fields(cls) if each.compare)})"


@reprlib.recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{self.__class__.__qualname__}({', '.join(shown)})"


def _refusal(cls: Any) -> Callable[..., None]:
    """A frozen class's `__setattr__` and `__delattr__`. A plain subclass may add attributes."""

    def change(self: object, name: str, *value: object) -> None:
        if type(self) is cls or any(each.name == name for each in fields(cls)):
            raise FrozenInstanceError(f"cannot change field {name!r}")
        getattr(super(cls, self), "__setattr__" if value else "__delattr__")(name, *value)

    return change
