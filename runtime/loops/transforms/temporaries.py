"""Breaks the loop-carried anti-dependences of a kernel, as in `u[1:] += u[:-1]`, by copying."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.ir import Affine, Spec, define
from tostatic.program.types import Array, c_order
from ..dependence import DependenceGraph
from ..distances import crosses_points
from ..expressions import NOWHERE, Expr, ExprRewriter, Load, walk
from ..ir import Block, Kernel, Mode, Write


def insert_temporaries(block: Block, graph: DependenceGraph) -> None:
    """Where a kernel may load what another of its points writes, compute into a temporary first."""
    steps, block.steps = block.steps, []
    for step in steps:
        block.steps += _separated(step, block, graph) if isinstance(step, Kernel) else [step]


def _separated(kernel: Kernel, block: Block, graph: DependenceGraph) -> Iterator[Kernel]:
    if not (kernel.loop_vars and kernel.stores and graph.overwrites(kernel, kernel)):
        yield kernel
        return
    (write,) = kernel.writes
    copies: dict[Expr, Expr] = {}
    for expr in dict.fromkeys(write.expressions):
        loads = (load for load in walk([expr]) if isinstance(load, Load))
        if any(crosses_points(graph, kernel, write, load.array, load.index) for load in loads):
            loop_vars = tuple(var for var in kernel.in_memory_order() if var in expr.free)
            type_ = Array(expr.dtype, c_order(len(loop_vars)))
            (temporary,) = define([Spec(type_, tuple(var.extent for var in loop_vars))], NOWHERE)
            block.fresh.add(temporary)
            index = tuple(map(Affine.of, loop_vars))
            copies[expr] = Load(temporary, index)
            first = Kernel(loop_vars, (Write(Mode.STORE, temporary, index, expr),), kernel.at)
            yield first.noting("what is read may overlap what is written")
    yield replace(kernel, writes=(write.rewritten(_Replacing(copies)),))


class _Replacing(ExprRewriter):
    def __init__(self, copies: dict[Expr, Expr]) -> None:
        super().__init__()
        self.copies = copies

    def __call__(self, expr: Expr) -> Expr:
        return self.copies.get(expr, expr)
