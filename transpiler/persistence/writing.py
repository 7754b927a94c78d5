"""Turns a value into bytes that name no object of this process, and no line but by its function."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import io
import marshal
import operator
import os
import pickle
import re
from collections.abc import Iterable, Sequence
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from tostatic.program.location import Location
from ..calltime.generated import FILE
from ..calltime.guards.code import Guard
from ..calltime.guards.sources import Source
from ..calltime.heap.portable import Portable
from ..calltime.origins import is_installed
from ..calltime.trust import PACKAGE
from ..calltime.wrappers import Wrapper
from ..rewrite.references import reference_to
from . import names, reading
from .later import Later, Need
from .locating import Locator, Unstorable

# Their instances never change, or were made by the recorder, so a copy is as good.
_COPIED = (
    *(complex, range, slice, np.dtype, np.generic, np.ndarray, BaseException, re.Pattern),
    *(functools.partial, MethodType, MethodDescriptorType, WrapperDescriptorType, tuple),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller, type(...)),
    *(collections.defaultdict, type(NotImplemented)),
)
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__))


def dump(
    value: object, steps: Iterable[Source | Guard], roots: Sequence[object], call: object
) -> bytes:
    """`steps` are the guards that the `call`, `(args, kwargs)`, has passed.

    `roots` are the objects of which the loader will have its own, such as the compiled function.
    Raises `Unstorable`, or one of `pickle`'s errors.
    """
    locator = Locator(roots, call)
    locator.follow_guards(steps)
    pickler = _Pickler(file := io.BytesIO(), locator)
    pickler.dump(value)
    for need in Need:
        pickler.dump_later(need)
    found = locator.routes, locator.snapshot.facts, names.versions(), file.getvalue()
    return marshal.dumps(found)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, locator: Locator) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._locator, self._snapshot = locator, locator.snapshot
        self._numbers = self._snapshot.numbers
        self._reader = object()  # It stands for the `Reader`.
        self._later: dict[Need, list[object]] = {need: [] for need in Need}

    def dump_later(self, need: Need) -> None:
        self.dump(self._later.pop(need))

    def persistent_id(self, value: Any) -> int | None:
        """It is asked about every object, and `reducer_override` about no dict or list."""
        if (number := self._numbers.get(id(value))) is not None:
            return number
        if type(value) is dict and "__name__" in value and "__spec__" in value:
            return self._locator.number_of(value)
        return reading.READER if value is self._reader else None

    def reducer_override(self, value: Any) -> Any:
        cls: Any = type(value)
        if cls is Location:
            return self._location(value)
        if cls is Later:
            if (parts := self._later.get(value.need)) is None:
                return Later, (value.get(), value.need)
            parts.append(value.get())
            return reading.later, (self._reader, value.need, len(parts) - 1)
        if isinstance(value, Portable):
            return NotImplemented
        if derived := reference_to(value):
            return reading.derived, (self._reader, self._twin(derived[0]), derived[1])
        if cls.__module__.partition(".")[0] == PACKAGE and not isinstance(value, type | Wrapper):
            key = _one_of_a_kind(cls).get(id(value))
            return (names.find, (cls.__module__, key)) if key else NotImplemented
        if (name := names.name_of(value)) and names.is_library(name[0]):
            is_usual = cls in (FunctionType, BuiltinFunctionType) or isinstance(value, type)
            is_usual = is_usual and name == (value.__module__, value.__qualname__)
            return NotImplemented if is_usual else (names.find, name)
        if isinstance(value, type) and "__made_by__" in vars(value):
            return vars(value)["__made_by__"]
        return self._other(value)

    def _other(self, value: Any) -> Any:
        """What the recorder has made is made anew. The rest is the user's, and needs a path."""
        cls = type(value)
        if cls is CodeType and value.co_filename == FILE:
            return marshal.loads, (marshal.dumps(value),)
        if cls is FunctionType and reference_to(value.__code__):  # It runs a graph break.
            return reading.function, (value.__code__, value.__globals__, value.__closure__)
        if cls is CellType:
            return reading.cell, (value.cell_contents,)
        if cls is MappingProxyType:
            return vars, (self._class_with(value),)
        if isinstance(value, enum.Flag):  # Python makes a combination when it is first asked for.
            return cls, (value._value_,)
        if isinstance(value, enum.Enum):
            is_copied = names.is_library(cls.__module__)
        else:
            is_copied = cls is BuiltinFunctionType or isinstance(value, _COPIED)
        if is_copied:
            return NotImplemented
        return reading.numbered, (self._reader, self._locator.number_of(value))

    def _class_with(self, space: MappingProxyType[str, Any]) -> type:
        (held,) = gc.get_referents(space)
        for each in self._snapshot.objects:
            if isinstance(each, type) and gc.get_referents(vars(each))[0] is held:
                return each
        raise Unstorable("the attributes of an unknown class")

    def _codes_in(self, file: str) -> list[CodeType]:
        codes = (each for each in self._snapshot.objects if type(each) is CodeType)
        return [code for code in codes if code.co_filename == file]

    def _twin(self, code: CodeType) -> CodeType:
        """If a file has run twice, its functions have the statements of their first code."""
        if id(code) in self._numbers:
            return code
        return next((each for each in self._codes_in(code.co_filename) if each == code), code)

    def _location(self, at: Location) -> Any:
        in_file = self._codes_in(at.file)
        around = [code for code in in_file if code.co_firstlineno <= at.line <= _last_line(code)]
        if around:
            code = max(around, key=lambda code: code.co_name == at.function)
            return reading.located, (code, at.line - code.co_firstlineno, at.function)
        if in_file and not (is_installed(at.file) or at.file.startswith(_OUR_FOLDER)):
            raise Unstorable(f"the line {at}")
        return Location, (at.file, at.line, at.function)


@functools.cache
def _one_of_a_kind(cls: type) -> dict[int, str]:
    """The instances of one of our classes that its module holds, which may be compared by `is`."""
    held = vars(names.find(cls.__module__, ""))
    return {id(each): key for key, each in held.items() if type(each) is cls}


@functools.lru_cache(maxsize=256)
def _last_line(code: CodeType) -> int:
    """Of its instructions, and of the expressions that they stand for."""
    return max((end for _, end, *_ in code.co_positions() if end), default=code.co_firstlineno)
