"""The order of the rewriting passes, and the test for functions that they must leave alone."""

from collections.abc import Callable, Iterable
from functools import partial

import gast

from . import statements
from .build import assign, declare, hook, load
from .control_flow import Outliner
from .expressions import Expressions
from .jumps import NEXT, exits, lower_jumps, returns_early
from .liveness import Liveness
from .names import FunctionScope, uses
from .nodes import (
    TRIES,
    Block,
    Node,
    all_statements,
    body_of,
    is_name,
    located,
    map_statements,
    split_docstring,
    walk,
)
from .patterns import lower_match
from .unbound import mark_unbound

_FRAME_USERS = ("locals", "eval", "exec")
_SUSPECTS = {gast.Call, gast.ExceptHandler, gast.withitem, *TRIES}


def obstacle(function: Node, scope: FunctionScope) -> tuple[str, Node] | None:
    """The construct, in words and as a node, whose meaning outlining would change; else None."""
    found = scope.uses
    if names := found.globals & (found.fixed | found.inline):
        return f"this way of binding the global `{min(names)}`", function
    for node in walk(body_of(function)):
        if type(node) not in _SUSPECTS and not (
            type(node) is gast.Name and node.id in _FRAME_USERS
        ):
            continue
        if type(node) is gast.Name and node.id not in scope.locals:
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
    body = to_hooks(normalize(body, scope), Outliner(scope, Liveness()), function)
    function.body = docstring + declarations(scope, function) + fresh_keywords(function) + body
    function.body = function.body or [located(gast.Pass(), function)]


def normalize(body: Block, scope: FunctionScope) -> Block:
    """The first half: desugar, and remove the jumps. The result is still plain Python."""
    body = _simplify(body, scope)
    if returns_early(body) and NEXT in exits(body):
        body.append(located(gast.Return(None), body[-1]))
    body = statements.cut_chains(body, scope)
    body = lower_jumps(body, scope)
    return mark_unbound(body, scope)


def to_hooks(body: Block, outliner: Outliner, at: Node, live: Iterable[str] = ()) -> Block:
    """The second half: make blocks and expressions hook calls. `live` is live after the body."""
    scope = outliner.scope
    body = Expressions(scope).visit_all(outliner.outline(body, set(live)))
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
    """A rule runs only if the function has a statement for it."""
    present = {*map(type, all_statements(body))}
    rules: list[tuple[Iterable[type], Callable[[Node], Block]]] = [
        ([gast.Match], partial(lower_match, scope=scope)),
        ([gast.With], partial(statements.lower_with, scope=scope)),
        ([gast.Expr], partial(statements.push_yield, scope=scope)),
        ([gast.AnnAssign, gast.Global, gast.Nonlocal], statements.drop_declaration),
        ([gast.Delete], statements.split_delete),
        ([gast.Assert], statements.lower_assert),
        ([gast.Raise], statements.lower_raise),
        (statements.UNSTAGED, statements.mark_unstaged),
    ]
    for node_types, rule in rules:
        if not present.isdisjoint(node_types):
            body = map_statements(body, rule)
    return body
