"""The facts that a recording may take from an object's identity, and so has no guards for.

They are what cannot change within a process, or is taken not to: a function's instructions, a
class's bases and special methods, an enum's members. Between processes, all of that can change.
"""

from __future__ import annotations

import enum
import functools
import itertools
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .. import fingerprints
from ..calltime.origins import HEAP_TYPE, is_generated
from ..probed import nested_codes, without_probes
from .names import is_library, name_of

_ATOMS = {type(None), bool, int, float, complex, str, bytes, type(...), range}
_SPELT_OUT = (np.dtype, np.generic, np.finfo, np.iinfo)  # `repr` tells all about them.
# Python runs the methods of these while recording; see `record/values/subclasses.py`.
_CONSTANT_CLASSES = (enum.Enum, tuple, str, bytes, int, type)
# Attributes of a class that have guards when they are read, or that Python fills in on the way.
_IGNORED = frozenset(
    """__doc__ __module__ __dict__ __weakref__ __firstlineno__ __static_attributes__ __slotnames__
    __annotations__ __annotations_cache__ __annotate__ __annotate_func__ __orig_bases__
    _abc_impl _value2member_map_ _hashable_values_""".split()
)
_FIELD = "name init repr hash compare kw_only _field_type".split()  # The rest have guards.
_SPAWNED_MAIN = "__mp_main__"  # The script, in a child of `multiprocessing`.
_COLLECTION = 1 << 5 | 1 << 6  # Those by which `match` knows a sequence and a mapping.
_FUNCTIONS = {
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func", "attrname"),
}


