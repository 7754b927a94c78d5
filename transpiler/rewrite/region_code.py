"""Compiles the code that the recorder runs for a function of the user's, or for a region of one."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from types import CodeType

import gast

from .build import assign, define, hook, hook_attribute, load, statement, thunk, tuple_of
from .marked import MarkingOutliner, marked_statements
from .names import FunctionScope
from .nodes import Block, Node, clone, located
from .normal_tree import Names, NormalTree, Step
from .pipeline import declarations, fresh_keywords, to_hooks
from .reserved import PREFIX

POSITION, SOURCES = f"{PREFIX}position", f"{PREFIX}sources"


def compile_function(tree: NormalTree) -> CodeType:
    at, scope = tree.function, _scope(tree, tree.always_live)
    ending = [located(gast.Return(load(tree.result, at)), at)] if tree.body else []
    body = to_hooks([*_pending(tree, tree.body), *ending], MarkingOutliner(tree, scope), at)
    head = [*declarations(scope, at), *_show_cells(tree.cells, at), *fresh_keywords(at)]
    function = define(PREFIX, [], head + body or [located(gast.Pass(), at)], at)
    function.args = at.args
    return tree.original.compile(function, sorted(tree.code.co_freevars))


def compile_region(
    tree: NormalTree, steps: Sequence[Step], is_loop: bool, inputs: Sequence[str]
) -> CodeType:
    first, at, marked = steps[0], steps[0].node, marked_statements(tree)
    position = [POSITION, SOURCES] if type(at) is gast.For else []
    writes = Names().union(*(each.writes for each in steps))
    cells = tree.cells & writes.union(*(each.reads for each in steps))
    scope, body = _scope(tree, tree.always_live | first.live_on_error), _pending(tree, steps)
    scope.parameters = {*inputs, *position}
    scope.uses.nonlocals, scope.locals = set(cells), scope.locals - tree.cells
    if rest := is_loop and position and _remaining_iterations(marked.marker(first)):
        body = [rest]
    if tree.result in writes:
        body.insert(0, assign(tree.result, hook_attribute("UNSET", at)))
    body.append(statement(hook("leave", marked.name(steps[-1]), at=at)))
    outliner = MarkingOutliner(tree, scope)
    body = to_hooks(body, outliner, at, steps[-1].live_after)
    if rest:
        outliner.add_retry(rest)
    head = [*declarations(scope, at), *_show_cells(cells, at)]
    function = define(PREFIX, [*inputs, *position * is_loop], head + body, at)
    return tree.original.compile(function, sorted(tree.cells))


def _pending(tree: NormalTree, steps: Sequence[Step]) -> Block:
    return [marked_statements(tree).pending[each.number] for each in steps]


def _remaining_iterations(marker: Node) -> Node:
    """A copy of a marked `for` loop that runs over what the region is given."""
    marker = clone(marker)
    (loop,) = marker.body
    loop.iter = hook("remaining", load(POSITION, loop), load(SOURCES, loop), at=loop.iter)
    del loop.uses
    return marker


def _scope(tree: NormalTree, always_live: Names) -> FunctionScope:
    """A copy for one compilation. Its bodies share the given variables, as if closures had them."""
    scope = copy.copy(tree.scope)
    scope.uses = replace(scope.uses, captured=scope.uses.captured | always_live)
    scope.assigned_by_hook = set()
    return scope


def _show_cells(cells: Names, at: Node) -> Block:
    """A frame state needs the cells themselves, which only a closure can reach."""
    closure = thunk(tuple_of([load(name, at) for name in sorted(cells)], at))
    return [statement(hook("cells", closure, at=at))] if cells else []
