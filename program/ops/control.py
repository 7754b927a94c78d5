"""Branches, loops and exits. The executors run the regions; the builder types the results."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Affine, Effects, Node, Op, Operand, Region, Spec, Value
from ..quick_tuple import NamedTuple
from ..recipes import ObjectRecipe
from ..types import BOOL, Array, ListOf
from ..values import is_array

FOREVER = Affine(2**62)  # The count of a loop that only its body ends.


class If(Op):
    """Run the first region if the operand is true, else the second, and give its results."""

    name = "if"


class Loop(Op):
    """Operands `(count, *initial)`; one region, with parameters `(index, *carried)`.

    The region gives `(proceeds, *updates)`. It runs for `index` from 0 to `count - 1`, so not at
    all if `count <= 0`, and no further once `proceeds` is false. The results are the last updates.
    """

    name = "loop"

    def effects(self, *operands: Operand) -> Effects:
        return Effects()  # It hands its initial arrays to the body without reading them.


class Phi(NamedTuple):
    """One result of a branch or a loop, with the operands that may flow into it."""

    result: Value
    param: Value  # Its name inside a loop's body. For a branch this is the result again.
    yields: dict[Region, Operand]  # What each region gives for it.
    initial: tuple[Operand, ...] = ()  # A loop has one initial value, and a branch has none.

    @property
    def sources(self) -> tuple[Operand, ...]:
        return (*self.initial, *self.yields.values())


def phis(node: Node) -> list[Phi]:
    """The phi functions of a node, in the order of its results. Only control flow has any."""
    if isinstance(node.op, Loop):
        body = node.body
        rows = zip(node.results, body.carried, body.updates, node.initial, strict=True)
        return [Phi(result, param, {body: last}, (first,)) for result, param, last, first in rows]
    results = enumerate(node.results if node.regions else ())
    return [Phi(each, each, {arm: arm.results[k] for arm in node.regions}) for k, each in results]


class Check(Op):
    """Unless the first operand is true, raise what `error` makes of the other operands."""

    name = "check"
    syntax = "check {0} else {error}{1: of }"
    error: ObjectRecipe

    def infer(self, holds: Operand, *details: Operand) -> Sequence[Spec]:
        assert holds.type == BOOL
        return []

    def effects(self, holds: Operand, *details: Operand) -> Effects:
        return Effects(reads=[detail for detail in details if is_array(detail)], raises=True)


class Exit(Check):
    """A side exit: unless the first operand is true, the program ends and Python takes over.

    Pending stores are made first. What `error` then makes of the other operands is not raised, but
    is the program's result.
    """

    name = "exit"
    syntax = "exit unless {0} with {error}{1: of }"

    def effects(self, holds: Operand, *state: Operand) -> Effects:
        stored = [operand for operand in state if isinstance(operand.type, Array | ListOf)]
        return Effects(reads=stored, raises=True)


class EntryGuard(Op):
    """In the entry region only: unless the operand is true, this program is not for this call."""

    name = "guard"

    def infer(self, holds: Operand) -> Sequence[Spec]:
        assert holds.type == BOOL
        return []

    def effects(self, holds: Operand) -> Effects:
        return Effects(raises=True)
