"""Prints the fast path of a random draw. Whatever that does not cover, the host call does."""

from __future__ import annotations

import math
import re
from functools import reduce

import numpy as np

from tostatic.program.catching import CatchingCall
from tostatic.program.host_ops import Draw
from tostatic.program.ir import Affine, Node, Operand
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.recipes import Literal, ObjectRecipe, Slot, call_method
from tostatic.program.types import BOOL, DTYPES, FLOAT, INT, Array, Packing, Scalar, c_order
from tostatic.program.values import array_type, constant, dtype_of, is_array
from tostatic.runtime.codegen.names import CNames, pointer_type, product, total
from tostatic.runtime.codegen.scalars import c_type, from_element
from tostatic.runtime.codegen.syntax import braced, counting, declare
from ..toolchains import NUMPYS_DRAWS
from .abi import width
from .distributions import Distribution, of_family

_FAMILIES = {
    "Generator": "TS_GENERATOR",
    "RandomState": "TS_RANDOM_STATE",
    "Random": "TS_PYTHON_RANDOM",
}
_NUMBERS = {"": FLOAT, "int": INT, "bool": BOOL}
_CONSTANTS = {"None": None, "True": True, "False": False}
_OF_THE_RESULT = ("size", "dtype", "out")
_MOST_WORDS = 1 << 40  # For more, NumPy says whether they are too many or only exceed the memory.
_FEW_DRAWS = 16  # As `TS_FEW_DRAWS`: fewer are made one at a time.
_STANDARD_DRAW = re.compile(r"ts_(uniform|normal|exponential)\(g\)")


class _Parameter(NamedTuple):
    name: str
    kind: str  # See `Distribution`.
    given: Operand


class _FastPath(NamedTuple):
    family: str
    generator: list[Operand]  # The object and 0, or a list and the index of the generator in it.
    distribution: Distribution
    parameters: list[_Parameter]
    result: Operand | None
    target: Operand | None  # What receives the numbers: the result, or `out`. A shuffle has none.


def is_native_draw(node: Node) -> bool:
    return _fast_path(node) is not None


def with_fast_path(names: CNames, node: Node, slots: str, host_call: str) -> list[str]:
    """Lines that put a node's results into `slots`, as the statement `host_call` would."""
    if not (path := _fast_path(node)):
        return [host_call]
    emitter = _Emitter(names, path, slots)
    # Within a `try`, further results tell that nothing was raised.
    own = width(path.result.type) if path.result else 0
    others = range(own, sum(width(result.type) for result in node.results))
    drawn = [*emitter.draw(), *(f"{slots}[{k}].i = 0;" for k in others)]
    otherwise = f"if (TS_UNLIKELY(!is_usual || !g.loan)) {host_call}"
    return braced("", [*emitter.preparation(), otherwise, *braced("else", drawn)])


# ---- Matching a call with a row of the table ----


def _fast_path(node: Node) -> _FastPath | None:
    op = node.op
    if not (NUMPYS_DRAWS and isinstance(op, Draw)):
        return None
    holder, *args = op.call.args
    name = getattr(args.pop(0), "value", "") if op.call.function is call_method else None
    name, args = name or op.call.function.__name__, [] if name in ("rand", "randn") else args
    own = op.call.op if isinstance(op.call, CatchingCall) else op
    if len(own.results) > 1 or any(None in shape for shape in own.shapes):
        return None
    result = None if not own.results else node.results[0]
    generator = [node.operands[p.index] for p in holder.walk() if isinstance(p, Slot)]
    generator += [Affine(0)] * isinstance(holder, Slot)
    for row in (each for each in of_family(op.family) if name in each.names.split()):
        declared = row.parameters.split()
        declared += () if "size" in declared or op.family == "Random" else _OF_THE_RESULT
        keys = [each.partition("=")[0].partition(":")[0] for each in declared]
        given = dict(zip(keys, args)) | dict(op.call.kwargs)
        if len(args) > len(keys) or not given.keys() <= {*keys}:
            continue
        target = result or _out(given, node)
        if not (_has_dtype(row, given.get("dtype"), target) if target else name == "shuffle"):
            continue
        parameters = _parameters(declared, given, node, op.family)
        if parameters is not None and not (row.scratch and _broadcast(parameters)):
            return _FastPath(op.family, generator, row, parameters, result, target)
    return None


def _broadcast(parameters: list[_Parameter]) -> list[_Parameter]:
    """The arrays that stand where a number could."""
    return [each for each in parameters if each.kind in _NUMBERS and is_array(each.given)]


def _has_dtype(row: Distribution, dtype: ObjectRecipe | None, target: Operand) -> bool:
    """The result does not always tell: a single float32 comes as a Python float."""
    if dtype is None:
        return dtype_of(target) in row.dtypes
    return isinstance(dtype, Literal) and np.dtype(dtype.value) in row.dtypes


