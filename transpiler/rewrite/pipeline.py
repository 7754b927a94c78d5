"""The passes in their order, and the functions that they must not touch."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import gast

from tostatic.runtime.forks import NO_FORK
from . import statements
from .control_flow import stage_control_flow
from .expressions import Expressions
from .jumps import NEXT, exits, lower_jumps, returns_early
from .names import Scope
from .nodes import (
    TRIES,
    Block,
    Node,
    assign,
    body_of,
    declare,
    hook,
    is_name,
    load,
    map_statements,
    placed,
    split_docstring,
    walk,
)
from .unbound import mark_unbound

_EXTRA_FRAMES = 20_000


@contextmanager
def deep_stack() -> Iterator[None]:
    """Room to walk any tree that Python parses: a long sum or `elif` chain is a deep one."""
    with NO_FORK:  # The limit is that of all threads.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def obstacle(function: Node, scope: Scope) -> tuple[str, Node] | None:
    """What, and where, would change its meaning if the function's blocks became functions."""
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
        if type(node) in (gast.ExceptHandler, gast.withitem) and _expects_unbound(node):
            return "code that catches `UnboundLocalError`", getattr(node, "context_expr", node)
    return None


def _expects_unbound(clause: Node) -> bool:
    """In a body the error starts as a `NameError`, and is only put right as it leaves a hook."""
    caught = clause.context_expr if type(clause) is gast.withitem else clause.type
    return bool(caught) and any(is_name(node, "UnboundLocalError") for node in walk([caught]))


def rewrite_function(function: Node, scope: Scope) -> None:
    """Rewrite, in place, a `def` or lambda that has no `obstacle`, and yields only by statement."""
    if type(function) is gast.Lambda:
        function.body = Expressions(scope).visit(function.body)
        return
    docstring, body = split_docstring(function.body)
    body = _simplify(body, scope)
    if returns_early(body) and NEXT in exits(body):
        body.append(placed(gast.Return(None), body[-1]))
    body = statements.cut_chains(body, scope)
    body = lower_jumps(body, scope)
    body = mark_unbound(body, scope)
    body = stage_control_flow(body, scope)
    body = Expressions(scope).visit_all(body)
    body[:0] = [declare(name, function) for name in sorted(scope.assigned_by_hook & scope.locals)]
    if keywords := function.args.kwarg:  # Python makes this dict, and the body may change it.
        made = hook("fresh", load(keywords.id, function), at=function)
        body.insert(0, assign(keywords.id, made))
    declared = ((gast.Global, scope.uses.globals), (gast.Nonlocal, scope.uses.nonlocals))
    head = [placed(kind(sorted(names)), function) for kind, names in declared if names]
    function.body = docstring + head + body or [placed(gast.Pass(), function)]


def _simplify(body: Block, scope: Scope) -> Block:
    for rule in (
        statements.drop_declaration,
        statements.split_delete,
        statements.lower_assert,
        statements.mark_unstaged,
    ):
        body = map_statements(body, rule)
    return map_statements(body, lambda node: statements.push_yield(node, scope))
