"""From a function's definition to the code object of its rewritten form."""

import inspect
from collections.abc import Iterable
from types import CodeType

import gast

from ..probed import nested_codes
from .build import define, statement
from .code_objects import is_own, is_rewritten, placeholder
from .conversion import from_gast, to_gast
from .errors import Unsuitable
from .grammar import unknown_syntax
from .names import FunctionScope
from .nodes import Node, body_of, located, parameters, split_docstring, walk
from .pipeline import obstacle, rewrite_function
from .reserved import HOOKS, PREFIX
from .source import Definition, compile_tree, locate
from .statements import is_yield_statement, marker


def compile_rewritten(code: CodeType, definition: Definition) -> CodeType:
    return Original(code, definition).compile(_rewrite(definition, code), code.co_freevars)


def unparse_rewritten(code: CodeType, definition: Definition) -> str:
    return str(gast.unparse(_rewrite(definition, code)))


def editable(definition: Definition, code: CodeType) -> Node:
    """The function's tree, as a copy without the parts that ran when it was defined."""
    if not is_own(code) and (unknown := unknown_syntax(definition.node)):
        raise Unsuitable(f"`{code.co_name}` has syntax that tostatic does not know, {unknown}")
    function = to_gast(definition.node)
    if type(function) not in (gast.FunctionDef, gast.Lambda):
        raise Unsuitable(f"`{code.co_name}` is an `async` function")
    _strip_header(function)
    if code.co_flags & inspect.CO_GENERATOR and not is_rewritten(code):
        nodes = walk(body_of(function))
        yields = sum(isinstance(node, gast.Yield | gast.YieldFrom) for node in nodes)
        if yields != sum(map(is_yield_statement, nodes)):
            raise Unsuitable(f"`{code.co_name}` uses the value of a `yield`")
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
            raise Unsuitable(f"`{code.co_name}` contains {what}")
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
    """A function as Python has compiled it. Code that stands for it keeps its nested functions."""

    def __init__(self, code: CodeType, definition: Definition) -> None:
        self._code, self._definition = code, definition
        self._starts: set[tuple[str, int]] = set()
        self._placeholders: dict[Node, str] = {}
        for number, nested in enumerate(nested_codes(code)):
            if found := locate(nested, definition.node):
                self._starts.add((nested.co_name, nested.co_firstlineno))
                self._placeholders[found[0]] = placeholder(code, "function", number)

    def compile(self, function: Node, free: Iterable[str]) -> CodeType:
        """Compile a function that stands for this one or a part of it, and sees `free` cells.

        The result is for a `Linker`.
        """
        code = self._marked(_compile(function, self._definition, self._code, free))
        return code.replace(co_name=self._code.co_name, co_qualname=self._code.co_qualname)

    def _marked(self, ours: CodeType) -> CodeType:
        """Put placeholders for the original's nested functions. Mark the rest as rewritten."""
        values = [
            self._placeholder(value) or self._marked(value) if type(value) is CodeType else value
            for value in ours.co_consts
        ]
        names = ours.co_names if HOOKS in ours.co_names else (*ours.co_names, HOOKS)
        return ours.replace(co_consts=tuple(values), co_names=names)

    def _placeholder(self, ours: CodeType) -> str | None:
        if (ours.co_name, ours.co_firstlineno) not in self._starts:
            return None
        found = locate(ours, self._definition.node)
        return self._placeholders.get(found[0]) if found else None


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
    tree = from_gast(scaffold)  # This is a copy.
    module = compile_tree([tree], original.co_flags, original.co_filename)
    return list(nested_codes(module))[2 if definition.class_name else 1]
