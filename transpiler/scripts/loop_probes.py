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
from .work import SEQUENCES

if TYPE_CHECKING:
    from .handover import Hot, HotLoop

_START = 0.2  # The work of beginning a loop.
_FIRST_RUNS = 8  # Each of these is weighed anew, as it may be on larger arrays than the last.
# To watch a run takes microseconds. So only one short run in so many is watched, first and last.
_SAMPLED, _LEAST_SAMPLED = 32, 256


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

    def _make_hot(self, closure: FunctionType, others: list[Hot]) -> HotLoop:
        return handover.HotLoop(self.site, self.code, closure, others)

    def watch(self, closure: FunctionType, *operands: Any) -> Any:
        """Gives what the loop is to run over. The `operands` are those of a `for` loop's header."""
        if self._unwatched > 0 and len(operands) == 1 and not self.pending:
            # The commonest case, a short inner loop over a sequence, calls no Python function.
            try:
                if type(operands[0]) in SEQUENCES and len(operands[0]) <= self._longest:
                    self._unwatched -= 1
                    self._thread.work += self._own_work
                    return operands[0]
            except OverflowError:  # A range can be too long for `len`.
                pass
        thread, source = self._thread, self.site.source
        try:
            items = iter(headers.applied(source, operands) if operands else itertools.repeat(None))
        except BaseException as error:
            hide_our_frames(error)
            raise
        if self.pending:  # Ctrl-C may have come before `finish`.
            self.pending.pop(get_ident(), None)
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
        thread, start, is_cut = self._thread, self._thread.work, False
        begun = counted = 0  # The iterations so far, and those of them whose work has been added.
        done = 0.0  # The work of this run, with the loops and the calls inside.
        try:
            batch = self._first_batch(closure, operands)
            while not (is_cut := self._is_due(length, begun, done) and self._is_ready(closure)):
                for item in itertools.islice(items, batch):
                    begun += 1
                    yield item
                if begun < counted + batch:  # The items have run out.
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
        self.pending[get_ident()] = self.hot, closure, operands, begun, items

    def _first_batch(self, closure: FunctionType, operands: tuple[Any, ...]) -> int:
        self.runs += 1
        if self.runs == 1 and headers.size_of_grid(self.site.source, operands):
            self._weigh(closure, {})  # A program can take this loop over only at its start.
            self._per_iteration = self.weight
        if self.runs <= _FIRST_RUNS or self.runs.bit_count() == 1:  # Later, at powers of two.
            self._weighed_at = self._iterations = 0
            return 1
        return self._batch(Thresholds.least_run if self.hot else Thresholds.wait / 8)

    def _batch(self, work: float) -> int:
        """The iterations for about so much work."""
        return int(max(work, Thresholds.least_run) / max(self._per_iteration, 0.02)) + 1

    def _add(self, closure: FunctionType, iterations: int) -> None:
        """Count their work. The body is weighed again as they grow, as its arrays may grow too."""
        self._iterations += iterations
        if self._iterations > 16 * self._weighed_at:
            self._weighed_at = self._iterations
            self._weigh(closure, {})
        self._thread.work += iterations * self.weight

    def _note_run(self, work: float, begun: int, length: int | None, is_cut: bool) -> None:
        """A short run also stands for the next ones, which are then not watched."""
        if begun:
            self._per_run, self._per_iteration = work, work / begun
        if self.runs > _FIRST_RUNS and work < Thresholds.least_run and not is_cut:
            sampled = min(max(self.runs, _SAMPLED), _LEAST_SAMPLED)
            self._unwatched, self._own_work = sampled - 1, _START + begun * self.weight
            self._longest = max(2 * (length or 0), self._batch(Thresholds.least_run))
            work *= sampled
        self.total += work
        if self.function:
            self.function.total += work

    def _is_due(self, length: int | None, begun: int, done: float) -> bool:
        """Whether to hand over a run of this `length`, which has `done` so much work so far."""
        to_come = None if length is None else (length - begun) * self._per_iteration
        expected = None if self.site.may_stop else to_come
        if self.hot or self.total >= Thresholds.in_all:  # Only this run has to pay.
            usual = self._per_run if expected is None else expected
            return max(done, usual) >= Thresholds.least_run + self.loading and length != begun
        if expected is not None:
            return expected >= Thresholds.worth + self.loading
        # A loop of unknown length is taken to be half done.
        return done >= Thresholds.wait + self.loading and (to_come is None or to_come >= done)

    def _is_ready(self, closure: FunctionType) -> bool:
        if not self.hot:
            self._prepare(closure)
        return self.hot is not None and not self._is_busy()

    def is_cut(self) -> bool:
        return get_ident() in self.pending

    def finish(self) -> bool:
        """Run the rest of the loop. Tells whether that returns from its function."""
        hot, *arguments = self.pending.pop(get_ident())
        is_broken, returned = self._run(hot, *arguments)
        self.refusal = hot.loss()
        self._outcomes[get_ident()] = returned[0] if returned else is_broken
        return bool(returned)

    def outcome(self) -> Any:
        """What `finish` has just met: the result of a `return`, or else whether a `break`."""
        return self._outcomes.pop(get_ident(), False)
