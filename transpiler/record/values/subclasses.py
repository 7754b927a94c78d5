"""Users' subclasses of the types that recorded code holds as constants, and users' metaclasses.

An enum member, a named tuple or a class stands for itself while recording. So Python runs its
special methods, such as `__add__`, at that time, unrewritten and with no guard. This is safe only
for a method that is self-contained: it has no effect, and reads nothing that can change.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import math
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tostatic.transpiler.calltime.trust import is_trusted
from tostatic.transpiler.probed import without_probes
from ..core.errors import Unsupported

HINT = "use a plain class"
TEXT_METHODS = ("__repr__", "__str__", "__format__")

_DATA = (enum.Enum, tuple, str, bytes, int, type)
# The recorder does the work of these itself, so it would pass over any special method.
_MACHINERY = (np.generic, functools.partial, functools.cached_property)
_DESCRIPTORS = (property, staticmethod, classmethod)
_BYPASSED = """__getattribute__ __getattr__ __setattr__ __instancecheck__ __subclasscheck__
    __array__ __array_ufunc__ __array_function__ __array_priority__ __index__""".split()
_BYPASSED_IN_TUPLES = """__getitem__ __len__ __iter__ __reversed__ __contains__ __bool__
    __eq__ __ne__ __lt__ __le__ __gt__ __ge__""".split()
# Python never calls these by itself on an object that exists already.
_MAKERS = """__new__ __init__ __new_member__ __prepare__ __init_subclass__ __class_getitem__
    __getnewargs__ __reduce__ __reduce_ex__ __annotate__ __annotate_func__ __replace__""".split()
_PURE_BUILTINS = """NotImplemented TypeError ValueError abs all any bool divmod enumerate format len
    list map max min pow range repr round sorted str sum super tuple zip""".split()
_FIXED_ATTRIBUTES = "name value _name_ _value_ __class__ __name__ _fields _make _replace".split()
_EFFECTS = "STORE_GLOBAL STORE_ATTR STORE_SUBSCR DELETE_GLOBAL DELETE_ATTR IMPORT_NAME".split()


def is_users(cls: type) -> bool:
    return not is_trusted(cls.__module__) and cls.__module__ not in ("enum", "abc")


def own_attribute(cls: type, name: str) -> Any:
    """What the user's code has defined under that name in the class or its bases; else None."""
    base = next((base for base in cls.__mro__ if name in vars(base)), object)
    found = vars(base).get(name) if is_users(base) else None
    module = getattr(getattr(found, "__func__", found), "__globals__", {}).get("__name__", "")
    lent = module in ("enum", "collections") or module.startswith("namedtuple_")
    return None if lent or hasattr(found, "__objclass__") else found


def obstacle(value: object) -> str | None:
    """Why the value cannot stand for itself, if its class or its metaclass is the reason."""
    return _obstacle(type(value)) or (_obstacle(value) if isinstance(value, type) else None)


def _obstacle(cls: type) -> str | None:
    if not (is_users(cls) and issubclass(cls, _DATA + _MACHINERY + _DESCRIPTORS)):
        return None
    if issubclass(cls, np.generic):
        return f"`{cls.__name__}`, a subclass of a NumPy scalar, is not compiled"
    for name in _special_names(cls):
        found = own_attribute(cls, name)
        bypassed = name in _BYPASSED or (issubclass(cls, tuple) and name in _BYPASSED_IN_TUPLES)
        if found is None or not (bypassed or isinstance(found, (FunctionType, *_DESCRIPTORS))):
            continue
        if bypassed or not issubclass(cls, _DATA) or not _is_self_contained(found, cls, set()):
            return f"`{cls.__name__}.{name}` cannot be recorded"
    return None


def _special_names(cls: type) -> list[str]:
    """Those that matter as soon as an object is used. The others are checked where they run."""
    names = {name for base in cls.__mro__ for name in vars(base) if name[:2] == name[-2:] == "__"}
    later = [*_MAKERS, *TEXT_METHODS, *["__call__"] * issubclass(cls, type)]
    return sorted(names.difference(later))


def require_self_contained(cls: type, *names: str) -> None:
    """End the recording unless Python may run these methods of the class now."""
    for name in names:
        found = own_attribute(cls, name)
        if found is not None and not _is_self_contained(found, cls, set()):
            raise Unsupported(f"`{cls.__name__}.{name}` cannot be recorded", HINT)


def _is_self_contained(method: object, cls: type, seen: set[Any]) -> bool:
    function = method.fget if isinstance(method, property) else getattr(method, "__func__", method)
    if not isinstance(function, FunctionType):
        return False
    if function in seen:
        return True
    seen.add(function)
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    outer = {name: cell.cell_contents for name, cell in cells}
    scope = vars(builtins) | function.__globals__
    for step in _instructions(without_probes(function.__code__)):
        if step.opname == "LOAD_GLOBAL":
            outer[step.argval] = scope.get(step.argval)
        is_read = step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
        if step.opname in _EFFECTS or (is_read and not _is_fixed_attribute(step.argval, cls, seen)):
            return False
    # A run-time number is no `int` or `float` while recording, so these names could mislead.
    harmless = [math, isinstance, *filter(is_users, cls.__mro__)]
    harmless += [getattr(builtins, name) for name in _PURE_BUILTINS]
    harmless += [] if "isinstance" in outer else [int, float]
    return all(any(value is each for each in harmless) for value in outer.values())


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_fixed_attribute(name: str, cls: type, seen: set[Any]) -> bool:
    if name in (*getattr(cls, "_fields", ()), *getattr(cls, "__members__", ())):
        return True
    if (found := own_attribute(cls, name)) is not None:
        return _is_self_contained(found, cls, seen)
    return name in _FIXED_ATTRIBUTES or any(hasattr(each, name) for each in (str, int, math))
