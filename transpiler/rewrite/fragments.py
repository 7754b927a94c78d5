"""Fragments: pieces of a function's normal form, compiled for CPython to run in the Python tier.

But for `binder` and `by_value`, every fragment of a function has the same free variables: all those
of the function, and `__ts__`. So one tuple of cells is a whole frame.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import TYPE_CHECKING, Any

from .normal_form import NormalForm, Statement

if TYPE_CHECKING:
    from .normal_tree import NormalTree


def fragment(form: NormalForm, kind: str, *options: Any) -> CodeType:
    def make(tree: NormalTree) -> CodeType:
        from .fragment_code import compile_fragment

        return compile_fragment(tree, kind, *options)

    return form.derived(("fragment", kind, *options), make)


def _of_statement(kind: str) -> Callable[..., CodeType]:
    @cache
    def code_for(statement: Statement, *options: Any) -> CodeType:
        return fragment(statement.form, kind, statement.number, *options)

    return code_for


# Each of these takes a statement, and gives the code of a function that runs a part of it.
plain = _of_statement("plain")
"""The whole statement, as the user wrote it."""
routed = _of_statement("routed")
"""The whole statement, with its callees left to the `call` hook."""
test = _of_statement("test")
"""Gives the truth of the test of an `if` or a `while`; or the value of a `yield`."""
stop = _of_statement("stop")
"""Gives whether a loop has been left."""
operands = _of_statement("operands")
"""Gives the operands of a `for` loop's header."""
take = _of_statement("take")
"""Assigns the given item to the target of a `for` loop."""
rest_of_loop = _of_statement("rest_of_loop")
"""Runs a loop to its end, as the user wrote it. A `for` calls `release` for its iterator."""
skeleton = _of_statement("skeleton")
"""A `try` statement that calls the given function with a block's number, in each block's place."""
from_call = _of_statement("from_call")
"""Finishes a statement from the call with a given number and waiting operands; see `resumed`."""
by_value = _of_statement("by_value")
"""The statement as a function of the given inputs, with the given free cells; it gives its outputs.

An input or an output that has no value is what the cell `MISSING` holds.
"""


@cache
def binder(form: NormalForm) -> CodeType:
    """A function with the same signature that gives the values of `form.parameters`."""
    return fragment(form, "binder")
