"""Run-time arrays. What their operations emit is the `numpy` package's matter."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tostatic.program import integers, undo
from tostatic.program.host_ops import HostCall
from tostatic.program.ir import Affine, Operand, Shape, Spec, Value
from tostatic.program.ops.indexing import GetElement
from tostatic.program.ops.lists import ListGet
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import ObjectRecipe
from tostatic.program.types import Array, join, type_of
from tostatic.program.values import array_type
from tostatic.transpiler.calltime.active import ACTIVE
from tostatic.transpiler.calltime.guards.sources import Known
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.options import Lesson
from tostatic.transpiler.library.versions import since
from ..core.errors import Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from . import arithmetic
from .carried import CarriedType, Joiner
from .dispatch import call, identical, refuse_iteration, truth
from .items import Indexed
from .protocol import DeepCopy, Reconstructor
from .proxy import Proxy
from .scalars import (
    UFUNCS,
    SymScalar,
    apply_operator,
    numeric_binary,
    numpy_attribute,
    numpy_method,
    scalar,
    trapped,
)

# Of a result such as `ascontiguousarray(a)`: only a run can tell whether it is `a` itself.
MAY_BE_SAME_OBJECT = Fact[bool]()
LAST_RESHAPED = Fact[Operand]()  # The array whose `shape` has most recently been set.


class SymArray(Proxy):
    what = "array"
    is_array = True
    weak = False

    def __init__(self, operand: Operand) -> None:
        self.operand, self.type = operand, array_type(operand)
        self.dtype, self.ndim = self.type.dtype, self.type.ndim
        self.temporary = False  # Read for an augmented assignment: nobody else can see it.
        if ACTIVE.get(None):
            current().state(_Proxies).append(self)

    @property
    def shape(self) -> Shape:
        return tuple([size.resolved() for size in self.operand.shape])

    def become(self, other: SymArray) -> None:
        """Change the array object itself, as setting its `shape` does, through all its proxies."""
        LAST_RESHAPED.note(None, other.operand)
        for same in [each for each in current().state(_Proxies) if each.operand is self.operand]:
            undo.assign(same, **vars(other))

    def _class(self) -> builtins.type:
        cls: builtins.type = current().inputs.array_module(self.operand).ndarray
        return cls

    def python_types(self) -> set[builtins.type]:
        return {np.ndarray if current().frames.in_library else self._class()}

    def getitem(self, key: object) -> Any:
        if current().profile.knows(Lesson.NUMPYS_LAYOUTS, None):  # It may be left to NumPy.
            return call(np.ndarray.__getitem__, self, key)
        return numpy_method(np.ndarray.__getitem__)(self, key)

    def setitem(self, key: object, value: object) -> None:
        store = partial(numpy_method(np.ndarray.__setitem__), self, key, value)
        is_cast = getattr(value, "dtype", None) != self.dtype
        trapped(operator.setitem, (self, key, value), {}, store) if is_cast else store()

    def has_attribute(self, name: str) -> bool:
        return hasattr(self._class(), name)

    def getattr(self, name: str) -> Any:
        if name in ("dtype", "ndim"):
            return getattr(self, name)
        if not (hasattr(np.ndarray, name) or self.has_attribute(name)):
            return UNBOUND
        return numpy_attribute(self, self.dtype, self.shape, name)

    def setattr(self, name: str, value: object) -> None:
        if name not in ("shape", "flat", "real", "imag"):
            super().setattr(name, value)
        numpy_method(getattr(np.ndarray, name).__set__)(self, value)

    def iterate(self) -> Indexed:
        return Indexed(self.shape[0], self.getitem) if self.ndim else refuse_iteration(self)

    def length(self) -> Any:
        return (
            super().length()
            if self.ndim
            else current().raises(TypeError, "len() of unsized object")
        )

    def truth(self) -> Operand:
        rec = current()
        count = integers.element_count(rec, self.shape)
        text = "The truth value of an array with {} elements is ambiguous. Use a.any() or a.all()"
        if not since("2.2.0"):  # An empty array was false.
            rec.check_with_message(
                integers.at_least(rec, Affine(1), count), ValueError, text, count
            )
            return truth(call(np.any, self))
        rec.check_with_message(integers.equal(rec, count, 1), ValueError, text, count)
        return arithmetic.nonzero(only_element(self.operand))

    def as_index(self) -> Affine | None:
        if self.ndim or self.dtype.kind not in "iu":
            return None
        return SymScalar(only_element(self.operand), False).as_index()

    def specimen(self) -> object:
        return np.ones((1,) * self.ndim, self.dtype)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        return numeric_binary(name, self, other, reflected)

    def in_place(self, name: str, other: object) -> Any:
        return apply_operator(UFUNCS[name], self, other, out=self)

    def unary(self, name: str) -> Any:
        return call(UFUNCS[name], self)

    def contains(self, item: object) -> Any:
        return numpy_method(np.ndarray.__contains__)(self, item)

    def identical(self, other: object) -> Any:
        if not isinstance(other, SymArray):
            return NotImplemented
        a, b = self.operand, other.operand
        assert isinstance(a, Value) and isinstance(b, Value)
        if a is b or _is_new_object(max(a, b, key=lambda value: value.serial)):
            return a is b
        if a.region is b.region is current().entry:
            return current().inputs.are_one_array(a, b)
        raise Unsupported("whether two arrays are one object depends on the path taken")

    def carried_type(self, joiner: Joiner) -> CarriedType | None:
        return None if current().sees(self.operand) else self.general_type()

    def general_type(self) -> CarriedType:
        return ArrayType(self.type, self.shape)

    def is_same_value(self, other: SymArray) -> bool:
        return self.operand == other.operand

    def snapshot(self) -> Any:
        return numpy_method(np.ndarray.copy)(self, "K")

    def copy(self, deep: DeepCopy | None) -> Any:
        for original, made in deep.arrays if deep else ():
            if identical(self, original):
                return made
        made = call(np.copy, self)
        if deep:
            deep.arrays.append((self, made))
        return made

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        return into.slot(self.operand)


class SubclassArray(Proxy):
    """The base of what stands for an array of a subclass. `plain` has its elements."""

    plain: SymArray


def without_subclass(value: object) -> Any:
    """For a place where NumPy only reads elements, such as a key or a value that is stored."""
    return value.plain if isinstance(value, SubclassArray) else value


class _Proxies(list[SymArray]):
    """All those of one recording. Several may stand for one array object."""


def _is_new_object(array: Value) -> bool:
    node = array.node
    is_made = node is not None and not node.regions and not isinstance(node.op, ListGet | HostCall)
    return is_made and not MAY_BE_SAME_OBJECT.recall(array)


@dataclass(frozen=True)
class ArrayType(CarriedType):
    type: Array
    shape: tuple[Affine | Hashable, ...]  # As in a `Spec`.

    def specs(self) -> list[Spec]:
        return [Spec(self.type, self.shape)]

    def build(self, operands: Iterator[Operand]) -> SymArray:
        return SymArray(next(operands))

    def flatten(self, value: SymArray, joiner: Joiner) -> list[Operand]:
        return [value.operand]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        if isinstance(other, ArrayType) and isinstance(
            common := join(self.type, other.type), Array
        ):
            return ArrayType(common, tuple(map(joiner.common_length, self.shape, other.shape)))
        return None

    def detached(self) -> CarriedType:
        kept = [
            n.resolved() if isinstance(n, Affine) and current().sees(n) else None
            for n in self.shape
        ]
        return ArrayType(self.type, tuple(kept))


def numeric(operand: Operand) -> Any:
    """An array, or a NumPy scalar."""
    return SymArray(operand) if isinstance(operand.type, Array) else scalar(operand, False)


def only_element(array: Operand) -> Operand:
    return current().one(GetElement(), array, *[Affine(0)] * len(array.shape))


def constant_array(real: np.ndarray[Any, Any]) -> Operand:
    """An array of ours as a read-only input of constant shape."""
    rec = current()
    real.setflags(write=False)
    array = rec.inputs.add(Known(real), type_of(real), real.ndim)
    for axis, length in array.binds:
        rec.examples[length] = real.shape[axis]
        rec.specialize(Affine.of(length))
    return array
