"""Traceback entries for an error in a program, which has no frames and knows only the line.

The calls that lead there, and the expression that has failed, are shown if the source allows one.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import TracebackType
from typing import Any, NamedTuple

from ..quiet import quietly
from .instrument import own_nodes
from .sites import Site

_DEEPEST = 6  # Of the calls that are followed.
_DIVISIONS = (ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


class _Function(NamedTuple):
    file: str
    name: str
    nodes: list[Any]


def entries_for(
    caller: TracebackType, site: Site | None, failed: TracebackType, error: BaseException
) -> list[TracebackType]:
    """From the `caller`'s statement, or the `site` that it hands over, to the `failed` line."""
    start, end = caller.tb_frame.f_code, failed.tb_frame.f_code
    scope, line = caller.tb_frame.f_globals, failed.tb_lineno
    try:
        trees = {file: _parsed(file) for file in (start.co_filename, end.co_filename)}
    except (SyntaxError, ValueError, RecursionError):
        return [failed]
    functions = [
        _Function(file, node.name, [*own_nodes(node.body)])
        for file, tree in trees.items()
        for node in ast.walk(tree)
        if type(node) is ast.FunctionDef
    ]
    first_line = site.line if site else caller.tb_lineno
    statements = (n for n in ast.walk(trees[start.co_filename]) if isinstance(n, ast.stmt))
    first: Any = next((node for node in statements if node.lineno == first_line), ast.Pass())
    nodes = [*own_nodes(first.body if type(first) is ast.FunctionDef else [first])]
    root = _Function(start.co_filename, start.co_name, nodes)
    paths = _paths(root, functions, (end.co_filename, end.co_name, line), _DEEPEST)
    path = next(paths, [])
    calls = [] if next(paths, None) is not None else path
    on_line = [n for n in ast.walk(trees[end.co_filename]) if getattr(n, "lineno", 0) == line]
    suspects = [node for node in on_line if _may_raise(node, error)]
    culprit = suspects[0] if len(suspects) == 1 else ast.Pass(lineno=line, col_offset=-1)
    last = _Function(end.co_filename, end.co_name, []), culprit
    return [_entry(function, node, scope) for function, node in (*calls, last)]


def _parsed(file: str) -> ast.Module:
    import linecache  # It takes longer to import than a short script takes to start.

    with quietly():
        return ast.parse("".join(linecache.getlines(file)))


def _paths(
    function: _Function, functions: list[_Function], goal: tuple[str, str, int], depth: int
) -> Iterator[list[tuple[_Function, ast.Call]]]:
    lines = (getattr(node, "lineno", 0) for node in function.nodes)
    if function[:2] == goal[:2] and goal[2] in lines:
        yield []
        return
    others = [each for each in functions if each is not function]
    for node in function.nodes if depth else ():
        name = type(node) is ast.Call and getattr(node.func, "id", getattr(node.func, "attr", ""))
        for callee in (each for each in others if each.name == name):
            yield from (
                [(function, node), *rest] for rest in _paths(callee, others, goal, depth - 1)
            )


def _may_raise(node: Any, error: BaseException) -> bool:
    if type(node) is ast.Subscript:
        return isinstance(error, LookupError)
    if type(node) is ast.BinOp:
        return isinstance(error, ZeroDivisionError) and isinstance(node.op, _DIVISIONS)
    return type(node) is ast.Raise or (type(node) is ast.Assert and type(error) is AssertionError)


def _entry(function: _Function, node: Any, scope: dict[str, Any]) -> TracebackType:
    """That of a frame that fails at the node's position."""
    statement: Any = ast.parse("raise 0").body[0]
    for each in (statement, statement.exc):
        each.lineno, each.end_lineno = node.lineno, getattr(node, "end_lineno", 0) or node.lineno
        each.col_offset, each.end_col_offset = (
            node.col_offset,
            getattr(node, "end_col_offset", -1) or -1,
        )
    code = compile(ast.Module([statement], []), function.file, "exec")
    try:
        exec(code.replace(co_name=function.name, co_qualname=function.name), scope)
    except TypeError as error:
        assert error.__traceback__ and error.__traceback__.tb_next
        return error.__traceback__.tb_next
    raise AssertionError("unreachable")
