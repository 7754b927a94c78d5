"""How a kernel is spread over a GPU: one launch, or a few where threads must agree.

No thread waits for another inside a launch. Each has the same first parameters: `threads`,
`points`, a `scratch` array, and the `results` cells.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.quick_tuple import NamedTuple
from ..codegen.accumulators import accumulator_of, accumulators_of
from ..codegen.names import product
from ..codegen.scalars import c_type
from ..loops.access import collapse, outer_reductions, prefers_inside
from ..loops.expressions import Leaf, LoopVar, Reduction, trip_count
from ..loops.ir import TINY, Kernel, Mode
from .threads import KernelParameters, ThreadEmitter, is_atomic, singly
from .transfers import Cells

NULL = np.intp(0)
BLOCK = 256  # Threads.
_MOST_THREADS = 1 << 30  # Beyond that, each takes several points.
FAN = 384  # The partial results that one thread combines.
LANES = 512  # The threads that share one long reduction,
_FEW_POINTS = 4096  # if the kernel has no more points than this.
_PACKED_TOGETHER = 16  # The points of a mask that one thread looks at.


class Launcher(NamedTuple):
    """One run of one `Launch`."""

    cupy: Any
    get: Callable[[Operand], Any]  # An operand's array, or its number on the host.
    functions: Sequence[Any]  # A `RawKernel` for each stage.
    arguments: Sequence[Any]  # Those after the first four, which all stages take.

    def __call__(
        self, stage: int, threads: int, points: int, scratch: Any = None, results: Any = None
    ) -> None:
        """Launch one stage on CuPy's current stream, without waiting."""
        if (threads := min(threads, _MOST_THREADS)) > 0:
            buffers = (NULL if buffer is None else buffer for buffer in (scratch, results))
            arguments = (np.int64(threads), np.int64(points), *buffers, *self.arguments)
            grid, block = (-(-threads // BLOCK),), (min(threads, BLOCK),)
            self.functions[stage](grid, block, arguments)


class Launch:
    """The bodies of some CUDA functions that share their parameters, and how to launch them."""

    def __init__(self) -> None:
        self.names = KernelParameters()
        self.stages: list[ThreadEmitter] = []
        self.results: list[Operand] = []  # The scalars that it defines, one in each cell.

    def stage(self) -> ThreadEmitter:
        self.stages.append(ThreadEmitter(self.names))
        return self.stages[-1]

    def run(self, launch: Launcher, results: Any) -> None:
        raise NotImplementedError


def launch_for(kernel: Kernel) -> Launch:
    first = kernel.writes[0]
    if first.mode is Mode.PACK:
        return _Pack(kernel)
    if first.mode is Mode.SCATTER and not first.function:
        keyed = [var for var in kernel.loop_vars if not _only_spreads(kernel, var)]
        values = {write.value for write in kernel.writes}
        if _ordered(kernel) and (len(values) > 1 or not first.value.free.isdisjoint(keyed)):
            return _LastWins(kernel, keyed)
    sums = first.function == "add" and first.value.dtype.char not in "?e"
    if first.mode is Mode.SCAN and sums and kernel.is_ordered(kernel.loop_vars[-1]):
        return _RunningSum(kernel)
    only_stores = all(write.mode is Mode.STORE for write in kernel.writes)
    if only_stores and (reductions := _long_reductions(kernel)):
        return _SplitReductions(kernel, reductions)
    return _ScalarReduction(kernel) if accumulators_of(kernel) else _Points(kernel)


def _count(launch: Launcher, loop_vars: Sequence[LoopVar]) -> int:
    return math.prod(launch.get(var.extent) for var in loop_vars)


def _ordered(kernel: Kernel) -> list[LoopVar]:
    return [*filter(kernel.is_ordered, kernel.loop_vars)]


def _only_spreads(kernel: Kernel, var: LoopVar) -> bool:
    """Whether a loop of a scatter just runs along one axis of each element that is picked."""
    axes = {k for w in kernel.writes for k, i in enumerate(w.index) if var in Leaf(i).free}
    return len(axes) == 1 and var not in _ordered(kernel)


def _long_reductions(kernel: Kernel) -> list[Reduction]:
    """The reductions that may be long, and can be cut up in any way."""
    long = [r for r in outer_reductions(kernel) if (trip_count(r.loop_vars) or LANES) >= LANES]
    return [each for each in long if not each.finds_position]


class _Points(Launch):
    """A thread for each point; or, where the order matters, for each run of points."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        thread, first, ordered = self.stage(), kernel.writes[0], _ordered(kernel)
        scatters = first.mode is Mode.SCATTER
        atomic = scatters and bool(ordered) and is_atomic(first)
        serial = [] if atomic or (scatters and not first.function) else ordered
        self.loop_vars = [var for var in kernel.loop_vars if var not in serial]
        groups = singly(self.loop_vars) if ordered else collapse(kernel)
        with thread.own_points(groups), thread.nest(serial):
            if atomic:
                for write in kernel.writes:
                    thread.combine_atomically(write)
            else:
                thread.point(kernel, [])
            for write in kernel.definitions:
                thread.store_result(len(self.results), write.target, thread.value(write.value))
                self.results.append(write.target)
        self.all_vars = kernel.loop_vars

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.loop_vars) if _count(launch, self.all_vars) else 0
        launch(0, points, points, None, results)


class _SplitReductions(_Points):
    """Where a few points have long reductions, as in a sum down rows, threads share each."""

    def __init__(self, kernel: Kernel, reductions: Sequence[Reduction]) -> None:
        super().__init__(kernel)
        self.reductions, self.lane = reductions, LoopVar(Affine(LANES))
        across = kernel.loop_vars and prefers_inside(kernel.loop_vars[-1], reductions[0])
        nest = (self.lane, *kernel.loop_vars) if across else (*kernel.loop_vars, self.lane)
        thread = self.stage()
        with thread.own_points(singly(nest)):
            for reduction in reductions:
                acc = accumulator_of(reduction)
                state = thread.declare_state(acc)
                length = product(*map(thread.extent, reduction.loop_vars))
                steps = thread.size(Affine.of(self.lane)), length, str(LANES)
                with thread.flattened(singly(reduction.loop_vars), thread.fresh("i"), *steps):
                    thread.add(acc, state, reduction.value, "0")
                cells = self._cells(thread, reduction, kernel.loop_vars)
                thread.lines.extend(f"{cell} = {part};" for cell, part in zip(cells, state))
        thread = self.stage()
        thread.special = {each: partial(self._combined, thread, each) for each in reductions}
        with thread.own_points(singly(kernel.loop_vars)):
            thread.point(kernel, [])

    def _cells(
        self, thread: ThreadEmitter, reduction: Reduction, open_vars: Collection[LoopVar]
    ) -> list[str]:
        point = [Affine.of(var if var in open_vars else 0) for var in self.loop_vars]
        index = [Affine(self.reductions.index(reduction)), *point, Affine.of(self.lane)]
        shape = [Affine(len(self.reductions)), *(v.extent for v in (*self.loop_vars, self.lane))]
        at, c_types = thread.offset(index, shape), accumulator_of(reduction).c_types
        return [f"TS_CELL({ctype}, scratch, 2 * {at} + {k})" for k, ctype in enumerate(c_types)]

    def _combined(self, thread: ThreadEmitter, reduction: Reduction) -> str:
        each = accumulator_of(reduction)
        state = thread.declare_state(each, thread.value(reduction.initial))
        with thread.nest([self.lane]):
            thread.lines.append(each.update(state, self._cells(thread, reduction, reduction.free)))
        return thread.temporary(c_type(reduction.dtype), each.result(state))

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.loop_vars)
        are_short = all(_count(launch, each.loop_vars) < LANES for each in self.reductions)
        if points > _FEW_POINTS or are_short:
            super().run(launch, results)
        else:
            parts = Cells(launch.cupy, 2 * len(self.reductions) * points * LANES).memory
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


class _ScalarReduction(Launch):
    """A tree reduction, whose partial results are combined in an order fixed by the shape."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.loop_vars, self.accs = kernel.loop_vars, (accs := accumulators_of(kernel))
        self.c_types = [ctype for each in accs.values() for ctype in each.c_types]
        self.results = [write.target for write in accs]

        thread = self.stage()
        states = [*map(thread.declare_state, accs.values())]
        in_order = any(each.finds_position for each in accs.values())
        with thread.own_points(collapse(kernel), in_order):
            thread.point(kernel, states)
        self._hand_on(thread, states)

        thread = self.stage()
        states = [*map(thread.declare_state, accs.values())]
        cells = iter(self._cells("scratch", "points", "point"))
        with thread.own_points([], in_order=True):
            for each, state in zip(accs.values(), states, strict=True):
                parts = [thread.temporary(ctype, next(cells)) for ctype in each.c_types]
                thread.lines.append(each.update(state, parts))
        self._hand_on(thread, states)

    def _cells(self, array: str, count: str, at: str) -> list[str]:
        return [f"TS_CELL({t}, {array}, {k} * {count} + {at})" for k, t in enumerate(self.c_types)]

    def _hand_on(self, thread: ThreadEmitter, states: Sequence[Sequence[str]]) -> None:
        """A thread that is alone has the results. Others leave their states for the next launch."""
        with thread.inside("if (threads == 1)", is_branch=True):
            for k, (write, each) in enumerate(self.accs.items()):
                final = thread.declare_state(each, thread.other(write))
                thread.lines.append(each.update(final, states[k]))
                thread.store_result(k, write.target, each.result(final))
            thread.lines.append("return;")
        parts = [part for state in states for part in state]
        for cell, part in zip(self._cells("results", "threads", "thread"), parts, strict=True):
            thread.lines.append(f"{cell} = {part};")

    def run(self, launch: Launcher, results: Any) -> None:
        points = _count(launch, self.loop_vars)
        stage, threads, parts = 0, 1 if points <= TINY else min(points, FAN * FAN), None
        while threads > 1:
            fewer = Cells(launch.cupy, threads * len(self.c_types)).memory
            launch(stage, threads, points, parts, fewer)
            stage, threads, points, parts = 1, -(-threads // FAN), threads, fewer
        launch(stage if points else 1, 1, points, parts, results)


class _LastWins(Launch):
    """A scatter that may repeat an index, where the last write in C order must win.

    Each write has a number. The first stage stores it in a table of claims, in any order, the
    second raises each claim to the highest number, and the third makes the writes that hold their
    claims. The table is not cleared first, so the cost is that of the writes alone.
    """

    def __init__(self, kernel: Kernel, keyed: Sequence[LoopVar]) -> None:
        super().__init__()
        self.keyed, self.loop_vars, first = keyed, kernel.loop_vars, kernel.writes[0]
        spreading = set(kernel.loop_vars).difference(keyed)
        axes = [k for k, index in enumerate(first.index) if not Leaf(index).free & spreading]
        self.table = tuple(first.target.shape[axis] for axis in axes)
        keys = [tuple(write.index[axis] for axis in axes) for write in kernel.writes]
        ranks = {key: rank for rank, key in enumerate(keys)}
        for action in ("{} = {};", "if ({0} < {1}) atomicMax(&{0}, {1});"):
            thread = self.stage()
            with thread.own_points(singly(keyed)):
                for key, rank in ranks.items():
                    thread.lines.append(action.format(*self._claim(thread, key, rank, len(keys))))
        thread = self.stage()
        with thread.own_points(singly(kernel.loop_vars)):
            for write, key in zip(kernel.writes, keys, strict=True):
                holds = "if ({} == {})".format(*self._claim(thread, key, ranks[key], len(keys)))
                with thread.inside(holds, is_branch=True):
                    thread.store([write])

    def _claim(self, thread: ThreadEmitter, key: Shape, rank: int, ranks: int) -> tuple[str, str]:
        """An element of the table of claims, and the number of this write."""
        number = thread.offset(map(Affine.of, self.keyed), (var.extent for var in self.keyed))
        cell = f"scratch[{thread.offset(key, self.table)}]"
        return cell, thread.temporary("int64_t", f"{number} * {ranks} + {rank}")

    def run(self, launch: Launcher, results: Any) -> None:
        if points := _count(launch, self.loop_vars):
            claims = launch.cupy.empty([*map(launch.get, self.table)], np.int64)
            picks = _count(launch, self.keyed)
            for stage, count in enumerate([picks, picks, points]):
                launch(stage, count, count, claims)


class _Pack(Launch):
    """Stream compaction: each thread counts its selected points, and a prefix sum places them."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.loop_vars, selected = kernel.loop_vars, kernel.writes[0].other
        assert selected is not None
        for start, writes in (("0", ()), ("thread ? scratch[thread - 1] : 0", kernel.writes)):
            thread = self.stage()
            count = thread.temporary("int64_t", start)
            with (
                thread.own_points(singly(kernel.loop_vars), in_order=True),
                thread.inside(f"if ({thread.value(selected)})", is_branch=True),
            ):
                for write in writes:
                    value = thread.value(write.value)
                    thread.lines.append(f"{thread.pointer(write.target)}[{count}] = {value};")
                thread.lines.append(f"{count}++;")
            thread.lines.extend([] if writes else [f"scratch[thread] = {count};"])

    def run(self, launch: Launcher, results: Any) -> None:
        if points := _count(launch, self.loop_vars):
            counts = launch.cupy.empty(-(-points // _PACKED_TOGETHER), np.int64)
            launch(0, counts.size, points, counts)
            launch(1, counts.size, points, counts.cumsum())