class Snapshot:
    """Numbers objects and their parts in the order in which it meets them, and lists their facts.

    If two processes add objects and get the same facts, equal numbers are for equivalent objects.
    """

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}  # By `id`.
        self.facts: list[object] = []
        self._run: set[int] = set()  # Those whose facts include what matters when they are run.

    def add(self, value: object) -> None:
        if type(value) in _ATOMS:
            self._number(value)  # A guard may ask for this very object.
        self._visit(value)

    def _number(self, value: object) -> None:
        self.numbers.setdefault(id(value), len(self.objects))
        self.objects.append(value)

    def _visit(self, value: Any, is_run: bool = False) -> None:
        """If the value `is_run`, Python may call it, or look into it, while recording."""
        cls, note = type(value), self.facts.append
        if cls in _ATOMS:
            return note(ascii(value) if cls is not int else value)
        if cls is tuple:  # Whether equal tuples are one object is up to Python's compiler.
            self._number(value)
            return self._visit_all(value, is_run)
        is_run = is_run and not isinstance(value, type | CodeType | ModuleType)
        if id(value) in self.numbers:
            note((self.numbers[id(value)],))
            if not is_run or id(value) in self._run:
                return None
        self._number(value)
        if is_run:
            self._run.add(id(value))
        if cls is CodeType:
            note(fingerprints.of_code(value))
            self._number(without_probes(value))  # What is derived from the code names this one.
            for nested in nested_codes(without_probes(value)):
                self._number(nested)
        elif cls is FunctionType:
            self._function(value, is_run)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, ModuleType):
            note(value.__name__)
            self._visit(vars(value))
        elif cls is dict and "__name__" in value:  # Code that reads the name has a guard.
            name = value["__name__"]
            note(name if is_library(name) else "globals")
        else:
            self._visit(cls)
            self._instance(value, is_run)

    def _visit_all(self, values: Any, is_run: bool = False) -> None:
        self.facts.append(len(values))
        for each in values:
            self._visit(each, is_run)

    def _function(self, function: FunctionType, is_run: bool) -> None:
        code, scope = function.__code__, function.__globals__
        self._visit_all((code, scope))
        if is_run:
            cells = [_contents(cell) for cell in function.__closure__ or ()]
            self._visit_all((function.__defaults__, function.__kwdefaults__, *cells), True)
        if is_run and not is_library(scope.get("__name__")):
            named = {name: scope[name] for name in _names(without_probes(code)) if name in scope}
            self.facts.append([(key, type(each).__name__) for key, each in named.items()])
            self._visit_all([each for each in named.values() if _may_be_harmless(each)])

    def _class(self, cls: type) -> None:
        module = "__main__" if cls.__module__ == _SPAWNED_MAIN else cls.__module__
        self.facts.append((module, cls.__qualname__, cls.__name__))
        if _is_of_library(cls):
            return
        self.facts.append(cls.__flags__ & _COLLECTION)
        self._visit_all((type(cls), *cls.__mro__[1:]))
        if issubclass(cls, _CONSTANT_CLASSES):  # It may inherit methods from any class.
            for base in itertools.filterfalse(_is_of_library, cls.__mro__):
                self._visit_all(_attributes(base), is_run=True)
            return
        # An attribute of an exception or an array may hide one that the recorder knows by itself.
        extends_built_in = not all(base.__flags__ & HEAP_TYPE for base in cls.__mro__[:-1])
        for name, value in _attributes(cls):
            is_special = name[:2] == name[-2:] == "__"
            if is_special or extends_built_in:
                self.facts.append((name, type(value).__name__))
            if is_special and type(value) is not FunctionType:
                self._visit(value, is_run=True)
            elif is_special and is_generated(value.__code__):  # Others are inlined under guards.
                self._visit(value.__code__)

    def _instance(self, value: Any, is_run: bool) -> None:
        """Other than by these, the recorder looks into an object only under guards."""
        cls, note = type(value), self.facts.append
        if isinstance(value, enum.Enum):
            self._visit_all((value._name_, vars(value)))
            self._visit(value._value_, True)
        elif isinstance(value, _SPELT_OUT):
            note(repr(value))
        elif isinstance(value, np.ndarray):
            note((repr(value.dtype), value.ndim))
        elif parts := next((_FUNCTIONS[each] for each in cls.__mro__ if each in _FUNCTIONS), None):
            self._visit_all([getattr(value, name) for name in parts], is_run)
        elif isinstance(value, tuple) or (is_run and cls is list):
            self._visit_all(value, is_run)
        elif is_run and cls is dict:
            self._visit_all([*value.items()], True)
        elif isinstance(value, frozenset):
            note(sorted(map(repr, value)))
        elif base := next((each for each in cls.__mro__ if each in _ATOMS), None):
            note(base.__repr__(value))  # type: ignore[call-arg]
        elif cls.__module__ == "dataclasses" and cls.__name__ == "Field":
            self._visit_all([getattr(value, name) for name in _FIELD])
            note((type(value.default).__name__, type(value.default_factory).__name__))
        elif cls.__module__ == "dataclasses" and cls.__name__ == "_DataclassParams":
            note(repr(value))
        elif is_library(cls.__module__):
            note((name_of(value), _text(value, "__qualname__"), _text(value, "__name__")))


def _is_of_library(cls: type) -> bool:
    return is_library(cls.__module__) and bool(name_of(cls) or not cls.__flags__ & HEAP_TYPE)


def _attributes(cls: type) -> list[tuple[str, Any]]:
    """In the order of their names, as `cloudpickle` does not keep their own."""
    own = {str(name): value for name, value in [*vars(cls).items()]}
    return [(name, own[name]) for name in sorted(own.keys() - _IGNORED)]


def _text(value: object, attribute: str) -> str | None:
    found = getattr(value, attribute, None) if callable(value) else None
    return found if type(found) is str else None


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return ...


def _names(code: CodeType) -> list[str]:
    return [name for each in (code, *nested_codes(code)) for name in each.co_names]


def _may_be_harmless(value: object) -> bool:
    """Whether a method that reads this global may still be run while recording."""
    return isinstance(value, ModuleType | type | type(len))
