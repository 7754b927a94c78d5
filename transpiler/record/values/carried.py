"""Carried types: how a Python value crosses the edge of a region, as a flat list of operands.

A carried type is to a variable what a pytree's structure is in JAX. Where control flow merges, the
variable's type is the join of its types on each path.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar

from tostatic.program.ir import Affine, Operand, Spec
from tostatic.program.quick_tuple import NamedTuple


class CarriedType:
    is_of_heap: ClassVar[bool] = False  # It means something only under the heap's present plan.

    def specs(self) -> list[Spec]:
        """The types of the operands."""
        return []

    def build(self, operands: Iterator[Operand]) -> Any:
        """A value made of the next operands. This undoes `flatten`."""
        raise NotImplementedError

    def flatten(self, value: Any, joiner: Joiner) -> list[Operand]:
        """The operands of a value that fits this type. Any conversion is emitted."""
        return []

    def widened(self) -> CarriedType:
        """The type of all the values that are like this one, if this is that of one value."""
        return self

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        """One type, and no union, for the values of two widened types, if there is one."""
        return None

    def map(self, change: Callable[[CarriedType], CarriedType]) -> CarriedType:
        """This type with each of its direct parts changed."""
        return self

    def detached(self) -> CarriedType:
        """This type for a value that may be a placeholder, as in a union or in an empty list.

        A placeholder's axes have length 0, so they must not define a length that other arrays use.
        """
        return self.map(lambda part: part.detached())


class Joiner(abc.ABC):
    """What a carried type needs of `join.TypeJoiner`, for the parts of a value."""

    since: int  # Containers made after this time go by value; older ones keep their identity.

    @abc.abstractmethod
    def describe(self, value: object) -> CarriedType: ...

    @abc.abstractmethod
    def flatten(self, carried: CarriedType, value: object) -> list[Operand]: ...

    @abc.abstractmethod
    def join(self, a: CarriedType, b: CarriedType) -> CarriedType: ...

    @abc.abstractmethod
    def unify(self, a: CarriedType, b: CarriedType) -> CarriedType | None: ...

    @abc.abstractmethod
    def common_length(self, a: Affine | Hashable, b: Affine | Hashable) -> Affine | Hashable: ...


class Parts(NamedTuple):
    """A structure taken apart. Two with equal keys merge child by child."""

    key: object
    children: Sequence[Any]
    make: Callable[[list[Any]], Any]
