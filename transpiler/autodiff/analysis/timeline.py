"""When things happen to the memory of one region: who holds it, and when it is written."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import captures
from tostatic.program.ir import Node, Program, Region
from tostatic.program.ops import ListPop, ListSet, Loop
from tostatic.program.ops.control import phis
from tostatic.program.types import Array, ListOf
from tostatic.program.values import Operand, Value, is_array
from tostatic.program.views import base_of, is_view, viewing_node


class ValueVersion(NamedTuple):
    """A value with the contents that it has in `region`: after a node, or else from the start."""

    value: Value
    region: Region
    after: Node | None


def as_program(region: Region) -> Program:
    """The region as the body of a program whose inputs are what it captures."""
    return Program("", Region(tuple(captures(region))), region)


class MemoryTimeline:
    """Facts about a region as it is now. What it captures is taken not to overlap.

    Time counts the starts and ends of nodes and regions in the order of the text. The *holder* of
    an array is the value that it is a view of, or itself: a captured or a new array, or one that
    a loop, a branch or a list hands on.
    """

    def __init__(self, region: Region) -> None:
        self.region = region
        self.memory = AliasAnalysis(as_program(region))
        self.nodes: dict[Region, list[Node]] = {}
        self.home: dict[Node, Region] = {}
        self.owner: dict[Region, Node] = {}
        self.start: dict[Node | Region, int] = {}
        self.end: dict[Node | Region, int] = {}
        self._writes: dict[Value, list[tuple[Node, Operand]]] = defaultdict(list)  # By root.
        self._keeps: list[tuple[Node, Operand]] = []
        self._scan(region, itertools.count())

    def _scan(self, region: Region, clock: Iterator[int]) -> None:
        self.nodes[region], self.start[region] = list(region.nodes), next(clock)
        for node in region.nodes:
            self.home[node], self.start[node] = region, next(clock)
            for inner in node.regions:
                self.owner[inner] = node
                self._scan(inner, clock)
            self.end[node] = next(clock)
            effects = node.effects
            for window in effects.writes:
                for root in self.memory.roots(window):
                    self._writes[root].append((node, window))
            self._keeps += [(node, item) for item in effects.keeps if effects.writes]
        self.end[region] = next(clock)

    def holder(self, array: Value) -> Value:
        return base_of(array, within=self.home)

    def views(self, array: Value) -> tuple[Value, list[Node]]:
        """The holder of an array, and the views that lead from it to the array."""
        holder, chain = self.holder(array), list[Node]()
        while (node := viewing_node(chain[0].operands[0] if chain else array)) in self.home:
            assert node is not None
            chain.insert(0, node)
        return holder, chain

    def born(self, value: Value) -> ValueVersion:
        """A value as it was defined, or as the region found it."""
        if value.region not in self.nodes:
            return ValueVersion(value, self.region, None)
        return ValueVersion(value, value.region, value.node)

    def time(self, version: ValueVersion) -> int:
        return self.start[version.region] if version.after is None else self.end[version.after]

    def around(self, region: Region) -> Iterator[Node]:
        """The loops and branches that enclose a region, from the inside out."""
        while region in self.owner:
            yield self.owner[region]
            region = self.home[self.owner[region]]

    def loops(self, region: Region) -> list[Node]:
        return [node for node in self.around(region) if isinstance(node.op, Loop)]

    def writers(self, array: Value, since: int, until: int) -> Iterator[Node]:
        """The nodes between two times that may write the memory of an array or a list."""
        for root in self.memory.roots(array):
            for node, window in self._writes.get(root, ()):
                if since < self.end[node] <= until and self.memory.may_alias(window, array):
                    yield node

    def is_written(self, array: Value, within: Node | Region) -> bool:
        return any(self.writers(array, self.start[within], self.end[within]))

    def version(self, value: Value, region: Region, time: int) -> ValueVersion:
        """The earliest point from which on `value` is what it is in `region` at `time`."""
        born = self.born(value)
        if not is_array(value):
            return born
        since = max(self.time(born), self.start[region])
        last = max(self.writers(value, since, time), key=self.end.__getitem__, default=None)
        if last is not None:
            holding = (n for n in (last, *self.around(self.home[last])) if self.home[n] is region)
            return ValueVersion(value, region, next(holding))
        if region is born.region:
            return born
        owner, here = self.owner[region], ValueVersion(value, region, None)
        # Were it to leave a branch, a copy would be made even when the branch is not taken.
        stays = self.is_written(value, owner) if isinstance(owner.op, Loop) else self.changes(here)
        return here if stays else self.version(value, self.home[owner], self.start[owner])

    def changes(self, version: ValueVersion) -> bool:
        """Whether the value's memory may be written after that moment."""
        return is_array(version.value) and self._changes(version, set())

    def _changes(self, version: ValueVersion, seen: set[Value]) -> bool:
        value, loops = version.value, self.loops(version.region)
        if any(self.writers(value, self.time(version), self.end[self.region])):
            return True
        roots = self.memory.roots(value)
        if loops and any(roots & self.memory.roots(item) for _, item in self._keeps):
            writes = (entry for root in roots for entry in self._writes.get(root, ()))
            if any(self._is_item(window) for _, window in writes):
                return True
        for loop in loops:
            body = loop.body
            aliases = [p.param for p in phis(loop) if self.memory.may_alias(p.yields[body], value)]
            aliases += [v for v in self._outer(loop, roots) if self.memory.may_alias(v, value)]
            for alias in aliases:
                if alias not in seen:
                    seen.add(alias)
                    if self._changes(ValueVersion(alias, body, None), seen):
                        return True
        return False

    def _outer(self, loop: Node, roots: Iterable[Value]) -> set[Value]:
        """The holders, older than a loop, through which it writes any of the roots."""
        written = [
            self.holder(window)
            for root in roots
            for node, window in self._writes.get(root, ())
            if isinstance(window, Value) and self.start[loop] < self.start[node] < self.end[loop]
        ]
        return {holder for holder in written if self.time(self.born(holder)) < self.start[loop]}

    def _is_item(self, array: Operand) -> bool:
        """Whether the array may have come out of a list."""
        assert isinstance(array, Value)
        holder = self.holder(array)
        return holder not in self.memory.roots(holder)

    def is_unread(self, holder: Value, until: Node) -> bool:
        """Whether the array is still being filled: new, and not read since."""
        born, region = self.born(holder), self.home[until]
        return born.region is region and not any(
            holder in self.memory.reads(node)
            for node in self.nodes[region]
            if self.time(born) < self.start[node] < self.start[until]
        )

    def aliased_writes(self) -> set[Value]:
        """The roots for which a write through one holder may be seen through another.

        For all others, a loop, a branch or a list might as well hand on copies.
        """
        last_use, found = self._last_uses(), set[Value]()
        for root, writes in self._writes.items():
            rivals = [holder for holder in last_use if root in self.memory.roots(holder)]
            for node, window in writes:
                assert isinstance(window, Value)
                if isinstance(window.type, ListOf):
                    if isinstance(node.op, ListPop | ListSet):
                        found |= self.memory.reach(window) - self.memory.roots(window)
                elif self._is_seen(node, self.holder(window), rivals, last_use):
                    found.add(root)
        return self.closed(found, arrays_only=True)

    def _is_seen(
        self, write: Node, holder: Value, rivals: Iterable[Value], last_use: dict[Value, int]
    ) -> bool:
        now = self.start[write]
        if any(
            other is not holder
            and self.time(self.born(other)) < now <= last_use[other]
            and self.memory.may_alias(other, holder)
            for other in rivals
        ):
            return True
        roots = self.memory.roots(holder)
        kept = [node for node, item in self._keeps if roots & self.memory.roots(item)]
        if roots != {holder}:
            return bool(kept)
        return any(self.start[node] < self._through_loops(holder, write) for node in kept)

    def _through_loops(self, value: Value, user: Node | Region) -> int:
        """The last time of a use, given that a loop repeats it."""
        region = user if isinstance(user, Region) else self.home[user]
        birth = self.time(self.born(value))
        ends = [self.end[loop] for loop in self.loops(region) if birth < self.start[loop]]
        return max([self.end[user] if isinstance(user, Region) else self.start[user], *ends])

    def _last_uses(self) -> dict[Value, int]:
        last: dict[Value, int] = {}
        users: list[Node | Region] = [*itertools.filterfalse(is_view, self.home), *self.nodes]
        for user in users:
            for operand in user.operands if isinstance(user, Node) else user.results:
                if isinstance(operand, Value) and is_array(operand):
                    holder = self.holder(operand)
                    last[holder] = max(last.get(holder, 0), self._through_loops(holder, user))
        return last

    def values(self) -> Iterator[Value]:
        for region, nodes in self.nodes.items():
            yield from region.params
            yield from (value for node in nodes for value in node.results)

    def closed(self, roots: set[Value], arrays_only: bool = False) -> set[Value]:
        """The roots, with all that some array or list may mix with them."""
        groups = {
            frozenset(
                root
                for root in self.memory.reach(value)
                if not arrays_only or isinstance(root.type, Array)
            )
            for value in self.values()
        }
        roots = set(roots)
        while grown := [group for group in groups if group & roots and not group <= roots]:
            roots.update(*grown)
        return roots
