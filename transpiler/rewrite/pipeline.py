"""The order of the rewriting passes, and the test for functions that they must leave alone."""

from collections.abc import Iterable
from functools import partial

import gast

from . import statements
from .build import assign, declare, hook, load
from .control_flow import outline_blocks
from .expressions import Expressions
from .jumps import NEXT, exits, lower_jumps, returns_early
from .names import FunctionScope, uses
from .nodes import (
    TRIES,
    Block,
    Node,
    body_of,
    is_name,
    located,
    map_statements,
    split_docstring,
    walk,
)
from .patterns import lower_match
from .unbound import mark_unbound


def obstacle(function: Node, scope: FunctionScope) -> tuple[str, Node] | None:
    """The construct, in words and as a node, whose meaning outlining would change; else None."""
    found = scope.uses
    if names := found.globals & (found.fixed | found.inline):
        return f"this way of binding the global `{min(names)}`", function
    for node in walk(body_of(function)):
        if is_name(node, "locals", "eval", "exec") and node.id not in scope.locals:
            return f"a use of `{node.id}`", node
        if type(node) is gast.Call and is_name(node.func, "vars", "dir") and not node.args:
            return f"a use of `{node.func.id}()`", node
        if isinstance(node, TRIES) and exits(node.finalbody) - {NEXT}:
            return "a jump out of a `finally` block", node
        if type(node) is gast.Try and _rebinds_classes(node):
            return "an `except` clause whose own `try` assigns a name in it", node
        if type(node) in (gast.ExceptHandler, gast.withitem) and _expects_unbound(node):
            return "code that catches `UnboundLocalError`", getattr(node, "context_expr", node)
    return None


def _rebinds_classes(attempt: Node) -> bool:
    """The recorder has to know what a `try` catches before it records the body."""
    found = uses(*(handler.type for handler in attempt.handlers if handler.type))
    return bool(found.inline or found.reads & uses(*attempt.body).writes)


def _expects_unbound(clause: Node) -> bool:
    """In a body that error is a `NameError`, which a hook converts only as it leaves the body."""
    caught = clause.context_expr if type(clause) is gast.withitem else clause.type
    return bool(caught) and any(is_name(node, "UnboundLocalError") for node in walk([caught]))


def rewrite_function(function: Node, scope: FunctionScope) -> None:
    """Rewrite, in place, a `def` or lambda that has no `obstacle`, and yields only by statement."""
    if type(function) is gast.Lambda:
        function.body = Expressions(scope).visit(function.body)
        return
    docstring, body = split_docstring(function.body)
    body = [*fresh_keywords(function), *to_hooks(normalize(body, scope), scope, function)]
    function.body = docstring + declarations(scope, function) + body
    function.body = function.body or [located(gast.Pass(), function)]


def normalize(body: Block, scope: FunctionScope) -> Block:
    """The first half: desugar, and remove the jumps. The result is still plain Python."""
    body = _simplify(body, scope)
    if returns_early(body) and NEXT in exits(body):
        body.append(located(gast.Return(None), body[-1]))
    body = statements.cut_chains(body, scope)
    body = lower_jumps(body, scope)
    return mark_unbound(body, scope)


def to_hooks(body: Block, scope: FunctionScope, at: Node, live: Iterable[str] = ()) -> Block:
    """The second half: make blocks and expressions hook calls. `live` is live after the body."""
    body = Expressions(scope).visit_all(outline_blocks(body, scope, set(live)))
    return [*(declare(name, at) for name in sorted(scope.assigned_by_hook & scope.locals)), *body]


def fresh_keywords(function: Node) -> Block:
    """Python itself makes the dict of `**keywords`, and the body may change it."""
    if not (keywords := function.args.kwarg):
        return []
    return [assign(keywords.id, hook("fresh", load(keywords.id, function), at=function))]


def declarations(scope: FunctionScope, at: Node) -> Block:
    declared = ((gast.Global, scope.uses.globals), (gast.Nonlocal, scope.uses.nonlocals))
    return [located(node_type(sorted(names)), at) for node_type, names in declared if names]


def _simplify(body: Block, scope: FunctionScope) -> Block:
    for scoped_rule in (lower_match, statements.lower_with, statements.push_yield):
        body = map_statements(body, partial(scoped_rule, scope=scope))
    for rule in (
        statements.drop_declaration,
        statements.split_delete,
        statements.lower_assert,
        statements.lower_raise,
        statements.mark_unstaged,
    ):
        body = map_statements(body, rule)
    return body
