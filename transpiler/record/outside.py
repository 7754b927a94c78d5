"""Everything that a recording reads from outside becomes an input or a guard of the entry code."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Value
from tostatic.program.types import DTYPES, INT, Opaque, Scalar, is_cupy, may_overlap, type_of
from tostatic.program.values import as_operand
from . import (
    alignment,
    containers,
    devices,
    fetched,
    foreign,
    hooks,
    host,
    iteration,
    manual,
    objects,
    places,
    sets,
    subclasses,
)
from .context import PRIMITIVES, give_up, is_trusted
from .entry import GuardSet
from .recorder import PACKAGE, Recorder
from .state import UNBOUND
from .symbols import (
    BY_IDENTITY,
    Bound,
    SymArray,
    SymScalar,
    is_fixed,
    is_huge,
    kind_of,
    same_constants,
)

_SMALL_AXIS = 4  # Pinned until seen to vary.
_MODERATE = 2**40  # Ints below this are guarded to stay so, which spares most overflow checks.


class Wrapper:
    """A callable that recorded code sees through to `__wrapped__`."""

    __wrapped__: Callable[..., Any]


class InputTracker:
    def __init__(self, rec: Recorder) -> None:
        self.rec, self.code = rec, GuardSet()
        self.arrays: dict[Value, tuple[str, Any]] = {}  # Each input array's source and object.
        self.fetched: list[fetched.Fetched] = []
        self.identities_matter = False
        self.says_cupy = False
        self._adopted: dict[int, tuple[Any, str, Any]] = {}  # Real object, source and stand-in.
        self._globals: dict[int, hooks.Globals] = {}
        self._objects: dict[str, Operand] = {}
        self.places = places.ExternalState(self)

    @property
    def on_device(self) -> bool:
        return self.says_cupy or any(is_cupy(real) for _, real in self.arrays.values())

    def wrap_constant(self, value: Any) -> Any:
        """A value that belongs to something whose identity is guarded already."""
        if is_fixed(value) and not isinstance(value, BuiltinFunctionType):
            return value
        return self.wrap(value, self.code.constant(value))

    def wrap(self, value: Any, expression: str, label: str = "") -> Any:
        """What recorded code sees for `value`, which the entry code finds by `expression`."""
        code, source = self.code, self.code.bind(expression)
        if isinstance(value, Wrapper):
            code.guard(f"isinstance({source}, {code.constant(Wrapper)})")
            return self.wrap(value.__wrapped__, f"{source}.__wrapped__")
        if (namesake := devices.namesake(value)) is not None:
            code.guard(f"{source} is {code.constant(value)}")
            self.says_cupy |= namesake is not devices.array_module
            return namesake
        if problem := subclasses.obstacle(value):
            code.guard(f"{code.constant(subclasses.obstacle)}({source})")
            refused = objects.SymOpaque(value, source, problem, subclasses.HINT)
            return self._once(value, source, lambda: refused)
        owner = (
            getattr(value, "__self__", None)
            if isinstance(value, BuiltinFunctionType | MethodType)
            else None
        )
        if not isinstance(owner, ModuleType | type | None) or isinstance(value, MethodType):
            return self._adopt_method(value, source)
        if value is UNBOUND or self._is_known(value):
            code.guard(f"{source} is {code.constant(value)}")
            return value
        if not code.is_constant(source):
            code.guard(f"type({source}) is {code.constant(type(value))}")
        kind = kind_of(value)
        if kind is not None and not is_huge(value):
            return self._adopt_number(value, source, label, *kind)
        if isinstance(value, str | bytes | int | tuple) and hasattr(value, "__dict__"):
            code.guard(f"bool({source}.__dict__) is {bool(vars(value))}")
            if vars(value):
                problem = f"a `{type(value).__name__}` with attributes of its own is not compiled"
                return objects.SymOpaque(value, source, problem, subclasses.HINT)
        if isinstance(value, str | bytes | int | np.dtype):
            code.guard(f"{source} == {code.constant(value)}")
            return value
        if type(value) in (set, frozenset) and all(map(is_fixed, value)):
            self.guard_items(value, source)
            return self._once(value, source, lambda: self._adopt_set(value, source))
        if type(value).__name__ == "ndarray" and is_trusted(type(value).__module__):
            return self._adopt_array(value, source, label)
        if isinstance(value, slice | range):
            ends = [
                self.wrap(getattr(value, end), f"{source}.{end}")
                for end in ("start", "stop", "step")
            ]
            if isinstance(value, range) and value.step == 1:
                self.rec.specialize(ends[2].operand)
            return (slice if isinstance(value, slice) else iteration.Range)(*ends)
        if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields")):
            return tuple.__new__(type(value), self.wrap_items(value, source, label))
        if isinstance(value, manual.NotToStatic):
            code.guard(f"{source}.example is {code.constant(value.example)}")
            return Bound(manual.call_manually, (objects.SymOpaque(value, source),))
        if isinstance(value, functools.partial):
            keywords = self.wrap(value.keywords, f"{source}.keywords").entries()
            args = self.wrap(value.args, f"{source}.args")
            return Bound(self.wrap(value.func, f"{source}.func"), args, tuple(keywords.items()))
        return self._once(value, source, lambda: self._adopt_object(value, source, label))

    def guard_items(self, real: Any, source: str) -> tuple[Any, ...]:
        """The constants in a set, or the keys of a dict, under a guard."""
        items, code = tuple(real), self.code
        code.guard(f"{code.constant(same_constants)}({source}, {code.constant(items)})")
        code.watch_items(source)
        return items

    def _adopt_set(self, value: Any, source: str) -> Any:
        stand_in = sets.standing_for(value)
        if stand_in is not value:
            stand_in.source = source
        return stand_in

    def _is_known(self, value: Any) -> bool:
        if isinstance(value, FunctionType):
            library = is_trusted(value.__module__) and not value.__module__.startswith(PACKAGE)
            return value in PRIMITIVES or (
                library and is_trusted(value.__globals__.get("__name__"))
            )
        if type(value).__name__ in ("cython_function_or_method", "_Function"):  # As in `scipy.fft`.
            return is_trusted(value.__module__)
        index_trick = type(value).__module__.startswith("numpy.lib._index_tricks")
        return isinstance(value, BY_IDENTITY) or index_trick or foreign.is_distribution(value)

    def _once(self, value: Any, source: str, make: Callable[[], Any]) -> Any:
        if id(value) in self._adopted:
            _, first, stand_in = self._adopted[id(value)]
            self.code.guard(f"{source} is {first}")
            return stand_in
        self._adopted[id(value)] = value, source, make()
        return self._adopted[id(value)][2]

    def _adopt_method(self, value: Any, source: str) -> Any:
        self.code.guard(f"type({source}) is {self.code.constant(type(value))}")
        owner = self.wrap(value.__self__, f"{source}.__self__")
        if isinstance(value, MethodType) and not isinstance(owner, objects.SymOpaque):
            return Bound(self.wrap(value.__func__, f"{source}.__func__"), (owner,))
        self.code.guard(f"{source}.__name__ == {self.code.constant(value.__name__)}")
        return Bound(host.call_by_name, (owner, value.__name__))

    def add_input(self, expression: str, kind: Any, ndim: int = 0, label: str = "") -> Value:
        self.code.inputs.append(expression)
        return self.rec.add_input(kind, ndim, label if label.isidentifier() else "")

    def _adopt_number(
        self, value: Any, source: str, label: str, dtype: Any, weak: bool
    ) -> SymScalar:
        rec = self.rec
        number = self.add_input(source if weak else f"{source}.item()", Scalar(dtype), label=label)
        rec.examples[number] = int(value) if dtype == INT.dtype else dtype.type(value)
        rec.from_arguments.add(number)
        if dtype == INT.dtype and -_MODERATE <= value <= _MODERATE:
            self.code.guard(f"{-_MODERATE} <= {source} <= {_MODERATE}")
            number.limits = (-_MODERATE, _MODERATE)
        return SymScalar(as_operand(number), weak)

    def _adopt_array(self, value: Any, source: str, label: str) -> Any:
        rec, code = self.rec, self.code
        if value.dtype not in DTYPES:
            code.guard(f"{source}.dtype == {code.constant(value.dtype)}")
            problem = f"arrays of dtype {value.dtype.str} are not compiled"
            return objects.SymOpaque(value, source, problem, "convert it to a native numeric dtype")
        array = self.add_input(source, type_of(alignment.aligned(value)), value.ndim, label)
        self.arrays[array] = source, value
        small = _SMALL_AXIS if rec.hints.speculate and rec.hints.pin_small else -1
        for axis, length in array.binds:
            rec.examples[length] = value.shape[axis]
            seen = rec.hints.lengths.setdefault((len(self.arrays), value.ndim, axis), set())
            seen.add(value.shape[axis])
            if len(seen) == 1 and value.shape[axis] <= small:
                rec.specialize(Affine.of(length))
        return SymArray(array)

    def constant_array(self, value: Any) -> Operand:
        value.setflags(write=False)
        array = self.add_input(self.code.constant(value), type_of(value), value.ndim)
        for axis, length in array.binds:
            self.rec.examples[length] = value.shape[axis]
            self.rec.specialize(Affine.of(length))
        return array

    def wrap_items(self, items: Any, source: str, label: str) -> list[Any]:
        if len(items) > places.MOST_ITEMS:
            self.code.guard(f"len({source}) > {places.MOST_ITEMS}")
            give_up(f"a sequence has more than {places.MOST_ITEMS} items", "pass an array")
        self.code.guard(f"len({source}) == {len(items)}")
        return [self.wrap(item, f"{source}[{k}]", f"{label}_{k}") for k, item in enumerate(items)]

    def _adopt_object(self, value: Any, source: str, label: str) -> Any:
        if type(value) is list:
            return self.places.sequence(value, source, label)
        if type(value) is dict:
            return self.places.mapping(value, source)
        if isinstance(value, FunctionType):
            return objects.Function(value, source, lambda: self._rewritten(value, source))
        if host.is_effectful(value) or not objects.is_plain_class(type(value)):
            problem = f"`{type(value).__name__}`, a subclass of ndarray, is not compiled"
            subclass = isinstance(value, np.ndarray)
            return objects.SymOpaque(value, source, problem * subclass, "pass `np.asarray` of it")
        return self.places.instance(value, source)

    def _rewritten(self, real: FunctionType, source: str) -> FunctionType:
        code, ours = self.code, is_trusted(real.__globals__.get("__name__"))
        if not ours:
            code.guard(f"{source}.__code__ is {code.constant(real.__code__)}")
        if not ours and not code.is_constant(source):
            code.guard(f"{source}.__globals__ is {code.constant(real.__globals__)}")
        if id(real.__globals__) not in self._globals:
            self._globals[id(real.__globals__)] = hooks.Globals(real.__globals__, not ours)
        cells = [
            self._adopt_cell(cell, f"{source}.__closure__[{k}]", name)
            for k, (name, cell) in enumerate(zip(real.__code__.co_freevars, real.__closure__ or ()))
        ]
        twin = FunctionType(
            real.__code__, self._globals[id(real.__globals__)], None, None, tuple(cells)
        )
        lasting = ours or "<locals>" not in real.__qualname__
        if lasting and is_fixed(real.__defaults__):
            twin.__defaults__ = real.__defaults__
            if not ours:
                code.guard(f"{source}.__defaults__ is {code.constant(real.__defaults__)}")
        else:
            twin.__defaults__ = self.wrap(real.__defaults__, f"{source}.__defaults__")
        if ours and all(map(is_fixed, (real.__kwdefaults__ or {}).values())):
            twin.__kwdefaults__ = real.__kwdefaults__
        elif real.__code__.co_kwonlyargcount:
            named = self.wrap(real.__kwdefaults__, f"{source}.__kwdefaults__")
            twin.__kwdefaults__ = None if named is None else named.entries()
        return twin

    def _adopt_cell(self, real: CellType, expression: str, name: str) -> CellType:
        source = self.code.bind(expression)
        self.code.labels[source] = name
        cell: CellType = self._once(real, source, lambda: self.places.cell(real, source, name))
        return cell

    def as_input(self, source: str) -> Operand:
        """The outside object itself, for Python to use at run time."""
        if source not in self._objects:
            self._objects[source] = self.add_input(source, Opaque())
        return self._objects[source]

    def same_input(self, a: Value, b: Value) -> bool:
        (first, one), (second, other) = self.arrays[a], self.arrays[b]
        self.code.compares_arrays = True
        self.code.guard(f"({first} is {second}) is {one is other}")
        return one is other

    def finish(self) -> frozenset[tuple[int, int]]:
        """Guard which objects are distinct. Returns the pairs of inputs that may overlap."""
        holders = self._holders()
        if self.identities_matter and len(holders) > 1:
            count = len({*map(id, holders.values())})
            self.code.guard(f"len({{{', '.join(f'id({s})' for s in holders)}}}) == {count}")
            if count < len(holders):
                problem = "the attributes of an object or a module are also reached as a dict"
                give_up(problem, "pass only one of the two")
        return self.overlapping()

    def _holders(self) -> dict[str, Any]:
        """By its source, what holds the state of each outside object: itself, or its `__dict__`."""
        holders = {}
        for real, source, stand_in in self._adopted.values():
            if isinstance(stand_in, containers.Instance) and hasattr(real, "__dict__"):
                holders[f"{source}.__dict__"] = vars(real)
            else:
                holders[source] = real
        if any(isinstance(stand_in, containers.SymDict) for *_, stand_in in self._adopted.values()):
            holders |= {self.code.constant(real): real for real in self.places.module_dicts}
        return holders

    def overlapping(self) -> frozenset[tuple[int, int]]:
        inputs = [
            (k, self.arrays[value][1])
            for k, value in enumerate(self.rec.entry.params)
            if value in self.arrays
        ]
        pairs = itertools.combinations(inputs, 2)
        return frozenset((i, j) for (i, a), (j, b) in pairs if may_overlap(a, b))
