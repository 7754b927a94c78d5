"""When containers go into the heap.

Virtual containers and unrolled lists give the best code, as nothing has to be loaded and every
shape is known. So the heap is off until a recording cannot do without it, or a list is long.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import field
from typing import Any, NoReturn

import numpy as np

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.quick_dataclass import dataclass
from tostatic.transpiler.calltime.guards.sources import Member
from tostatic.transpiler.calltime.iterables import SHORT_LOOP
from tostatic.transpiler.calltime.options import Lesson, Restart
from tostatic.transpiler.library.python.containers import PolyfillClass
from tostatic.transpiler.library.python.stand_ins import loaded_as
from ..core.decisions import Decision
from ..core.recorder import current
from ..values.array import SymArray
from ..values.mutable import Mutable, Table
from ..values.numbers import is_number
from .pools import Plan
from .survey import is_container, is_record
from .view_cast_forms import has_form

_FEWEST_CONTAINERS = 9  # In an external list that is not unrolled.
_FEWEST_PICKED = 5  # In a list whose containers a run-time index picks by reference.
_MOST_CLASSES = 4
_MOST_STALE_ATTEMPTS = 24


@dataclass
class Choices:
    """What the attempts at one recording have settled."""

    is_on: bool = False
    is_wanted: bool = False  # It is turned on if this attempt fails.
    is_barred: bool = False  # The recording has failed with it, and is tried without.
    was_barred: bool = False
    is_needed: bool = False  # It is on for more than the length of some lists.
    longest: int = 0  # Of the external lists that it has taken.
    adopted: set[Hashable] = field(default_factory=set)  # External containers, by their `id`.
    plan: Plan = field(default_factory=Plan)
    stale_attempts: int = 0
    circumstances: object = None  # The lessons and the last resorts that the plan was made under.

    @property
    def _is_possible(self) -> bool:
        return not (self.is_barred or current().options.final)

    def turn_on(self, may_unroll: bool) -> None:
        """With `may_unroll`, as under a gradient, unrolling has the first try if it is on offer."""
        rec = current()
        if self.is_on or not self._is_possible:
            return
        prefers_unrolling = (may_unroll and not rec.is_long) or rec.recall(DIFFERENTIATING)
        if prefers_unrolling and any(d is Decision.UNROLL for d, _ in rec.decisions.offered):
            self.is_wanted = True
        else:
            self.is_on = True
            raise Restart

    def may_adopt(self, real: object) -> bool:
        return self._is_possible and not current().profile.knows(Lesson.LIST_BY_ITEM, id(real))

    def adopt(self, key: Hashable) -> NoReturn:
        self.adopted.add(key)
        self.is_on, self.plan = True, Plan()
        raise Restart

    def unroll(self, real: object) -> None:
        """Take an external list out of the heap, as its items are wanted one by one."""
        if self.may_adopt(real):
            self.adopted.discard(id(real))
            self.is_on, self.plan = bool(self.adopted) or self.is_needed, Plan()
            current().profile.learn_and_restart(Lesson.LIST_BY_ITEM, id(real))

    def is_stale(self) -> bool:
        """Whether to record again because the plan has grown."""
        self.stale_attempts += self.plan.is_stale
        return self.plan.is_stale and self.stale_attempts < _MOST_STALE_ATTEMPTS

    def has_other_way(self, may_break: bool) -> bool:
        """After a failure: turn the heap on if it is wanted, or try once to do without it.

        Unrolling knows more, so it may succeed. If a graph break would do, it has to be cheap.
        """
        if self.is_barred or (self.is_wanted and not self.is_on):
            self.is_barred, self.is_on = False, True
            return True
        is_cheap = not self.is_needed and self.longest <= 2 * SHORT_LOOP
        if self.was_barred or not self.is_on or (may_break and not is_cheap):
            return False
        self.is_barred = self.was_barred = True
        self.is_on = False
        return True


def choices() -> Choices:
    """Those of the recording under way, at the start of an attempt."""
    rec = current()
    if not isinstance(own := rec.profile.heap, Choices):
        own = rec.profile.heap = Choices()
    circumstances = len(rec.profile.lessons), frozenset(rec.decisions.taken)
    if circumstances != own.circumstances and own.plan.has_dicts:  # They may be hash tables now.
        own.plan = Plan()
    own.circumstances = circumstances
    own.plan.begin_attempt()
    return own


def holds_arrays(container: object) -> bool:
    """Whether a virtual container has an array among its attributes or entries."""
    if not isinstance(container, Table) or issubclass(container.cls or dict, PolyfillClass):
        return False
    boxes = container.boxes.values()
    return any(isinstance(box.held, SymArray) for box in boxes)


def _one_of_each_class(real: list[Any]) -> list[Any]:
    return list(dict(zip(map(type, real), real)).values())


def is_alike(real: list[Any]) -> bool:
    """Whether a list holds data of a few classes, and enough of them for a loop."""
    samples = _one_of_each_class(real)
    is_data = len(samples) <= _MOST_CLASSES and all(map(_is_data, samples))
    return is_data and len(real) >= _FEWEST_PICKED


def is_long_and_alike(real: list[Any]) -> bool:
    """Short lists of constants, or of what holds arrays, gain the most from being unrolled."""
    if len(real) < _FEWEST_CONTAINERS or not is_alike(real):
        return False
    samples = _one_of_each_class(real)
    if len(samples) == 1 and is_number(samples[0]):
        return False  # A list of the program holds those.
    containers = [each for each in samples if is_container(each) or loaded_as(type(each))]
    return len(real) > SHORT_LOOP or (bool(containers) and not any(map(_has_arrays, containers)))


def _is_data(real: object) -> bool:
    is_plain = real is None or type(real) in (str, np.ndarray) or is_number(real)
    is_plain |= loaded_as(type(real)) is not None
    return is_plain or is_container(real) or is_record(real) or has_form(real)


def _has_arrays(real: Any) -> bool:
    table = getattr(real, "__dict__", real)
    values = table.values() if isinstance(table, dict) else table if type(table) is list else ()
    return any(isinstance(value, np.ndarray) for value in values)


def start_of_chain(external: Sequence[Any]) -> Mutable | None:
    """The container from which two others of its sort are reached, one through the other."""
    by_source = {each.source: each for each in external if isinstance(each, Mutable)}
    for last in by_source.values():
        source, before = last.source, []
        while isinstance(source, Member):
            source = source.owner
            found = by_source.get(source)
            before += [found] * (found is not None and type(found) is type(last))
        if len(before) >= 2:
            return before[-1]
    return None


def are_picked_by_reference(items: Sequence[Any]) -> bool:
    containers = [item for item in items if isinstance(item, Mutable)]
    is_alike = len({(type(each), each.cls) for each in containers}) <= _MOST_CLASSES
    return len(containers) >= _FEWEST_PICKED and is_alike and not any(map(holds_arrays, containers))
