"""Predication: work on `x[mask]` becomes work on all of `x` under the mask, with no index array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field

from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import Editor, regions_in
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.location import Location
from tostatic.program.ops import Gather, IndexPut, Map, Nonzero, Reduce, SetValue
from tostatic.program.ops.reductions import IDEMPOTENT, identity
from tostatic.program.program import Program
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import BOOL, Array, DType
from tostatic.program.values import array_type, constant, dtype_of, is_array, same_shape

_COSTLY = 20  # In additions, as one call of libm is.


def predicate_masks(program: Program) -> None:
    """Beside each array of selected elements, compute its counterpart for all elements.

    Masked writes and reductions then use the counterpart, and dead-code elimination removes
    whichever of the two ends up unused. The pass may run before differentiation as well as after.
    """
    if any(isinstance(node.op, Nonzero) for node in program.body.walk()):
        aliases = AliasAnalysis(program)
        for region in regions_in(program.body):
            editor = Editor(region, Location())
            editor.rebuild(region, _Predicator(editor, aliases, _mapped_in(region)).visit)


def _mapped_in(region: Region) -> set[Operand]:
    """The operands that some op other than a reduction uses."""
    return {o for node in region.nodes if not isinstance(node.op, Reduce) for o in node.operands}


@dataclass
class _Selection:
    """One `Nonzero`. `spread` maps an array of selected elements to its full-size counterpart."""

    positions: tuple[Operand, ...]
    mask: Operand  # A copy, as it was when the positions were found.
    spread: dict[Operand, Operand] = field(default_factory=dict)
    costly: set[Operand] = field(default_factory=set)  # Those that take a call of libm.

    def picks_from(self, array: Operand, indices: Sequence[Operand]) -> bool:
        return tuple(indices) == self.positions and same_shape(array.shape, self.mask.shape)

    def spreads(self, operands: Sequence[Operand]) -> list[Operand] | None:
        known = all(operand in self.spread for operand in filter(is_array, operands))
        return [self.spread.get(operand, operand) for operand in operands] if known else None


class _Predicator:
    """Treats one region. A new node stands beside the old one, so both read the same memory."""

    def __init__(self, editor: Editor, aliases: AliasAnalysis, mapped: set[Operand]) -> None:
        self.editor, self.aliases, self.mapped = editor, aliases, mapped
        self.selections: list[_Selection] = []

    def visit(self, node: Node) -> None:
        written = self.aliases.writes(node)
        self.selections = [s for s in self.selections if written.isdisjoint(s.positions)]
        for selection in self.selections:
            if not self._follow(node, selection):
                for stale in written:
                    selection.spread.pop(stale, None)
        if isinstance(node.op, Nonzero):
            (mask,) = node.operands
            copy = self._map("cast", BOOL.dtype, mask, mask)
            self.selections.append(_Selection(node.results, copy))
        self.editor.region.nodes.append(node)

    def _map(self, function: str, dtype: DType, like: Operand, *operands: Operand) -> Operand:
        return self.editor.one(Map(function, Array(dtype, array_type(like).order)), *operands)

    def _fenced(self, source: Operand, mask: Operand) -> Operand:
        """A copy with 1 where the mask is false.

        No derivative then flows back from the elements that are not selected, even if it is NaN,
        and libm meets no value that the mask was there to keep from it.
        """
        dtype = dtype_of(source)
        if dtype.kind not in "fc":
            return self._map("cast", dtype, mask, source)
        return self._map("where", dtype, mask, mask, source, constant(1, dtype))

    def _inputs(self, operands: Sequence[Operand], mask: Operand) -> list[Operand]:
        """The operands, with each inexact run-time scalar fenced as the arrays already are."""
        return [self._fenced(o, mask) if _is_parameter(o) else o for o in operands]

    def _follow(self, node: Node, selection: _Selection) -> bool:
        """Do for all elements what the node does for the selected ones, if that is possible.

        Give True if the node writes an array of selected elements, whose counterpart stays valid.
        """
        op, mask = node.op, selection.mask
        if isinstance(op, Gather) and selection.picks_from(node.operands[0], node.operands[1:]):
            selection.spread[node.results[0]] = self._fenced(node.operands[0], mask)
        elif isinstance(op, IndexPut) and selection.picks_from(node.operands[0], node.operands[2:]):
            array, value = node.operands[0], selection.spreads(node.operands[1:2])
            if value is not None and not op.combine:
                node.op, node.operands = SetValue(), (array, *value, mask)
        elif any(map(is_array, node.operands)) and (operands := selection.spreads(node.operands)):
            return self._follow_elements(node, selection, operands)
        return False

    def _follow_elements(self, node: Node, selection: _Selection, operands: list[Operand]) -> bool:
        op, mask = node.op, selection.mask
        if isinstance(op, Map) and _is_cheap_in_bulk(op):
            result = self._map(op.function, op.result.dtype, mask, *self._inputs(operands, mask))
            selection.spread[node.results[0]] = result
            if op.row.cost >= _COSTLY or not selection.costly.isdisjoint(node.operands):
                selection.costly.add(node.results[0])
        elif isinstance(op, SetValue):
            self.editor.emit(op, *self._inputs(operands, mask))
        elif type(op) is Reduce and not is_array(node.results[0]):
            (values, initial), dtype = operands, dtype_of(operands[0])
            if op.function == "multiply" and dtype.kind == "c":
                return False  # A complex infinity times 1 is not itself.
            if (source := node.operands[0]) in selection.costly and source in self.mapped:
                del selection.spread[source]  # It would be stored in full, as `e` in `e / e.sum()`.
                return False
            neutral = initial
            if op.function not in IDEMPOTENT:
                neutral = constant(identity(op.function, dtype), dtype)
            padded = self._map("where", dtype, mask, mask, values, neutral)
            node.op = Reduce.of(op.function, padded, range(len(mask.shape)))
            node.operands = (padded, initial)
        return isinstance(op, SetValue)


def _is_parameter(operand: Operand) -> bool:
    return isinstance(operand, Value) and not is_array(operand) and dtype_of(operand).kind in "fc"


def _is_cheap_in_bulk(op: Map) -> bool:
    """Few elements may be selected, so a costly function must at least be vectorised."""
    return op.row.cost < _COSTLY or (op.result.dtype.char in "fd" and op.row.vectorizes)
