"""Puts probes into the syntax tree of a module. With `P` for a probe, the statements become:

    for x in P.watch(lambda: [<variables>], <the operands of the header>):
        ...
    else:
        if P.pending and P.is_cut():
            P.finish()

    @P.defined
    def f(a, b):
        if P.enter() and P.take(lambda: [<free variables>], a, b):
            return P.finish(a, b)
        ...

No variable is added, and every statement of the user's keeps its frame and its position.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from ..probed import nested_codes
from .sites import Site, Source

PLACEHOLDER = "\0probe "  # `compile` takes only literals, so the probes replace these afterwards.
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ADAPTORS = ("enumerate", "zip", "reversed", "product", "combinations", "permutations", "ndindex")
_SEES_VARIABLES = {"locals", "vars", "dir", "eval", "exec", "_getframe", "currentframe"}
_PAUSES = 0x20 | 0x80 | 0x200  # The flags of generators and coroutines.

Key = tuple[str, int]  # The name and the first line of a function.
Plan = tuple[str, Key | None, int, tuple[Any, ...]]
"""For each probe: its kind, its function, the number of the probe that it reports to, its site."""


def key_of(code: CodeType) -> Key:
    return code.co_name, code.co_firstlineno


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[Any]:
    """All the nodes, but for those inside functions and classes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _blocks(node: Any) -> Iterator[list[Any]]:
    for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        for field in ("body", "orelse", "finalbody"):
            if block := getattr(holder, field, None):
                yield block


def _jumps(block: list[Any]) -> set[type]:
    """Which of `break` and `return` may leave the block."""
    found: set[type] = set()
    for node in block:
        if type(node) in (ast.Break, ast.Return):
            found.add(type(node))
        elif type(node) in (ast.For, ast.While):
            found |= _jumps(node.body) - {ast.Break} | _jumps(node.orelse)
        elif not isinstance(node, _SCOPES):
            found = found.union(*map(_jumps, _blocks(node)))
    return found


class _Scope:
    """The module, or a function that gets probes."""

    def __init__(self, key: Key | None = None, variables: Iterable[str] = ()) -> None:
        self.key, self.variables = key, list(variables)
        self.probe = -1  # The number of a function's own.
        self.depth = 0  # Of the loops around the statement at hand.


class Instrumenter:
    def __init__(self, text: str, original: CodeType) -> None:
        self._lines = text.split("\n")
        self._codes = {key_of(code): code for code in nested_codes(original)}
        self.plans: list[Plan] = []

    def module(self, tree: ast.Module) -> None:
        self._block(tree.body, _Scope())

    def _block(self, block: list[Any], scope: _Scope | None) -> None:
        """With no scope, only the functions in it get probes."""
        for position, node in enumerate(block):
            if isinstance(node, _FUNCTIONS):
                self._function(node)
            elif scope and (type(node) is ast.For or (type(node) is ast.While and not node.orelse)):
                block[position] = self._loop(node, scope)
            elif hasattr(node, "body") or hasattr(node, "cases"):
                for inner in _blocks(node):
                    self._block(inner, None if type(node) is ast.ClassDef else scope)
            elif scope and not scope.key and not scope.depth and self._is_comprehension(node):
                block[position] = self._statement(node)

    def _plan(self, kind: str, scope: _Scope, node: ast.stmt, *facts: Any) -> str:
        """Gives the text that stands for the probe."""
        site = Site(node.lineno, "\n".join(self._lines[node.lineno - 1 : node.end_lineno]), *facts)
        self.plans.append((kind, scope.key, -1 if scope.depth else scope.probe, tuple(site)))
        return repr(f"{PLACEHOLDER}{len(self.plans) - 1}")

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        code = self._codes.get((node.name, first_line))
        is_marked = any("to_static" in ast.unparse(each) for each in node.decorator_list)
        if is_marked or code is None:
            return
        if code.co_flags & _PAUSES or _SEES_VARIABLES & {*code.co_names} or node.name == "__del__":
            return self._block(node.body, None)
        text = "\n".join(self._lines[node.lineno - 1 : node.end_lineno])
        has_loop = "for" in text or "while" in text
        nodes = [*own_nodes(node.body)] if has_loop else []
        scope = _Scope(key_of(code), _variables(code, nodes))
        has_comprehension = any(isinstance(each, _COMPREHENSIONS) for each in nodes)
        probe = self._plan("call", scope, node, 0, False, has_comprehension)
        scope.probe = len(self.plans) - 1
        self._block(node.body, scope)
        given = node.args
        passed = [each.arg for each in (*given.posonlyargs, *given.args)]
        values = passed + [each.arg for each in given.kwonlyargs]
        passed += [f"*{given.vararg.arg}"] if given.vararg else []
        passed += [f"{each.arg}={each.arg}" for each in given.kwonlyargs]
        passed += [f"**{given.kwarg.arg}"] if given.kwarg else []
        take = f"{probe}.take({', '.join([_closure(code.co_freevars), *values])})"
        run = _mended(probe, f"return {probe}.finish({', '.join(passed)})")
        node.decorator_list.append(_parsed(f"{probe}.defined", node)[0].value)
        start = ast.get_docstring(node, clean=False) is not None
        node.body[start:start] = _parsed(f"if {probe}.enter() and {take}:\n{run}", node)

    def _loop(self, node: ast.For | ast.While, scope: _Scope) -> Any:
        jumps, operands = _jumps(node.body), list[ast.expr]()
        source = _split(node.iter, operands) if isinstance(node, ast.For) else 0
        probe = self._plan("loop", scope, node, source, bool(jumps))
        scope.depth += 1
        self._block(node.body, scope)
        scope.depth -= 1
        self._block(node.orelse, scope)
        finish = f"{probe}.finish()"
        finish = f"if {finish}: return {probe}.outcome()" if ast.Return in jumps else finish
        text = f"for {probe}.item in {probe}.watch({_closure(scope.variables)}): pass\n"
        text += f"if {probe}.pending and {probe}.is_cut():\n{_mended(probe, finish)}\n"
        text += f"if not {probe}.outcome(): pass"
        loop, handover, unless_broken = _parsed(text, node)
        unless_broken.body = node.orelse
        loop.orelse = [handover, unless_broken] if node.orelse else [handover]
        if isinstance(node, ast.While):
            (test,) = _parsed("if TEST: pass\nelse: break", node)
            test.test, loop.body = node.test, [ast.copy_location(test, node), *node.body]
        else:
            loop.target, loop.body = node.target, node.body
            loop.iter.args += operands
            is_call = not isinstance(source, int) or _has_own_position()
            for each in (loop.iter, loop.iter.func):  # An error of `iter` is shown where it was.
                ast.copy_location(each, node.iter if is_call else node)
            loop.iter.func.end_lineno = loop.iter.lineno
        return ast.copy_location(loop, node)

    def _is_comprehension(self, node: Any) -> bool:
        """Whether a statement has a comprehension, and its lines to itself."""
        if type(node) not in (ast.Assign, ast.AugAssign, ast.Expr):
            return False
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        before = lines[0].encode()[: node.col_offset].strip()
        after = lines[-1].encode()[node.end_col_offset :].strip()
        if before or after[:1] not in (b"", b"#") or not any("for" in each for each in lines):
            return False
        return any(isinstance(each, _COMPREHENSIONS) for each in own_nodes([node]))

    def _statement(self, node: ast.stmt) -> ast.If:
        probe = self._plan("statement", _Scope(), node)
        text = f"if {probe}.is_hot({_closure(())}):\n{_mended(probe, f'{probe}.finish()')}"
        choice: ast.If = _parsed(text, node)[0]
        choice.orelse = [node]
        return choice


