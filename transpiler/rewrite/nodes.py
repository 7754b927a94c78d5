"""Walks gast trees, one scope at a time."""

import ast
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import gast

from .reserved import HOOKS

Node: TypeAlias = Any  # gast makes its classes at import time, so they have no static types.
Block: TypeAlias = list[Node]

# Python reads at most 100 levels of indentation, and each level costs stack frames to run.
MAX_NESTING = 20

SCOPES = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda, gast.ClassDef)
LOOPS = (gast.For, gast.While)
TRIES = (gast.Try, gast.TryStar)
_STATEMENTS_AND_CLAUSES = (gast.stmt, gast.ExceptHandler, gast.match_case)


def located(node: Node, at: Node) -> Node:
    node.lineno, node.col_offset = at.lineno, at.col_offset
    node.end_lineno, node.end_col_offset = at.end_lineno, at.end_col_offset
    return node


def clone(tree: Any) -> Any:
    """A deep copy of a node or a block. What the passes have noted on a node is shared."""
    if type(tree) is list:
        return [*map(clone, tree)]
    if not isinstance(tree, ast.AST):
        return tree
    made = type(tree).__new__(type(tree))
    vars(made).update({name: clone(value) for name, value in vars(tree).items()})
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
    return isinstance(node, SCOPES) and not hasattr(node, "generated")


def children(node: Node) -> list[Node]:
    found = []
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST) and value._fields:
            found.append(value)
    return found


def body_of(scope: Node) -> Block:
    return [scope.body] if type(scope) is gast.Lambda else list(scope.body)


def header_of(scope: Node) -> list[Node]:
    """The expressions that run where a function or class is defined, annotations apart."""
    if type(scope) is gast.ClassDef:
        return [*scope.decorator_list, *scope.bases, *scope.keywords]
    defaults = filter(None, (*scope.args.defaults, *scope.args.kw_defaults))
    return [*getattr(scope, "decorator_list", ()), *defaults]


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Every node under `nodes`, except those in the bodies of the user's functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        pending += header_of(node) if is_user_scope(node) else children(node)
        yield node


def header_parts(node: Node) -> list[Node]:
    """The children of a compound statement or of a clause, but for its statements and clauses."""
    return [part for part in children(node) if not isinstance(part, _STATEMENTS_AND_CLAUSES)]


def walk_header(node: Node) -> Iterator[Node]:
    """As `walk` for one statement, but it leaves out the blocks that the statement holds."""
    if fields := block_fields(node):
        for holder in {holder for holder, _ in fields} | {node}:
            yield holder
            yield from walk(header_parts(holder))
    else:
        yield from walk([node])


def block_fields(node: Node) -> list[tuple[Node, str]]:
    """Where a compound statement keeps the blocks that run in its own scope."""
    if isinstance(node, SCOPES) or not (hasattr(node, "body") or type(node) is gast.Match):
        return []
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    own = [(node, field) for field in ("body", "orelse", "finalbody") if hasattr(node, field)]
    return own + [(clause, "body") for clause in clauses]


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
        mapped += rule(map_blocks(node, lambda inner: map_statements(inner, rule)))
    return mapped


def split_docstring(block: Block) -> tuple[Block, Block]:
    first = block[0] if block else None
    value = first.value if isinstance(first, gast.Expr) else None
    count = int(isinstance(value, gast.Constant) and isinstance(value.value, str))
    return block[:count], block[count:]


def iterated(node: Node) -> Node:
    """Note that a loop runs over this very expression."""
    node.is_iterated = True
    return node
