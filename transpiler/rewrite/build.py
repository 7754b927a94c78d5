"""Constructors of gast nodes. Every new node takes the position of one of the user's."""

import gast

from .nodes import Block, Node, located, new_node
from .reserved import HOOKS

_LOAD, _STORE = gast.Load(), gast.Store()


def _made(node_type: type, fields: dict[str, object], at: Node) -> Node:
    """The quick way to make a node, for the classes of which a hook call consists."""
    fields["lineno"], fields["col_offset"] = at.lineno, at.col_offset
    fields["end_lineno"], fields["end_col_offset"] = at.end_lineno, at.end_col_offset
    node = new_node(node_type)
    node.__dict__ = fields
    return node


def load(name: str, at: Node) -> Node:
    return _made(
        gast.Name, {"id": name, "ctx": _LOAD, "annotation": None, "type_comment": None}, at
    )


def store(name: str, at: Node) -> Node:
    node = load(name, at)
    node.ctx = _STORE
    return node


def constant(value: object, at: Node) -> Node:
    return _made(gast.Constant, {"value": value, "kind": None}, at)


def tuple_of(items: list[Node], at: Node) -> Node:
    return located(gast.Tuple(items, gast.Load()), at)


def call(function: Node, *args: Node, at: Node) -> Node:
    return _made(gast.Call, {"func": function, "args": [*args], "keywords": []}, at)


def negation(test: Node) -> Node:
    return located(gast.UnaryOp(gast.Not(), test), test)


def hook_attribute(name: str, at: Node) -> Node:
    node = _made(gast.Attribute, {"value": load(HOOKS, at), "attr": name, "ctx": _LOAD}, at)
    if at.end_lineno != at.lineno:  # Python reports a method call on its attribute's last line.
        node.end_lineno, node.end_col_offset = at.lineno, at.col_offset
    return node


def hook(name: str, *args: Node, at: Node) -> Node:
    return _made(gast.Call, {"func": hook_attribute(name, at), "args": [*args], "keywords": []}, at)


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
