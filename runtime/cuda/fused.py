"""Runs a loop program on a GPU: the host interprets its control flow, and launches its kernels."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Region, Value, values_in
from tostatic.program.ops import Loop, Map
from tostatic.program.ops.memory import allocate
from tostatic.program.program import Program
from tostatic.program.types import Scalar
from tostatic.program.values import array_type, dtype_of
from tostatic.program.views import viewing_node
from ..boundary import Stats
from ..loops import Action, Block, Kernel, fuse
from ..loops.expressions import Apply, Expr, Leaf
from .launches import NULL, Launch, Launcher
from .placement import Placement, is_arithmetic
from .source import OPTIONS
from .stepwise import DeviceRun, Stepwise
from .transfers import Cells, Resident
from .whole_loops import CheckFailed, LoopLaunch


class Fused(Stepwise):
    """An `Executable`. Making one compiles its kernels, or raises CuPy's `CompileException`."""

    def __init__(self, program: Program, stats: Stats) -> None:
        super().__init__(program, stats)
        self.placement, self._lock = Placement(fuse(program)), threading.Lock()
        self.functions: dict[Launch, list[Any]] = {}  # A `RawKernel` for each stage.
        self.prepare(self.placement.loops.body)

    def start(self) -> DeviceRun:
        return _FusedRun(self)

    def prepare(self, block: Block) -> None:
        """The body of a loop that is launched whole is compiled only if the host must drive it."""
        with self._lock:
            if block.region not in self.placement.blocks:
                text, stages = self.placement.add(block)
                module = self.xp.RawModule(code=text, options=OPTIONS)
                for launch, names in stages.items():
                    self.functions[launch] = [*map(module.get_function, names)]


class _FusedRun(DeviceRun):
    """Arrays are allocated, views are made and scalars are fetched when they are first needed."""

    def __init__(self, executor: Fused) -> None:
        super().__init__(executor)
        self.fused, self.placement = executor, executor.placement
        self.settled: set[Value] = set()  # The loop invariants that have been computed.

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
            is_resident = isinstance(self.values.get(value), Resident)
            if is_resident and operand in (value, Affine.of(value)):
                return self.values[value]
        return self.get(operand)

    def assign(self, targets: Sequence[Value], results: Sequence[Any]) -> None:
        for target, result in zip(targets, results, strict=True):
            if isinstance(result, Resident):
                self.values[target] = result
            else:
                super().assign([target], [result])

    def region(self, region: Region, *arguments: Any) -> list[Any]:
        block, expiries = self.placement.blocks[region]
        self.assign(region.params, arguments)
        for position, step in enumerate(block.steps):
            if isinstance(step, Kernel):
                self._kernel(step)
            elif isinstance(step.node.op, Loop):
                self._run_loop(step)
            else:
                self.step(step.node)
            self._forget(expiries.get(position, ()))
        is_outermost = block is self.placement.loops.body
        results = [*map(self.get if is_outermost else self.held, region.results)]
        self._forget(expiries.get(len(block.steps), ()))
        return results

    def _forget(self, arrays: Sequence[Value]) -> None:
        for array in arrays:
            self.values.pop(array, None)

    def _kernel(self, kernel: Kernel) -> None:
        launch = self.placement.launches.get(kernel)
        footprint = self.placement.loops.graph.of(kernel)
        if footprint.defines and footprint.defines <= self.settled:
            return
        on_device = (isinstance(self.values[value], Resident) for value in footprint.uses)
        if launch and (not is_arithmetic(kernel) or any(on_device)):
            self._launch(launch)
        else:
            self.assign([*footprint.defines], [self._evaluate(kernel.writes[0].value)])

    def _evaluate(self, expr: Expr) -> Any:
        if isinstance(expr, Leaf):
            return self.get(expr.operand)
        assert isinstance(expr, Apply)
        arguments = map(self._evaluate, expr.arguments)
        return Map(expr.function, Scalar(expr.dtype)).run(np, *arguments)[0]

    def _run_loop(self, action: Action) -> None:
        """After a failed check the host runs the loop again, up to the iteration that raises."""
        node, launch, (body,) = action.node, self.placement.launches.get(action), action.blocks
        count = self.get(node.count)
        if isinstance(launch, LoopLaunch) and max(count, 0) >= launch.fewest_iterations:
            with contextlib.suppress(CheckFailed):
                return self._launch(launch)
        self.fused.prepare(body)
        carried, invariant = [*map(self.held, node.initial)], self.placement.invariant[action]
        for index in range(count):
            proceeds, *carried = self.region(body.region, index, *carried)
            if not proceeds:
                break
            self.settled |= invariant
        self.settled -= invariant
        self.assign(node.results, carried)

    def _launch(self, launch: Launch) -> None:
        cells = Cells(self.cupy, len(launch.results)) if launch.results else None
        # Held here, or a scalar that is fetched meanwhile would give its cell back to the pool.
        scalars = {value: self.values[value] for value in launch.names.scalars.given}
        arguments = [*self._arguments(launch, scalars)]
        launcher = Launcher(self.cupy, self.get, self.fused.functions[launch], arguments)
        launch.run(launcher, cells and cells.memory)
        for cell, result in enumerate(launch.results):
            assert cells and isinstance(result, Value)
            self.values[result] = Resident(cells, cell, dtype_of(result))

    def _arguments(self, launch: Launch, scalars: dict[Value, Any]) -> Iterator[Any]:
        """The values for the parameters that `KernelParameters.signature` declares."""
        for base, strides in launch.names.bases.items():
            array = self.get(base)
            yield NULL if array is None else array
            for axis in strides:
                yield np.int64(0 if array is None else array.strides[axis] // array.itemsize)
        for value, held in scalars.items():
            on_device = isinstance(held, Resident)
            yield dtype_of(value).type(0 if on_device else held)
            if value in self.placement.resident:
                yield np.intp(held.address) if on_device else NULL
