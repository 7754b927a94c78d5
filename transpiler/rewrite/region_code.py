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
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import CodeType

import gast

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
from .code_objects import placeholder
from .names import FunctionScope
from .nodes import Block, Node, block_fields, clone, located, walk
from .normal_tree import Names, NormalTree, Step
from .pipeline import declarations, fresh_keywords, to_hooks
from .reserved import PREFIX

POSITION, SOURCES = f"{PREFIX}position", f"{PREFIX}sources"


def compile_function(tree: NormalTree) -> CodeType:
    at, scope = tree.function, _scope(tree, tree.always_live)
    ending = [located(gast.Return(load(tree.result, at)), at)] if tree.body else []
    body = to_hooks([*_marked(tree, tree.body), *ending], scope, at)
    head = [*declarations(scope, at), *_show_cells(tree.cells, at), *fresh_keywords(at)]
    function = define(PREFIX, [], head + body or [located(gast.Pass(), at)], at)
    function.args = at.args
    return _compiled(tree, function, tree.code.co_freevars)


def compile_region(
    tree: NormalTree, steps: Sequence[Step], is_loop: bool, inputs: Sequence[str]
) -> CodeType:
    first, at = steps[0], steps[0].node
    position = [POSITION, SOURCES] if type(at) is gast.For else []
    writes = Names().union(*(each.writes for each in steps))
    cells = tree.cells & writes.union(*(each.reads for each in steps))
    scope, body = _scope(tree, tree.always_live | first.live_on_error), _marked(tree, steps)
    scope.parameters = {*inputs, *position}
    scope.uses.nonlocals, scope.locals = set(cells), scope.locals - tree.cells
    if is_loop and position:
        rest = hook("remaining", load(POSITION, at), load(SOURCES, at), at=at.iter)
        body[0].body[0].iter = rest
    if tree.result in writes:
        body.insert(0, assign(tree.result, hook_attribute("UNSET", at)))
    body.append(statement(hook("leave", _constant(tree, steps[-1]), at=at)))
    body = to_hooks(body, scope, at, steps[-1].live_after)
    head = [*declarations(scope, at), *_show_cells(cells, at)]
    function = define(PREFIX, [*inputs, *position * is_loop], head + body, at)
    return _compiled(tree, function, tree.cells)


def _scope(tree: NormalTree, always_live: Names) -> FunctionScope:
    """A copy for one compilation. Its bodies share the given variables, as if closures had them."""
    scope = copy.copy(tree.scope)
    scope.uses = replace(scope.uses, captured=scope.uses.captured | always_live)
    scope.assigned_by_hook = set()
    return scope


def _constant(tree: NormalTree, of: Step) -> Node:
    return constant(placeholder(tree.code, "statement", of.number), of.node)


def _marked(tree: NormalTree, steps: Sequence[Step]) -> Block:
    return [_mark(tree, each, clone(each.node)) for each in steps]


def _mark(tree: NormalTree, of: Step, node: Node) -> Node:
    for (holder, field), block in zip(block_fields(node), of.blocks, strict=True):
        setattr(holder, field, [_mark(tree, *each) for each in zip(block, getattr(holder, field))])
    at = located(gast.Pass(), node)
    at.end_lineno, at.end_col_offset = at.lineno, at.col_offset
    targets = located(gast.Tuple([store(name, at) for name in of.outputs], gast.Store()), at)
    taken = located(gast.Assign([targets], hook("outputs", _constant(tree, of), at=at), None), at)
    marker = branch(
        hook("begin", _constant(tree, of), at=at), [node], [taken] if of.outputs else []
    )
    marker.marks = of
    return marker


def _assigns_last(of: Step) -> bool:
    """Whether a statement that fails has assigned no variable, other than in a body of its own."""
    header = of.header
    if type(of.node) is gast.Assign and len(of.node.targets) == 1:
        (target,) = of.node.targets
        is_plain = all(type(part) is gast.Name for part in getattr(target, "elts", ()))
    else:
        is_plain = not header.writes or type(of.node) in (gast.AugAssign, gast.For)
    return is_plain and not header.inline


def _add_retries(tree: NormalTree, function: Node) -> None:
    for marker in [node for node in walk(function.body) if hasattr(node, "marks")]:
        of, at = marker.marks, marker.test
        if not _assigns_last(of) or any(map(block_fields, marker.body)):
            continue
        item = gast.withitem(hook("Try", _constant(tree, of), at=at), None)
        taken = [clone(node) for node in marker.orelse] or [located(gast.Pass(), at)]
        marker.body = [
            located(gast.With([item], marker.body, None), at),
            branch(hook("is_retried", _constant(tree, of), at=at), taken, []),
        ]


def _show_cells(cells: Names, at: Node) -> Block:
    """A frame state needs the cells themselves, which only a closure can reach."""
    closure = thunk(tuple_of([load(name, at) for name in sorted(cells)], at))
    return [statement(hook("cells", closure, at=at))] if cells else []


def _compiled(tree: NormalTree, function: Node, free: Iterable[str]) -> CodeType:
    _add_retries(tree, function)
    return tree.original.compile(function, sorted(free))
