"""Lowers the throws in the body of a `try` to branches, with a flag that tells if one was taken.

What follows a throw moves into the arm that does not throw, and a loop stops once the flag is set.
Each region on the way out gains results: the flag, and the operands of the handler's state. So no
later stage has to know of exceptions that are caught.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tostatic.program.editing import Editor, captures, move_nodes, replace_everywhere, specs_like
from tostatic.program.exits import ends_in_raise
from tostatic.program.ir import Affine, Node, Operand, Region, Spec, define, values_in, with_binds
from tostatic.program.ops import If
from tostatic.program.types import BOOL
from tostatic.program.values import FALSE, TRUE, as_operand, undefined
from ..core.errors import Hopeless

# How many branches the throws of one region may nest. Later stages recur into each of them.
_USUAL_DEPTH, _GREATEST_DEPTH = 16, 100


def _undefined(specs: Sequence[Spec]) -> list[Operand]:
    return [undefined(spec.type) for spec in specs]


class Unwinder:
    """`exits` has a region for each throw, which gives the operands that `state` describes."""

    def __init__(self, exits: Mapping[Node, Region], state: Sequence[Spec]) -> None:
        self.exits, self.extra = exits, [Spec(BOOL), *state]

    def lower(self, region: Region, specs: Sequence[Spec]) -> None:
        """Add the flag and the state to the region's results, whose own `specs` are given."""
        rest = Region(results=(*region.results, FALSE, *_undefined(self.extra[1:])))
        nodes, end = region.nodes, len(region.nodes)
        throwing = [k for k, node in enumerate(nodes) if self._may_throw(node)]
        for depth, position in enumerate(reversed(throwing)):
            move_nodes(rest, Region(nodes=nodes[position + 1 : end]), 0)
            earlier = nodes[throwing[0] : position + 1]
            if depth >= _USUAL_DEPTH and (both := self._in_a_row(earlier, rest, specs)):
                rest, end = both, throwing[0]
                break
            if depth >= _GREATEST_DEPTH:
                raise Hopeless("too many errors can reach one handler", "make the `try` shorter")
            rest, end = self._guarded(nodes[position], rest, specs), position
        del region.nodes[end:]
        move_nodes(region, rest)
        region.results = rest.results

    def _may_throw(self, node: Node) -> bool:
        return any(each in self.exits for each in Region(nodes=[node]).walk())

    def _in_a_row(self, nodes: list[Node], rest: Region, specs: Sequence[Spec]) -> Region | None:
        """A region in which `rest` follows the branches of these nodes, and is not inside them.

        What it uses of them becomes their results. That needs arrays whose lengths are older.
        """
        defined = set(with_binds(value for node in nodes for value in node.results))
        live = [value for value in captures(rest) if value in defined]
        if any(not defined.isdisjoint(values_in(*value.shape)) for value in live):
            return None
        region = Region(results=tuple(map(as_operand, live)))
        move_nodes(region, Region(nodes=nodes))
        self.lower(region, [Spec(value.type, value.shape) for value in live])
        replace_everywhere(rest, dict(zip(live, region.results)), defined)
        return self._followed(region, region.results[len(live) :], rest, specs)

    def _guarded(self, node: Node, rest: Region, specs: Sequence[Spec]) -> Region:
        """A region that runs the node, and then the `rest` unless the node has thrown."""
        unused = _undefined(specs)
        if failed := self.exits.get(node):
            failed.results = (*unused, TRUE, *failed.results)
            if node.test == FALSE:
                return failed
            return self._branch(node, node.test, (rest, failed), specs)
        if isinstance(node.op, If) and (raising := _raising_arm(node)):
            raising.results = tuple(unused)
            self.lower(raising, specs)
            arms = [arm if arm is raising else rest for arm in node.regions]
            return self._branch(node, node.test, arms, specs)
        region = Region()
        move_nodes(region, Region(nodes=[node]))
        return self._followed(region, self._widen(node, region), rest, specs)

    def _followed(
        self, region: Region, extra: Sequence[Operand], rest: Region, specs: Sequence[Spec]
    ) -> Region:
        """Add `rest` to a region that has the flag and the state in `extra`."""
        has_thrown, *state = extra
        if not rest.nodes and rest.results[len(specs)] == FALSE:
            region.results = (*rest.results[: len(specs)], *extra)
            return region
        failed = Region(results=(*_undefined(specs), TRUE, *state))
        after = self._branch(region.nodes[-1], has_thrown, (failed, rest), specs)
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


def _raising_arm(branch: Node) -> Region | None:
    """The arm that always raises, if the other one is empty."""
    filled = [arm for arm in branch.regions if arm.nodes or arm.results]
    return filled[0] if len(filled) == 1 and ends_in_raise(filled[0]) else None
