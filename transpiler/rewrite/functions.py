"""The rewritten form of a whole function, in which no statement can be a graph break.

Rewritten code finds its hooks in the global `__ts__`, which a converted file imports and the
recorder supplies.
"""

from __future__ import annotations

from types import CodeType
from typing import Any

from ..probed import without_probes
from .code_objects import deep_stack, is_rewritten
from .stored import store_of

REWRITTEN = ("rewritten",)


def rewrite_code(code: CodeType, module_globals: dict[str, Any]) -> CodeType:
    """The rewritten form of a function's code, with the same parameters, file and lines.

    Its free variables are among the original's. The user's nested functions keep their original
    code. A generator becomes a plain function that hands each value to the `yield_` hook.
    """
    code = without_probes(code)

    def make() -> CodeType:
        from .source import find_definition

        definition = find_definition(code, module_globals)
        from .code import compile_rewritten

        return compile_rewritten(code, definition)

    return code if is_rewritten(code) else store_of(code).code(REWRITTEN, make)


def rewritten_source(code: CodeType, module_globals: dict[str, Any]) -> str:
    """The text of what `rewrite_code` compiles."""
    code = without_probes(code)
    with deep_stack():
        from .code import unparse_rewritten
        from .source import find_definition

        return unparse_rewritten(code, find_definition(code, module_globals))
