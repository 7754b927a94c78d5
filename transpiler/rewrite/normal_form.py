"""The normal form of a function: desugared, without jumps, and as a tree of `Statement`s.

The recorder and the Python tier both run it. So a statement, with the variables that are live
there, is a point at which either can take over from the other. See docs/deoptimisation.md.
"""

from __future__ import annotations

import ast
import copy
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from types import CodeType
from typing import Any

import gast

from tostatic.program.location import Location
from .build import assign, constant, load
from .code import Original, editable, is_rewritten
from .liveness import Liveness
from .names import COMPREHENSIONS, FunctionScope, uses
from .nodes import (
    LOOPS,
    PREFIX,
    Block,
    Node,
    blocks,
    is_hook,
    is_name,
    last_name,
    located,
    split_docstring,
    walk,
)
from .pipeline import deep_stack, normalize, obstacle
from .source import NoSource, find_definition
from .waiting import Adapted, number_calls, number_sources

Names = frozenset[str]

# Methods and functions of pandas and numexpr that look names up in their caller's frame.
_READ_THE_FRAME = ("query", "eval", "evaluate")
MOST_EXPRESSIONS = 50_000  # Rewriting as many takes some seconds, before any budget can end it.
_forms: dict[tuple[CodeType, str, str], NormalForm | NoSource] = {}


class TooLong(NoSource):
    """The function is not rewritten, as that alone would take too long."""


def normal_form(code: CodeType, module_globals: dict[str, Any]) -> NormalForm:
    """Raises `NoSource` if the function has no source, or none that both tiers could share."""
    key = code, code.co_filename, code.co_qualname  # Equal code may be in another file or class.
    if key not in _forms:
        try:
            with deep_stack():
                _forms[key] = NormalForm(code, module_globals)
        except NoSource as error:
            _forms[key] = copy.copy(error)  # A copy has no traceback, which would keep frames.
    if isinstance(found := _forms[key], NoSource):
        raise copy.copy(found)
    return found


class NormalForm:
    def __init__(self, code: CodeType, module_globals: dict[str, Any]) -> None:
        if is_rewritten(code):
            raise NoSource(f"`{code.co_name}` has been converted")
        definition = find_definition(code, module_globals)
        if sum(isinstance(node, ast.expr) for node in ast.walk(definition.node)) > MOST_EXPRESSIONS:
            raise TooLong(f"it has more than {MOST_EXPRESSIONS:,} expressions")
        self.code, self.original = code, Original(code, definition)
        self.function = function = editable(definition, code)
        if type(function) is gast.Lambda:
            self.function = function = _as_definition(function)
        self.scope = scope = FunctionScope(function, definition.class_name)
        if obstacle(function, scope) or _must_stay_whole(function, scope):
            raise NoSource(f"`{code.co_name}` cannot be run one statement at a time")
        self.is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
        self.delegates = any(type(node) is gast.YieldFrom for node in walk(function.body))
        _name_the_receiver(function.body, scope)
        body = normalize(split_docstring(function.body)[1], scope)
        self.result = _take_result(body, scope)
        bound = uses(*body).writes - scope.uses.globals
        self.returned = next((name for name in bound if name.startswith(f"{PREFIX}returned")), "")
        self.variables = frozenset(bound | scope.parameters | set(code.co_freevars))
        # Closures share these, so they are the same cells in both tiers.
        self.cells = frozenset(scope.uses.captured & self.variables | set(code.co_freevars))
        self.named_in_text = _named_in_text(body)
        self.liveness = Liveness()
        self.statements: list[Statement] = []  # All of them, at every depth.
        self.body = self.block(body, None)
        hidden = scope.uses.inline | {scope.receiver or ""} | self.named_in_text
        self.always_live = self.cells | (hidden & self.variables)
        _find_live(self.body, Names([self.result]), Names())

    def block(self, nodes: Block, parent: Statement | None) -> list[Statement]:
        """The statements of a block. A marker from `mark_unstaged` is merged into the next."""
        block: list[Statement] = []
        refusal = ""
        for node in nodes:
            if type(node) is gast.Expr and is_hook_call(node.value, "unstaged"):
                refusal = node.value.args[0].value
            else:
                block.append(Statement(self, node, parent, block, refusal))
                refusal = ""
        nodes[:] = [each.node for each in block]
        return block


