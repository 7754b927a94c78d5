"""The code that the recorder runs for a function of the user's, or for a region of one.

It is the rewritten form, in which each statement first reports to the `begin` hook:

    if __ts__.begin(<statement>):
        y = f(x)
    else:  # It is a graph break, which Python has run.
        y, = __ts__.outputs(<statement>)

A statement that turns out to be a graph break is tried again on the spot, so that the code before
it need not be recorded again. For that the first arm becomes:

        with __ts__.Try(<statement>):
            y = f(x)
        if __ts__.is_retried(<statement>):
            y, = __ts__.outputs(<statement>)
"""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from types import CodeType

import gast

from tostatic.program.location import Location
from tostatic.program.quick_dataclass import dataclass
from .build import (
    assign,
    branch,
    constant,
    define,
    hook,
    hook_attribute,
    load,
    statement,
    store,
    thunk,
    tuple_of,
)
from .names import FunctionScope
from .nodes import PREFIX, Block, Node, block_fields, clone, located, walk
from .normal_form import Names, NormalForm, Statement
from .pipeline import declarations, deep_stack, fresh_keywords, to_hooks

POSITION, SOURCES = f"{PREFIX}position", f"{PREFIX}sources"

_PLACEHOLDER = os.urandom(16).hex()  # `compile` takes only literals, so statements replace these.


@cache
def whole_function(form: NormalForm) -> CodeType:
    at = form.function
    with deep_stack():
        scope = _scope(form, form.always_live)
        ending = [located(gast.Return(load(form.result, at)), at)] if form.body else []
        body = to_hooks([*_marked(form.body), *ending], scope, at)
        head = [*declarations(scope, at), *_show_cells(form.cells, at), *fresh_keywords(at)]
        function = define(PREFIX, [], head + body or [located(gast.Pass(), at)], at)
        function.args = at.args
        return _compiled(form, function, form.code.co_freevars)


@dataclass(frozen=True, eq=False)
class Region:
    """A loop from some iteration on; or else the statements from one to the end of its block.

    The code takes the `inputs`, and for a `for` loop the iterations done and the operands of its
    header. It shares the variables that are `code.co_freevars`, and always ends in an exit.
    """

    statements: Sequence[Statement]
    is_loop: bool
    inputs: tuple[str, ...]
    writes: Names
    code: CodeType

    @property
    def location(self) -> Location:
        return self.statements[0].location


@cache
def region_at(first: Statement, is_loop: bool) -> Region:
    form, at, is_for = first.form, first.node, is_loop and first.is_for
    statements = [first] if is_loop else first.block[first.index :]
    writes = Names().union(*(each.writes for each in statements))
    used = writes.union(*(each.reads for each in statements))
    inputs = sorted(used & first.live_before - form.cells - {form.result})
    with deep_stack():
        scope, body = _scope(form, form.always_live | first.live_on_error), _marked(statements)
        scope.parameters = {*inputs, *[POSITION, SOURCES] * first.is_for}
        scope.uses.nonlocals, scope.locals = set(form.cells & used), scope.locals - form.cells
        if is_for:
            rest = hook("remaining", load(POSITION, at), load(SOURCES, at), at=at.iter)
            body[0].body[0].iter = rest
        if form.result in writes:
            body.insert(0, assign(form.result, hook_attribute("UNSET", at)))
        body.append(statement(hook("leave", _constant(statements[-1]), at=at)))
        body = to_hooks(body, scope, at, statements[-1].live_after)
        names = [*inputs, *[POSITION, SOURCES] * is_for]
        head = [*declarations(scope, at), *_show_cells(form.cells & used, at)]
        function = define(PREFIX, names, head + body, at)
        return Region(
            statements, is_loop, tuple(inputs), writes, _compiled(form, function, form.cells)
        )


def _scope(form: NormalForm, always_live: Names) -> FunctionScope:
    """A copy for one compilation. Its bodies share the given variables, as if closures had them."""
    scope = copy.copy(form.scope)
    scope.uses = replace(scope.uses, captured=scope.uses.captured | always_live)
    scope.assigned_by_hook = set()
    return scope


def _constant(of: Statement) -> Node:
    return constant(f"{_PLACEHOLDER}{of.number}", of.node)


def _marked(statements: Sequence[Statement]) -> Block:
    return [_mark(each, clone(each.node)) for each in statements]


def _mark(of: Statement, node: Node) -> Node:
    for (holder, field), block in zip(block_fields(node), of.blocks, strict=True):
        setattr(holder, field, [*map(_mark, block, getattr(holder, field))])
    at = located(gast.Pass(), node)
    at.end_lineno, at.end_col_offset = at.lineno, at.col_offset
    targets = located(gast.Tuple([store(name, at) for name in of.outputs], gast.Store()), at)
    taken = located(gast.Assign([targets], hook("outputs", _constant(of), at=at), None), at)
    marker = branch(hook("begin", _constant(of), at=at), [node], [taken] if of.outputs else [])
    marker.marks = of
    return marker


def _assigns_last(of: Statement) -> bool:
    """Whether a statement that fails has assigned no variable, other than in a body of its own."""
    header = of.form.liveness.header(of.node)
    if type(of.node) is gast.Assign and len(of.node.targets) == 1:
        (target,) = of.node.targets
        is_plain = all(type(part) is gast.Name for part in getattr(target, "elts", ()))
    else:
        is_plain = not header.writes or type(of.node) in (gast.AugAssign, gast.For)
    return is_plain and not header.inline


def _add_retries(function: Node) -> None:
    for marker in [node for node in walk(function.body) if hasattr(node, "marks")]:
        of, at = marker.marks, marker.test
        if not _assigns_last(of) or any(map(block_fields, marker.body)):
            continue
        item = gast.withitem(hook("Try", _constant(of), at=at), None)
        taken = [clone(node) for node in marker.orelse] or [located(gast.Pass(), at)]
        marker.body = [
            located(gast.With([item], marker.body, None), at),
            branch(hook("is_retried", _constant(of), at=at), taken, []),
        ]


def _show_cells(cells: Names, at: Node) -> Block:
    """A frame state needs the cells themselves, which only a closure can reach."""
    closure = thunk(tuple_of([load(name, at) for name in sorted(cells)], at))
    return [statement(hook("cells", closure, at=at))] if cells else []


def _compiled(form: NormalForm, function: Node, free: Iterable[str]) -> CodeType:
    def filled(value: object) -> object:
        if isinstance(value, str) and value.startswith(_PLACEHOLDER):
            return form.statements[int(value.removeprefix(_PLACEHOLDER))]
        if not isinstance(value, CodeType):
            return value
        constants = tuple(map(filled, value.co_consts))
        is_same = all(new is old for new, old in zip(constants, value.co_consts))
        return value if is_same else value.replace(co_consts=constants)

    _add_retries(function)
    code = filled(form.original.compile(function, sorted(free)))
    assert isinstance(code, CodeType)
    return code
