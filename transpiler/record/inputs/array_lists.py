"""Long external lists of arrays, which are one input so that loops over them stay loops.

The program relies on their memory not being written. That is checked once the recording is
complete; otherwise the list is recorded again, item by item.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tostatic.program import undo
from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Value
from tostatic.program.program import Program
from tostatic.program.types import DTYPES, Array, ListOf, describes, type_of
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Source
from tostatic.transpiler.calltime.options import Lesson
from ..core.recorder import current
from ..values.array import ArrayType
from ..values.columns import Columns, ListType

_SHORTEST = 9
_SORT = operator.attrgetter("dtype", "ndim", "flags.num")  # All that a C-contiguous type tells.


class _Fetched(NamedTuple):
    real: list[Any]
    source: Source
    column: Value


class _AllFetched(list[_Fetched]):
    """Those of one recording."""


def _all_alike(items: list[Any], of: Array) -> bool:
    """One array of each sort is looked into."""
    if {*map(type, items)} - {np.ndarray}:
        return False
    sorts = dict(zip(map(_SORT, items), items, strict=True))
    return all(a.flags.aligned and describes(of, a) for a in sorts.values())


def _owners(arrays: Sequence[Any]) -> set[int] | None:
    """The `id`s of the arrays that own the memory of these; None if anything else does."""
    bases = [each if each.base is None else each.base for each in arrays]
    owners = dict(zip(map(id, bases), bases, strict=True))
    are_known = all(type(each) is np.ndarray and each.flags.owndata for each in owners.values())
    return set(owners) if are_known else None


def _apart(items: list[Any], *arrays: Any) -> bool:
    """Memory is compared only if an owner is unknown or shared."""
    if {*map(type, items)} - {np.ndarray}:
        return False
    ours, theirs = _owners(items), _owners(arrays)
    if ours is not None and theirs is not None and ours.isdisjoint(theirs):
        return True
    return not any(np.may_share_memory(item, array) for item in items for array in arrays)


def fetch(real: list[Any], source: Source) -> Columns | None:
    rec = current()
    if len(real) < _SHORTEST or type(real[0]) is not np.ndarray or rec.options.final:
        return None
    item = type_of(real[0])
    suits = item.dtype in DTYPES and item.c_contiguous and _all_alike(real, item)
    if not suits or rec.profile.knows(Lesson.LIST_BY_ITEM, id(real)):
        return None
    column = rec.inputs.add(source, ListOf(item))
    undo.append(rec.state(_AllFetched), _Fetched(real, source, column))
    return Columns(ListType(ArrayType(item, (None,) * item.ndim)), (column,))


def complete(program: Program) -> None:
    rec = current()
    if not (lists := rec.state(_AllFetched)):
        return
    aliases = AliasAnalysis(program)
    written = aliases.roots(*(each for node in program.walk() for each in node.effects.writes))
    arrays = rec.inputs.arrays
    targets = [given for value, given in arrays.items() if value in written]
    is_barred = rec.inputs.on_device or any(node.effects.clobbers for node in program.walk())
    for fetched in lists:
        items = aliases.reach(fetched.column).difference(arrays, [fetched.column])
        shared = not _apart(fetched.real, *(target.real for target in targets))
        if is_barred or shared or not written.isdisjoint(items):
            rec.profile.learn_and_restart(Lesson.LIST_BY_ITEM, id(fetched.real))
        if sources := tuple(target.source for target in targets):
            rec.guards.require(fetched.source, Satisfies(_apart, sources))
    program.apart = frozenset(program.inputs.index(fetched.column) for fetched in lists)
