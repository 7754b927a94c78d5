"""Dead-code elimination by mark and sweep, which also removes dead stores and dead phis."""

from __future__ import annotations

from collections.abc import Iterable

from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import keep_phis
from tostatic.program.ir import Node, Operand, Region, Value, values_in
from tostatic.program.ops import Loop, PureCall, phis
from tostatic.program.ops.control import Phi
from tostatic.program.program import Program
from tostatic.program.values import TRUE


def eliminate_dead_code(program: Program, drops_calls: bool = False) -> None:
    """Keep the results, whatever may raise or not end, and the writes to memory that is read.

    With `drops_calls`, an unused call of a pure function goes too, and so do its errors.
    """
    liveness = _Liveness(program, drops_calls)
    liveness.sweep(program.entry)
    liveness.sweep(program.body)


class _Liveness:
    """Assumes that everything is dead, and marks backwards until a fixed point is reached.

    Memory is flow-insensitive: a root that any live node reads keeps every write to it alive.
    """

    def __init__(self, program: Program, drops_calls: bool) -> None:
        self.aliases, self.drops_calls = AliasAnalysis(program), drops_calls
        self.values: set[Value] = set()
        self.nodes: set[Node] = set()
        self.roots: set[Value] = set(program.inputs)
        self.roots |= self.aliases.reach(*program.inputs, *program.body.results)
        self.need(program.body.results)
        count = -1
        while count != (count := len(self.values) + len(self.nodes) + len(self.roots)):
            self.mark(program.body)
            self.mark(program.entry)

    def need(self, operands: Iterable[Operand]) -> None:
        """Mark values live. An array needs its lengths, and a length the array that binds it."""
        for value in values_in(*operands):
            if value not in self.values:
                self.values.add(value)
                self.need([*value.shape, *filter(None, [value.length_of])])

    def mark(self, region: Region) -> bool:
        """Visit the nodes once, from last to first, and say whether any of them is live."""
        for node in reversed(region.nodes):
            if self._mark_control(node) if node.regions else self._mark_plain(node):
                self.nodes.add(node)
        return not self.nodes.isdisjoint(region.nodes)

    def _mark_plain(self, node: Node) -> bool:
        effects = node.effects
        if node in self.nodes or not (
            (effects.raises and not (self.drops_calls and isinstance(node.op, PureCall)))
            or effects.has_side_effects
            or not self.values.isdisjoint(node.results)
            or not self.roots.isdisjoint(self.aliases.writes(node))
        ):
            return False
        self.need([*node.operands, *node.results])
        self.roots |= self.aliases.reads(node) | self.aliases.reach(*effects.keeps)
        return True

    def _mark_control(self, node: Node) -> bool:
        live = [*filter(self._is_live, phis(node))]
        for phi in live:
            self.need([phi.result, phi.param, *phi.sources])
        busy = [self.mark(region) for region in node.regions]
        is_loop = isinstance(node.op, Loop)
        may_not_end = is_loop and node.body.proceeds != TRUE
        if not (any(busy) or live or may_not_end):
            return False
        self.need([node.count, node.body.proceeds] if is_loop else [node.test])
        return True

    def _is_live(self, phi: Phi) -> bool:
        return phi.result in self.values or phi.param in self.values

    def sweep(self, region: Region) -> None:
        region.nodes = [node for node in region.nodes if node in self.nodes]
        for node in (node for node in region.nodes if node.regions):
            keep_phis(node, [*map(self._is_live, phis(node))])
            for inner in node.regions:
                self.sweep(inner)