class Statement:
    def __init__(
        self,
        form: NormalForm,
        node: Node,
        parent: Statement | None,
        block: list[Statement],
        refusal: str,
    ) -> None:
        self.form, self.node, self.parent, self.block = form, node, parent, block
        self.refusal = refusal  # What it is, if it can never be recorded.
        self.index, self.number = len(block), len(form.statements)
        self.path: tuple[Statement, ...] = (*parent.path, self) if parent else (self,)
        self.depth = len(self.path) - 1
        self.live_before = self.live_after = Names()
        self.live_on_error = Names()  # What a handler or a `finally` around it may go on to read.
        self.is_loop, self.is_for = isinstance(node, LOOPS), type(node) is gast.For
        self.is_if, self.is_try = type(node) is gast.If, type(node) is gast.Try
        self.has_stop = bool(getattr(node, "stop", None))
        self.is_yield = type(node) is gast.If and is_hook_call(node.test, "yield_")
        self.calls = number_calls(node, form.variables - form.cells - form.scope.uses.inline)
        self.source: int | Adapted = 0  # What a `for` loop runs over, made of these operands:
        self.operands: list[Node] = []
        if self.is_for:
            self.source, self.operands = number_sources(node)
        form.statements.append(self)
        self.blocks = [form.block(block, self) for block in blocks(node)]

    def __repr__(self) -> str:
        return f"line {self.node.lineno}"

    @property
    def location(self) -> Location:
        code = self.form.code
        return Location(code.co_filename, self.node.lineno, code.co_name)

    def walk(self) -> Iterator[Statement]:
        yield self
        for block in self.blocks:
            for each in block:
                yield from each.walk()

    @cached_property
    def repeats(self) -> bool:
        """Whether it has a loop or a comprehension."""
        return any(isinstance(node, LOOPS + COMPREHENSIONS) for node in walk([self.node]))

    @property
    def rest_repeats(self) -> bool:
        """Whether it or a later statement of its block does."""
        return self.index <= self.block[0]._last_to_repeat

    @cached_property
    def _last_to_repeat(self) -> int:
        return max((each.index for each in self.block if each.repeats), default=-1)

    @cached_property
    def calls_in_header(self) -> bool:
        """Whether a `for` loop runs over a generator, or over the result of a call but `range`."""
        calls = [node for node in self.operands if type(node) in (gast.Call, gast.GeneratorExp)]
        return not all(is_name(getattr(node, "func", None), "range") for node in calls)

    @cached_property
    def reads(self) -> Names:
        """The variables that it mentions, other than to assign them."""
        stops = [each.node.stop for each in self.walk() if getattr(each.node, "stop", None)]
        named = self.form.named_in_text if _frame_readers([self.node]) else Names()
        return self.form.variables & (uses(self.node, *stops).reads | named)

    @cached_property
    def writes(self) -> Names:
        return self.form.variables & uses(self.node).writes

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(sorted(self.writes & self.live_after))

    @cached_property
    def yields(self) -> bool:
        return any(each.is_yield for each in self.walk())

    @cached_property
    def stores_into(self) -> Names:
        """The variables that it subscripts on the left of an assignment."""
        parts = (node for node in walk([self.node]) if type(node) is gast.Subscript)
        owners = (node.value for node in parts if type(node.ctx) is gast.Store)
        return Names(node.id for node in walk([*owners]) if type(node) is gast.Name)

    @cached_property
    def may_retype_array(self) -> bool:
        """Whether it looks as if it changed the shape, the dtype or the flags of an array."""
        parts = (node for node in walk([self.node]) if type(node) is gast.Attribute)
        return any(
            node.attr in ("setflags", "flags")
            or (node.attr in ("shape", "dtype", "strides") and type(node.ctx) is gast.Store)
            for node in parts
        )

    @cached_property
    def captures(self) -> Names:
        """The variables that closures or generators made in it may read later."""
        return self.form.variables & uses(self.node).captured

    @cached_property
    def leads_to_raise(self) -> bool:
        """Whether it is on an error path: in a handler, or before a `raise` or `sys.exit`."""
        if self.parent and any(self.block is block for block in self.parent.blocks[3:]):
            return True
        rest = [each.node for each in self.block[self.index :]]
        called = (getattr(node.value, "func", None) for node in rest if type(node) is gast.Expr)
        return gast.Raise in map(type, rest) or not {"exit", "quit"}.isdisjoint(
            map(last_name, called)
        )

    @cached_property
    def must_survive_interrupt(self) -> bool:
        """Whether a `try` around it has a handler or a `finally` that Ctrl-C would lead to."""
        node = self.parent.node if self.parent and self.parent.is_try else None
        if node and not hasattr(node, "context"):
            types = [handler.type for handler in node.handlers]
            names = {*map(last_name, walk([*filter(None, types)]))}
            if node.finalbody or None in types or names & {"KeyboardInterrupt", "BaseException"}:
                return True
        return bool(self.parent and self.parent.must_survive_interrupt)

    @cached_property
    def can_run_whole(self) -> bool:
        """Whether CPython may run it. A generator would hide a `StopIteration` from a `try`."""
        return not (self.yields and any(each.is_try for each in self.path[:-1]))

    @cached_property
    def rebinds_early(self) -> frozenset[str]:
        """The variables that it reads, and may rebind before its last step."""
        header = self.form.liveness.header(self.node)
        targets = walk(getattr(self.node, "targets", []))
        stores_too = any(type(node) in (gast.Attribute, gast.Subscript) for node in targets)
        return frozenset(header.reads & (header.writes if stores_too else header.inline))


