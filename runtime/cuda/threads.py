"""Prints what one GPU thread does, on top of the `StatementEmitter` that C shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from tostatic.program.ir import Affine, Operand, Value
from tostatic.program.ops.reductions import REDUCTIONS
from tostatic.program.values import array_type, dtype_of
from tostatic.program.views import viewing_node
from ..codegen.accumulators import accumulators_of
from ..codegen.names import CNames, Descriptor, pointer_type, product, total
from ..codegen.scalars import c_type, call, element_type, from_element, to_element
from ..codegen.statements import StatementEmitter
from ..codegen.syntax import declare
from ..loops.expressions import Apply, Expr, LoopVar
from ..loops.ir import Kernel, Mode, Write

Groups = Sequence[Sequence[LoopVar]]

_WRAPPING = ("add", "subtract", "multiply", "negative", "square")


class _GivenScalars(dict[Value, str]):
    def __init__(self) -> None:
        self.given: list[Value] = []

    def __missing__(self, value: Value) -> str:
        self.given.append(value)
        return self.setdefault(value, f"s{len(self.given)}")


class KernelParameters(CNames):
    """A symbol table in which each value that is used but not defined becomes a parameter."""

    def __init__(self) -> None:
        super().__init__()
        self.scalars: _GivenScalars = _GivenScalars()
        self.bases: dict[Operand, dict[int, str]] = {}  # Each with its run-time strides, by axis.

    def array(self, array: Operand) -> Descriptor:
        if isinstance(array, Value) and array not in self.arrays and not viewing_node(array):
            name, implied = self.fresh("a"), self.implied_strides(array_type(array), array.shape)
            passed = {axis: f"{name}_{axis}" for axis, text in enumerate(implied) if not text}
            strides = tuple(text or passed[axis] for axis, text in enumerate(implied))
            self.arrays[array], self.bases[array] = Descriptor("", name, "", strides), passed
        return super().array(array)

    def signature(self, resident: set[Value]) -> tuple[list[str], list[str]]:
        """The parameters, and the lines that take each scalar from the host or the device."""
        parameters, lines = [], []
        for array, strides in self.bases.items():
            parameters.append(f"{pointer_type(array)}{self.arrays[array].data}")
            parameters += [f"int64_t {stride}" for stride in strides.values()]
        for value in self.scalars.given:
            name, dtype = self.scalars[value], dtype_of(value)
            parameters.append(f"{element_type(dtype)} {name}_given")
            if value in resident:
                parameters.append(f"const {element_type(dtype)} *{name}_at")
            text = f"{name}_at ? *{name}_at : " * (value in resident) + f"{name}_given"
            lines.append(declare(c_type(dtype), name, from_element(dtype, text)))
        return parameters, lines


def singly(loop_vars: Iterable[LoopVar]) -> Groups:
    return [(var,) for var in loop_vars]


def is_atomic(write: Write) -> bool:
    """Whether threads may combine their values into the elements in any order."""
    any_order = write.function in REDUCTIONS or write.function == "subtract"
    return write.function == "add" or (any_order and write.value.dtype.itemsize <= 8)


class ThreadEmitter(StatementEmitter):
    def __init__(self, names: CNames) -> None:
        super().__init__(names)
        self.special: dict[Expr, Callable[[], str]] = {}  # Overrides for emitting expressions.

    def _compute(self, expr: Expr) -> str:
        if expr in self.special:
            return self.special[expr]()
        # NVRTC has no `-fwrapv`, so integers wrap as unsigned ones.
        if isinstance(expr, Apply) and expr.function in _WRAPPING and expr.dtype.kind in "iu":
            wide = f"(uint{max(32, 8 * expr.dtype.itemsize)}_t)"
            operands = [f"({wide}{self.value(argument)})" for argument in expr.arguments]
            text = call(expr.function, expr.dtype, [expr.dtype], operands)
            return self.temporary(c_type(expr.dtype), text)
        return super()._compute(expr)

    def own_points(self, groups: Groups, in_order: bool = False) -> AbstractContextManager[None]:
        """Loop over this thread's points: grid-strided, or a contiguous range if `in_order`."""
        if not in_order:
            return self.flattened(groups, "point", "thread", "points", "threads")
        part = self.temporary("int64_t", "(points + threads - 1) / threads")
        stop = f"ts_min(points, (thread + 1) * {part})"
        return self.flattened(groups, "point", f"thread * {part}", stop, "1")

    @contextmanager
    def flattened(
        self, groups: Groups, name: str, start: str, stop: str, step: str
    ) -> Iterator[None]:
        """Coalesce a nest into one loop. Each collapsed group counts in its last variable."""
        loop_vars = {var: "0" for group in groups for var in group}
        head = f"for (int64_t {name} = {start}; {name} < {stop}; {name} += {step})"
        with self.inside(head, binds=loop_vars):
            for group in reversed(groups[1:]):
                length = product(*map(self.extent, group))
                loop_vars[group[-1]] = self.temporary("int64_t", f"{name} % {length}")
                name = self.temporary("int64_t", f"{name} / {length}")
            loop_vars.update({group[-1]: name for group in groups[:1]})
            yield

    def offset(self, index: Iterable[Affine], shape: Iterable[Affine]) -> str:
        """The offset of an element in a dense array in C order."""
        text = "0"
        for i, length in zip(index, self.names.sizes(shape), strict=True):
            text = total([product(text, length), self.size(i)])
        return text

    def point(self, kernel: Kernel, states: Sequence[Sequence[str]]) -> None:
        """All that a kernel does at one point, where no other thread interferes."""
        position = self.size(Affine.of(kernel.loop_vars[-1])) if kernel.loop_vars else "0"
        for (write, each), state in zip(accumulators_of(kernel).items(), states, strict=True):
            self.add(each, state, write.value, position)
        if kernel.writes[0].mode is Mode.SCAN:
            self._scan(kernel.writes[0])
        else:
            self.store(kernel.stores)

    def _scan(self, write: Write) -> None:
        dtype, started = dtype_of(write.target), self.size(write.index[write.axis])
        index = tuple(i - (axis == write.axis) for axis, i in enumerate(write.index))
        value, before = self.value(write.value), self.element(write.target, index)
        previous = f"{started} ? {from_element(dtype, before)} : {value}"
        running = self.combined(write, previous, value)
        stored = to_element(dtype, f"{started} ? {running} : {value}")
        self.lines.append(f"{self.element(write.target, write.index)} = {stored};")

    def combine_atomically(self, write: Write) -> None:
        assert write.function is not None
        dtype, value = write.value.dtype, self.value(write.value)
        element, ctype = self.element(write.target, write.index), element_type(dtype)
        if write.function == "add" and dtype.itemsize >= 4:
            parts = (".re", ".im") if dtype.kind == "c" else ("",)
            self.lines.extend(f"ts_atomic_add(&{element}{part}, {value}{part});" for part in parts)
            return
        old = declare(c_type(dtype), "old", from_element(dtype, "stored"))
        combined = call(write.function, dtype, [dtype] * 2, ["old", value])
        new = declare(c_type(dtype), "made", combined)
        body = f"{{ {old} {new} return {to_element(dtype, 'made')}; }}"
        self.lines.append(f"ts_atomic_update(&{element}, [=]({ctype} stored) -> {ctype} {body});")

    def store_result(self, cell: int, target: Operand, text: str) -> None:
        """Put a scalar result in its cell."""
        dtype = dtype_of(target)
        value = to_element(dtype, self.temporary(c_type(dtype), text))
        self.lines.append(f"TS_CELL({element_type(dtype)}, results, {cell}) = {value};")
