"""From a function's code object to the code object of its rewritten form.

Rewritten code finds its hooks in the global `__ts__`, which a converted file imports and the
recorder supplies.
"""

import inspect
from collections.abc import Iterable
from types import CodeType
from typing import Any

import gast

from tostatic.program.quick_dataclass import dataclass
from .build import define, statement
from .grammar import unknown_syntax
from .names import FunctionScope
from .nodes import HOOKS, PREFIX, Node, body_of, located, parameters, split_docstring, walk
from .pipeline import deep_stack, obstacle, rewrite_function
from .source import Definition, NoSource, compile_tree, find_definition, locate, nested_codes
from .statements import is_yield_statement, marker


@dataclass(frozen=True)
class _Rewritten:
    definition: Definition
    tree: Node
    code: CodeType


# Code objects compare equal whatever their file and class, so these are part of the key.
_cache: dict[tuple[CodeType, str, str], _Rewritten] = {}


def rewrite_code(code: CodeType, module_globals: dict[str, Any]) -> CodeType:
    """The rewritten form of a function's code, with the same parameters, file and lines.

    Its free variables are among the original's. The user's nested functions keep their original
    code. A generator becomes a plain function that hands each value to the `yield_` hook.
    """
    return code if is_rewritten(code) else _rewritten(code, module_globals).code


def rewritten_source(code: CodeType, module_globals: dict[str, Any]) -> str:
    """The text of what `rewrite_code` compiles."""
    with deep_stack():
        return str(gast.unparse(_rewritten(code, module_globals).tree))


def is_rewritten(code: CodeType) -> bool:
    """Whether `code` calls the hooks in `__ts__`: it is from `rewrite_code` or a converted file."""
    return HOOKS in code.co_names or code.co_name.startswith(PREFIX)


def _rewritten(code: CodeType, module_globals: dict[str, Any]) -> _Rewritten:
    key = (code, code.co_filename, code.co_qualname)
    if key not in _cache:
        with deep_stack():
            definition = find_definition(code, module_globals)
            tree = _rewrite(definition, code)
            rewritten = Original(code, definition).compile(tree, code.co_freevars)
            _cache[key] = _Rewritten(definition, tree, rewritten)
    return _cache[key]


def editable(definition: Definition, code: CodeType) -> Node:
    """The function's tree, as a copy without the parts that ran when it was defined."""
    if unknown := unknown_syntax(definition.node):
        raise NoSource(f"`{code.co_name}` has syntax that tostatic does not know, {unknown}")
    function = gast.ast_to_gast(definition.node)
    if type(function) not in (gast.FunctionDef, gast.Lambda):
        raise NoSource(f"`{code.co_name}` is an `async` function")
    _strip_header(function)
    if code.co_flags & inspect.CO_GENERATOR and not is_rewritten(code):
        nodes = list(walk(body_of(function)))
        yields = sum(isinstance(node, gast.Yield | gast.YieldFrom) for node in nodes)
        if yields != sum(map(is_yield_statement, nodes)):
            raise NoSource(f"`{code.co_name}` uses the value of a `yield`")
    return function


def _rewrite(definition: Definition, code: CodeType) -> Node:
    function = editable(definition, code)
    if is_rewritten(code):
        return function
    scope = FunctionScope(function, definition.class_name)
    is_generator = code.co_flags & inspect.CO_GENERATOR
    if blocked := obstacle(function, scope):
        what, at = blocked
        if is_generator or scope.uses.globals or type(function) is gast.Lambda:
            raise NoSource(f"`{code.co_name}` contains {what}")
        docstring, body = split_docstring(function.body)
        function.body = [*docstring, marker(what, at), *body]
        return function
    rewrite_function(function, scope)
    return function


def _strip_header(function: Node) -> None:
    """Decorators, defaults and annotations ran when the function was defined."""
    function.decorator_list, function.type_params, function.returns = [], [], None
    function.args.defaults = []
    function.args.kw_defaults = [None] * len(function.args.kwonlyargs)
    for parameter in parameters(function):
        parameter.annotation = None


class Original:
    """A function as Python has compiled it. Code that stands for it keeps its constants."""

    def __init__(self, code: CodeType, definition: Definition) -> None:
        self._code, self._definition = code, definition
        inner = list(nested_codes(code))
        self._functions = {locate(nested, definition.node): nested for nested in inner}
        self._functions.pop(None, None)
        # The order of a set's items depends on the rest of the file, and on its cached bytecode.
        constants = [value for each in (code, *inner) for value in each.co_consts]
        self._sets = {_spelling(each): each for each in constants if isinstance(each, frozenset)}

    def compile(self, function: Node, free: Iterable[str]) -> CodeType:
        """Compile a function that stands for this one or a part of it, and sees `free` cells."""
        code = self._restore(_compile(function, self._definition, self._code, free))
        return code.replace(co_name=self._code.co_name, co_qualname=self._code.co_qualname)

    def _restore(self, ours: CodeType) -> CodeType:
        """Give back the original's sets and nested functions. Mark the rest as rewritten."""
        values = [
            self._functions.get(locate(value, self._definition.node)) or self._restore(value)
            if isinstance(value, CodeType)
            else self._sets.get(_spelling(value), value)
            for value in ours.co_consts
        ]
        names = ours.co_names if HOOKS in ours.co_names else (*ours.co_names, HOOKS)
        return ours.replace(co_consts=tuple(values), co_names=names)


def _compile(
    function: Node,
    definition: Definition,
    original: CodeType,
    free: Iterable[str],
) -> CodeType:
    """Compile inside a function that has the free variables, inside a class that mangles names."""
    at = located(gast.Pass(), function)
    at.lineno, at.col_offset = original.co_firstlineno, 0
    if type(function) is gast.Lambda:
        inner = statement(function)
    else:  # Under its own name, a recursive function would find itself in the scaffold.
        inner = define(PREFIX, [], function.body, at)
        inner.args = function.args
    scaffold = define(PREFIX, list(free), [inner], at)
    if definition.class_name:
        scaffold = located(gast.ClassDef(definition.class_name, [], [], [scaffold], [], []), at)
    tree = gast.gast_to_ast(scaffold)  # This is a copy.
    module = compile_tree([tree], original.co_flags, original.co_filename)
    return list(nested_codes(module))[2 if definition.class_name else 1]


def _spelling(constant: object) -> frozenset[str] | None:
    return frozenset(map(repr, constant)) if isinstance(constant, frozenset) else None
