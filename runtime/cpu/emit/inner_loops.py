"""Prints the application of an inner loop to arrays, as a ufunc or a gufunc would make it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import reduce

from tostatic.program.ir import Operand, Value
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DType
from tostatic.program.values import array_type, dtype_of, is_array
from tostatic.runtime.codegen.names import CNames, product
from tostatic.runtime.codegen.scalars import c_type, element_type, from_element
from tostatic.runtime.codegen.syntax import braced, declare
from ..routines import Routine, RoutineTable
from .abi import first_slot
from .plan_arguments import require


class Computed(NamedTuple):
    """An input of a loop that is one number."""

    dtype: DType
    text: str


@dataclass(frozen=True)
class Plan:
    """Its strings are C, in which each core axis is a variable that holds its length."""

    routines: tuple[Routine, ...]
    signature: str  # As of a gufunc; empty for a ufunc.
    inputs: tuple[Operand | Computed, ...]
    work: str  # For one point of the outer axes, in additions.
    loop: str = "{0}"  # The `ts_routine` to run, in terms of the `routines`.
    axis: int | None = None  # Where the one core axis lies, if that is not last.
    numbers: Mapping[str, Operand] = field(default_factory=dict)  # Further variables.
    lengths: Mapping[str, str] = field(default_factory=dict)  # Those that no input gives.
    flags: Mapping[str, str] = field(default_factory=dict)  # Tests of lengths and `routines`.
    domain: str = "true"
    failure: str = "TS_NEVER_FAILS"
    grain: str = "0"  # See `ts_application`.
    apply: str = "ts_apply"  # The function that runs the application.
    further_results: tuple[DType, ...] = ()  # What a loop for SciPy gives after its first result.


class Axes:
    """Names each axis of a loop's arguments: the inputs of a plan, and then the results.

    The outer axes are aligned from the last, as in broadcasting. An optional core axis, as in a
    product with a vector, may be missing; the loop then sees a length of 1.
    """

    def __init__(self, plan: Plan, results: Sequence[Value]) -> None:
        ranks = [len(getattr(each, "shape", ())) for each in (*plan.inputs, *results)]
        groups = re.findall(r"\((.*?)\)", plan.signature) or [""] * len(ranks)
        require(len(groups) == len(ranks))
        require(all(array_type(each).is_aligned for each in results if is_array(each)))
        self.core = [re.findall(r"\w+", group) for group in groups]
        inputs = zip(groups, self.core, ranks[: len(plan.inputs)])
        short = [group for group, core, rank in inputs if rank < len(core)]
        self.missing = re.findall(r"(\w+)\?", "".join(short))
        present = [[name for name in core if name not in self.missing] for core in self.core]
        counts = [rank - len(core) for rank, core in zip(ranks, present, strict=True)]
        self.outer = [f"outer{k}" for k in range(max(counts))]
        given = counts[: len(plan.inputs)]
        require(min(given) >= 0 and set(counts[len(given) :]) == {max(given)})
        self.of_arguments = []
        for count, core in zip(counts, present):
            own = self.outer[len(self.outer) - count :]
            at = count if plan.axis is None else plan.axis
            self.of_arguments.append([*own[:at], *core, *own[at:]])
        if is_array(results[0]):  # The outer axes are walked in the order of a result's memory.
            in_memory = [self.of_arguments[len(given)][k] for k in array_type(results[0]).order]
            self.outer.sort(key=in_memory.index)


class _Place(NamedTuple):
    data: str
    strides: list[str]  # In bytes.


class ApplicationEmitter:
    """Its lines set `status`, which must be `TS_MISS` before, and leave the results in `slots`."""

    def __init__(self, names: CNames, plan: Plan, results: Sequence[Value], slots: str) -> None:
        self.names, self.plan, self.results, self.slots = names, plan, results, slots
        self.axes = Axes(plan, results)
        self.body: list[str] = []

    def lines(
        self, routines: RoutineTable, stated: Sequence[Sequence[Operand | None]]
    ) -> list[str]:
        """The rest of the program relies on the `stated` lengths of each result."""
        plan, names = self.plan, self.names
        lines = [
            declare(c_type(dtype_of(operand)), name, names.scalar(operand))
            for name, operand in plan.numbers.items()
        ]
        tests = [plan.domain]
        for name, (length, *others) in self._lengths().items():
            if name in self.axes.outer:
                length = reduce(lambda a, b: f"ts_broadcast({a}, {b})", others, length)
            else:
                tests += [f"{name} == {each}" for each in others]
            lines.append(declare("intptr_t", name, length))
            tests.append(f"{name} > 0")
        for axes, shape in zip(self.axes.of_arguments[len(plan.inputs) :], stated):
            tests += [f"{a} == {names.scalar(n)}" for a, n in zip(axes, shape) if n is not None]
        places = [self._input(k, each) for k, each in enumerate(plan.inputs)]
        places += [self._output(k, each) for k, each in enumerate(self.results)]
        in_c = [*map(routines.in_c, plan.routines)]
        lines += [declare("bool", name, test.format(*in_c)) for name, test in plan.flags.items()]
        self._apply(plan.loop.format(*in_c), places)
        for k, result in enumerate(self.results):
            self._finish(k, result)
        return [*lines, *braced(f"if ({' && '.join(tests)})", self.body)]

    def _lengths(self) -> dict[str, list[str]]:
        """For each axis, all the different expressions that give its length."""
        found: dict[str, list[str]] = {name: ["1"] for name in self.axes.missing}
        for given, axes in zip(self.plan.inputs, self.axes.of_arguments):
            for name, size in zip(axes, self.names.sizes(getattr(given, "shape", ()))):
                found[name] = [*dict.fromkeys([*found.get(name, ()), size])]
        return found | {name: [length] for name, length in self.plan.lengths.items()}

    def _input(self, k: int, given: Operand | Computed) -> _Place:
        if isinstance(given, Computed):
            self.body.append(declare(element_type(given.dtype), f"input{k}", given.text))
            return _Place(f"&input{k}", [])
        array, sizes = self.names.array(given), self.names.sizes(given.shape)
        return _Place(array.data, _in_bytes(sizes, array.strides, dtype_of(given)))

    def _output(self, k: int, result: Value) -> _Place:
        dtype, sizes = dtype_of(result), self.axes.of_arguments[len(self.plan.inputs) + k]
        if not is_array(result):
            self.body.append(declare(element_type(dtype), f"output{k}"))
            return _Place(f"&output{k}", [])
        slots = f"({self.slots} + {first_slot(self.results, k)})"
        order = array_type(result).order
        layout = f"{dtype.itemsize}, {len(sizes)}, {_array('intptr_t', sizes or ['0'])}, "
        layout += _array("uint8_t", [*map(str, order or [0])])
        self.body.append(f"if (!ts_new_array(call, {slots}, {layout})) return TS_NO_MEMORY;")
        faster = [order[order.index(axis) + 1 :] for axis in range(len(sizes))]
        strides = [product(*(sizes[axis] for axis in axes)) for axes in faster]
        return _Place(f"{slots}[TS_DATA].p", _in_bytes(sizes, strides, dtype))

    def _apply(self, loop: str, places: Sequence[_Place]) -> None:
        axes, plan = self.axes, self.plan
        named = [[*zip(names, place.strides)] for names, place in zip(axes.of_arguments, places)]
        outer = axes.outer or ["1"]
        strides = [dict(pairs).get(name, "0") for name in outer for pairs in named]
        for core, pairs in zip(axes.core, named):
            present = (stride for name, stride in pairs if name not in outer)
            strides += ["0" if name in axes.missing else next(present) for name in core]
        core_axes = dict.fromkeys([*(name for core in axes.core for name in core), *plan.lengths])
        fields = [
            f"{loop}, {len(places)}, {len(outer)}, {len(core_axes)}",
            _array("char *", [f"(char *){place.data}" for place in places]),
            _array("intptr_t", [*outer, *core_axes]),
            _array("intptr_t", strides),
            f"{plan.failure}, {plan.grain}, {plan.work}",
        ]
        job = f"&(ts_application){{{', '.join(fields)}}}"
        self.body.append(f"status = {plan.apply}(call, {job});")

    def _finish(self, k: int, result: Value) -> None:
        at, dtype = first_slot(self.results, k), dtype_of(result)
        if is_array(result):
            self.body.append(f"if (status) call->release(call, {self.slots}[{at}].p);")
            return
        value, member = from_element(dtype, f"output{k}"), "f" if dtype.kind in "fc" else "i"
        for offset, part in enumerate((".re", ".im") if dtype.kind == "c" else ("",)):
            self.body.append(f"{self.slots}[{at + offset}].{member} = {value}{part};")


def _array(item_type: str, items: Sequence[str]) -> str:
    return f"({item_type}[]){{{', '.join(items)}}}"


def _in_bytes(sizes: Sequence[str], strides: Sequence[str], dtype: DType) -> list[str]:
    steps = (product(stride, str(dtype.itemsize)) for stride in strides)
    return [f"ts_stride({size}, {step})" for size, step in zip(sizes, steps, strict=True)]
