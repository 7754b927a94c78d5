"""The symbol table of generated code: the C expression for each of a program's values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, reduce

from tostatic.program.ir import Affine, Const, Node, Operand, Shape, Value, as_affine
from tostatic.program.ops import Bitcast, Reinterpret, View
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import Array, Opaque, Packing, Scalar
from tostatic.program.values import array_type, dtype_of
from tostatic.program.views import viewing_node
from .scalars import element_type, integer, literal

NO_BUFFER = "(&call->none)"


@dataclass(frozen=True)
class Descriptor:
    """Expressions for the parts of an array other than its shape.

    Strides count elements. Those of an unaligned array count bytes, and its data is a `char *`.

    The tag keeps the identity of the objects that Python is given. It is 0 for a whole array,
    negative for a view that has been made read-only, and positive for any other view.
    """

    buffer: str
    data: str
    tag: str
    strides: tuple[str, ...]


def pointer_type(array: Operand) -> str:
    return f"{element_type(dtype_of(array))} *" if array_type(array).is_aligned else "char *"


@lru_cache(maxsize=4096)
def product(*factors: str) -> str:
    """Equal products have equal text, so that a kernel takes them as one parameter."""
    number = math.prod(int(factor) for factor in factors if factor.isdigit())
    rest = [factor for factor in factors if not factor.isdigit()] if number else []
    rest += [integer(number)] if number != 1 or not rest else []
    return rest[0] if len(rest) == 1 else f"({' * '.join(rest)})"


def quotient(size: str, divisor: int) -> str:
    return str(int(size) // divisor) if size.isdigit() else f"({size} / {divisor})"


def total(terms: Iterable[str], constant: int = 0) -> str:
    kept = [term for term in terms if term != "0"]
    kept += [integer(constant)] if constant or not kept else []
    return kept[0] if len(kept) == 1 else f"({' + '.join(kept)})"


class CNames:
    def __init__(self, first: int = 1) -> None:
        self.scalars: dict[Value, str] = {}  # Lists and objects are here too.
        self.arrays: dict[Operand, Descriptor] = {}
        self._numbers = itertools.count(first)

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Start with no names, for another function."""
        kept, self.scalars, self.arrays = (self.scalars, self.arrays), {}, {}
        yield
        self.scalars, self.arrays = kept

    def bytes(self, array: Operand) -> str:
        lengths, item = self.sizes(array.shape), str(dtype_of(array).itemsize)
        return reduce(lambda size, length: f"ts_times({size}, {length})", lengths, item)

    def size(self, size: Affine) -> str:
        if not size.terms:
            return integer(size.constant)
        terms = [product(self.scalars[value], integer(factor)) for value, factor in size.terms]
        return total(terms, size.constant)

    def sizes(self, shape: Iterable[Operand]) -> list[str]:
        return [self.size(as_affine(length).resolved()) for length in shape]

    def scalar(self, operand: Operand) -> str:
        """The expression for a scalar, for a list, which is its buffer, or for an object."""
        if isinstance(operand, Affine):
            return self.size(operand) if operand.terms else f"((int64_t){self.size(operand)})"
        if isinstance(operand, Value):
            return self.scalars[operand]
        if isinstance(operand.type, Scalar):
            return literal(operand.type.dtype, 0 if operand.value is None else operand.value)
        return "0" if isinstance(operand.type, Opaque) else NO_BUFFER

    def implied_strides(self, type_: Array, shape: Shape) -> list[str | None]:
        """The strides that follow from the type, and None for the others."""
        strides: list[str | None] = [None] * type_.ndim
        inner: list[str] = []
        settled = {Packing.UNIT: 1, Packing.DENSE: type_.ndim}.get(type_.packing, 0)
        for axis in type_.order[::-1][:settled]:
            strides[axis] = product(*inner)
            length = shape[axis].resolved()  # For an input, it may not have been computed yet.
            is_named = all(value in self.scalars for value, _ in length.terms)
            inner.append(self.size(length if is_named else shape[axis]))
        return strides

    def dense_strides(self, array: Operand) -> tuple[str, ...]:
        """The strides of a dense array, whose type may promise less if it comes of a reshape."""
        type_ = replace(array_type(array), packing=Packing.DENSE)
        return tuple(filter(None, self.implied_strides(type_, array.shape)))

    def array(self, array: Operand) -> Descriptor:
        """The parts of an array. Those of a view are expressions in the parts of its base."""
        if isinstance(array, Const):
            null = f"(({pointer_type(array)})0)"
            return Descriptor(NO_BUFFER, null, "0", ("0",) * len(array.shape))
        if array not in self.arrays:
            node = viewing_node(array)
            assert node is not None, array
            self.arrays[array] = self._borrowed(node)
        return self.arrays[array]

    def in_bytes(self, array: Operand) -> Descriptor:
        """The parts that an array has as an unaligned one."""
        own, size = self.array(array), str(dtype_of(array).itemsize)
        if not array_type(array).is_aligned:
            return own
        strides = tuple(product(stride, size) for stride in own.strides)
        return replace(own, data=f"((char *){own.data})", strides=strides)

    def _borrowed(self, node: Node) -> Descriptor:
        op, (result,), is_aligned = node.op, node.results, array_type(node.results[0]).is_aligned
        keeps_unit = is_aligned and not isinstance(op, Bitcast)
        base = (self.array if keeps_unit else self.in_bytes)(node.operands[0])
        if isinstance(op, View):
            _, steps, starts = op.window(self.sizes(node.operands[1:]))
            data = total([base.data, *map(product, starts, base.strides)])
            moves = [(at, product(n, base.strides[to])) for (at, to), n in zip(op.links, steps)]
            strides = tuple(total(n for at, n in moves if at == axis) for axis in range(op.ndim))
        elif isinstance(op, Bitcast):
            unit = op.dtype.itemsize if is_aligned else 1
            data = f"(({pointer_type(result)}){base.data})"
            strides = tuple(quotient(n, unit) for n in (*base.strides[:-1], str(op.dtype.itemsize)))
        elif isinstance(op, Reinterpret) and not is_aligned:
            data, strides = total([base.data], op.offset), base.strides
        elif isinstance(op, Reinterpret):
            size = op.dtype.itemsize
            data = f"(({pointer_type(result)}){base.data} + {op.offset // size})"
            parts = str(dtype_of(node.operands[0]).itemsize // size)
            strides = tuple(product(stride, parts) for stride in base.strides)
        else:
            data, strides = base.data, self.dense_strides(result)
        tag = self.fresh("")
        if isinstance(op, View) and op.read_only:
            tag = f"-{tag}"
        elif not array_type(result).writable:
            tag = f"({base.tag} < 0 ? -{tag} : {tag})"
        return Descriptor(base.buffer, data, tag, strides)
