"""Turns work on `x[mask]` into work on all of `x` under the mask, which builds no index array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Op, Program, Region, regions_in
from tostatic.program.ops import Gather, IndexPut, Map, Nonzero, Reduce, SetValue
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import BOOL, Array, DType
from tostatic.program.values import (
    Operand,
    Value,
    array_type,
    constant,
    dtype_of,
    is_array,
    same_shape,
)
from .editing import new_node

_NEUTRAL = {"add": 0, "logical_xor": 0, "bitwise_xor": 0, "multiply": 1}  # Else the initial value.


def predicate_masks(program: Program) -> None:
    """Beside each array of selected elements, compute the same for all elements, and use that in
    masked writes and in reductions. Whichever of the two ends up unused is left for `dead`.

    It may run before differentiation as well as after it.
    """
    if any(isinstance(node.op, Nonzero) for node in program.body.walk()):
        memory = AliasAnalysis(program)
        for region in regions_in(program.body):
            _Predicator(region, memory).run()


@dataclass
class _Selection:
    positions: tuple[Operand, ...]
    mask: Operand  # A copy, as it was when the positions were found.
    spread: dict[Operand, Operand] = field(default_factory=dict)  # By the array of selected ones.

    def picks_from(self, array: Operand, indices: Sequence[Operand]) -> bool:
        return tuple(indices) == self.positions and same_shape(array.shape, self.mask.shape)

    def spreads(self, operands: Sequence[Operand]) -> list[Operand] | None:
        known = all(operand in self.spread for operand in filter(is_array, operands))
        return [self.spread.get(operand, operand) for operand in operands] if known else None


class _Predicator:
    """Each new node stands beside the old one, so it reads memory at the same moment."""

    def __init__(self, region: Region, memory: AliasAnalysis) -> None:
        self.region, self.memory = region, memory
        self.selections: list[_Selection] = []

    def run(self) -> None:
        nodes, self.region.nodes = self.region.nodes, []
        for self.node in nodes:
            written = self.memory.writes(self.node)
            self.selections = [s for s in self.selections if written.isdisjoint(s.positions)]
            for selection in self.selections:
                if not self._follow(selection):
                    for stale in written:
                        selection.spread.pop(stale, None)
            if isinstance(self.node.op, Nonzero):
                (mask,) = self.node.operands
                copy = self._map("cast", BOOL.dtype, mask, [mask])
                self.selections.append(_Selection(self.node.results, copy))
            self.region.nodes.append(self.node)

    def _emit(self, op: Op, *operands: Operand) -> Node:
        self.region.nodes.append(new_node(op, operands, self.region, self.node.at))
        return self.region.nodes[-1]

    def _map(
        self, function: str, dtype: DType, like: Operand, operands: Sequence[Operand]
    ) -> Operand:
        return self._emit(Map(function, Array(dtype, array_type(like).order)), *operands).results[0]

    def _fenced(self, source: Operand, mask: Operand) -> Operand:
        """A copy with 1 where the mask is false.

        No derivative then flows back from the elements that are not selected, even if it is NaN,
        and libm meets no value that the mask was there to keep from it.
        """
        dtype = dtype_of(source)
        if dtype.kind not in "fc":
            return self._map("cast", dtype, mask, [source])
        return self._map("where", dtype, mask, [mask, source, constant(1, dtype)])

    def _follow(self, selection: _Selection) -> bool:
        """Do for all elements what the node does for the selected ones, if that is possible.

        Gives True if the node is a write to selected elements, and has been matched.
        """
        node, op, mask = self.node, self.node.op, selection.mask
        if isinstance(op, Gather) and selection.picks_from(node.operands[0], node.operands[1:]):
            selection.spread[node.results[0]] = self._fenced(node.operands[0], mask)
        elif isinstance(op, IndexPut) and selection.picks_from(node.operands[0], node.operands[2:]):
            array, value = node.operands[0], selection.spreads(node.operands[1:2])
            if value is not None and not op.combine:
                node.op, node.operands = SetValue(), (array, *value, mask)
        elif any(map(is_array, node.operands)) and (operands := selection.spreads(node.operands)):
            return self._follow_elements(selection, operands)
        return False

    def _follow_elements(self, selection: _Selection, operands: Sequence[Operand]) -> bool:
        node, op, mask = self.node, self.node.op, selection.mask
        if isinstance(op, Map) and _is_cheap_in_bulk(op):
            inputs = [self._fenced(o, mask) if _is_parameter(o) else o for o in operands]
            result = self._map(op.function, op.result.dtype, mask, inputs)
            selection.spread[node.results[0]] = result
        elif isinstance(op, SetValue):
            self._emit(op, *(self._fenced(o, mask) if _is_parameter(o) else o for o in operands))
        elif isinstance(op, Reduce) and not (
            is_array(node.results[0]) or (op.function == "multiply" and _is_complex(operands[0]))
        ):
            (values, initial), dtype = operands, dtype_of(operands[0])
            neutral = constant(_NEUTRAL[op.function], dtype) if op.function in _NEUTRAL else initial
            padded = self._map("where", dtype, mask, [mask, values, neutral])
            node.op = Reduce.of(op.function, padded, range(len(mask.shape)))
            node.operands = (padded, initial)
        return isinstance(op, SetValue)


def _is_parameter(operand: Operand) -> bool:
    return isinstance(operand, Value) and not is_array(operand) and dtype_of(operand).kind in "fc"


def _is_complex(operand: Operand) -> bool:
    """A complex infinity times 1 is not itself."""
    return dtype_of(operand).kind == "c"


def _is_cheap_in_bulk(op: Map) -> bool:
    """Few elements may be selected, so a costly function must at least be vectorised."""
    row = FUNCTIONS[op.function]
    return row.cost < 20 or (op.result.dtype.char in "fd" and "u" not in row.c)
