"""Long external lists of arrays, which are one input so that loops over them stay loops.

The program relies on their memory not being written. That is checked once the recording is
complete; otherwise the list is recorded again, item by item.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tostatic.program import undo
from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Value
from tostatic.program.program import Program
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DTYPES, Array, ListOf, describes, type_of
from tostatic.transpiler.calltime.guards.arrays import are_apart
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
        shared = not are_apart(fetched.real, *(target.real for target in targets))
        if is_barred or shared or not written.isdisjoint(items):
            rec.profile.learn_and_restart(Lesson.LIST_BY_ITEM, id(fetched.real))
        if sources := tuple(target.source for target in targets):
            rec.guards.require(fetched.source, Satisfies(are_apart, sources))
    program.apart = frozenset(program.inputs.index(fetched.column) for fetched in lists)
