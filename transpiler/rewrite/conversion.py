"""Copies of Python's own trees as gast trees, and the other way.

They equal those of gast's converters, which take four times as long: a third of all rewriting.
Only three things differ between the trees. In gast a parameter is a `Name`, so is the name in an
`except` clause, and a node has the fields of the newest Python.
"""

import ast
from typing import Any

import gast

from .nodes import CHILD_FIELDS, Node, new_node

_PAIRS = [(getattr(ast, t.__name__), t) for t in CHILD_FIELDS if t.__name__ in vars(ast)]
_PAIRS += [(ast.arg, gast.Name)]
# Operators and contexts have no content, so one node of each serves all trees.
_GAST_LEAVES = {own: made() for own, made in _PAIRS if not (made._fields or made._attributes)}
_OWN_LEAVES = {type(leaf): own() for own, leaf in _GAST_LEAVES.items()}
# For each class: the one that it becomes, the fields that may hold nodes, and the fields to add.
_TO_GAST = {
    own: (
        made,
        [field for field in (*CHILD_FIELDS[made], "ctx", "op") if field in own._fields],
        [field for field in made._fields if field not in own._fields],
    )
    for own, made in _PAIRS
}
_TO_OWN = {made: (own, fields) for own, (made, fields, _) in _TO_GAST.items() if own is not ast.arg}


def to_gast(node: Any) -> Node:
    """It takes a tree without `unknown_syntax`, or any value of a field in one."""
    node_type = type(node)
    if node_type in _GAST_LEAVES or node_type not in _TO_GAST:
        return _GAST_LEAVES.get(node_type, node)
    made_type, fields, added = _TO_GAST[node_type]
    made = new_node(made_type)
    made.__dict__ = values = node.__dict__.copy()
    for field in added:
        values[field] = [] if field == "type_params" else None
    for field in fields:
        value = values[field]
        values[field] = [to_gast(v) for v in value] if type(value) is list else to_gast(value)
    if node_type is ast.arg:
        made.id, made.ctx = values.pop("arg"), gast.Param()
    elif node_type is ast.ExceptHandler and node.name:
        made.name = gast.Name(node.name, gast.Store(), None, None)
    return made


def from_gast(node: Node) -> Any:
    """A part of the tree that is Python's own already is shared, and not copied."""
    node_type = type(node)
    if node_type is gast.Name:  # It is the commonest by far.
        return _name_from_gast(node)
    if node_type in _OWN_LEAVES or node_type not in _TO_OWN:
        return _OWN_LEAVES.get(node_type, node)
    made_type, fields = _TO_OWN[node_type]
    made = new_node(made_type)
    made.__dict__ = values = node.__dict__.copy()
    for field in fields:
        value = values[field]
        values[field] = [from_gast(v) for v in value] if type(value) is list else from_gast(value)
    if node_type is gast.ExceptHandler and node.name:
        made.name = node.name.id
    return made


def _name_from_gast(node: Node) -> Any:
    context = type(node.ctx)
    made = new_node(ast.arg if context is gast.Param else ast.Name)
    made.__dict__ = values = node.__dict__.copy()
    if context is gast.Param:
        values["arg"], values["annotation"] = node.id, from_gast(node.annotation)
    else:
        values["ctx"] = _OWN_LEAVES[context]
    return made
