"""The join of carried types: the least type that holds the values of two paths."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import field, replace
from typing import Any

from tostatic.program import undo
from tostatic.program.ir import Affine, Operand, Spec
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import ListOf
from tostatic.program.values import undefined
from tostatic.transpiler.calltime.markers import UNSET
from ..core.errors import Unsupported
from ..core.recorder import current
from .carried import CarriedType, Joiner
from .heap import heap
from .mutable import Mutable
from .protocol import symbolic
from .union import SymUnion, UnionType, alternatives_of

_MOST_ALTERNATIVES = 40
# Each puts one general type in the place of several alternatives of a union that is too large.
COARSENINGS: list[Callable[[UnionType], UnionType]] = []


@dataclass(frozen=True, eq=False)
class ConstantType(CarriedType):
    """The same value on every path, which needs no operand."""

    value: object

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConstantType):
            return False
        a, b = self.value, other.value
        if a is b or type(a) is not type(b):
            return a is b
        return a == b if type(a) is str else symbolic(a).is_same_value(b)

    def build(self, operands: Iterator[Operand]) -> Any:
        return self.value

    def widened(self) -> CarriedType:
        if self.value is None or type(self.value) is str:
            return self
        return symbolic(self.value).general_type() or self


NOTHING: CarriedType = ConstantType(UNSET)  # The bottom of the lattice.


class Copies:
    are_made = False  # Some container of this recording has gone into a run-time list by value.


@dataclass(frozen=True)
class StructType(CarriedType):
    """A tuple or a slice; or a list, dict or object that was made in the region, by value."""

    key: object
    children: tuple[CarriedType, ...]
    make: Callable[[list[Any]], Any] = field(compare=False)
    frozen: bool = False
    container: Mutable | None = field(default=None, compare=False)  # One that has this type.

    def specs(self) -> list[Spec]:
        return [spec for child in self.children for spec in child.specs()]

    def build(self, operands: Iterator[Operand]) -> Any:
        value = self.make([child.build(operands) for child in self.children])
        if isinstance(value, Mutable):
            value.frozen = value.is_copy = self.frozen
            value.origin = value.origin if self.container is None else self.container.origin
        return value

    def flatten(self, value: object, joiner: Joiner) -> list[Operand]:
        parts = symbolic(value).parts(joiner.since)
        assert parts is not None
        if isinstance(value, Mutable) and not joiner.since:
            value.freeze()
            current().state(Copies).are_made = True
        return [o for pair in zip(self.children, parts.children) for o in joiner.flatten(*pair)]

    def unify(self, other: CarriedType, joiner: Joiner) -> CarriedType | None:
        if not isinstance(other, StructType) or self.key != other.key:
            return None
        if len(self.children) != len(other.children):
            return None
        children = tuple(map(joiner.join, self.children, other.children))
        return replace(self, children=children, frozen=self.frozen or other.frozen)

    def map(self, change: Callable[[CarriedType], CarriedType]) -> CarriedType:
        return replace(self, children=tuple(map(change, self.children)))

    def detached(self) -> CarriedType:
        """A container with a placeholder for a list could not be moved into the heap later."""
        may_move = self.container is not None and heap().is_on
        if may_move and any(isinstance(spec.type, ListOf) for spec in self.specs()):
            return heap().reference_type(self.container)
        return super().detached()


class TypeJoiner(Joiner):
    """For one merge. With `since` 0, all containers of the recorded code's own go by value."""

    def __init__(self, since: int) -> None:
        self.since = since
        self._labels: dict[Hashable, int] = {}

    def describe(self, value: object) -> CarriedType:
        """The narrowest carried type of a value."""
        if self.since or not heap().is_on:
            self._freeze_shared(value, set(), ())
        return self._describe(value)

    def _freeze_shared(self, value: object, seen: set[int], path: tuple[int, ...]) -> None:
        """A container that is reached by two routes would become two separate copies.

        Nobody can tell as long as neither changes, so it is frozen.
        """
        parts = symbolic(value).parts(self.since)
        if parts is not None and isinstance(value, Mutable):
            if id(value) in seen or value.homes:
                undo.assign(value, frozen=True)
            if id(value) in seen and heap().is_on:
                return  # It goes by reference, with all that it holds.
            if id(value) in path:
                heap().ask_for(value)
                raise Unsupported(f"this {value.what} holds itself")
            seen.add(id(value))
            path += (id(value),)
        alternatives = value.alternatives.values() if isinstance(value, SymUnion) else ()
        for child in parts.children if parts else alternatives:
            self._freeze_shared(child, seen, path)

    def _describe(self, value: object) -> CarriedType:
        own = symbolic(value)
        if carried := own.carried_type(self):
            return carried
        if (parts := own.parts(self.since)) is None:
            return ConstantType(value)
        container = own if isinstance(own, Mutable) else None
        frozen = container is not None and (container.frozen or not self.since)
        children = tuple(map(self._describe, parts.children))
        return StructType(parts.key, children, parts.make, frozen, container)

    def flatten(self, carried: CarriedType, value: object) -> list[Operand]:
        if value is UNSET:
            return [undefined(spec.type) for spec in carried.specs()]
        if isinstance(value, SymUnion) and not isinstance(carried, UnionType):
            # Its alternatives were distinct objects, which now go by value and so have one type.
            return UnionType((carried,)).flatten(value, self)[1:]
        return carried.flatten(value, self)

    def join(self, a: CarriedType, b: CarriedType) -> CarriedType:
        """A union, unless the two unify."""
        if NOTHING in (a, b):
            return (b if a == NOTHING else a).detached()
        has_union = isinstance(a, UnionType) or isinstance(b, UnionType)
        if not has_union and (common := self.unify(a, b)):
            return common
        alternatives = list(alternatives_of(a))
        for new in alternatives_of(b):
            for k, own in enumerate(alternatives):
                if common := self.unify(own, new):
                    alternatives[k] = common
                    break
            else:
                alternatives.append(new)
        heap().consider_meeting(
            [each.value for each in alternatives if isinstance(each, ConstantType)]
        )
        union = UnionType(tuple(alternatives))
        for coarsen in COARSENINGS if len(alternatives) > _MOST_ALTERNATIVES else ():
            union = coarsen(union)
        if len(union.alternatives) > _MOST_ALTERNATIVES:
            raise Unsupported("a variable has too many different types here")
        return union.detached()

    def unify(self, a: CarriedType, b: CarriedType) -> CarriedType | None:
        if isinstance(a, ConstantType) and a == b:
            return a
        a, b = a.widened(), b.widened()
        return a.unify(b, self) or (b.unify(a, self) if heap().is_on else None)

    def common_length(self, a: Affine | Hashable, b: Affine | Hashable) -> Affine | Hashable:
        """Axes that are equally long on every path share a label, and so stay equal."""
        if a is None or b is None:
            return None
        a, b = (n.resolved() if isinstance(n, Affine) else n for n in (a, b))
        if (
            isinstance(a, Affine)
            and isinstance(b, Affine)
            and current().sees(a, b)
            and current().prove_or_guard_equal(a, b)
        ):
            return a.resolved()
        return self._labels.setdefault((a, b), len(self._labels))
