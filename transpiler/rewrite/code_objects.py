"""Code that is derived from a function, in a form that does not depend on where the function is.

Such code holds placeholders for the constants that it takes from the function: strings with a
prefix that none of the function's own can have. `Linker` puts the real ones in, and moves the code
to the function's file and lines.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType

from tostatic.runtime.forks import NO_FORK
from .. import fingerprints
from ..probed import nested_codes
from .reserved import HOOKS, PREFIX

_EXTRA_FRAMES = 20_000
_TRANSPILER = os.path.dirname(os.path.dirname(__file__)) + os.sep


@contextmanager
def deep_stack() -> Iterator[None]:
    """Raise the recursion limit: a long sum or `elif` chain is a deep tree.

    The garbage collector pauses too, as it would search the growing trees again and again.
    """
    with NO_FORK:  # The limit is that of all threads.
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        gc.disable()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()


def is_rewritten(code: CodeType) -> bool:
    """Whether `code` calls the hooks in `__ts__`: it is from `rewrite_code` or a converted file."""
    return HOOKS in code.co_names or code.co_name.startswith(PREFIX)


def is_own(code: CodeType) -> bool:
    """Whether it is from tostatic's library, of which a first call needs dozens of functions."""
    return code.co_filename.startswith(_TRANSPILER)


def placeholder(original: CodeType, kind: str, number: int) -> str:
    """Stands for a `"statement"` of the normal form, or a `"function"` among `nested_codes`."""
    return f"{_placeholder_prefix(original)}{kind} {number}"


def _placeholder_prefix(original: CodeType) -> str:
    return fingerprints.of_code(original)[:12].hex()


class Linker:
    """Makes derived code part of one function."""

    def __init__(self, original: CodeType) -> None:
        self._original, self._prefix = original, _placeholder_prefix(original)
        self._functions = list(nested_codes(original))
        # The order of a set's items depends on the rest of the file, and on its cached bytecode.
        constants = [value for each in (original, *self._functions) for value in each.co_consts]
        self._sets = {_spelling(each): each for each in constants if type(each) is frozenset}

    def link(self, code: CodeType, first_line: int, statements: Sequence[object]) -> list[CodeType]:
        """Link `code`, which was compiled when the function began at `first_line`.

        Gives the generated functions within it, and last the code itself.
        """
        file, shift = self._original.co_filename, self._original.co_firstlineno - first_line
        tables = {"function": self._functions, "statement": statements}
        linked: list[CodeType] = []

        def constant(value: object) -> object:
            if type(value) is str and value.startswith(self._prefix):
                kind, number = value.removeprefix(self._prefix).split()
                return tables[kind][int(number)]
            if type(value) is frozenset:
                return self._sets.get(_spelling(value), value)
            if type(value) is not CodeType:
                return value
            constants, line = tuple(map(constant, value.co_consts)), value.co_firstlineno + shift
            linked.append(value.replace(co_consts=constants, co_filename=file, co_firstlineno=line))
            return linked[-1]

        constant(code)
        return linked


def _spelling(constant: frozenset[object]) -> frozenset[str]:
    return frozenset(map(repr, constant))
