"""Interval analysis of the integers that loops carry, which removes checks that cannot fail.

The recorder must assume that a carried Python int may be any number, and so it checks each sum and
product for overflow. But a hash that is masked, or a count of bits, stays small.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from tostatic.program.builder import scalar_operands
from tostatic.program.editing import loops_in, regions_in
from tostatic.program.ir import AXIS_RANGE, Affine, Node, Operand, Region, Value, values_in
from tostatic.program.ops import Check, ListLength, Loop, Map
from tostatic.program.ops.control import Phi, phis
from tostatic.program.program import Program
from tostatic.program.types import BOOL, INT, INT64_RANGE
from tostatic.program.values import known
from .dead_code import eliminate_dead_code

_Range: TypeAlias = tuple[int, int]  # Both ends are included. False is 0, and true is 1.
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
}
_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    **_ARITHMETIC,
    **dict.fromkeys(["minimum", "logical_and"], min),
    **dict.fromkeys(["maximum", "logical_or"], max),
    "greater_equal": operator.ge,
}
_SHIFTS: dict[str, Callable[[int, int], int]] = {
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}
_WIDENINGS = 3  # After so many, a range that still grows is given up.


def bound_carried_integers(program: Program) -> None:
    loops = (loop.body for loop, _ in loops_in(program.body))
    carrying = (body for body in loops if any(each.type == INT for each in body.carried))
    if not any(isinstance(node.op, Check) for body in carrying for node in body.walk()):
        return
    analysis, has_changed = _Intervals(), False
    analysis.visit(program.body)
    for region in regions_in(program.body):
        kept = [n for n in region.nodes if not (isinstance(n.op, Check) and analysis.of(n.test)[0])]
        has_changed, region.nodes = has_changed or len(kept) < len(region.nodes), kept
    if has_changed:
        eliminate_dead_code(program)


def _hull(*ranges: _Range) -> _Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _fits(found: _Range) -> bool:
    return _hull(found, INT64_RANGE) == INT64_RANGE


def _corners(function: Callable[[int, int], int], a: _Range, b: _Range) -> _Range:
    values = [int(function(m, n)) for m in a for n in b]
    return min(values), max(values)


def _whole_bits(found: _Range) -> _Range:
    """The range of all numbers with as many bits, and a sign only if it has one."""
    bound = 1 << max(found[1], ~found[0], 0).bit_length()
    return -bound if found[0] < 0 else 0, bound - 1


class _Intervals:
    """Iterates each loop to a fixed point. Ranges only grow, so inner loops keep theirs."""

    def __init__(self) -> None:
        self._ranges: dict[Value, _Range] = {}
        self._widenings: Counter[Value] = Counter()

    def of(self, operand: Operand) -> _Range:
        if isinstance(operand, Affine):
            low = high = (size := operand.resolved()).constant
            for value, factor in size.terms:
                least, most = _corners(operator.mul, self.of(value), (factor, factor))
                low, high = low + least, high + most
            return (low, high) if _fits((low, high)) else INT64_RANGE
        if isinstance(operand, Value):
            return self._ranges.get(operand, (0, 1) if operand.type == BOOL else operand.limits)
        return (0, 1) if known(operand) is None else (int(known(operand)),) * 2

    def _set(self, value: Value, found: _Range) -> None:
        found = found if _fits(found) else INT64_RANGE  # It may wrap around.
        if value.type == BOOL:  # A sum of booleans is their `or`.
            found = min(found[0], 1), min(found[1], 1)
        low, high = max(found[0], value.limits[0]), min(found[1], value.limits[1])
        self._ranges[value] = (low, high) if low <= high else value.limits

    def visit(self, region: Region) -> None:
        for node in region.nodes:
            merged = [phi for phi in phis(node) if phi.result.type == INT] if node.regions else ()
            if isinstance(node.op, Loop):
                self._loop(node, merged)
            elif node.regions:
                for arm in node.regions:
                    self.visit(arm)
                for phi in merged:
                    self._set(phi.result, _hull(*map(self.of, phi.sources)))
            elif isinstance(node.op, Map) and node.results[0].type in (INT, BOOL):
                is_whole = all(operand.type in (INT, BOOL) for operand in node.operands)
                if is_whole and (found := self._apply(node.op.function, node.operands)):
                    self._set(node.results[0], found)
            elif isinstance(node.op, ListLength):
                self._set(node.results[0], AXIS_RANGE)

    def _loop(self, loop: Node, merged: Sequence[Phi]) -> None:
        for phi in merged:
            first = self.of(phi.initial[0])
            self._ranges[phi.param] = _hull(first, self._ranges.get(phi.param, first))
        has_grown = True
        while has_grown:
            self.visit(loop.body)
            has_grown = sum(self._widen(loop, phi) for phi in merged) > 0
        self._ranges.update({phi.result: self._ranges[phi.param] for phi in merged})

    def _widen(self, loop: Node, phi: Phi) -> bool:
        """A sum is bounded by its terms and the trip count, and anything else by its own update."""
        assumed, update = self._ranges[phi.param], phi.yields[loop.body]
        found = self.of(update)
        if (term := _term(update, phi.param)) is not None:
            least, most = _corners(operator.mul, self.of(term), (0, max(self.of(loop.count)[1], 0)))
            found = _corners(operator.add, self.of(phi.initial[0]), (least, most))
        found = found if _fits(found) else INT64_RANGE
        if _hull(found, assumed) == assumed:
            return False
        self._widenings[phi.param] += 1
        is_hopeless = self._widenings[phi.param] > _WIDENINGS
        self._ranges[phi.param] = INT64_RANGE if is_hopeless else _whole_bits(_hull(found, assumed))
        return True

    def _apply(self, function: str, operands: Sequence[Operand]) -> _Range | None:
        """The range of the result, or None for a function of which nothing is known."""
        a, b = self.of(operands[0]), self.of(operands[-1])
        if function in _MONOTONIC:
            return _corners(_MONOTONIC[function], a, b)
        if function in _SHIFTS:
            return _corners(_SHIFTS[function], a, b) if 0 <= b[0] <= b[1] < 64 else INT64_RANGE
        if function.endswith("_overflows"):
            return 0, int(not _fits(_corners(_ARITHMETIC[function.split("_")[0]], a, b)))
        if function == "bitwise_and" and max(a[0], b[0]) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        if function in ("bitwise_and", "bitwise_or", "bitwise_xor"):
            return _whole_bits(_hull(a, b))
        if function == "equal" and (shifted := _shifted_there_and_back(*operands)):
            number, count = map(self.of, shifted)
            is_lossless = 0 <= count[0] <= count[1] < 64 and _fits(
                _corners(operator.lshift, number, count)
            )
            return int(is_lossless), 1
        if function == "logical_not":
            return 1 - a[1], 1 - a[0]
        return _hull(self.of(operands[1]), b) if function == "where" else None


def _operands(operand: Operand, function: str) -> tuple[Operand, ...]:
    """Those from which the function has made an integer, if it has."""
    values = [value for value in values_in(operand) if operand == Affine.of(value)]
    return scalar_operands(values[0], function) if values else ()


def _term(update: Operand, param: Value) -> Operand | None:
    """What each iteration adds to a carried variable, if its update is such a sum."""
    own = Affine.of(param)
    if own in (summands := _operands(update, "add")):
        return summands[summands[0] == own]
    return update - own if isinstance(update, Affine) and update.factor(param) == 1 else None


def _shifted_there_and_back(back: Operand, number: Operand) -> tuple[Operand, ...]:
    """The operands of a left shift, if these are `number << count >> count` and `number`."""
    outer = _operands(back, "right_shift")
    return (
        (number, outer[1])
        if outer and _operands(outer[0], "left_shift") == (number, outer[1])
        else ()
    )