@functools.cache
def _has_own_position() -> bool:
    """Whether Python shows an error of a loop's iterator at its expression, not its statement."""
    code = compile("for a in b: pass", "", "exec")
    return [*code.co_positions()].count((1, 1, 9, 10)) > 1


def _variables(code: CodeType, nodes: list[Any]) -> list[str]:
    """From Python 3.12, `co_varnames` also has the targets of comprehensions."""
    clauses = (node for node in nodes if type(node) is ast.comprehension)
    targets = {*own_nodes(clause.target for clause in clauses)}
    stored = (node for node in nodes if type(node) is ast.Name and type(node.ctx) is ast.Store)
    others = {node.id for node in stored if node not in targets}
    others.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    hidden = {node.id for node in targets if type(node) is ast.Name} - others
    own = [name for name in (*code.co_varnames, *code.co_cellvars) if name not in hidden]
    return [name for name in (*own, *code.co_freevars) if name.isidentifier()]


def _split(node: ast.expr, operands: list[ast.expr]) -> Source:
    """Take a header such as `enumerate(zip(a, b))` apart, as `rewrite/waiting.py` does."""
    number = len(operands)
    parts = _parts_of_adaptor(node)
    operands.append(node.func if parts and isinstance(node, ast.Call) else node)
    return (number, tuple([_split(part, operands) for part in parts])) if parts else number


def _parts_of_adaptor(node: Any) -> list[ast.expr]:
    """An inner adaptor is applied late, so no call of the user's may follow it."""
    name = type(node) is ast.Call and getattr(node.func, "id", getattr(node.func, "attr", ""))
    if name not in _ADAPTORS or ast.Starred in map(type, node.args):
        return []
    if [each.arg for each in node.keywords] not in ([], ["start"] * (name == "enumerate")):
        return []
    parts = [*node.args, *(each.value for each in node.keywords)]
    inner = next((k for k, part in enumerate(parts) if _parts_of_adaptor(part)), len(parts))
    return [] if ast.Call in map(type, own_nodes(parts[inner + 1 :])) else parts


def _closure(names: Iterable[str]) -> str:
    return f"lambda: [{', '.join(names)}]"


def _mended(probe: str, statement: str) -> str:
    return f" try:\n  {statement}\n except:\n  {probe}.mend()\n  raise"


def _parsed(text: str, at: ast.stmt) -> list[Any]:
    """Statements of ours, placed at the start of the user's. They show no carets in a traceback."""
    statements = ast.parse(text).body
    for node in ast.walk(ast.Module(statements, [])):
        if "lineno" in node._attributes:
            vars(node).update(lineno=at.lineno, end_lineno=at.lineno)
            vars(node).update(col_offset=-1, end_col_offset=-1)
    return statements
