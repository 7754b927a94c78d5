"""Makes a call of NumPy raise the floating-point errors that are set to raise.

The call is recorded as ever. Its nodes are then tested for symptoms of an error, and if there are
any, NumPy repeats the call. So NumPy alone decides whether there is an error, and words it.
"""

from __future__ import annotations

import _operator
import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tostatic.program.derivatives import DIFFERENTIATING
from tostatic.program.editing import Editor, captures
from tostatic.program.float_errors import Traps, confirm, raising_only
from tostatic.program.host_ops import PureCall
from tostatic.program.ir import Node, Operand, Region, Shape, Value, values_in
from tostatic.program.ops import Map, Reduce, SetValue
from tostatic.program.recipes import Literal
from tostatic.program.types import Scalar
from tostatic.program.values import FALSE, TRUE, is_array
from tostatic.program.views import base_of
from tostatic.transpiler.registry import primitive
from ..core.errors import Unsupported
from ..core.recorder import Thunk, current
from ..core.transaction import Transaction
from ..core.writes import next_serial
from ..values.array import SymArray
from ..values.bound import Bound
from ..values.emitting import when
from ..values.folding import is_constant
from ..values.function import SymFunction
from ..values.protocol import Reconstructor
from ..values.scalars import SymScalar, trapped
from .symptoms import Symptoms, may_fail


@primitive(trapped)
def _trapped(function: Any, args: Sequence[Any], kwargs: dict[str, Any], record: Thunk) -> Any:
    rec, given = current(), (*args, *kwargs.values())
    errors, traps, region = rec.errors, rec.errors.traps, rec.scopes[-1].region
    first, since, users_call_at = len(region.nodes), next_serial(), rec.frames.users_call_at
    outer, errors.open_call = errors.open_call, (function, len(rec.frames.stack))
    try:
        result = record()
    finally:
        errors.open_call = outer
    errors.by_line[rec.location()] = traps
    owner = getattr(function, "__self__", None)
    nodes, calls_back = region.nodes[first:], rec.frames.users_call_at != users_call_at
    if owner in (math, cmath) or calls_back or not _can_be_repeated(given, nodes):
        return result  # Python's functions ignore the traps, and a callback has tests of its own.
    del region.nodes[first:]
    search = _Search(Symptoms(Editor(region, rec.location()), traps), nodes, since)
    search.wraps = owner is _operator or function is abs
    if isinstance(function, np.ufunc) and "where" in kwargs:
        search.heed_where()
    search.among_hoisted(result, given)
    rest = search.up_to_write()
    is_folded = not nodes and is_constant((*given, result))
    found = _fails(function, args, kwargs, traps) if is_folded else search.verdict()
    if found != FALSE:
        _confirm_if(found, function, args, kwargs, {v for node in rest for v in _written(node)})
    region.nodes += rest
    return result


def _can_be_repeated(given: Sequence[object], nodes: list[Node]) -> bool:
    """Not a call that draws numbers, or that is given a function."""
    draws = any(node.effects.irrevocable for node in Region(nodes=nodes).walk())
    return not draws and not any(isinstance(each, SymFunction | Bound) for each in given)


