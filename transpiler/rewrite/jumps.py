"""Jump elimination: `break`, `continue`, `return` and a loop's `else` become flags and tests.

A jump cannot leave a nested function, so this pass runs before blocks are outlined.
"""

from collections import deque
from dataclasses import replace

import gast

from tostatic.program.quick_dataclass import dataclass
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
    walk,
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
    if isinstance(node, TRIES):
        handled = (exits(handler.body) for handler in node.handlers)
        return exits([*node.body, *node.orelse]).union(*handled)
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
            if pending and context.depth < MAX_NESTING:
                _absorb_rest(node, pending)
            if isinstance(node, LOOPS):
                ways = exits(node.body) & {"return"} | {NEXT}
                if NEXT not in _statement_exits(node) and _is_endless(node):
                    ways.remove(NEXT)
                current += self.loop(node, inner, pending)
            else:
                ways = _statement_exits(node)
                current += self.statement(node, inner)
            if NEXT not in ways:
                break
            if pending and ways != {NEXT}:
                jumps |= ways - {NEXT}
                current = []
                lowered.append(branch(negation(self.any_taken(jumps, context, node)), current, []))
        return lowered

    def statement(self, node: Node, context: _JumpContext) -> Block:
        if type(node) in JUMPS:
            return self.jump(node, context)
        if isinstance(node, TRIES):
            self.guard_clauses(node, context)
        return [map_blocks(node, lambda block: self.block(block, context))]

    def guard_clauses(self, node: Node, context: _JumpContext) -> None:
        """A jump out of a `try` skips its `else`. An error in a clean-up cancels the jump."""
        ways = exits(node.body)
        jumps = ways - {NEXT}
        if node.orelse and ways != {NEXT} and not hasattr(node, "context"):
            test = negation(self.any_taken(jumps, context, node)) if NEXT in ways else None
            node.orelse = [branch(test, node.orelse, [])] if test else []
        for handler in node.handlers if jumps and any(map(_cleans_up, walk(node.body))) else ():
            flags = (context.flags[jump] for jump in sorted(jumps))
            handler.body[:0] = [self.set_flag(flag, False, handler) for flag in flags]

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


def _cleans_up(node: Node) -> bool:
    return isinstance(node, TRIES) and bool(node.finalbody or hasattr(node, "context"))


def _absorb_rest(node: Node, rest: deque[Node]) -> None:
    """When one arm always jumps, what follows the statement belongs to the other arm."""
    if type(node) is gast.If:
        arms = [(node.body, node.orelse), (node.orelse, node.body)]
        heirs = [other for jumping, other in arms if _always_jumps(jumping)]
    elif type(node) is gast.Try and not _cleans_up(node):
        heirs = [node.orelse] * all(_always_jumps(handler.body) for handler in node.handlers)
    else:
        return
    for block in heirs:
        block.extend(rest)
        rest.clear()
