"""Nodes as JSON. No inferred type, shape or bound is written: a reader works them out again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..ir import Affine, Node, Operand, Region, Value
from ..location import Location
from ..ops import EntryGuard
from ..text import formula
from ..types import Opaque
from .codec import Unsavable, write_literal, write_op, write_type


class NodeWriter:
    """After `Unsavable`, `at` is the line that caused it."""

    def __init__(self, at: Location, names: Mapping[Value, str]) -> None:
        self.at, self._names = at, names
        self._ids: dict[Value, int] = {}

    def _id(self, value: Value) -> int:
        return self._ids.setdefault(value, len(self._ids))

    def definition(self, value: Value) -> dict[str, Any]:
        found: dict[str, Any] = {"id": self._id(value)}
        lengths = [[axis, self._id(length)] for axis, length in value.binds]
        return found | {"lengths": lengths} if lengths else found

    def operand(self, operand: Operand) -> Any:
        if isinstance(operand.type, Opaque):
            raise Unsavable("a Python object or a random generator that is used at run time")
        if isinstance(operand, Affine):
            return [operand.constant, *([factor, self._id(v)] for v, factor in operand.terms)]
        if isinstance(operand, Value):
            return self._id(operand)
        if operand.value is None:
            return {"unset": write_type(operand.type)}
        return write_literal(operand.value)

    def node(self, node: Node) -> dict[str, Any]:
        self.at = node.at
        found = write_op(node.op)
        found["at"] = [os.path.basename(node.at.file).strip("<>"), node.at.line, node.at.function]
        found["operands"] = [*map(self.operand, node.operands)]
        if isinstance(node.op, EntryGuard):
            found["text"] = formula(node.test, self._names)[:1000]
        if node.regions:
            found["regions"] = [*map(self.region, node.regions)]
        return found | {"defines": [*map(self.definition, node.results)]}

    def region(self, region: Region) -> dict[str, Any]:
        return {
            "params": [*map(self.definition, region.params)],
            "nodes": [*map(self.node, region.nodes)],
            "yields": [*map(self.operand, region.results)],
        }
