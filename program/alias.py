"""Alias analysis by inclusion-based points-to sets, with a mod/ref summary for each node."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .cached import Memo
from .ir import Node, Operand, Region, Value
from .ops import phis
from .ops.control import If
from .program import Program
from .types import Array, ListOf
from .values import is_array

_NONE: frozenset[Value] = frozenset()
_NO_ACCESS = _NONE, _NONE


class AliasAnalysis:
    """Answers for one program. It must be made anew after the program has changed.

    A root is a value that brings a buffer or a list of its own: an input, or the result of an op
    that allocates. The points-to set of an array or a list is the set of roots that it may live in.
    An array that a callback returns is a root too, but may overlap all that Python can reach.
    So may the arrays in the lists among the inputs, which have one root between them.
    """

    def __init__(self, program: Program, is_isolated: bool = False) -> None:
        """With `is_isolated`, a callback gives back only inputs that Python has been handed."""
        self.program, self._is_isolated = program, is_isolated
        self._position: dict[Value, int] = {}  # Of arrays and lists, in order of definition.
        self._phis: dict[Value, tuple[Node | Region, Sequence[Operand]]] = {}
        self._shares: dict[Value, list[Value]] = {}
        self._roots: dict[Operand, frozenset[Value]] = {}
        self._reach = Memo(self._find_reach)
        self._effectful: list[Node] = []  # The nodes that keep arrays or have side effects.
        self._contents: dict[Value, set[Value]] = defaultdict(set)  # By the root of a list.
        self._summaries: dict[Node, tuple[frozenset[Value], frozenset[Value]]] = {}
        self._partners: dict[Value, set[Value]] = defaultdict(set)  # Roots that may overlap.
        for i, j in program.overlapping:
            self._partners[program.inputs[i]].add(program.inputs[j])
            self._partners[program.inputs[j]].add(program.inputs[i])
        self._add_items_of_inputs()
        self._scan(program.entry)
        self._scan(program.body)
        self._propagate()
        self._external = self._join_external_memory()
        self._reach.clear()  # That has added partners.

    def _add_items_of_inputs(self) -> None:
        inputs, items = self.program.inputs, None
        for k, given in enumerate(inputs):
            is_callers = given.region is self.program.entry  # And no free variable of a region.
            if is_callers and isinstance(given.type, ListOf) and isinstance(given.type.item, Array):
                root = Value(given.type.item, self.program.entry)
                if k not in self.program.apart:
                    root = items = items or root
                self._contents[given].add(root)
        for array in filter(is_array, inputs) if items else ():
            assert items is not None
            self._partners[items].add(array)
            self._partners[array].add(items)

    def _scan(self, region: Region) -> None:
        """Collect the constraints: what flows into each phi, and what each result may share."""
        self._number(region.params)
        for node in region.nodes:
            for inner in node.regions:
                self._scan(inner)
            self._number(node.results)
            effects = node.effects
            if effects.keeps or effects.has_side_effects:
                self._effectful.append(node)
            if node.regions and not self._position.keys().isdisjoint(node.results):
                for phi in phis(node):
                    self._phis[phi.param] = node.regions[0], phi.sources
                    self._phis[phi.result] = node, phi.sources
            elif effects.shares and (shared := [s for s in effects.shares if isinstance(s, Value)]):
                self._shares.update(dict.fromkeys(node.results, shared))

    def _number(self, values: Iterable[Value]) -> None:
        for value in values:
            if isinstance(value.type, (Array, ListOf)):
                self._position[value] = len(self._position)

    def _propagate(self) -> None:
        """Grow the points-to sets, and the contents of lists, until none of them changes."""
        stores = [node.effects for node in self._effectful if node.effects.keeps]
        unsettled, total = self._settle(), -1
        while total != (total := sum(map(len, (*self._roots.values(), *self._contents.values())))):
            for value in unsettled:
                self._roots[value] = self._roots.get(value, _NONE) | self._flowing_into(value)
            for effects in stores:
                for holder in self.roots(*effects.writes):
                    self._contents[holder] |= self.roots(*effects.keeps)

    def _settle(self) -> list[Value]:
        """Find the roots of all that depends on no phi and no list. Give the other values."""
        unsettled = []
        for value in self._position:
            shared = self._shares.get(value)
            if value in self._phis or (shared and not all(map(self._is_settled_array, shared))):
                unsettled.append(value)
            else:
                self._roots[value] = self._flowing_into(value) if shared else frozenset([value])
        return unsettled

    def _is_settled_array(self, value: Value) -> bool:
        return value in self._roots and is_array(value)

    def _join_external_memory(self) -> frozenset[Value]:
        """The roots that a callback can get at. An array that it returns may be any of them."""
        nodes = [node for node in self._effectful if node.effects.has_side_effects]
        callbacks = [node for node in nodes if node.effects.clobbers]
        returned = {result for node in callbacks for result in node.results if is_array(result)}
        kept = [array for node in nodes for array in node.effects.keeps]
        roots = frozenset(filter(is_array, self.reach(*self.program.inputs, *kept, *returned)))
        shared = self.reach(*kept, *returned) & roots if self._is_isolated else roots
        for result in returned:
            for root in shared - {result}:
                self._partners[result].add(root)
                self._partners[root].add(result)
        return roots

    def _flowing_into(self, value: Value) -> frozenset[Value]:
        """The transfer function: the roots of a value's sources, and itself if it may allocate."""
        if value in self._phis:
            return self.roots(*self._phis[value][1])
        roots = self.roots(*self._shares.get(value, ()))
        own = not roots or (value.node is not None and bool(value.node.effects.reads))
        found = self._with_contents(roots) | ({value} if own and self._may_own(value) else set())
        return frozenset(root for root in found if type(root.type) is type(value.type))

    def _may_own(self, value: Value) -> bool:
        """A view or a list's item is never new. A reshape or a host call may allocate."""
        node = value.node
        return value not in self._shares or (
            node is not None and (node.effects.clobbers or any(map(is_array, node.effects.reads)))
        )

    def _with_contents(self, roots: frozenset[Value]) -> frozenset[Value]:
        holders = self._contents.keys() & roots
        return roots.union(*[self._contents[root] for root in holders]) if holders else roots

    def roots(self, *operands: Operand) -> frozenset[Value]:
        """The roots that the operands may live in."""
        if len(operands) == 1:
            return self._roots.get(operands[0], _NONE)
        return _NONE.union(*[self._roots.get(operand, _NONE) for operand in operands])

    def reach(self, *operands: Operand) -> frozenset[Value]:
        """`roots`, with the arrays that lists hold and the external ones that may overlap them."""
        if len(operands) == 1:
            return self._reach[operands[0]]
        return _NONE.union(*map(self._reach.__getitem__, operands))

    def _find_reach(self, operand: Operand) -> frozenset[Value]:
        return self._with_partners(self._with_contents(self.roots(operand)))

    def _with_partners(self, roots: frozenset[Value]) -> frozenset[Value]:
        paired = self._partners.keys() & roots
        return roots.union(*[self._partners[root] for root in paired]) if paired else roots

    def may_alias(self, a: Operand, b: Operand) -> bool:
        """Whether two values that are visible at one point may share memory there.

        This is finer than comparing roots: two buffers that a loop swaps have the same roots,
        yet are never the same.
        """
        return self._alias(a, b, set())

    def _alias(self, a: Operand, b: Operand, assumed: set[tuple[Value, Value]]) -> bool:
        """Replace the newer value by its sources until it is a root.

        Two phis of one node are expanded together, edge by edge. A pair that comes up again is
        `assumed` to be distinct, which is an induction over the iterations of a loop.
        """
        if not isinstance(a, Value) or not isinstance(b, Value):
            return False
        if a is b:
            return a in self._position
        if self.reach(a).isdisjoint(self.roots(b)) or (a, b) in assumed:
            return False
        assumed.add((a, b))
        if self._position[a] < self._position[b]:
            a, b = b, a
        if a in self._phis:
            owner, sources = self._phis[a]
            together = b in self._phis and self._phis[b][0] is owner
            others = self._phis[b][1] if together else [b] * len(sources)
            return any(self._alias(x, y, assumed) for x, y in zip(sources, others, strict=True))
        if a in self._shares:  # A list may hold any array, and a callback's object may give any.
            shared = self._shares[a]
            return any(not is_array(x) or self._alias(x, b, assumed) for x in shared)
        return a.node is None  # Two inputs that overlap; anything else is newly allocated.

    def _summary(self, node: Node) -> tuple[frozenset[Value], frozenset[Value]]:
        """The roots that a node may read, and those that it may write."""
        effects = node.effects
        if not (node.regions or effects.reads or effects.writes or effects.clobbers):
            return _NO_ACCESS
        if node not in self._summaries:
            read, written = self.reach(*effects.reads), self.roots(*effects.writes)
            if effects.clobbers:
                read, written = read | self._external, written | self._external
            written = self._with_partners(written)
            if inner := [self._summary(n) for region in node.regions for n in region.nodes]:
                reads, writes = zip(*inner, strict=True)
                read, written = read.union(*reads), written.union(*writes)
            self._summaries[node] = read, written
        return self._summaries[node]

    def reads(self, node: Node) -> frozenset[Value]:
        """The roots that the node may read, its regions included."""
        return self._summary(node)[0]

    def writes(self, node: Node) -> frozenset[Value]:
        """The roots that the node may write, its regions included."""
        return self._summary(node)[1]

    def written(self) -> frozenset[Value]:
        """The roots that the program may write, without read-only inputs that overlap those."""
        roots = frozenset().union(*map(self.writes, self.program.body.nodes))
        inputs = self.program.inputs
        return roots - {v for v in inputs if isinstance(v.type, Array) and not v.type.writable}

    def written_inputs(self) -> list[int]:
        written = self.written()
        return [k for k, value in enumerate(self.program.inputs) if value in written]

    def is_visible(self, node: Node) -> bool:
        """Whether Python could tell that the node has run, had the program stopped after it.

        A `StoreExternal` does not count, as it can still be dropped.
        """
        inputs = any(root.node is None for root in self.writes(node))
        return inputs or any(n.effects.irrevocable for n in _within(node))

    def after_visible_effects(self) -> set[Node]:
        """The nodes that may fail after a visible effect. A host call fails after its own."""
        found: set[Node] = set()

        def visit(region: Region) -> None:
            for position, node in enumerate(region.nodes):
                if self.is_visible(node):
                    found.update(*map(_within, region.nodes[position + 1 :]))
                    if isinstance(node.op, If):
                        for arm in node.regions:
                            visit(arm)
                    else:  # In a loop, any node may follow the effects of an earlier iteration.
                        found.update(_within(node))
                    return

        visit(self.program.body)
        return found


def _within(node: Node) -> Iterator[Node]:
    return Region(nodes=[node]).walk()


def disjoint_inputs(alias: AliasAnalysis) -> list[tuple[int, int]]:
    """The pairs of array inputs that must not overlap. `(k, k)` must not overlap itself."""
    program, written = alias.program, set(alias.written_inputs())
    arrays = [k for k, value in enumerate(program.inputs) if is_array(value)]
    return [
        pair
        for pair in itertools.combinations_with_replacement(arrays, 2)
        if not written.isdisjoint(pair) and pair not in program.overlapping
    ]
