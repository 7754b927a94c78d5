"""Rewrites a module by edits to its text: function bodies change, and all other text stays."""

import ast
import bisect
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

import gast

from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.rewrite.code_objects import deep_stack
from tostatic.transpiler.rewrite.grammar import unknown_syntax
from tostatic.transpiler.rewrite.names import FunctionScope
from tostatic.transpiler.rewrite.nodes import (
    Block,
    Node,
    body_of,
    children,
    header_of,
    is_name,
    is_user_scope,
    located,
    split_docstring,
    walk,
)
from tostatic.transpiler.rewrite.pipeline import obstacle, rewrite_function
from tostatic.transpiler.rewrite.reserved import HOOKS, PREFIX
from tostatic.transpiler.rewrite.source import first_line

_IMPORT = f"from tostatic import hooks as {HOOKS}"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_COMMENT = re.compile(r"#(?!!|.*coding[:=])")  # The `#!` and encoding lines must stay on top.
# Nested bodies add stack frames, which code that counts frames would notice.
_FRAME_READERS = ("_getframe", "currentframe", "stacklevel")


def convert_source(source: str, filename: str = "<source>") -> str:
    """`source` with its functions rewritten to call `tostatic.hooks`. Nothing in it is run.

    Raises `SyntaxError` for text that Python would not compile.
    """
    with quietly(), deep_stack():
        compile(source, filename, "exec", dont_inherit=True)
        module = gast.Module([*map(_if_known, ast.parse(source, filename).body)], [])
        text = _Text(source)
        edits = list(_edits(module.body, None, text))
        if edits and not any(map(_imports_hooks, module.body)):
            edits.append(_import_edit(module, text))
        return text.edited(edits)


def _if_known(statement: Node) -> Node:
    """A statement as a gast tree. If it has newer syntax, a `pass` keeps its text from edits."""
    if not unknown_syntax(statement):
        return gast.ast_to_gast(statement)
    placeholder = located(gast.Pass(), statement)
    placeholder.decorator_list = getattr(statement, "decorator_list", [])  # It starts at these.
    return placeholder


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    text: str


