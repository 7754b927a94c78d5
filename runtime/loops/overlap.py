"""Tells how the elements that a kernel writes relate to others, and keeps them apart."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Spec, define
from tostatic.program.types import Array, c_order
from tostatic.program.values import Affine, Operand, Shape
from .expressions import (
    NOWHERE,
    Computed,
    Counter,
    Expr,
    Load,
    Rewriter,
    computed_in,
    greatest,
    least,
    walk,
)
from .kernel import Block, Kernel, Mode, Write, pins
from .order import Order


class Meeting(IntEnum):
    """Where a write and another access in the same loops may touch one element."""

    NEVER = 0
    ALWAYS = 1  # At each point, and never across points.
    WITHIN_A_POINT = 2  # At some points, but never across points.
    ANYWHERE = 3


def meeting(order: Order, kernel: Kernel, write: Write, array: Operand, index: Shape) -> Meeting:
    if array is not write.target:
        return Meeting.ANYWHERE if order.may_alias(array, write.target) else Meeting.NEVER
    if write.mode is Mode.STORE and index == write.index:
        return Meeting.ALWAYS
    axes = list(zip(write.index, index, strict=False))
    if any(m != n and apart(m, n) for m, n in axes):
        return Meeting.NEVER
    shared = [m for m, n in axes if m == n]
    if write.mode is Mode.STORE and all(any(pins(i, c) for i in shared) for c in kernel.counters):
        return Meeting.WITHIN_A_POINT
    return Meeting.ANYWHERE


def apart(m: Affine, n: Affine) -> bool:
    """Whether two indices differ at any two points, by parity or by their ranges."""
    varying = [f for value, f in (*m.terms, *n.terms) if isinstance(value, Counter | Computed)]
    gap = m - n
    step = math.gcd(*varying, *(factor for _, factor in gap.terms))
    if gap.constant % step if step else gap.constant:
        return True
    return not computed_in([m, n]) and (
        nonnegative(least(m) - greatest(n) - 1) or nonnegative(least(n) - greatest(m) - 1)
    )


def separate(block: Block, order: Order) -> None:
    """Where a kernel may load what another of its points writes, compute into a temporary first."""
    block.steps = [
        piece
        for step in block.steps
        for piece in (_separated(step, block, order) if isinstance(step, Kernel) else [step])
    ]


def _separated(kernel: Kernel, block: Block, order: Order) -> Iterator[Kernel]:
    if not (kernel.counters and kernel.stores and order.overwrites(kernel, kernel)):
        yield kernel
        return
    (write,) = kernel.writes
    copies: dict[Expr, Expr] = {}
    for expr in dict.fromkeys(write.expressions):
        loads = (load for load in walk([expr]) if isinstance(load, Load))
        if any(meeting(order, kernel, write, e.array, e.index) is Meeting.ANYWHERE for e in loads):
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
