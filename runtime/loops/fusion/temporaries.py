"""Breaks the loop-carried anti-dependences of a kernel, as in `u[1:] += u[:-1]`, by copying."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.ir import Affine, Spec, define
from tostatic.program.types import Array, c_order
from tostatic.program.values import array_type
from ..dependence import DependenceGraph
from ..distances import crosses_points, may_meet
from ..expressions import NOWHERE, Expr, Load, Replacing, walk
from ..ir import Block, Kernel, Mode, Step, Write


def insert_temporaries(block: Block, graph: DependenceGraph) -> None:
    """Where a kernel may load what another of its points writes, compute into a temporary first.

    The copies back into the columns of one array are put side by side, so that they fuse. So then
    do the kernels that fill the temporaries, and the array is swept twice in all.
    """
    steps, block.steps = block.steps, []
    delayed: list[Kernel] = []
    for step in steps:
        *fills, last = _separated(step, block, graph) if isinstance(step, Kernel) else [step]
        joins = bool(fills) and isinstance(last, Kernel) and _stores_column(last)
        may_pass = joins or (isinstance(step, Kernel) and not step.loop_vars)
        if not (may_pass and all(_may_precede(step, each, graph) for each in delayed)):
            block.steps += delayed
            delayed = []
        block.steps += fills
        if joins:
            assert isinstance(last, Kernel)
            delayed.append(last)
        else:
            block.steps.append(last)
    block.steps += delayed


def _stores_column(kernel: Kernel) -> bool:
    """Whether it stays at one place along the fastest axis, as `f[:, :, 3] = ...` does."""
    (write,) = kernel.writes
    return (
        write.mode is Mode.STORE
        and write.index[array_type(write.target).order[-1]].known is not None
    )


def _may_precede(step: Step, copy: Kernel, graph: DependenceGraph) -> bool:
    if not isinstance(step, Kernel) or not step.loop_vars:
        return not graph.must_follow(step, copy)
    (write,) = copy.writes
    is_alike = step.loop_vars == copy.loop_vars and step.writes[0].target is write.target
    return is_alike and not any(may_meet(graph, copy, write, *each) for each in step.accesses)


def _separated(kernel: Kernel, block: Block, graph: DependenceGraph) -> Iterator[Kernel]:
    if not (kernel.loop_vars and kernel.stores and graph.overwrites(kernel, kernel)):
        yield kernel
        return
    (write,) = kernel.writes
    crossing = [e for e in kernel.loads if crosses_points(graph, kernel, write, e.array, e.index)]
    if crossing and _are_broadcast(crossing, kernel):
        copied: list[Expr] = [*crossing]
    else:
        copied = [e for e in dict.fromkeys(write.expressions) if {*crossing} & {*walk([e])}]
    copies: dict[Expr, Expr] = {}
    for expr in copied:
        loop_vars = tuple(var for var in kernel.in_memory_order() if var in expr.free)
        type_ = Array(expr.dtype, c_order(len(loop_vars)))
        (temporary,) = define([Spec(type_, tuple(var.extent for var in loop_vars))], NOWHERE)
        block.fresh.add(temporary)
        index = tuple(map(Affine.of, loop_vars))
        copies[expr] = Load(temporary, index)
        first = Kernel(loop_vars, (Write(Mode.STORE, temporary, index, expr),), kernel.at)
        yield first.noting("what is read may overlap what is written")
    yield replace(kernel, writes=(write.rewritten(Replacing(copies)),))


def _are_broadcast(loads: list[Load], kernel: Kernel) -> bool:
    """Whether each load is the same along a long loop, as the row of a pivot is."""
    is_store = kernel.writes[0].mode is Mode.STORE
    if not is_store or _stores_column(kernel) or any(root.has_pieces for root in kernel.roots):
        return False
    long = {var for var in kernel.loop_vars if var.extent.terms}
    return all(
        not load.parts and load.free.issubset(kernel.loop_vars) and long - load.free
        for load in loads
    )
