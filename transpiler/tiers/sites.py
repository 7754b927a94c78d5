"""What the Python tier knows of each statement: its heat, its regions and its account."""

from __future__ import annotations

from types import CellType
from typing import Any, cast

import numpy as np

from tostatic.program.types import is_cupy
from ..calltime.markers import UNBOUND
from ..calltime.outputs import Output, Several
from ..frame_state import Exited
from ..rewrite.normal_form import Statement
from ..rewrite.regions import region_at
from . import costs
from .cursors import Cursor
from .frames import Frame
from .regions import CompiledRegion
from .shared import Shared

_ELEMENTS_PER_RUN = 200  # An operation on so many counts for as much heat as one more run.


class Site:
    def __init__(self, sites: Sites, statement: Statement) -> None:
        self._sites, self._shared, self.statement = sites, sites.shared, statement
        self.account = costs.Account()
        self._run: CompiledRegion | None = None  # From here to the end of the block.
        self._loop: CompiledRegion | None = None
        self._heat = 0.0
        # A loop's own region is better than one that starts with it, unless its header calls
        # something that may be a generator.
        has_own = statement.is_loop and not statement.calls_in_header
        threshold = 0 if statement.rest_repeats else costs.HOT
        self.threshold = float("inf") if has_own or statement.is_yield else threshold

    def offer(self, frame: Frame) -> Exited | None:
        """Run a program for the statements from this one on, if there is one or should be."""
        run, heat = self._run, 1.0
        if run is None or run.heat < run.threshold:
            heat += sum(_size(frame.get(name)) for name in self.statement.reads) / _ELEMENTS_PER_RUN
        if run is None:
            self._heat += heat
            if self._heat < self.threshold or self._shared.budget.left <= 0:
                return None
            run = self._run = self._region(is_loop=False)
            heat = self._heat
        exited = run.offer(frame, None, heat)
        while run.skipped:
            later = self._sites[run.skipped.pop()]
            later.threshold = max(later.threshold, run.threshold + 1)
        return exited

    @property
    def is_waiting(self) -> bool:
        return self._run is not None and self._run.is_waiting

    def offer_loop(self, frame: Frame, cursor: Cursor | None) -> Exited | None:
        """Run a program for the iterations that are left."""
        if cursor and cursor.is_pulled:
            if cursor.is_short:
                return None
            if self.statement not in self._shared.observed:
                if (item := cursor.peek()) is UNBOUND:
                    return None
                self._sites.observe(self.statement, item)
        self._loop = self._loop or self._region(is_loop=True)
        exited = self._loop.offer(frame, cursor, 1)
        if exited and cursor:
            cursor.advance(exited.iterations)
        return exited

    def _region(self, is_loop: bool) -> CompiledRegion:
        region = region_at(self.statement, is_loop)
        self._shared.budget.pay_for_rewriting(region.statements)
        return CompiledRegion(self._shared, region, 0)

    def note_loss(self) -> None:
        """A hot loop is about to run as plain Python."""
        inside = (self._shared.reasons.get(each) for each in self.statement.walk())
        regions = (each.reason for each in (self._loop, self._run) if each)
        if reason := next(filter(None, (*regions, *inside)), None):
            self._shared.losses.note(self.statement, reason)


def _size(value: Any) -> int:
    return int(value.size) if isinstance(value, np.ndarray) or is_cupy(value) else 0


class Sites(dict[Statement, Site]):
    def __init__(self, shared: Shared) -> None:
        self.shared, self.meter, self.hooks = shared, shared.meter, CellType(shared.hooks)

    def observe(self, statement: Statement, value: object) -> None:
        """Note the types of what a statement has assigned, or of a loop's item, the first time."""
        if statement not in self.shared.observed:
            is_item = statement.is_for or not isinstance(value, tuple)
            parts = () if is_item else tuple(map(Output.of, cast(tuple[object], value)))
            self.shared.observed[statement] = Output.of(value) if is_item else Several(parts)

    def __missing__(self, statement: Statement) -> Site:
        return self.setdefault(statement, Site(self, statement))
