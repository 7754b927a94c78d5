"""Finds the syntax tree of a code object, and checks it by compiling it again."""

import __future__

import ast
import copy
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from tostatic.program.quick_dataclass import dataclass
from ..quiet import quietly
from .nodes import Node

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag

RECEIVED: set[str] = set()
"""Texts that came with pickled functions. Code that has lost its file is looked for in them."""


class NoSource(Exception):
    """A function cannot be rewritten. The message gives the reason."""


@dataclass(frozen=True)
class Definition:
    node: Node
    class_name: str | None  # The class whose private names it sees.


def compile_tree(statements: list[Node], flags: int, filename: str) -> CodeType:
    module = ast.Module(statements, [])
    flags = flags & _LAZY_ANNOTATIONS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with quietly():  # Python has already given its warnings about this source.
        code: CodeType = compile(module, filename, "exec", flags, dont_inherit=True)
    return code


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield value
            yield from nested_codes(value)


def texts_to_send(file: str, is_local: bool) -> list[str]:
    """The source of a function that cloudpickle sends by value, with that of its likely callees."""
    members = [inspect.unwrap(m) for m in vars(sys.modules["__main__"]).values() if callable(m)]
    own = [m for m in members if isinstance(m, FunctionType) and m.__module__ == "__main__"]
    files = {function.__code__.co_filename for function in own}
    sent = files if file in files else {file} if is_local else set()
    return ["".join(linecache.getlines(name)) for name in sorted(sent)]


def find_definition(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    """The definition of `code`, from the text that Python holds for its file or else from disk."""
    try:
        return _find(code, module_globals)
    except NoSource:
        linecache.checkcache(code.co_filename)
        return _find(code, module_globals)


def _find(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    text = "".join(linecache.getlines(code.co_filename, module_globals))
    asserts = module_globals.get("@pytest_ar")
    for file in map(_source_file, [text] if text else list(RECEIVED)):
        for top in file.statements:
            definition = locate(code, top) if _spans(top, code.co_firstlineno) else None
            if definition and file.compiles_to(top, code, asserts):
                return definition
    if not text:
        raise NoSource(f"the source of `{code.co_name}` is not available")
    raise NoSource(f"the source of `{code.co_name}` has changed since it was loaded")


class _SourceFile:
    def __init__(self, text: str) -> None:
        self._text = text
        self._codes: dict[tuple[Node, ...], set[CodeType]] = {}
        try:
            with quietly():
                self.statements = ast.parse(text).body
        except (SyntaxError, ValueError):
            self.statements = []
        self._imports = list(_imports(self.statements))

    def compiles_to(self, top: Node, code: CodeType, asserts: Any) -> bool:
        """Whether compiling the top-level statement gives `code` again, to the last byte.

        Python calls methods of imported names in another way, so the file's imports come too;
        but a notebook compiles each statement alone. `asserts` is pytest's assertion rewriter,
        if the module went through it.
        """
        for imports in (self._imports, []):
            key = top, bool(imports), asserts, code.co_flags & _LAZY_ANNOTATIONS
            if key not in self._codes:
                module = ast.Module([*imports, top], [])
                if asserts:
                    module = copy.deepcopy(module)
                    asserts.rewrite_asserts(module, self._text.encode())
                try:
                    compiled = compile_tree(module.body, code.co_flags, code.co_filename)
                except SyntaxError:
                    return False
                self._codes[key] = set(nested_codes(compiled))
            if code in self._codes[key]:
                return True
        return False


_source_file = functools.lru_cache(maxsize=64)(_SourceFile)


def _imports(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            if getattr(node, "module", None) != "__future__":
                yield node
        elif not isinstance(node, (*_SCOPES, ast.expr)):
            yield from _imports(list(ast.iter_child_nodes(node)))


def first_line(node: Node) -> int:
    return int((getattr(node, "decorator_list", None) or [node])[0].lineno)


def _spans(node: Node, line: int) -> bool:
    return not hasattr(node, "lineno") or first_line(node) <= line <= node.end_lineno


def locate(code: CodeType, root: Node) -> Definition | None:
    """The definition under `root` that has the name and the position of `code`."""
    found = list(_candidates(code, root, None))
    if code.co_name == "<lambda>":  # The innermost on the line whose body holds all of the code.
        spots = [
            ((line, column), (end_line, end_column))
            for line, end_line, column, end_column in code.co_positions()
            if column or end_column
        ]
        if found and all(column is None for _, _, column, _ in code.co_positions()):
            raise NoSource("lambdas cannot be told apart under `-X no_debug_ranges`")
        found = [d for d in found if (_holds(d.node, spots) if spots else _gives(d.node, code))]
    return found[-1] if found else None


def _gives(node: Node, code: CodeType) -> bool:
    """Early Python 3.12 keeps no position for a lambda that only returns a constant."""
    names = tuple(parameter.arg for parameter in node.args.args)
    return (names, ast.unparse(node.body)) == (code.co_varnames, repr(code.co_consts[-1]))


def _holds(node: Node, spots: list[Any]) -> bool:
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(first <= start and end <= last for start, end in spots)


def _candidates(code: CodeType, node: Node, class_name: str | None) -> Iterator[Definition]:
    line = code.co_firstlineno
    name = getattr(node, "name", "<lambda>")
    if isinstance(node, _SCOPES) and (name, first_line(node)) == (code.co_name, line):
        yield Definition(node, class_name)
    for child in ast.iter_child_nodes(node):
        if _spans(child, line):
            in_class = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            yield from _candidates(code, child, node.name if in_class else class_name)
