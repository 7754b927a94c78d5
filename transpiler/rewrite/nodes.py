"""Walks gast trees, one scope at a time."""

import ast
from collections.abc import Callable
from typing import Any, TypeAlias

import gast

from .reserved import HOOKS

Node: TypeAlias = Any  # gast makes its classes at import time, so they have no static types.
Block: TypeAlias = list[Node]

# Python reads at most 100 levels of indentation, and each level costs stack frames to run.
MAX_NESTING = 20

SCOPES = frozenset({gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda, gast.ClassDef})
LOOPS = (gast.For, gast.While)
TRIES = (gast.Try, gast.TryStar)
_WITH_ELSE = frozenset({gast.If, gast.AsyncFor, *LOOPS})
COMPOUND = _WITH_ELSE | {gast.With, gast.AsyncWith, gast.Match, *TRIES}
_STATEMENTS_AND_CLAUSES = (gast.stmt, gast.ExceptHandler, gast.match_case)

# These fields hold no node, or only an operator or a context.
_LEAF_FIELDS = {"arg", "attr", "conversion", "ctx", "id", "kind", "op", "type_comment"}
CHILD_FIELDS: dict[Any, tuple[str, ...]] = {
    each: tuple(field for field in each._fields if field not in _LEAF_FIELDS)
    for name, each in vars(gast).items()
    if isinstance(each, type) and issubclass(each, ast.AST) and each is not vars(ast).get(name)
} | {gast.Constant: ()}
"""For each class of gast's, the fields that may hold children. Other objects are not walked."""

new_node: Callable[[Any], Node] = ast.AST.__new__
"""A node of the given class with no fields. Giving it a `__dict__` is quicker than `__init__`."""


def located(node: Node, at: Node) -> Node:
    node.lineno, node.col_offset = at.lineno, at.col_offset
    node.end_lineno, node.end_col_offset = at.end_lineno, at.end_col_offset
    return node


def clone(tree: Any) -> Any:
    """A deep copy of a node or a block. What the passes have noted on a node is shared."""
    if type(tree) is list:
        return [clone(each) for each in tree]
    if (fields := CHILD_FIELDS.get(type(tree))) is None:
        return tree
    made = new_node(type(tree))
    made.__dict__ = values = tree.__dict__.copy()
    for field in fields:
        values[field] = clone(values[field])
    return made


def is_hook(node: Node) -> bool:
    return type(node) is gast.Attribute and is_name(node.value, HOOKS)


def is_hook_call(node: Node, name: str) -> bool:
    return type(node) is gast.Call and is_hook(node.func) and node.func.attr == name


def is_name(node: Node, *names: str) -> bool:
    return type(node) is gast.Name and node.id in names


def last_name(node: Node) -> str:
    """The last word of a name such as `sys.exit`."""
    return str(getattr(node, "attr", "") or getattr(node, "id", ""))


def parameters(function: Node) -> list[Node]:
    args = function.args
    listed = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter for parameter in listed if parameter]


def is_user_scope(node: Node) -> bool:
    return type(node) in SCOPES and not hasattr(node, "generated")


def children(node: Node) -> list[Node]:
    found = []
    for field in CHILD_FIELDS[type(node)]:
        value = getattr(node, field)
        if type(value) in CHILD_FIELDS:
            found.append(value)
        elif value and type(value) is list:
            found += [item for item in value if type(item) in CHILD_FIELDS]
    return found


def body_of(scope: Node) -> Block:
    return [scope.body] if type(scope) is gast.Lambda else list(scope.body)


def header_of(scope: Node) -> list[Node]:
    """The expressions that run where a function or class is defined, annotations apart."""
    if type(scope) is gast.ClassDef:
        return [*scope.decorator_list, *scope.bases, *scope.keywords]
    defaults = filter(None, (*scope.args.defaults, *scope.args.kw_defaults))
    return [*getattr(scope, "decorator_list", ()), *defaults]


def walk(nodes: list[Node]) -> list[Node]:
    """Every node under `nodes`, except those in the bodies of the user's functions and classes."""
    pending, found = list(nodes), []
    while pending:
        node = pending.pop()
        found.append(node)
        if type(node) in SCOPES and is_user_scope(node):
            pending += header_of(node)
        elif type(node) is not gast.Name or node.annotation:
            pending += children(node)
    return found


def header_parts(node: Node) -> list[Node]:
    """The children of a compound statement or of a clause, but for its statements and clauses."""
    return [part for part in children(node) if not isinstance(part, _STATEMENTS_AND_CLAUSES)]


def walk_header(node: Node) -> list[Node]:
    """As `walk` for one statement, but it leaves out the blocks that the statement holds."""
    if type(node) not in COMPOUND:
        return walk([node])
    holders = [node, *clauses(node)]
    return holders + walk([part for holder in holders for part in header_parts(holder)])


def clauses(node: Node) -> list[Node]:
    return [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]


def block_fields(node: Node) -> list[tuple[Node, str]]:
    """Where a compound statement keeps the blocks that run in its own scope."""
    if type(node) in _WITH_ELSE:
        return [(node, "body"), (node, "orelse")]
    if type(node) not in COMPOUND:
        return []
    own = [(node, field) for field in ("body", "orelse", "finalbody") if hasattr(node, field)]
    return own + [(clause, "body") for clause in clauses(node)]


def blocks(node: Node) -> list[Block]:
    return [getattr(holder, field) for holder, field in block_fields(node)]


def map_blocks(node: Node, change: Callable[[Block], Block]) -> Node:
    for holder, field in block_fields(node):
        if block := getattr(holder, field):
            setattr(holder, field, change(block) or [located(gast.Pass(), block[0])])
    return node


def map_statements(block: Block, rule: Callable[[Node], Block]) -> Block:
    """Replace each statement of this scope by what `rule` makes of it, innermost first."""
    mapped = []
    for node in block:
        if type(node) in COMPOUND:
            map_blocks(node, lambda inner: map_statements(inner, rule))
        mapped += rule(node)
    return mapped


def all_statements(block: Block) -> Block:
    """The statements of this scope, at every depth."""
    found = list(block)
    for node in found:
        if type(node) in COMPOUND:
            found += [each for inner in blocks(node) for each in inner]
    return found


def split_docstring(block: Block) -> tuple[Block, Block]:
    first = block[0] if block else None
    value = first.value if isinstance(first, gast.Expr) else None
    count = int(isinstance(value, gast.Constant) and isinstance(value.value, str))
    return block[:count], block[count:]


def iterated(node: Node) -> Node:
    """Note that a loop runs over this very expression."""
    node.is_iterated = True
    return node