def is_hook_call(node: Node, name: str) -> bool:
    return type(node) is gast.Call and is_hook(node.func) and node.func.attr == name


def _as_definition(function: Node) -> Node:
    body = [located(gast.Return(function.body), function.body)]
    return located(gast.FunctionDef(PREFIX, function.args, body, [], None, None, []), function)


def _must_stay_whole(function: Node, scope: FunctionScope) -> bool:
    """It has private variables, looks at its frame, or resizes an array in place."""
    nodes = list(walk(function.body))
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


def _frame_readers(block: Block) -> Block:
    calls = (node for node in walk(block) if type(node) is gast.Call)
    return [node for node in calls if last_name(node.func) in _READ_THE_FRAME]


def _named_in_text(body: Block) -> Names:
    """The words in a function's strings, if it has a call such as `table.query("age > @limit")`."""
    constants = walk(body) if _frame_readers(body) else ()
    texts = (node.value for node in constants if type(node) is gast.Constant)
    return Names(word for text in texts if type(text) is str for word in re.findall(r"\w+", text))


def _find_live(block: list[Statement], live: Names, on_error: Names) -> None:
    """Backward liveness, from what is `live` after the block and after an error in it."""
    for each in reversed(block):
        form = each.form
        before = form.variables & form.liveness.statement(each.node).live_before(set(live))
        each.live_on_error, kept = on_error, on_error | form.always_live
        each.live_before, each.live_after = before | kept, live | kept
        if each.is_loop or each.is_if:
            inner_live, inner_errors = before | live if each.is_loop else live, on_error
        else:  # Any part of a `try` may follow any other.
            exposed = (form.liveness.block(nodes).exposed for nodes in blocks(each.node)[1:])
            handled = form.liveness.header(each.node).reads.union(*exposed)
            inner_live, inner_errors = live, on_error | live | (form.variables & handled)
        for inner in each.blocks:
            _find_live(inner, inner_live, inner_errors)
        live = before
