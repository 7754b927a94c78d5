"""The statements of a normal form as the recorder runs them.

Each is in the rewritten form, and first reports to the `begin` hook:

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

The regions of a function overlap, so a statement is rewritten once and the result is shared.
"""

from __future__ import annotations

import copy
from functools import cache

import gast

from tostatic.program.quick_tuple import NamedTuple
from .build import branch, constant, hook, store
from .code_objects import placeholder
from .control_flow import Frame, Names, Outliner
from .conversion import from_gast
from .expressions import Expressions
from .liveness import Liveness, Summary
from .names import FunctionScope
from .nodes import COMPOUND, Block, Node, block_fields, clone, located
from .normal_tree import NormalTree, Step


class Pending:
    """Stands in a block for a marked statement, until a `MarkingOutliner` comes to it."""

    def __init__(self, step: Step) -> None:
        self.step = step
        located(self, _start_of(step.node))


class _Rewritten(NamedTuple):
    """A statement in Python's own nodes, and what it adds to the `Frame` and to the scope."""

    nodes: Block
    written: Names
    needed: Names
    assigned_by_hook: Names


class _Marked(Liveness):
    """The marked statements of one function, and their liveness."""

    def __init__(self, tree: NormalTree) -> None:
        super().__init__()
        self._tree = tree
        self.pending = [Pending(step) for step in tree.steps]
        self.rewritten: dict[tuple[Step, frozenset[str], frozenset[str]], _Rewritten] = {}
        self._markers: dict[Step, Node] = {}

    def summarise(self, node: Node) -> Summary:
        if type(node) is Pending:
            return self.statement(self.marker(node.step))
        return super().summarise(node)

    def marker(self, step: Step) -> Node:
        """The `if` around a statement whose own blocks are `Pending`. It must not be edited."""
        if step not in self._markers:
            node, at, name = _with_own_clauses(step.node), _start_of(step.node), self.name(step)
            for (holder, field), block in zip(block_fields(node), step.blocks, strict=True):
                setattr(holder, field, [self.pending[each.number] for each in block])
            names = [store(each, at) for each in step.outputs]
            targets = located(gast.Tuple(names, gast.Store()), at)
            taken = located(gast.Assign([targets], hook("outputs", name, at=at), None), at)
            marker = branch(hook("begin", name, at=at), [node], [taken] if names else [])
            marker.marks = step
            self._markers[step] = marker
        return self._markers[step]

    def name(self, step: Step) -> Node:
        """A constant that becomes the `Statement`."""
        return constant(placeholder(self._tree.code, "statement", step.number), step.node)


marked_statements = cache(_Marked)


class MarkingOutliner(Outliner):
    """Gives each `Pending` statement in its final form, which later passes leave alone."""

    def __init__(self, tree: NormalTree, scope: FunctionScope) -> None:
        self._marked = marked_statements(tree)
        super().__init__(scope, self._marked)

    def statement(self, node: Node, live: Names, before: Names, kept: Names, frame: Frame) -> Block:
        if type(node) is not Pending:
            return super().statement(node, live, before, kept, frame)
        # Liveness only decides which of the variables that a body writes are shared.
        step, known = node.step, self._marked.rewritten
        key = step, step.writes & (live | kept), step.writes & kept
        if key not in known:
            known[key] = self._rewrite(step, live, before, kept)
        rewritten = known[key]
        frame.written |= rewritten.written
        frame.needed |= rewritten.needed
        self.scope.assigned_by_hook |= rewritten.assigned_by_hook
        return rewritten.nodes

    def _rewrite(self, step: Step, live: Names, before: Names, kept: Names) -> _Rewritten:
        scope, frame = self.scope, Frame()
        outer, scope.assigned_by_hook = scope.assigned_by_hook, set()
        (marker,) = self.statement(clone(self._marked.marker(step)), live, before, kept, frame)
        self.add_retry(Expressions(scope).visit(marker))
        assigned, scope.assigned_by_hook = scope.assigned_by_hook, outer
        return _Rewritten([from_gast(marker)], frame.written, frame.needed, assigned)

    def add_retry(self, marker: Node) -> None:
        step, at = marker.marks, marker.test
        if _assigns_last(step) and COMPOUND.isdisjoint(map(type, marker.body)):
            name = self._marked.name(step)
            item = gast.withitem(hook("Try", name, at=at), None)
            taken = marker.orelse or [located(gast.Pass(), at)]
            marker.body = [
                located(gast.With([item], marker.body, None), at),
                branch(hook("is_retried", name, at=at), taken, []),
            ]


def _start_of(node: Node) -> Node:
    at = located(gast.Pass(), node)
    at.end_lineno, at.end_col_offset = at.lineno, at.col_offset
    return at


def _with_own_clauses(node: Node) -> Node:
    """A copy whose blocks can be replaced."""
    if type(node) not in COMPOUND:
        return node
    node = copy.copy(node)
    if hasattr(node, "handlers"):
        node.handlers = [copy.copy(each) for each in node.handlers]
    return node


def _assigns_last(of: Step) -> bool:
    """Whether a statement that fails has assigned no variable, other than in a body of its own."""
    header = of.header
    if type(of.node) is gast.Assign and len(of.node.targets) == 1:
        (target,) = of.node.targets
        is_plain = all(type(part) is gast.Name for part in getattr(target, "elts", ()))
    else:
        is_plain = not header.writes or type(of.node) in (gast.AugAssign, gast.For)
    return is_plain and not header.inline
