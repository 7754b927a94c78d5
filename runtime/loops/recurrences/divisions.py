"""Value prediction for a division that a recurrence waits for, as in `x = (y[i] - x) / d[i]`.

The divisor is known early, so its inverse can be ready. The next iteration goes on with a product,
while the division itself only confirms it. See `cpu/csrc/division.h`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

from tostatic.program.ir import Value, values_in
from tostatic.program.ops import Loop
from tostatic.program.types import FLOAT
from ..expressions import Apply, Expr, Load, PredictedQuotient, Replacing, constant_of
from ..ir import Action, Block
from ..program import LoopProgram

_MOST = 4  # With more, the extra work would take as long as the waiting did.


def predict_divisions(loops: LoopProgram) -> None:
    _visit(loops.body)


def _visit(block: Block) -> None:
    for step in block.steps:
        if isinstance(step, Action) and not step.lanes:
            if isinstance(step.node.op, Loop) and step.blocks[0].is_scalar:
                _predict_in(step.blocks[0])
            else:
                for inner in step.blocks:
                    _visit(inner)


def _predict_in(body: Block) -> None:
    chains, region = _Chains(body), body.region
    on_cycles: dict[Expr, Expr] = {
        quotient: PredictedQuotient(quotient.function, quotient.dtype, quotient.arguments)
        for param, update in zip(region.carried, region.updates, strict=True)
        for quotient in chains.behind(values_in(update))
        if isinstance(quotient, Apply) and param in chains.waits_for[quotient]
    }
    if 0 < len(on_cycles) <= _MOST:
        _replace(body, Replacing(on_cycles), on_cycles)


class _Chains:
    """For each value and stored element, the carried variables and quotients that it waits for."""

    def __init__(self, body: Block) -> None:
        self.waits_for: dict[Value | Expr, set[Value | Expr]] = defaultdict(set)
        self.waits_for.update({param: {param} for param in body.region.carried})
        self._follow(body)

    def behind(self, sources: Iterable[Value | Expr]) -> set[Value | Expr]:
        return set[Value | Expr]().union(*(self.waits_for.get(each, ()) for each in sources))

    def _follow(self, block: Block) -> None:
        for step in block.steps:
            if isinstance(step, Action):
                for arm in step.blocks:
                    self._follow(arm)
                    for result, given in zip(step.node.results, arm.region.results, strict=True):
                        self.waits_for[result] |= self.behind(values_in(given))
            elif not step.loop_vars:
                for write in step.writes:
                    found = self.behind([*write.value.values, *step.loads])
                    if found and self._has_early_divisor(write.value):
                        self.waits_for[write.value], found = found, found | {write.value}
                    target = Load(write.target, write.index) if write.index else write.target
                    assert isinstance(target, Value | Load)
                    self.waits_for[target] = found

    def _has_early_divisor(self, expr: Expr) -> bool:
        """The compiler itself multiplies by the inverse of a power of two."""
        if not isinstance(expr, Apply) or (expr.function, expr.dtype) != ("divide", FLOAT.dtype):
            return False
        divisor, number = expr.arguments[1], constant_of(expr.arguments[1])
        is_power_of_two = number is not None and abs(math.frexp(number)[0]) == 0.5
        return not is_power_of_two and not self.behind([*divisor.values, divisor])


def _replace(block: Block, rewriter: Replacing, quotients: Iterable[Expr]) -> None:
    for position, step in enumerate(block.steps):
        if isinstance(step, Action):
            for arm in step.blocks:
                _replace(arm, rewriter, quotients)
        elif any(quotient in step.roots for quotient in quotients):
            block.steps[position] = step.rewritten(rewriter)
