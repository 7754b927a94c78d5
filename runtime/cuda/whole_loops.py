"""Runs a whole loop as one launch: a thread for each iteration if it is parallel, else one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tostatic.program.ir import Operand, Value
from tostatic.program.ops import Check, If, Loop
from tostatic.program.types import Scalar
from tostatic.program.values import dtype_of
from tostatic.program.views import base_of
from ..codegen.accumulators import accumulators_of
from ..codegen.names import Descriptor
from ..codegen.scalars import c_type, element_type
from ..codegen.syntax import braced, counting, declare
from ..loops import Action, Block, Kernel
from ..loops.ir import TINY, Mode
from ..loops.loop_info import LoopInfo
from .launches import Launch, Launcher
from .threads import ThreadEmitter

_MANY_ITERATIONS = 1024  # With fewer, a loop over whole rows is better off launching each row.


def _length(array: Value) -> float:
    return math.prod(math.inf if n.known is None else max(n.known, 1) for n in array.shape)


def _private(loop: LoopInfo) -> frozenset[Value]:
    return loop.graph.of(loop.action).uses & loop.fresh


def _fits_a_thread(loop: LoopInfo) -> bool:
    nodes = [action.node for action in (loop.action, *loop.actions)]
    return (
        any(kernel.accesses for kernel in loop.kernels)
        and all(isinstance(node.op, If | Loop | Check) for node in nodes)
        and all(isinstance(result.type, Scalar) for node in nodes for result in node.results)
        and all(kernel.writes[0].mode is not Mode.PACK for kernel in loop.kernels)
        and all(_length(array) <= TINY for array in _private(loop))
    )


def _is_scalar(loop: LoopInfo) -> bool:
    return all(kernel.is_inline for kernel in loop.kernels)


def loop_launch(loop: LoopInfo) -> LoopLaunch | None:
    """The launch for a loop, or None if the host should drive it and launch what is inside."""
    if not _fits_a_thread(loop):
        return None
    if loop.is_independent:
        return LoopLaunch(loop, parallel=True)
    inner = [LoopInfo(each, loop.graph) for each in loop.actions if isinstance(each.node.op, Loop)]
    long = [each for each in inner if (each.count.known or math.inf) > TINY]
    if not _is_scalar(loop) or any(each.is_independent for each in long):
        return None
    return LoopLaunch(loop, parallel=False)


class CheckFailed(Exception):
    """A loop has failed a check on the device, and all that it wrote has been put back."""


class LoopLaunch(Launch):
    def __init__(self, loop: LoopInfo, parallel: bool) -> None:
        super().__init__()
        self.loop, self.parallel, self.node = loop, parallel, loop.action.node
        self.fewest_iterations = 0 if _is_scalar(loop) else _MANY_ITERATIONS
        self.checks = loop.may_fail
        self.results = list(self.node.results)
        thread = self.stage()
        if parallel:
            self.names.scalars[loop.index] = "point"
            with thread.own_points([]):
                thread.lines.extend(self._block(loop.body))
        else:
            thread.lines.extend(self._action(loop.action))
        for cell, result in enumerate(self.results):
            thread.store_result(cell, result, self.names.scalar(result))

    def run(self, launch: Launcher, results: Any) -> None:
        count = launch.get(self.node.count) if self.parallel else 1
        if not self.checks:
            launch(0, count, count, None, results)
            return
        written = [*map(launch.get, {base_of(write.target) for write in self.loop.stores})]
        before, failed = [array.copy() for array in written], launch.cupy.zeros((), "int64")
        launch(0, count, count, failed, results)
        if failed.item():
            for array, saved in zip(written, before, strict=True):
                array[...] = saved
            raise CheckFailed

    def _block(self, block: Block) -> list[str]:
        lines = []
        for array in sorted(block.fresh & _private(self.loop), key=lambda array: array.serial):
            name, strides = self.names.fresh("a"), self.names.dense_strides(array)
            self.names.arrays[array] = Descriptor("", name, "", strides)
            lines.append(declare(element_type(dtype_of(array)), f"{name}[{_length(array)}]"))
        for step in block.steps:
            lines += self._kernel(step) if isinstance(step, Kernel) else self._action(step)
        return lines

    def _define(self, value: Operand, text: str | None = None) -> str:
        assert isinstance(value, Value)
        self.names.scalars[value] = self.names.fresh("v")
        return declare(c_type(dtype_of(value)), self.names.scalars[value], text)

    def _kernel(self, kernel: Kernel) -> list[str]:
        thread, accs = ThreadEmitter(self.names), accumulators_of(kernel)
        states = [thread.declare_state(acc, thread.other(write)) for write, acc in accs.items()]
        with thread.nest(kernel.loop_vars):
            thread.point(kernel, states)
        defined = [(w.target, acc.result(state)) for (w, acc), state in zip(accs.items(), states)]
        defined += [(w.target, thread.value(w.value)) for w in kernel.definitions]
        return [*thread.lines, *(self._define(target, text) for target, text in defined)]

    def _assign(self, targets: Sequence[Value], sources: Sequence[Operand]) -> list[str]:
        """A parallel move, as one target may be the source of another."""
        held = [(self.names.fresh("t"), t, self.names.scalar(s)) for t, s in zip(targets, sources)]
        lines = [declare(c_type(dtype_of(target)), name, text) for name, target, text in held]
        return lines + [f"{self.names.scalars[target]} = {name};" for name, target, _ in held]

    def _action(self, action: Action) -> list[str]:
        node, scalars = action.node, self.names.scalars
        first = self.names.scalar(node.operands[0])
        if isinstance(node.op, Check):
            return [f"if (!{first}) {{ *scratch = 1; return; }}"]
        lines = [*map(self._define, node.results)]
        if isinstance(node.op, If):
            for head, block in zip((f"if ({first})", "else"), action.blocks, strict=True):
                body = self._block(block)
                lines += braced(head, body + self._assign(node.results, block.region.results))
            return lines
        (block,), region = action.blocks, node.body
        lines += self._assign(node.results, node.initial)
        index = scalars[region.index] = self.names.fresh("i")
        scalars.update(zip(region.carried, [scalars[result] for result in node.results]))
        body = [*self._block(block), declare("bool", "goes_on", self.names.scalar(region.proceeds))]
        body += [*self._assign(region.carried, region.updates), "if (!goes_on) break;"]
        return lines + braced(counting(index, "0", first), body)
