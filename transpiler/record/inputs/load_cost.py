"""Leaves to Python the calls that would load a large container to use a few of its entries."""

from __future__ import annotations

import math
from collections.abc import Sized

from tostatic.program import undo
from tostatic.program.ir import Affine, Region, Value
from tostatic.program.quick_tuple import NamedTuple
from tostatic.transpiler.calltime.externals import is_worth_loading, weighted_sum
from tostatic.transpiler.calltime.guards.arrays import axis_length
from tostatic.transpiler.calltime.guards.code import Guard
from tostatic.transpiler.calltime.guards.guard_set import GuardSet
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Derived, Known, Source
from ..core.errors import Hopeless
from ..core.recorder import current


class _Use(NamedTuple):
    container: Sized
    times: float  # In this call. It is infinite if the data decide.
    counts: tuple[Source, ...]  # Those of the loops around it.


class _Uses(dict[Source, _Use]):
    """The most frequent use of each loaded container."""


def note_use(container: Sized, source: Source, takes_all: bool = False) -> None:
    rec = current()
    indices = [scope.region.index for scope in rec.scopes if scope.loop]
    counts = [next(iter(each.upper_bounds), Affine(each.limits[1])) + 1 for each in indices]
    sources = tuple(filter(None, map(_source_of, counts)))
    is_bounded = len(sources) == len(counts) and not takes_all
    times = math.prod(int(rec.example(count)) for count in counts) if is_bounded else math.inf
    if source not in (uses := rec.state(_Uses)) or times > uses[source].times:
        undo.put(uses, source, _Use(container, times, sources))


def _source_of(size: Affine) -> Source | None:
    """Of a sum of integer inputs and of the lengths of array inputs."""
    values = [value for value, _ in size.terms]
    sources = list(filter(None, map(_source_of_input, values)))
    if len(sources) < len(values) or not all(value in current().examples for value in values):
        return None
    return Derived(weighted_sum, (Known((size.constant, *(n for _, n in size.terms))), *sources))


def _source_of_input(value: Value) -> Source | None:
    rec, array = current(), value.length_of or value
    if array not in rec.entry.params:
        return None
    source = rec.inputs.source_of(array)
    axis = next((axis for axis, length in array.binds if length is value), None)
    return source if axis is None else Derived(axis_length, (source, Known(axis)))


def require_worth_loading() -> None:
    """The test is the first guard, and the only one of a refusal, because later ones load."""
    rec = current()
    is_optional = not (rec.options.must_compile or rec.options.final)
    for source, (container, times, counts) in rec.state(_Uses).items() if is_optional else ():
        if not is_worth_loading(container, times):
            rec.guards, rec.entry = GuardSet(), Region()
            rec.guards.require(source, Satisfies(is_worth_loading, counts, expected=False))
            hint = "compile the loop around this function, or pass the entries that it needs"
            raise Hopeless(f"`{source}` is large, and few of its entries are used", hint)
        if times != math.inf:
            rec.guards.steps.insert(0, Guard(source, Satisfies(is_worth_loading, counts)))