class _Text:
    """Source text addressed as the syntax tree does, by line and UTF-8 column."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.starts = [line.start() for line in _LINE.finditer(source)] + [len(source)]
        ending = re.search(r"\r\n|\r|\n", source)
        self.newline = ending[0] if ending else "\n"

    def line(self, number: int) -> str:
        return self.source[self.starts[number - 1] : self.starts[number]]

    def offset(self, number: int, column: int) -> int:
        return self.starts[number - 1] + len(self.line(number).encode()[:column].decode())

    def start(self, node: Node) -> int:
        """Where a node starts, with its decorators."""
        if not getattr(node, "decorator_list", None):
            return self.offset(node.lineno, node.col_offset)
        number = first_line(node)
        while not self.line(number).lstrip().startswith("@"):
            number -= 1
        return self.starts[number - 1] + self.line(number).index("@")

    def end(self, node: Node) -> int:
        return self.offset(node.end_lineno, node.end_col_offset)

    def before(self, node: Node) -> str:
        """What precedes a statement on its line."""
        start = self.start(node)
        return self.source[self.starts[bisect.bisect(self.starts, start) - 1] : start]

    def edited(self, edits: list[_Edit]) -> str:
        parts, position = [], 0
        for edit in sorted(edits):
            parts += [self.source[position : edit.start], edit.text.replace("\n", self.newline)]
            position = edit.end
        return "".join([*parts, self.source[position:]])


def _scopes(nodes: list[Node]) -> Iterator[Node]:
    """The functions and classes defined directly in `nodes`, outside annotations and f-strings."""
    for node in nodes:
        if is_user_scope(node):
            yield node
            yield from _scopes(header_of(node))
        elif type(node) is gast.AnnAssign:
            yield from _scopes([node.value] if node.value else [])
        elif type(node) is not gast.JoinedStr:
            yield from _scopes(children(node))


def _edits(nodes: list[Node], class_name: str | None, text: _Text) -> Iterator[_Edit]:
    """An edit for the body of each outermost function whose rewritten form calls a hook."""
    for scope in _scopes(nodes):
        body = body_of(scope)
        if type(scope) is gast.ClassDef:
            yield from _edits(body, scope.name, text)
        elif _is_convertible(scope, class_name):
            docstring, _ = split_docstring(body)
            start = text.end(docstring[0]) if docstring else text.start(body[0])
            end, before = text.end(body[-1]), text.before(body[0])
            _convert(scope, class_name)
            if not any(is_name(node, HOOKS) for part in body_of(scope) for node in ast.walk(part)):
                continue
            if type(scope) is gast.Lambda:
                yield _Edit(start, end, _unparse(scope.body))
            elif before.strip():  # The body was on the line of the `def`.
                start = len(text.source[: text.start(body[0])].rstrip())
                yield _Edit(start, end, _printed(scope.body, text.before(scope) + "    "))
            elif docstring:
                yield _Edit(start, end, _printed(scope.body[1:], before))
            else:
                yield _Edit(start, end, _printed(scope.body, before).lstrip())
        else:
            yield from _edits(body, class_name, text)


def _convert(scope: Node, class_name: str | None) -> None:
    nested = list(_scopes(body_of(scope)))
    if type(scope) is gast.ClassDef:
        class_name = scope.name
    elif _is_convertible(scope, class_name):
        rewrite_function(scope, FunctionScope(scope, class_name))
    for inner in nested:
        _convert(inner, class_name)


def _is_convertible(function: Node, class_name: str | None) -> bool:
    """Whether a function is yet to be rewritten, and would then do exactly what it does now.

    `to_static` can still compile the others that it could before, from their unchanged text.
    """
    if type(function) is gast.AsyncFunctionDef or getattr(function, "name", "").startswith(PREFIX):
        return False
    for node in walk(body_of(function)):
        words = {getattr(node, field, None) for field in ("id", "attr", "arg")}
        if words & {HOOKS, *_FRAME_READERS} or isinstance(node, gast.Yield | gast.YieldFrom):
            return False
    return obstacle(function, FunctionScope(function, class_name)) is None


def _unparse(node: Node) -> str:
    """gast leaves a carriage return bare in a docstring, where Python would read a line feed."""
    return str(gast.unparse(node)).replace("\r", "\\r").strip("\n")


def _printed(block: Block, indent: str) -> str:
    """Each line of the block after a line break and `indent`; lines within a string stay put."""
    printed = _unparse(gast.Module(block, []))
    tokens = tokenize.generate_tokens(io.StringIO(printed).readline)
    ends = {0} | {each.start[0] for each in tokens if each.type in (tokenize.NEWLINE, tokenize.NL)}
    lines = enumerate(printed.split("\n"))
    return "".join(f"\n{indent if line and row in ends else ''}{line}" for row, line in lines)


def _imports_hooks(node: Node) -> bool:
    return type(node) is gast.ImportFrom and any(alias.asname == HOOKS for alias in node.names)


def _import_edit(module: Node, text: _Text) -> _Edit:
    """Import the hooks before the first statement that is no docstring or `__future__` import."""
    _, body = split_docstring(module.body)
    first = next(node for node in body if getattr(node, "module", None) != "__future__")
    start = text.start(first)
    if text.before(first).strip():
        return _Edit(start, start, f"{_IMPORT}; ")
    row = bisect.bisect(text.starts, start)
    index = module.body.index(first)
    earliest = module.body[index - 1].end_lineno + 1 if index else 1
    while row > earliest and _COMMENT.match(text.line(row - 1)):  # It stays with its statement.
        row -= 1
    return _Edit(text.starts[row - 1], text.starts[row - 1], f"{_IMPORT}\n")
