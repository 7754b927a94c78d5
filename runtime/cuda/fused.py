"""Runs a program's plan: the reference executor's control flow, around launches of its kernels."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Program, Region
from tostatic.program.ops import Loop, Map
from tostatic.program.ops.memory import allocate
from tostatic.program.types import INT, Scalar
from tostatic.program.values import Affine, Operand, Value, array_type, dtype_of, values_in
from tostatic.program.views import viewing_node
from ..boundary import Stats
from ..loops import Action, Block, Kernel
from ..loops.expressions import Apply, Expr, Number
from .launches import Launch
from .placement import Schedule, is_arithmetic
from .source import BLOCK, OPTIONS
from .stepwise import DeviceRun, Stepwise
from .transfers import Cells, Resident
from .whole_loops import CheckFailed, LoopLaunch

_MOST_THREADS = 1 << 30  # Beyond that, each takes several points.
_NULL = np.intp(0)


class Fused(Stepwise):
    """An `Executable`. Making one compiles its kernels, or raises CuPy's `CompileException`."""

    def __init__(self, program: Program, stats: Stats) -> None:
        super().__init__(program, stats)
        self.schedule, self._lock = Schedule(program), threading.Lock()
        self.functions: dict[Launch, list[Any]] = {}  # A `RawKernel` for each stage.
        self.prepare(self.schedule.plan.body)

    def start(self) -> DeviceRun:
        return _FusedRun(self)

    def prepare(self, block: Block) -> None:
        """The body of a loop that is launched whole is compiled only if the host must drive it."""
        with self._lock:
            if block.region not in self.schedule.blocks:
                text, stages = self.schedule.add(block)
                module = self.xp.RawModule(code=text, options=OPTIONS)
                for launch, names in stages.items():
                    self.functions[launch] = [*map(module.get_function, names)]


class _FusedRun(DeviceRun):
    """Arrays are allocated, views are made and scalars are fetched when they are first needed."""

    def __init__(self, executor: Fused) -> None:
        super().__init__(executor)
        self.fused, self.schedule = executor, executor.schedule
        self.settled: set[Value] = set()  # The invariants of the running loops, after one pass.

    def get(self, operand: Operand) -> Any:
        for value in values_in(operand):
            if value not in self.values:
                if node := viewing_node(value):
                    self.step(node)
                else:
                    shape = [*map(self.get, value.shape)]
                    self.values[value] = allocate(self.cupy, array_type(value), shape)
            elif isinstance(held := self.values[value], Resident):
                self.assign([value], [held.fetch()])
        return super().get(operand)

    def held(self, operand: Operand) -> Any:
        """Like `get`, but a scalar on the device stays there."""
        for value in values_in(operand):
            if operand in (value, Affine.of(value)) and isinstance(
                self.values.get(value), Resident
            ):
                return self.values[value]
        return self.get(operand)

    def assign(self, targets: Sequence[Value], results: Sequence[Any]) -> None:
        for target, result in zip(targets, results, strict=True):
            if isinstance(result, Resident):
                self.values[target] = result
            else:
                super().assign([target], [result])

    def region(self, region: Region, *arguments: Any) -> list[Any]:
        block, expiries = self.schedule.blocks[region]
        self.assign(region.params, arguments)
        for position, step in enumerate(block.steps):
            if isinstance(step, Kernel):
                self._kernel(step)
            elif isinstance(step.node.op, Loop):
                self._run_loop(step)
            else:
                self.step(step.node)
            self._forget(expiries.get(position, ()))
        results = [
            *map(self.get if block is self.schedule.plan.body else self.held, region.results)
        ]
        self._forget(expiries.get(len(block.steps), ()))
        return results

    def _forget(self, arrays: Sequence[Value]) -> None:
        for array in arrays:
            self.values.pop(array, None)

    def _kernel(self, kernel: Kernel) -> None:
        launch, does = self.schedule.launches.get(kernel), self.schedule.plan.order.of(kernel)
        if does.defines and does.defines <= self.settled:
            return
        on_device = (isinstance(self.values[value], Resident) for value in does.uses)
        if launch and (not is_arithmetic(kernel) or any(on_device)):
            self._launch(launch)
        else:
            self.assign([*does.defines], [self._evaluate(kernel.writes[0].value)])

    def _evaluate(self, expr: Expr) -> Any:
        if isinstance(expr, Number):
            return self.get(expr.operand)
        assert isinstance(expr, Apply)
        return Map(expr.function, Scalar(expr.dtype)).run(np, *map(self._evaluate, expr.arguments))[
            0
        ]

    def _run_loop(self, loop: Action) -> None:
        """After a failed check the host runs the loop again, up to the pass that raises."""
        node, launch, (body,) = loop.node, self.schedule.launches.get(loop), loop.blocks
        count = self.get(node.operands[0])
        if isinstance(launch, LoopLaunch) and max(count, 0) >= launch.fewest_passes:
            with contextlib.suppress(CheckFailed):
                return self._launch(launch)
        self.fused.prepare(body)
        carried, invariant = [*map(self.held, node.operands[1:])], self.schedule.invariant[loop]
        for index in range(count):
            go_on, *carried = self.region(body.region, index, *carried)
            if not go_on:
                break
            self.settled |= invariant
        self.settled -= invariant
        self.assign(node.results, carried)

    def _launch(self, launch: Launch) -> None:
        cells = Cells(self.cupy, len(launch.results)) if launch.results else None
        launch.run(_Launcher(self, launch), cells and cells.memory)
        for place, result in enumerate(launch.results):
            assert cells and isinstance(result, Value)
            self.values[result] = Resident(cells, place, dtype_of(result))


class _Launcher:
    def __init__(self, run: _FusedRun, launch: Launch) -> None:
        self.cupy, self.get, self.arguments = run.cupy, run.get, []
        self.functions = run.fused.functions[launch]
        # Held here, or a scalar that is fetched meanwhile would give its cell back to the pool.
        self.scalars = {value: run.values[value] for value in launch.layout.scalars}
        for value, strides in launch.layout.owners.items():
            array = run.get(value)
            self.arguments.append(_NULL if array is None else array)
            steps = (
                0 if array is None else array.strides[axis] // array.itemsize for axis in strides
            )
            self.arguments += map(INT.dtype.type, steps)
        for value, held in self.scalars.items():
            on_device = isinstance(held, Resident)
            self.arguments.append(dtype_of(value).type(0 if on_device else held))
            if value in run.schedule.resident:
                self.arguments.append(np.intp(held.address) if on_device else _NULL)

    def __call__(
        self, stage: int, threads: int, points: int, scratch: Any = None, results: Any = None
    ) -> None:
        """On CuPy's current stream, without waiting."""
        if (threads := min(threads, _MOST_THREADS)) > 0:
            buffers = (_NULL if buffer is None else buffer for buffer in (scratch, results))
            arguments = (np.int64(threads), np.int64(points), *buffers, *self.arguments)
            grid, block = (-(-threads // BLOCK),), (min(threads, BLOCK),)
            self.functions[stage](grid, block, arguments)
