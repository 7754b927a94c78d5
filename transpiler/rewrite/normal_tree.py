"""The syntax tree of a function's normal form, and the variables that each statement uses."""

from __future__ import annotations

import ast
import re
from types import CodeType

import gast

from .build import assign, constant, load
from .code import Original, editable
from .errors import TooLong, Unsuitable
from .liveness import Liveness
from .names import FunctionScope
from .nodes import (
    LOOPS,
    Block,
    Node,
    blocks,
    is_hook_call,
    is_name,
    last_name,
    located,
    split_docstring,
    walk,
    walk_header,
)
from .pipeline import normalize, obstacle
from .reserved import HOOKS, PREFIX, Adapted
from .source import Definition
from .waiting import number_calls, number_sources

Names = frozenset[str]

# Methods and functions of pandas and numexpr that look names up in their caller's frame.
_READ_THE_FRAME = ("query", "eval", "evaluate")
MOST_EXPRESSIONS = 50_000  # Rewriting as many takes some seconds, before any budget can end it.


class NormalTree:
    """`NormalForm` explains the attributes that it has too."""

    def __init__(self, code: CodeType, definition: Definition) -> None:
        if _is_too_long(definition):
            raise TooLong(f"it has more than {MOST_EXPRESSIONS:,} expressions")
        self.code, self.definition, self.original = code, definition, Original(code, definition)
        self.function = function = editable(definition, code)
        if type(function) is gast.Lambda:
            self.function = function = _as_definition(function)
        self.scope = scope = FunctionScope(function, definition.class_name)
        nodes = walk(function.body)
        if obstacle(function, scope) or _must_stay_whole(nodes, scope):
            raise Unsuitable(f"`{code.co_name}` cannot be run one statement at a time")
        self.delegates = gast.YieldFrom in map(type, nodes)
        _name_the_receiver(function.body, scope)
        body = normalize(split_docstring(function.body)[1], scope)
        self.result = _take_result(body, scope)
        self.liveness = Liveness()
        self.bound = self.liveness.block(body).written - scope.uses.globals
        self.variables = frozenset(self.bound | scope.parameters | set(code.co_freevars))
        self.cells = frozenset(scope.uses.captured & self.variables | set(code.co_freevars))
        self.frame_names = tuple(sorted({*self.variables, HOOKS}))
        self.named_in_text = _named_in_text(body) if _reads_the_frame(nodes) else Names()
        self.stable = self.variables - self.cells - scope.uses.inline  # No callee rebinds these.
        self.steps: list[Step] = []  # All of them, at every depth.
        self.body = self.block(body)
        hidden = scope.uses.inline | {scope.receiver or ""} | self.named_in_text
        self.always_live = self.cells | (hidden & self.variables)
        self._find_live(self.body, Names([self.result]), Names())

    def block(self, nodes: Block) -> list[Step]:
        """The statements of a block. A marker from `mark_unstaged` is merged into the next."""
        block: list[Step] = []
        refusal = ""
        for node in nodes:
            if type(node) is gast.Expr and is_hook_call(node.value, "unstaged"):
                refusal = node.value.args[0].value
            else:
                block.append(Step(self, node, refusal))
                refusal = ""
        nodes[:] = [each.node for each in block]
        return block

    def _find_live(self, block: list[Step], live: Names, on_error: Names) -> None:
        """Backward liveness, from what is `live` after the block and after an error in it."""
        liveness, kept = self.liveness, on_error | self.always_live
        for each in reversed(block):
            before = self.variables & liveness.statement(each.node).live_before(set(live))
            each.live_on_error = on_error
            each.live_before, each.live_after = before | kept, live | kept
            if isinstance(each.node, (*LOOPS, gast.If)):
                inner_live = live if type(each.node) is gast.If else before | live
                inner_errors = on_error
            else:  # Any part of a `try` may follow any other.
                exposed = (liveness.block(nodes).exposed for nodes in blocks(each.node)[1:])
                handled = each.header.reads.union(*exposed)
                inner_live, inner_errors = live, on_error | live | (self.variables & handled)
            for inner in each.blocks:
                self._find_live(inner, inner_live, inner_errors)
            live = before


class Step:
    """The syntax of the `Statement` that has the same number. That class explains the names."""

    def __init__(self, tree: NormalTree, node: Node, refusal: str) -> None:
        self.node, self.refusal, self.number = node, refusal, len(tree.steps)
        self.header = tree.liveness.header(node)
        self.parts = walk_header(node)  # The nodes that are in none of its blocks.
        self.live_before = self.live_after = self.live_on_error = Names()
        self.calls = number_calls(node, tree.stable)
        self.source: int | Adapted = 0
        self.operands: list[Node] = []
        if type(node) is gast.For:
            self.source, self.operands = number_sources(node)
        tree.steps.append(self)
        self.blocks = [tree.block(block) for block in blocks(node)]
        inner = [each for block in self.blocks for each in block]
        named = tree.named_in_text and _reads_the_frame(self.parts)
        reads = self.header.reads | tree.named_in_text if named else self.header.reads
        self.reads: Names = (tree.variables & reads).union(*(each.reads for each in inner))
        writes = tree.variables & self.header.writes
        self.writes: Names = writes.union(*(each.writes for each in inner))

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(sorted(self.writes & self.live_after))


def _is_too_long(definition: Definition) -> bool:
    if len(definition.file_text) <= MOST_EXPRESSIONS:  # That is quicker to count.
        return False
    return sum(isinstance(node, ast.expr) for node in ast.walk(definition.node)) > MOST_EXPRESSIONS


def _as_definition(function: Node) -> Node:
    body = [located(gast.Return(function.body), function.body)]
    return located(gast.FunctionDef(PREFIX, function.args, body, [], None, None, []), function)


def _must_stay_whole(nodes: list[Node], scope: FunctionScope) -> bool:
    """It has private variables, looks at its frame, or resizes an array in place."""
    called = [getattr(node.value, "func", None) for node in nodes if type(node) is gast.Expr]
    return (
        any(scope.mangled(name) != name for name in scope.locals)
        or not {"_getframe", "currentframe"}.isdisjoint(map(last_name, nodes))
        or any(getattr(each, "attr", "") == "resize" for each in called)
    )


def _name_the_receiver(body: Block, scope: FunctionScope) -> None:
    """`super()` looks for its arguments in the frame, which a piece of a function does not have."""
    for node in walk(body) if scope.receiver else ():
        if type(node) is gast.Call and is_name(node.func, "super") and not node.args:
            node.args = [load("__class__", node), load(scope.receiver or "", node)]


def _take_result(body: Block, scope: FunctionScope) -> str:
    """Remove the last `return`, and give the variable that has the result instead."""
    value: Node = body.pop().value if body and type(body[-1]) is gast.Return else None
    if type(value) is gast.Name and value.id in scope.made:
        return str(value.id)
    name = scope.new_name("result")
    if value or body:
        body.append(assign(name, value or constant(None, body[-1])))
    return name


def _reads_the_frame(nodes: list[Node]) -> bool:
    return any(last_name(node.func) in _READ_THE_FRAME for node in nodes if type(node) is gast.Call)


def _named_in_text(body: Block) -> Names:
    """The words in a function's strings, for a call such as `table.query("age > @limit")`."""
    texts = (node.value for node in walk(body) if type(node) is gast.Constant)
    return Names(word for text in texts if type(text) is str for word in re.findall(r"\w+", text))
