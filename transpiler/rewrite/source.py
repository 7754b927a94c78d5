"""Finds the syntax tree of a code object, and checks it by compiling it again."""

import __future__

import ast
import copy
import functools
import io
import linecache
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, TypeAlias

from ..probed import nested_codes
from ..quiet import quietly
from . import top_level
from .code_objects import is_own
from .errors import NoSource
from .sent_source import RECEIVED

Node: TypeAlias = Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
_IMPORT = re.compile(r"^(?:import |from [\w.]+ import )(?:\([^)]*\)|.*)", re.MULTILINE)


class Definition:
    """A function's node in Python's own tree, which was parsed from `file_text`."""

    def __init__(self, node: Node, class_name: str | None, file_text: str) -> None:
        self.node, self.file_text = node, file_text
        self.class_name = class_name  # The class whose private names it sees.

    def text(self) -> str:
        """A text of the function alone, for `parse_definition`. Its second line is the first."""
        node: Node = self.node
        lines = io.StringIO(self.file_text, newline="").readlines()
        lines = lines[node.lineno - 1 : node.end_lineno]
        if type(node) is not ast.Lambda:
            decorators = "\n" * (node.lineno - first_line(node))
            return f"{'if 1:' * bool(node.col_offset)}\n{decorators}{''.join(lines)}\n\n"
        lines[-1] = lines[-1].encode()[: node.end_col_offset].decode(errors="replace")
        lines[0] = lines[0].encode()[node.col_offset :].decode(errors="replace")
        text = "(\n" + " " * node.col_offset + "".join(lines) + ")"
        # Python 3.11 gives wrong positions in some f-strings.
        dumps = [ast.dump(each, include_attributes=True) for each in _parsed_at(text, node.lineno)]
        if dumps != [ast.dump(node, include_attributes=True)]:
            raise NoSource("the text of a lambda cannot be told from the text around it")
        return text


def parse_definition(text: str, code: CodeType, class_name: str | None) -> Definition:
    """The inverse of `Definition.text`, at the lines where `code` is."""
    line, is_top_level = code.co_firstlineno, code.co_name == top_level.NAME
    (node,) = [top_level.definition(text, line)] if is_top_level else _parsed_at(text, line)
    return Definition(node, class_name, "\n" * (line - 1) + text.partition("\n")[2])


def _parsed_at(text: str, line: int) -> list[Node]:
    found = []
    for top in _parsed(text):
        node: Node = top.body[0] if type(top) is ast.If else getattr(top, "value", top)
        found.append(ast.increment_lineno(node, line - 2))
    return found


def _parsed(text: str) -> list[Node]:
    try:
        with quietly():
            return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []


def compile_tree(statements: list[Node], flags: int, filename: str) -> CodeType:
    module = ast.Module(statements, [])
    flags = flags & _LAZY_ANNOTATIONS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with quietly():  # Python has already given its warnings about this source.
        code: CodeType = compile(module, filename, "exec", flags, dont_inherit=True)
    return code


def find_definition(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    """The definition of `code`, from the text that Python holds for its file or else from disk.

    For tostatic's own code, the definition with its name and line is taken without the check.
    """
    if code.co_name == top_level.NAME and code in top_level.TEXTS:
        return parse_definition(top_level.TEXTS[code], code, None)
    try:
        return _find(code, module_globals)
    except NoSource:
        linecache.checkcache(code.co_filename)
        return _find(code, module_globals)


def _find(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    lines = linecache.getlines(code.co_filename, module_globals)
    asserts = module_globals.get("@pytest_ar")
    texts = _likely_texts(lines, code) if lines else list(RECEIVED)
    for text in texts:
        file = _SourceFile(text) if is_own(code) else _source_file(text)
        for top in file.statements:
            found = locate(code, top) if _spans(top, code.co_firstlineno) else None
            if found and (is_own(code) or file.compiles_to(top, code, asserts)):
                return Definition(*found, text)
    if not lines:
        raise NoSource(f"the source of `{code.co_name}` is not available")
    raise NoSource(f"the source of `{code.co_name}` has changed since it was loaded")


def _likely_texts(lines: list[str], code: CodeType) -> Iterator[str]:
    """A guess at the top-level statement around `code`, and then the slower whole file."""
    earlier = reversed(range(min(code.co_firstlineno, len(lines))))
    first = next((k for k in earlier if _starts_statement(lines[k])), 0)
    later = (k for k in range(first, len(lines)) if _starts_statement(lines[k]))
    next((k for k in later if not lines[k].startswith("@")), None)  # This is the statement's own.
    imports = [] if is_own(code) else _IMPORT.findall("".join(lines))
    yield "\n" * first + "".join(lines[first : next(later, None)]) + "\n" + "\n".join(imports)
    yield "".join(lines)


def _starts_statement(line: str) -> bool:
    return line[:1] not in " \t\f\r\n#)]}"


class _SourceFile:
    def __init__(self, text: str) -> None:
        self._text, self.statements = text, _parsed(text)
        self._codes: dict[tuple[Node, ...], set[CodeType]] = {}

    def compiles_to(self, top: Node, code: CodeType, asserts: Any) -> bool:
        """Whether compiling the top-level statement gives `code` again, to the last byte.

        Python calls methods of imported names in another way, so the file's imports come too;
        but a notebook compiles each statement alone. `asserts` is pytest's assertion rewriter,
        if the module went through it.
        """
        for imports in (list(_imports(self.statements)), []):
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


def locate(code: CodeType, root: Node) -> tuple[Node, str | None] | None:
    """The definition under `root` that has the name and the position of `code`, and its class."""
    if code.co_name.startswith("<") and code.co_name != "<lambda>":
        return None
    found = list(_candidates(code, root, None))
    if code.co_name == "<lambda>":  # The innermost on the line whose body holds all of the code.
        spots = [
            ((line, column), (end_line, end_column))
            for line, end_line, column, end_column in code.co_positions()
            if column or end_column
        ]
        if found and all(column is None for _, _, column, _ in code.co_positions()):
            raise NoSource("lambdas cannot be told apart under `-X no_debug_ranges`")
        found = [d for d in found if (_holds(d[0], spots) if spots else _gives(d[0], code))]
    return found[-1] if found else None


def _gives(node: Node, code: CodeType) -> bool:
    """Early Python 3.12 keeps no position for a lambda that only returns a constant."""
    names = tuple(parameter.arg for parameter in node.args.args)
    return (names, ast.unparse(node.body)) == (code.co_varnames, repr(code.co_consts[-1]))


def _holds(node: Node, spots: list[Any]) -> bool:
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(first <= start and end <= last for start, end in spots)


def _candidates(
    code: CodeType, node: Node, class_name: str | None
) -> Iterator[tuple[Node, str | None]]:
    line = code.co_firstlineno
    name = getattr(node, "name", "<lambda>")
    if isinstance(node, _SCOPES) and (name, first_line(node)) == (code.co_name, line):
        yield node, class_name
    for child in ast.iter_child_nodes(node):
        if _spans(child, line):
            in_class = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            yield from _candidates(code, child, node.name if in_class else class_name)