def _out(given: dict[str, ObjectRecipe], node: Node) -> Operand | None:
    """An `out` argument, if NumPy would fill it in the order of its indices."""
    if "size" in given or not (out := _operand(given.get("out"), node)) or not is_array(out):
        return None
    type_ = array_type(out)
    is_packed = type_.packing == Packing.DENSE or (type_.packing, type_.ndim) == (Packing.UNIT, 1)
    return out if is_packed and type_.is_aligned and type_.order == c_order(type_.ndim) else None


def _parameters(
    declared: list[str], given: dict[str, ObjectRecipe], node: Node, family: str
) -> list[_Parameter] | None:
    """Those that the row's code names, if all the arguments are of the declared kinds."""
    found = []
    for each in declared:
        typed, _, default = each.partition("=")
        name, _, kind = typed.partition(":")
        absent = Literal(_NUMBERS[kind].dtype.type(int(default)).item() if default else None)
        argument = given.get(name, absent)
        if kind in _CONSTANTS:
            if getattr(argument, "value", ...) is not _CONSTANTS[kind]:
                return None
        elif name not in _OF_THE_RESULT:
            operand = _operand(argument, node)
            if operand is None or not _fits(operand, kind, family):
                return None
            found.append(_Parameter(name, kind, operand))
    return found


def _operand(argument: ObjectRecipe | None, node: Node) -> Operand | None:
    """The operand that has the argument's value and its precision, if there is one."""
    if isinstance(argument, Slot):
        operand = node.operands[argument.index]
        return operand if argument.dtype is None or Scalar(argument.dtype) == operand.type else None
    value = argument.value if isinstance(argument, Literal) else None
    if type(value) is int:
        return Affine(value) if abs(value) < 2**63 else None
    dtype = np.result_type(value) if isinstance(value, bool | float | np.number) else None
    return constant(value, dtype) if dtype is not None and dtype in DTYPES else None


def _fits(operand: Operand, kind: str, family: str) -> bool:
    type_ = operand.type
    if not isinstance(type_, Scalar | Array) or not getattr(type_, "is_aligned", True):
        return False
    if kind not in _NUMBERS:
        is_real = type_.dtype in (np.float32, np.float64)
        return is_array(operand) and len(operand.shape) == 1 and (is_real or kind == "items")
    if family == "Random" or kind == "bool":  # Python would compute in the precision it is given.
        return type_ == _NUMBERS[kind] or (type_ == INT and not kind)
    return bool(np.can_cast(type_.dtype, _NUMBERS[kind].dtype))


# ---- Printing ----


