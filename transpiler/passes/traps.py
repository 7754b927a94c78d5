"""Merges the branches that confirm floating-point errors, so that the work between them fuses.

Each such branch hands the arguments of one call to NumPy, which alone would keep every temporary in
memory. So the branches of a stretch of pure nodes sink to its end, into one branch that is seldom
taken, and that computes the temporaries again.
"""

from __future__ import annotations

from tostatic.program.editing import Cloner, Editor, ValueMap, captures, regions_in, replace_uses
from tostatic.program.float_errors import confirm
from tostatic.program.ir import Node, Region, Value
from tostatic.program.ops import Empty, Gather, If, Map, PureCall, Reduce
from tostatic.program.program import Program
from tostatic.program.values import is_array
from tostatic.program.views import base_of, is_view


def merge_traps(program: Program) -> None:
    for region in [*regions_in(program.body)]:
        if any(map(_is_trap, region.nodes)):
            _Stretches(region).merge()


def _is_trap(node: Node) -> bool:
    if not isinstance(node.op, If) or node.results or node.regions[1].nodes:
        return False
    effects = [each.op for each in node.regions[0].walk() if each.effects.observable]
    return (
        len(effects) == 1 and isinstance(op := effects[0], PureCall) and op.call.function is confirm
    )


def _can_be_repeated(node: Node) -> bool:
    is_cheap = isinstance(node.op, Map | Gather | Reduce) or is_view(node)
    return is_cheap and all(is_array(each) and not each.binds for each in node.results)


class _Stretches:
    """A stretch ends before a node that somebody could observe, or that has regions."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.nodes: dict[Node, None] = {}  # Of the open stretch,
        self.traps: list[Node] = []  # apart from these.

    def merge(self) -> None:
        nodes, self.region.nodes = self.region.nodes, []
        for node in nodes:
            if _is_trap(node):
                self.traps.append(node)
                if any(inner.effects.writes for inner in node.regions[0].walk()):
                    self._end()
            elif self._is_barrier(node):
                self._end()
                self.region.nodes.append(node)
            else:
                self.region.nodes.append(node)
                self.nodes[node] = None
        self._end()

    def _is_barrier(self, node: Node) -> bool:
        """A write that only fills a new array, which nothing has read so far, is none."""
        effects = node.effects
        if node.regions or effects.raises or effects.has_side_effects:
            return True
        bases = {base_of(target, possible=True) for target in effects.writes}
        if not all(isinstance(base, Value) and base.node in self.nodes for base in bases):
            return True
        if not bases:
            return False
        makers = [base.node for base in bases if isinstance(base, Value) and base.node]
        read = [each for earlier in self.nodes for each in earlier.effects.reads]
        read += captures(*(trap.regions[0] for trap in self.traps))
        is_filled = all(isinstance(maker.op, Empty) for maker in makers)
        return not is_filled or any(base_of(each, possible=True) in bases for each in read)

    def _end(self) -> None:
        traps, repeated = self.traps, self._temporaries()
        self.nodes, self.traps = {}, []
        if not repeated:
            self.region.nodes += traps
            return
        builder, mapped = Editor(self.region, traps[0].at), ValueMap()
        test = builder.either(*(trap.test for trap in traps))
        with builder.appending(cold := Region()):
            Cloner(builder, mapped).inline(Region(nodes=repeated))
        replace_uses(Region(nodes=traps), mapped)
        cold.nodes += traps
        builder.branch(test, cold, Region())

    def _temporaries(self) -> list[Node]:
        """The nodes of the stretch from which the traps get their arrays, in their order."""
        needed = set(captures(*(trap.regions[0] for trap in self.traps)))
        found = []
        for node in reversed(self.nodes):
            if _can_be_repeated(node) and not needed.isdisjoint(node.results):
                found.append(node)
                needed.update(node.uses())
        return found[::-1]
