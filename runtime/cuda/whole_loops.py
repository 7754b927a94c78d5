"""A whole Python loop as one launch: a thread for each pass if they are independent, else one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tostatic.program.ops import Check, If, Loop
from tostatic.program.types import Scalar
from tostatic.program.values import Operand, Value, dtype_of
from tostatic.program.views import base_of
from ..codegen.accumulators import totals_of
from ..codegen.names import Descriptor
from ..codegen.scalars import c_type, element_type
from ..codegen.syntax import braced, counting, declare
from ..loops import Action, Block, Kernel
from ..loops.dependence import DependenceGraph
from ..loops.ir import TINY, Mode
from ..loops.loop_info import LoopInfo
from .launches import Launch, Launcher
from .threads import Thread

_MANY_PASSES = 1024  # With fewer, a loop over whole rows is better off launching each row.


def _length(array: Value) -> float:
    return math.prod(math.inf if n.known is None else max(n.known, 1) for n in array.shape)


def _private(passes: LoopInfo) -> frozenset[Value]:
    return passes.order.of(passes.loop).uses & passes.fresh


def _fits_a_thread(passes: LoopInfo) -> bool:
    nodes = [action.node for action in (passes.loop, *passes.actions)]
    return (
        any(kernel.loads or kernel.stores for kernel in passes.kernels)
        and all(isinstance(node.op, If | Loop | Check) for node in nodes)
        and all(isinstance(result.type, Scalar) for node in nodes for result in node.results)
        and all(kernel.writes[0].mode is not Mode.PACK for kernel in passes.kernels)
        and all(_length(array) <= TINY for array in _private(passes))
    )


def _is_scalar(passes: LoopInfo) -> bool:
    return all(kernel.is_in_place for kernel in passes.kernels)


def loop_launch(loop: Action, order: DependenceGraph) -> LoopLaunch | None:
    """None for a loop that the host should drive, so that what is inside it can be spread."""
    passes = LoopInfo(loop, order)
    if not _fits_a_thread(passes):
        return None
    if passes.are_independent:
        return LoopLaunch(passes, parallel=True)
    inner = [
        LoopInfo(action, order) for action in passes.actions if isinstance(action.node.op, Loop)
    ]
    long = [each for each in inner if (each.count.known or math.inf) > TINY]
    if not _is_scalar(passes) or any(each.are_independent for each in long):
        return None
    return LoopLaunch(passes, parallel=False)


class CheckFailed(Exception):
    """A loop has failed a check on the device, and all that it wrote has been put back."""


class LoopLaunch(Launch):
    def __init__(self, passes: LoopInfo, parallel: bool) -> None:
        super().__init__()
        self.passes, self.parallel, self.node = passes, parallel, passes.loop.node
        self.fewest_passes = 0 if _is_scalar(passes) else _MANY_PASSES
        self.checks = passes.may_fail
        self.results = list(self.node.results)
        thread = self.stage()
        if parallel:
            self.layout.names[passes.index] = "point"
            with thread.share([]):
                thread.lines.extend(self._block(passes.body))
        else:
            thread.lines.extend(self._action(passes.loop))
        for place, result in enumerate(self.results):
            thread.leave(place, result, self.layout.scalar(result))

    def run(self, launch: Launcher, results: Any) -> None:
        count = launch.get(self.node.operands[0]) if self.parallel else 1
        if not self.checks:
            launch(0, count, count, None, results)
            return
        written = [*map(launch.get, {base_of(write.target) for write in self.passes.stores})]
        before, failed = [array.copy() for array in written], launch.cupy.zeros((), "int64")
        launch(0, count, count, failed, results)
        if failed.item():
            for array, saved in zip(written, before, strict=True):
                array[...] = saved
            raise CheckFailed

    def _block(self, block: Block) -> list[str]:
        lines = []
        for array in sorted(block.fresh & _private(self.passes), key=lambda array: array.serial):
            name, strides = self.layout.fresh("a"), self.layout.dense_strides(array)
            self.layout.arrays[array] = Descriptor("", name, "", strides)
            lines.append(declare(element_type(dtype_of(array)), f"{name}[{_length(array)}]"))
        for step in block.steps:
            lines += self._kernel(step) if isinstance(step, Kernel) else self._action(step)
        return lines

    def _define(self, value: Operand, text: str | None = None) -> str:
        assert isinstance(value, Value)
        self.layout.names[value] = self.layout.fresh("v")
        return declare(c_type(dtype_of(value)), self.layout.names[value], text)

    def _kernel(self, kernel: Kernel) -> list[str]:
        thread, totals = Thread(self.layout), totals_of(kernel)
        states = [
            thread.open_total(t, thread.value(w.other) if w.other else None)
            for w, t in totals.items()
        ]
        with thread.nest(kernel.counters):
            thread.point(kernel, states)
        defined = [(w.target, t.result(state)) for (w, t), state in zip(totals.items(), states)]
        defined += [
            (w.target, thread.value(w.value)) for w in kernel.writes if w.mode is Mode.DEFINE
        ]
        return [*thread.lines, *(self._define(target, text) for target, text in defined)]

    def _assign(self, targets: Sequence[Value], sources: Sequence[Operand]) -> list[str]:
        """All at once, as one may be another's source."""
        held = [
            (self.layout.fresh("t"), t, self.layout.scalar(s)) for t, s in zip(targets, sources)
        ]
        lines = [declare(c_type(dtype_of(target)), name, text) for name, target, text in held]
        return lines + [f"{self.layout.names[target]} = {name};" for name, target, _ in held]

    def _action(self, action: Action) -> list[str]:
        node, names = action.node, self.layout.names
        first = self.layout.scalar(node.operands[0])
        if isinstance(node.op, Check):
            return [f"if (!{first}) {{ *scratch = 1; return; }}"]
        lines = [*map(self._define, node.results)]
        if isinstance(node.op, If):
            for head, block in zip((f"if ({first})", "else"), action.blocks, strict=True):
                body = self._block(block)
                lines += braced(head, body + self._assign(node.results, block.region.results))
            return lines
        (block,) = action.blocks
        (index, *carried), (go_on, *results) = block.region.params, block.region.results
        lines += self._assign(node.results, node.operands[1:])
        names[index] = self.layout.fresh("i")
        names.update(zip(carried, (names[result] for result in node.results), strict=True))
        body = [*self._block(block), declare("bool", "goes_on", self.layout.scalar(go_on))]
        body += [*self._assign(carried, results), "if (!goes_on) break;"]
        return lines + braced(counting(names[index], "0", first), body)
