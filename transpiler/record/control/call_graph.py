"""The control-flow graph of a recursive procedure, whose blocks end wherever it calls itself.

Only the branches and loops that hold such a call are taken apart. All others stay whole nodes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from typing import TypeAlias

from tostatic.program.editing import Editor, captures
from tostatic.program.ir import (
    Affine,
    Effects,
    Node,
    Op,
    Operand,
    Region,
    Spec,
    Value,
    define,
    values_in,
    with_binds,
)
from tostatic.program.ops import If, phis
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import BOOL, INT, ListOf
from tostatic.program.values import TRUE, as_operand, is_undefined


class SelfCall(Op, eq=False):
    """A call of the region `procedure` from inside it. No finished program holds one."""

    name = "self_call"
    procedure: Region

    def effects(self, *operands: Operand) -> Effects:
        return Effects(has_side_effects=True)


class Jump(NamedTuple):
    target: Block
    arguments: Sequence[Operand] = ()

    def given(self) -> dict[Value, Operand]:
        """What flows into each parameter of the target, and into each length that one binds."""
        found: dict[Value, Operand] = {}
        for param, argument in zip(self.target.params, self.arguments, strict=True):
            found[param] = argument
            found.update((length, argument.shape[axis]) for axis, length in param.binds)
        return found


class Branch(NamedTuple):
    test: Operand
    then: Block
    otherwise: Block


class Call(NamedTuple):
    entry: Jump
    continuation: Block  # Its parameters are the results of the call.


Terminator: TypeAlias = Jump | Branch | Call | None


@dataclass(eq=False)
class Block:
    params: tuple[Value, ...] = ()
    nodes: list[Node] = field(default_factory=list)
    terminator: Terminator = None

    def defined(self) -> list[Value]:
        return with_binds(value for node in self.nodes for value in node.results)

    def jumps(self) -> list[Jump]:
        """The ways on within the same call of the procedure."""
        end = self.terminator
        if isinstance(end, Branch):
            return [Jump(end.then), Jump(end.otherwise)]
        return [end] if isinstance(end, Jump) else []


class CallGraph:
    """`entry` takes the arguments, and `exit` the results. `blocks` has them in the source's order.

    `invariant` gives the lists that turn out to be one outer list throughout. `live` gives, for
    each block, the other values of the procedure that it or its successors need.
    """

    def __init__(self, procedure: Region, results: Sequence[Spec], initial: Sequence[Operand]):
        self._procedure = procedure
        self.entry, self.exit = Block(procedure.params), Block(define(results, procedure))
        self.start = Jump(self.entry, initial)
        self.blocks: list[Block] = []
        self._fill(self.entry, procedure.nodes, Jump(self.exit, procedure.results))
        self.calls = [b.terminator for b in self.blocks if isinstance(b.terminator, Call)]
        self.predecessors = Counter(jump.target for b in self.blocks for jump in b.jumps())
        self.values = {
            value
            for block in (*self.blocks, self.exit)
            for value in (*with_binds(block.params), *block.defined())
        }
        self.invariant = dict(self._invariant_lists())
        self.values -= self.invariant.keys()
        self.live = self._liveness()

    def _holds_call(self, node: Node) -> bool:
        ops = (each.op for each in Region(nodes=[node]).walk())
        return any(isinstance(op, SelfCall) and op.procedure is self._procedure for op in ops)

    def _fill(self, block: Block, nodes: Sequence[Node], last: Jump) -> Block:
        """Make `block` the first of those that run the nodes and then jump on."""
        first = block
        self.blocks.append(block)
        for node in nodes:
            if not self._holds_call(node):
                block.nodes.append(node)
                continue
            rest = Block(node.results)
            block.terminator = self._split(node, rest)
            self.blocks.append(block := rest)
        block.terminator = last
        return first

    def _split(self, node: Node, rest: Block) -> Terminator:
        if isinstance(node.op, SelfCall):
            return Call(Jump(self.entry, node.operands), rest)
        if isinstance(node.op, If):
            arms = [self._fill(Block(), arm.nodes, Jump(rest, arm.results)) for arm in node.regions]
            return Branch(node.test, *arms)
        body, tests = node.body, Region()
        counter, proceeds = define([Spec(INT), Spec(BOOL)], tests)
        editor, index = Editor(tests, node.at), Affine.of(counter)
        test = editor.both(proceeds, editor.scalar("less", BOOL.dtype, index, node.count))
        head, begin = Block((counter, proceeds, *body.carried), tests.nodes), Block()
        end = Block(terminator=Jump(rest, [*map(as_operand, body.carried)]))
        self.blocks += [head, begin, end]
        again = Jump(head, (Affine.of(body.index) + 1, *body.results))
        begin.terminator = Jump(self._fill(Block((body.index,)), body.nodes, again), [index])
        head.terminator = Branch(test, begin, end)
        return Jump(head, (Affine(0), TRUE, *node.initial))

    def _invariant_lists(self) -> Iterator[tuple[Value, Operand]]:
        """Copy propagation: the lists that only one list from outside the procedure flows into."""
        returns = [Jump(call.continuation, self.exit.params) for call in self.calls]
        jumps = [jump for block in self.blocks for jump in block.jumps()]
        sources: dict[Operand, list[Operand]] = defaultdict(list)
        for jump in (self.start, *jumps, *returns, *(call.entry for call in self.calls)):
            for param, argument in zip(jump.target.params, jump.arguments, strict=True):
                sources[param].append(argument)
        for phi in (phi for node in self._procedure.walk() for phi in phis(node)):
            sources[phi.result] = sources[phi.param] = list(phi.sources)
        outer = {each for each in self.start.arguments if isinstance(each.type, ListOf)}
        for value in (value for value in self.values if isinstance(value.type, ListOf)):
            seen: set[Operand] = {value}
            while more := {s for each in seen for s in sources.get(each, ())} - seen:
                seen |= more
            origins = {each for each in seen if each not in sources and not is_undefined(each)}
            if len(origins) == 1 and origins <= outer:
                yield value, origins.pop()

    def _own(self, operands: Iterable[Operand]) -> set[Value]:
        """The values of the procedure that the operands and their shapes consist of."""
        return {v for each in operands for v in values_in(each, *each.shape) if v in self.values}

    def _liveness(self) -> dict[Block, set[Value]]:
        live = {block: self._own(captures(Region(nodes=block.nodes))) for block in self.blocks}
        live[self.exit] = self._own(self.exit.params)
        total = -1
        while total != (total := sum(map(len, live.values()))):
            for block in reversed(self.blocks):
                needed, jumps, end = live[block], block.jumps(), block.terminator
                if isinstance(end, Branch):
                    needed |= self._own([end.test])
                if isinstance(end, Call):
                    needed |= live[end.continuation] - {*with_binds(end.continuation.params)}
                    jumps = [end.entry]
                for jump in jumps:
                    given = jump.given()
                    needed |= self._own([given.get(value, value) for value in live[jump.target]])
                needed.difference_update(block.defined())
        return live
