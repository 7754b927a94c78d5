"""Live-variable analysis of structured code without jumps, by gen and kill sets."""

from dataclasses import field

import gast

from tostatic.program.quick_dataclass import dataclass
from .names import Uses, header_uses, uses
from .nodes import COMPOUND, Block, Node, blocks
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

    def header(self, node: Node) -> Uses:
        """The names in a statement outside its blocks. `mark_unbound` has noted most of them."""
        if not hasattr(node, "uses"):
            node.uses = header_uses(node)
            if stop := getattr(node, "stop", None):
                node.uses.add(stop)
        found: Uses = node.uses
        return found

    def block(self, block: Block) -> Summary:
        total = Summary()
        for summary in map(self.statement, block):
            total.exposed |= summary.exposed - total.killed
            total.killed |= summary.killed
            total.written |= summary.written
        return total

    def statement(self, node: Node) -> Summary:
        if node not in self._summaries:
            self._summaries[node] = self.summarise(node)
        return self._summaries[node]

    def summarise(self, node: Node) -> Summary:
        header = self.header(node)
        if type(node) not in COMPOUND:
            return Summary(header.reads, header.stores | header.fixed, header.writes)
        if type(node) is gast.Try:
            return self._summarise_try(node)
        inner = [self.block(block) for block in blocks(node)]
        exposed = set().union(*(summary.exposed for summary in inner)) - bound_on_entry(node)
        killed = inner[0].killed & inner[1].killed if type(node) is gast.If else set()
        written = header.writes.union(*(summary.written for summary in inner))
        return Summary(header.reads | exposed, killed, written)

    def handler(self, node: Node) -> Summary:
        """Of an `except` clause, which binds its name first and unbinds it last."""
        body, name = self.block(node.body), {node.name.id} if node.name else set()
        classes = uses(node.type).reads if node.type else set()
        return Summary(classes | (body.exposed - name), body.killed | name, body.written | name)

    def _summarise_try(self, node: Node) -> Summary:
        """An error may come before any store, so nothing is bound for a handler or a `finally`."""
        ways = [self.block([*node.body, *node.orelse]), *map(self.handler, node.handlers)]
        final = self.block(node.finalbody)
        return Summary(
            final.exposed.union(*(way.exposed for way in ways)),
            final.killed | set.intersection(*(way.killed for way in ways)),
            final.written.union(*(way.written for way in ways)),
        )
