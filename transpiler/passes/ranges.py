"""Value-range propagation for arrays of integers, which removes checks and wraps of indices.

An index array from `% n`, `np.clip` or a narrow unsigned type needs no pass to find its extremes.
Tests that have become constant, here or by unrolling, are folded, and their checks dropped.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from tostatic.program.alias import AliasAnalysis
from tostatic.program.bounds import learn_nonnegative, nonnegative
from tostatic.program.cached import cached
from tostatic.program.editing import ValueMap
from tostatic.program.ir import Affine, Node, Operand, Region, Value, as_affine, values_in
from tostatic.program.ops import Check, Gather, Loop, Map, Reduce, Reshape, SetValue, View
from tostatic.program.program import Program
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL, INT, DType
from tostatic.program.values import FALSE, TRUE, constant, dtype_of, is_array, known, substitute
from .dead_code import eliminate_dead_code


class _Range(NamedTuple):
    """Bounds on every element. None is the end of the dtype."""

    low: Affine | None = None
    high: Affine | None = None


_Ranges: TypeAlias = dict[Operand, _Range]
_DECISIVE = {"logical_and": FALSE, "logical_or": TRUE}


def propagate_ranges(program: Program) -> None:
    propagator = _Propagator(program)
    propagator.visit(program.body, {})
    if propagator.has_changed:
        eliminate_dead_code(program)


class _Propagator:
    def __init__(self, program: Program) -> None:
        self.program, self.has_changed = program, False
        self.folded: ValueMap = {}
        self.bounded: set[Value] = set()  # The extremes of arrays, for which a bound was learnt.
        self.all_false: set[Operand] = set()

    @cached
    def aliases(self) -> AliasAnalysis:
        return AliasAnalysis(self.program)

    def visit(self, region: Region, ranges: _Ranges) -> None:
        kept = []
        for node in region.nodes:
            node.operands = self._substituted(node.operands)
            if isinstance(node.op, Check) and known(node.test):
                self.has_changed = True
                continue
            kept.append(node)
            found = self._transfer(node, ranges)
            before = dict(ranges) if node.regions else ranges
            self._forget(node, ranges)
            for inner in node.regions:
                self.visit(inner, dict(ranges if isinstance(node.op, Loop) else before))
            ranges.update(found)
        region.nodes, region.results = kept, self._substituted(region.results)

    def _substituted(self, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple([substitute(o, self.folded) for o in operands]) if self.folded else operands

    def _forget(self, node: Node, ranges: _Ranges) -> None:
        """Drop what is known of the arrays that the node may write."""
        if not ranges and not self.all_false:
            return
        if any(each.effects.runs_python for each in Region(nodes=[node]).walk()):
            ranges.clear()
            self.all_false.clear()
        elif (node.regions or node.effects.writes) and (written := self.aliases.writes(node)):
            for array in [*ranges, *self.all_false]:
                if not written.isdisjoint(self.aliases.reach(array)):
                    ranges.pop(array, None)
                    self.all_false.discard(array)

    def _transfer(self, node: Node, ranges: _Ranges) -> _Ranges:
        """Simplify the node by the ranges of its operands, and give those that it establishes."""
        op, operands = node.op, node.operands
        if isinstance(op, View | Reshape | Gather) and operands[0] in ranges:
            return {node.results[0]: ranges[operands[0]]}
        if isinstance(op, SetValue) and len(operands) == 2 and operands[1] in ranges:
            return {operands[0]: ranges[operands[1]]}
        if type(op) is Reduce and node.results[0].type == INT and operands[0] in ranges:
            self._bound_extreme(node.results[0], op.function, ranges[operands[0]], operands[1])
        if not isinstance(op, Map):
            return {}
        (result,) = node.results
        if result.type == BOOL and (outcome := self._outcome(op, operands)):
            self.folded[result], self.has_changed = outcome, True
        elif is_array(result) and op.function == "less" and operands[1] == Affine(0):
            if _is_at_least(_range_of(operands[0], ranges).low, Affine(0)):
                self.all_false.add(result)
        elif op.function == "where" and operands[0] in self.all_false and is_array(operands[2]):
            node.op, node.operands = Map("cast", op.result), operands[2:]
            self.has_changed = True
            return self._transfer(node, ranges)
        elif is_array(result) and all(dtype_of(o).kind in "iu" for o in (result, *operands)):
            found = _of_function(op.function, dtype_of(result), operands, ranges)
            return {result: found} if found != _Range() else {}
        return {}

    def _bound_extreme(self, result: Value, function: str, of: _Range, initial: Operand) -> None:
        extreme, start = Affine.of(result), as_affine(initial)
        if function == "minimum" and of.low is not None and nonnegative(start - of.low):
            learn_nonnegative(extreme - of.low)
        elif function == "maximum" and of.high is not None and nonnegative(of.high - start):
            learn_nonnegative(of.high - extreme)
        self.bounded.add(result)

    def _outcome(self, op: Map, operands: Sequence[Operand]) -> Operand | None:
        """The value of a scalar test, if that is now known."""
        if op.function in _DECISIVE and _DECISIVE[op.function] in operands:
            return _DECISIVE[op.function]
        numbers = [known(o) for o in operands]
        if all(number is not None for number in numbers):
            return constant(op.run(np, *numbers)[0], BOOL.dtype)
        if op.function in ("greater_equal", "less") and self.bounded & {*values_in(*operands)}:
            a, b = operands
            if isinstance(a, Affine) and isinstance(b, Affine) and nonnegative(a - b):
                return TRUE if op.function == "greater_equal" else FALSE
        return None


def _is_at_least(a: Affine | None, b: Affine | None) -> bool:
    return a is not None and b is not None and nonnegative(a - b)


def _range_of(operand: Operand, ranges: _Ranges) -> _Range:
    number = known(operand)
    exactly = operand if isinstance(operand, Affine) else None
    exactly = exactly if number is None else Affine(int(number))
    return ranges.get(operand) or _Range(exactly, exactly)


def _of_function(
    function: str, dtype: DType, operands: Sequence[Operand], ranges: _Ranges
) -> _Range:
    a, b = (_range_of(each, ranges) for each in (operands[0], operands[-1]))
    zero = Affine(0)
    if function == "remainder" and b.high is not None and _is_at_least(b.low, zero):
        return _Range(zero, b.high - _is_at_least(b.low, Affine(1)))  # `x % 0` is 0.
    if function == "bitwise_and" and _is_at_least(b.low, zero):
        return _Range(zero, b.high)
    if function == "maximum":
        return _Range(b.low or a.low, _outer(a.high, b.high, is_high=True))
    if function == "minimum":
        return _Range(_outer(a.low, b.low, is_high=False), b.high or a.high)
    if function == "cast":
        source = np.iinfo(dtype_of(operands[0]))
        if source.bits == 64 and a == _Range():
            return a
        return _unwrapped(a.low or Affine(source.min), a.high or Affine(source.max), dtype)
    if function in ("add", "subtract") and a.low and a.high and b.low and b.high:
        low, high = (b.low, b.high) if function == "add" else (-b.high, -b.low)
        return _unwrapped(a.low + low, a.high + high, dtype)
    return _Range()


def _outer(a: Affine | None, b: Affine | None, is_high: bool) -> Affine | None:
    """The greater of two upper bounds, or the lesser of two lower ones, if that can be told."""
    if _is_at_least(a, b):
        return a if is_high else b
    return (b if is_high else a) if _is_at_least(b, a) else None


def _unwrapped(low: Affine, high: Affine, dtype: DType) -> _Range:
    """The range, unless a number in it could wrap around."""
    info = np.iinfo(dtype)
    fits = nonnegative(low - info.min) and nonnegative(-high + info.max)
    return _Range(low, high) if fits else _Range()