class _Emitter:
    """Prints one draw. All its tests come first, so that the host call finds nothing drawn."""

    def __init__(self, names: CNames, path: _FastPath, slots: str) -> None:
        self.names, self.path, self.row, self.slots = names, path, path.distribution, slots
        self.sizes = names.sizes(path.target.shape) if path.target else []
        self.broadcast = _broadcast(path.parameters)
        self.is_new_array = path.result is not None and is_array(path.result)
        self.is_small = not (self.sizes or self.row.scratch)

    def preparation(self) -> list[str]:
        """Defines the parameters, `count`, `is_usual` and `g`."""
        names, path, row = self.names, self.path, self.row
        lines = [self._defined(each) for each in path.parameters if each not in self.broadcast]
        lines.append(
            declare("int64_t", "count", reduce("ts_times({}, {})".format, self.sizes, "1"))
        )
        tests = [f"(uint64_t)({n}) < {_MOST_WORDS}" for n in (*self.sizes, "count") if self.sizes]
        if path.family == "Random":
            mixed = (p.given for p in path.parameters if not p.kind and p.given.type == INT)
            tests += [f"ts_is_small({names.scalar(each)})" for each in mixed]
        tests += [t for each in self.broadcast for t in self._broadcasts(each.given)]
        tests.append("count" if self.broadcast else f"({row.domain})")
        lines.append(declare("bool", "is_usual", " && ".join(tests)))
        if self.broadcast:
            lines += braced("if (is_usual)", self._each(f"is_usual &= {row.domain};"))
        lines.append(declare("ts_rng", "g", f"{{0, {_FAMILIES[path.family]}}}"))
        work = ["count", *(f"{p.name}.length" for p in path.parameters if p.kind not in _NUMBERS)]
        if row.scratch not in (None, "0"):
            lines.append(declare("int64_t", "words", f"is_usual ? {row.scratch} : 0"))
            lines.append(f"is_usual &= words < {_MOST_WORDS};")
            work.append("words")
        lines.append(declare("int64_t", "work", total(work)))
        key = ", ".join(map(names.scalar, path.generator))
        return [*lines, f"if (is_usual) g = ts_borrow(call, {key}, g.family, work);"]

    def _defined(self, parameter: _Parameter) -> str:
        name, kind, given = parameter
        if kind in _NUMBERS:
            return declare(c_type(_NUMBERS[kind].dtype), name, self.names.scalar(given))
        array, itemsize = self.names.in_bytes(given), str(dtype_of(given).itemsize)
        fields = [array.data, *self.names.sizes(given.shape), *array.strides, itemsize]
        return declare("ts_vector", name, f"{{{', '.join(fields)}}}")

    def _broadcasts(self, array: Operand) -> list[str]:
        """The tests that a parameter can be broadcast to the result."""
        if len(array.shape) > len(self.sizes):
            return ["false"]
        pairs = zip(self.names.sizes(array.shape)[::-1], self.sizes[::-1])
        return [f"({own} == {size} || {own} == 1)" for own, size in pairs if own != size]

    def _each(self, statement: str) -> list[str]:
        """Run it for each number of the result in order, with the parameters that this one has."""
        sizes = self.sizes if self.broadcast or not self.sizes else ["count"]
        indices, lines = [f"at{axis}" for axis in range(len(sizes))], []
        for name, kind, given in self.broadcast:
            array, dtype = self.names.array(given), dtype_of(given)
            axes = zip(
                self.names.sizes(given.shape)[::-1], array.strides[::-1], indices[::-1], sizes[::-1]
            )
            steps = [
                product(at, stride if own == size else f"({own} == 1 ? 0 : {stride})")
                for own, stride, at, size in axes
            ]
            element = from_element(dtype, f"{array.data}[{total(steps)}]")
            lines.append(declare(c_type(_NUMBERS[kind].dtype), name, f"({c_type(dtype)}){element}"))
        lines.append(statement)
        for index, size in reversed([*zip(indices, sizes, strict=True)]):
            lines = braced(counting(index, "0", size), lines)
        return lines

    def draw(self) -> list[str]:
        row, lines = self.row, self._destination()
        if row.scratch is None:
            lines += self._in_blocks() or self._one_by_one()
        elif row.scratch == "0":
            lines.append(f"{row.code};")
        else:
            lines += _allocated("spare", "words * 8", "void *", "scratch")
            lines += [f"{row.code};", "call->release(call, spare);"]
        if not self.is_small:
            is_due = "TS_UNLIKELY((call->ticks -= work * TS_WORK_OF_A_DRAW) < 0)"
            lines.append(f"if ({is_due} && call->poll(call)) return TS_RAISED;")
        return lines

    def _one_by_one(self) -> list[str]:
        leftover = ["ts_leftover leftover = {0};"] * ("leftover" in self.row.code)
        return leftover + self._each(f"*out++ = {self.row.code};")

    def _in_blocks(self) -> list[str] | None:
        """By `csrc/random_arrays.h`, if that has this draw or the one that it is made of."""
        row, shape = self.row, self.path.target.shape if self.path.target else ()
        if math.prod(size.known or _FEW_DRAWS for size in shape) < _FEW_DRAWS:
            return None
        if row.fill and not self.broadcast:
            return [f"{row.fill};"]
        standard = _STANDARD_DRAW.search(row.code)
        if not standard or len(re.findall(r"\bg\b", row.code)) > 1:
            return None
        lines = [f"ts_fill_{standard[1]}(g, out, count);"]
        if standard[0] != row.code:
            lines += self._each(f"*out = {row.code.replace(standard[0], '*out')}, out++;")
        return lines

    def _destination(self) -> list[str]:
        """Defines `out`, and describes the result in the slots."""
        names, slots, target = self.names, self.slots, self.path.target
        if target is None:
            return []
        if not is_array(target):
            is_float = dtype_of(target).kind == "f"
            pointer, member = ("double *", "f") if is_float else ("int64_t *", "i")
            return [declare(pointer, "out", f"&{slots}[0].{member}")]
        if not self.is_new_array:
            return [declare(pointer_type(target), "out", names.array(target).data)]
        described = ["0", *self.sizes, *names.dense_strides(target)]
        return [
            *_allocated("buffer", "count * sizeof *out", pointer_type(target), "out"),
            f"{slots}[TS_BUFFER].p = buffer, {slots}[TS_DATA].p = out;",
            *(f"{slots}[TS_TAG + {k}].i = {text};" for k, text in enumerate(described)),
        ]


def _allocated(buffer: str, size: str, pointer: str, name: str) -> list[str]:
    return [
        declare(pointer, name),
        declare("ts_buffer *", buffer, f"call->allocate(call, {size})"),
        f"if (TS_UNLIKELY(!{buffer})) return TS_NO_MEMORY;",
        f"{name} = TS_MEMORY({buffer});",
    ]
