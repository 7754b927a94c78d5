"""Tells how the elements that a kernel writes relate to others, and keeps them apart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tostatic.program.ir import Spec, define
from tostatic.program.types import Array, c_order
from tostatic.program.values import Affine
from ..dependence import Dependence, DependenceGraph, dependence
from ..expressions import NOWHERE, Expr, Load, Rewriter, walk
from ..ir import Block, Kernel, Mode, Write


def separate(block: Block, order: DependenceGraph) -> None:
    """Where a kernel may load what another of its points writes, compute into a temporary first."""
    block.steps = [
        piece
        for step in block.steps
        for piece in (_separated(step, block, order) if isinstance(step, Kernel) else [step])
    ]


def _separated(kernel: Kernel, block: Block, order: DependenceGraph) -> Iterator[Kernel]:
    if not (kernel.counters and kernel.stores and order.overwrites(kernel, kernel)):
        yield kernel
        return
    (write,) = kernel.writes
    copies: dict[Expr, Expr] = {}
    for expr in dict.fromkeys(write.expressions):
        loads = (load for load in walk([expr]) if isinstance(load, Load))
        if any(
            dependence(order, kernel, write, e.array, e.index) is Dependence.ANYWHERE for e in loads
        ):
            counters = tuple(c for c in kernel.in_memory_order() if c in expr.free)
            kind = Array(expr.dtype, c_order(len(counters)))
            (temporary,) = define([Spec(kind, tuple(c.extent for c in counters))], NOWHERE)
            block.fresh.add(temporary)
            index = tuple(map(Affine.of, counters))
            copies[expr] = Load(temporary, index)
            first = Kernel(counters, (Write(Mode.STORE, temporary, index, expr),), kernel.at)
            yield first.noting("what is read may overlap what is written")
    yield replace(kernel, writes=(write.rewritten(_Replacing(copies)),))


class _Replacing(Rewriter):
    def __init__(self, copies: dict[Expr, Expr]) -> None:
        super().__init__()
        self.copies = copies

    def __call__(self, expr: Expr) -> Expr:
        return self.copies.get(expr, expr)
