"""How a kernel is spread over a GPU: one launch, or a few where threads must agree.

No thread waits for another inside a launch. Each has the same first parameters: `threads`,
`points`, a `scratch` array, and the `results` cells.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from tostatic.program.values import Affine, Operand, Shape
from ..codegen.accumulators import Accumulator, totals_of
from ..codegen.names import product
from ..codegen.scalars import c_type
from ..loops.access import prefers_inside, runs
from ..loops.expressions import ARG_FOLDS, LoopVar, Number, Reduction, passes, walk
from ..loops.ir import TINY, Kernel, Mode, pins
from .threads import Parameters, Thread, is_atomic, singly
from .transfers import Cells

FAN = 384  # The partial results that one thread combines.
LANES = 512  # The threads that share one long fold,
_FEW_POINTS = 4096  # if the kernel has no more points than this.
_PACKED_TOGETHER = 16  # The points of a mask that one thread looks at.


class Launcher(Protocol):
    """One run of one `Launch`."""

    cupy: Any

    def get(self, operand: Operand) -> Any: ...

    def __call__(
        self, stage: int, threads: int, points: int, scratch: Any = None, results: Any = None
    ) -> None: ...


class Launch:
    """The bodies of some CUDA functions that share their parameters, and how to launch them."""

    def __init__(self) -> None:
        self.layout = Parameters()
        self.stages: list[Thread] = []
        self.results: list[
            Operand
        ] = []  # The scalars that it defines, in the order of their cells.

    def stage(self) -> Thread:
        self.stages.append(Thread(self.layout))
        return self.stages[-1]

    def run(self, launch: Launcher, results: Any) -> None:
        raise NotImplementedError


def launch_for(kernel: Kernel) -> Launch:
    first = kernel.writes[0]
    if first.mode is Mode.PACK:
        return _Pack(kernel)
    if first.mode is Mode.SCATTER and not first.function:
        keyed = [counter for counter in kernel.counters if not _only_spreads(kernel, counter)]
        values = {write.value for write in kernel.writes}
        if _ordered(kernel) and (len(values) > 1 or not first.value.free.isdisjoint(keyed)):
            return _LastWins(kernel, keyed)
    sums = first.function == "add" and first.value.dtype.char not in "?e"
    if first.mode is Mode.SCAN and sums and kernel.is_ordered(kernel.counters[-1]):
        return _RunningSum(kernel)
    if all(write.mode is Mode.STORE for write in kernel.writes) and (folds := _long_folds(kernel)):
        return _Folding(kernel, folds)
    return _Reduction(kernel) if totals_of(kernel) else _Points(kernel)


def _count(launch: Launcher, counters: Sequence[LoopVar]) -> int:
    return math.prod(launch.get(counter.extent) for counter in counters)


def _ordered(kernel: Kernel) -> list[LoopVar]:
    """The loops whose passes may touch one element."""
    axes = [set(axis) for axis in zip(*(write.index for write in kernel.writes))]
    if kernel.writes[0].mode is not Mode.SCATTER:
        return [*filter(kernel.is_ordered, kernel.counters)]
    shared = [index for axis in axes if len(axis) == 1 for index in axis]
    return [c for c in kernel.counters if not any(pins(index, c) for index in shared)]


def _only_spreads(kernel: Kernel, counter: LoopVar) -> bool:
    """Whether a loop of a scatter just runs along one axis of each element that is picked."""
    axes = {k for w in kernel.writes for k, i in enumerate(w.index) if counter in Number(i).free}
    return len(axes) == 1 and counter not in _ordered(kernel)


def _long_folds(kernel: Kernel) -> list[Reduction]:
    """Those that every point computes, and that may be cut up in any way."""
    always = walk((expr for write in kernel.writes for expr in write.expressions), arms=0)
    folds = (e for e in always if isinstance(e, Reduction) and e.free.issubset(kernel.counters))
    return [
        f for f in folds if f.function not in ARG_FOLDS and (passes(f.counters) or LANES) >= LANES
    ]


class _Points(Launch):
    """A thread for each point; or, where the order matters, for each run of points."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        thread, first, ordered = self.stage(), kernel.writes[0], _ordered(kernel)
        scatters = first.mode is Mode.SCATTER
        atomic = scatters and bool(ordered) and is_atomic(first)
        serial = [] if atomic or (scatters and not first.function) else ordered
        self.counters = [counter for counter in kernel.counters if counter not in serial]
        groups = singly(self.counters) if ordered else runs(kernel)
        with thread.share(groups), thread.nest(serial):
            for write in kernel.writes if atomic else ():
                thread.combine_atomically(write)
            if not atomic:
                thread.point(kernel, [])
            for write in kernel.writes:
                if write.mode is Mode.DEFINE:
                    thread.leave(len(self.results), write.target, thread.value(write.value))
                    self.results.append(write.target)
        self.all_counters = kernel.counters

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.counters) if _count(launch, self.all_counters) else 0
        launch(0, points, points, None, results)


