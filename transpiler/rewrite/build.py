"""Constructors of gast nodes. Every new node takes the position of one of the user's."""

import gast

from .nodes import Block, Node, located
from .reserved import HOOKS


def load(name: str, at: Node) -> Node:
    return located(gast.Name(name, gast.Load(), None, None), at)


def store(name: str, at: Node) -> Node:
    return located(gast.Name(name, gast.Store(), None, None), at)


def constant(value: object, at: Node) -> Node:
    return located(gast.Constant(value, None), at)


def tuple_of(items: list[Node], at: Node) -> Node:
    return located(gast.Tuple(items, gast.Load()), at)


def call(function: Node, *args: Node, at: Node) -> Node:
    return located(gast.Call(function, list(args), []), at)


def negation(test: Node) -> Node:
    return located(gast.UnaryOp(gast.Not(), test), test)


def hook_attribute(name: str, at: Node) -> Node:
    node = located(gast.Attribute(load(HOOKS, at), name, gast.Load()), at)
    if at.end_lineno != at.lineno:  # Python reports a method call on its attribute's last line.
        node.end_lineno, node.end_col_offset = at.lineno, at.col_offset
    return node


def hook(name: str, *args: Node, at: Node) -> Node:
    return call(hook_attribute(name, at), *args, at=at)


def statement(value: Node) -> Node:
    return located(gast.Expr(value), value)


def assign(name: str, value: Node) -> Node:
    return located(gast.Assign([store(name, value)], value, None), value)


def branch(test: Node, body: Block, orelse: Block) -> Node:
    return located(gast.If(test, body, orelse), test)


def _signature(names: list[str], at: Node) -> Node:
    args = [located(gast.Name(name, gast.Param(), None, None), at) for name in names]
    return gast.arguments(args, [], None, [], [], None, [])


def thunk(body: Node, *names: str) -> Node:
    """A generated lambda. Unlike the user's, it counts as part of the function around it."""
    node = located(gast.Lambda(_signature(list(names), body), body), body)
    node.generated = True
    return node


def declare(name: str, at: Node) -> Node:
    """`name: object` makes a variable local to a function and leaves it unbound."""
    return located(gast.AnnAssign(store(name, at), load("object", at), None, 1), at)


def define(name: str, names: list[str], body: Block, at: Node) -> Node:
    node = located(gast.FunctionDef(name, _signature(names, at), body, [], None, None, []), at)
    node.generated = True
    return node
