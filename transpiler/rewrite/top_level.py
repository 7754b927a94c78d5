"""A top-level statement as a function of its own, in which every variable is global.

Its code depends on nothing else in the script, so an edit elsewhere leaves its cache entries valid.
"""

import ast
from types import CodeType
from typing import Any

from ..quiet import quietly
from .errors import NoSource
from .reserved import PREFIX

NAME = "<module>"  # As tracebacks show top-level code.
TEXTS: dict[CodeType, str] = {}
"""The text of each such function, as `Definition.text` gives it."""

_CAUGHT = f"{PREFIX}caught"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def function_code(lines: str, line: int, module: CodeType) -> CodeType:
    """For the statement in `lines`, which begin at this `line` of the `module`."""
    text = f"{'if 1:' * lines[0].isspace()}\n{lines}\n\n\n"
    tree = ast.Module([definition(text, line)], [])
    try:
        with quietly():
            made = compile(tree, module.co_filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise NoSource(f"it cannot be run apart from its module: {error.msg}") from None
    code = _at_top_level(next(each for each in made.co_consts if type(each) is CodeType))
    TEXTS[code] = text
    return code


def definition(text: str, line: int) -> ast.FunctionDef:
    """A loop's `else` block is left to the caller, who only needs to know whether it is due."""
    with quietly():
        statement: Any = ast.increment_lineno(ast.parse(text).body[0], line - 2)
    statement = statement.body[0] if text.startswith("if") else statement
    if getattr(statement, "orelse", None):
        statement.orelse = [ast.Pass()]
    names = _Globals()
    body = [names.visit(statement)]
    function: Any = ast.parse("def f(): pass").body[0]
    function.name, function.body = (
        NAME,
        [ast.Global(sorted(names.bound))] * bool(names.bound) + body,
    )
    return ast.fix_missing_locations(ast.copy_location(function, statement))  # type: ignore[no-any-return]


class _Globals(ast.NodeTransformer):
    """Finds the names that a statement binds, and makes its handlers bind theirs by assignment."""

    def __init__(self) -> None:
        self.bound: set[str] = set()

    def visit(self, node: Any) -> Any:
        if type(node) is ast.Name and type(node.ctx) is not ast.Load:
            self.bound.add(node.id)
        elif type(node) is ast.alias:
            self.bound.add(node.asname or node.name.partition(".")[0])
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            self.bound.add(getattr(name, "id", name))
        if isinstance(node, ast.Global):
            return ast.copy_location(ast.Pass(), node)
        if isinstance(node, _SCOPES):
            return node
        if type(node) is ast.comprehension:  # Its target is its own.
            for each in (node.iter, *node.ifs):
                self.visit(each)
            return node
        self.generic_visit(node)
        return _assigning(node) if type(node) is ast.ExceptHandler and node.name else node


def _assigning(handler: ast.ExceptHandler) -> ast.ExceptHandler:
    name = handler.name
    text = f"{name} = {_CAUGHT}\ntry: pass\nfinally: {name} = None; del {name}"
    body: list[Any] = ast.parse(text).body
    for node in ast.walk(ast.Module(body, [])):
        ast.copy_location(node, handler)
    body[1].body = handler.body
    handler.name, handler.body = _CAUGHT, body
    return handler


def _at_top_level(code: CodeType) -> CodeType:
    constants = (_at_top_level(c) if type(c) is CodeType else c for c in code.co_consts)
    name = code.co_qualname.removeprefix(f"{NAME}.<locals>.")
    return code.replace(co_consts=tuple(constants), co_qualname=name)
