"""Volatile loads, by which a loop sees what a signal handler or another thread has stored."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Affine, Effects, Op, Operand, Spec
from ..types import Scalar
from .indexing import GetElement


class Latest(Op):
    """The number that the input at `position` stands for, as the executor has last read it.

    The input is one of those in `Program.watch`.
    """

    name = "latest"
    syntax = "latest of input {position}"
    position: int
    result: Scalar

    def infer(self) -> Sequence[Spec]:
        return [Spec(self.result)]

    def effects(self) -> Effects:
        return Effects(volatile=True)


class VolatileElement(GetElement):
    """An element that may change though the program does not write it."""

    syntax = "get_value volatile {0}[{1:}]"

    def effects(self, array: Operand, *at: Affine) -> Effects:
        return Effects(reads=[array], volatile=True)