class _Folding(_Points):
    """Where a few points have long folds, as in a sum down the rows, many threads share each."""

    def __init__(self, kernel: Kernel, folds: Sequence[Reduction]) -> None:
        super().__init__(kernel)
        self.folds, self.lane = folds, LoopVar(Affine(LANES))
        self.totals = {fold: Accumulator(fold.function, fold.value.dtype) for fold in folds}
        across = kernel.counters and prefers_inside(kernel.counters[-1], folds[0])
        nest = (self.lane, *kernel.counters) if across else (*kernel.counters, self.lane)
        thread = self.stage()
        with thread.share(singly(nest)):
            for fold, each in self.totals.items():
                state, length = thread.open_total(each), product(*map(thread.extent, fold.counters))
                steps = thread.size(Affine.of(self.lane)), length, str(LANES)
                with thread.flattened(singly(fold.counters), thread.fresh("i"), *steps):
                    thread.add(each, state, fold.value, "0")
                cells = self._cells(thread, fold, kernel.counters)
                thread.lines.extend(f"{cell} = {part};" for cell, part in zip(cells, state))
        thread = self.stage()
        thread.special = {fold: partial(self._combined, thread, fold) for fold in folds}
        with thread.share(singly(kernel.counters)):
            thread.point(kernel, [])

    def _cells(
        self, thread: Thread, fold: Reduction, open_counters: Collection[LoopVar]
    ) -> list[str]:
        point = [Affine.of(c if c in open_counters else 0) for c in self.counters]
        index = [Affine(self.folds.index(fold)), *point, Affine.of(self.lane)]
        shape = [Affine(len(self.folds)), *(c.extent for c in (*self.counters, self.lane))]
        at, kinds = thread.offset(index, shape), self.totals[fold].c_types
        return [f"TS_CELL({kind}, scratch, 2 * {at} + {k})" for k, kind in enumerate(kinds)]

    def _combined(self, thread: Thread, fold: Reduction) -> str:
        each = self.totals[fold]
        state = thread.open_total(each, thread.value(fold.initial))
        with thread.nest([self.lane]):
            thread.lines.append(each.update(state, self._cells(thread, fold, fold.free)))
        return thread.temporary(c_type(fold.dtype), each.result(state))

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.counters)
        if points > _FEW_POINTS or all(_count(launch, f.counters) < LANES for f in self.folds):
            super().run(launch, results)
        else:
            parts = Cells(launch.cupy, 2 * len(self.folds) * points * LANES).memory
            launch(1, points * LANES, points * LANES, parts)
            launch(2, points, points, parts)


class _RunningSum(_Points):
    """The terms are stored, and CuPy sums them: a thread for each row would be far too few."""

    def __init__(self, kernel: Kernel) -> None:
        (self.write,) = kernel.writes
        super().__init__(replace(kernel, writes=(replace(self.write, mode=Mode.STORE),)))

    def run(self, launch: Launcher, results: Any) -> None:
        super().run(launch, results)
        terms = launch.get(self.write.target)
        terms[...] = terms.cumsum(self.write.axis, terms.dtype)


