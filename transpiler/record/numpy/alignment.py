"""Misaligned arrays, which is how Dask's workers receive them, are read through copies.

One that is written or handed on, such as a field of packed records, is used where it lies.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Operand, Value
from tostatic.program.program import Program
from tostatic.program.types import Array, Packing, may_overlap, type_of
from tostatic.program.values import array_type
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.guards.arrays import aligned, is_misaligned
from tostatic.transpiler.calltime.guards.predicates import Satisfies
from tostatic.transpiler.calltime.guards.sources import Derived, Source
from tostatic.transpiler.calltime.options import Lesson
from ..core.errors import Unsupported
from ..core.recorder import current


def input_type(array: Any, source: Source, may_copy: bool) -> Array:
    rec = current()
    is_in_place = not may_copy or rec.profile.knows(Lesson.UNALIGNED, source)
    if not (is_in_place and is_misaligned(array)):
        return type_of(aligned(array))
    rec.guards.require(source, Satisfies(is_misaligned))  # Other arrays get faster code.
    return replace(type_of(array), packing=Packing.UNALIGNED)


def require_original(array: Operand) -> None:
    """For code that reads the layout or the flags of an array, which a copy of it would not have.

    Copies stand in for misaligned inputs, and for some inputs of a saved program.
    """
    rec = current()
    rec.guards.reads_layouts = True
    if isinstance(array, Value) and (given := rec.inputs.arrays.get(base_of(array, possible=True))):
        misaligned = is_misaligned(given.real)
        rec.guards.require(given.source, Satisfies(is_misaligned, expected=misaligned))
        if misaligned:
            raise Unsupported(
                "the layout of an array that is not aligned is used", "pass a copy of it"
            )


def admit_misaligned(program: Program, analyse: Callable[[], AliasAnalysis]) -> None:
    """Once one array is misaligned, let all be so whose memory is neither changed nor handed on."""
    rec, arrays, guards = current(), current().inputs.arrays, current().guards
    aligned_types = [value for value in arrays if array_type(value).is_aligned]
    misaligned = [value for value in aligned_types if is_misaligned(arrays[value].real)]
    if not misaligned:
        return
    aliases, effects = analyse(), [node.effects for node in program.body.walk()]
    targets = [o for e in effects for o in e.writes if all(n.known != 0 for n in o.shape)]
    kept = [o for e in effects if e.has_side_effects for o in e.keeps]
    noticeable = aliases.reach(*targets, *kept, *program.body.results)
    if sources := [arrays[value].source for value in misaligned if value in noticeable]:
        is_news = not all(rec.profile.knows(Lesson.UNALIGNED, source) for source in sources)
        if is_news and not (rec.options.final or rec.inputs.on_device):
            rec.profile.learn_and_restart(Lesson.UNALIGNED, *sources)
        guards.require(sources[0], Satisfies(is_misaligned))
        problem = "an array that is not aligned is written or handed on"
        raise Unsupported(problem, "pass a copy of it")
    copied = [value for value in aligned_types if value not in noticeable]
    for value in copied:
        guards.inputs[program.inputs.index(value)] = Derived(aligned, (arrays[value].source,))
    for a, b in itertools.product(copied, aliases.roots(*targets) & arrays.keys()):
        guards.require(arrays[a].source, Satisfies(may_overlap, (arrays[b].source,), False))
