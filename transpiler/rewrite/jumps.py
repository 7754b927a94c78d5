"""Jump elimination: `break`, `continue`, `return` and a loop's `else` become flags and tests.

A jump cannot leave a nested function, so this pass runs before blocks are outlined.
"""

from collections import deque
from dataclasses import dataclass, replace

import gast

from .build import assign, branch, constant, hook_attribute, load, negation
from .names import FunctionScope
from .nodes import (
    LOOPS,
    MAX_NESTING,
    TRIES,
    Block,
    Node,
    blocks,
    located,
    map_blocks,
    map_statements,
)

NEXT = "next"
JUMPS = {gast.Break: "break", gast.Continue: "continue", gast.Return: "return"}


def exits(block: Block) -> set[str]:
    """How control may leave `block`, exceptions apart: by which jumps, or on to `NEXT`."""
    found: set[str] = set()
    for node in block:
        ways = _statement_exits(node)
        found |= ways - {NEXT}
        if NEXT not in ways:
            return found
    return found | {NEXT}


def _statement_exits(node: Node) -> set[str]:
    if type(node) in JUMPS:
        return {JUMPS[type(node)]}
    if type(node) is gast.Raise:
        return set()
    if type(node) is gast.If:
        return exits(node.body) | exits(node.orelse)
    if isinstance(node, LOOPS):
        inner = exits(node.body)
        ways = (inner & {"return"}) | (set() if _is_endless(node) else exits(node.orelse))
        return ways | {NEXT} if "break" in inner else ways
    return {NEXT}.union(*map(exits, blocks(node)))


def _is_endless(loop: Node) -> bool:
    return type(loop) is gast.While and type(loop.test) is gast.Constant and bool(loop.test.value)


def _always_jumps(block: Block) -> bool:
    ways = exits(block)
    return bool(ways) and NEXT not in ways


def returns_early(body: Block) -> bool:
    return "return" in exits(body[:-1] if body and type(body[-1]) is gast.Return else body)


def lower_jumps(body: Block, scope: FunctionScope) -> Block:
    """Remove every jump but a last `return`. A loop that can be left early gains a `stop` test."""
    lowering = _Lowering(scope)
    flags = {"return": scope.new_name("returned")} if returns_early(body) else {}
    lowered = lowering.block(body, _JumpContext(flags))
    if flags:
        first, last = body[0], body[-1]
        start = assign(lowering.result, hook_attribute("UNSET", first))
        end = located(gast.Return(load(lowering.result, last)), last)
        lowered = [start, lowering.set_flag(flags["return"], False, first), *lowered, end]
    return map_statements(lowered, lowering.drop_untested)


@dataclass(frozen=True)
class _JumpContext:
    """What surrounds a block: the flag for each jump out of it, and how deeply it is nested."""

    flags: dict[str, str]
    depth: int = 0
    catching: bool = False  # An enclosing `try` or `with` may stop an exception.


class _Lowering:
    def __init__(self, scope: FunctionScope) -> None:
        self.scope = scope
        self.result = scope.new_name("result")
        self.tested: set[str] = set()
        self.settings: dict[Node, str] = {}

    def set_flag(self, flag: str, value: bool, at: Node) -> Node:
        node = assign(flag, constant(value, at))
        self.settings[node] = flag
        return node

    def drop_untested(self, node: Node) -> Block:
        return [] if node in self.settings and self.settings[node] not in self.tested else [node]

    def any_taken(self, jumps: set[str], context: _JumpContext, at: Node) -> Node:
        flags = [context.flags[jump] for jump in sorted(jumps)]
        self.tested.update(flags)
        tests = [load(flag, at) for flag in flags]
        return located(gast.BoolOp(gast.Or(), tests), at) if len(tests) > 1 else tests[0]

    def block(self, block: Block, context: _JumpContext) -> Block:
        """Lower a block. The code after each possible jump gets a test; the tests do not nest."""
        inner = replace(context, depth=context.depth + 1)
        pending = deque(block)
        lowered: Block = []
        current = lowered
        jumps: set[str] = set()
        while pending:
            node = pending.popleft()
            if type(node) is gast.If and pending and context.depth < MAX_NESTING:
                _absorb_rest(node, pending)
            if isinstance(node, LOOPS):
                ways = exits(node.body) & {"return"} | {NEXT}
                if NEXT not in _statement_exits(node) and _is_endless(node):
                    ways.remove(NEXT)
                current += self.loop(node, inner, pending)
            else:
                ways = _statement_exits(node)
                current += self.statement(node, ways - {NEXT}, inner)
            if NEXT not in ways:
                break
            if pending and ways != {NEXT}:
                jumps |= ways - {NEXT}
                current = []
                lowered.append(branch(negation(self.any_taken(jumps, context, node)), current, []))
        return lowered

    def statement(self, node: Node, jumps: set[str], context: _JumpContext) -> Block:
        if type(node) in JUMPS:
            return self.jump(node, context)
        if not isinstance(node, (gast.With, *TRIES)):
            return [map_blocks(node, lambda block: self.block(block, context))]
        if jumps and type(node) is gast.With and len(node.items) > 1:
            node.body = [located(gast.With(node.items[1:], node.body, None), node)]
            node.items = node.items[:1]
        if getattr(node, "orelse", None) and (early := exits(node.body) - {NEXT}):
            node.orelse = [branch(negation(self.any_taken(early, context, node)), node.orelse, [])]
        map_blocks(node, lambda block: self.block(block, replace(context, catching=True)))
        cleans_up = type(node) is gast.With or node.finalbody
        return [self.cancelling(node, jumps, context) if jumps and cleans_up else node]

    def cancelling(self, node: Node, jumps: set[str], context: _JumpContext) -> Node:
        """Clear the flags if a clean-up raises, since in Python that cancels a pending jump."""
        if not context.catching:
            return node
        cancel = [self.set_flag(context.flags[jump], False, node) for jump in sorted(jumps)]
        handler = gast.ExceptHandler(None, None, [*cancel, located(gast.Raise(None, None), node)])
        return located(gast.Try([node], [located(handler, node)], [], []), node)

    def jump(self, node: Node, context: _JumpContext) -> Block:
        flag = context.flags.get(JUMPS[type(node)])
        if flag is None:
            return [node]
        taken = self.set_flag(flag, True, node)
        if type(node) is gast.Return:
            return [assign(self.result, node.value or constant(None, node)), taken]
        return [taken]

    def loop(self, node: Node, context: _JumpContext, pending: deque[Node]) -> Block:
        """Lower a loop, and put its `else` block at the front of `pending`."""
        jumps = exits(node.body) - {NEXT}
        own = {jump: self.scope.new_name(jump) for jump in sorted(jumps - {"return"})}
        context = replace(context, flags=context.flags | own)
        orelse, node.orelse = node.orelse, []
        map_blocks(node, lambda block: self.block(block, context))
        if "continue" in own:
            node.body.insert(0, self.set_flag(own["continue"], False, node))
        stops = jumps - {"continue"}
        node.stop = self.any_taken(stops, context, node) if stops else None
        if "break" not in own:
            pending.extendleft(reversed(orelse))
            return [node]
        if orelse:
            pending.appendleft(branch(negation(load(own["break"], node)), orelse, []))
        return [self.set_flag(own["break"], False, node), node]


def _absorb_rest(node: Node, rest: deque[Node]) -> None:
    """When one arm always jumps, what follows the `if` belongs to the other arm."""
    for jumping, other in ((node.body, node.orelse), (node.orelse, node.body)):
        if _always_jumps(jumping):
            other.extend(rest)
            rest.clear()
