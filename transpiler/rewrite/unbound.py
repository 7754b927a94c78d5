"""Definite-assignment analysis: which loads may find their variable without a value."""

import gast

from .build import assign, load
from .names import FunctionScope, header_uses, uses
from .nodes import Block, Node, block_fields


def mark_unbound(body: Block, scope: FunctionScope) -> Block:
    """Set `maybe_unbound` on each load of a local that some path reaches before any store.

    Each statement also gets its `header_uses` as `uses`, so that `Liveness` need not walk it again.
    """
    return _mark(body, scope.locals - (scope.parameters - scope.uses.deletes), scope)


def _mark(block: Block, unsure: set[str], scope: FunctionScope) -> Block:
    """Mark the loads in `block`, and take the names that it always binds out of `unsure`."""
    marked = []
    for node in block:
        found = header_uses(node)
        for name in found.loads:
            name.maybe_unbound = name.id in unsure
        node.uses = found
        if stop := getattr(node, "stop", None):
            found.add(stop)
        if (updated := _updated_name(node)) in unsure:
            value = load(updated, node)
            value.maybe_unbound = True
            marked.append(assign(updated, value))
        marked.append(node)
        if not block_fields(node):
            unsure -= (found.stores | found.fixed) - scope.uses.deletes
            continue
        after = []
        for holder, field in block_fields(node):
            after.append(unsure - (bound_on_entry(node) - scope.uses.deletes))
            setattr(holder, field, _mark(getattr(holder, field), after[-1], scope))
        if type(node) is gast.If:
            unsure &= after[0] | after[1]
    return marked


def _updated_name(node: Node) -> str:
    """The variable that `x += y` or `del x` needs a value in, though it is not a load."""
    if type(node) is gast.AugAssign:
        return str(getattr(node.target, "id", ""))
    return str(getattr(node.targets[0], "id", "")) if type(node) is gast.Delete else ""


def bound_on_entry(node: Node) -> set[str]:
    """The names that a `for` statement binds before its body starts."""
    return uses(node.target).stores if type(node) is gast.For else set()
