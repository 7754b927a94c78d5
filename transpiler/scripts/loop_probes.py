"""The probe of a loop. It can hand the loop over between any two iterations."""

from __future__ import annotations

import ast
import itertools
from _thread import get_ident
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from . import headers
from .probes import Probe, Thresholds, handover
from .sites import Site
from .tracebacks import hide_our_frames

if TYPE_CHECKING:
    from .handover import HotLoop

_START = 0.2  # The work of beginning a loop.
_FIRST_RUNS = 8  # Each of these is weighed anew, as it may be on larger arrays than the last.
_SAMPLED = 32  # To watch a run takes microseconds. So of short runs, one in so many is watched.


class LoopProbe(Probe):
    """The loop runs over `watch`. If that ends early, its `else` block calls `finish`."""

    hot: HotLoop | None
    item: None  # The target of a `while` loop, which has become a `for` loop.

    def __init__(self, site: Site, code: CodeType) -> None:
        super().__init__(site, code)
        self.function: Probe | None = None  # If this is one of its outermost loops.
        self._outcomes: dict[int, Any] = {}  # By thread.
        self._iterations = self._weighed_at = 0
        self._per_iteration = self._per_run = 0.0  # Of late, with the loops and the calls inside.
        self._unwatched = 0  # The runs that are taken to be like the last one,
        self._longest = 0  # unless they have more items than this;
        self._own_work = 0.0  # and what each of them counts for.

    def _parts(self, node: Any) -> list[ast.AST]:
        return [*node.body, node.test if type(node) is ast.While else node.target]

    def _make_hot(self, closure: FunctionType) -> HotLoop:
        return handover.HotLoop(self.site, self.code, closure)

    def watch(self, closure: FunctionType, *operands: Any) -> Iterator[Any]:
        thread, source = self._thread, self.site.source
        try:
            items = iter(headers.applied(source, operands) if operands else itertools.repeat(None))
        except BaseException as error:
            hide_our_frames(error)
            raise
        if self._pending:  # Ctrl-C may have come before `finish`.
            self._pending.pop(get_ident(), None)
        if self.refusal:
            return items
        length = headers.length(source, operands) if operands else None
        if self._unwatched > 0 and (length or 0) <= self._longest:
            self._unwatched -= 1
            thread.work += self._own_work
            return items
        return self._count(closure, operands, items, length)

    def _count(
        self, closure: FunctionType, operands: Any, items: Iterator[Any], length: int | None
    ) -> Iterator[Any]:
        """Gives the items in batches, and ends early if the loop is due between two of them."""
        thread, begun, counted, done = self._thread, 0, 0, 0.0
        start, is_cut = thread.work, False
        try:
            batch = self._first_batch(closure, operands)
            while not (is_cut := self._is_due(length, begun, done) and self._is_ready(closure)):
                for item in itertools.islice(items, batch):
                    begun += 1
                    yield item
                if begun < counted + batch:
                    return
                self._add(closure, batch)
                counted, done = begun, max(thread.work - start, 0.0)
                self._per_iteration = done / begun
                batch = begun if self.hot else min(begun, self._batch(Thresholds.wait - done))
        except GeneratorExit:
            raise
        except BaseException as error:
            hide_our_frames(error)
            raise
        finally:
            self._add(closure, begun - counted)
            thread.work += _START
            self._note_run(max(thread.work - start, 0.0), begun, length, is_cut)
        thread.work = start  # The loops around it will not do that work again.
        self._pending[get_ident()] = closure, operands, begun, items

    def _first_batch(self, closure: FunctionType, operands: tuple[Any, ...]) -> int:
        self.runs += 1
        if self.runs == 1 and headers.size_of_grid(self.site.source, operands):
            self._weigh(closure, {})  # A program can take this loop over only at its start.
            self._per_iteration = self.weight
        if self.runs <= _FIRST_RUNS or self.runs.bit_count() == 1:
            self._weighed_at = self._iterations = 0
            return 1
        return self._batch(Thresholds.least_run if self.hot else Thresholds.wait / 8)

    def _batch(self, work: float) -> int:
        """The iterations for about so much work."""
        return int(max(work, Thresholds.least_run) / max(self._per_iteration, 0.02)) + 1

    def _add(self, closure: FunctionType, iterations: int) -> None:
        self._iterations += iterations
        if self._iterations > 16 * self._weighed_at:
            self._weighed_at = self._iterations
            self._weigh(closure, {})
        self._thread.work += iterations * self.weight

    def _note_run(self, work: float, begun: int, length: int | None, is_cut: bool) -> None:
        if begun:
            self._per_run, self._per_iteration = work, work / begun
        if self.runs > _FIRST_RUNS and work < Thresholds.least_run and not is_cut:
            self._unwatched, self._own_work = _SAMPLED - 1, _START + begun * self.weight
            self._longest = max(2 * (length or 0), self._batch(Thresholds.least_run))
            work *= _SAMPLED
        self.total += work
        if self.function:
            self.function.total += work

    def _is_due(self, length: int | None, begun: int, done: float) -> bool:
        to_come = None if length is None else (length - begun) * self._per_iteration
        expected = None if self.site.may_stop else to_come
        if self.hot or self.total >= Thresholds.in_all:
            usual = self._per_run if expected is None else expected
            return max(done, usual) >= Thresholds.least_run and length != begun
        if expected is not None:
            return expected >= Thresholds.worth
        return done >= Thresholds.wait and (to_come is None or to_come >= done)

    def _is_ready(self, closure: FunctionType) -> bool:
        if not self.hot:
            self._prepare(closure)
        return self.hot is not None and not self._is_busy()

    def is_cut(self) -> bool:
        return get_ident() in self._pending

    def finish(self) -> bool:
        """Run the rest of the loop. Tells whether that returns from its function."""
        assert self.hot
        is_broken, returned = self._run(self.hot, *self._pending.pop(get_ident()))
        self.refusal = self.hot.loss()
        self._outcomes[get_ident()] = returned[0] if returned else is_broken
        return bool(returned)

    def outcome(self) -> Any:
        """What `finish` has just met: the result of a `return`, or else whether a `break`."""
        return self._outcomes.pop(get_ident(), False)
