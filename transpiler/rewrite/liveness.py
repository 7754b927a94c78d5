"""Live-variable analysis of structured code without jumps, by gen and kill sets."""

from dataclasses import dataclass, field

import gast

from .names import Uses, header_uses
from .nodes import Block, Node, block_fields, blocks
from .unbound import bound_on_entry


@dataclass
class Summary:
    """What a statement or block does to variables, whatever is live after it."""

    exposed: set[str] = field(default_factory=set)  # Upward-exposed: may be read before a store.
    killed: set[str] = field(default_factory=set)  # Is bound here on every path.
    written: set[str] = field(default_factory=set)  # Is bound here on some path.

    def live_before(self, live_after: set[str]) -> set[str]:
        return self.exposed | (live_after - self.killed)


class Liveness:
    """Summarises each statement once, so that nested loops need no fixed point."""

    def __init__(self) -> None:
        self._summaries: dict[Node, Summary] = {}
        self._headers: dict[Node, Uses] = {}

    def header(self, node: Node) -> Uses:
        if node not in self._headers:
            self._headers[node] = header_uses(node)
            if stop := getattr(node, "stop", None):
                self._headers[node].add(stop)
        return self._headers[node]

    def block(self, block: Block) -> Summary:
        total = Summary()
        for summary in map(self.statement, block):
            total.exposed |= summary.exposed - total.killed
            total.killed |= summary.killed
            total.written |= summary.written
        return total

    def statement(self, node: Node) -> Summary:
        if node not in self._summaries:
            self._summaries[node] = self._summarise(node)
        return self._summaries[node]

    def _summarise(self, node: Node) -> Summary:
        header = self.header(node)
        if not block_fields(node):
            return Summary(header.reads, header.stores | header.fixed, header.writes)
        inner = [self.block(block) for block in blocks(node)]
        exposed = set().union(*(summary.exposed for summary in inner)) - bound_on_entry(node)
        killed = inner[0].killed & inner[1].killed if type(node) is gast.If else set()
        written = header.writes.union(*(summary.written for summary in inner))
        return Summary(header.reads | exposed, killed, written)
