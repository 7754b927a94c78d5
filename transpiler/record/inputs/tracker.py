"""Wraps each external value that a recording reads: it becomes an input, or is fixed by guards."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.types import INT, Scalar
from tostatic.program.values import as_operand
from tostatic.transpiler.calltime.guards.predicates import (
    Between,
    CountDistinct,
    Equals,
    HasType,
    Is,
    Satisfies,
)
from tostatic.transpiler.calltime.guards.sources import Attribute, Cell, Known, PythonNumber, Source
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import MODERATE, ScalarKind, is_huge, kind_of
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.calltime.origins import is_foreign
from tostatic.transpiler.calltime.trust import PACKAGE, is_trusted
from tostatic.transpiler.calltime.wrappers import Wrapper
from tostatic.transpiler.library.scipy.installed import is_stock
from tostatic.transpiler.probed import without_probes
from tostatic.transpiler.registry import MEANINGS, Role
from ..core.errors import Unsupported
from ..core.frames import RecordedGlobals
from ..core.recorder import Recorder
from ..foreign import effects
from ..values import constant_set, subclasses
from ..values.bound import Bound, Partial
from ..values.classes import is_plain_class
from ..values.dicts import SymDict
from ..values.function import SymFunction
from ..values.heap import heap
from ..values.instance import Instance
from ..values.numbers import BY_IDENTITY, is_fixed
from ..values.opaque import SymOpaque
from ..values.protocol import WRAPPERS, Reconstructor, SymbolicValue
from ..values.scalars import SymScalar
from ..values.text import LazyCall
from ..view_casts.calls import is_view_cast
from . import arrays, containers, decorators, devices, iterators
from .external_state import ExternalList, ExternalState, RealObject, wrap_items


class _Text(SymOpaque):
    """An external string, which never changes and so is its own snapshot."""

    def snapshot(self) -> Any:
        return self

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.external(self.source)


class InputTracker:
    """`make_globals` gives the globals that a function is recorded with, for its real ones."""

    def __init__(
        self, rec: Recorder, make_globals: Callable[[dict[str, Any]], RecordedGlobals]
    ) -> None:
        self._rec, self._require, self._make_globals = rec, rec.guards.require, make_globals
        self._wrapped: dict[int, tuple[object, Source, Any]] = {}  # Real object, source and proxy.
        self._functions: dict[int, tuple[object, Any]] = {}  # Real function and proxy.
        self._globals: dict[int, RecordedGlobals] = {}

    def known_function(self, function: Callable[..., Any]) -> Any:
        """`wrap` of one that needs no source. The library asks for the same few all the time."""
        if found := self._functions.get(id(function)):
            return found[1]
        wrapped = self.wrap(function, Known(function))
        undo.put(self._functions, id(function), (function, wrapped))
        return wrapped

    def wrap(self, value: object, source: Source, label: str = "") -> Any:
        """First come the values that are guarded by identity, then those guarded by their type."""
        self._rec.guards.read(source)
        if isinstance(value, Wrapper):
            self._require(source, Satisfies(isinstance, (Wrapper,)))
            if not self._rec.exact:
                self._require(Attribute(source, "exact"), Equals(False))
                if value.exact:
                    self._rec.profile.learn_and_restart(Lesson.EXACT, None)
            return self.wrap(value.__wrapped__, Attribute(source, "__wrapped__"))
        if (namesake := devices.namesake(value)) is not None:
            self._require(source, Is(Known(value)))
            self._rec.inputs.names_cupy |= namesake is not devices.array_module
            return namesake
        if problem := subclasses.obstacle(value):
            self._require(source, Satisfies(subclasses.obstacle))
            return self._once(
                value, source, lambda: SymOpaque(value, source, problem, subclasses.HINT)
            )
        if _is_method(value):
            return self._wrap_method(value, source)
        if value is UNBOUND or _stands_for_itself(value):
            if source != Known(value):  # Such a guard would always hold, and name our library.
                self._require(source, Is(Known(value)))
            return value
        if not isinstance(source, Known):
            self._require(source, HasType(type(value)))
        return self._wrap_by_type(value, source, label)

    def _wrap_by_type(self, value: Any, source: Source, label: str) -> Any:
        if wrapper := WRAPPERS.get(type(value)):
            return wrapper(value, source, label)
        if (kind := kind_of(value)) and not is_huge(value):
            return self._wrap_number(value, source, label, kind)
        if isinstance(value, str | bytes | int | tuple) and hasattr(value, "__dict__"):
            self._require(
                Attribute(source, "__dict__"), Satisfies(bool, expected=bool(vars(value)))
            )
            if vars(value):
                problem = f"a `{type(value).__name__}` with attributes of its own is not compiled"
                return SymOpaque(value, source, problem, subclasses.HINT)
        if type(value) is str and self._may_vary(value, source):
            return LazyCall(str, (_Text(value, source),))
        if isinstance(value, str | bytes | int | np.dtype):
            self._require(source, Equals(value))
            return value
        if containers.is_constant_set(value, source):
            constant_set.guard_items(value, source)
            return self._once(
                value, source, lambda: constant_set.standing_for(value, source=source)
            )
        if is_view_cast(value):
            return self._once(value, source, lambda: arrays.wrap_view_cast(value, source, label))
        if type(value).__name__ == "ndarray" and is_trusted(type(value).__module__):
            return arrays.wrap_array(value, source, label)
        if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields")):
            is_known = isinstance(source, Known)  # Then so are its items, without guards.
            items = map(self._rec.wrap, value) if is_known else wrap_items(value, source, label)
            return tuple.__new__(type(value), items)
        if isinstance(value, functools.partial):
            keywords = tuple(self._part(value, source, "keywords").entries().items())
            args = self._part(value, source, "args")
            return Partial(self._part(value, source, "func"), args, keywords, source)
        make = functools.partial(self._wrap_object, value, source, label)
        return self._once(value, source, lambda: heap().wrap(value, source, make))

    def _may_vary(self, text: str, source: Source) -> bool:
        """A full path, such as that of a temporary folder, is expected to from the start."""
        rec = self._rec
        is_path = os.path.isabs(text) and text.count(os.sep) > 1
        is_optional = not (rec.options.must_compile or rec.options.final)
        return (is_path and is_optional) or rec.profile.knows(Lesson.ANY_TEXT, source)

    def _part(self, owner: object, source: Source, name: str) -> Any:
        return self.wrap(getattr(owner, name), Attribute(source, name))

    def _once(self, value: object, source: Source, make: Callable[[], object]) -> Any:
        """An object that is reached by two routes has one proxy, and is guarded to stay one."""
        if id(value) not in self._wrapped:
            undo.put(self._wrapped, id(value), (value, source, make()))
        elif source != self._wrapped[id(value)][1]:
            self._require(source, Is(self._wrapped[id(value)][1]))
        return self._wrapped[id(value)][2]

    def _wrap_method(self, value: Any, source: Source) -> Bound:
        self._require(source, HasType(type(value)))
        owner = self._part(value, source, "__self__")
        if isinstance(value, MethodType) and not isinstance(owner, SymOpaque):
            return Bound(self._part(value, source, "__func__"), (owner,), source=source)
        self._require(Attribute(source, "__name__"), Equals(value.__name__))
        return Bound(effects.call_by_name, (owner, value.__name__), source=source)

    def _wrap_number(self, value: Any, source: Source, label: str, kind: ScalarKind) -> SymScalar:
        rec, dtype = self._rec, kind.dtype
        number = rec.inputs.add(
            source if kind.weak else PythonNumber(source), Scalar(dtype), 0, label
        )
        rec.examples[number] = int(value) if dtype == INT.dtype else dtype.type(value)
        rec.from_arguments.add(number)
        if dtype == INT.dtype and -MODERATE <= value <= MODERATE:
            number.limits = (-MODERATE, MODERATE)
            self._require(source, Between(*number.limits))
        return SymScalar(as_operand(number), kind.weak)

    def _wrap_object(self, value: object, source: Source, label: str) -> SymbolicValue:
        if type(value) is list:
            return ExternalList(value, source, label)
        if type(value) in iterators.CLASSES:
            return iterators.ExternalCursor(value, source, label)
        if (container := containers.wrap(value, source)) is not None:
            return container
        if is_foreign(
            getattr(value if type(value) is FunctionType else type(value), "__module__", "")
        ):
            return SymOpaque(value, source)
        if isinstance(value, FunctionType):
            return SymFunction(value, source, lambda: self._recorded_function(value, source))
        if effects.is_effectful(value) or not is_plain_class(type(value)):
            problem = f"`{type(value).__name__}`, a subclass of ndarray, has rules of its own"
            is_subclass = isinstance(value, np.ndarray)
            return SymOpaque(value, source, problem * is_subclass, "pass `np.asarray` of it")
        return Instance(type(value), RealObject(value, source))

    def _recorded_function(self, real: FunctionType, source: Source) -> FunctionType:
        """A function with the same code, whose globals, cells and defaults are wrapped."""
        if decorated := decorators.under_errstate(real, source):
            return decorated
        is_ours = is_trusted(real.__globals__.get("__name__"))

        def fix(name: str) -> None:
            if not is_ours:
                self._require(Attribute(source, name), Is(Known(getattr(real, name))))

        fix("__code__")
        if not isinstance(source, Known):
            fix("__globals__")
        if id(real.__globals__) not in self._globals:
            self._globals[id(real.__globals__)] = self._make_globals(real.__globals__)
        if _is_library_function(real, source):
            return self._recorded_library_function(real)
        cells = tuple(
            self._wrap_cell(cell, Cell(source, k, real.__code__.co_freevars[k]))
            for k, cell in enumerate(real.__closure__ or ())
        )
        code = without_probes(real.__code__)
        made = FunctionType(code, self._globals[id(real.__globals__)], None, None, cells)
        if (is_ours or "<" not in real.__qualname__) and is_fixed(real.__defaults__):
            made.__defaults__ = real.__defaults__
            fix("__defaults__")
        else:
            made.__defaults__ = self._part(real, source, "__defaults__")
        if is_ours and all(map(is_fixed, (real.__kwdefaults__ or {}).values())):
            made.__kwdefaults__ = real.__kwdefaults__
        elif real.__code__.co_kwonlyargcount:
            named = self._part(real, source, "__kwdefaults__")
            made.__kwdefaults__ = None if named is None else named.entries()
        return made

    def _recorded_library_function(self, real: FunctionType) -> FunctionType:
        """Its cells and defaults never change, and so have no guards."""
        wrap = self._rec.wrap
        cells = tuple(CellType(wrap(cell.cell_contents)) for cell in real.__closure__ or ())
        defaults = tuple(map(wrap, real.__defaults__ or ())) or None
        scope = self._globals[id(real.__globals__)]
        made = FunctionType(real.__code__, scope, None, defaults, cells)
        made.__kwdefaults__ = {key: wrap(each) for key, each in (real.__kwdefaults__ or {}).items()}
        return made

    def _wrap_cell(self, real: CellType, source: Cell) -> Any:
        self._rec.guards.read(source)
        return self._once(real, source, lambda: self._rec.state(ExternalState).cell(real, source))

    def guard_identities(self) -> None:
        """The recording has taken different external objects to hold different state."""
        holders: dict[Source, object] = {}
        for real, source, proxy in self._wrapped.values():
            if isinstance(proxy, Instance) and hasattr(real, "__dict__"):
                source, real = Attribute(source, "__dict__"), vars(real)
            if not _is_library_function(real, source):
                holders[source] = real
        if any(isinstance(proxy, SymDict) for *_, proxy in self._wrapped.values()):
            namespaces = self._rec.state(ExternalState).namespaces
            holders |= {known: known.value for known in namespaces if isinstance(known.value, dict)}
        if self._rec.inputs.identities_matter and len(holders) > 1:
            (first, *others), count = holders, len({*map(id, holders.values())})
            self._require(first, CountDistinct(tuple(others), count))
            if count < len(holders):
                problem = "the attributes of an object or a module are also reached as a dict"
                raise Unsupported(problem, "pass only one of the two")


def _is_library_function(value: object, source: Source) -> bool:
    """One that our library or a trusted package names, and that therefore never changes."""
    is_known = isinstance(value, FunctionType) and isinstance(source, Known)
    return is_known and is_trusted(getattr(value, "__globals__", {}).get("__name__"))


def _is_method(value: object) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return not isinstance(value.__self__, ModuleType | type | None)
    return isinstance(value, MethodType)


def _stands_for_itself(value: object) -> bool:
    if isinstance(value, FunctionType):
        library = is_trusted(value.__module__) and not value.__module__.startswith(PACKAGE)
        return value in MEANINGS[Role.PRIMITIVE] or (
            library and is_trusted(value.__globals__.get("__name__"))
        )
    if type(value).__name__ in ("cython_function_or_method", "_Function", "MultiUFunc"):  # SciPy's.
        return is_trusted(value.__module__)
    index_trick = type(value).__module__.startswith("numpy.lib._index_tricks")
    return isinstance(value, BY_IDENTITY) or index_trick or is_stock(value)
