"""Lowers the throws in the body of a `try` to branches, with a flag that tells if one was taken.

What follows a throw moves into the arm that does not throw, and a loop stops once the flag is set.
Each region on the way out gains results: the flag, and the operands of the handler's state. So no
later stage has to know of exceptions that are caught.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tostatic.program.editing import Editor, move_nodes, specs_like
from tostatic.program.exits import ends_in_raise
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, define
from tostatic.program.ops import If
from tostatic.program.types import BOOL
from tostatic.program.values import FALSE, TRUE, as_operand, undefined


def _undefined(specs: Sequence[Spec]) -> list[Operand]:
    return [undefined(spec.type) for spec in specs]


class Unwinder:
    """`exits` has a region for each throw, which gives the operands that `state` describes."""

    def __init__(self, exits: Mapping[Node, Region], state: Sequence[Spec]) -> None:
        self.exits, self.extra = exits, [Spec(BOOL), *state]

    def lower(self, region: Region, specs: Sequence[Spec]) -> None:
        """Add the flag and the state to the region's results, whose own `specs` are given."""
        rest = Region(results=(*region.results, FALSE, *_undefined(self.extra[1:])))
        end, is_last = len(region.nodes), True
        for position, node in reversed([*enumerate(region.nodes)]):
            if any(each in self.exits for each in Region(nodes=[node]).walk()):
                move_nodes(rest, Region(nodes=region.nodes[position + 1 : end]), 0)
                rest = self._guarded(node, rest, specs, is_last and not rest.nodes)
                end, is_last = position, False
        del region.nodes[end:]
        move_nodes(region, rest)
        region.results = rest.results

    def _guarded(self, node: Node, rest: Region, specs: Sequence[Spec], is_last: bool) -> Region:
        """A region that runs the node, and then the `rest` unless the node has thrown."""
        unused = _undefined(specs)
        if failed := self.exits.get(node):
            failed.results = (*unused, TRUE, *failed.results)
            if node.test == FALSE:
                return failed
            return self._branch(node, node.test, (rest, failed), specs)
        if isinstance(node.op, If) and (raising := _only_arm(node, ends_in_raise)):
            raising.results = tuple(unused)
            self.lower(raising, specs)
            arms = [arm if arm is raising else rest for arm in node.regions]
            return self._branch(node, node.test, arms, specs)
        region = Region()
        move_nodes(region, Region(nodes=[node]))
        has_thrown, *state = self._widen(node, region)
        if is_last:
            region.results = (*rest.results[: len(specs)], has_thrown, *state)
            return region
        failed = Region(results=(*unused, TRUE, *state))
        after = self._branch(node, has_thrown, (failed, rest), specs)
        move_nodes(region, after)
        region.results = after.results
        return region

    def _branch(
        self, at: Node, test: Operand, arms: Sequence[Region], specs: Sequence[Spec]
    ) -> Region:
        region, node = Region(), Node(If(), (test,), at.at, tuple(arms))
        node.results = (*define(specs, region, node), *define(self.extra, region, node))
        region.nodes, region.results = [node], tuple(map(as_operand, node.results))
        return region

    def _widen(self, node: Node, region: Region) -> list[Operand]:
        """Give a branch or a loop the flag and the state as further results."""
        if isinstance(node.op, If):
            for arm in node.regions:
                self.lower(arm, specs_like(node.results, Affine.of))
        else:
            body = node.body
            self.lower(body, [Spec(BOOL), *specs_like(body.carried, Affine.of)])
            editor, has_thrown = Editor(body, node.at), body.results[-len(self.extra)]
            body.results = (editor.both(body.proceeds, editor.negate(has_thrown)), *body.updates)
            body.params += define(self.extra, body)
            node.operands += (FALSE, *_undefined(self.extra[1:]))
        added = define(self.extra, region, node)
        node.results += added
        return [*map(as_operand, added)]


def _only_arm(branch: Node, is_wanted: Callable[[Region], bool]) -> Region | None:
    """The arm of a branch that does nothing in the other one."""
    filled = [arm for arm in branch.regions if arm.nodes or arm.results]
    return filled[0] if len(filled) == 1 and is_wanted(filled[0]) else None
