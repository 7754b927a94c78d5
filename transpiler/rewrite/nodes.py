"""Building and walking gast trees. Every new node takes the position of the user's own."""

import ast
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any  # gast makes its classes at import time, so they have no static types.
Block: TypeAlias = list[Node]

HOOKS = "__ts__"
PREFIX = "_ts_"
# Python reads at most 100 levels of indentation, and each level costs stack frames to run.
MAX_NESTING = 20

DEFS = (gast.FunctionDef, gast.AsyncFunctionDef)
FUNCTIONS = (*DEFS, gast.Lambda)
SCOPES = (*FUNCTIONS, gast.ClassDef)
LOOPS = (gast.For, gast.While)
TRIES = (gast.Try, gast.TryStar)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)


def located(node: Node, at: Node) -> Node:
    node.lineno, node.col_offset = at.lineno, at.col_offset
    node.end_lineno, node.end_col_offset = at.end_lineno, at.end_col_offset
    return node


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


def is_hook(node: Node) -> bool:
    return type(node) is gast.Attribute and is_name(node.value, HOOKS)


def is_name(node: Node, *names: str) -> bool:
    return type(node) is gast.Name and node.id in names


def statement(value: Node) -> Node:
    return located(gast.Expr(value), value)


def assign(name: str, value: Node) -> Node:
    return located(gast.Assign([store(name, value)], value, None), value)


def branch(test: Node, body: Block, orelse: Block) -> Node:
    return located(gast.If(test, body, orelse), test)


def signature(names: list[str], at: Node) -> Node:
    args = [located(gast.Name(name, gast.Param(), None, None), at) for name in names]
    return gast.arguments(args, [], None, [], [], None, [])


def parameters(function: Node) -> list[Node]:
    args = function.args
    listed = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter for parameter in listed if parameter]


def thunk(body: Node, *names: str) -> Node:
    """A generated lambda. Unlike the user's, it counts as part of the function around it."""
    node = located(gast.Lambda(signature(list(names), body), body), body)
    node.generated = True
    return node


def declare(name: str, at: Node) -> Node:
    """`name: object` makes a variable local to a function and leaves it unbound."""
    return located(gast.AnnAssign(store(name, at), load("object", at), None, 1), at)


def define(name: str, names: list[str], body: Block, at: Node) -> Node:
    node = located(gast.FunctionDef(name, signature(names, at), body, [], None, None, []), at)
    node.generated = True
    return node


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
