"""Desugaring: each rule reduces one statement to simpler ones, before blocks are outlined."""

import gast

from .build import assign, branch, call, constant, hook, load, negation, statement, store
from .names import FunctionScope
from .nodes import MAX_NESTING, Block, Node, located, map_blocks

UNSTAGED = {
    gast.TryStar: "an `except*` clause",
    gast.ClassDef: "a `class` statement",
    gast.AsyncFunctionDef: "an `async` function",
}


def marker(what: str, at: Node) -> Node:
    return statement(hook("unstaged", constant(what, at), at=at))


def mark_unstaged(node: Node) -> Block:
    """Put a call of the `unstaged` hook before a statement that cannot be recorded."""
    return [marker(UNSTAGED[type(node)], node), node] if type(node) in UNSTAGED else [node]


def drop_declaration(node: Node) -> Block:
    """Drop `global`, `nonlocal` and annotations of names, which must not move into a body."""
    if type(node) is gast.AnnAssign and node.value:
        return [located(gast.Assign([node.target], node.value, None), node)]
    annotates_name = type(node) is gast.AnnAssign and type(node.target) is gast.Name
    return [] if annotates_name or type(node) in (gast.Global, gast.Nonlocal) else [node]


def split_delete(node: Node) -> Block:
    """`del a, b` becomes one statement for each target."""
    if type(node) is not gast.Delete:
        return [node]
    parts = []
    for target in node.targets:
        if isinstance(target, gast.Tuple | gast.List):
            parts += split_delete(located(gast.Delete(target.elts), node))
        else:
            parts.append(located(gast.Delete([target]), node))
    return parts


def lower_assert(node: Node) -> Block:
    """`assert t, m` becomes `if __debug__: if not t: raise AssertionError(m)`."""
    if type(node) is not gast.Assert:
        return [node]
    error = call(load("AssertionError", node), *filter(None, [node.msg]), at=node)
    check = branch(negation(node.test), [located(gast.Raise(error, None), node)], [])
    return [branch(load("__debug__", node), [check], [])]


def lower_raise(node: Node) -> Block:
    """A hook attaches the cause. Another one announces a bare `raise`, which has no operand."""
    if type(node) is not gast.Raise:
        return [node]
    if node.cause:
        node.exc, node.cause = hook("caused", node.exc, node.cause, at=node), None
    return [node] if node.exc else [statement(hook("reraise", at=node)), node]


def lower_with(node: Node, scope: FunctionScope) -> Block:
    """Each item of a `with` becomes a `try`, whose `context` is the variable of what is entered.

    The `else` block of such a statement is a clean-up, so it also runs after a jump.
    """
    if type(node) is not gast.With:
        return [node]
    body: Block = node.body
    for item in reversed(node.items):
        at, name = item.context_expr, scope.new_name("context")
        if item.optional_vars:
            value = hook("entered", load(name, at), at=at)
            body = [located(gast.Assign([item.optional_vars], value, None), at), *body]
        failing, leaving = (statement(hook(h, load(name, at), at=at)) for h in ("abort", "exit_"))
        handler = located(gast.ExceptHandler(None, None, [failing]), at)
        attempt = located(gast.Try(body, [handler], [leaving], []), node)
        attempt.context = name
        body = [assign(name, hook("enter", at, at=at)), attempt]
    return body


def is_yield_statement(node: Node) -> bool:
    return type(node) is gast.Expr and isinstance(node.value, gast.Yield | gast.YieldFrom)


def push_yield(node: Node, scope: FunctionScope) -> Block:
    """`yield v` hands `v` to the consumer, and returns if the consumer wants no more."""
    if not is_yield_statement(node):
        return [node]

    def push(value: Node) -> Block:
        return [branch(hook("yield_", value, at=node), [located(gast.Return(None), node)], [])]

    if type(node.value) is gast.Yield:
        return push(node.value.value or constant(None, node))
    item = scope.new_name("item")
    loop = gast.For(store(item, node), node.value.value, push(load(item, node)), [], None)
    return [located(loop, node)]


def cut_chains(block: Block, scope: FunctionScope) -> Block:
    """Cut each long `elif` chain into short ones in a row, each enabled by the one before."""
    result = []
    for node in block:
        arms = [node]
        while type(arms[-1]) is gast.If and [type(n) for n in arms[-1].orelse[-1:]] == [gast.If]:
            arms.append(arms[-1].orelse[-1])
        pieces = [node]
        for start in range(MAX_NESTING, len(arms), MAX_NESTING):
            arm, flag = arms[start], scope.new_name("unmatched")
            result.append(assign(flag, constant(False, arm.test)))
            pieces.append(branch(load(flag, arm.test), arms[start - 1].orelse, []))
            arms[start - 1].orelse = [assign(flag, constant(True, arm.test))]
        result += [map_blocks(piece, lambda inner: cut_chains(inner, scope)) for piece in pieces]
    return result
