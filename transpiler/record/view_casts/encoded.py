"""Arrays and scalars of a dtype that no program holds, as plain ones that hold their bytes."""

from __future__ import annotations

import operator
from typing import Any, ClassVar, Self

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Shape
from tostatic.program.recipes import Call, Literal, ObjectRecipe, make_tuple
from tostatic.program.types import DType
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.guards.sources import Derived
from tostatic.transpiler.calltime.markers import UNBOUND
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from ..values.bound import Bound
from ..values.carried import Parts
from ..values.dispatch import binary, call, refuse_identity, refuse_iteration
from ..values.items import Indexed
from ..values.protocol import DeepCopy, Reconstructor, symbolic
from ..values.scalars import integers_of, scalar
from .base import ViewCast


class Encoded(ViewCast):
    """An array, or with `is_element` one of NumPy's scalars."""

    inner_axes: ClassVar[int]  # How many more axes `plain` has.

    def __init__(
        self, plain: Any, dtype: DType, is_element: bool = False, is_recarray: bool = False
    ) -> None:
        self.plain, self.dtype = plain, dtype
        self.is_element, self.is_recarray = is_element, is_recarray

    def holding(self, plain: Any) -> Self:
        """Another array of this dtype and class."""
        return type(self)(plain, self.dtype, False, self.is_recarray)

    @property
    def shape(self) -> Shape:
        sizes = self.plain.shape if isinstance(self.plain, SymArray) else ()
        return sizes[: len(sizes) - self.inner_axes]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def inner_shape(self) -> tuple[Any, ...]:
        return integers_of(self.plain.shape[self.ndim :])

    @property
    def python_type(self) -> type:
        cls = np.recarray if self.is_recarray else np.ndarray
        return self.dtype.type if self.is_element else cls

    def python_types(self) -> set[type]:
        return {self.python_type}

    def getattr(self, name: str) -> Any:
        if not hasattr(self.python_type, name):
            return UNBOUND
        if name in ("dtype", "ndim"):
            return getattr(self, name)
        if name == "shape":
            return integers_of(self.shape)
        if name == "size":
            return scalar(integers.element_count(current(), self.shape), True)
        if name == "T" and not self.is_element:
            return call(np.transpose, self)
        if self.dtype.kind in "SU" and self.is_element:  # Its size is that of its own text.
            return super().getattr(name)
        if name in ("itemsize", "nbytes"):
            return self.dtype.itemsize * (1 if name == "itemsize" else self.getattr("size"))
        method = getattr(np.ndarray, name, None)
        return Bound(method, (self,)) if callable(method) else super().getattr(name)

    def iterate(self) -> Indexed:
        return Indexed(self.shape[0], self.getitem) if self.ndim else refuse_iteration(self)

    def as_index(self) -> Affine | None:
        return None

    def specimen(self) -> object:
        array = np.zeros((1,) * self.ndim, self.dtype)
        return array[()] if self.is_element else array.view(self.python_type)

    def contains(self, item: object) -> Any:
        if self.is_element:
            return NotImplemented
        return call(bool, call(np.any, binary("eq", self, item)))

    def identical(self, other: object) -> Any:
        if not isinstance(other, Encoded) or self.python_type is not other.python_type:
            return NotImplemented
        return refuse_identity() if self.is_element else self.is_same_object(other)

    def parts(self, since: int) -> Parts:
        cls, fixed = type(self), (self.dtype, self.is_element, self.is_recarray)
        key = cls, *fixed, self.dtype.type, self.dtype.isalignedstruct
        return Parts(key, [self.plain], lambda held: cls(held[0], *fixed))

    def snapshot(self) -> Self:
        plain = symbolic(self.plain).snapshot()
        return type(self)(plain, self.dtype, self.is_element, self.is_recarray)

    def copy(self, deep: DeepCopy | None) -> Any:
        if deep and not self.is_element:
            return self.holding(self.plain.copy(deep))
        return self.snapshot()

    def reconstruct(self, into: Reconstructor) -> ObjectRecipe:
        if self.source and not into.by_value:  # A NumPy scalar alone would be taken for a number.
            holder = into.external(Derived(make_tuple, (self.source,)))
            return Call(operator.getitem, (holder, Literal(0)))
        given = into.pack(self.plain), Literal(self.dtype)
        if self.is_element:
            return Call(plain_views.as_element, given)
        return Call(plain_views.as_dtype, (*given, Literal(self.is_recarray)))

    def refuse(self, what: str) -> Any:
        raise Unsupported(f"{what} {self.description}")