class _Reduction(Launch):
    """Each thread leaves partial results, which are combined in an order fixed by the shape."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.counters, self.totals = kernel.counters, (totals := totals_of(kernel))
        self.kinds = [kind for each in totals.values() for kind in each.c_types]
        self.results = [write.target for write in totals]

        thread = self.stage()
        states = [*map(thread.open_total, totals.values())]
        with thread.share(runs(kernel), any(each.finds_position for each in totals.values())):
            thread.point(kernel, states)
        self._hand_on(thread, states)

        thread = self.stage()
        states = [*map(thread.open_total, totals.values())]
        cells = iter(self._cells("scratch", "points", "point"))
        with thread.share([], in_order=True):
            for each, state in zip(totals.values(), states, strict=True):
                parts = [thread.temporary(kind, next(cells)) for kind in each.c_types]
                thread.lines.append(each.update(state, parts))
        self._hand_on(thread, states)

    def _cells(self, array: str, count: str, at: str) -> list[str]:
        return [f"TS_CELL({t}, {array}, {k} * {count} + {at})" for k, t in enumerate(self.kinds)]

    def _hand_on(self, thread: Thread, states: Sequence[Sequence[str]]) -> None:
        """A thread that is alone has the results. Others leave their states for the next launch."""
        with thread.inside(["if (threads == 1)"], {}, is_branch=True):
            for place, (write, each) in enumerate(self.totals.items()):
                assert write.other is not None
                final = thread.open_total(each, thread.value(write.other))
                thread.lines.append(each.update(final, states[place]))
                thread.leave(place, write.target, each.result(final))
            thread.lines.append("return;")
        parts = [part for state in states for part in state]
        for cell, part in zip(self._cells("results", "threads", "thread"), parts, strict=True):
            thread.lines.append(f"{cell} = {part};")

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.counters)
        stage, threads, parts = 0, 1 if points <= TINY else min(points, FAN * FAN), None
        while threads > 1:
            fewer = Cells(launch.cupy, threads * len(self.kinds)).memory
            launch(stage, threads, points, parts, fewer)
            stage, threads, points, parts = 1, -(-threads // FAN), threads, fewer
        launch(stage if points else 1, 1, points, parts, results)


class _LastWins(Launch):
    """Writes that may repeat an index. Each claims its place with its number; the highest writes.

    The table of claims is not cleared first, so the cost is that of the writes alone.
    """

    def __init__(self, kernel: Kernel, keyed: Sequence[LoopVar]) -> None:
        super().__init__()
        self.keyed, self.counters, first = keyed, kernel.counters, kernel.writes[0]
        spreading = set(kernel.counters).difference(keyed)
        axes = [k for k, index in enumerate(first.index) if not Number(index).free & spreading]
        self.table = tuple(first.target.shape[axis] for axis in axes)
        keys = [tuple(write.index[axis] for axis in axes) for write in kernel.writes]
        ranks = {key: rank for rank, key in enumerate(keys)}
        actions: list[Callable[[str, str], str]] = [
            "{} = {};".format,
            "if ({0} < {1}) atomicMax(&{0}, {1});".format,
        ]
        for action in actions:
            thread = self.stage()
            with thread.share(singly(keyed)):
                for key, rank in ranks.items():
                    thread.lines.append(action(*self._claim(thread, key, rank, len(keys))))
        thread = self.stage()
        with thread.share(singly(kernel.counters)):
            for write, key in zip(kernel.writes, keys, strict=True):
                holds = "if ({} == {})".format(*self._claim(thread, key, ranks[key], len(keys)))
                with thread.inside([holds], {}, is_branch=True):
                    thread.store([write])

    def _claim(self, thread: Thread, key: Shape, rank: int, ranks: int) -> tuple[str, str]:
        """A place in the table, and the number of this write."""
        number = thread.offset(map(Affine.of, self.keyed), (c.extent for c in self.keyed))
        place = f"scratch[{thread.offset(key, self.table)}]"
        return place, thread.temporary("int64_t", f"{number} * {ranks} + {rank}")

    def run(self, launch: Launcher, results: Any) -> None:
        if points := _count(launch, self.counters):
            claims = launch.cupy.empty([*map(launch.get, self.table)], np.int64)
            picks = _count(launch, self.keyed)
            for stage, count in enumerate([picks, picks, points]):
                launch(stage, count, count, claims)


class _Pack(Launch):
    """Each thread counts its selected points; the running count says where it puts them."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.counters, selected = kernel.counters, kernel.writes[0].other
        assert selected is not None
        for start, writes in (("0", ()), ("thread ? scratch[thread - 1] : 0", kernel.writes)):
            thread = self.stage()
            count = thread.temporary("int64_t", start)
            with (
                thread.share(singly(kernel.counters), in_order=True),
                thread.inside([f"if ({thread.value(selected)})"], {}, is_branch=True),
            ):
                for write in writes:
                    value = thread.value(write.value)
                    thread.lines.append(f"{thread.pointer(write.target)}[{count}] = {value};")
                thread.lines.append(f"{count}++;")
            thread.lines.extend([] if writes else [f"scratch[thread] = {count};"])

    def run(self, launch: Launcher, results: Any) -> None:
        if points := _count(launch, self.counters):
            counts = launch.cupy.empty(-(-points // _PACKED_TOGETHER), np.int64)
            launch(0, counts.size, points, counts)
            launch(1, counts.size, points, counts.cumsum())