class _Search:
    """Puts the nodes of one call back into their region, each followed by its tests."""

    def __init__(self, symptoms: Symptoms, nodes: list[Node], since: int) -> None:
        self.symptoms, self.nodes, self.since = symptoms, nodes, since
        self.wraps = False  # It is an operator, which reports scalar integers that wrap around.
        self._masks: dict[Shape, Operand] = {}
        self._where: Operand = TRUE
        sums = (n for n in nodes if isinstance(n.op, Reduce) and n.op.function == "add")
        self._summed = {node.operands[0] for node in sums}

    def heed_where(self) -> None:
        """A ufunc meets no error in the elements that its `where` leaves out."""
        for node in self.nodes:
            if isinstance(node.op, SetValue) and len(node.operands) > 2:
                self._where = node.operands[2]

    def verdict(self) -> Operand:
        symptoms, where = self.symptoms, self._where
        selected = (
            symptoms.both(mask, where) if shape == where.shape else mask
            for shape, mask in self._masks.items()
        )
        return symptoms.either(*map(symptoms.any, selected))

    def among_hoisted(self, result: object, given: tuple[Any, ...]) -> None:
        """Test the call's scalars that the builder has moved outwards, or has found computed."""
        seen, own = {*values_in(*_operands(given))}, set(self.nodes)
        pending = [*values_in(*_operands(result)), *(v for n in self.nodes for v in n.uses())]
        while pending:
            value = pending.pop()
            node, is_new = value.node, value not in seen and isinstance(value.type, Scalar)
            seen.add(value)
            if is_new and node and node not in own and isinstance(node.op, Map):
                self._test(node)
                pending += node.uses() if value.serial > self.since else ()

    def up_to_write(self) -> list[Node]:
        """Stop at the first write to an older array, as NumPy must see the arguments unchanged.

        Gives the nodes that are left.
        """
        for position, node in enumerate(self.nodes):
            if any(base.serial < self.since for base in _written(node)):
                rest = self.nodes[position:]
                if any(map(may_fail, rest[1:])):
                    self._note(TRUE)
                elif may_fail(node):
                    self._note(self.symptoms.before_update(node))
                return rest
            self.symptoms.builder.scopes[-1].region.nodes.append(node)
            self._test(node)
        return []

    def _test(self, node: Node) -> None:
        if isinstance(node.op, Map):
            self._note(self.symptoms.of_elements(node, node.results[0] in self._summed))
            if self.wraps and not is_array(node.results[0]):
                self._note(self.symptoms.of_wrapping(node))
        elif may_fail(node):
            self._note(self.symptoms.of_whole(node, (*node.results, *_written(node))))

    def _note(self, mask: Operand) -> None:
        self._masks[mask.shape] = self.symptoms.either(self._masks.get(mask.shape, FALSE), mask)


def _base(array: Operand) -> Operand:
    return base_of(array, possible=True)


def _written(node: Node) -> list[Value]:
    """The bases of the outer arrays that a node writes, itself or in its regions."""
    targets = (each for inner in Region(nodes=[node]).walk() for each in inner.effects.writes)
    outer = {*map(_base, (*captures(*node.regions), *node.operands))}
    return [*values_in(*(base for base in dict.fromkeys(map(_base, targets)) if base in outer))]


def _operands(value: object) -> Iterator[Operand]:
    if isinstance(value, tuple):
        for item in value:
            yield from _operands(item)
    elif isinstance(value, SymArray | SymScalar):
        yield value.operand


def _fails(function: Any, args: Sequence[Any], kwargs: dict[str, Any], traps: Traps) -> Operand:
    """For a call on constants."""
    try:
        with raising_only(traps):
            confirm(function, False, *args, **kwargs)
    except FloatingPointError:
        return TRUE
    return FALSE


def _confirm_if(
    test: Operand, function: Any, args: Sequence[Any], kwargs: dict[str, Any], written: set[Value]
) -> None:
    """In code that is differentiated, a call that fails makes no write: that has no derivative."""
    rec, transaction = current(), Transaction()

    def ask_numpy() -> Sequence[Operand]:
        into = Reconstructor(by_value=True)
        call = into.call(function, args, kwargs)
        targets = () if rec.recall(DIFFERENTIATING) else written
        writes = tuple(k for k, each in enumerate(into.operands) if _base(each) in targets)
        head = Literal(function), Literal(bool(writes))
        call = replace(call, function=confirm, args=(*head, *call.args))
        op = PureCall(call, writes=writes, quiet=True, traps=rec.errors.traps)
        return rec.emit(op, *into.operands)

    try:
        when(test, ask_numpy)
    except Unsupported:  # An argument, such as an iterator, cannot be made again.
        transaction.rollback()
