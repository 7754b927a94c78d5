"""Long outside lists of arrays, fetched into a run-time list so that loops over them stay loops.

The program takes the items for arrays of its own. That holds while nothing writes them, which is
checked once the recording is complete; otherwise the list is recorded again, item by item.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Affine, Node, Operand
from tostatic.program.ops import ListAppend, NewList
from tostatic.program.ops.host import PureCall
from tostatic.program.program import Program
from tostatic.program.recipes import Call, Slot
from tostatic.program.types import DTYPES, INT, Array, ListOf, describes, type_of
from . import forms
from .context import Restart

if TYPE_CHECKING:
    from .outside import InputTracker

_SHORTEST = 9


@dataclass
class Fetched:
    real: list[Any]
    source: str
    column: Operand
    nodes: list[Node]  # They fill the column, and go first in the program.


def _all_alike(kind: Array, items: list[Any]) -> bool:
    return all(type(a) is np.ndarray and a.flags.aligned and describes(kind, a) for a in items)


def _apart(items: list[Any], array: Any) -> bool:
    return not any(np.may_share_memory(item, array) for item in items)


def fetch(outside: InputTracker, real: list[Any], source: str) -> forms.Columns | None:
    rec, code = outside.rec, outside.code
    if len(real) < _SHORTEST or type(real[0]) is not np.ndarray or id(real) in rec.hints.unrolled:
        return None
    kind = type_of(real[0])
    suits = rec.hints.fetch_lists and kind.dtype in DTYPES and kind.c_contiguous
    if not suits or not _all_alike(kind, real):
        return None
    code.guard(f"{code.constant(_all_alike)}({code.constant(kind)}, {source})")
    length = Affine.of(outside.add_input(f"len({source})", INT))
    owner, item = outside.as_input(source), Call(operator.getitem, (Slot(0), Slot(1)))
    inner, rec.scopes = rec.scopes, rec.scopes[:2]
    first = len(rec.body.nodes)
    column = rec.one(NewList(ListOf(kind)))
    op = PureCall(item, (kind,), ((None,) * kind.ndim,))
    rec.repeat(length, lambda k: rec.emit(ListAppend(), column, rec.one(op, owner, k)))
    outside.fetched.append(Fetched(real, source, column, rec.body.nodes[first:]))
    del rec.body.nodes[first:]
    rec.scopes = inner
    return forms.Columns(forms.ListType(forms.ArrayType(kind, (None,) * kind.ndim)), (column,))


def insist_on_items(outside: InputTracker, source: str | None) -> None:
    """If the list at `source` has been fetched, record again with each item an input."""
    for fetched in outside.fetched:
        if fetched.source == source:
            outside.rec.hints.unrolled.add(id(fetched.real))
            raise Restart


def complete(outside: InputTracker, program: Program) -> None:
    if not outside.fetched:
        return
    program.body.nodes[:0] = [node for fetched in outside.fetched for node in fetched.nodes]
    memory, code = AliasAnalysis(program), outside.code
    written = memory.written()
    targets = [given for value, given in outside.arrays.items() if value in written]
    calls_back = any(n.effects.clobbers for n in program.walk())
    for fetched in outside.fetched:
        items = memory.reach(fetched.column) - {fetched.column}
        shared = not all(_apart(fetched.real, array) for _, array in targets)
        if calls_back or shared or not written.isdisjoint(items):
            insist_on_items(outside, fetched.source)
        for source, _ in targets:
            code.guard(f"{code.constant(_apart)}({fetched.source}, {source})")
