"""Outlining: each block of an `if`, a loop or a `try` becomes a nested function, handed to a hook.

Such a function is called a body. It shares a variable with the code around it only if the variable
is live on entry or on exit. The rest are its locals, so a recorded loop carries no temporaries.
"""

from dataclasses import field

import gast

from tostatic.program.quick_dataclass import dataclass
from .build import (
    assign,
    constant,
    declare,
    define,
    hook,
    load,
    negation,
    statement,
    thunk,
    tuple_of,
)
from .liveness import Liveness
from .names import FunctionScope, uses
from .nodes import Block, Node, is_name, iterated, located, map_blocks

Names = set[str]


@dataclass
class Frame:
    """The names seen while one function, the user's or a body, is being built."""

    written: Names = field(default_factory=set)  # By its own statements.
    needed: Names = field(default_factory=set)  # Read by it, or shared with the bodies within.

    def declarations(self, own: Names, at: Node) -> Block:
        return [declare(name, at) for name in sorted((own & self.needed) - self.written)]


class Outliner:
    """Outlines the blocks from last to first, as liveness is a backward analysis.

    In each method, `live` is what is live after the code, and `kept` what is live all through it.
    """

    def __init__(self, scope: FunctionScope, liveness: Liveness) -> None:
        self.scope, self.liveness = scope, liveness

    def outline(self, body: Block, live: Names) -> Block:
        """The body of the user's function, or of a region."""
        if not body:
            return body
        scope, found = self.scope, self.scope.uses
        kept = found.captured | found.inline | found.nonlocals | {scope.receiver or ""}
        frame = Frame(written=set(scope.parameters))
        outlined = self.block(body, live, kept, frame)
        return frame.declarations(scope.locals | scope.made, body[0]) + outlined

    def block(self, block: Block, live: Names, kept: Names, frame: Frame) -> Block:
        parts = []
        for node in reversed(block):
            before = self.liveness.statement(node).live_before(live)
            parts.append(self.statement(node, live, before, kept, frame))
            live = before
        return [node for part in reversed(parts) for node in part]

    def statement(self, node: Node, live: Names, before: Names, kept: Names, frame: Frame) -> Block:
        header = self.liveness.header(node)
        frame.needed |= header.reads
        if type(node) is gast.For:
            frame.written |= header.inline
            return self.for_(node, before, kept, frame)
        if type(node) is gast.While:
            return self.while_(node, before, kept, frame)
        if type(node) is gast.Try:
            return self.try_(node, live, kept, frame)
        frame.written |= header.writes
        if type(node) is not gast.If:  # An exception may cut any of its blocks short.
            return [map_blocks(node, lambda block: self.block(block, live, kept | before, frame))]
        if is_name(node.test, "__debug__") or hasattr(node, "marks"):  # Python decides these.
            return [map_blocks(node, lambda block: self.block(block, live, kept, frame))]
        then = self.function("then", node.body, live, kept, frame, node.test)
        orelse = node.orelse and self.function("else", node.orelse, live, kept, frame, node.test)
        return _hand_over("if_", [node.test, then, orelse], node, node.test)

    def for_(self, node: Node, live: Names, kept: Names, frame: Frame) -> Block:
        at = node.target
        if type(at) is gast.Name and at.id not in live | kept | self.scope.uses.globals:
            body = self.function("body", node.body, live, kept, frame, at, at.id)
        else:
            item = self.scope.new_name("item")
            take = located(gast.Assign([node.target], load(item, at), None), at)
            body = self.function("body", [take, *node.body], live, kept, frame, at, item)
        stop = node.stop and thunk(node.stop)
        return _hand_over("for_", [iterated(node.iter), body, stop], node, node.iter)

    def while_(self, node: Node, live: Names, kept: Names, frame: Frame) -> Block:
        at = node.test
        test = hook("truth", at, at=at) if node.stop or type(at) is gast.BoolOp else at
        function = thunk(test)
        if bound := uses(test).inline:  # In a lambda, `:=` would bind a local of the lambda.
            frame.needed |= bound
            body = [located(gast.Nonlocal(sorted(bound)), at), located(gast.Return(test), at)]
            function = define(self.scope.new_name("test"), [], body, at)
        if node.stop and type(at) is gast.Constant and at.value:
            function = thunk(negation(node.stop))
        elif node.stop:
            *first, both = _hand_over("and_", [negation(node.stop), function], at, at)
            body = [*first, located(gast.Return(both.value), at)]
            function = define(self.scope.new_name("test"), [], body, at)
        loop_body = self.function("body", node.body, live, kept, frame, at)
        return _hand_over("while_", [function, loop_body], node, at)

    def try_(self, node: Node, live: Names, kept: Names, frame: Frame) -> Block:
        """What a later block may read is kept all through the blocks that an error can leave."""
        at = located(gast.Pass(), node)
        at.end_lineno, at.end_col_offset = at.lineno, at.col_offset
        final = self.liveness.block(node.finalbody)
        after, guarded = final.live_before(live), kept | final.exposed
        handled = [self.liveness.handler(each).live_before(after) for each in node.handlers]
        succeeded = self.liveness.block(node.orelse).live_before(after)
        body = self.function("try", node.body, succeeded, guarded.union(*handled), frame, at)
        handlers = [self.handler(each, after, guarded, frame) for each in node.handlers]
        clauses = [
            tuple_of([thunk(each.type) if each.type else constant(None, at), load(f.name, at)], at)
            for each, f in zip(node.handlers, handlers, strict=True)
        ]
        orelse = node.orelse and self.function("else", node.orelse, after, guarded, frame, at)
        last = node.finalbody and self.function("finally", node.finalbody, live, kept, frame, at)
        entered = [load(node.context, at)] if hasattr(node, "context") else []
        arguments = [body, tuple_of(clauses, at), orelse, last, *entered]
        first, *rest = _hand_over("try_", arguments, node, at)
        return [first, *handlers, *rest]

    def handler(self, node: Node, live: Names, kept: Names, frame: Frame) -> Node:
        """A function of the exception. If others see its name, that is unbound as in Python."""
        name, body, at = node.name and node.name.id, node.body, node.type or node.body[0]
        if name and name not in live | kept:
            return self.function("except", body, live, kept, frame, at, name)
        error = self.scope.new_name("error")
        if name:
            target = located(gast.Name(name, gast.Del(), None, None), at)
            unbind = [assign(name, constant(None, at)), located(gast.Delete([target]), at)]
            body = [assign(name, load(error, at)), located(gast.Try(body, [], [], unbind), at)]
        return self.function("except", body, live, kept, frame, at, error)

    def function(
        self, role: str, block: Block, live: Names, kept: Names, outer: Frame, at: Node, *args: str
    ) -> Node:
        """Outline `block`. Of what it writes, it shares what may be read outside or next time."""
        summary = self.liveness.block(block)
        written = (summary.written - self.scope.uses.globals) | set(args)
        shared = (written & (summary.exposed | live | kept)) - set(args)
        frame = Frame(written=set(args))
        body = self.block(block, live, kept, frame)
        body[:0] = frame.declarations(written - shared, at)
        if assigned := sorted(shared & frame.written):
            body.insert(0, located(gast.Nonlocal(assigned), at))
        outer.needed |= (frame.needed - written) | shared
        return define(self.scope.new_name(role), list(args), body, at)


def _hand_over(name: str, arguments: list[Node], node: Node, header_end: Node) -> Block:
    """Define the functions among `arguments`, then call the hook from the statement's header."""
    at = located(gast.Pass(), header_end)
    at.lineno, at.col_offset = node.lineno, node.col_offset
    functions = [argument for argument in arguments if type(argument) is gast.FunctionDef]
    values = [
        load(argument.name, at) if argument in functions else argument or constant(None, at)
        for argument in arguments
    ]
    return [*functions, statement(hook(name, *values, at=at))]
