"""Containers that cross the edge of a recursive call: as frozen copies, or by way of the heap."""

from __future__ import annotations

from dataclasses import replace

from tostatic.program import undo
from ..core.errors import Unsupported
from ..values.carried import CarriedType
from ..values.heap import heap
from ..values.join import StructType
from ..values.mutable import Mutable, Table
from ..values.protocol import symbolic
from ..values.union import SymUnion, UnionType, alternatives_of

_DEEPEST_NEST = 4  # Of tuples in tuples, and the like; also the most lengths of one tuple.


def share(value: object, since: int) -> None:
    """Both sides of a call may go on to use a container that crosses it, so a copy is frozen.

    If the heap is on, that makes it go by reference instead.
    """
    own = symbolic(value)
    parts = own.parts(since)
    if parts and isinstance(own, Mutable):
        if heap().is_on or own.frozen:
            return undo.assign(own, frozen=True)
        own.freeze()
    alternatives = own.alternatives.values() if isinstance(own, SymUnion) else ()
    for child in parts.children if parts else alternatives:
        share(child, since)


def refuse_trees(carried: CarriedType, around: tuple[StructType, ...] = ()) -> CarriedType:
    """The type of a tree would grow in each round. Only the heap can hold one."""
    if isinstance(carried, StructType):
        repeats = sum(each.key == carried.key for each in around)
        if repeats >= (1 if isinstance(carried.container, Table) else _DEEPEST_NEST):
            if carried.container is not None:
                heap().ask_for(carried.container)
            if repeats >= _DEEPEST_NEST:
                problem = "a recursive function passes on or returns ever deeper nests of values"
                raise Unsupported(problem, "make the nodes of a tree objects, dicts or lists")
        around += (carried,)
    keys = [each.key for each in alternatives_of(carried) if isinstance(each, StructType)]
    if keys.count(tuple) > _DEEPEST_NEST:
        raise Unsupported("a recursive function makes ever longer tuples", "use lists")
    return carried.map(lambda part: refuse_trees(part, around))


def count_containers(carried: CarriedType) -> int:
    """Those that go by value."""
    if isinstance(carried, StructType):
        return (carried.container is not None) + sum(map(count_containers, carried.children))
    return sum(map(count_containers, carried.alternatives)) if isinstance(carried, UnionType) else 0


def thawed(carried: CarriedType) -> CarriedType:
    carried = carried.map(thawed)
    return replace(carried, frozen=False) if isinstance(carried, StructType) else carried
