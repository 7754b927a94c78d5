"""Liveness over blocks without jumps: which variables hold a value that may still be read."""

from dataclasses import dataclass, field

import gast

from .names import Uses, header_uses
from .nodes import Block, Node, block_fields, blocks
from .unbound import bound_on_entry


@dataclass
class Flow:
    """What a statement or block does to variables, whatever is live after it."""

    exposed: set[str] = field(default_factory=set)  # May be read before it is bound here.
    killed: set[str] = field(default_factory=set)  # Is bound here on every path.
    written: set[str] = field(default_factory=set)  # Is bound here on some path.

    def live_before(self, live_after: set[str]) -> set[str]:
        return self.exposed | (live_after - self.killed)


class Liveness:
    """Summarises each statement once, so that nested loops need no fixed point."""

    def __init__(self) -> None:
        self._flows: dict[Node, Flow] = {}
        self._headers: dict[Node, Uses] = {}

    def header(self, node: Node) -> Uses:
        if node not in self._headers:
            self._headers[node] = header_uses(node)
            if stop := getattr(node, "stop", None):
                self._headers[node].add(stop)
        return self._headers[node]

    def block(self, block: Block) -> Flow:
        total = Flow()
        for flow in map(self.statement, block):
            total.exposed |= flow.exposed - total.killed
            total.killed |= flow.killed
            total.written |= flow.written
        return total

    def statement(self, node: Node) -> Flow:
        if node not in self._flows:
            self._flows[node] = self._summarise(node)
        return self._flows[node]

    def _summarise(self, node: Node) -> Flow:
        header = self.header(node)
        if not block_fields(node):
            return Flow(header.reads, header.stores | header.fixed, header.writes)
        inner = [self.block(block) for block in blocks(node)]
        exposed = set().union(*(flow.exposed for flow in inner)) - bound_on_entry(node)
        killed = inner[0].killed & inner[1].killed if type(node) is gast.If else set()
        written = header.writes.union(*(flow.written for flow in inner))
        return Flow(header.reads | exposed, killed, written)
