"""Branches, loops and exits. The executors run the regions; the builder types the results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir import Effects, Op, Spec
from ..recipes import ObjectRecipe
from ..types import BOOL
from ..values import Affine, Operand, is_array

FOREVER = Affine(2**62)  # The count of a loop that only its body ends.


@dataclass(frozen=True)
class If(Op):
    """Run the first region if the operand is true, else the second, and give its results."""

    name = "if"


@dataclass(frozen=True)
class Loop(Op):
    """Operands `(count, *carried)`; one region, with parameters `(index, *carried)`.

    The region gives `(go_on, *carried)`. It runs for `index` from 0 to `count - 1`, so not at all
    if `count <= 0`, and no further once `go_on` is false. The results are the carried values.
    """

    name = "loop"


@dataclass(frozen=True)
class Check(Op):
    """Unless the first operand is true, raise what `error` makes of the other operands."""

    name = "check"
    error: ObjectRecipe

    def infer(self, holds: Operand, *details: Operand) -> Sequence[Spec]:
        assert holds.type == BOOL
        return []

    def effects(self, holds: Operand, *details: Operand) -> Effects:
        return Effects(reads=[detail for detail in details if is_array(detail)], raises=True)

    def show(self, holds: str, *details: str) -> str:
        error = str(self.error).partition("(")[0]
        return f"raise {error}" if holds == "False" else f"check {holds} else {error}"


@dataclass(frozen=True)
class Guard(Op):
    """In the entry region only: unless the operand is true, this program is not for this call."""

    name = "guard"

    def infer(self, holds: Operand) -> Sequence[Spec]:
        assert holds.type == BOOL
        return []

    def effects(self, holds: Operand) -> Effects:
        return Effects(raises=True)
