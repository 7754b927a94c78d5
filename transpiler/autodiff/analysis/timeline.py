"""Reaching writes and liveness for the memory of one region, as memory SSA would give them."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tostatic.program.alias import AliasAnalysis
from tostatic.program.editing import as_program
from tostatic.program.ir import Node, Operand, Region, Value
from tostatic.program.ops import ListPop, ListSet, Loop
from tostatic.program.ops.control import phis
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import Array, ListOf
from tostatic.program.values import is_array
from tostatic.program.views import base_of, is_view, viewing_node


class ValueVersion(NamedTuple):
    """A value with the contents that it has in `region` after a node, or else at the start."""

    value: Value
    region: Region
    after: Node | None


class MemoryTimeline:
    """A snapshot of when a region writes memory. Its free variables are taken not to overlap.

    Time numbers the starts and ends of nodes and regions in the order of the text. The *base* of an
    array is the start of its chain of views within the region: a free variable, a new array, a phi,
    or an item of a list. Two bases may still share a root of the alias analysis.
    """

    def __init__(self, region: Region) -> None:
        self.region = region
        self.memory = AliasAnalysis(as_program(region), is_isolated=True)
        self.nodes: dict[Region, list[Node]] = {}
        self.home: dict[Node, Region] = {}  # The region that holds each node.
        self.owner: dict[Region, Node] = {}  # The loop or the branch of each inner region.
        self.start: dict[Node | Region, int] = {}
        self.end: dict[Node | Region, int] = {}
        self._writes: dict[Value, list[tuple[Node, Operand]]] = defaultdict(list)  # By root.
        self._keeps: list[tuple[Node, Operand]] = []  # The stores of arrays into lists.
        self._reads: dict[Region, dict[Value, list[int]]] = {}  # When each root is read there.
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

    def base(self, array: Value) -> Value:
        return base_of(array, within=self.home)

    def views(self, array: Value) -> tuple[Value, list[Node]]:
        """The base of an array, and the views that lead from the base to the array."""
        base, chain = self.base(array), list[Node]()
        while (node := viewing_node(chain[0].operands[0] if chain else array)) in self.home:
            assert node is not None
            chain.insert(0, node)
        return base, chain

    def born(self, value: Value) -> ValueVersion:
        """The first version of a value: as it was defined, or as the region found it."""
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
        """The version of `value` that a read in `region` at `time` sees.

        It begins after the last node of the region that may write the array. If there is none, the
        search goes on in the enclosing region, unless the enclosing loop writes the array. Reads
        that see the same version share one entry on the tape.
        """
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
        # A version that must be copied stays in its branch, so that an untaken one copies nothing.
        stays = self.is_written(value, owner) if isinstance(owner.op, Loop) else self.changes(here)
        return here if stays else self.version(value, self.home[owner], self.start[owner])

    def changes(self, version: ValueVersion) -> bool:
        """Whether the version may be overwritten later, so that the tape needs a copy of it.

        A write may follow in the text, or in a later iteration of an enclosing loop. There it may
        reach the memory through a phi, through an array older than the loop, or through a list.
        """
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
        """The bases, older than a loop, through which the loop writes any of the roots."""
        written = [
            self.base(window)
            for root in roots
            for node, window in self._writes.get(root, ())
            if isinstance(window, Value) and self.start[loop] < self.start[node] < self.end[loop]
        ]
        return {base for base in written if self.time(self.born(base)) < self.start[loop]}

    def _is_item(self, array: Operand) -> bool:
        """Whether the array may have come out of a list."""
        assert isinstance(array, Value)
        base = self.base(array)
        return base not in self.memory.roots(base)

    def is_unread(self, base: Value, until: Node) -> bool:
        """Whether an array is still being filled at `until`: new in its region, and unread."""
        born, region = self.born(base), self.home[until]
        if born.region is not region:
            return False
        if region not in self._reads:
            self._reads[region] = defaultdict(list)
            for node in self.nodes[region]:
                for root in self.memory.reads(node):
                    self._reads[region][root].append(self.start[node])
        return not any(self.time(born) < t < self.start[until] for t in self._reads[region][base])

    def aliased_writes(self) -> set[Value]:
        """The roots for which a write through one base may be seen through another.

        All other arrays have value semantics: a phi or a list might as well hold a copy of them. So
        their cotangents need not share memory, and the reverse sweep can allocate them.
        """
        last_use, found = self._last_uses(), set[Value]()
        rivals: dict[Value, list[Value]] = defaultdict(list)  # The bases that may have each root.
        for base in last_use:
            for root in self.memory.roots(base):
                rivals[root].append(base)
        for root, writes in self._writes.items():
            for node, window in writes:
                assert isinstance(window, Value)
                if isinstance(window.type, ListOf):
                    if isinstance(node.op, ListPop | ListSet):
                        found |= self.memory.reach(window) - self.memory.roots(window)
                elif self._is_seen(node, self.base(window), rivals[root], last_use):
                    found.add(root)
        return self.closed(found, arrays_only=True)

    def _is_seen(
        self, write: Node, base: Value, rivals: Iterable[Value], last_use: dict[Value, int]
    ) -> bool:
        """Whether another base that is live at the write, or a list, may hold the same memory."""
        now = self.start[write]
        if any(
            other is not base
            and self.time(self.born(other)) < now <= last_use[other]
            and self.memory.may_alias(other, base)
            for other in rivals
        ):
            return True
        roots = self.memory.roots(base)
        kept = [node for node, item in self._keeps if roots & self.memory.roots(item)]
        if roots != {base}:
            return bool(kept)
        return any(self.start[node] < self._through_loops(base, write) for node in kept)

    def _through_loops(self, value: Value, user: Node | Region) -> int:
        """The time of a use; or the end of a loop that repeats the use, but not the definition."""
        region = user if isinstance(user, Region) else self.home[user]
        birth = self.time(self.born(value))
        ends = [self.end[loop] for loop in self.loops(region) if birth < self.start[loop]]
        return max([self.end[user] if isinstance(user, Region) else self.start[user], *ends])

    def _last_uses(self) -> dict[Value, int]:
        """The end of each base's live range, which the uses of its views extend."""
        last: dict[Value, int] = {}
        users: list[Node | Region] = [*itertools.filterfalse(is_view, self.home), *self.nodes]
        for user in users:
            for operand in user.operands if isinstance(user, Node) else user.results:
                if isinstance(operand, Value) and is_array(operand):
                    base = self.base(operand)
                    last[base] = max(last.get(base, 0), self._through_loops(base, user))
        return last

    def values(self) -> Iterator[Value]:
        for region, nodes in self.nodes.items():
            yield from region.params
            yield from (value for node in nodes for value in node.results)

    def closed(self, roots: set[Value], arrays_only: bool = False) -> set[Value]:
        """Extend a set of roots to a fixed point, by those that share a value with it."""
        groups = [
            {root for root in reached if not arrays_only or isinstance(root.type, Array)}
            for reached in set(map(self.memory.reach, self.values()))
            if len(reached) > 1
        ]
        roots = set(roots)
        while grown := [group for group in groups if group & roots and not group <= roots]:
            roots.update(*grown)
        return roots
