"""Removes what nobody can observe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Program, Region
from tostatic.program.ops import Loop
from tostatic.program.values import TRUE, Operand, Value, values_in

T = TypeVar("T")


def drop_dead_ops(program: Program) -> None:
    """Keep the results, whatever may raise, and the writes to memory that is seen afterwards."""
    liveness = _Liveness(program)
    liveness.sweep(program.entry)
    liveness.sweep(program.body)


class _Liveness:
    def __init__(self, program: Program) -> None:
        self.memory = AliasAnalysis(program)
        self.values: set[Value] = set()
        self.nodes: set[Node] = set()
        self.seen: set[Value] = set(program.inputs) | self.memory.reach(*program.body.results)
        self.need(program.body.results)
        count = -1
        while count != (count := len(self.values) + len(self.nodes) + len(self.seen)):
            self.mark(program.body)
            self.mark(program.entry)

    def need(self, operands: Iterable[Operand]) -> None:
        for operand in operands:
            for value in values_in(operand):
                if value not in self.values:
                    self.values.add(value)
                    self.need([*value.shape, *filter(None, [value.length_of])])

    def mark(self, region: Region) -> bool:
        """One backward sweep. Returns whether any node of the region is live."""
        for node in reversed(region.nodes):
            if self._mark_regions(node) if node.regions else self._mark_plain(node):
                self.nodes.add(node)
        return not self.nodes.isdisjoint(region.nodes)

    def _mark_plain(self, node: Node) -> bool:
        effects = node.effects
        if node in self.nodes or not (
            effects.raises
            or effects.has_side_effects
            or not self.values.isdisjoint(node.results)
            or not self.seen.isdisjoint(self.memory.writes(node))
        ):
            return False
        self.need([*node.operands, *node.results])
        self.seen |= self.memory.reads(node) | self.memory.reach(*effects.keeps)
        return True

    def _mark_regions(self, node: Node) -> bool:
        is_loop = isinstance(node.op, Loop)
        live = self._live_results(node)
        for region in node.regions:
            self.need(_pick(region.results[is_loop:], live))
        if is_loop:
            self.need([*_pick(node.operands[1:], live), *_pick(node.regions[0].params[1:], live)])
            self.need(_pick(node.results, live))
        busy = [self.mark(region) for region in node.regions]
        may_not_end = is_loop and node.regions[0].results[0] != TRUE
        if not (any(busy) or any(live) or may_not_end):
            return False
        self.need([node.operands[0], *node.regions[0].results[:is_loop]])
        return True

    def _live_results(self, node: Node) -> list[bool]:
        params = node.regions[0].params[1:] or node.results
        pairs = zip(node.results, params, strict=True)
        return [result in self.values or param in self.values for result, param in pairs]

    def sweep(self, region: Region) -> None:
        region.nodes = [node for node in region.nodes if node in self.nodes]
        for node in region.nodes:
            if not node.regions:
                continue
            live, skip = self._live_results(node), isinstance(node.op, Loop)
            node.results = _pick(node.results, live)
            for inner in node.regions:
                inner.results = inner.results[:skip] + _pick(inner.results[skip:], live)
                if skip:
                    node.operands = node.operands[:1] + _pick(node.operands[1:], live)
                    inner.params = inner.params[:1] + _pick(inner.params[1:], live)
                self.sweep(inner)


def _pick(items: Sequence[T], flags: Sequence[bool]) -> tuple[T, ...]:
    return tuple(item for item, flag in zip(items, flags, strict=True) if flag)
